//! What a rollout tells of itself.

use prereq_core::{Cause, Id};
use serde::Serialize;

use super::{Rollout, item::Phase};

/// Where an object stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It cannot be written yet.
    Held,
    /// It was written.
    Applied,
    /// It was stored as the manifest has it.
    Unchanged,
    /// It is not ready, and may become so.
    Waiting,
    /// It is ready, or has reached the other goal that was given.
    Ready,
    /// It is not ready, and is not waited for: it is suspended, or lacks only what someone else is to supply.
    Tolerated,
    /// It could not be written, has failed, or was deleted.
    Failed,
}

/// A change of an object's state or causes.
#[derive(Clone, Debug, Serialize)]
pub struct Update {
    /// The object.
    pub object: Id,
    /// Its state.
    pub state: State,
    /// Why it is in that state.
    pub causes: Vec<Cause>,
    /// For [`State::Applied`], whether it is new, if the cluster could be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<bool>,
    /// What the API server had to say of the write.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Everything has reached its goal, or is tolerated. A dry run may leave objects held.
    Done,
    /// Something has failed.
    Failed,
    /// The deadline passed.
    TimedOut,
    /// It was told to stop.
    Interrupted,
}

/// How one object stands now.
#[derive(Clone, Copy, Debug)]
pub struct Outcome<'a> {
    /// The object.
    pub object: &'a Id,
    /// Its state. One whose turn has not come is held, and has no causes.
    pub state: State,
    /// Why it is in that state.
    pub causes: &'a [Cause],
    /// Whether it was written or found unchanged; `None` if a write has had no answer.
    pub is_written: Option<bool>,
}

impl Rollout<'_> {
    /// How each object stands, in the order of writing.
    pub fn outcomes(&self) -> impl Iterator<Item = Outcome<'_>> {
        self.items.iter().enumerate().filter(|(_, item)| item.phase != Phase::Left).map(|(index, item)| {
            let is_unanswered = item.may_be_written || self.queue.is_in_flight(index);
            Outcome {
                object: &item.id,
                state: match item.phase {
                    Phase::Written => item.shown.as_ref().map_or(State::Applied, |(state, _)| *state),
                    Phase::Waiting => State::Waiting,
                    Phase::Ready => State::Ready,
                    Phase::Tolerated => State::Tolerated,
                    Phase::Failed => State::Failed,
                    _ => State::Held,
                },
                causes: &item.causes,
                is_written: (item.is_written || !is_unanswered).then_some(item.is_written),
            }
        })
    }

    /// The changes since this was last called.
    pub(crate) fn take_updates(&mut self) -> Vec<Update> {
        std::mem::take(&mut self.updates)
    }

    /// Moves an item on, and reports that unless it is no news.
    pub(super) fn announce(&mut self, index: usize, phase: Phase, state: State, causes: Vec<Cause>) {
        self.enter(index, phase);
        self.items[index].causes = causes;
        self.show(index, state);
    }

    fn show(&mut self, index: usize, state: State) {
        let item = &mut self.items[index];
        if item.shown.as_ref().is_none_or(|shown| (shown.0, &shown.1) != (state, &item.causes)) {
            item.shown = Some((state, item.causes.clone()));
            let (object, causes) = (item.id.clone(), item.causes.clone());
            self.updates.push(Update { object, state, causes, created: None, warnings: Vec::new() });
        }
    }

    /// The holds and waits that were not reported, since they were expected to be brief or repeat those of others.
    pub fn take_unreported(&mut self) -> Vec<Update> {
        for index in 0..self.items.len() {
            match self.items[index].phase {
                _ if self.items[index].causes.is_empty() => {}
                Phase::Preparing | Phase::Held | Phase::Parked | Phase::Slow => self.show(index, State::Held),
                Phase::Waiting => self.show(index, State::Waiting),
                _ => {}
            }
        }
        self.take_updates()
    }
}
