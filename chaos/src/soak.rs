//! Churn over many resources: nothing may grow, all must be given back, and one bad resource must not delay
//! the others.

mod gauges;
mod widget;

use std::{
    cell::Cell,
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use prereq_testkit::{Cluster, ControlPlane, Kind, Revision};
use serde_json::Value;
use tokio::time::{MissedTickBehavior, sleep};

use self::{
    gauges::{Gauge, Gauges},
    widget::{PANIC, WIDGET, secret, widget},
};
use crate::process::{Process, WITH_METRICS};

pub const ROLE: &str = "soak";
const WIDGETS_PER_SECRET: usize = 20;
/// Buffers of connections and queues keep the size that they have once needed.
const LEFT_OVER_KIB: usize = 2048;
const SAMPLES: u32 = 20;
const PROBE_PAUSE: Duration = Duration::from_millis(400);
/// Long enough to fill a cluster on a machine that is overloaded.
const PATIENCE: Duration = Duration::from_mins(20);
/// Idle connections are closed after 90 seconds.
const CONNECTION_PATIENCE: Duration = Duration::from_secs(200);

#[derive(clap::Args)]
pub struct Flags {
    /// How many resources there are
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    size: u32,
    /// How long the churn lasts
    #[arg(long, value_name = "SECONDS", default_value_t = 1200, value_parser = clap::value_parser!(u32).range(1..))]
    duration: u32,
    /// Changes a second
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
}

/// What one resource does to the operator, in turns, while the latency of another is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Nuisance {
    Nothing,
    Hot,
    Panics,
    Undecodable,
}

/// Each with its share of a cycle, in twelfths, and its changes a second.
const TURNS: [(Nuisance, u32, u32); 4] = [
    (Nuisance::Nothing, 7, 0),
    (Nuisance::Hot, 1, 100),
    (Nuisance::Panics, 2, 2),
    (Nuisance::Undecodable, 2, 2),
];
const CYCLES: u32 = 10;

struct Soak {
    cluster: Cluster,
    namespace: String,
    size: usize,
    duration: Duration,
    nuisance: Cell<Nuisance>,
}

/// The `main` of the operator's process.
pub fn operate() -> std::process::ExitCode {
    gauges::publish_heap();
    prereq::cli::main(|()| widget::operator(), Vec::new)
}

pub fn run(flags: &Flags) -> Result<()> {
    let plane = ControlPlane::start()?;
    ensure!(plane.has_controller_manager(), "the soak needs kube-controller-manager, to collect garbage");
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let cluster = plane.cluster().with_timeout(PATIENCE);
        cluster.install_crds(WIDGET.stand_in()).await?;
        let namespace = cluster.namespace().await?;
        cluster.wait_until_exists(Kind::CONFIG_MAP, &namespace, "kube-root-ca.crt").await?;
        let own = ["--log", "prereq::cli=info", "--namespace", &namespace];
        let arguments: Vec<String> = WITH_METRICS.iter().chain(&own).map(ToString::to_string).collect();
        let mut operator = Process::start(ROLE, &arguments, plane.kubeconfig())?;
        let (size, duration) = (flags.size.try_into()?, Duration::from_secs(flags.duration.into()));
        let soak = Soak { cluster, namespace, size, duration, nuisance: Cell::new(Nuisance::Nothing) };
        soak.run(&mut operator, flags.rate).await
    })
}

/// Samples until `test` passes or `patience` is over, and prints the last sample.
async fn reach(
    operator: &mut Process,
    label: &str,
    patience: Duration,
    test: impl Fn(&Gauges) -> bool,
) -> Result<Gauges> {
    let started = Instant::now();
    loop {
        match Gauges::of(operator).await {
            Ok(gauges) if test(&gauges) || started.elapsed() > patience => {
                println!("{label:<8}{gauges}");
                return Ok(gauges);
            }
            Err(error) if started.elapsed() > patience || operator.exit_status()?.is_some() => {
                return Err(error);
            }
            _ => sleep(Duration::from_secs(1)).await,
        }
    }
}

fn median(mut values: Vec<usize>) -> usize {
    values.sort_unstable();
    values.get(values.len() / 2).copied().unwrap_or_default()
}

