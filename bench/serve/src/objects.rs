//! The generator: workloads, their Secrets, and the writes that the webhook is asked about.

use bench_harness::Rng;
use serde_json::{Value, json};

/// One workload in this many has no Secret, and so is held.
pub const HELD: usize = 20;

pub fn secret(index: usize, rng: &mut Rng) -> Value {
    let token: String = std::iter::repeat_with(|| rng.alphanumeric()).take(8192).collect();
    json!({"metadata": {"name": secret_name(index)}, "stringData": {"token": token}})
}

fn secret_name(index: usize) -> String {
    format!("service-{index}-credentials")
}

pub fn workload(index: usize) -> Value {
    let secret = if index.is_multiple_of(HELD) { format!("absent-{index}") } else { secret_name(index) };
    deployment(&format!("service-{index}"), &secret)
}

fn deployment(name: &str, secret: &str) -> Value {
    let labels = json!({"app": name, "team": "shop"});
    let container = json!({
        "name": "app", "image": "registry.example.com/app:1", "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": secret, "key": "token"}}}],
        "envFrom": [{"configMapRef": {"name": "settings"}}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    });
    let template = json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": "app", "containers": [container]}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default", "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    })
}

/// A new Deployment, and the warning that it deserves.
pub struct Write {
    pub object: Value,
    pub warning: Option<String>,
}

impl Write {
    /// Every other one misspells one of `size` Secrets.
    pub fn new(number: usize, size: usize, rng: &mut Rng) -> Self {
        let meant = secret_name(rng.usize(..size));
        if number.is_multiple_of(2) {
            return Self { object: deployment("new", &meant), warning: None };
        }
        let typo = meant.replace("cred", "cerd");
        let warning = format!("Secret default/{typo} does not exist; did you mean {meant}?");
        Self { object: deployment("new", &typo), warning: Some(warning) }
    }
}
