//! Which kinds are watched, and the access that this takes.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::core::{ApiResource, GroupVersionKind};
use prereq_core::{Catalog, GroupKind, Scope};
use serde_json::{Value, json};

/// Both are large, and neither can hold anything up that a rule names: a CRD only works less well, and Endpoints serve
/// a volume type that Kubernetes has removed.
const UNWATCHED: [GroupKind; 2] = [GroupKind::CRD, GroupKind::of("", "Endpoints")];

pub(super) struct Kinds {
    watched: BTreeMap<GroupKind, Watched>,
}

struct Watched {
    is_namespaced: bool,
    refers: bool,
    providers: Vec<GroupKind>,
}

impl Kinds {
    /// The kinds that refer to others or provide them, those that they refer to, and their siblings.
    pub(super) fn of(catalog: &Catalog, watches_secrets: bool) -> Self {
        let (mut all, mut referring) = (BTreeSet::new(), BTreeSet::new());
        let mut providers: BTreeMap<GroupKind, Vec<GroupKind>> = BTreeMap::new();
        let is_wanted =
            |kind: &GroupKind| !UNWATCHED.contains(kind) && (watches_secrets || *kind != GroupKind::SECRET);
        for summary in
            catalog.kinds().iter().filter(|kind| is_wanted(kind)).filter_map(|kind| catalog.summary(kind))
        {
            let pods = (!summary.pod_templates.is_empty()).then_some(GroupKind::POD);
            for made in summary.provides.into_iter().map(|(made, _)| made).chain(pods) {
                providers.entry(made).or_default().push(summary.kind.clone());
                all.insert(summary.kind.clone());
            }
            if !summary.references.is_empty() {
                for target in catalog.targets_of(&summary.kind) {
                    all.extend(catalog.siblings(&target).into_iter().chain([target]));
                }
                referring.insert(summary.kind);
            }
        }
        let describe = |kind: &GroupKind| Watched {
            is_namespaced: catalog.scope(kind) != Some(Scope::Cluster),
            refers: referring.contains(kind),
            providers: providers.get(kind).cloned().unwrap_or_default(),
        };
        let wanted = all.union(&referring).filter(|kind| is_wanted(kind));
        Self { watched: wanted.map(|kind| (kind.clone(), describe(kind))).collect() }
    }

    pub(super) fn watched(&self) -> impl Iterator<Item = &GroupKind> {
        self.watched.keys()
    }

    pub(super) fn is_watched(&self, kind: &GroupKind) -> bool {
        self.watched.contains_key(kind)
    }

    pub(super) fn is_namespaced(&self, kind: &GroupKind) -> bool {
        self.watched.get(kind).is_none_or(|watched| watched.is_namespaced)
    }

    /// The watched kinds that can make a `kind`.
    pub(super) fn providers_of(&self, kind: &GroupKind) -> &[GroupKind] {
        self.watched.get(kind).map_or(&[], |watched| &watched.providers)
    }

    /// The rules of the ClusterRole, given those of the engine, and the rules of the webhook.
    pub(super) fn access(&self, mut rules: Vec<PolicyRule>) -> Value {
        rules.push(PolicyRule {
            api_groups: Some(vec!["authorization.k8s.io".to_owned()]),
            resources: Some(vec!["subjectaccessreviews".to_owned()]),
            verbs: vec!["create".to_owned()],
            ..PolicyRule::default()
        });
        let mut resources: BTreeMap<(&str, &[&str]), Vec<String>> = BTreeMap::new();
        for (kind, watched) in &self.watched {
            // A Secret that is written has nothing to be warned of, so its values need not travel.
            let is_judged = watched.refers && *kind != GroupKind::SECRET;
            let operations: &[&str] = if is_judged { &["CREATE", "UPDATE", "DELETE"] } else { &["DELETE"] };
            let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(kind.group(), "", kind.kind())).plural;
            resources.entry((kind.group(), operations)).or_default().push(plural);
        }
        let rule = |((group, operations), resources)| json!({"apiGroups": [group], "apiVersions": ["*"], "operations": operations, "resources": resources});
        json!({"clusterRole": rules, "webhook": resources.into_iter().map(rule).collect::<Value>()})
    }
}
