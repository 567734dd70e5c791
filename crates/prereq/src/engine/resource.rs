//! What the engine remembers about one reconciled resource.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use prereq_core::{Cause, Code, Digest, Id, Object};
use smol_str::SmolStr;

use super::Edge;
use crate::fields;

/// Names a resource for as long as it has one UID. Never used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(pub(super) u64);

#[expect(clippy::struct_excessive_bools, reason = "independent facts about one resource")]
pub(crate) struct Resource {
    pub(crate) object: Arc<Object>,
    /// Its index in the operator's reconcilers.
    pub(crate) reconciler: usize,
    pub(super) edges: Box<[Edge]>,
    /// Sorted by id.
    pub(super) written: Vec<(Id, LastWrite)>,
    /// The latest revision of each merged output, so that its stable values survive its deletion.
    pub(crate) merged_outputs: Box<[Arc<Object>]>,
    pub(super) retries: BTreeMap<Id, Retry>,
    /// The latest revision in which our part of the status is as it was last seen or written.
    pub(super) status_seen: Option<Arc<Object>>,
    /// The summary that the last Event announced, or that was found stored.
    pub(super) announced: Option<Digest>,
    /// The code of the summary's worst cause.
    pub(super) held_by: Option<Code>,
    /// The calls of tasks that it reads, sorted.
    pub(super) calls: Box<[Digest]>,
    pub(super) alarm: Option<Timestamp>,
    /// The earliest wake-up that has not been dealt with yet.
    pub(super) woken_at: Option<Timestamp>,
    pub(super) is_woken: bool,
    /// It is waiting for the turn in which it first runs.
    pub(super) is_new: bool,
    pub(super) is_waiting_to_write: bool,
    /// Some run has had an answer at every gate.
    pub(super) has_decided: bool,
}

/// What our last write of an output sent.
pub(crate) struct LastWrite {
    pub(crate) content: Digest,
    /// The latest revision in which our fields are as the server made them.
    pub(crate) resource_version: SmolStr,
}

/// A write that has failed.
pub(super) struct Retry {
    pub(super) content: Digest,
    pub(super) failures: u32,
    /// `None` while the only fault was a cache that is behind.
    pub(super) cause: Option<Cause>,
    pub(super) is_due: bool,
}

pub(crate) struct Standing<'a> {
    pub(crate) may_write: bool,
    /// It stands until a write succeeds, so that status does not flicker with each retry.
    pub(crate) failure: Option<&'a Cause>,
}

impl Resource {
    pub(super) fn new(object: Arc<Object>, reconciler: usize) -> Self {
        Self {
            object,
            reconciler,
            edges: Box::default(),
            written: Vec::new(),
            merged_outputs: Box::default(),
            retries: BTreeMap::new(),
            status_seen: None,
            announced: None,
            held_by: None,
            calls: Box::default(),
            alarm: None,
            woken_at: None,
            is_woken: false,
            is_new: false,
            is_waiting_to_write: false,
            has_decided: false,
        }
    }

    /// What is remembered of writes means nothing once another replica may have written.
    pub(super) fn forget_writes(&mut self) {
        self.written.clear();
        self.retries.clear();
        (self.status_seen, self.announced, self.held_by) = (None, None, None);
    }

    pub(crate) fn written(&self, output: &Id) -> Option<&LastWrite> {
        let index = self.written.binary_search_by(|(id, _)| id.cmp(output)).ok()?;
        Some(&self.written[index].1)
    }

    pub(super) fn remember(&mut self, output: Id, write: LastWrite) {
        match self.written.binary_search_by(|(id, _)| id.cmp(&output)) {
            Ok(index) => self.written[index].1 = write,
            Err(index) => {
                // Most resources have one output, and `Vec` would make room for four.
                self.written.reserve_exact(usize::from(self.written.is_empty()));
                self.written.insert(index, (output, write));
            }
        }
    }

    /// Lets our last write of an output stand for its `new` revision, if only others' fields have changed.
    pub(super) fn follow_output(&mut self, old: &Object, new: &Object) {
        let Ok(index) = self.written.binary_search_by(|(id, _)| id.cmp(new.id())) else { return };
        let version = &mut self.written[index].1.resource_version;
        if *version == old.resource_version() && fields::is_same_to_owner(old, new) {
            *version = new.resource_version().into();
        }
    }

    /// Whether `content` may be written to `id` now. Other content than the one that failed need not wait.
    pub(crate) fn standing(&self, id: &Id, content: Digest) -> Standing<'_> {
        match self.retries.get(id).filter(|retry| retry.content == content) {
            Some(retry) => Standing { may_write: retry.is_due, failure: retry.cause.as_ref() },
            None => Standing { may_write: true, failure: None },
        }
    }
}
