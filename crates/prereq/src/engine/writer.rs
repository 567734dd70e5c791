//! Hands writes to the driver within the limit on concurrency, and deals with their results.

use std::sync::Arc;

use prereq_core::{Digest, Id, Object};

use super::{
    Effect, Engine, Failure, Key, Op, Subject, Timer, Transition, Write, Written, backoff,
    queue::{Lane, Turn},
    resource::{LastWrite, Retry},
};

/// How often in a row a write may find the cache behind before that counts as a failure.
const QUIET_RETRIES: u32 = 3;

/// Writes of one resource, each with the digest of its content.
pub(super) enum Batch {
    Outputs(Vec<(Write, Digest)>),
    Status(Write, Digest, Summary),
}

/// What a status write says, and the Event to publish once it is stored.
pub(super) struct Summary {
    pub(super) digest: Digest,
    pub(super) transition: Option<Transition>,
}

pub(super) struct InFlight {
    writes: Vec<Sent>,
    summary: Option<Summary>,
}

struct Sent {
    id: Id,
    op: Op,
    content: Digest,
    /// The object that the write is for, unless it creates one.
    uid: Option<String>,
}

/// Stands for any change of the finalizers, since a resource has only one to make at a time.
pub(crate) fn finalizers_content() -> Digest {
    Digest::of_bytes(b"finalizers")
}

/// A resource's status, spec and finalizers back off apart, though all are written to the same object.
pub(super) fn retry_id(id: &Id, op: Op) -> Id {
    match op {
        Op::Status | Op::Spec => {
            Id::new(id.kind().clone(), id.namespace(), &format!("{}/{}", id.name(), op.verb()))
        }
        _ => id.clone(),
    }
}

impl Engine {
    pub(super) fn submit(&mut self, key: Key, turn: Turn, batch: Batch) {
        let (lane, writes, summary) = match batch {
            Batch::Outputs(writes) => (Lane::Outputs, writes, None),
            Batch::Status(write, content, summary) => (Lane::Status, vec![(write, content)], Some(summary)),
        };
        let is_next = turn == Turn::Granted
            || (turn, lane) == (Turn::Finishing, Lane::Status)
            || !self.queue.has_waiting();
        if !is_next || self.in_flight.len() >= self.operator.concurrency {
            let resource = self.resources.get_mut(&key).expect("it has just run");
            if !std::mem::replace(&mut resource.is_waiting_to_write, true) {
                self.queue.wait(key, lane);
            }
            return;
        }
        let sent = |(write, content): &(Write, Digest)| Sent {
            id: write.id.clone(),
            op: write.op,
            content: *content,
            uid: write.uid().map(str::to_owned),
        };
        self.totals.writes += writes.len() as u64;
        let shard = self.shard_of(self.resources[&key].object.id());
        self.in_flight.insert(key, InFlight { writes: writes.iter().map(sent).collect(), summary });
        self.effects.push(Effect::Write(key, shard, writes.into_iter().map(|(write, _)| write).collect()));
    }

    pub(super) fn on_written(&mut self, key: Key, results: Vec<Written>) {
        // It stays in flight meanwhile, so that the wake-ups from its own writes add up to one run.
        let Some(in_flight) = self.in_flight.get_mut(&key) else { return };
        let (writes, mut summary) = (std::mem::take(&mut in_flight.writes), in_flight.summary.take());
        let wrote_outputs = summary.is_none();
        let mut is_catching_up = false;
        for (sent, result) in writes.into_iter().zip(results) {
            let outcome = match &result {
                Ok(_) => "stored",
                Err(Failure::Outdated(_)) => "outdated",
                Err(Failure::Refused(_)) => "failed",
            };
            *self.totals.answered_writes.entry((sent.op, outcome)).or_default() += 1;
            match result {
                Ok(stored) => self.on_success(key, &sent, stored, summary.take()),
                Err(failure) => is_catching_up |= self.on_failure(key, &sent, &failure),
            }
        }
        self.in_flight.remove(&key);
        let Some(resource) = self.resources.get_mut(&key) else { return };
        let is_woken = std::mem::take(&mut resource.is_woken);
        if is_catching_up {
            // The fetch wakes it.
        } else if wrote_outputs {
            resource.is_woken = true;
            self.queue.finish(key);
        } else if is_woken {
            self.wake(key, "a change during its status write");
        } else {
            self.check_status(key);
        }
    }

    fn on_success(
        &mut self,
        key: Key,
        sent: &Sent,
        mut stored: Option<Arc<Object>>,
        summary: Option<Summary>,
    ) {
        tracing::info!(object = %sent.id, op = sent.op.verb(), "written");
        if let Some(resource) = self.resources.get_mut(&key) {
            if let Some(woken_at) = resource.woken_at.take() {
                self.totals.wake_to_write.observe(self.clock.now.duration_since(woken_at).as_secs_f64());
            }
            resource.retries.remove(&retry_id(&sent.id, sent.op));
            if let Some(stored) = stored.as_ref().filter(|_| matches!(sent.op, Op::Create | Op::Update)) {
                let resource_version = stored.resource_version().into();
                resource.remember(sent.id.clone(), LastWrite { content: sent.content, resource_version });
                // The watch may be ahead of the answer.
                if let Some(cached) = self.cache.later_than(stored) {
                    resource.follow_output(stored, cached);
                }
            }
            if let Some((stored, summary)) = stored.as_mut().zip(summary) {
                if let Some(stored) = Arc::get_mut(stored) {
                    stored.share_id(&resource.object);
                }
                resource.status_seen = Some(Arc::clone(stored));
                resource.announced = Some(summary.digest);
                self.effects.extend(summary.transition.map(Effect::Publish));
            }
        }
        match (stored, &sent.uid) {
            (Some(stored), _) => self.on_response(stored),
            (None, Some(uid)) => self.on_gone(&sent.id, uid),
            (None, None) => {}
        }
    }

    /// Returns whether the resource now waits for a fetch that brings the cache up to date.
    fn on_failure(&mut self, key: Key, sent: &Sent, failure: &Failure) -> bool {
        let (Failure::Outdated(cause) | Failure::Refused(cause)) = failure;
        if sent.op == Op::Status && self.schemas.learn(sent.id.kind(), &cause.to_string()) {
            self.wake(key, "the schema of its status");
            return false;
        }
        let Some(resource) = self.resources.get_mut(&key) else { return false };
        let id = retry_id(&sent.id, sent.op);
        let earlier = resource.retries.remove(&id);
        let failures = earlier.as_ref().map_or(0, |retry| retry.failures) + 1;
        let is_outdated = matches!(failure, Failure::Outdated(_));
        let is_quiet = is_outdated && failures <= QUIET_RETRIES;
        if is_outdated {
            self.fetches.want(Subject::Object(sent.id.clone()), is_quiet.then_some(key));
        }
        let cause = if is_quiet {
            earlier.and_then(|retry| retry.cause)
        } else {
            tracing::warn!(%cause, failures, "a write failed");
            self.effects.push(Effect::After(backoff(failures), Timer::RetryWrite(key, id.clone())));
            Some(cause.clone())
        };
        resource.retries.insert(id, Retry { content: sent.content, failures, cause, is_due: is_quiet });
        is_quiet
    }

    pub(super) fn on_retry_write(&mut self, key: Key, id: &Id) {
        if let Some(retry) = self.resources.get_mut(&key).and_then(|resource| resource.retries.get_mut(id)) {
            retry.is_due = true;
            self.wake(key, "a retry");
        }
    }
}
