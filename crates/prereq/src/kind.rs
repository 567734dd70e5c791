//! Kinds as Rust types, and as the API server serves them.

use std::{any::TypeId, borrow::Cow};

use kube::{
    Resource,
    core::{ApiResource, GroupVersionKind, NamespaceResourceScope},
};
use prereq_core::{Catalog, Cause, Code, GroupKind, Id, Scope};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use smol_str::SmolStr;

/// A Rust type for one kind: any type of `k8s-openapi`, or one made by `#[derive(CustomResource)]`.
pub trait Kind: Resource<DynamicType = (), Scope: 'static> + DeserializeOwned + 'static {
    /// The group and kind.
    fn group_kind() -> GroupKind {
        match (Self::group(&()), Self::kind(&())) {
            (Cow::Borrowed(group), Cow::Borrowed(kind)) => GroupKind::of(group, kind),
            (group, kind) => GroupKind::new(&group, &kind),
        }
    }

    /// The id of the object `namespace/name`, or of `name` if the kind is cluster scoped.
    fn id(path: &str) -> Id {
        let (namespace, name) = path.split_once('/').map_or((None, path), |(ns, name)| (Some(ns), name));
        Id::new(Self::group_kind(), namespace, name)
    }
}

impl<K: Resource<DynamicType = (), Scope: 'static> + DeserializeOwned + 'static> Kind for K {}

/// Where and how a kind is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Api {
    pub(crate) kind: GroupKind,
    pub(crate) version: SmolStr,
    pub(crate) plural: SmolStr,
    pub(crate) namespaced: bool,
}

impl Api {
    pub(crate) fn of<K: Kind>() -> Self {
        Self {
            kind: K::group_kind(),
            version: SmolStr::new(K::version(&())),
            plural: SmolStr::new(K::plural(&())),
            namespaced: TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>(),
        }
    }

    /// What can be told of `kind` with no cluster: its plural by the usual rules, and no version.
    pub(crate) fn guessed(kind: GroupKind) -> Self {
        let plural =
            ApiResource::from_gvk(&GroupVersionKind::gvk(kind.group(), "", kind.kind())).plural.into();
        let namespaced = Catalog::builtin().scope(&kind) != Some(Scope::Cluster);
        Self { kind, version: SmolStr::default(), plural, namespaced }
    }

    pub(crate) fn api_version(&self) -> String {
        match self.kind.group() {
            "" => self.version.to_string(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// The name that RBAC messages and CRDs use, such as `certificates.cert-manager.io`.
    pub(crate) fn resource(&self) -> String {
        match self.kind.group() {
            "" => self.plural.to_string(),
            group => format!("{}.{group}", self.plural),
        }
    }

    pub(crate) fn not_installed(&self) -> Cause {
        Cause::new(Code::KindNotInstalled, format!("CRD {} is not installed", self.resource()))
    }
}

/// A kind as a reconciler names it.
#[derive(Clone, Debug)]
pub(crate) enum Wanted {
    Typed(Api),
    /// Its version and scope come from discovery.
    Dynamic(GroupKind),
}

impl Wanted {
    pub(crate) fn kind(&self) -> &GroupKind {
        match self {
            Self::Typed(api) => &api.kind,
            Self::Dynamic(kind) => kind,
        }
    }
}

pub(crate) fn not_installed(kind: &GroupKind) -> Cause {
    Cause::new(Code::KindNotInstalled, format!("kind {kind} is not installed"))
}

/// Decodes an object's JSON as a Rust type.
pub(crate) fn decode<K: DeserializeOwned>(id: &Id, json: &str) -> Result<K, Cause> {
    serde_json::from_str(json).or_else(|_| {
        // Through a tree, so that the message has a field path and no column, which would vary with the
        // length of the resource version and so rewrite the status for ever.
        let mut tree: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
        // Most CRDs let an empty spec be left out, and kube's derived types do not.
        tree.entry("spec").or_insert_with(|| Map::new().into());
        serde_path_to_error::deserialize(Value::Object(tree))
            .map_err(|error| Cause::about(Code::Undecodable, id, format_args!("cannot be decoded: {error}")))
    })
}
