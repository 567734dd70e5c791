//! What passes between a rollout and its driver, beside the engine's own [`Input`](crate::engine::Input).

use std::{sync::Arc, time::Duration};

use prereq_core::{Cause, GroupKind, Object, manifest::Manifest};
use smol_str::SmolStr;

use crate::{
    engine::{Watch, WatchId},
    kind::Api,
};

pub(crate) enum Effect {
    /// Read in this way, in place of any earlier one, and report as a watch does.
    Read(Arc<Watch>, Mode),
    Stop(WatchId),
    /// Look a kind up until it is found.
    Discover(GroupKind),
    /// Make up the CRD of a kind from the OpenAPI document, and report it as the one object of this watch.
    Describe(Arc<Watch>, Arc<Api>),
    Write(Order),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Once,
    Watch,
    /// For want of the right to watch, or of enough connections.
    Poll,
}

/// One manifest to apply.
pub(crate) struct Order {
    pub(crate) item: usize,
    pub(crate) api: Arc<Api>,
    pub(crate) manifest: Manifest,
    pub(crate) force: bool,
    /// Whether kubectl has left fields that must become ours first.
    pub(crate) takes_over: bool,
}

pub(crate) struct Applied {
    pub(crate) object: Arc<Object>,
    pub(crate) warnings: Vec<String>,
}

pub(crate) struct Rejection {
    pub(crate) cause: Cause,
    /// What has to pass; none if time will not help.
    pub(crate) blocker: Option<Blocker>,
    /// Whether the write may have gone through all the same.
    pub(crate) is_uncertain: bool,
    /// If the server is overloaded, the pause that it asks for, be it zero.
    pub(crate) throttle: Option<Duration>,
}

/// What stands in the way of writes for now. All that it blocks share one series of retries.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Blocker {
    Webhook(SmolStr),
    /// It is missing or terminating.
    Namespace(SmolStr),
    /// The kind is not served, or the server is throttling, failing or silent.
    Kind(GroupKind),
    /// Something that this item alone needs.
    Item(usize),
}
