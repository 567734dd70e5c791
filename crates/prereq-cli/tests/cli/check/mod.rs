//! `prereq check`, through the binary.

mod baseline;
mod cluster;
pub mod corpus;
mod findings;
mod output;
mod repository;

use crate::support::{Outcome, run};

/// One document in flow style. `metadata` may go on after the name, as in `db, namespace: shop`.
fn object(kind: &str, metadata: &str, rest: &str) -> String {
    let (api_version, kind) = kind.rsplit_once(' ').unwrap_or(("v1", kind));
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {metadata}}}, {rest}}}\n")
}

/// A Deployment whose Pods have the label `app` and this spec.
fn deployment(metadata: &str, pod: &str) -> String {
    let app = metadata.split(',').next().unwrap();
    let labels = format!("{{app: {app}}}");
    let container = if pod.contains("containers") { "" } else { "containers: [{name: c, image: i}], " };
    let template = format!("{{metadata: {{labels: {labels}}}, spec: {{{container}{pod}}}}}");
    object(
        "apps/v1 Deployment",
        metadata,
        &format!("spec: {{selector: {{matchLabels: {labels}}}, template: {template}}}"),
    )
}

fn mounting(metadata: &str, secret: &str) -> String {
    deployment(metadata, &format!("volumes: [{{name: v, secret: {{secretName: {secret}}}}}]"))
}

fn reading(metadata: &str, secret: &str, key: &str) -> String {
    let variable = format!("{{name: V, valueFrom: {{secretKeyRef: {{name: {secret}, key: {key}}}}}}}");
    deployment(metadata, &format!("containers: [{{name: c, image: i, env: [{variable}]}}]"))
}

fn secret(metadata: &str) -> String {
    object("Secret", metadata, "stringData: {password: canary}")
}

/// Checks `documents` on standard input.
fn check(documents: &[String], flags: &[&str]) -> Outcome {
    run(&[&["check", "-"], flags].concat(), &documents.concat())
}

/// `severity code target` of each finding in a JSON report, or its message if it has no target.
#[track_caller]
fn brief(outcome: &Outcome) -> Vec<String> {
    let brief = |finding: &serde_json::Value| {
        let text = |field: &str| finding.pointer(field).and_then(|value| value.as_str()).unwrap_or_default();
        let about = match text("/target/name") {
            "" => text("/message").to_owned(),
            name => format!("{} {name}", text("/target/kind")),
        };
        format!("{} {} {about}", text("/severity"), text("/code"))
    };
    outcome.json()["findings"].as_array().unwrap().iter().map(brief).collect()
}

#[track_caller]
fn found(documents: &[String]) -> Vec<String> {
    brief(&check(documents, &["-o", "json"]))
}

const NONE: [&str; 0] = [];
