//! The rules of one kind, ready for use.

use std::sync::{Arc, OnceLock};

use super::format::{KindRule, Many, ReferenceRule};
use crate::{
    Object,
    field::{Path, Shape, Template, Test},
};

/// The rules of one kind, with its fragments linked in.
#[derive(Clone, Debug, Default)]
pub(super) struct Kind {
    pub(super) rule: KindRule,
    /// One reference for each pod template, which applies the fragment for those.
    pub(super) template_references: Vec<ReferenceRule>,
    shapes: OnceLock<Shapes>,
}

/// What each question about an object has to read.
#[derive(Clone, Debug)]
pub(super) struct Shapes {
    pub(super) references: Shape,
    pub(super) provides: Shape,
    pub(super) pods: Shape,
}

/// A reference with the fragments around it unfolded.
pub(super) struct Unfolded<'a> {
    /// Its path from the root.
    pub(super) path: Path,
    pub(super) rule: &'a ReferenceRule,
    /// The rules that `use` it, the outermost first.
    pub(super) users: Vec<&'a ReferenceRule>,
}

impl Kind {
    /// Lays a later rule over this one: what it states wins, and lists grow, but for references of the same path.
    pub(super) fn merge(&mut self, later: KindRule, template_references: Vec<ReferenceRule>) {
        fn grow<T: PartialEq>(list: &mut Many<T>, more: Many<T>) {
            list.0.retain(|item| !more.contains(item));
            list.0.extend(more.0);
        }
        fn override_by_path(list: &mut Vec<ReferenceRule>, more: Vec<ReferenceRule>) {
            list.retain(|old| more.iter().all(|new| new.path != old.path));
            list.extend(more);
        }
        if later.replace {
            *self = Self::default();
        }
        self.shapes.take();
        // The earlier words say nothing of what the later rule looks for.
        if later.references.is_some() || !(later.provides.is_empty() && later.pod_templates.is_empty()) {
            self.rule.mentions = if self.states_references() { Many::default() } else { later.mentions };
        }
        override_by_path(&mut self.template_references, template_references);
        let rule = &mut self.rule;
        if let Some(references) = later.references {
            override_by_path(rule.references.get_or_insert_default(), references);
        }
        rule.provides.extend(later.provides);
        rule.scope = later.scope.or(rule.scope);
        rule.readiness = later.readiness.or(rule.readiness.take());
        rule.permits = later.permits.or(rule.permits.take());
        rule.pod_labels_from = later.pod_labels_from.or(rule.pod_labels_from.take());
        rule.pod_labels.extend(later.pod_labels);
        rule.built_in.extend(later.built_in);
        grow(&mut rule.pod_templates, later.pod_templates);
        grow(&mut rule.siblings, later.siblings);
        grow(&mut rule.children, later.children);
        grow(&mut rule.implicit, later.implicit);
        grow(&mut rule.other_install, later.other_install);
    }

    /// Whether anybody has said what the kind refers to, even if that is nothing.
    pub(super) fn states_references(&self) -> bool {
        self.rule.references.is_some() || !self.rule.pod_templates.is_empty()
    }

    /// Whether the rules could find anything in `object`, at a glance at its text.
    pub(super) fn may_apply(&self, object: &Object) -> bool {
        self.rule.mentions.is_empty() || self.rule.mentions.iter().any(|word| object.json().contains(word))
    }

    pub(super) fn makes_pods(&self) -> bool {
        !(self.rule.pod_templates.is_empty() && self.rule.pod_labels.is_empty())
    }

    pub(super) fn references(&self) -> impl Iterator<Item = &ReferenceRule> {
        self.template_references.iter().chain(self.rule.references.iter().flatten())
    }

    /// Every reference, those that `use` a fragment included.
    pub(super) fn unfolded(&self) -> Vec<Unfolded<'_>> {
        fn unfold<'a>(
            rule: &'a ReferenceRule,
            base: &Path,
            users: &[&'a ReferenceRule],
            all: &mut Vec<Unfolded<'a>>,
        ) {
            let path = base.join(&rule.path);
            all.push(Unfolded { path: path.clone(), rule, users: users.to_vec() });
            for inner in Arc::as_ref(&rule.rules) {
                unfold(inner, &path, &[users, &[rule]].concat(), all);
            }
        }
        let mut all = Vec::new();
        self.references().for_each(|rule| unfold(rule, &Path::ROOT, &[], &mut all));
        all
    }

    pub(super) fn provision_paths(&self) -> Vec<Path> {
        let mut paths = Vec::new();
        for rule in &self.rule.provides {
            let templates = rule.name.iter().chain(&rule.namespace).flat_map(Template::paths);
            let tests = rule.when.iter().chain(rule.any_keys_if.iter()).flat_map(Test::paths);
            let others = templates.chain(tests).chain(&rule.keys_from).chain(&rule.keys_of);
            paths.extend(others.map(|path| path.beside(&rule.path)).chain([rule.path.clone()]));
        }
        paths
    }

    pub(super) fn pod_label_paths(&self) -> impl Iterator<Item = &Path> {
        self.rule.pod_labels.values().flat_map(Template::paths).chain(&self.rule.pod_labels_from)
    }

    pub(super) fn shapes(&self) -> &Shapes {
        self.shapes.get_or_init(|| {
            let unfolded = self.unfolded();
            let own = unfolded.iter().filter(|one| one.rule.fragment.is_none()).map(|one| one.path.clone());
            let references: Vec<_> = own
                .chain(unfolded.iter().flat_map(|one| one.field_paths().chain(one.test_paths())))
                .collect();
            let parts = ["metadata.labels", "spec.{containers,initContainers}[].ports"]
                .map(|part| Path::parse(part).expect("these are paths"));
            let pods =
                self.rule.pod_templates.iter().flat_map(|path| parts.iter().map(|part| path.join(part)));
            let pods: Vec<_> = pods.chain(self.pod_label_paths().cloned()).collect();
            Shapes {
                references: Shape::of(&references),
                provides: Shape::of(&self.provision_paths()),
                pods: Shape::of(&pods),
            }
        })
    }
}

impl Unfolded<'_> {
    /// The paths, from the root, of the other fields that describe the target.
    pub(super) fn field_paths(&self) -> impl Iterator<Item = Path> {
        let rule = self.rule;
        let fields = [
            &rule.kind_from,
            &rule.group_from,
            &rule.namespace_from,
            &rule.keys_from,
            &rule.port_from,
            &rule.section_from,
        ];
        fields
            .into_iter()
            .flatten()
            .chain(rule.name.iter().flat_map(Template::paths))
            .map(|path| path.beside(&self.path))
    }

    /// The paths, from the root, that its tests read.
    pub(super) fn test_paths(&self) -> impl Iterator<Item = Path> {
        let tests = self.rule.when.iter().chain(self.rule.optional_if.iter());
        tests.flat_map(Test::paths).map(|path| path.beside(&self.path))
    }
}
