//! From an open gate to a stored object.

use std::{sync::Arc, time::Duration};

use prereq_core::{Cause, Code, Id, Object};

use super::{
    Applied, Blocker, Effect, Order, Rejection, Rollout, State, bundle::version, item::Phase, queue::Step,
    unchanged::has_leftovers,
};
use crate::kind::Api;

/// How often a write is refused before that counts, where its CRD was only just changed: the server may still be
/// using the old schema.
const SCHEMA_ATTEMPTS: u32 = 4;

impl Rollout<'_> {
    /// Takes the namespace from an item whose kind has turned out to have none.
    pub(super) fn place(&mut self, index: usize) {
        let item = &mut self.items[index];
        if item.id.namespace().is_some() && self.mirror.api(item.id.kind()).is_some_and(|api| !api.namespaced)
        {
            item.id = Id::new(item.id.kind().clone(), None, item.id.name());
            item.manifest = item.manifest.as_ref().map(|manifest| manifest.in_namespace(None));
            self.positions.insert(item.id.clone(), index);
        }
    }

    #[expect(clippy::option_option, reason = "unknown is not absent")]
    pub(super) fn queue_write(&mut self, index: usize, stored: Option<Option<Arc<Object>>>) {
        self.items[index].before = stored;
        if self.options.dry_run {
            return self.conclude_write(index, "", State::Applied);
        }
        self.items[index].causes.clear();
        self.enter(index, Phase::Queued);
        self.queue.push(index);
    }

    pub(super) fn start_writes(&mut self, now: Duration) {
        for step in self.queue.steps(now, &self.items) {
            match step {
                Step::Send(index) => {
                    // A retry is not expected to go through, so nothing waits for it that need not.
                    self.enter(
                        index,
                        if self.items[index].refusals == 0 { Phase::Sent } else { Phase::Slow },
                    );
                    self.effects.push(Effect::Write(self.order(index)));
                }
                Step::Park(index, cause) => {
                    self.enter(index, Phase::Parked);
                    self.items[index].causes = vec![retold(cause, &self.items[index].id)];
                }
                Step::Slow(index) => {
                    self.enter(index, Phase::Slow);
                    let causes = &mut self.items[index].causes;
                    if causes.is_empty() {
                        causes.push(Cause::new(Code::Loading, "the API server has not answered the write"));
                    }
                }
            }
        }
    }

    fn order(&self, index: usize) -> Order {
        let item = &self.items[index];
        let manifest = item.manifest.clone().expect("only manifests are queued");
        let api = self.mirror.api(item.id.kind()).expect("the gate opens only for a kind that is served");
        Order {
            item: index,
            api: Arc::new(Api { version: version(manifest.object()).into(), ..Api::clone(api) }),
            manifest,
            force: self.options.force_conflicts,
            takes_over: item.before.iter().flatten().any(|stored| has_leftovers(stored)),
        }
    }

    /// Takes the answer to an [`Effect::Write`].
    pub(crate) fn on_written(&mut self, index: usize, answer: Result<Applied, Rejection>, now: Duration) {
        let freed = match answer {
            Ok(Applied { object, warnings }) => {
                let before = self.items[index].before.iter().flatten();
                let is_same = before.clone().any(|old| old.resource_version() == object.resource_version());
                self.conclude_write(
                    index,
                    object.uid(),
                    if is_same { State::Unchanged } else { State::Applied },
                );
                self.updates.last_mut().expect("it was just announced").warnings = warnings;
                self.mirror.on_response(object);
                self.queue.on_answer(index)
            }
            Err(rejection) => self.on_rejected(index, rejection, now),
        };
        for index in freed {
            self.enter(index, if self.items[index].refusals == 0 { Phase::Queued } else { Phase::Slow });
        }
    }

    fn on_rejected(&mut self, index: usize, rejection: Rejection, now: Duration) -> Vec<usize> {
        let Rejection { cause, blocker, is_uncertain, throttle } = rejection;
        self.items[index].may_be_written |= is_uncertain;
        self.items[index].refusals += 1;
        let item = &self.items[index];
        let crd = self.mirror.catalog.definition(item.id.kind()).and_then(|crd| self.positions.get(crd));
        let is_crd_changed =
            crd.is_some_and(|&crd| self.items[crd].was_changed && !self.items[crd].was_created);
        let may_fit_soon =
            is_crd_changed && cause.code == Code::WriteFailed && item.refusals < SCHEMA_ATTEMPTS;
        let Some(blocker) = blocker.or(may_fit_soon.then_some(Blocker::Item(index))) else {
            self.announce(index, Phase::Failed, State::Failed, vec![cause]);
            return self.queue.on_answer(index);
        };
        let is_routine = matches!(blocker, Blocker::Kind(_) | Blocker::Item(_)) && item.refusals == 1;
        let freed = self.queue.on_blocked((index, &item.id), (blocker, cause.clone()), throttle, now);
        if is_routine {
            self.enter(index, Phase::Parked);
            self.items[index].causes = vec![cause];
        } else {
            self.announce(index, Phase::Parked, State::Held, vec![cause]);
        }
        self.woken.insert(index);
        freed
    }

    /// Records that the object is stored as its manifest has it, or would be.
    pub(super) fn conclude_write(&mut self, index: usize, uid: &str, state: State) {
        let item = &mut self.items[index];
        let created = item.before.take().map(|stored| stored.is_none()).filter(|_| state == State::Applied);
        (item.is_written, item.uid) = (true, Some(uid.to_owned()));
        (item.was_changed, item.was_created) = (state == State::Applied, created == Some(true));
        let is_awaited = self.options.wait && !self.options.dry_run;
        self.announce(index, if is_awaited { Phase::Waiting } else { Phase::Written }, state, Vec::new());
        self.updates.last_mut().expect("it was just announced").created = created;
        self.woken.extend((!self.options.dry_run).then_some(index));
    }
}

/// The `cause` for which another object was refused, as one of `id`.
fn retold(cause: Cause, id: &Id) -> Cause {
    match cause.target.as_ref().and_then(|other| cause.message.strip_prefix(&format!("{other} "))) {
        Some(predicate) => Cause::about(cause.code, id, predicate),
        None => Cause { target: Some(id.clone()), ..cause },
    }
}
