//! The output of `rbac`, given to a test's identity.
//!
//! The rules are copied and the manifests are not applied, because every test's ClusterRole has the same name.

use std::collections::BTreeMap;

use prereq_testkit::{Identity, Result, Scope};
use serde_json::Value;

/// Rules by namespace, where `None` is the whole cluster.
#[derive(Default)]
pub(crate) struct Roles(BTreeMap<Option<String>, Vec<Value>>);

impl Roles {
    pub(crate) fn namespaces(&self) -> impl Iterator<Item = String> {
        self.0.keys().flatten().cloned()
    }

    /// Gives `identity` the rules in `manifests`, and takes away all that it was given before.
    pub(crate) async fn replace(&mut self, identity: &mut Identity, manifests: &[Value]) -> Result {
        self.0.values_mut().for_each(Vec::clear);
        for role in manifests {
            if let Some(rules) = role["rules"].as_array() {
                let namespace = role["metadata"]["namespace"].as_str().map(str::to_owned);
                self.0.entry(namespace).or_default().extend_from_slice(rules);
            }
        }
        for (namespace, rules) in &self.0 {
            identity.set_rules(namespace.as_deref().map_or(Scope::Cluster, Scope::Namespace), rules).await?;
        }
        self.0.retain(|_, rules| !rules.is_empty());
        Ok(())
    }
}
