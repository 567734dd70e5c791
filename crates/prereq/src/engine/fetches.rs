//! Reads that go past the cache: for a Secret's values, to confirm an absence before acting on it, and to
//! catch up after a write found the cache behind.

use std::sync::Arc;

use foldhash::HashMap;
use prereq_core::{Cause, Code, GroupKind, Id, Object};

use super::{Edge, Effect, Engine, Fetched, Key, Lack, Subject, Timer, backoff, edges::Topic};
use crate::{SecretValue, secret::SecretValues};

#[derive(Default)]
pub(crate) struct Fetches {
    /// In the order asked for. They start when no run is left that might share them.
    wanted: Vec<Subject>,
    /// The resources to wake when a fetch that is wanted or in flight ends.
    waiting: HashMap<Subject, Vec<Key>>,
    in_flight: HashMap<Subject, InFlight>,
    failed: HashMap<Subject, (u32, Cause)>,
    values: HashMap<Id, SecretValues>,
    /// How often a fetch was asked for.
    pub(super) asks: u64,
}

struct InFlight {
    /// What its readers missed when it started, and how often. The answer may be older than a later lack.
    doubts: HashMap<(Key, Lack), usize>,
    cached: Option<Arc<Object>>,
}

impl Fetches {
    /// Why what is lacking of `subject` cannot be confirmed or fetched.
    pub(crate) fn failure(&self, subject: &Subject) -> Option<&Cause> {
        self.failed.get(subject).map(|(_, cause)| cause)
    }

    pub(crate) fn value(&self, secret: &Id, key: &prereq_core::Key) -> Option<&SecretValue> {
        self.values.get(secret)?.get(key)
    }

    pub(super) fn release(&mut self, secret: &Id) {
        self.values.remove(secret);
    }

    pub(super) fn secrets_held(&self) -> usize {
        self.values.len()
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Asks for one live read of `subject`, shared by all who ask before it ends.
    pub(super) fn want(&mut self, subject: Subject, waiter: Option<Key>) {
        let waiting = self.waiting.entry(subject).or_insert_with_key(|subject| {
            self.wanted.push(subject.clone());
            Vec::new()
        });
        waiting.extend(waiter);
        self.asks += 1;
    }
}

impl Engine {
    fn readers(&self, subject: &Subject) -> Vec<Key> {
        self.reads(subject).map(|(key, ..)| key).collect()
    }

    /// The edges on `subject`, each with its resource and its position there.
    fn reads<'a>(&'a self, subject: &'a Subject) -> impl Iterator<Item = (Key, usize, &'a Edge)> {
        let mut found = self.edges.on(subject);
        // A set's edge is filed under several anchors.
        found.sort_unstable();
        found.dedup();
        let edges = found.into_iter().map(|(key, at)| (key, at, &self.resources[&key].edges[at]));
        edges.filter(move |(.., edge)| edge.subject == *subject)
    }

    fn confirm(&mut self, subject: &Subject, mut doubts: HashMap<(Key, Lack), usize>) {
        let standing = self.reads(subject).filter_map(|(key, at, edge)| Some((key, at, edge.doubt()?)));
        for (key, at, lack) in standing.collect::<Vec<_>>() {
            if let Some(left @ 1..) = doubts.get_mut(&(key, lack)) {
                *left -= 1;
                self.resources.get_mut(&key).expect("edges go with their resource").edges[at].is_confirmed =
                    true;
            }
        }
    }

    pub(super) fn start_fetches(&mut self) {
        for subject in std::mem::take(&mut self.fetches.wanted) {
            let Some(store) = self.cache.store(subject.kind(), subject.namespace()) else {
                // Its watch has stopped, so whoever asked has moved on.
                self.fetches.waiting.remove(&subject);
                continue;
            };
            let cached =
                if let Subject::Object(id) = &subject { store.objects.get(id).cloned() } else { None };
            self.effects.push(Effect::Fetch(Arc::clone(&store.watch.api), subject.clone()));
            let mut doubts = HashMap::default();
            for doubt in self.reads(&subject).filter_map(|(key, _, edge)| Some((key, edge.doubt()?))) {
                *doubts.entry(doubt).or_default() += 1;
            }
            self.fetches.in_flight.insert(subject, InFlight { doubts, cached });
        }
    }

