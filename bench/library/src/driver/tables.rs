//! One part changes among many in one output.

use std::{path::Path, time::Instant};

use anyhow::{Result, ensure};
use bench_harness::{Report, Rng, Samples, Target, Unit};
use serde_json::json;

use crate::{
    api::{Api, CONFIG_MAPS, ROWS, TABLES, for_each},
    contestant::Contestant,
    objects::{row, row_name, table, text},
};

const CHANGES: usize = 20;

pub async fn run(
    api: &Api,
    kubeconfig: &Path,
    contestant: &Contestant,
    rows: usize,
    rng: &mut Rng,
    report: &mut Report,
) -> Result<()> {
    api.create(TABLES, &table()).await?;
    for_each((0..rows).map(|index| row(index, rng)), async |row| api.create(ROWS, &row).await).await?;
    let mut follower = api.follow(ROWS).await?;
    let mut operator = contestant.start("tables", kubeconfig)?;
    follower.until("True", (0..rows).map(row_name)).await?;
    operator.settle()?;

    let writes = async || {
        let statuses = api.writes(ROWS, "status").await? + api.writes(TABLES, "status").await?;
        anyhow::Ok((api.writes(CONFIG_MAPS, "").await?, statuses))
    };
    let (mut times, mut most) = (Vec::new(), [0; 3]);
    let (cpu, mut before) = (operator.usage()?.cpu_seconds(), writes().await?);
    for _ in 0..CHANGES {
        let (name, value) = (row_name(rng.usize(..rows)), text(rng, 32));
        let started = Instant::now();
        api.merge(ROWS, &name, &json!({"spec": {"value": value}})).await?;
        follower.until("True", [name.clone()]).await?;
        times.push(started.elapsed());

        let file = api.list(CONFIG_MAPS).await?[0]["data"]["rows"].take();
        let lines: Vec<&str> = file.as_str().unwrap_or_default().lines().collect();
        ensure!(lines.len() == rows && lines.contains(&&*format!("{name}={value}")), "the output is wrong");
        let (evaluated, after) = (operator.settle()?, writes().await?);
        let counts = [evaluated, after.0 - before.0, after.1 - before.1];
        (most, before) = (std::array::from_fn(|index| most[index].max(counts[index])), after);
    }
    let cpu = (operator.usage()?.cpu_seconds() - cpu) / f64::from(u32::try_from(CHANGES)?);

    report.section(&format!("One part changes among {rows}, {CHANGES} times: {}", contestant.name));
    report.figure(
        "from the change until the part is Ready",
        &Samples::of(times, |time| time.as_secs_f64()),
        Unit::Seconds,
    );
    report.figure("CPU, the mean", &Samples::of([cpu], |cpu| cpu), Unit::Seconds);
    for (name, count) in ["parts evaluated", "output writes", "status writes"].into_iter().zip(most) {
        report.judge(&format!("{name}, at worst"), count.into(), Unit::Count, Target::AtMost(1.0));
    }
    Ok(())
}
