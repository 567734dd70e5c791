//! `cargo xtask install`: each way to get prereq, tried on the last commit from outside the checkout.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use bench_harness::workspace;
use prereq_testkit::Binaries;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMMAND: &str = "prereq-cli";
const PACKAGES: [&str; 4] = [COMMAND, "prereq", "prereq-core", "prereq-testkit"];

/// Without the catalog this reference would be a guess, and so no error.
const ISSUER: &str = "---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: tls}}}
";
const DATABASE: &str = "---
{apiVersion: example.com/v1, kind: Database, metadata: {name: db}, spec: {tls: tls, login: login}}
";
const SECRETS: &str = "---
{apiVersion: v1, kind: Secret, metadata: {name: tls}, stringData: {tls.crt: a, tls.key: b}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {POSTGRES_PASSWORD: c}}
";

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let outside = Outside { root: scratch.path().to_owned() };
    step("A clone of the last commit");
    succeed(outside.command("git").args(["clone", "--quiet"]).arg(workspace()).arg("clone"))?;
    outside.forget_earlier_builds()?;

    step("cargo install --git");
    let url = format!("file://{}", workspace().display());
    let prereq = outside.install("from-git", &["--git", &url, COMMAND])?;
    outside.check_with(|| outside.command(&prereq))?;

    step("cargo package, and an install from its output");
    outside.package()?;
    let prereq = outside.install("from-package", &["--path", &unpacked(COMMAND)])?;
    outside.check_with(|| outside.command(&prereq))?;

    step("kubectl prereq");
    outside.plug_in(&prereq)?;

    step("A new crate with the README's reconciler");
    outside.build_operator()?;

    step("All of them work");
    Ok(())
}

/// A folder where neither the workspace nor its Cargo configuration is in sight.
struct Outside {
    root: PathBuf,
}

impl Outside {
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).stdin(Stdio::null());
        command
    }

    /// Every step has one target directory and one profile, so that they share the builds of dependencies.
    fn cargo(&self) -> Command {
        let mut cargo = bench_harness::cargo();
        cargo.current_dir(&self.root).stdin(Stdio::null());
        cargo.env("CARGO_TARGET_DIR", target());
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        cargo
    }

    /// Each run builds prereq's own crates from new paths, and those builds would pile up.
    fn forget_earlier_builds(&self) -> Result<()> {
        succeed(self.cargo().current_dir(self.root.join("clone")).args(["clean", "--quiet"]).args(packages()))
    }

    /// Returns the installed program.
    fn install(&self, folder: &str, source: &[&str]) -> Result<PathBuf> {
        succeed(self.cargo().args(["install", "--debug", "--locked", "--root", folder]).args(source))?;
        Ok(self.root.join(folder).join("bin/prereq"))
    }

    /// Unpacks the packages, and has Cargo take them for the registry's from here on.
    fn package(&self) -> Result<()> {
        let mut package = self.cargo();
        package.current_dir(self.root.join("clone")).args(["package", "--quiet", "--no-verify"]);
        succeed(package.args(packages()))?;
        for name in PACKAGES {
            let folder = unpacked(name);
            succeed(self.command("tar").arg("-xzf").arg(target().join(format!("package/{folder}.crate"))))?;
            ensure!(self.read(&format!("{folder}/LICENSE"))?.contains("Apache"), "{name} has no licence");
            self.read(&format!("{folder}/README.md"))?;
        }
        // Cargo calls the testkit's patch unused, yet cannot resolve the command's dev-dependencies without it.
        let [_command, libraries @ ..] = PACKAGES;
        let patches = libraries.map(|name| format!("{name}.path = {:?}\n", unpacked(name))).concat();
        self.write(".cargo/config.toml", &format!("[patch.crates-io]\n{patches}"))
    }

    fn check_with(&self, prereq: impl Fn() -> Command) -> Result<()> {
        self.write("broken.yaml", ISSUER)?;
        self.write("sound.yaml", &[ISSUER, SECRETS].concat())?;
        expect(prereq().args(["check", "broken.yaml"]), 1, "error[not-found]: Secret default/tls")?;
        expect(prereq().args(["check", "--strict", "sound.yaml"]), 0, "3 objects checked")
    }

    fn plug_in(&self, prereq: &Path) -> Result<()> {
        let program = Binaries::find()?.kubectl.context("there is no kubectl beside kube-apiserver")?;
        let plugins = self.root.join("plugins");
        fs::create_dir(&plugins)?;
        symlink(prereq, plugins.join("kubectl-prereq"))?;
        let plugin = || {
            let mut kubectl = self.command(&program);
            kubectl.env_clear().env("PATH", &plugins).arg("prereq");
            kubectl
        };
        expect(plugin().args(["check", "-h"]), 0, "Usage: kubectl prereq check")?;
        self.check_with(plugin)
    }

    /// The dependencies are the guide's, and the README's function goes into the packaged example.
    fn build_operator(&self) -> Result<()> {
        let library = unpacked("prereq");
        let (guide, readme) = (self.read("clone/docs/operators.md")?, self.read("clone/README.md")?);
        let dependencies = between(&guide, "```toml\n", "```")?;
        let path = format!("path = \"{}\"", between(dependencies, "path = \"", "\"")?);
        let dependencies = dependencies.replace(&path, &format!("version = {VERSION:?}"));
        let example = self.read(&format!("{library}/examples/database.rs"))?;
        let function = format!("fn reconcile{}\n}}\n", between(&example, "fn reconcile", "\n}\n")?);

        let package = "[package]\nname = \"database\"\nedition = \"2024\"\n";
        self.write("database/Cargo.toml", &format!("{package}\n{dependencies}"))?;
        self.write(
            "database/src/main.rs",
            &example.replace(&function, between(&readme, "```rust\n", "```")?),
        )?;
        // This keeps the versions that are built already, and keeps new releases of others out of the test.
        self.write("database/Cargo.lock", &self.read("clone/Cargo.lock")?)?;
        succeed(self.cargo().args(["build", "--manifest-path", "database/Cargo.toml"]))?;

        let operator = || self.command(target().join("debug/database"));
        self.write("held.yaml", DATABASE)?;
        self.write("released.yaml", &[DATABASE, SECRETS].concat())?;
        expect(operator().args(["plan", "held.yaml"]), 0, "Secret default/login not found")?;
        expect(operator().args(["plan", "released.yaml"]), 0, "Deployment default/db")
    }

    fn read(&self, path: &str) -> Result<String> {
        fs::read_to_string(self.root.join(path)).with_context(|| format!("cannot read {path}"))
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap_or(&self.root))?;
        fs::write(file, text).with_context(|| format!("cannot write {path}"))
    }
}

fn target() -> PathBuf {
    workspace().join("target/install")
}

fn packages() -> [String; 4] {
    PACKAGES.map(|name| format!("--package={name}"))
}

fn unpacked(package: &str) -> String {
    format!("{package}-{VERSION}")
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Result<&'a str> {
    let found = text.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    Ok(found.with_context(|| format!("found nothing between {start:?} and {end:?}"))?.0)
}

fn step(title: &str) {
    println!("\n== {title}");
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

fn expect(command: &mut Command, code: i32, words: &str) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(
        output.status.code() == Some(code) && said.contains(words),
        "{command:?} should exit {code} and say {words:?}, but ended with {} and said:\n{said}",
        output.status
    );
    println!("exits {code} and says {words:?}");
    Ok(())
}
