//! What can be made to go wrong.

use super::state::Shared;
use crate::Result;
use std::time::Duration;

/// Something that happens to a request.
///
/// The four faults of watches also strike the matching watches that are open already. The others strike
/// only requests still to come, the start of a watch included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The request is forwarded this much later.
    Delay(Duration),
    /// The request is forwarded when the fault is released, if its client is still waiting.
    Hold,
    /// The request is forwarded, and its answer is delivered when the fault is released: a stale read.
    HoldResponse,
    /// The proxy answers with this error, such as 403, 429, 500 or 503, in the API server's own form.
    Status(u16),
    /// The connection is closed, and the request is not forwarded.
    Disconnect,
    /// A write is forwarded and, if it succeeds, the connection is closed in place of the answer.
    LoseResponse,
    /// A watch stays open and silent, and delivers what it missed when the fault is released.
    StallWatch,
    /// A watch's connection breaks. The client can resume without loss.
    CutWatch,
    /// A watch ends with 410 Gone, so that the client has to list again.
    ExpireWatch,
    /// A watch stays open and silent, and ends with 410 Gone when the fault is released. The client learns
    /// what it missed only from its next list.
    HideEvents,
}

/// Where in the life of a request a fault strikes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    BeforeForwarding,
    InsteadOfForwarding,
    BeforeAnswering,
    AfterWriting,
    WhileWatching,
}

impl Fault {
    pub(super) fn stage(self) -> Stage {
        match self {
            Self::Delay(_) | Self::Hold => Stage::BeforeForwarding,
            Self::Status(_) | Self::Disconnect => Stage::InsteadOfForwarding,
            Self::HoldResponse => Stage::BeforeAnswering,
            Self::LoseResponse => Stage::AfterWriting,
            Self::StallWatch | Self::CutWatch | Self::ExpireWatch | Self::HideEvents => Stage::WhileWatching,
        }
    }
}

/// An injected fault. Dropping the guard releases it.
#[derive(Debug)]
#[must_use = "the fault is released when its guard is dropped"]
pub struct FaultGuard {
    shared: Shared,
    id: u64,
    detached: bool,
}

impl FaultGuard {
    pub(super) fn new(shared: Shared, id: u64) -> Self {
        Self { shared, id, detached: false }
    }

    /// How many requests and watches it has struck.
    pub fn hits(&self) -> usize {
        self.shared.read(|state| state.hits(self.id))
    }

    /// Waits until it has struck at least `count` times.
    pub async fn wait_for_hits(&self, count: usize) -> Result {
        let waiting_for = format!("a fault to strike {count} times");
        self.shared.wait(&waiting_for, |state| (state.hits(self.id) >= count).then_some(())).await
    }

    /// Ends the fault and lets go of what it holds.
    pub fn release(self) {}

    /// Leaves the fault in place until its count runs out. What it holds is never released.
    pub fn detach(mut self) {
        self.detached = true;
    }
}

impl Drop for FaultGuard {
    fn drop(&mut self) {
        if !self.detached {
            self.shared.update(|state| state.release(self.id));
        }
    }
}
