//! `prereq check` against the linters, against kubectl's parsing alone, and against itself at ten times the size.

pub(super) mod input;
mod linters;

use std::{fs, net::TcpListener, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use bench_harness::{Options, Report, Samples, Target, Unit, Usage, measure};
use prereq_testkit::Binaries;
use serde_json::json;

use self::input::{OBJECTS_PER_APPLICATION, TARGETS_PER_APPLICATION, generate};

const BYTES: usize = 20_000_000;

/// A command, and what its output has to hold for the run to count.
struct Contestant {
    command: Command,
    expected: String,
}

impl Contestant {
    fn prereq(program: &Path, input: &Path, applications: usize, is_broken: bool) -> Self {
        let mut command = Command::new(program);
        command.arg("check").arg(input);
        // A selector that matches nothing is a warning, and the other four targets are errors.
        let outcome = if is_broken {
            format!("{} errors, {applications} warnings.", applications * (TARGETS_PER_APPLICATION - 1))
        } else {
            "no errors.".into()
        };
        Self {
            command,
            expected: format!("{} objects checked: {outcome}", applications * OBJECTS_PER_APPLICATION + 1),
        }
    }

    fn run(&self) -> Result<Usage> {
        let (usage, output) = measure(&self.command)?;
        let last = String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().to_owned();
        ensure!(
            last.contains(&self.expected),
            "{:?} ended with {last:?}, not {:?}",
            self.command,
            self.expected
        );
        Ok(usage)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let program = options.build("prereq")?;
    let folder = tempfile::tempdir()?;
    let mut report = options.report("check");
    linters::run(options, &program, &mut report)?;
    against_kubectl(options, &program, folder.path(), &mut report)?;
    for objects in options.sizes(&[100_000]) {
        for is_broken in [false, true] {
            let mut contestants = Vec::new();
            for size in [objects.div_ceil(10), objects] {
                let (text, applications) =
                    generate(options.rng(), is_broken, |made, _| made * OBJECTS_PER_APPLICATION >= size);
                let file = folder.path().join(format!("{size}.yaml"));
                fs::write(&file, text)?;
                contestants.push(Contestant::prereq(&program, &file, applications, is_broken));
            }
            let runs = options.interleave(&contestants, Contestant::run)?;
            report.section(&format!(
                "{objects} objects, {}",
                if is_broken { "every reference broken" } else { "sound" }
            ));
            let [tenth, all] = [0, 1].map(|index| Samples::of(&runs[index], Usage::wall_seconds));
            report.figure("a tenth of them", &tenth, Unit::Seconds);
            report.figure("all", &all, Unit::Seconds);
            report.figure("all, peak memory", &Samples::of(&runs[1], Usage::peak_megabytes), Unit::Megabytes);
            report.judge_ratio("time for ten times the objects", &all, &tenth, Target::AtMost(12.0));
        }
    }
    report.finish();
    Ok(())
}

fn against_kubectl(options: &Options, program: &Path, folder: &Path, report: &mut Report) -> Result<()> {
    let (file, kubeconfig) = (folder.join("large.yaml"), folder.join("kubeconfig"));
    let (text, applications) = generate(options.rng(), false, |_, bytes| bytes >= BYTES);
    fs::write(&file, text)?;
    // `--local` asks no server. This makes sure that it could not reach the user's.
    let nobody = TcpListener::bind("127.0.0.1:0")?;
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "none",
        "clusters": [{"name": "none", "cluster": {"server": format!("http://{}", nobody.local_addr()?)}}],
        "contexts": [{"name": "none", "context": {"cluster": "none"}}],
    });
    fs::write(&kubeconfig, config.to_string())?;
    let mut command =
        Command::new(Binaries::find()?.kubectl.context("the test binaries include no kubectl")?);
    command.env("KUBECONFIG", kubeconfig).args(["label", "--local", "-o", "name", "a=b", "-f"]).arg(&file);
    let kubectl = Contestant { command, expected: format!("-{}", applications - 1) };

    let runs = options
        .interleave(&[Contestant::prereq(program, &file, applications, false), kubectl], Contestant::run)?;
    report.section(&format!("20 MB, {} objects", applications * OBJECTS_PER_APPLICATION + 1));
    let [ours, peer] = [0, 1].map(|index| Samples::of(&runs[index], Usage::wall_seconds));
    report.figure("prereq check", &ours, Unit::Seconds);
    report.figure("kubectl label --local", &peer, Unit::Seconds);
    report.figure("prereq check, CPU", &Samples::of(&runs[0], Usage::cpu_seconds), Unit::Seconds);
    report.figure("kubectl label --local, CPU", &Samples::of(&runs[1], Usage::cpu_seconds), Unit::Seconds);
    let memory = report.figure(
        "prereq check, peak memory",
        &Samples::of(&runs[0], Usage::peak_megabytes),
        Unit::Megabytes,
    );
    report.judge_against_best("speed", &ours, [("kubectl label --local", &peer)], Target::AtLeast(8.0));
    report.judge("peak memory", memory, Unit::Megabytes, Target::AtMost(120.0));
    Ok(())
}
