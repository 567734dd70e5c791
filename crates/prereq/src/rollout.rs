//! Applies a set of manifests in the order that they need, and waits until objects are ready.
//!
//! A [`Rollout`] is a state machine with no I/O and no clock of its own, which [`Rollout::run`] drives against a
//! cluster. Each object goes its own way: through its `gate`, into the `queue` of writes, and then to the `judge`.
//! All that is read comes from the `mirror`, and an object is looked at again when something that it read changes.

mod admission;
mod bundle;
mod gate;
mod item;
mod judge;
mod mirror;
mod order;
mod prospect;
mod protocol;
mod queue;
mod report;
#[cfg(test)]
mod tests;
mod unchanged;
mod wait;
mod writes;

use std::{collections::BTreeSet, time::Duration};

use foldhash::{HashMap, HashSet};
use prereq_core::{Cause, Code, Files, GroupKind, Id};

pub use self::{
    bundle::{Options, inspect},
    report::{Ending, Outcome, State, Update},
    wait::{Goal, Subject},
};
use self::{
    item::{Item, Phase},
    mirror::{Mirror, Read, Topic},
    queue::Queue,
    unchanged::Schemas,
};
pub(crate) use self::{
    protocol::{Applied, Blocker, Effect, Mode, Order, Rejection},
    unchanged::body,
};
use crate::engine::{Change, Input};

/// One run of `apply` or `wait`.
pub struct Rollout<'a> {
    /// The manifests, if they are to be written.
    files: Option<&'a Files>,
    options: Options,
    goal: Goal,
    /// Whether it waits for anything but the answers to its own requests.
    is_patient: bool,
    /// In the order of writing, as far as that is known beforehand.
    items: Vec<Item>,
    positions: HashMap<Id, usize>,
    /// The sets whose members become items, each with why it is not listed yet.
    sets: Vec<(Subject, Option<Cause>)>,
    /// How many items are in each phase.
    census: [usize; Phase::COUNT],
    mirror: Mirror,
    readers: HashMap<Topic, HashSet<usize>>,
    woken: BTreeSet<usize>,
    /// Whether an item with an error of the check has been released since that was last passed on.
    has_release: bool,
    queue: Queue,
    schemas: Schemas,
    effects: Vec<Effect>,
    updates: Vec<Update>,
}

impl<'a> Rollout<'a> {
    fn new(mirror: Mirror, files: Option<&'a Files>, options: Options) -> Self {
        Self {
            files,
            goal: Goal::Ready,
            is_patient: !options.dry_run,
            options,
            items: Vec::new(),
            positions: HashMap::default(),
            sets: Vec::new(),
            census: Default::default(),
            mirror,
            readers: HashMap::default(),
            woken: BTreeSet::new(),
            has_release: false,
            queue: Queue::default(),
            schemas: Schemas::default(),
            effects: Vec::new(),
            updates: Vec::new(),
        }
    }

    pub(crate) fn manager(&self) -> &str {
        &self.options.field_manager
    }

    fn add(&mut self, item: Item) {
        self.census[item.phase as usize] += 1;
        self.positions.insert(item.id.clone(), self.items.len());
        self.woken.insert(self.items.len());
        self.items.push(item);
    }

    pub(crate) fn handle(&mut self, input: Input) {
        let (changes, topics) = self.mirror.handle(input, &mut self.effects);
        for change in &changes {
            self.note(change);
        }
        for topic in topics {
            self.woken.extend(self.readers.remove(&topic).into_iter().flatten());
        }
    }

    /// Remembers what the next change may take away before the item is looked at.
    fn note(&mut self, Change { new, .. }: &Change) {
        let Some(object) = new else { return };
        self.admit(object);
        let Some(item) = self.positions.get(object.id()).map(|&index| &mut self.items[index]) else { return };
        if item.manifest.is_none() {
            item.uid.get_or_insert_with(|| object.uid().to_owned());
        }
        item.has_completed |= *item.id.kind() == JOB
            && item.uid.as_deref() == Some(object.uid())
            && self.mirror.catalog.assess(object).cause(&item.id).is_none();
    }

    /// Does all that can be done at the time `now` since the start, and returns what the driver has to do.
    pub(crate) fn advance(&mut self, now: Duration) -> Vec<Effect> {
        self.list_sets();
        loop {
            while let Some(index) = self.woken.pop_first() {
                self.look_at(index);
            }
            if std::mem::take(&mut self.has_release) {
                self.spread_holds();
            }
            self.start_writes(now);
            if self.woken.is_empty() {
                self.mirror.start_reading(&mut self.effects);
                return std::mem::take(&mut self.effects);
            }
        }
    }

    /// When to [`advance`](Self::advance) although nothing has happened.
    pub(crate) fn next_alarm(&self) -> Option<Duration> {
        self.queue.next_alarm()
    }

    fn look_at(&mut self, index: usize) {
        let reads = match self.items[index].phase {
            Phase::Preparing | Phase::Held | Phase::Parked => self.try_gate(index),
            Phase::Written | Phase::Waiting | Phase::Ready | Phase::Tolerated => self.try_judge(index),
            Phase::Queued | Phase::Sent | Phase::Slow | Phase::Doomed | Phase::Failed | Phase::Left => return,
        };
        let is_waiting = matches!(self.items[index].phase, Phase::Held | Phase::Parked | Phase::Waiting);
        for read in reads {
            for topic in read.topics() {
                self.readers.entry(topic).or_default().insert(index);
            }
            self.want(read, is_waiting);
        }
    }

    /// A run that will not wait for readiness watches only what holds up a write.
    fn want(&mut self, read: Read, is_waiting: bool) {
        self.mirror.want(read, self.is_patient && (is_waiting || self.options.wait));
    }

    fn enter(&mut self, index: usize, phase: Phase) {
        let item = &mut self.items[index];
        let before = std::mem::replace(&mut item.phase, phase);
        self.census[before as usize] -= 1;
        self.census[phase as usize] += 1;
        if before != phase && !(before.is_moving() && phase.is_moving()) {
            self.woken.extend(&item.dependants);
            self.woken.extend(self.readers.remove(&Topic::Object(item.id.clone())).into_iter().flatten());
        }
    }

    fn count(&self, phases: &[Phase]) -> usize {
        phases.iter().map(|&phase| self.census[phase as usize]).sum()
    }

    /// How the run ends, if it does so now.
    pub(crate) fn ending(&self) -> Option<Ending> {
        let lacks = self.lacks();
        let has_failed = self.count(&[Phase::Failed, Phase::Doomed]) > 0
            || lacks.iter().any(|it| it.code == Code::Forbidden);
        let is_writing =
            self.count(&[Phase::Preparing, Phase::Queued, Phase::Sent, Phase::Slow, Phase::Parked]) > 0;
        let is_held = self.count(&[Phase::Held]) > 0;
        let is_waiting = self.count(&[Phase::Waiting]) > 0 || !lacks.is_empty();
        let goes_on = if self.is_patient {
            is_held || (is_waiting && (!has_failed || self.options.keep_going))
        } else {
            self.mirror.is_loading()
        };
        (!is_writing && !goes_on).then_some(match () {
            () if has_failed => Ending::Failed,
            () if is_waiting => Ending::TimedOut,
            () => Ending::Done,
        })
    }
}

/// The one kind that is routinely deleted once it has done its work.
const JOB: GroupKind = GroupKind::of("batch", "Job");
