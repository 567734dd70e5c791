//! What passes between the engine and a driver.

use std::{sync::Arc, time::Duration};

use prereq_core::{Cause, Digest, GroupKind, Id, Object, Verdict};
use serde_json::Value;
use smol_str::SmolStr;

use super::{Key, Shard, Subject, Warning};
use crate::{
    Judged,
    kind::Api,
    secret::SecretValues,
    task::{Answer, Call},
};

/// One kind in one namespace, or across the cluster.
#[derive(Debug)]
pub(crate) struct Watch {
    /// Tells a watch from an earlier one of the same kind, whose last events may still be under way.
    pub(crate) id: WatchId,
    pub(crate) api: Arc<Api>,
    pub(crate) namespace: Option<SmolStr>,
    /// Narrows it to one object.
    pub(crate) name: Option<SmolStr>,
}

pub(crate) type WatchId = u64;

#[derive(Debug)]
pub(crate) enum Effect {
    /// List and watch until stopped, and report with [`Input::Watch`].
    StartWatch(Arc<Watch>),
    StopWatch(WatchId),
    /// Look a kind up until it is found or this is stopped, and report with [`Input::Discovered`].
    Discover(GroupKind),
    StopDiscovery(GroupKind),
    /// Read past the cache, and report with [`Input::Fetched`].
    Fetch(Arc<Api>, Subject),
    /// Write in order while the shard is still ours, and report with [`Input::Written`].
    Write(Key, Shard, Vec<Write>),
    /// Attempt, retry and refresh until stopped, and report with [`Input::Answered`].
    StartCall(Arc<Call>),
    StopCall(Digest),
    Publish(Transition),
    /// Read the Events that this operator has published, and report with [`Input::Recalled`].
    Recall(Shard),
    /// Report with [`Input::Timer`] after about this long.
    After(Duration, Timer),
}

#[derive(Debug)]
pub(crate) enum Input {
    Watch(Arc<Watch>, WatchEvent),
    Discovered(GroupKind, Result<Api, Cause>),
    Fetched(Subject, Result<Fetched, Cause>),
    /// One result a write, in order. Writes after one that got no answer may have been left untried.
    Written(Key, Vec<Written>),
    Answered(Arc<Call>, Result<Answer, Cause>),
    /// The Warnings that are the last word on their resources, in any shard.
    Recalled(Shard, Vec<Warning>),
    Timer(Timer),
}

#[derive(Debug)]
pub(crate) enum WatchEvent {
    /// Everything that exists at this resource version.
    Listed(Vec<Arc<Object>>, String),
    Changed(Arc<Object>),
    Deleted(Arc<Object>),
    /// The kind cannot be listed or watched for now.
    Failed(Cause),
    /// Events flow again after a failure, and none was missed.
    Resumed,
    /// The kind exists, but not in the version that is watched.
    VersionGone(Cause),
}

#[derive(Debug, Default)]
pub(crate) struct Fetched {
    pub(crate) objects: Vec<Arc<Object>>,
    /// The values, if one Secret was fetched.
    pub(crate) values: SecretValues,
}

#[derive(Clone, Debug)]
pub(crate) enum Timer {
    RetryWrite(Key, Id),
    RetryFetch(Subject),
    /// Stop the watches that nobody reads.
    Sweep,
    /// Run the new resources although a list has yet to answer.
    StopWaiting,
}

pub(crate) struct Write {
    pub(crate) api: Arc<Api>,
    pub(crate) id: Id,
    pub(crate) op: Op,
    pub(crate) body: Value,
}

impl Write {
    /// The UID that the object must have.
    pub(crate) fn uid(&self) -> Option<&str> {
        self.body[if self.op == Op::Delete { "preconditions" } else { "metadata" }]["uid"].as_str()
    }
}

/// The body is left out, since it may be a Secret.
impl std::fmt::Debug for Write {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} {}", self.op, self.id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Op {
    /// Server-side apply of an object that must not exist.
    Create,
    /// Server-side apply of an object that must have the body's UID.
    Update,
    /// Server-side apply of status, on the body's UID and resource version.
    Status,
    /// A merge patch of the finalizers, on the body's UID and resource version. Unlike apply, it can remove
    /// ours whoever owns it, as after a restore from backup.
    Finalizers,
    /// A merge patch of the resource's own spec, on the body's UID and resource version.
    Spec,
    /// The body is the `DeleteOptions`, with preconditions.
    Delete,
}

impl Op {
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Status => "status",
            Self::Finalizers => "finalizers",
            Self::Spec => "spec",
            Self::Delete => "delete",
        }
    }
}

/// The object after a write, or `None` if it is gone.
pub(crate) type Written = Result<Option<Arc<Object>>, Failure>;

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// A precondition did not hold: the cache is behind.
    Outdated(Cause),
    Refused(Cause),
}

/// A change of a resource's summary.
#[derive(Debug)]
pub(crate) struct Transition {
    pub(crate) resource: Id,
    pub(crate) api_version: SmolStr,
    pub(crate) uid: String,
    pub(crate) is_ready: bool,
    pub(crate) reason: std::borrow::Cow<'static, str>,
    pub(crate) message: String,
    pub(crate) shard: Shard,
}

impl Transition {
    pub(super) fn of(resource: &Object, shard: Shard, summary: &Judged) -> Self {
        Self {
            resource: resource.id().clone(),
            api_version: resource.api_version().into(),
            uid: resource.uid().to_owned(),
            is_ready: summary.verdict == Verdict::Met,
            reason: summary.reason.clone(),
            message: summary.message.clone(),
            shard,
        }
    }
}

/// How long to wait after this many failures in a row.
pub(crate) fn backoff(failures: u32) -> Duration {
    Duration::from_millis(50 << failures.min(10)).min(Duration::from_secs(30))
}
