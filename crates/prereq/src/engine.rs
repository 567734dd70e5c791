//! The engine: a state machine with no I/O and no clock of its own.
//!
//! A driver feeds it [`Input`]s, calls [`Engine::step`] until there is nothing to do, and carries out the
//! [`Effect`]s. The live driver and [`Plan`](crate::Plan) differ in nothing else. One thread owns the engine,
//! which is what makes a read and its edge atomic with respect to the cache.

mod cache;
mod calls;
mod clock;
mod cycles;
#[cfg(feature = "server")]
mod dry_run;
mod edges;
mod fetches;
mod finalize;
mod ingest;
#[cfg(feature = "server")]
mod inspection;
mod lack;
mod metrics;
mod monitors;
mod parts;
mod protocol;
mod providers;
mod queue;
mod reconcile;
mod resource;
mod shards;
mod status;
mod writer;

use foldhash::HashMap;
use jiff::Timestamp;
use prereq_core::{Cause, Id};

#[cfg(feature = "server")]
pub use self::inspection::{Cached, Inspection};
pub(crate) use self::{
    cache::{Cache, Change, Health, Store},
    calls::{Calls, Results},
    edges::{Edge, Sight, Subject},
    fetches::Fetches,
    lack::{Lack, Place},
    monitors::Warning,
    parts::{Contribution, Delivery, Parts, Share},
    protocol::{
        Effect, Failure, Fetched, Input, Op, Timer, Transition, Watch, WatchEvent, WatchId, Write, Written,
        backoff,
    },
    providers::Product,
    resource::{Key, Resource, Standing},
    shards::Shard,
    writer::finalizers_content,
};
use self::{
    clock::Clock, cycles::Cycles, edges::Edges, metrics::Totals, monitors::Monitors, queue::Queue,
    status::Schemas, writer::InFlight,
};
use crate::{Operator, Report, cx::World};

/// Counts that show what an engine holds and has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Every watch has answered, and no run, write or fetch is under way. Retries and tasks may still
    /// be waiting.
    pub is_settled: bool,
    /// The resources being reconciled.
    pub resources: usize,
    /// The reads that can wake one of them.
    pub edges: usize,
    /// The open watches.
    pub watches: usize,
    /// The objects in the cache.
    pub cached_objects: usize,
    /// The Secrets whose values are in memory.
    pub secrets_held: usize,
    /// The calls of tasks that some resource reads.
    pub calls: usize,
    /// The shards that this replica leads. Without an election it leads the only one.
    pub shards_led: usize,
    /// How often a reconciler has run.
    pub runs: u64,
    /// How many writes were asked for, not counting Events.
    pub writes: u64,
}

pub(crate) struct Engine {
    operator: Operator,
    clock: Clock,
    /// For each shard, whether this replica leads it.
    leads: Vec<bool>,
    calls: Calls,
    cache: Cache,
    edges: Edges,
    fetches: Fetches,
    parts: Parts,
    cycles: Cycles,
    monitors: Monitors,
    schemas: Schemas,
    queue: Queue,
    resources: HashMap<Key, Box<Resource>>,
    keys: HashMap<Id, Key>,
    keys_by_uid: HashMap<prereq_core::Digest, Key>,
    last_key: Key,
    in_flight: HashMap<Key, InFlight>,
    effects: Vec<Effect>,
    /// The latest report of each resource, kept only for a plan.
    reports: Option<HashMap<Id, Report>>,
    totals: Totals,
}

impl Engine {
    pub(crate) fn new(operator: Operator, now: Timestamp) -> Self {
        let mut effects = Vec::new();
        let mut cache = Cache::new(operator.namespaces.clone());
        for api in operator.pinned() {
            cache.pin(api, &mut effects);
        }
        for api in operator.monitored() {
            cache.monitor(&api.kind, &mut effects);
        }
        let mut engine = Self {
            clock: Clock::at(now),
            leads: vec![false; operator.election.as_ref().map_or(1, |election| election.shards)],
            calls: Calls::default(),
            cache,
            edges: Edges::default(),
            fetches: Fetches::default(),
            parts: Parts::default(),
            cycles: Cycles::default(),
            monitors: Monitors::default(),
            schemas: Schemas::default(),
            queue: Queue::default(),
            resources: HashMap::default(),
            keys: HashMap::default(),
            keys_by_uid: HashMap::default(),
            last_key: Key::default(),
            in_flight: HashMap::default(),
            effects,
            reports: None,
            totals: Totals::new(operator.reconcilers.len()),
            operator,
        };
        engine.set_leading(0, engine.operator.election.is_none());
        engine
    }

