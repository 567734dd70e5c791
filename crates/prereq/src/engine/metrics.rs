//! The engine's state as Prometheus metrics. No label names an object or a namespace, so all are bounded.

use std::collections::BTreeMap;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

use super::{Engine, Op};

type Labels = Vec<(&'static str, String)>;

/// What has happened since the start.
pub(super) struct Totals {
    /// By reconciler.
    pub(super) runs: Vec<u64>,
    /// The writes that were asked for.
    pub(super) writes: u64,
    /// By the name of their result.
    pub(super) answered_writes: BTreeMap<(Op, &'static str), u64>,
    pub(super) wake_to_write: Histogram,
}

impl Totals {
    pub(super) fn new(reconcilers: usize) -> Self {
        Self {
            runs: vec![0; reconcilers],
            writes: 0,
            answered_writes: BTreeMap::new(),
            wake_to_write: Histogram::new(exponential_buckets(0.001, 2.0, 17)),
        }
    }
}

fn gauges(values: impl IntoIterator<Item = (Labels, usize)>) -> Family<Labels, Gauge> {
    let family = Family::<Labels, Gauge>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).inc_by(value.try_into().unwrap_or(i64::MAX));
    }
    family
}

fn counters(values: impl IntoIterator<Item = (Labels, u64)>) -> Family<Labels, Counter> {
    let family = Family::<Labels, Counter>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).inc_by(value);
    }
    family
}

impl Engine {
    /// The metrics as they are now.
    pub(crate) fn metrics(&self) -> Registry {
        let kind = |reconciler: usize| ("kind", self.operator.reconcilers[reconciler].api.kind.to_string());
        let mut led = vec![0; self.operator.reconcilers.len()];
        let mut held = BTreeMap::new();
        for resource in self.resources.values().filter(|resource| self.leads(resource.object.id())) {
            led[resource.reconciler] += 1;
            if let Some(code) = resource.held_by {
                *held.entry((resource.reconciler, code)).or_insert(0) += 1;
            }
        }

        let mut registry = Registry::with_prefix("prereq");
        let led = led.into_iter().enumerate().map(|(index, count)| (vec![kind(index)], count));
        registry.register("resources", "Resources that this replica writes for", gauges(led));
        let held = held
            .into_iter()
            .map(|((index, code), count)| (vec![kind(index), ("code", code.to_string())], count));
        registry.register("held_resources", "Those that are not ready, by their worst cause", gauges(held));

        if self.operator.monitored().next().is_some() {
            let roots = self.root_causes().into_iter().map(|(kind, code)| {
                (
                    vec![
                        ("kind", kind.map(ToString::to_string).unwrap_or_default()),
                        ("code", code.to_string()),
                    ],
                    1,
                )
            });
            registry.register(
                "root_causes",
                "Distinct root causes, by the kind that is needed",
                gauges(roots),
            );
        }

        let runs = self.totals.runs.iter().enumerate().map(|(index, runs)| (vec![kind(index)], *runs));
        registry.register("reconciles", "Runs of a reconciler", counters(runs));
        let writes = self.totals.answered_writes.iter().map(|((op, result), count)| {
            (vec![("operation", op.verb().to_owned()), ("result", (*result).to_owned())], *count)
        });
        registry.register("writes", "Writes, not counting Events and Leases", counters(writes));
        let help = "Time from a wake-up until the first write that it led to was stored";
        registry.register_with_unit("wake_to_write", help, Unit::Seconds, self.totals.wake_to_write.clone());

        let kind = |store: &super::cache::Store| ("kind", store.watch.api.kind.to_string());
        let watches = self
            .cache
            .stores()
            .map(|store| (vec![kind(store), ("health", store.health.name().to_owned())], 1));
        registry.register("watches", "Watches by their health", gauges(watches));
        let cached = self.cache.stores().map(|store| (vec![kind(store)], store.objects.len()));
        registry.register("cached_objects", "Objects in the cache", gauges(cached));

        let stats = self.stats();
        for (name, help, value) in [
            ("queue_depth", "Resources that wait to run or to write", self.queue.len()),
            ("edges", "Reads that can wake a resource", stats.edges),
            ("secrets_held", "Secrets whose values are in memory", stats.secrets_held),
            ("task_calls", "Calls of tasks that some resource reads", stats.calls),
            ("shards_led", "Shards that this replica leads; 1 or 0 if there is one", stats.shards_led),
        ] {
            let gauge = Gauge::<i64>::default();
            gauge.set(value.try_into().unwrap_or(i64::MAX));
            registry.register(name, help, gauge);
        }
        registry
    }
}
