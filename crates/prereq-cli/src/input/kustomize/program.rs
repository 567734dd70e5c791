//! Runs kustomize on a scratch kustomization, leaving the user's files as they are.

use std::{
    fs::{self, File},
    io,
    path::{Component, Path, PathBuf},
    process::{Command, Stdio},
};

use prereq_core::manifest::Source;
use serde_json::{Value, json};

use super::{Build, Tree};
use crate::input::paths;

/// The directories of a scratch area: the kustomization that is run, and a copy of its inputs if any had to change.
const BUILD: &str = "build";
const COPY: &str = "prereq-copy";

/// A program that renders kustomizations.
#[derive(Clone, Debug)]
pub enum Kustomize {
    /// kustomize itself, at this path.
    Standalone(PathBuf),
    /// kubectl, at this path.
    Kubectl(PathBuf),
}

#[derive(Clone)]
pub(super) enum Failure {
    NotRun(String),
    /// What the program said, which may quote any of its input.
    Refused(String),
}

impl Kustomize {
    /// `kustomize` on `PATH`, or else `kubectl`.
    pub fn find() -> Option<Self> {
        which::which("kustomize")
            .map(Self::Standalone)
            .or_else(|_| which::which("kubectl").map(Self::Kubectl))
            .ok()
    }

    /// What the user would type.
    pub(super) fn command_line(&self, directory: &Path) -> String {
        let command =
            if matches!(self, Self::Standalone(_)) { "kustomize build" } else { "kubectl kustomize" };
        format!("{command} {}", paths::shell_word(directory))
    }

    pub(super) fn run(&self, build: &Build, tree: &Tree, allow_remote: bool) -> Result<Source, Failure> {
        let not_run = |error: io::Error| Failure::NotRun(error.to_string());
        let scratch = scratch_directory().map_err(not_run)?;
        let root = paths::canonical(scratch.path());
        prepare(&root, build, tree).map_err(not_run)?;

        let (program, verb) = match self {
            Self::Standalone(program) => (program, "build"),
            Self::Kubectl(program) => (program, "kustomize"),
        };
        let (output, messages) = (root.join("output"), root.join("messages"));
        let mut command = Command::new(program);
        // Flux lifts the restriction too, and many repositories rely on that.
        command.args([verb, "--load-restrictor", "LoadRestrictionsNone"]).arg(root.join(BUILD));
        command
            .env("KUBECONFIG", root.join("no-cluster"))
            .env("KUBERC", "off")
            .env("GIT_TERMINAL_PROMPT", "0");
        if !allow_remote {
            command.env("GIT_ALLOW_PROTOCOL", "none");
        }
        command.stdin(Stdio::null());
        command
            .stdout(File::create(&output).map_err(not_run)?)
            .stderr(File::create(&messages).map_err(not_run)?);
        let status =
            command.status().map_err(|error| Failure::NotRun(format!("{}: {error}", program.display())))?;
        if !status.success() {
            let messages = String::from_utf8_lossy(&fs::read(messages).map_err(not_run)?).into_owned();
            return Err(Failure::Refused(root_cause(&messages).unwrap_or_else(|| status.to_string())));
        }
        let name = format!("{} (rendered)", paths::name(&build.directory));
        Source::from_reader(name, File::open(output).map_err(not_run)?)
            .map_err(|error| Failure::NotRun(error.problem.to_string()))
    }
}

/// Only its owner may enter it, as it holds Secrets.
fn scratch_directory() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("prereq-").tempdir()
}

fn prepare(root: &Path, build: &Build, tree: &Tree) -> io::Result<()> {
    let is_copied = tree.has_omissions();
    let place = |path: &Path| if is_copied { root.join(COPY).join(plain_names(path)) } else { path.into() };
    if is_copied {
        for file in tree.inputs() {
            fs::create_dir_all(paths::parent(&place(file)))?;
            fs::write(place(file), fs::read(file)?)?;
        }
        for own in tree.kustomizations.iter().filter(|own| !own.omissions.is_empty()) {
            fs::write(place(&own.file), own.reduced().to_string())?;
        }
    }
    // kustomize refuses the absolute path of a directory.
    let directory = root.join(BUILD);
    let relative = |path: &PathBuf| {
        Value::from(pathdiff::diff_paths(place(path), &directory).unwrap_or(place(path)).to_string_lossy())
    };
    let mut kustomization = build.overlay.clone();
    kustomization.insert("resources".into(), build.resources.iter().map(relative).collect());
    kustomization.insert("components".into(), build.components.iter().map(relative).collect());
    kustomization.insert("buildMetadata".into(), json!(["originAnnotations"]));
    fs::create_dir(&directory)?;
    fs::write(directory.join("kustomization.yaml"), Value::from(kustomization).to_string())
}

/// A path without its root and its steps upwards.
pub(super) fn plain_names(path: &Path) -> PathBuf {
    path.components().filter(|component| matches!(component, Component::Normal(_))).collect()
}

/// The [`plain_names`] of the file that an origin annotation means, or the end of them: the annotation is relative
/// to the scratch kustomization, so it leaves out the directories that the two have in common.
pub(super) fn annotated_file(path: &str) -> PathBuf {
    let names = plain_names(Path::new(path));
    names.strip_prefix(COPY).map_or_else(|_| names.clone(), Path::to_owned)
}

/// The end of kustomize's error, without its warnings and the chain of directories that it was accumulating.
fn root_cause(messages: &str) -> Option<String> {
    let start = messages.find("Error: ").or_else(|| messages.find("error: "))?;
    let error = &messages[start + "error: ".len()..];
    let cause =
        error.rsplit_once("recursed accumulation of path '").and_then(|(_, rest)| rest.split_once("': "));
    let words: Vec<&str> = cause.map_or(error, |(_, cause)| cause).split_whitespace().collect();
    Some(words.join(" ").chars().take(600).collect())
}