    pub(crate) fn keeping_reports(self) -> Self {
        Self { reports: Some(HashMap::default()), ..self }
    }

    pub(crate) fn reports(&self) -> impl Iterator<Item = (&Id, &Report)> {
        self.reports.iter().flatten()
    }

    pub(crate) fn report(&self, id: &Id) -> Option<&Report> {
        self.reports.as_ref()?.get(id)
    }

    pub(crate) fn handle(&mut self, input: Input) {
        match input {
            Input::Watch(watch, event) => self.on_watch(&watch, event),
            Input::Discovered(kind, api) => self.on_discovered(&kind, api),
            Input::Fetched(subject, result) => self.on_fetched(&subject, result),
            Input::Written(key, results) => self.on_written(key, results),
            Input::Answered(call, result) => self.on_answer(&call, result),
            Input::Recalled(shard, warnings) => self.on_recalled(shard, warnings),
            Input::Timer(Timer::RetryWrite(key, id)) => self.on_retry_write(key, &id),
            Input::Timer(Timer::RetryFetch(subject)) => self.on_retry_fetch(subject),
            Input::Timer(Timer::Sweep) => self.on_sweep(),
            Input::Timer(Timer::StopWaiting) => self.queue.stop_waiting_for_lists(),
        }
    }

    /// Does one piece of work. Returns whether there was any.
    pub(crate) fn step(&mut self) -> bool {
        let has_room = self.in_flight.len() < self.operator.concurrency;
        if let Some((key, turn)) = self.queue.next(has_room) {
            self.reconcile(key, turn);
            return true;
        }
        // Only now have all the readers of a change had their say.
        self.start_fetches();
        self.find_cycles()
    }

    /// How many answers to writes may come together: a quarter of those in flight, while many more are queued.
    pub(crate) fn answers_to_gather(&self) -> usize {
        if self.queue.len() / 8 > self.operator.concurrency { self.in_flight.len() / 4 } else { 0 }
    }

    pub(crate) fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub(crate) fn stats(&self) -> Stats {
        let is_busy = self.queue.len() > 0 || !self.in_flight.is_empty() || self.fetches.is_busy();
        Stats {
            is_settled: !is_busy && !self.cache.is_loading(),
            resources: self.resources.len(),
            edges: self.edges.len(),
            watches: self.cache.watch_count(),
            cached_objects: self.cache.object_count(),
            secrets_held: self.fetches.secrets_held(),
            calls: self.calls.len(),
            shards_led: self.leads.iter().filter(|leads| **leads).count(),
            runs: self.totals.runs.iter().sum(),
            writes: self.totals.writes,
        }
    }

    /// Why the kinds that are watched from the start are not all in sight. One that is not installed is.
    pub(crate) fn unsynced(&self) -> Vec<Cause> {
        self.cache.unsynced()
    }

    fn world<'a>(&'a self, resource: &'a Resource) -> World<'a> {
        let Self { operator, cache, fetches, parts, calls, clock, .. } = self;
        World { operator, cache, fetches, parts, calls, now: clock.now, resource }
    }

    /// Has a resource run again: now, or when its writes are done.
    fn wake(&mut self, key: Key, why: impl std::fmt::Display) {
        let Some(resource) = self.resources.get_mut(&key) else { return };
        if std::mem::replace(&mut resource.is_woken, true) {
            return;
        }
        resource.woken_at.get_or_insert(self.clock.now);
        tracing::debug!(resource = %resource.object.id(), by = %why, "woken");
        if !self.in_flight.contains_key(&key) && !resource.is_new {
            self.queue.push(key, !self.operator.reconcilers[resource.reconciler].parents.is_empty());
        }
    }
}
