//! `cargo xtask breakages`: shows that the fault campaign can fail.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use bench_harness::{cargo, workspace};
use clap::builder::PossibleValuesParser;

/// An edit of `crates/prereq/src` that breaks one rule of the engine.
struct Breakage {
    name: &'static str,
    file: &'static str,
    sound: &'static str,
    broken: &'static str,
    /// The run that has to notice, and the invariant by which it has to.
    campaign: &'static [&'static str],
    invariant: &'static str,
}

const IN_MEMORY: &[&str] = &["--memory=500", "--real=0"];

const BREAKAGES: [Breakage; 5] = [
    Breakage {
        name: "a-miss-is-no-edge",
        file: "cx/object.rs",
        sound: "now if now == seen",
        broken: "now if seen.is_none() || now == seen",
        campaign: IN_MEMORY,
        invariant: "TrueAtRest",
    },
    Breakage {
        name: "unknown-is-absent",
        file: "cx.rs",
        sound: "if any_unknown(&causes) { Gate::Kept }",
        broken: "if crate::read::any_loading(&causes) && any_unknown(&causes) { Gate::Kept }",
        campaign: IN_MEMORY,
        invariant: "NoWrongDelete",
    },
    Breakage {
        name: "absence-is-not-confirmed",
        file: "engine/fetches.rs",
        sound: "filter(|edge| edge.doubt().is_some())",
        broken: "filter(|_| false)",
        campaign: IN_MEMORY,
        invariant: "NoWrongDelete",
    },
    Breakage {
        name: "a-write-is-logged-whole",
        file: "live/write.rs",
        sound: "let path = object_path(&write.api, &write.id);",
        broken: "let path = object_path(&write.api, &write.id); tracing::trace!(body = %write.body);",
        campaign: &["--memory=0", "--real=5", "--seed=40"],
        invariant: "NoSecretShown",
    },
    Breakage {
        name: "the-leader-outstays-its-lease",
        file: "election.rs",
        sound: "self.duration * 2 / 3",
        broken: "self.duration * 100",
        campaign: &["--memory=0", "--real=40", "--seed=40"],
        invariant: "DeposedLeaderIsSilent",
    },
];

#[derive(clap::Args)]
pub struct Flags {
    /// The breakages to try [default: all]
    #[arg(value_parser = PossibleValuesParser::new(BREAKAGES.map(|breakage| breakage.name)))]
    names: Vec<String>,
}

impl Breakage {
    fn path(&self) -> String {
        format!("crates/prereq/src/{}", self.file)
    }

    fn broken_source(&self) -> Result<String> {
        let source = fs::read_to_string(workspace().join(self.path()))?;
        ensure!(
            source.matches(self.sound).count() == 1,
            "{} does not hold `{}` once",
            self.path(),
            self.sound
        );
        Ok(source.replace(self.sound, self.broken))
    }
}

pub fn run(flags: &Flags) -> Result<()> {
    let copy = workspace().join("target/breakages");
    let mut missed = Vec::new();
    for breakage in
        BREAKAGES.iter().filter(|it| flags.names.is_empty() || flags.names.iter().any(|name| name == it.name))
    {
        copy_source(&copy)?;
        fs::write(copy.join(breakage.path()), breakage.broken_source()?)?;
        // In a shared target folder, cargo could take a broken build for the sound one.
        let output = cargo()
            .current_dir(&copy)
            .args(["run", "--quiet", "--target-dir=target", "--package=chaos", "--", "chaos"])
            .args(breakage.campaign)
            .output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        if let Some(failure) =
            report.lines().find(|line| line.starts_with("FAILED") && line.contains(breakage.invariant))
        {
            println!("caught  {}\n        {failure}", breakage.name);
        } else {
            println!("MISSED  {}\n{report}{}", breakage.name, String::from_utf8_lossy(&output.stderr));
            missed.push(breakage.name);
        }
    }
    ensure!(missed.is_empty(), "the campaign has missed {}", missed.join(", "));
    Ok(())
}

/// Files that are the same are left alone, so that cargo builds only what has changed.
fn copy_source(copy: &Path) -> Result<()> {
    let mut git = Command::new("git");
    let listed =
        git.current_dir(workspace()).args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    let listed = listed.output().context("cannot run git")?;
    ensure!(listed.status.success(), "git cannot list the source");
    for name in str::from_utf8(&listed.stdout)?.split_terminator('\0') {
        let (from, to) = (workspace().join(name), copy.join(name));
        let content = fs::read(&from).with_context(|| format!("cannot read {name}"))?;
        if fs::read(&to).ok().as_ref() != Some(&content) {
            fs::create_dir_all(to.parent().unwrap_or(copy))?;
            fs::write(to, content)?;
        }
    }
    Ok(())
}

#[test]
fn every_breakage_still_applies() {
    for breakage in BREAKAGES {
        breakage.broken_source().unwrap();
    }
}
