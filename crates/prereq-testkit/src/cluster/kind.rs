//! From a kind to its place in the API.

use super::{Call, Cluster, items, text};
use crate::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::Value;
use std::fmt;

/// A kind, named as in a manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind<'a> {
    /// Such as `v1` or `apps/v1`.
    pub api_version: &'a str,
    /// Such as `Deployment`.
    pub kind: &'a str,
}

impl<'a> Kind<'a> {
    /// `v1` ConfigMap.
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap");
    /// `apiextensions.k8s.io/v1` CustomResourceDefinition.
    pub const CRD: Self = Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    /// `apps/v1` Deployment.
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment");
    /// `v1` Event.
    pub const EVENT: Self = Self::new("v1", "Event");
    /// `v1` Namespace.
    pub const NAMESPACE: Self = Self::new("v1", "Namespace");
    /// `v1` Secret.
    pub const SECRET: Self = Self::new("v1", "Secret");
    /// `v1` Service.
    pub const SERVICE: Self = Self::new("v1", "Service");
    /// `v1` ServiceAccount.
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount");

    /// Any kind.
    pub const fn new(api_version: &'a str, kind: &'a str) -> Self {
        Self { api_version, kind }
    }

    /// The kind of an object.
    pub fn of(object: &'a Value) -> Self {
        Self::new(text(object, "/apiVersion"), text(object, "/kind"))
    }

    fn root(self) -> String {
        match self.api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
            None => format!("/api/{}", escape(self.api_version)),
        }
    }
}

impl fmt::Display for Kind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.api_version, self.kind)
    }
}

/// What discovery says of a kind.
#[derive(Clone)]
pub(super) struct Resource {
    plural: String,
    namespaced: bool,
}

impl Cluster {
    /// The path of a kind's objects in `namespace`, or in all namespaces if that is empty.
    pub(super) async fn collection_path(&self, kind: Kind<'_>, namespace: &str) -> Result<String> {
        let Resource { plural, namespaced } = self.resource(kind).await?;
        Ok(if namespaced && !namespace.is_empty() {
            format!("{}/namespaces/{}/{plural}", kind.root(), escape(namespace))
        } else {
            format!("{}/{plural}", kind.root())
        })
    }

    pub(super) async fn object_path(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<String> {
        self.check_named(kind, namespace, name).await?;
        Ok(format!("{}/{}", self.collection_path(kind, namespace).await?, escape(name)))
    }

    /// An empty name or namespace would turn a request for one object into one for many.
    pub(super) async fn check_named(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result {
        if name.is_empty() {
            return Err(Error::Invalid(format!("a {kind} needs a name")));
        }
        if namespace.is_empty() && self.resource(kind).await?.namespaced {
            return Err(Error::Invalid(format!("{kind} {name} needs a namespace")));
        }
        Ok(())
    }

    async fn resource(&self, kind: Kind<'_>) -> Result<Resource> {
        let known = self.resources.lock().await.get(&kind.to_string()).cloned();
        match known {
            Some(resource) => Ok(resource),
            None => self.discover(kind).await,
        }
    }

    /// Asks the server, whatever is known already.
    pub(super) async fn discover(&self, kind: Kind<'_>) -> Result<Resource> {
        let served = match self.call(Call::get(kind.root())).await {
            Err(error) if error.code() == Some(404) => Value::Null,
            served => served?,
        };
        let entry = items(&served, "/resources")
            .iter()
            .find(|entry| entry["kind"] == kind.kind && !text(entry, "/name").contains('/'))
            .ok_or_else(|| Error::NotServed(kind.to_string()))?;
        let resource =
            Resource { plural: text(entry, "/name").into(), namespaced: entry["namespaced"] == true };
        self.resources.lock().await.insert(kind.to_string(), resource.clone());
        Ok(resource)
    }
}

pub(super) fn escape(part: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(part, RESERVED)
}