/// Calls `act` at this rate for a while, with up to `at_once` calls under way. Returns how many it made.
async fn at_rate<F: Future<Output = Result<()>>>(
    rate: u32,
    period: Duration,
    at_once: usize,
    mut act: impl FnMut() -> F,
) -> Result<u32> {
    let mut clock = tokio::time::interval(Duration::from_secs(1) / rate);
    clock.set_missed_tick_behavior(MissedTickBehavior::Burst);
    let ticks = stream::poll_fn(|cx| clock.poll_tick(cx).map(Some)).take_until(sleep(period));
    ticks.map(|_| act()).buffer_unordered(at_once).try_fold(0, async |count, ()| Ok(count + 1)).await
}

impl Soak {
    async fn run(&self, operator: &mut Process, rate: u32) -> Result<()> {
        reach(operator, "started", PATIENCE, |now| now.cached > 0).await?;
        sleep(Duration::from_secs(2)).await;
        let empty = reach(operator, "empty", PATIENCE, |_| true).await?;
        let secrets = (0..self.secrets()).map(|index| secret(index, 0));
        let widgets = (0..self.size).map(|index| widget(&format!("w{index}"), index % self.secrets(), "0"));
        let all = secrets.chain(widgets).chain(["probe", "nuisance"].map(|name| widget(name, 0, "0")));
        stream::iter(all).map(|object| self.apply(object)).buffer_unordered(16).try_collect::<()>().await?;
        let objects = empty.cached + self.secrets() + 2 * (self.size + 2);
        let full = reach(operator, "full", PATIENCE, |now| now.cached == objects && now.queued == 0).await?;

        let (samples, latencies, changes, hot_rate) =
            tokio::try_join!(self.sample(operator), self.probe(), self.churn(rate), self.annoy())?;
        println!("{changes} changes in {} s", self.duration.as_secs());

        let names =
            (0..self.size).map(|index| format!("w{index}")).chain(["probe", "nuisance"].map(str::to_owned));
        stream::iter(names).map(|name| self.delete(name)).buffer_unordered(16).try_collect::<()>().await?;
        reach(operator, "deleted", PATIENCE, |now| now.cached <= empty.cached && now.resources == 0).await?;
        let end =
            reach(operator, "end", CONNECTION_PATIENCE, |now| now.descriptors <= empty.descriptors).await?;
        let misses = judge_gauges(&empty, &full, &samples, &end)
            + judge_latencies(latencies)
            + check(hot_rate >= 90, &format!("the hot resource changed {hot_rate} times a second, of 100"));
        ensure!(misses == 0, "{misses} checks have failed");
        Ok(())
    }

    fn secrets(&self) -> usize {
        self.size.div_ceil(WIDGETS_PER_SECRET)
    }

    async fn apply(&self, object: Value) -> Result<()> {
        Ok(self.cluster.apply(&self.namespace, object).await.map(drop)?)
    }

    async fn delete(&self, name: String) -> Result<()> {
        Ok(self.cluster.delete(WIDGET.api(), &self.namespace, &name).await.map(drop)?)
    }

    async fn sample(&self, operator: &mut Process) -> Result<Vec<Gauges>> {
        let mut samples = Vec::new();
        for count in 1..=SAMPLES {
            sleep(self.duration / SAMPLES).await;
            let label = format!("{} s", (self.duration * count / SAMPLES).as_secs());
            samples.push(reach(operator, &label, PATIENCE, |_| true).await?);
        }
        Ok(samples)
    }

    /// Edits Widgets, points them at other Secrets, replaces them, and rotates Secrets.
    async fn churn(&self, rate: u32) -> Result<u32> {
        let mut rng = Rng::with_seed(1);
        let change = || {
            let (name, source) = (format!("w{}", rng.usize(..self.size)), rng.usize(..self.secrets()));
            let (sort, value) = (rng.u8(..10), rng.u32(..));
            async move {
                if sort < 2 {
                    self.delete(name.clone()).await?;
                }
                self.apply(if sort == 9 {
                    secret(source, value)
                } else {
                    widget(&name, source, value.to_string())
                })
                .await
            }
        };
        at_rate(rate, self.duration, 16, change).await
    }

    /// Returns the rate that the hot resource has reached.
    async fn annoy(&self) -> Result<u128> {
        let (mut count, mut hot_changes, mut hot_time) = (0_u32, 0, Duration::ZERO);
        for (nuisance, share, rate) in (0..CYCLES).flat_map(|_| TURNS) {
            let period = self.duration / CYCLES / 12 * share;
            self.nuisance.set(nuisance);
            let change = || {
                count += 1;
                self.apply(match nuisance {
                    Nuisance::Nothing => widget("nuisance", 0, "0"),
                    Nuisance::Hot => widget("nuisance", 0, count.to_string()),
                    Nuisance::Panics => widget("nuisance", 0, format!("{PANIC} {count}")),
                    Nuisance::Undecodable => widget("nuisance", 0, count),
                })
            };
            // Writes of one object that overlap make the server retry them, which lowers the rate.
            let changes = at_rate(rate.max(1), period, 1, change).await?;
            if nuisance == Nuisance::Hot {
                (hot_changes, hot_time) = (hot_changes + u128::from(changes), hot_time + period);
            }
        }
        Ok(hot_changes * 1000 / hot_time.as_millis().max(1))
    }

