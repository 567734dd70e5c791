//! The names of kinds and objects.

use std::{cell::RefCell, collections::VecDeque, fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// A kind, whatever its version. The core group is the empty string.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupKind {
    group: SmolStr,
    kind: SmolStr,
}

impl GroupKind {
    /// The core kind Secret.
    pub const SECRET: Self = Self::of("", "Secret");
    /// The core kind ConfigMap.
    pub const CONFIG_MAP: Self = Self::of("", "ConfigMap");
    /// The core kind Pod.
    pub const POD: Self = Self::of("", "Pod");
    /// The core kind Event.
    pub const EVENT: Self = Self::of("", "Event");
    /// The kind CustomResourceDefinition.
    pub const CRD: Self = Self::of("apiextensions.k8s.io", "CustomResourceDefinition");

    /// A kind known at compile time.
    pub const fn of(group: &'static str, kind: &'static str) -> Self {
        Self { group: SmolStr::new_static(group), kind: SmolStr::new_static(kind) }
    }

    /// A kind known at run time.
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }

    /// The kind that a manifest's `apiVersion` and `kind` name.
    pub fn from_api_version(api_version: &str, kind: &str) -> Self {
        Self::new(api_version.split_once('/').map_or("", |(group, _)| group), kind)
    }

    /// The API group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The kind's name, such as `Deployment`.
    pub fn kind(&self) -> &str {
        &self.kind
    }
}

/// `Deployment.apps`, or `Secret` in the core group.
impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(&self.kind),
            group => write!(f, "{}.{group}", self.kind),
        }
    }
}

/// One object: group, kind, namespace and name. Cheap to clone, and ordered in that sequence.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(Arc<Fields>);

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Fields {
    #[serde(flatten)]
    kind: Arc<GroupKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    namespace: Option<SmolStr>,
    name: SmolStr,
}

/// A kind is half of an id, and most ids have one of a few. Only the latest are remembered, so none leaks.
fn shared(kind: GroupKind) -> Arc<GroupKind> {
    const REMEMBERED: usize = 16;
    thread_local!(static RECENT: RefCell<VecDeque<Arc<GroupKind>>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        recent.iter().find(|other| ***other == kind).cloned().unwrap_or_else(|| {
            recent.truncate(REMEMBERED - 1);
            recent.push_front(Arc::new(kind));
            Arc::clone(&recent[0])
        })
    })
}

impl Id {
    /// Cluster-scoped kinds have no namespace.
    pub fn new(kind: GroupKind, namespace: Option<&str>, name: &str) -> Self {
        Self(Arc::new(Fields {
            kind: shared(kind),
            namespace: namespace.map(SmolStr::new),
            name: name.into(),
        }))
    }

    /// The group and kind.
    pub fn kind(&self) -> &GroupKind {
        &self.0.kind
    }

    /// The namespace, unless the kind is cluster scoped.
    pub fn namespace(&self) -> Option<&str> {
        self.0.namespace.as_deref()
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.0.name
    }
}

/// `Secret shop/db`, or `ClusterIssuer corp-ca`.
impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind().kind(), self.name()),
            None => write!(f, "{} {}", self.kind().kind(), self.name()),
        }
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({} {}/{})", self.kind(), self.namespace().unwrap_or_default(), self.name())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_has_an_empty_core_group_and_no_namespace_for_cluster_scope() {
        let id = Id::new(GroupKind::from_api_version("v1", "Namespace"), None, "shop");
        let expected = json!({"group": "", "kind": "Namespace", "name": "shop"});
        assert_eq!(serde_json::to_value(&id).unwrap(), expected);
        assert_eq!(serde_json::from_value::<Id>(expected).unwrap(), id);
    }

    #[test]
    fn identity_has_the_group_but_not_the_version() {
        let kind = |api_version| GroupKind::from_api_version(api_version, "Gateway");
        assert_eq!(kind("networking.istio.io/v1"), kind("networking.istio.io/v1beta1"));
        assert_ne!(kind("networking.istio.io/v1"), kind("gateway.networking.k8s.io/v1"));
    }
}
