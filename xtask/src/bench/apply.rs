//! `prereq apply --no-wait` against kubectl, Helm and Flux's applier.

mod relay;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bench_harness::{Options, Report, Samples, Target, Unit, Usage, measure, workspace};
use prereq_testkit::ControlPlane;
use tokio::runtime::Runtime;

use super::check::input::{OBJECTS_PER_APPLICATION, generate};

const ROUND_TRIP: Duration = Duration::from_millis(20);
const KINDS: &str = "deployments,services,ingresses,configmaps,secrets,serviceaccounts";

struct Contestant {
    name: &'static str,
    program: PathBuf,
    /// They are run in the folder of the input.
    arguments: &'static str,
}

/// One contestant's two runs on a control plane of its own.
struct Runs {
    new: Usage,
    unchanged: Usage,
    /// The applies and other patches of the second run, dry runs included.
    rewrites: f64,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let contestants = contestants(options)?;
    let runtime = Runtime::new()?;
    let mut report = options.report("apply");
    for size in options.sizes(&[2000]) {
        let (text, applications) =
            generate(options.rng(), false, |made, _| made * OBJECTS_PER_APPLICATION >= size);
        let objects = applications * OBJECTS_PER_APPLICATION;
        fs::create_dir_all(folder.path().join("templates"))?;
        fs::write(folder.path().join("templates/all.yaml"), text)?;
        fs::write(folder.path().join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")?;
        for (link, delay, target) in [("loopback", None, 2.0), ("20 ms round trip", Some(ROUND_TRIP), 8.0)] {
            let runs = options.interleave(&contestants, |contestant| {
                compete(contestant, folder.path(), delay, &runtime, objects).context(contestant.name)
            })?;
            report.section(&format!("{objects} new objects, {link}"));
            compare(&mut report, &contestants, &runs, |runs| &runs.new, target);
            report.section(&format!("{objects} unchanged objects, {link}"));
            compare(&mut report, &contestants, &runs, |runs| &runs.unchanged, 10.0);
            let most = Samples::of(&runs[0], |runs| runs.rewrites).spread().1;
            report.judge("writes of prereq", most, Unit::Count, Target::AtMost(0.0));
        }
    }
    report.finish();
    Ok(())
}

/// prereq comes first. A peer that cannot be had is left out, with a line that says so.
fn contestants(options: &Options) -> Result<Vec<Contestant>> {
    let kubectl =
        prereq_testkit::Binaries::find()?.kubectl.context("the test binaries include no kubectl")?;
    let flux = workspace().join("target/flux-apply");
    let mut build = Command::new("go");
    build.current_dir(workspace().join("bench/flux-apply")).args(["build", "-o"]).arg(&flux);
    let has_flux = build.status().is_ok_and(|status| status.success());
    let has_helm = Command::new("helm")
        .arg("version")
        .output()
        .is_ok_and(|output| output.stdout.starts_with(b"version.BuildInfo{Version:\"v4"));
    let all = [
        ("prereq", Some(options.build("prereq")?), "apply --no-wait -f templates/all.yaml"),
        ("kubectl", Some(kubectl), "apply --server-side --validate=false -f templates/all.yaml"),
        (
            "Helm 4",
            has_helm.then(|| "helm".into()),
            "upgrade --install shop . --disable-openapi-validation --qps 10000 --burst-limit 10000",
        ),
        ("Flux's applier", has_flux.then_some(flux), "templates/all.yaml"),
    ];
    let available = all.into_iter().filter_map(|(name, program, arguments)| {
        if program.is_none() {
            println!("{name} is left out: see bench/README.md");
        }
        Some(Contestant { name, program: program?, arguments })
    });
    Ok(available.collect())
}

fn compete(
    contestant: &Contestant,
    folder: &Path,
    delay: Option<Duration>,
    runtime: &Runtime,
    objects: usize,
) -> Result<Runs> {
    let plane = ControlPlane::start()?;
    let relay = delay.map(|delay| relay::Relay::start(runtime, plane.kubeconfig(), delay)).transpose()?;
    let mut command = Command::new(&contestant.program);
    command.current_dir(folder).args(contestant.arguments.split(' ')).env("HOME", folder);
    command.env("KUBECONFIG", relay.as_ref().map_or(plane.kubeconfig(), relay::Relay::kubeconfig));
    let apply = || {
        let (usage, output) = measure(&command)?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(usage)
    };
    let new = apply()?;
    let stored =
        kubectl(&plane, &["get", KINDS, "-n", "shop", "-l", "app.kubernetes.io/part-of=shop", "-o", "name"])?;
    ensure!(stored.lines().count() == objects, "{} of {objects} objects are stored", stored.lines().count());
    let before = patches(&plane)?;
    Ok(Runs { new, unchanged: apply()?, rewrites: patches(&plane)? - before })
}

fn kubectl(plane: &ControlPlane, arguments: &[&str]) -> Result<String> {
    let output = plane.kubectl().context("the test binaries include no kubectl")?.args(arguments).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// By the API server's own count.
fn patches(plane: &ControlPlane) -> Result<f64> {
    let metrics = kubectl(plane, &["get", "--raw", "/metrics"])?;
    let is_patch = |line: &&str| {
        line.starts_with("apiserver_request_total")
            && (line.contains("verb=\"APPLY\"") || line.contains("verb=\"PATCH\""))
            && KINDS
                .split(',')
                .chain(["namespaces"])
                .any(|kind| line.contains(&format!("resource=\"{kind}\"")))
    };
    metrics
        .lines()
        .filter(is_patch)
        .map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?))
        .sum()
}

fn compare(
    report: &mut Report,
    contestants: &[Contestant],
    runs: &[Vec<Runs>],
    usage: fn(&Runs) -> &Usage,
    target: f64,
) {
    let wall = |(contestant, runs): (&Contestant, &Vec<Runs>)| {
        report.figure(contestant.name, &Samples::of(runs, |runs| usage(runs).wall_seconds()), Unit::Seconds)
    };
    let walls: Vec<f64> = contestants.iter().zip(runs).map(wall).collect();
    report.figure(
        "CPU time of prereq",
        &Samples::of(&runs[0], |runs| usage(runs).cpu_seconds()),
        Unit::Seconds,
    );
    for (peer, wall) in contestants.iter().zip(&walls).skip(1) {
        report.judge(
            &format!("speed against {}", peer.name),
            wall / walls[0],
            Unit::Times,
            Target::AtLeast(target),
        );
    }
}
