//! From what a monitor found to Events and gauges.
//!
//! Every replica keeps the clock of each hold. What has been published is known only to the leader, which reads it
//! from the stored Events when its term begins.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use prereq_core::{Cause, Code, Digest, GroupKind, Id, Object};

use super::{Effect, Engine, Key, Shard, Transition};
use crate::{Condition, Diagnosis, cx::Run};

/// An API server keeps an Event for an hour by default.
const REPEAT: Duration = Duration::from_mins(50);
const HELD: Condition = Condition::new("Held").reasons(|_| "Held");
const RELEASED: Condition = Condition::new("Released");

/// The last Warning about one resource.
#[derive(Debug)]
pub(crate) struct Warning {
    pub(crate) resource: Id,
    pub(crate) uid: Digest,
    pub(crate) message: Digest,
    pub(crate) at: Timestamp,
}

#[derive(Default)]
pub(super) struct Monitors {
    /// Since when each resource has had public causes.
    held_since: HashMap<Key, Timestamp>,
    roots: HashMap<Key, Box<[Root]>>,
    /// By UID, in the shards of `recalled`.
    warnings: HashMap<Digest, Warning>,
    recalled: HashSet<Shard>,
}

#[derive(PartialEq, Eq, Hash)]
struct Root {
    code: Code,
    target: Option<Id>,
    /// Tells it from others about the same target, or about none.
    detail: Digest,
}

impl Monitors {
    pub(super) fn forget(&mut self, key: Key, resource: &Object) {
        self.held_since.remove(&key);
        self.roots.remove(&key);
        self.warnings.remove(&Digest::of_bytes(resource.uid().as_bytes()));
    }
}

/// The causes that are certain; nothing if there are only doubts.
fn certain(mut causes: Vec<Cause>) -> Option<Vec<Cause>> {
    let is_clear = causes.is_empty();
    causes.retain(|cause| !cause.is_unknown());
    (is_clear || !causes.is_empty()).then_some(causes)
}

/// A tree may open an object only once, so a leaf is no root if its target has causes elsewhere.
fn roots_of(holder: &Id, causes: &[Cause]) -> Box<[Root]> {
    let (mut all, mut next) = (Vec::from_iter(causes), 0);
    while let Some(cause) = all.get(next).copied() {
        all.extend(&cause.causes);
        next += 1;
    }
    let (leaves, inner): (Vec<_>, Vec<_>) = all.into_iter().partition(|cause| cause.causes.is_empty());
    let opened: HashSet<_> =
        inner.iter().filter_map(|cause| Some((cause.target.as_ref()?, cause.code))).collect();
    let root = |cause: &Cause| {
        let about = cause.target.as_ref().unwrap_or(holder);
        let detail = Digest::of(&(&cause.message, about.namespace()));
        let is_root = cause.target.is_none() || !opened.contains(&(about, cause.code));
        is_root.then(|| Root { code: cause.code, target: cause.target.clone(), detail })
    };
    leaves.into_iter().filter_map(root).collect()
}

impl Engine {
    pub(super) fn announce(&mut self, key: Key, grace: Duration, mut run: Run) {
        let answer = run.answer.take().and_then(|answer| answer.downcast::<Diagnosis>().ok());
        let Some(diagnosis) = answer.filter(|_| !run.saw_loading) else { return };
        let Diagnosis { causes, public } = *diagnosis;
        let resource = self.resources.get_mut(&key).expect("it has just run");
        if let Some(causes) = certain(causes) {
            resource.held_by = causes.iter().map(|cause| cause.code).min();
            let roots = roots_of(resource.object.id(), &causes);
            self.monitors.roots.remove(&key);
            self.monitors.roots.extend((!roots.is_empty()).then_some((key, roots)));
        }
        let due = certain(public).and_then(|causes| self.publish(key, grace, causes));
        if due.is_some() {
            self.set_alarm(key, due.into_iter().chain(run.alarm).min());
        }
    }

    /// Publishes the Event that is due, if any, and returns when the next one will be.
    fn publish(&mut self, key: Key, grace: Duration, causes: Vec<Cause>) -> Option<Timestamp> {
        let (object, now) = (&self.resources[&key].object, self.clock.now);
        let (shard, uid) = (self.shard_of(object.id()), Digest::of_bytes(object.uid().as_bytes()));
        let Monitors { held_since, warnings, recalled, .. } = &mut self.monitors;
        if causes.is_empty() {
            held_since.remove(&key);
            if warnings.remove(&uid).is_some() && !object.is_terminating() {
                let released = RELEASED.judge(Vec::new(), vec!["what held it is resolved".to_owned()]);
                self.effects.push(Effect::Publish(Transition::of(object, shard, &released)));
            }
            return None;
        }
        let since = *held_since.entry(key).or_insert(now);
        recalled.get(&shard)?;
        let held = HELD.judge(causes, Vec::new());
        let message = Digest::of_bytes(held.message.as_bytes());
        let after = |moment: Timestamp, wait| moment.min(now).checked_add(wait).unwrap_or(Timestamp::MAX);
        let due = match warnings.get(&uid) {
            Some(last) if last.message == message => after(last.at, REPEAT),
            Some(last) => after(last.at.max(since), grace),
            None => after(since, grace),
        };
        if due > now {
            return Some(due);
        }
        self.effects.push(Effect::Publish(Transition::of(object, shard, &held)));
        warnings.insert(uid, Warning { resource: object.id().clone(), uid, message, at: now });
        Some(after(now, REPEAT))
    }

    /// Forgets what was published in a shard whose leader has changed, and asks again if it is now ours.
    pub(super) fn recall(&mut self, shard: Shard, is_leading: bool) {
        self.monitors.recalled.remove(&shard);
        let mut warnings = std::mem::take(&mut self.monitors.warnings);
        warnings.retain(|_, warning| self.shard_of(&warning.resource) != shard);
        self.monitors.warnings = warnings;
        if is_leading && self.operator.events && self.operator.monitored().next().is_some() {
            self.effects.push(Effect::Recall(shard));
        }
    }

    pub(super) fn on_recalled(&mut self, shard: Shard, mut warnings: Vec<Warning>) {
        if !self.leads[shard] || !self.monitors.recalled.insert(shard) {
            return;
        }
        warnings.retain(|warning| self.shard_of(&warning.resource) == shard);
        let warned = warnings.iter().filter_map(|warning| self.keys_by_uid.get(&warning.uid));
        let mut concerned: Vec<Key> = warned.chain(self.monitors.held_since.keys()).copied().collect();
        concerned.sort_unstable();
        self.monitors.warnings.extend(warnings.into_iter().map(|warning| (warning.uid, warning)));
        for key in concerned {
            self.wake(key, "the Events of earlier leaders");
        }
    }

    /// Each distinct root cause of what this replica leads, by the kind of its target if that is monitored.
    pub(super) fn root_causes(&self) -> Vec<(Option<&GroupKind>, Code)> {
        let led = self.monitors.roots.iter().filter(|(key, _)| self.leads(self.resources[key].object.id()));
        let distinct: HashSet<&Root> = led.flat_map(|(_, roots)| roots).collect();
        let is_known = |kind: &&GroupKind| self.cache.is_monitored(kind);
        distinct
            .into_iter()
            .map(|root| (root.target.as_ref().map(Id::kind).filter(is_known), root.code))
            .collect()
    }
}
