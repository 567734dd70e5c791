//! `prereq check` against kube-linter and kube-score, each with only its checks of references.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Result, ensure};
use bench_harness::{Options, Report, Samples, Target, Unit, build_go, measure_within, or_left_out};
use tempfile::TempDir;

use super::{
    Contestant,
    input::{OBJECTS_PER_APPLICATION, generate},
};

const SIZES: [usize; 4] = [100, 1_000, 10_000, 100_000];
/// Both take quadratic time.
const LIMIT: Duration = Duration::from_secs(30);
/// kube-linter silently skips a file of more than 10 MiB. This many objects take half of that.
const OBJECTS_PER_FILE: usize = 10_002;

const KUBE_LINTER_CHECKS: &str = "dangling-horizontalpodautoscaler,dangling-ingress,dangling-networkpolicy,\
    dangling-networkpolicypeer-podselector,dangling-service,non-existent-service-account";
const KUBE_SCORE_CHECKS: [&str; 5] = [
    "horizontalpodautoscaler-has-target",
    "ingress-targets-service",
    "networkpolicy-targets-pod",
    "service-targets-pod",
    "statefulset-has-servicename",
];

/// Generated manifests, in a folder of their own.
struct Input {
    folder: TempDir,
    files: Vec<PathBuf>,
    applications: usize,
}

impl Input {
    fn new(options: &Options, size: usize, is_broken: bool) -> Result<Self> {
        let (text, applications) =
            generate(options.rng(), is_broken, |made, _| made * OBJECTS_PER_APPLICATION >= size);
        let (folder, mut files) = (tempfile::tempdir()?, Vec::new());
        for documents in text.split("---\n").collect::<Vec<_>>().chunks(OBJECTS_PER_FILE) {
            let file = folder.path().join(format!("{}.yaml", files.len()));
            fs::write(&file, documents.join("---\n"))?;
            files.push(file);
        }
        Ok(Self { folder, files, applications })
    }
}

struct Linter {
    name: &'static str,
    program: PathBuf,
    arguments: Vec<String>,
    /// What it prints once for each finding.
    mark: &'static str,
    /// How many of an application's broken references it knows of.
    findings: usize,
}

impl Linter {
    fn kube_linter() -> Result<Self> {
        let name = "kube-linter";
        let program = build_go(name, name, "golang.stackrox.io/kube-linter/cmd/kube-linter")?;
        let arguments = [
            "lint",
            "--fail-if-no-objects-found",
            "--do-not-auto-add-defaults",
            "--include",
            KUBE_LINTER_CHECKS,
        ];
        Ok(Self {
            name,
            program,
            arguments: arguments.map(String::from).into(),
            mark: "(check: ",
            findings: 3,
        })
    }

    fn kube_score() -> Result<Self> {
        let name = "kube-score";
        let program = build_go(name, name, "github.com/zegl/kube-score/cmd/kube-score")?;
        // Its checks can only be turned off, one by one.
        let list = String::from_utf8(Command::new(&program).arg("list").output()?.stdout)?;
        let others = list.lines().filter_map(|line| line.split(',').next());
        let others = others.filter(|check| !KUBE_SCORE_CHECKS.contains(check));
        let mut arguments = vec!["score".to_owned(), "--output-format=ci".to_owned()];
        arguments.extend(others.map(|check| format!("--ignore-test={check}")));
        Ok(Self { name, program, arguments, mark: "[CRITICAL]", findings: 2 })
    }

    /// The wall time, unless it is over the limit. A run counts only if it has the right findings.
    fn run(&self, input: &Input, is_broken: bool) -> Result<Option<f64>> {
        let mut command = Command::new(&self.program);
        command.current_dir(&input.folder).args(&self.arguments).args(&input.files);
        let Some((usage, output)) = measure_within(&command, LIMIT)? else { return Ok(None) };
        let found = String::from_utf8_lossy(&output.stdout).matches(self.mark).count();
        let expected = if is_broken { input.applications * self.findings } else { 0 };
        ensure!(
            found == expected && output.status.success() != is_broken,
            "{} ended with {} and {found} findings, not {expected}: {}",
            self.name,
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(Some(usage.wall_seconds()))
    }
}

pub fn run(options: &Options, program: &Path, report: &mut Report) -> Result<()> {
    let linters =
        [or_left_out("kube-linter", Linter::kube_linter()), or_left_out("kube-score", Linter::kube_score())];
    let linters: Vec<Linter> = linters.into_iter().flatten().collect();
    let broken = Input::new(options, SIZES[0], true)?;
    for linter in &linters {
        ensure!(linter.run(&broken, true)?.is_some(), "{} does not end on a small input", linter.name);
    }

    // prereq, and then each linter.
    let turns: Vec<Option<&Linter>> = [None].into_iter().chain(linters.iter().map(Some)).collect();
    let (mut sizes, mut too_slow) = (options.sizes(&SIZES), Vec::new());
    sizes.sort_unstable();
    for size in sizes {
        let input = Input::new(options, size, false)?;
        let prereq = Contestant::prereq(program, input.folder.path(), input.applications, false);
        let runs = options.interleave(&turns, |turn| match turn {
            None => Ok(Some(prereq.run()?.wall_seconds())),
            Some(linter) if too_slow.contains(&linter.name) => Ok(None),
            Some(linter) => {
                let time = linter.run(&input, false)?;
                too_slow.extend(time.is_none().then_some(linter.name));
                Ok(time)
            }
        })?;

        report.section(&format!("{size} objects, against the linters"));
        let ours = Samples::of(runs[0].iter().flatten(), |time| *time);
        report.figure("prereq check", &ours, Unit::Seconds);
        let mut peers = Vec::new();
        for (Linter { name, .. }, runs) in linters.iter().zip(&runs[1..]) {
            // Rounds that were skipped say nothing, so those that ended in time stand for them.
            let (name, times) = if runs.iter().any(Option::is_some) {
                ((*name).to_owned(), Samples::of(runs.iter().flatten(), |time| *time))
            } else {
                (format!("{name}, at least"), Samples::of([LIMIT], |it| it.as_secs_f64()))
            };
            report.figure(&name, &times, Unit::Seconds);
            peers.push((name, times));
        }
        let peers = peers.iter().map(|(name, times)| (name.as_str(), times));
        report.judge_against_best("speed", &ours, peers, Target::AtLeast(10.0));
    }
    Ok(())
}
