//! Building the workspace's binaries, and the peers that are written in Go.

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

/// The `cargo` that has built this program.
pub fn cargo() -> Command {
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
    cargo
}

/// Builds a binary of the workspace, and returns its path. The features are those of the whole workspace and
/// its peers, so that one build of the dependencies serves every binary.
pub fn build(binary: &str, is_release: bool) -> Result<PathBuf> {
    let output = cargo()
        .current_dir(workspace())
        .args(["build", "--message-format=json-render-diagnostics", "--workspace", "--bin", binary])
        .arg("--features=bench-library/peers")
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

/// Builds `package` of the Go module in `bench/<module>` as `target/peers/<name>`, and returns that path.
pub fn build_go(name: &str, module: &str, package: &str) -> Result<PathBuf> {
    let program = workspace().join("target/peers").join(name);
    let mut go = Command::new("go");
    go.current_dir(workspace().join("bench").join(module)).args(["build", "-o"]).arg(&program).arg(package);
    ensure!(go.status().context("cannot run go")?.success(), "cannot build {name}");
    Ok(program)
}

/// Says so if a peer cannot be had, so that a benchmark can go on without it.
pub fn or_left_out<T>(name: &str, peer: Result<T>) -> Option<T> {
    peer.inspect_err(|error| println!("{name} is left out: {error:#}")).ok()
}
