//! `prereq apply --no-wait` against kubectl, Helm and Flux's applier.

mod relay;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bench_harness::{Options, Report, Samples, Target, Unit, Usage, build_go, measure, or_left_out};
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
    /// What the first run has cost the API server, in seconds.
    server_cpu: f64,
}

pub fn on_loopback(options: &Options) -> Result<()> {
    run(options, "apply", None, 2.0)
}

pub fn across_a_network(options: &Options) -> Result<()> {
    run(options, "apply-remote", Some(ROUND_TRIP), 8.0)
}

fn run(options: &Options, name: &str, delay: Option<Duration>, target: f64) -> Result<()> {
    let link = delay.map_or("loopback".to_owned(), |delay| format!("{} ms round trip", delay.as_millis()));
    let folder = tempfile::tempdir()?;
    let contestants = contestants(options)?;
    let runtime = Runtime::new()?;
    let mut report = options.report(name);
    for size in options.sizes(&[2000]) {
        let (text, applications) =
            generate(options.rng(), false, |made, _| made * OBJECTS_PER_APPLICATION >= size);
        let objects = applications * OBJECTS_PER_APPLICATION;
        fs::create_dir_all(folder.path().join("templates"))?;
        fs::write(folder.path().join("templates/all.yaml"), text)?;
        fs::write(folder.path().join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")?;
        let runs = options.interleave(&contestants, |contestant| {
            compete(contestant, folder.path(), delay, &runtime, objects).context(contestant.name)
        })?;
        report.section(&format!("{objects} new objects, {link}"));
        compare(&mut report, &contestants, &runs, |runs| &runs.new, target);
        let server = Samples::of(&runs[0], |runs| runs.server_cpu);
        report.figure("CPU time of the API server for prereq", &server, Unit::Seconds);
        report.section(&format!("{objects} unchanged objects, {link}"));
        compare(&mut report, &contestants, &runs, |runs| &runs.unchanged, 10.0);
        let most = Samples::of(&runs[0], |runs| runs.rewrites).spread().1;
        report.judge("writes of prereq", most, Unit::Count, Target::AtMost(0.0));
    }
    report.finish();
    Ok(())
}

/// prereq comes first. A peer that cannot be had is left out, with a line that says so.
fn contestants(options: &Options) -> Result<Vec<Contestant>> {
    let kubectl =
        prereq_testkit::Binaries::find()?.kubectl.context("the test binaries include no kubectl")?;
    let flux = or_left_out("Flux's applier", build_go("flux-apply", "flux-apply", "."));
    let version = Command::new("helm").arg("version").output().ok();
    let helm = version.filter(|output| output.stdout.starts_with(b"version.BuildInfo{Version:\"v4"));
    let helm = or_left_out("Helm 4", helm.map(|_| "helm".into()).context("it is not on PATH"));
    let all = [
        ("prereq", Some(options.build("prereq")?), "apply --no-wait -f templates/all.yaml"),
        ("kubectl", Some(kubectl), "apply --server-side --validate=false -f templates/all.yaml"),
        (
            "Helm 4",
            helm,
            "upgrade --install shop . --disable-openapi-validation --qps 10000 --burst-limit 10000",
        ),
        ("Flux's applier", flux, "templates/all.yaml"),
    ];
    let available = all
        .into_iter()
        .filter_map(|(name, program, arguments)| Some(Contestant { name, program: program?, arguments }));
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
    let server_cpu = || metric(&plane, |line| line.starts_with("process_cpu_seconds_total"));
    let (before, new) = (server_cpu()?, apply()?);
    let server_cpu = server_cpu()? - before;
    let stored =
        kubectl(&plane, &["get", KINDS, "-n", "shop", "-l", "app.kubernetes.io/part-of=shop", "-o", "name"])?;
    ensure!(stored.lines().count() == objects, "{} of {objects} objects are stored", stored.lines().count());
    let before = patches(&plane)?;
    Ok(Runs { new, unchanged: apply()?, rewrites: patches(&plane)? - before, server_cpu })
}

fn kubectl(plane: &ControlPlane, arguments: &[&str]) -> Result<String> {
    let output = plane.kubectl().context("the test binaries include no kubectl")?.args(arguments).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// The sum of the API server's own series whose lines pass `is_wanted`.
fn metric(plane: &ControlPlane, is_wanted: impl Fn(&str) -> bool) -> Result<f64> {
    let metrics = kubectl(plane, &["get", "--raw", "/metrics"])?;
    let wanted = metrics.lines().filter(|line| is_wanted(line));
    wanted.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?)).sum()
}

fn patches(plane: &ControlPlane) -> Result<f64> {
    metric(plane, |line| {
        line.starts_with("apiserver_request_total")
            && (line.contains("verb=\"APPLY\"") || line.contains("verb=\"PATCH\""))
            && KINDS
                .split(',')
                .chain(["namespaces"])
                .any(|kind| line.contains(&format!("resource=\"{kind}\"")))
    })
}

fn compare(
    report: &mut Report,
    contestants: &[Contestant],
    runs: &[Vec<Runs>],
    usage: fn(&Runs) -> &Usage,
    target: f64,
) {
    let walls: Vec<Samples> =
        runs.iter().map(|runs| Samples::of(runs, |runs| usage(runs).wall_seconds())).collect();
    let named = contestants.iter().map(|contestant| contestant.name).zip(&walls);
    for (name, wall) in named.clone() {
        report.figure(name, wall, Unit::Seconds);
    }
    report.figure(
        "CPU time of prereq",
        &Samples::of(&runs[0], |runs| usage(runs).cpu_seconds()),
        Unit::Seconds,
    );
    report.judge_against_best("speed", &walls[0], named.skip(1), Target::AtLeast(target));
}
