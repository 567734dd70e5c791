//! Questions about kinds: what they may refer to, and their rules in a form for people.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    Catalog, Impact, Scope,
    format::{KindName, Syntax},
    kind::{Kind, Unfolded},
    reference::Terms,
};
use crate::{GroupKind, Strength, readiness};

/// The rules of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KindSummary {
    /// The kind.
    #[serde(flatten)]
    pub kind: GroupKind,
    /// Its scope.
    pub scope: Scope,
    /// What it refers to, pod templates included.
    pub references: Vec<ReferenceSummary>,
    /// What it provides, each with the path that names it.
    pub provides: Vec<(GroupKind, String)>,
    /// The paths of its pod templates.
    pub pod_templates: Vec<String>,
    /// How its readiness is decided, in a few words.
    pub readiness: &'static str,
}

/// One rule for a reference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReferenceSummary {
    /// The path, such as `spec.volumes[].secret.secretName`.
    pub path: String,
    /// The kinds that it may name, the default first.
    pub kinds: Vec<GroupKind>,
    /// Whether it may name any other kind too.
    pub any_kind: bool,
    /// The kind that must permit it across namespaces.
    pub grant: Option<GroupKind>,
    /// What it asks beyond existence: `selector`, `keys`, `port`, `section`, `ready`.
    pub asks: Vec<&'static str>,
    /// Its strength, unless the object makes it optional.
    pub strength: Strength,
    /// Its impact, likewise.
    pub impact: Impact,
    /// Whether it is only a guess.
    pub guessed: bool,
}

fn kinds(names: &[KindName]) -> Vec<GroupKind> {
    names.iter().filter_map(KindName::kind).cloned().collect()
}

fn summaries(kind: &Kind) -> Vec<ReferenceSummary> {
    let summary = |Unfolded { path, rule, users }| {
        let terms = users.into_iter().chain([rule]).fold(Terms::default(), Terms::under);
        let (strength, impact, _) = terms.level().meaning();
        let asks = [
            ("selector", matches!(rule.syntax, Syntax::Labels | Syntax::Selector)),
            ("keys", rule.keys_from.is_some() || !rule.keys.is_empty()),
            ("port", rule.port_from.is_some() || rule.port.is_some()),
            ("section", rule.section_from.is_some()),
            ("ready", rule.ready),
        ];
        ReferenceSummary {
            path: path.to_string(),
            kinds: kinds(&rule.to),
            any_kind: rule.to.iter().any(|name| name.kind().is_none()),
            grant: rule.grant.as_ref().and_then(KindName::kind).cloned(),
            asks: asks.into_iter().filter_map(|(word, is_asked)| is_asked.then_some(word)).collect(),
            strength,
            impact,
            guessed: terms.guessed,
        }
    };
    kind.unfolded().into_iter().filter(|one| one.rule.fragment.is_none()).map(summary).collect()
}

impl Catalog {
    /// Every kind that has rules, in order. This reads all rule files.
    pub fn kinds(&self) -> Vec<GroupKind> {
        let groups = self.groups.keys().filter(|group| *group != super::COMMON);
        let of = |group: &'_ smol_str::SmolStr| -> Vec<_> {
            self.group(group)
                .into_iter()
                .flat_map(|rules| rules.kinds.keys())
                .map(|kind| GroupKind::new(group, kind))
                .collect()
        };
        let mut kinds: Vec<_> = groups.flat_map(of).collect();
        kinds.sort();
        kinds
    }

    /// The kinds that `Kind` or `Kind.group` may mean, whatever its case; those of every cluster come first.
    pub fn kinds_named(&self, name: &str) -> Vec<GroupKind> {
        let (kind, group) = name.split_once('.').map_or((name, None), |(kind, group)| (kind, Some(group)));
        let mut kinds = self.kinds();
        kinds.extend(self.definitions.keys().filter(|learnt| self.kind(learnt).is_none()).cloned());
        kinds.retain(|one| {
            one.kind().eq_ignore_ascii_case(kind) && group.is_none_or(|group| one.group() == group)
        });
        kinds.sort_by_cached_key(|one| (!self.is_native(one), one.clone()));
        kinds
    }

    /// The rules of `kind`, if it has any.
    pub fn summary(&self, kind: &GroupKind) -> Option<KindSummary> {
        let rules = self.kind(kind)?;
        let provides = rules
            .rule
            .provides
            .iter()
            .filter_map(|rule| Some((rule.kind.kind()?.clone(), rule.path.to_string())));
        let (rule, reporting) = self.readiness_rule(kind);
        Some(KindSummary {
            kind: kind.clone(),
            scope: rules.rule.scope.unwrap_or(Scope::Namespaced),
            references: summaries(rules),
            provides: provides.collect(),
            pod_templates: rules.rule.pod_templates.iter().map(ToString::to_string).collect(),
            readiness: readiness::method(kind, rule, reporting),
        })
    }

    /// Kinds that are easily mistaken for `kind`: ClusterIssuer for Issuer, ConfigMap for Secret.
    pub fn siblings(&self, kind: &GroupKind) -> Vec<GroupKind> {
        self.kind(kind).map(|kind| kinds(&kind.rule.siblings)).unwrap_or_default()
    }

    /// The kinds of the owned objects that explain the state of `kind`: ReplicaSet for Deployment.
    pub fn children(&self, kind: &GroupKind) -> Vec<GroupKind> {
        self.kind(kind).map(|kind| kinds(&kind.rule.children)).unwrap_or_default()
    }

    /// The kinds that the rules of `kind`, or else the conventions, name as targets. An object's own
    /// [references](Self::references) may add its Namespace, its CRD, and kinds that it names itself.
    pub fn targets_of(&self, kind: &GroupKind) -> BTreeSet<GroupKind> {
        let references = self.describing_kind(kind).map(summaries).unwrap_or_default();
        references.into_iter().flat_map(|one| one.kinds.into_iter().chain(one.grant)).collect()
    }

    /// The kinds with a rule that can refer to `kind`, including those with a field that can name any kind.
    pub fn referrers_of(&self, kind: &GroupKind) -> Vec<GroupKind> {
        let fits =
            |one: &ReferenceSummary| one.any_kind || one.kinds.iter().chain(&one.grant).any(|to| to == kind);
        self.kinds_where(|rules| summaries(rules).iter().any(fits))
    }

    /// The kinds with a rule that provides `kind`; for Pod, those that make Pods.
    pub fn providers_of(&self, kind: &GroupKind) -> Vec<GroupKind> {
        self.kinds_where(|rules| {
            (*kind == GroupKind::POD && rules.makes_pods())
                || rules.rule.provides.iter().any(|rule| rule.kind.kind() == Some(kind))
        })
    }

    fn kinds_where(&self, wanted: impl Fn(&Kind) -> bool) -> Vec<GroupKind> {
        self.kinds().into_iter().filter(|kind| self.kind(kind).is_some_and(&wanted)).collect()
    }
}
