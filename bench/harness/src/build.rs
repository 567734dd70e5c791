//! Building the workspace's binaries.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The root of the repository.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in bench/harness")
}

/// Builds a binary of the workspace, and returns its path. The features are those of the whole workspace, so
/// that one build of the dependencies serves every binary.
pub fn build(binary: &str, is_release: bool) -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch what `cargo run` sets for this process, and would run again on every call.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            cargo.env_remove(name);
        }
    }
    let output = cargo
        .current_dir(workspace())
        .args(["build", "--message-format=json-render-diagnostics", "--workspace", "--bin", binary])
        .args(is_release.then_some("--release"))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "cannot build {binary}");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    messages
        .map_while(Result::ok)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no executable for {binary}"))
}
