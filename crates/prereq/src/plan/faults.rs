//! What a test can make go wrong between a plan's operator and its cluster.

use std::collections::BTreeSet;

use prereq_core::{Cause, Code, GroupKind};

use super::Plan;

#[derive(Default)]
pub(super) struct Faults {
    forbidden: BTreeSet<GroupKind>,
    unreachable: BTreeSet<GroupKind>,
    uninstalled: BTreeSet<GroupKind>,
    stalled: BTreeSet<GroupKind>,
    pub(super) are_tasks_stalled: bool,
    responses_to_lose: usize,
}

/// Returns whether that is a change.
fn set(kinds: &mut BTreeSet<GroupKind>, kind: &GroupKind, is_member: bool) -> bool {
    if is_member { kinds.insert(kind.clone()) } else { kinds.remove(kind) }
}

impl Faults {
    pub(super) fn is_stalled(&self, kind: &GroupKind) -> bool {
        self.stalled.contains(kind)
    }

    pub(super) fn is_refused(&self, kind: &GroupKind) -> bool {
        self.refusal(kind, "list").is_err()
    }

    pub(super) fn refusal(&self, kind: &GroupKind, verb: &str) -> Result<(), Cause> {
        if self.unreachable.contains(kind) {
            Err(Cause::new(Code::Unreachable, format!("cannot {verb} {kind}: no answer")))
        } else if self.forbidden.contains(kind) {
            Err(Cause::new(Code::Forbidden, format!("forbidden to {verb} {kind}")))
        } else if self.uninstalled.contains(kind) && verb != "get" {
            // A get is answered with 404, as for any object that is not there.
            Err(Cause::new(Code::KindNotInstalled, format!("kind {kind} is not installed")))
        } else {
            Ok(())
        }
    }

    pub(super) fn lose_response(&mut self) -> Result<(), Cause> {
        let Some(left) = self.responses_to_lose.checked_sub(1) else { return Ok(()) };
        self.responses_to_lose = left;
        Err(Cause::new(Code::Unreachable, "a write got no answer"))
    }
}

impl Plan {
    /// Makes the watches of `kind` lose the events that they have not delivered, and list again.
    pub fn relist(&mut self, kind: &GroupKind) -> &mut Self {
        let watches = self.watches.values().map(|(watch, _)| watch).filter(|watch| watch.api.kind == *kind);
        for watch in watches.cloned().collect::<Vec<_>>() {
            self.list(watch);
        }
        self
    }

    /// Takes away, or gives back, the operator's every right to `kind`.
    pub fn set_forbidden(&mut self, kind: &GroupKind, is_forbidden: bool) -> &mut Self {
        if set(&mut self.faults.forbidden, kind, is_forbidden) { self.relist(kind) } else { self }
    }

    /// Leaves every request about `kind` without an answer, or ends that.
    pub fn set_unreachable(&mut self, kind: &GroupKind, is_unreachable: bool) -> &mut Self {
        if set(&mut self.faults.unreachable, kind, is_unreachable) { self.relist(kind) } else { self }
    }

    /// Removes the CRD of `kind`, or installs it again. Delete its objects first, as the API server would.
    pub fn set_installed(&mut self, kind: &GroupKind, is_installed: bool) -> &mut Self {
        if set(&mut self.faults.uninstalled, kind, !is_installed) { self.relist(kind) } else { self }
    }

    /// Holds back the lists and events of `kind`, or lets them flow. To hide them for good, follow this with
    /// [`relist`](Self::relist).
    pub fn set_stalled(&mut self, kind: &GroupKind, is_stalled: bool) -> &mut Self {
        set(&mut self.faults.stalled, kind, is_stalled);
        self
    }

    /// Holds back the answers to tasks, or delivers them.
    pub fn set_tasks_stalled(&mut self, are_stalled: bool) -> &mut Self {
        self.faults.are_tasks_stalled = are_stalled;
        for id in self.calls.keys().copied().collect::<Vec<_>>() {
            self.deliver_answer(id);
        }
        self
    }

    /// Lets the next `count` writes that succeed look to the operator as if they had got no answer.
    pub fn lose_responses(&mut self, count: usize) -> &mut Self {
        self.faults.responses_to_lose = count;
        self
    }
}
