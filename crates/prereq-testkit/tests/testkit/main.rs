//! The testkit against a real API server.

mod binaries;
mod cluster;
mod control_plane;
mod proxy;

use prereq_testkit::{Cluster, ControlPlane, Result};
use serde_json::{Value, json};
use std::{
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

/// Helpers for the shared control plane, and a namespace of the test's own.
async fn setup() -> Result<(Cluster, String)> {
    let cluster = ControlPlane::shared().cluster();
    let namespace = cluster.namespace().await?;
    Ok((cluster, namespace))
}

fn config_map(name: &str, value: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "key": value } })
}

/// Waits for a state of the operating system, which has no watch.
fn eventually(what: &str, mut reached: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(1);
    while !reached() {
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Writes an executable shell script.
fn script(path: &Path, body: &str) {
    // A child writes it: a descriptor of ours, copied by another test's fork, would make it "busy".
    let write = r#"printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod +x "$1""#;
    assert!(Command::new("sh").args(["-c", write, "sh"]).arg(path).arg(body).status().unwrap().success());
}
