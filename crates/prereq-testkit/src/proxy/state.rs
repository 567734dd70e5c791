//! What a test and the proxy's thread share: the record, the faults and the open watches.

use super::{Fault, Match, Request, fault::Stage};
use crate::{Error, Result, cluster::DEFAULT_TIMEOUT};
use std::{collections::BTreeMap, fmt::Write, ops::Range, time::Duration};
use tokio::sync::{mpsc, watch};

const REQUESTS_SHOWN: usize = 20;

/// One lock covers it all, so a fault is in force for everything that happens after it is injected.
#[derive(Clone, Debug, Default)]
pub(super) struct Shared(watch::Sender<State>);

impl Shared {
    pub(super) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.0.borrow())
    }

    pub(super) fn update<T>(&self, update: impl FnOnce(&mut State) -> T) -> T {
        let mut outcome = None;
        self.0.send_modify(|state| outcome = Some(update(state)));
        outcome.expect("send_modify runs its closure")
    }

    pub(super) async fn wait<T>(
        &self,
        waiting_for: &str,
        mut reached: impl FnMut(&State) -> Option<T>,
    ) -> Result<T> {
        let limit = self.read(|state| state.timeout.unwrap_or(DEFAULT_TIMEOUT));
        let mut outcome = None;
        let mut changes = self.0.subscribe();
        let wait = changes.wait_for(|state| {
            outcome = reached(state);
            outcome.is_some()
        });
        drop(tokio::time::timeout(limit, wait).await);
        outcome.ok_or_else(|| Error::timeout(waiting_for, limit, self.read(State::describe)))
    }
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) timeout: Option<Duration>,
    /// Ids rise, so each map is in order of arrival.
    last_id: u64,
    pub(super) requests: BTreeMap<u64, Request>,
    faults: BTreeMap<u64, Injected>,
    watches: BTreeMap<u64, OpenWatch>,
}

#[derive(Debug)]
struct Injected {
    id: u64,
    matcher: Match,
    fault: Fault,
    /// Which of the matching requests it strikes, counted from 0.
    struck: Range<usize>,
    matched: usize,
    hits: usize,
    /// Never sent to: dropping it is the release.
    alive: watch::Sender<()>,
}

impl Injected {
    fn strike(&mut self, stage: Stage, request: &Request) -> Option<Hit> {
        if self.fault.stage() != stage || !self.matcher.matches(request) {
            return None;
        }
        self.matched += 1;
        self.struck.contains(&(self.matched - 1)).then(|| {
            self.hits += 1;
            Hit { id: self.id, fault: self.fault, alive: self.alive.subscribe() }
        })
    }
}

#[derive(Debug)]
struct OpenWatch {
    request: Request,
    hits: mpsc::UnboundedSender<Hit>,
    /// The faults whose release ends it.
    hidden_by: Vec<u64>,
}

impl OpenWatch {
    /// Tells whether the watch stays open. One that is told to end stops counting at once, so that a test
    /// that waits for the client's next watch cannot mistake this one for it.
    fn pass_on(&mut self, hit: Hit) -> bool {
        if hit.fault == Fault::HideEvents {
            self.hidden_by.push(hit.id);
        }
        let ends = matches!(hit.fault, Fault::CutWatch | Fault::ExpireWatch);
        self.hits.send(hit).is_ok() && !ends
    }
}

/// A fault that has struck one request.
#[derive(Debug)]
pub(super) struct Hit {
    id: u64,
    pub(super) fault: Fault,
    alive: watch::Receiver<()>,
}

impl Hit {
    pub(super) fn is_released(&self) -> bool {
        self.alive.has_changed().is_err()
    }

    pub(super) async fn released(&self) {
        let _ = self.alive.clone().changed().await;
    }
}

impl State {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn record(&mut self, request: Request) -> u64 {
        let id = self.next_id();
        self.requests.insert(id, request);
        id
    }

    pub(super) fn record_code(&mut self, id: u64, code: u16) {
        self.requests.entry(id).and_modify(|request| request.code = Some(code));
    }

    pub(super) fn inject(&mut self, matcher: Match, fault: Fault, struck: Range<usize>) -> u64 {
        let id = self.next_id();
        let mut injected =
            Injected { id, matcher, fault, struck, matched: 0, hits: 0, alive: watch::Sender::default() };
        self.watches.retain(|&id, watch| {
            let Some(hit) = injected.strike(Stage::WhileWatching, &watch.request) else { return true };
            self.requests.entry(id).and_modify(|request| request.faults.push(fault));
            watch.pass_on(hit)
        });
        self.faults.insert(id, injected);
        id
    }

    pub(super) fn release(&mut self, fault: u64) {
        self.faults.remove(&fault);
        self.watches.retain(|_, watch| !watch.hidden_by.contains(&fault));
    }

    pub(super) fn hits(&self, fault: u64) -> usize {
        self.faults.get(&fault).map_or(0, |injected| injected.hits)
    }

    /// The faults of `stage` that strike a request. Only the oldest can replace or lose its answer.
    pub(super) fn strike(&mut self, stage: Stage, id: u64, request: &Request) -> Vec<Hit> {
        let most =
            if matches!(stage, Stage::InsteadOfForwarding | Stage::AfterWriting) { 1 } else { usize::MAX };
        let hits: Vec<Hit> =
            self.faults.values_mut().filter_map(|fault| fault.strike(stage, request)).take(most).collect();
        self.requests.entry(id).and_modify(|request| request.faults.extend(hits.iter().map(|hit| hit.fault)));
        hits
    }

    /// Returns the faults that strike the watch, now and later.
    pub(super) fn open_watch(&mut self, id: u64, request: Request) -> mpsc::UnboundedReceiver<Hit> {
        let (hits, receiver) = mpsc::unbounded_channel();
        let mut watch = OpenWatch { request, hits, hidden_by: Vec::new() };
        if self.strike(Stage::WhileWatching, id, &watch.request).into_iter().all(|hit| watch.pass_on(hit)) {
            self.watches.insert(id, watch);
        }
        receiver
    }

    pub(super) fn close_watch(&mut self, id: u64) {
        self.watches.remove(&id);
    }

    pub(super) fn open_watches(&self, matcher: &Match) -> usize {
        self.watches.values().filter(|watch| matcher.matches(&watch.request)).count()
    }

    fn describe(&self) -> String {
        let mut text = format!("{} requests and {} open watches", self.requests.len(), self.watches.len());
        for request in self.requests.values().skip(self.requests.len().saturating_sub(REQUESTS_SHOWN)) {
            let _ = write!(text, "\n  {request}");
        }
        text
    }
}
