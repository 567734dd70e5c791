//! What an object refers to.

use serde::Serialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::{
    Catalog, Scope, annotations,
    format::{KindName, Level, ReferenceRule, Syntax},
};
use crate::{
    Attachment, Check, Grant, GroupKind, Id, Need, Object, Port, Query, Selector, Strength, Target,
    field::{Place, all_hold, text},
};

/// A need that the catalog finds in an object, and what to make of it if it is not met.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The need. Its field is concrete, such as `spec.volumes[0].secret.secretName`.
    pub need: Need,
    /// What it does to the object if the need is not met.
    pub impact: Impact,
    /// The same in words that follow the object's name, such as `cannot start without it`.
    pub consequence: SmolStr,
    /// Whether it was found by convention only. A guess is never an error.
    pub guessed: bool,
    /// Whether the target normally comes from another install, as Namespaces and classes do.
    pub other_install: bool,
    /// Each key, port and section that is asked for, with the field that names it.
    pub details: Vec<(SmolStr, String)>,
}

/// What an unmet need does to the object. Earlier variants are worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Impact {
    /// It cannot work. The need's strength is "before" or "required"; for the others it is "optional".
    Breaks,
    /// It works less well.
    Degrades,
    /// Nothing suffers, but it may be a slip.
    Harmless,
    /// The reference is meant to be optional.
    None,
}

impl Level {
    pub(super) fn meaning(self) -> (Strength, Impact, &'static str) {
        match self {
            Self::Before => (Strength::Before, Impact::Breaks, "cannot be created without it"),
            Self::Required => (Strength::Required, Impact::Breaks, "cannot work without it"),
            Self::Degraded => (Strength::Optional, Impact::Degrades, "works only in part without it"),
            Self::Harmless => (Strength::Optional, Impact::Harmless, "refers to it, but works without it"),
            Self::Optional => (Strength::Optional, Impact::None, "works without it"),
        }
    }
}

/// What a rule takes over from the rules that `use` it.
#[derive(Clone, Copy, Default)]
pub(super) struct Terms<'a> {
    limit: Option<Level>,
    pub(super) guessed: bool,
    pub(super) consequence: Option<&'a SmolStr>,
    namespaces: &'a [String],
}

impl<'a> Terms<'a> {
    pub(super) fn under(self, rule: &'a ReferenceRule) -> Self {
        let unstated = rule.fragment.is_none().then_some(Level::Required);
        Self {
            limit: self.limit.max(rule.strength.or(unstated)),
            guessed: self.guessed || rule.guessed,
            consequence: rule.consequence.as_ref().map(|word| &word.0).or(self.consequence),
            namespaces: if rule.namespaces.is_empty() { self.namespaces } else { &rule.namespaces },
        }
    }

    pub(super) fn level(self) -> Level {
        self.limit.unwrap_or(Level::Required)
    }
}

/// Whether text still holds a placeholder of envsubst, kustomize or a template.
pub(super) fn is_unresolved(text: &str) -> bool {
    text.contains(['$', '{'])
}

impl Catalog {
    /// Everything that `object` needs: its Namespace, its CRD if that has been [learnt](Self::learn), what its
    /// fields refer to, and what its `depends-on` annotation lists.
    pub fn references(&self, object: &Object) -> Vec<Reference> {
        let mut finder = Finder { catalog: self, id: object.id(), found: Vec::new() };
        finder.prerequisites();
        if let Some(kind) = self.describing(object).filter(|kind| kind.references().next().is_some()) {
            let tree = kind.shapes().references.read(object.json());
            kind.references().for_each(|rule| finder.apply(rule, &Place::root(&tree), Terms::default()));
        }
        // Conventions overlap: a `secretKeyRef` may lie inside a pod template.
        let mut guesses = foldhash::HashSet::default();
        finder.found.retain(|found| {
            !found.guessed || guesses.insert((found.need.field.clone(), found.need.target.clone()))
        });
        for id in annotations::depends_on(object).into_iter().flatten() {
            let terms = Terms { limit: Some(Level::Before), ..Terms::default() };
            let target = if is_unresolved(&id.to_string()) {
                Target::Unresolved(id.kind().clone(), id.name().into())
            } else {
                Target::Object(id)
            };
            finder
                .push(target, Check::Ready, annotations::field(annotations::DEPENDS_ON), terms)
                .consequence = "is declared to depend on it".into();
        }
        finder.found
    }
}

