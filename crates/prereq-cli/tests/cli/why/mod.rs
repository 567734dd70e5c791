//! `prereq why` on manifests, on dumps and on a cluster.

mod connection;
mod dump;
mod files;
mod live;
mod proxy;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Outcome, prereq, run};

/// Runs the binary in the root of the repository.
pub fn in_repository(args: &[&str]) -> Outcome {
    Outcome::of(prereq().current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).args(args), "")
}

/// Runs `verb` with `objects` on its standard input.
pub fn piped(verb: &str, args: &[&str], objects: &[Value]) -> Outcome {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    run(&[&[verb, "-f", "-"], args].concat(), &list.to_string())
}

pub fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"], fields["metadata"]["name"]) =
        (api_version.into(), kind.into(), name.into());
    fields
}

/// A pod spec that mounts `secret`.
pub fn mounting(secret: &str) -> Value {
    json!({"containers": [{"name": "main", "image": "none"}], "volumes": [{"name": "tls", "secret": {"secretName": secret}}]})
}

pub fn deployment(name: &str, pod: &Value) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    object(
        "apps/v1",
        "Deployment",
        name,
        json!({"spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}}),
    )
}

pub fn certificate(name: &str, secret: &str, issuer: &str) -> Value {
    object(
        "cert-manager.io/v1",
        "Certificate",
        name,
        json!({"spec": {"secretName": secret, "issuerRef": {"name": issuer}}}),
    )
}

/// The codes and targets along the first branch below an entry of `objects`.
pub fn chain(answer: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    std::iter::successors(answer["causes"].get(0), |cause| cause["causes"].get(0))
        .map(|cause| {
            format!(
                "{} {}/{}",
                text(&cause["code"]),
                text(&cause["target"]["kind"]),
                text(&cause["target"]["name"])
            )
        })
        .collect()
}