    pub(super) fn on_fetched(&mut self, subject: &Subject, result: Result<Fetched, Cause>) {
        let Some(InFlight { doubts, cached }) = self.fetches.in_flight.remove(subject) else { return };
        let failures = self.fetches.failed.get(subject).map_or(0, |(failures, _)| *failures);
        match result.and_then(|fetched| self.take_in(subject, fetched, cached.as_deref())) {
            Ok(()) => {
                self.forget_fetch_failure(subject);
                self.confirm(subject, doubts);
            }
            Err(cause) => {
                tracing::warn!(%cause, "a live read failed");
                let earlier = self.fetches.failed.insert(subject.clone(), (failures + 1, cause.clone()));
                if earlier.is_none_or(|(_, earlier)| earlier != cause) {
                    self.readers(subject).into_iter().for_each(|key| self.wake(key, subject));
                }
                self.effects.push(Effect::After(backoff(failures + 1), Timer::RetryFetch(subject.clone())));
            }
        }
        for key in self.fetches.waiting.remove(subject).unwrap_or_default() {
            self.wake(key, subject);
        }
    }

    fn take_in(&mut self, subject: &Subject, fetched: Fetched, cached: Option<&Object>) -> Result<(), Cause> {
        for object in &fetched.objects {
            self.on_response(Arc::clone(object));
        }
        let Subject::Object(id) = subject else { return Ok(()) };
        let Some(object) = fetched.objects.first() else {
            cached.inspect(|cached| self.on_gone(id, cached.uid()));
            return Ok(());
        };
        if *id.kind() == GroupKind::SECRET && self.edges.has_any(&Topic::Values(id)) {
            self.fetches.values.insert(id.clone(), fetched.values);
            // If the cache is ahead of the answer, fetch again, but after a pause in case it stays so.
            let known = self.cache.store(id.kind(), id.namespace()).and_then(|store| store.objects.get(id));
            if known.is_some_and(|known| known.keys() != object.keys()) {
                return Err(Cause::about(Code::Loading, id, "changed while it was fetched"));
            }
        }
        Ok(())
    }

    pub(super) fn on_retry_fetch(&mut self, subject: Subject) {
        if self.fetches.failed.contains_key(&subject) {
            if self.reads(&subject).any(|(.., edge)| edge.lack.is_some() || edge.holds_values) {
                self.fetches.want(subject, None);
            } else {
                self.fetches.failed.remove(&subject);
            }
        }
    }

    /// Wakes the readers to whom a failed fetch made `subject` unknown.
    pub(super) fn forget_fetch_failure(&mut self, subject: &Subject) {
        if self.fetches.failed.remove(subject).is_some() {
            self.readers(subject).into_iter().for_each(|key| self.wake(key, subject));
        }
    }

    /// Asks for a live read of each lacking read that the server has not vouched for. Returns whether there
    /// was one, in which case the resource runs again when it is answered.
    pub(super) fn confirm_absences(&mut self, key: Key) -> bool {
        let lacking = self.resources[&key].edges.iter().filter(|edge| edge.doubt().is_some());
        // A read whose confirmation failed was handed over as unknown, so it has removed nothing.
        let subjects =
            lacking.map(|edge| &edge.subject).filter(|subject| self.fetches.failure(subject).is_none());
        let doubts: Vec<Subject> = subjects.cloned().collect();
        let has_doubts = !doubts.is_empty();
        for subject in doubts {
            self.fetches.want(subject, Some(key));
        }
        has_doubts
    }
}