struct Finder<'a> {
    catalog: &'a Catalog,
    id: &'a Id,
    found: Vec<Reference>,
}

impl Finder<'_> {
    fn prerequisites(&mut self) {
        let terms = Terms { limit: Some(Level::Before), ..Terms::default() };
        if let Some(namespace) = self.id.namespace() {
            let target = self.target(&GroupKind::of("", "Namespace"), namespace, None, terms);
            self.push(target, Check::Exists, "metadata.namespace".to_owned(), terms);
        }
        if let Some(crd) = self.catalog.definition(self.id.kind()) {
            self.push(Target::Object(crd.clone()), Check::Ready, "kind".to_owned(), terms);
        }
    }

    fn push(&mut self, target: Target, check: Check, field: String, terms: Terms<'_>) -> &mut Reference {
        let (strength, impact, consequence) = terms.level().meaning();
        let consequence = terms.consequence.cloned().unwrap_or(SmolStr::new_static(consequence));
        let other_install = target.ids().first().is_some_and(|id| self.catalog.is_from_other_install(id));
        let need = Need { target, check, strength, field: Some(field) };
        self.found.push_mut(Reference {
            need,
            impact,
            consequence,
            guessed: terms.guessed,
            other_install,
            details: Vec::new(),
        })
    }

    fn apply(&mut self, rule: &ReferenceRule, base: &Place<'_, '_>, terms: Terms<'_>) {
        base.each_inside(&rule.path, &mut |place| {
            if !all_hold(&rule.when, place) {
                return;
            }
            let mut terms = terms.under(rule);
            if rule.optional_if.iter().any(|test| test.holds(place)) {
                terms = Terms { limit: Some(Level::Optional), consequence: None, ..terms };
            }
            if rule.fragment.is_some() {
                rule.rules.iter().for_each(|inner| self.apply(inner, place, terms));
            } else if let Some(kind) = target_kind(rule, place) {
                for target in self.targets(rule, &kind, place, terms) {
                    self.refer(rule, &kind, target, place, terms);
                }
            }
        });
    }

    fn refer(
        &mut self,
        rule: &ReferenceRule,
        kind: &GroupKind,
        target: Target,
        place: &Place<'_, '_>,
        terms: Terms<'_>,
    ) {
        if target.ids().first().is_some_and(|id| self.catalog.is_implicit(id)) {
            return;
        }
        let crossing = target
            .ids()
            .first()
            .filter(|to| to.namespace().is_some() && to.namespace() != self.id.namespace());
        let grant = rule.grant.as_ref().and_then(KindName::kind).zip(crossing);
        let grant = grant.map(|(by, to)| Grant { by: by.clone(), from: self.id.clone(), to: to.clone() });
        let mut details = Vec::new();
        let check = self.check(rule, kind, place, &mut details);
        self.push(target, check, place.field(), terms).details = details;
        if let Some(grant) = grant {
            let grants = Target::Set(Query::new(grant.by.clone(), grant.to.namespace()));
            self.push(grants, Check::Permits(grant.into()), place.field(), terms);
        }
    }

    fn targets(
        &self,
        rule: &ReferenceRule,
        kind: &GroupKind,
        place: &Place<'_, '_>,
        terms: Terms<'_>,
    ) -> Vec<Target> {
        if matches!(rule.syntax, Syntax::Labels | Syntax::Selector) {
            return self.sets(rule, kind, place, terms);
        }
        if rule.syntax == Syntax::Any {
            return vec![Target::Set(Query::new(kind.clone(), self.id.namespace()))];
        }
        let built = rule.name.iter().find_map(|template| template.fill(place));
        let written = if rule.name.is_empty() { place.value.as_str() } else { built.as_deref() };
        let Some(written) = written.filter(|written| !written.is_empty()) else { return Vec::new() };
        let given = place.word(rule.namespace_from.as_ref());
        let target = |name, namespace: Option<_>| self.target(kind, name, namespace.or(given), terms);
        match rule.syntax {
            Syntax::Qualified if let Some((namespace, name)) = written.split_once('/') => {
                vec![target(name, Some(namespace).filter(|namespace| *namespace != "."))]
            }
            Syntax::List => {
                let names = written.split(',').map(str::trim);
                names
                    .filter(|name| !name.is_empty() && *name != self.id.name())
                    .map(|name| target(name, None))
                    .collect()
            }
            Syntax::Host => match written.split('.').collect::<Vec<_>>()[..] {
                _ if written.contains('*') => Vec::new(),
                [name] => vec![target(name, None)],
                [name, namespace, "svc", ..] => vec![target(name, Some(namespace))],
                _ => Vec::new(),
            },
            _ => vec![target(written, None)],
        }
    }

    fn target(&self, kind: &GroupKind, name: &str, given: Option<&str>, terms: Terms<'_>) -> Target {
        let id = |namespace| Id::new(kind.clone(), namespace, name);
        let scope = self.catalog.scope(kind);
        let namespace = given.or(self.id.namespace()).filter(|_| scope != Some(Scope::Cluster));
        if is_unresolved(name) || namespace.is_some_and(is_unresolved) {
            let written =
                namespace.map_or_else(|| name.into(), |namespace| format!("{namespace}/{name}").into());
            return Target::Unresolved(kind.clone(), written);
        }
        match (scope, given, terms.namespaces) {
            (Some(Scope::Cluster), ..) => Target::Object(id(None)),
            (_, None, [only]) if only == "*" => Target::Anywhere(id(namespace)),
            (_, None, [usual, .., last] | [usual, last]) if last == "*" => Target::Anywhere(id(Some(usual))),
            (_, None, [only]) => Target::Object(id(Some(only))),
            (_, None, several @ [_, ..]) => {
                Target::FirstOf(several.iter().map(|one| id(Some(one))).collect())
            }
            _ if namespace.is_none() => Target::Anywhere(id(None)),
            (Some(Scope::Namespaced), ..) => Target::Object(id(namespace)),
            (None, ..) => Target::FirstOf(vec![id(namespace), id(None)]),
        }
    }

    /// One set for each namespace that the selector applies to.
    fn sets(
        &self,
        rule: &ReferenceRule,
        kind: &GroupKind,
        place: &Place<'_, '_>,
        terms: Terms<'_>,
    ) -> Vec<Target> {
        if holds_variable(place.value) {
            return vec![Target::Unresolved(kind.clone(), format!("matching {}", place.value).into())];
        }
        let selector = match place.value {
            Value::Object(labels) if rule.syntax == Syntax::Labels => {
                Ok(Selector::labels(labels.iter().map(|(key, value)| (key, text(value).unwrap_or_default()))))
            }
            Value::String(text) => text.parse(),
            other => Selector::from_label_selector(other),
        };
        // An empty selector is no reference, and the API server refuses a malformed one.
        let Some(selector) = selector.ok().filter(|selector| !selector.is_empty()) else { return Vec::new() };
        let mut namespaces = Vec::new();
        if let Some(path) = &rule.namespace_from {
            place.each(path, &mut |found| namespaces.extend(found.value.as_str()));
        }
        if namespaces.is_empty() {
            namespaces.extend(terms.namespaces.iter().map(String::as_str));
        }
        if namespaces.is_empty() || self.catalog.scope(kind) == Some(Scope::Cluster) {
            let own = self.id.namespace().filter(|_| self.catalog.scope(kind) != Some(Scope::Cluster));
            namespaces = vec![own.unwrap_or("*")];
        }
        let set = |namespace: &str| {
            if is_unresolved(namespace) {
                return Target::Unresolved(kind.clone(), format!("in namespace {namespace}").into());
            }
            let all = Query::new(kind.clone(), Some(namespace).filter(|namespace| *namespace != "*"));
            Target::Set(Query { selector: selector.clone(), ..all })
        };
        namespaces.into_iter().map(set).collect()
    }

    /// A rule may allow several kinds, so each of its demands applies only to the kinds that can meet it.
    fn check(
        &self,
        rule: &ReferenceRule,
        kind: &GroupKind,
        place: &Place<'_, '_>,
        details: &mut Vec<(SmolStr, String)>,
    ) -> Check {
        let mut is_vague = false;
        let mut read = |path: &Option<_>| {
            let mut values = Vec::new();
            let Some(path) = path else { return values };
            place.each(path, &mut |found| match text(found.value).filter(|value| !value.is_empty()) {
                Some(value) if is_unresolved(&value) => is_vague = true,
                Some(value) => {
                    values.push(SmolStr::new(&value));
                    details.push((value.into(), found.field()));
                }
                None => {}
            });
            values
        };
        let (keys, mut ports, sections) =
            (read(&rule.keys_from), read(&rule.port_from), read(&rule.section_from));
        let fixed_keys = || rule.keys.iter().map(|key| key.0.clone()).collect();
        match (kind.group(), kind.kind()) {
            _ if rule.ready => Check::Ready,
            ("", "Secret" | "ConfigMap") if !keys.is_empty() => Check::Keys(keys),
            ("", "Secret" | "ConfigMap") if rule.keys.is_empty() || is_vague => Check::Exists,
            ("", "Secret" | "ConfigMap") if rule.keys_from.is_some() => Check::Keys(fixed_keys()),
            ("", "Secret" | "ConfigMap") => Check::FilledKeys(fixed_keys()),
            ("", "Service" | "Pod") => {
                ports.extend(
                    rule.port.filter(|_| ports.is_empty() && !is_vague).map(|port| port.to_string().into()),
                );
                let port = |written: SmolStr| {
                    let (number, protocol) =
                        (written.parse().ok(), rule.protocol.as_ref().map(|word| word.0.clone()));
                    Port { name: number.is_none().then_some(written), number, protocol }
                };
                let mut ports: Vec<_> = ports.into_iter().chain(sections).map(port).collect();
                ports.retain(|port| *kind != GroupKind::POD || port.name.is_some());
                if ports.is_empty() { Check::Exists } else { Check::Ports(ports) }
            }
            ("gateway.networking.k8s.io", "Gateway" | "ListenerSet")
                if rule.attaches || !details.is_empty() =>
            {
                Check::Listener(Box::new(Attachment {
                    section: sections.into_iter().next(),
                    port: ports.first().and_then(|port| port.parse().ok()),
                    namespace: self
                        .id
                        .namespace()
                        .filter(|own| rule.attaches && !is_unresolved(own))
                        .map(SmolStr::new),
                }))
            }
            _ => Check::Exists,
        }
    }
}

