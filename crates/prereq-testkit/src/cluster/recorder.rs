//! The history of one object.

use super::{
    Cluster, Kind, text,
    wait::{describe, redact},
    watch::Watch,
};
use crate::{Error, Result};
use serde_json::Value;
use std::fmt;
use tokio::{sync::watch, task::JoinHandle};

/// One state of an object. `Debug` hides the values of a Secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Revision {
    /// The object, or its final state if it was deleted.
    pub object: Value,
    /// Whether this is its deletion.
    pub deleted: bool,
}

impl fmt::Debug for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.deleted { "deleted " } else { "" }, redact(&self.object))
    }
}

#[derive(Debug)]
struct History {
    revisions: Vec<Revision>,
    /// Why the recording stopped.
    gap: Option<String>,
}

/// Every revision of one object, from [`Cluster::record`]. If it misses one, its calls fail.
#[derive(Debug)]
#[must_use = "the recording stops when it is dropped"]
pub struct Recorder {
    cluster: Cluster,
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
    history: watch::Receiver<History>,
    task: JoinHandle<()>,
}

impl Cluster {
    /// Records an object's current revision, if it exists, and every later one.
    pub async fn record(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Recorder> {
        let (current, mut watch) = Watch::start(self, kind, namespace, Some(name)).await?;
        let revisions = current.into_iter().map(|object| Revision { object, deleted: false }).collect();
        let (sender, history) = watch::channel(History { revisions, gap: None });
        let task = tokio::spawn(async move {
            loop {
                match watch.next().await {
                    Ok(revision) => sender.send_modify(|history| history.revisions.push(revision)),
                    Err(error) => return sender.send_modify(|history| history.gap = Some(error.to_string())),
                }
            }
        });
        Ok(Recorder {
            cluster: self.clone(),
            api_version: kind.api_version.to_owned(),
            kind: kind.kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            history,
            task,
        })
    }
}

impl Recorder {
    /// The revisions, oldest first, once the recording has caught up with the stored object.
    ///
    /// An absent object has no version to catch up with, so one that was both created and deleted in the
    /// last moments may not show yet: use [`wait_for`](Self::wait_for) to expect that.
    pub async fn revisions(&self) -> Result<Vec<Revision>> {
        let kind = Kind::new(&self.api_version, &self.kind);
        let (stored, now) = Watch::start(&self.cluster, kind, &self.namespace, Some(&self.name)).await?;
        let version = |object: &Value| text(object, "/metadata/resourceVersion").parse::<u64>().ok();
        let now = now.version().parse::<u64>().ok();
        self.wait_for(|revisions| match (revisions.last(), stored.first()) {
            (last, Some(stored)) => last.is_some_and(|last| version(&last.object) >= version(stored)),
            (last, None) => last.is_none_or(|last| last.deleted || version(&last.object) > now),
        })
        .await
    }

    /// Waits until `predicate` holds for the revisions so far, and returns them.
    pub async fn wait_for(&self, mut predicate: impl FnMut(&[Revision]) -> bool) -> Result<Vec<Revision>> {
        let subject = format!("the recording of {} {}/{}", self.kind, self.namespace, self.name);
        let mut receiver = self.history.clone();
        let ended = receiver.wait_for(|history| history.gap.is_some() || predicate(&history.revisions));
        if let Ok(Ok(history)) = tokio::time::timeout(self.cluster.timeout, ended).await {
            return match &history.gap {
                Some(gap) => Err(Error::Transport { request: subject, message: format!("has a gap: {gap}") }),
                None => Ok(history.revisions.clone()),
            };
        }
        let history = self.history.borrow();
        let last = history.revisions.last().filter(|last| !last.deleted).map(|last| &last.object);
        let last_seen =
            format!("after {} revisions, {}", history.revisions.len(), describe(last.into_iter()));
        Err(Error::timeout(format!("{subject} to pass the test"), self.cluster.timeout, last_seen))
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.task.abort();
    }
}
