//! The objects that the tests write, and what they read from outputs.

use base64::{Engine, prelude::BASE64_STANDARD};
use prereq_core::manifest::{self, Source};
use prereq_testkit::Kind;
use serde_json::{Value, json};

const API: &str = "application.giantswarm.io/v1alpha1";
pub const APP: Kind = Kind::new(API, "App");
pub const CATALOG: Kind = Kind::new(API, "Catalog");
pub const CHART: Kind = Kind::new(API, "Chart");
pub const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/apps.yaml");

fn object(kind: Kind, name: &str, mut spec: Value, more: &Value) -> Value {
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}, "spec": spec})
}

/// An App of the Catalog `stable` in `catalog_namespace`, with `more` in its spec.
pub fn app(name: &str, catalog_namespace: &str, more: &Value) -> Value {
    let spec = json!({
        "name": "shop", "namespace": "target", "version": "1.0.0", "kubeConfig": {"inCluster": true},
        "catalog": "stable", "catalogNamespace": catalog_namespace,
    });
    object(APP, name, spec, more)
}

pub fn awaiting_config(mut app: Value) -> Value {
    app["metadata"]["annotations"]["config.giantswarm.io/version"] = "".into();
    app
}

pub fn depending_on(names: &str, mut app: Value) -> Value {
    app["metadata"]["annotations"]["app-operator.giantswarm.io/depends-on"] = names.into();
    app
}

pub fn within(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

/// A Catalog of the charts at `https://example.test/<repository>/`.
pub fn catalog(name: &str, repository: &str, more: &Value) -> Value {
    let repository = json!({"type": "helm", "URL": format!("https://example.test/{repository}/")});
    let spec = json!({"title": name, "description": "", "logoURL": "", "storage": repository, "repositories": [repository]});
    object(CATALOG, name, spec, more)
}

pub fn config_map(name: &str, values: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"any-name": values}})
}

pub fn secret(name: &str, values: &str) -> Value {
    let data = json!({"any-name": BASE64_STANDARD.encode(values)});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

/// The values in an output, as Helm would read them.
pub fn values_of(output: &Value) -> Value {
    let stored = output["data"]["values"].as_str().unwrap();
    let text = match Kind::of(output) {
        Kind::SECRET => String::from_utf8(BASE64_STANDARD.decode(stored).unwrap()).unwrap(),
        _ => stored.to_owned(),
    };
    let documents = manifest::documents(&Source::from_text("values", &text).unwrap());
    let documents = documents.unwrap_or_else(|error| panic!("{error} in {text}"));
    assert_eq!(documents.len(), 1, "{text}");
    documents[0].root().value()
}
