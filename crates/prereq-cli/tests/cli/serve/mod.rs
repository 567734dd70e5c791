//! `prereq serve`, as a process beside a real API server.

mod access;
mod chart;
mod corpus;
mod events;
mod privacy;
mod server;
mod warnings;

use kube::core::{ApiResource, GroupVersionKind};
use prereq_core::{Catalog, GroupKind};
use serde_json::{Value, json};

fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = name.into();
    fields
}

fn secret(name: &str, keys: &[&str]) -> Value {
    let data: serde_json::Map<_, _> = keys.iter().map(|key| ((*key).into(), "canary".into())).collect();
    object("v1", "Secret", name, json!({"stringData": data}))
}

fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"mode": "fast"}}))
}

/// Each need is like `Secret/db`, `Secret/db/password` or `ConfigMap/settings`.
fn deployment(name: &str, needs: &[&str]) -> Value {
    let volume = |(position, need): (usize, &&str)| {
        let parts: Vec<&str> = need.split('/').collect();
        let items: Vec<Value> = parts[2..].iter().map(|key| json!({"key": key, "path": key})).collect();
        let name = format!("volume-{position}");
        match parts[0] {
            "Secret" => json!({"name": name, "secret": {"secretName": parts[1], "items": items}}),
            _ => json!({"name": name, "configMap": {"name": parts[1], "items": items}}),
        }
    };
    let volumes: Vec<Value> = needs.iter().enumerate().map(volume).collect();
    let pod = json!({"containers": [{"name": "app", "image": "app"}], "volumes": volumes});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    object("apps/v1", "Deployment", name, json!({"spec": spec}))
}

/// The CRD of a kind in the catalog, with any fields and in all the usual versions.
fn crd(kind: &GroupKind) -> Value {
    let (group, scope) = (kind.group(), Catalog::builtin().scope(kind).unwrap());
    let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind.kind())).plural;
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = ["v1", "v1alpha1", "v1alpha2", "v1alpha3", "v1beta1"]
        .map(|name| json!({"name": name, "served": true, "storage": name == "v1", "schema": schema}));
    let names = json!({"kind": kind.kind(), "plural": plural});
    let fields = json!({
        "metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved, a test"}},
        "spec": {"group": group, "scope": scope, "names": names, "versions": versions},
    });
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), fields)
}

fn certificate(name: &str, issuer: &str) -> Value {
    let spec = json!({"secretName": format!("{name}-tls"), "issuerRef": {"name": issuer}});
    object("cert-manager.io/v1", "Certificate", name, json!({"spec": spec}))
}
