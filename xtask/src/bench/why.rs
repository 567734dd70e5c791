//! `prereq why -A` against `kubectl get -A -o json` of the same kinds.

mod apps;

use std::process::Command;

use anyhow::{Context, Result, ensure};
use bench_harness::{Options, Samples, Target, Unit, Usage, measure};
use prereq_testkit::{Binaries, ControlPlane};
use serde_json::Value;

/// Only the kinds that the generator fills. prereq also lists every other kind that could be held.
const KINDS: &str = "deployments,replicasets,pods,services,configmaps,secrets,serviceaccounts";

pub fn run(options: &Options) -> Result<()> {
    let program = options.build("prereq")?;
    let mut report = options.report("why");
    for size in options.sizes(&[10_000]) {
        // No controller may change the objects, or compete for the processor.
        let mut binaries = Binaries::find()?;
        binaries.controller_manager = None;
        let plane = ControlPlane::start_with(binaries)?;
        let apps = size.div_ceil(apps::OBJECTS);
        tokio::runtime::Runtime::new()?.block_on(async { apps::create(&plane.cluster(), apps).await })?;

        let mut prereq = Command::new(&program);
        prereq.args(["why", "-A", "--kubeconfig"]).arg(plane.kubeconfig());
        let mut kubectl = plane.kubectl().context("the test programs include no kubectl")?;
        kubectl.args(["get", KINDS, "-A", "-o", "json", "--chunk-size=0"]);
        let runs = options.interleave(&[(true, prereq), (false, kubectl)], |(is_ours, command)| {
            let (usage, output) = measure(command)?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            if *is_ours {
                let found = String::from_utf8(output.stdout)?.matches("-typo: not found").count();
                ensure!(
                    found == (0..apps).filter(|app| apps::is_broken(*app)).count(),
                    "prereq found {found} causes"
                );
            } else {
                ensure!(
                    serde_json::from_slice::<Value>(&output.stdout)?["items"].get(size - 1).is_some(),
                    "kubectl missed objects"
                );
            }
            Ok(usage)
        })?;

        report.section(&format!("{} objects", apps * apps::OBJECTS));
        let mut seconds = Vec::new();
        for (name, runs) in ["prereq why", "kubectl get"].into_iter().zip(&runs) {
            let wall = Samples::of(runs, Usage::wall_seconds);
            report.figure(name, &wall, Unit::Seconds);
            seconds.push(wall);
            report.figure(&format!("{name}, CPU"), &Samples::of(runs, Usage::cpu_seconds), Unit::Seconds);
            report.figure(
                &format!("{name}, peak RSS"),
                &Samples::of(runs, Usage::peak_megabytes),
                Unit::Megabytes,
            );
        }
        report.judge_against_best("speed", &seconds[0], [("kubectl", &seconds[1])], Target::AtLeast(3.0));
    }
    report.finish();
    Ok(())
}
