//! The order in which resources run.

use std::{collections::VecDeque, time::Duration};

use super::{Effect, Key, Timer};

/// After this many first runs in a row have only found a list missing, the rest would most likely do the same.
const VAIN_RUNS: usize = 32;
/// How long they then wait for an answer at most, since some may not need it.
const LIST_PATIENCE: Duration = Duration::from_secs(5);

/// What a run may write. A run that may not write what it wants waits for a turn and then runs again, so
/// that nothing is written from an old view, and no pending write takes up memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    /// It was woken, and may write only if nobody is waiting.
    Woken,
    /// Its outputs have just been written, and it may follow them with its status.
    Finishing,
    /// It has waited, and may write anything.
    Granted,
}

/// What a resource is waiting to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Outputs,
    Status,
    /// It has never run. Most such resources have something to write, and would only run to learn that.
    New,
}

/// Whether new resources wait for a list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Start {
    #[default]
    Running,
    Waiting,
    /// They have waited long enough, and run whatever comes of it.
    Impatient,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Parts go first, so that a parent merges one consistent state of all of them.
    parts: VecDeque<Key>,
    others: VecDeque<Key>,
    finishing: VecDeque<Key>,
    /// The lanes take turns, so that a change of a shared output does not wait behind the status of its
    /// thousands of parts.
    lanes: [VecDeque<Key>; 3],
    last_lane: usize,
    start: Start,
    vain_runs: usize,
}

impl Queue {
    pub(super) fn push(&mut self, key: Key, is_part: bool) {
        if is_part { self.parts.push_back(key) } else { self.others.push_back(key) }
    }

    pub(super) fn finish(&mut self, key: Key) {
        self.finishing.push_back(key);
    }

    pub(super) fn wait(&mut self, key: Key, lane: Lane) {
        self.lanes[lane as usize].push_back(key);
    }

    /// Whether some resource has run and is waiting to write.
    pub(super) fn has_waiting(&self) -> bool {
        [Lane::Outputs, Lane::Status].iter().any(|lane| !self.lanes[*lane as usize].is_empty())
    }

    pub(super) fn has_new(&self) -> bool {
        !self.lanes[Lane::New as usize].is_empty()
    }

    /// Takes note of whether a first run only found a list missing. Returns the timer that ends a wait.
    pub(super) fn on_first_run(&mut self, was_in_vain: bool) -> Option<Effect> {
        self.vain_runs = if was_in_vain { self.vain_runs + 1 } else { 0 };
        (self.start == Start::Running && self.vain_runs >= VAIN_RUNS).then(|| {
            self.start = Start::Waiting;
            Effect::After(LIST_PATIENCE, Timer::StopWaiting)
        })
    }

    pub(super) fn on_list_answered(&mut self) {
        (self.start, self.vain_runs) = (Start::Running, 0);
    }

    pub(super) fn stop_waiting_for_lists(&mut self) {
        if self.start == Start::Waiting {
            self.start = Start::Impatient;
        }
    }

    pub(super) fn len(&self) -> usize {
        [&self.parts, &self.others, &self.finishing].into_iter().chain(&self.lanes).map(VecDeque::len).sum()
    }

    pub(super) fn next(&mut self, has_room: bool) -> Option<(Key, Turn)> {
        let woken = |key| (key, Turn::Woken);
        (self.parts.pop_front().map(woken))
            .or_else(|| self.finishing.pop_front().map(|key| (key, Turn::Finishing)))
            .or_else(|| has_room.then(|| self.next_waiting()).flatten().map(|key| (key, Turn::Granted)))
            .or_else(|| self.others.pop_front().map(woken))
    }

    fn next_waiting(&mut self) -> Option<Key> {
        (0..self.lanes.len()).find_map(|_| {
            self.last_lane = (self.last_lane + 1) % self.lanes.len();
            let is_open = self.last_lane != Lane::New as usize || self.start != Start::Waiting;
            is_open.then(|| self.lanes[self.last_lane].pop_front())?
        })
    }
}
