//! Reads and writes.

use super::{Call, Cluster, Kind, Manifests, items, text};
use crate::{Result, random};
use http::Method;
use serde_json::{Value, json};

pub(super) const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";
const WRITE_OPTIONS: &str = "fieldManager=prereq-testkit&fieldValidation=Strict";

impl Cluster {
    /// Creates a namespace with a unique name, and returns the name. It accepts Pods at once.
    pub async fn namespace(&self) -> Result<String> {
        let name = random::name("test");
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        self.apply(&name, [namespace, service_account("default")]).await?;
        Ok(name)
    }

    /// Writes each object in order by forced server-side apply, and returns them as stored.
    ///
    /// Objects that name no namespace go in `namespace`. A CRD is waited for until it accepts objects.
    pub async fn apply(&self, namespace: &str, manifests: impl Manifests) -> Result<Vec<Value>> {
        let mut stored = Vec::new();
        for object in manifests.objects()? {
            let written = self.apply_object(namespace, &object).await?;
            if Kind::of(&written) == Kind::CRD {
                self.wait_until_served(&written).await?;
            }
            stored.push(written);
        }
        Ok(stored)
    }

    pub(super) async fn apply_object(&self, namespace: &str, object: &Value) -> Result<Value> {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(namespace);
        let path = self.object_path(Kind::of(object), namespace, text(object, "/metadata/name")).await?;
        self.call(Call::patch(APPLY, format!("{path}?force=true&{WRITE_OPTIONS}"), object)).await
    }

    /// Reads an object. `None` means that the server said it does not exist.
    pub async fn get(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Option<Value>> {
        found(self.call(Call::get(self.object_path(kind, namespace, name).await?)).await)
    }

    /// Reads every object of a kind in `namespace`, or in all namespaces if that is empty.
    pub async fn list(&self, kind: Kind<'_>, namespace: &str) -> Result<Vec<Value>> {
        let list = self.call(Call::get(self.collection_path(kind, namespace).await?)).await?;
        Ok(listed(kind, &list))
    }

    /// Changes an object by JSON merge patch: `null` removes a field, and a list replaces the stored one.
    pub async fn patch(&self, kind: Kind<'_>, namespace: &str, name: &str, patch: Value) -> Result<Value> {
        let path = self.object_path(kind, namespace, name).await?;
        self.call(Call::patch(MERGE, format!("{path}?{WRITE_OPTIONS}"), &patch)).await
    }

    /// Merges `status` into an object's status through the subresource, as its controller would.
    pub async fn patch_status(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        status: Value,
    ) -> Result<Value> {
        let path = self.object_path(kind, namespace, name).await?;
        self.call(Call::patch(MERGE, format!("{path}/status?{WRITE_OPTIONS}"), &json!({ "status": status })))
            .await
    }

    /// Asks for an object to be deleted, and tells whether it existed. Finalizers may keep it for a
    /// while: see [`wait_until_gone`](Self::wait_until_gone).
    pub async fn delete(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<bool> {
        let path = self.object_path(kind, namespace, name).await?;
        let options = json!({ "propagationPolicy": "Background" });
        Ok(found(self.call(Call::json(Method::DELETE, path, &options)).await)?.is_some())
    }
}

pub(super) fn service_account(name: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": name } })
}

/// The items of a list, with the `apiVersion` and `kind` that lists of built-in kinds leave out.
pub(super) fn listed(kind: Kind<'_>, list: &Value) -> Vec<Value> {
    let mut objects = items(list, "/items").to_vec();
    for object in &mut objects {
        object["apiVersion"] = kind.api_version.into();
        object["kind"] = kind.kind.into();
    }
    objects
}

fn found(answer: Result<Value>) -> Result<Option<Value>> {
    match answer {
        Err(error) if error.code() == Some(404) => Ok(None),
        answer => answer.map(Some),
    }
}
