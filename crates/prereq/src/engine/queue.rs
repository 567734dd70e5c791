//! The order in which resources run.

use std::collections::VecDeque;

use super::Key;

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
}

#[derive(Default)]
pub(super) struct Queue {
    /// Parts go first, so that a parent merges one consistent state of all of them.
    parts: VecDeque<Key>,
    others: VecDeque<Key>,
    finishing: VecDeque<Key>,
    /// The lanes take turns, so that a change of a shared output does not wait behind the status of its
    /// thousands of parts.
    lanes: [VecDeque<Key>; 2],
    last_lane: usize,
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

    pub(super) fn has_waiting(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.is_empty())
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
        self.last_lane ^= 1;
        self.lanes[self.last_lane].pop_front().or_else(|| self.lanes[self.last_lane ^ 1].pop_front())
    }
}
