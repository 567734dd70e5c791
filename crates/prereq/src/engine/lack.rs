//! What a read missed, so that a confirmation counts for that and for nothing else.

use std::{hash::BuildHasher, num::NonZeroU32};

use foldhash::{HashMap, quality::FixedState};
use prereq_core::Cause;

use super::{Edge, Subject};

/// Where in a run a read is made. It decides which outputs depend on the answer.
#[derive(Clone, Copy)]
pub(crate) struct Place(u64);

impl Place {
    /// In the scope with this `path`, after it has declared this many `outputs`.
    pub(crate) fn new(path: &str, outputs: usize) -> Self {
        Self(FixedState::default().hash_one((path, outputs)))
    }

    /// A read here missed something, for these `causes`.
    pub(crate) fn lack(self, causes: &[Cause]) -> Lack {
        let [a, b, c, d, ..] = FixedState::default().hash_one((self.0, causes)).to_le_bytes();
        Lack(NonZeroU32::new(u32::from_le_bytes([a, b, c, d])).unwrap_or(NonZeroU32::MIN))
    }
}

/// Stands for a place and its causes. It is only ever compared among one resource's reads of one subject.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Lack(NonZeroU32);

/// Confirms one of the `new` edges for each of the `old` ones that was confirmed with the same lack.
pub(super) fn keep_confirmed(old: &[Edge], new: &mut [Edge]) {
    let mut confirmed: HashMap<(Subject, Lack), usize> = HashMap::default();
    for edge in old.iter().filter(|edge| edge.is_confirmed) {
        edge.lack.inspect(|lack| *confirmed.entry((edge.subject.clone(), *lack)).or_default() += 1);
    }
    for edge in new {
        if let Some(left @ 1..) = edge.lack.and_then(|lack| confirmed.get_mut(&(edge.subject.clone(), lack)))
        {
            *left -= 1;
            edge.is_confirmed = true;
        }
    }
}
