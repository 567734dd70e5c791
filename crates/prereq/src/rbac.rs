//! The least rights that an operator needs, from what it has declared.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::{Value, json};

use crate::{Operator, fields::is_built_in, kind::Api};

/// `get` is for Secret values, and for confirming an absence before anything is removed.
const READ: &[&str] = &["get", "list", "watch"];
/// Server-side apply is a patch, and also needs `create` where the object is new.
const WRITE: &[&str] = &["create", "delete", "patch"];

/// The verbs for each group and resource.
#[derive(Default)]
struct Rights(BTreeMap<(String, String), BTreeSet<&'static str>>);

impl Rights {
    fn add(&mut self, group: &str, resource: &str, verbs: &[&'static str]) {
        self.0.entry((group.to_owned(), resource.to_owned())).or_default().extend(verbs);
    }

    fn into_rules(self) -> Vec<PolicyRule> {
        let mut resources: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for ((group, resource), verbs) in self.0 {
            resources.entry((group, verbs)).or_default().push(resource);
        }
        let rule = |((group, verbs), resources): ((String, BTreeSet<&str>), _)| PolicyRule {
            api_groups: Some(vec![group]),
            resources: Some(resources),
            verbs: verbs.into_iter().map(str::to_owned).collect(),
            ..PolicyRule::default()
        };
        resources.into_iter().map(rule).collect()
    }
}

impl Operator {
    /// The least rules that the operator needs, as one role. They follow from its reconcilers, from
    /// [`owns`](Self::owns) and [`reads`](Self::reads), and from how it is set up to run.
    pub fn rules(&self) -> Vec<PolicyRule> {
        let mut rights = self.rights(|_| true);
        for (_, api) in &self.outside_inputs {
            rights.add(api.kind.group(), &api.plural, READ);
        }
        self.add_lease_rights(&mut rights);
        rights.into_rules()
    }

    /// The same rules as roles and bindings for a ServiceAccount, each no wider than it has to be: Roles where
    /// the operator works in given [`namespaces`](Self::namespaces), and for its Leases.
    pub fn rbac(&self, account_namespace: &str, account: &str) -> Vec<Value> {
        let is_everywhere = self.namespaces.is_empty();
        let mut roles = BTreeMap::from([(None, self.rights(|namespaced| is_everywhere || !namespaced))]);
        for namespace in &self.namespaces {
            roles.insert(Some(namespace.as_str()), self.rights(|namespaced| namespaced));
        }
        for (namespace, api) in &self.outside_inputs {
            // An operator that works everywhere has one watch of each kind, across all namespaces.
            let place = (api.namespaced && !is_everywhere).then_some(namespace.as_str());
            roles.entry(place).or_default().add(api.kind.group(), &api.plural, READ);
        }
        if let Some(election) = &self.election {
            self.add_lease_rights(roles.entry(Some(&election.namespace)).or_default());
        }
        let subject = json!({"kind": "ServiceAccount", "namespace": account_namespace, "name": account});
        let manifests = |(namespace, rights): (Option<&str>, Rights)| {
            let (group, kind) =
                ("rbac.authorization.k8s.io", if namespace.is_some() { "Role" } else { "ClusterRole" });
            let mut metadata = json!({"name": self.name, "namespace": namespace});
            crate::fields::drop_nulls(&mut metadata);
            let api_version = format!("{group}/v1");
            [
                json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rights.into_rules()}),
                json!({
                    "apiVersion": api_version,
                    "kind": format!("{kind}Binding"),
                    "metadata": metadata,
                    "roleRef": {"apiGroup": group, "kind": kind, "name": self.name},
                    "subjects": [subject],
                }),
            ]
        };
        roles.into_iter().filter(|(_, rights)| !rights.0.is_empty()).flat_map(manifests).collect()
    }

    /// The rights to the kinds whose being namespaced passes `is_wanted`.
    fn rights(&self, is_wanted: impl Fn(bool) -> bool) -> Rights {
        let mut rights = Rights::default();
        let mut add = |api: &Api, subresource: &str, verbs| {
            if is_wanted(api.namespaced) {
                rights.add(api.kind.group(), &format!("{}{subresource}", api.plural), verbs);
            }
        };
        self.pinned().chain(&self.inputs).for_each(|api| add(api, "", READ));
        self.outputs.iter().for_each(|api| add(api, "", WRITE));
        self.monitored().for_each(|api| add(api, "", &["list", "watch"]));
        for reconciler in self.reconcilers.iter().filter(|one| !one.is_monitor()) {
            add(&reconciler.api, "/status", &["patch"]);
            if reconciler.patches_resource {
                add(&reconciler.api, "", &["patch"]);
            }
        }
        // Their scope is not known, and a Role grants nothing about a cluster-scoped one.
        for (group, resource) in self.dynamic_inputs.iter().filter(|_| is_wanted(true)) {
            rights.add(group, resource, READ);
        }
        if self.events && self.reconcilers.iter().any(|reconciler| is_wanted(reconciler.api.namespaced)) {
            rights.add("events.k8s.io", "events", &["create"]);
        }
        // A new leader reads what its predecessor has published.
        if self.events && self.monitored().any(|api| is_wanted(api.namespaced)) {
            rights.add("events.k8s.io", "events", &["list"]);
        }
        // It is how a CRD that comes or goes is noticed at once. An operator that is kept to some namespaces
        // goes without, so that it needs no ClusterRole.
        let mut watched = self.pinned().chain(&self.inputs).chain(self.monitored());
        if self.namespaces.is_empty() && watched.any(|api| !is_built_in(&api.kind)) {
            rights.add("apiextensions.k8s.io", "customresourcedefinitions", &["list", "watch"]);
        }
        rights
    }

    fn add_lease_rights(&self, rights: &mut Rights) {
        if let Some(election) = &self.election {
            rights.add("coordination.k8s.io", "leases", &["create", "list", "update"]);
            if election.shards > 1 {
                rights.add("coordination.k8s.io", "leases", &["delete"]);
            }
        }
    }
}
