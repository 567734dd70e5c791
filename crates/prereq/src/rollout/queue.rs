//! Which writes are sent when: a window that shrinks under throttling, and one probe for each blocker.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use foldhash::HashMap;
use prereq_core::{Cause, GroupKind, Id};
use smol_str::SmolStr;

use super::{Blocker, item::Item};
use crate::{engine::backoff, live::jittered};

/// The most writes that are in flight, not counting slow ones. With those it is twice as many.
const WINDOW: usize = 32;
/// A write counts once more for each so many bytes. A slow server that is given many large CRDs finishes none in time.
const BYTES_PER_SLOT: usize = 32 << 10;
/// After this long, a write no longer holds up what merely prefers to come after it.
const PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Once a blocker has refused this many alike, further ones wait for it without being tried.
const CONVINCING: usize = 4;

/// Objects that are likely to meet the same blocker.
type Sort = (GroupKind, Option<SmolStr>);

fn sort(blocker: &Blocker, id: &Id) -> Sort {
    (id.kind().clone(), id.namespace().filter(|_| !matches!(blocker, Blocker::Kind(_))).map(SmolStr::new))
}

struct Flight {
    slots: usize,
    /// When it counts as slow, until it does.
    slow_at: Option<Duration>,
    probes: Option<Blocker>,
}

struct Blocked {
    /// The next to probe comes first.
    members: VecDeque<usize>,
    rounds: u32,
    /// None while a probe is in flight.
    due: Option<Duration>,
    cause: Cause,
}

pub(super) enum Step {
    Send(usize),
    /// It waits for a blocker that another has met with this cause.
    Park(usize, Cause),
    Slow(usize),
}

pub(super) struct Queue {
    ready: BTreeSet<usize>,
    flights: HashMap<usize, Flight>,
    window: usize,
    blocked: HashMap<Blocker, Blocked>,
    /// The blocker that each sort last met, and how many did.
    suspects: HashMap<Sort, (Blocker, usize)>,
}

impl Default for Queue {
    fn default() -> Self {
        let (ready, flights, blocked, suspects) = Default::default();
        Self { ready, flights, window: WINDOW, blocked, suspects }
    }
}

impl Queue {
    pub(super) fn push(&mut self, item: usize) {
        self.ready.insert(item);
    }

    /// Takes out an item that is not in flight.
    pub(super) fn forget(&mut self, item: usize) {
        self.ready.remove(&item);
        self.blocked.retain(|_, blocked| {
            blocked.members.retain(|member| *member != item);
            !blocked.members.is_empty() || blocked.due.is_none()
        });
    }

    pub(super) fn is_in_flight(&self, item: usize) -> bool {
        self.flights.contains_key(&item)
    }

    fn has_room(&self) -> bool {
        let recent = self.flights.values().filter(|flight| flight.slow_at.is_some());
        recent.map(|flight| flight.slots).sum::<usize>() < self.window
            && self.flights.values().map(|flight| flight.slots).sum::<usize>() < 2 * self.window
    }

    pub(super) fn next_alarm(&self) -> Option<Duration> {
        let probes = self.blocked.values().filter_map(|blocked| blocked.due);
        self.flights
            .values()
            .filter_map(|flight| flight.slow_at)
            .chain(probes.min().filter(|_| self.has_room()))
            .min()
    }

    /// All that is due at the time `now`.
    pub(super) fn steps(&mut self, now: Duration, items: &[Item]) -> Vec<Step> {
        let mut steps = Vec::new();
        for (&item, flight) in &mut self.flights {
            steps.extend(flight.slow_at.take_if(|moment| *moment <= now).map(|_| Step::Slow(item)));
        }
        let due = self.blocked.iter().filter(|(_, blocked)| blocked.due.is_some_and(|due| due <= now));
        let mut due: Vec<Blocker> = due.map(|(blocker, _)| blocker.clone()).collect();
        while self.has_room() {
            let probes = due.pop();
            let item =
                if let Some(blocked) = probes.as_ref().and_then(|blocker| self.blocked.get_mut(blocker)) {
                    blocked.due = None;
                    blocked.members.pop_front().expect("a blocker goes with its last member")
                } else {
                    let Some(item) = self.ready.pop_first() else { break };
                    if let Some(blocked) = self.suspect(&items[item].id) {
                        // Ahead of those that were refused: it may not be concerned after all.
                        blocked.members.push_front(item);
                        steps.push(Step::Park(item, blocked.cause.clone()));
                        continue;
                    }
                    item
                };
            let bytes = items[item].manifest.as_ref().map_or(0, |manifest| manifest.json().len());
            self.flights.insert(
                item,
                Flight { slots: 1 + bytes / BYTES_PER_SLOT, slow_at: Some(now + PATIENCE), probes },
            );
            steps.push(Step::Send(item));
        }
        steps
    }

    fn suspect(&mut self, id: &Id) -> Option<&mut Blocked> {
        let met =
            |namespace: Option<&str>| self.suspects.get(&(id.kind().clone(), namespace.map(SmolStr::new)));
        let (blocker, _) =
            [met(id.namespace()), met(None)].into_iter().flatten().find(|it| it.1 >= CONVINCING)?;
        self.blocked.get_mut(blocker)
    }

    /// Records an answer that no blocker gave. Returns the items that it sets free, which are queued again.
    pub(super) fn on_answer(&mut self, item: usize) -> Vec<usize> {
        self.window = WINDOW.min(self.window + 1);
        let probed = self.flights.remove(&item).and_then(|flight| flight.probes);
        probed.map(|blocker| self.release(&blocker)).unwrap_or_default()
    }

    fn release(&mut self, blocker: &Blocker) -> Vec<usize> {
        self.suspects.retain(|_, (suspect, _)| suspect != blocker);
        let members = self.blocked.remove(blocker).map(|blocked| blocked.members).unwrap_or_default();
        self.ready.extend(&members);
        members.into()
    }

    /// Records that `blocker` has refused `item`. Returns as [`on_answer`](Self::on_answer).
    pub(super) fn on_blocked(
        &mut self,
        (item, id): (usize, &Id),
        (blocker, cause): (Blocker, Cause),
        throttle: Option<Duration>,
        now: Duration,
    ) -> Vec<usize> {
        let probed = self.flights.remove(&item).and_then(|flight| flight.probes);
        let freed =
            probed.as_ref().filter(|old| **old != blocker).map(|old| self.release(old)).unwrap_or_default();
        if throttle.is_some() {
            self.window = self.window.div_ceil(2);
        }
        let suspect = self.suspects.entry(sort(&blocker, id)).or_insert((blocker.clone(), 0));
        let is_probe = probed.as_ref() == Some(&blocker);
        *suspect =
            (blocker.clone(), if suspect.0 == blocker { suspect.1 + usize::from(!is_probe) } else { 1 });
        let fresh = || Blocked { members: VecDeque::new(), rounds: 0, due: None, cause: cause.clone() };
        let blocked = self.blocked.entry(blocker).or_insert_with(fresh);
        blocked.members.push_back(item);
        if is_probe || blocked.rounds == 0 {
            blocked.rounds += 1;
            let pause = jittered(backoff(blocked.rounds).min(LONGEST_PAUSE));
            blocked.due = Some(now + throttle.unwrap_or_default() + pause);
        }
        freed
    }
}