    /// For each change of a Widget: the microseconds that the server took to store it, and then those until
    /// its ConfigMap had followed.
    async fn probe(&self) -> Result<Latencies> {
        let output = self.cluster.record(Kind::CONFIG_MAP, &self.namespace, "probe").await?;
        let (started, mut latencies) = (Instant::now(), Latencies::new());
        for value in
            (1..).map(|count: u32| count.to_string()).take_while(|_| started.elapsed() < self.duration)
        {
            let (nuisance, asked) = (self.nuisance.get(), Instant::now());
            self.apply(widget("probe", 0, &*value)).await?;
            let (stored, mut followed) = (Instant::now(), Duration::ZERO);
            // The time is taken in here, since the wait ends by copying every revision.
            let has_followed = |revisions: &[Revision]| {
                followed = stored.elapsed();
                revisions.last().is_some_and(|last| last.object["data"]["value"] == value)
            };
            output.wait_for(has_followed).await?;
            let micros = |time: Duration| usize::try_from(time.as_micros());
            latencies.entry(nuisance).or_default().push((micros(stored - asked)?, micros(followed)?));
            sleep(PROBE_PAUSE).await;
        }
        Ok(latencies)
    }
}

type Latencies = BTreeMap<Nuisance, Vec<(usize, usize)>>;

/// Prints a check, and returns 1 if it has failed.
fn check(is_met: bool, statement: &str) -> usize {
    println!("{:<7}{statement}", if is_met { "met" } else { "MISSED" });
    usize::from(!is_met)
}

fn judge_gauges(empty: &Gauges, full: &Gauges, samples: &[Gauges], end: &Gauges) -> usize {
    // Each with how far it may drift by chance, and how much of it may be left at the end.
    let gauges: [(&str, Gauge, usize, Option<usize>); 6] = [
        ("resident KiB", |it| it.resident_kib, full.resident_kib / 20, None),
        ("heap KiB", |it| it.heap_kib, full.heap_kib / 20, Some(LEFT_OVER_KIB)),
        ("edges", |it| it.edges, 32, Some(0)),
        ("watches", |it| it.watches, 0, Some(0)),
        ("descriptors", |it| it.descriptors, 16, Some(0)),
        ("Secrets held", |it| it.secrets, 2, Some(0)),
    ];
    let quarter = samples.len() / 4;
    let judge = |(name, gauge, drift, left_over): (&str, Gauge, usize, Option<usize>)| {
        let in_quarter =
            |index| median(samples.iter().skip(index * quarter).take(quarter).map(gauge).collect());
        let (early, late, start, end) = (in_quarter(1), in_quarter(3), gauge(empty), gauge(end));
        let returns = |left_over| {
            check(end <= start + left_over, &format!("{name}: {start} at the start, {end} at the end"))
        };
        check(late <= early + drift, &format!("{name}: {early} in the second quarter, {late} in the last"))
            + left_over.map_or(0, returns)
    };
    gauges.into_iter().map(judge).sum()
}

/// A hot resource loads the server too, so the operator's time is taken in units of one write to the server.
fn judge_latencies(latencies: Latencies) -> usize {
    let medians = |times: Vec<(usize, usize)>| {
        let (writes, reactions): (Vec<_>, Vec<_>) = times.into_iter().unzip();
        (writes.len(), median(writes).max(1), median(reactions))
    };
    let medians: BTreeMap<_, _> =
        latencies.into_iter().map(|(nuisance, times)| (nuisance, medians(times))).collect();
    let (_, calm_write, calm_reaction) = medians.get(&Nuisance::Nothing).copied().unwrap_or_default();
    let judge = |(nuisance, (count, write, reaction)): (Nuisance, (usize, usize, usize))| {
        let is_met = reaction <= 2 * calm_reaction || reaction * calm_write <= 2 * calm_reaction * write;
        check(
            is_met,
            &format!(
                "{nuisance:?}: the others follow in {reaction} µs, and a write takes {write} µs (medians of {count})"
            ),
        )
    };
    medians.into_iter().map(judge).sum()
}