fn holds_variable(value: &Value) -> bool {
    match value {
        Value::String(text) => is_unresolved(text),
        Value::Array(items) => items.iter().any(holds_variable),
        Value::Object(members) => {
            members.iter().any(|(key, value)| is_unresolved(key) || holds_variable(value))
        }
        _ => false,
    }
}

/// The kind that the fields beside `place` name, if the rule allows it.
fn target_kind(rule: &ReferenceRule, place: &Place<'_, '_>) -> Option<GroupKind> {
    let mut listed = rule.to.iter().filter_map(KindName::kind);
    let Some(kind_from) = &rule.kind_from else { return listed.next().cloned() };
    let group = rule.group_from.as_ref().and_then(|path| {
        let written = place.first(path)?.as_str()?;
        let is_api_version = path.last_key() == Some("apiVersion");
        Some(match written.split_once('/') {
            Some((group, _)) => group,
            None if is_api_version || written == "core" => "",
            None => written,
        })
    });
    let name = place.word(Some(kind_from)).or(rule.to.first()?.kind().map(GroupKind::kind))?;
    let fits = |kind: &&GroupKind| {
        kind.kind().eq_ignore_ascii_case(name) && group.is_none_or(|group| kind.group() == group)
    };
    let other = || {
        let default_group = rule.to.first()?.kind().map_or("", GroupKind::group);
        let is_allowed = rule.to.iter().any(|kind| kind.kind().is_none()) && !is_unresolved(name);
        is_allowed.then(|| GroupKind::new(group.unwrap_or(default_group), name))
    };
    listed.find(fits).cloned().or_else(other)
}
