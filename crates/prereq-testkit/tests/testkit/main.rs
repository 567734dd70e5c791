//! The testkit against a real API server.

mod cluster;

use prereq_testkit::{Cluster, ControlPlane, Result};
use serde_json::{Value, json};

/// Helpers for the shared control plane, and a namespace of the test's own.
async fn setup() -> Result<(Cluster, String)> {
    let cluster = ControlPlane::shared().cluster();
    let namespace = cluster.namespace().await?;
    Ok((cluster, namespace))
}

fn config_map(name: &str, value: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "key": value } })
}
