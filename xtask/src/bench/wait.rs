//! How soon `prereq wait` and `kubectl wait` end once a Job has completed.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bench_harness::{Daemon, Options, Samples, Target, Unit};
use prereq_testkit::{ControlPlane, Kind};
use serde_json::json;
use tokio::runtime::Runtime;

const JOB: &str = "{apiVersion: batch/v1, kind: Job, metadata: {name: work}, \
                   spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}";
/// Time for a contestant to start and open its watch.
const HEAD_START: Duration = Duration::from_secs(1);

pub fn run(options: &Options) -> Result<()> {
    let prereq = options.build("prereq")?;
    let (plane, runtime) = (ControlPlane::start()?, Runtime::new()?);
    let kubectl = plane.kubectl_path().context("the test binaries include no kubectl")?.to_owned();
    let cluster = runtime.block_on(async { plane.cluster() });
    let condition = |sort| json!({"type": sort, "status": "True"});
    let time = "2020-01-01T00:00:00Z";
    let complete = json!({"startTime": time, "completionTime": time, "conditions": [condition("SuccessCriteriaMet"), condition("Complete")]});

    let contestants: [(PathBuf, &str); 2] = [(prereq, "ready"), (kubectl, "condition=Complete")];
    let runs = options.interleave(&contestants, |(program, goal)| {
        let namespace = runtime.block_on(cluster.namespace())?;
        runtime.block_on(cluster.apply(&namespace, format!("---\n{JOB}")))?;
        let mut command = Command::new(program);
        command
            .args(["wait", "job/work", "--for", goal, "-n", &namespace])
            .env("KUBECONFIG", plane.kubeconfig());
        let mut waiter = Daemon::start(command.stdout(Stdio::null()))?;
        sleep(HEAD_START);
        ensure!(waiter.child().try_wait()?.is_none(), "{} did not wait", program.display());
        let sent = Instant::now();
        let write = cluster.patch_status(Kind::new("batch/v1", "Job"), &namespace, "work", complete.clone());
        runtime.block_on(write)?;
        let written = sent.elapsed();
        ensure!(waiter.child().wait()?.success(), "{} failed", program.display());
        Ok((sent.elapsed().as_secs_f64(), written.as_secs_f64()))
    })?;

    let mut report = options.report("wait");
    report.section("from sending the status until the process has ended");
    let ours = report.figure("prereq", &Samples::of(&runs[0], |run| run.0), Unit::Seconds);
    report.figure("kubectl", &Samples::of(&runs[1], |run| run.0), Unit::Seconds);
    report.figure("the write alone", &Samples::of(runs.concat(), |run| run.1), Unit::Seconds);
    report.judge("prereq", ours, Unit::Seconds, Target::AtMost(0.020));
    report.finish();
    Ok(())
}
