//! What a rollout remembers about one object.

use std::sync::Arc;

use prereq_core::{
    Cause, Id, Need, Object,
    catalog::{Impact, Reference},
    manifest::Manifest,
};

use super::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Its gate waits for a list, or for writes that are under way.
    Preparing,
    /// Its gate waits for something that may take long.
    Held,
    /// Its gate waits for something that has failed.
    Doomed,
    Queued,
    Sent,
    /// It was sent a while ago.
    Slow,
    /// It waits for a blocker to pass.
    Parked,
    /// Its readiness is not waited for.
    Written,
    Waiting,
    Ready,
    Tolerated,
    Failed,
    /// It is no longer in the set that is waited for.
    Left,
}

impl Phase {
    pub(super) const COUNT: usize = Self::Left as usize + 1;

    /// Whether its write is to be expected in a moment.
    pub(super) fn is_moving(self) -> bool {
        matches!(self, Self::Preparing | Self::Queued | Self::Sent)
    }

    pub(super) fn is_hopeless(self) -> bool {
        matches!(self, Self::Failed | Self::Doomed)
    }
}

/// How firmly one write follows another. Earlier variants are firmer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bond {
    /// A "before" need, for readiness.
    Ready,
    /// A "before" need, for existence.
    Exists,
    /// A webhook follows what serves it, and is followed by what it handles.
    Admission,
    /// Only for as long as the other is moving.
    Soft,
}

/// A need without which an object cannot work.
#[derive(Clone)]
pub(super) struct Dependency {
    pub(super) need: Need,
    /// The item that is its target, or that will make it.
    pub(super) supplier: Option<usize>,
    pub(super) is_external: bool,
    /// Whether the cluster met it at the start.
    pub(super) was_met: bool,
    /// Whether the check found an error in it, which is not resolved yet.
    pub(super) is_error: bool,
}

impl Dependency {
    pub(super) fn of(reference: &Reference) -> Option<Self> {
        (reference.impact == Impact::Breaks && !reference.guessed).then(|| Self {
            need: reference.need.clone(),
            supplier: None,
            is_external: false,
            was_met: false,
            is_error: false,
        })
    }

    /// Whether it is for the object's own Namespace or CRD.
    pub(super) fn is_prerequisite(&self) -> bool {
        matches!(self.need.field.as_deref(), Some("metadata.namespace" | "kind"))
    }
}

#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(super) struct Item {
    pub(super) id: Id,
    /// What to write.
    pub(super) manifest: Option<Manifest>,
    /// Those of its manifest. Without one, they are read from the stored object.
    pub(super) dependencies: Option<Vec<Dependency>>,
    /// The earlier items that it is written after.
    pub(super) follows: Vec<(usize, Bond)>,
    /// The items that follow it or refer to it.
    pub(super) dependants: Vec<usize>,
    pub(super) phase: Phase,
    pub(super) causes: Vec<Cause>,
    /// What was last reported.
    pub(super) shown: Option<(State, Vec<Cause>)>,
    /// The stored object when the gate opened; `None` if that could not be read.
    #[expect(clippy::option_option, reason = "unknown is not absent")]
    pub(super) before: Option<Option<Arc<Object>>>,
    /// That of the object that was written, or first seen.
    pub(super) uid: Option<String>,
    pub(super) refusals: u32,
    /// Whether it was written, or found unchanged.
    pub(super) is_written: bool,
    /// Whether a write that had no answer may have gone through.
    pub(super) may_be_written: bool,
    /// Whether the write made a difference.
    pub(super) was_changed: bool,
    pub(super) was_created: bool,
    /// Whether it cannot work for an error of the check, in itself or further down.
    pub(super) is_unworkable: bool,
    /// Whether it is here only as a member of a set.
    pub(super) is_member: bool,
    pub(super) has_completed: bool,
}

impl Item {
    pub(super) fn new(id: Id, phase: Phase) -> Self {
        Self {
            id,
            manifest: None,
            dependencies: None,
            follows: Vec::new(),
            dependants: Vec::new(),
            phase,
            causes: Vec::new(),
            shown: None,
            before: None,
            uid: None,
            refusals: 0,
            is_written: false,
            may_be_written: false,
            was_changed: false,
            was_created: false,
            is_unworkable: false,
            is_member: false,
            has_completed: false,
        }
    }

    pub(super) fn dependencies(&self) -> &[Dependency] {
        self.dependencies.as_deref().unwrap_or_default()
    }
}
