//! A watch that reports every change, or says that it cannot.

use super::{Call, Cluster, Kind, RETRY_INTERVAL, Revision, kind::escape, objects::listed, text};
use crate::Result;
use futures::{StreamExt, stream::BoxStream};
use kube::core::WatchEvent;
use serde_json::Value;

/// kube's `watcher` would hide a gap behind a relist, and does not tell the version that it listed at.
pub(super) struct Watch {
    cluster: Cluster,
    path: String,
    version: String,
    events: Option<BoxStream<'static, kube::Result<WatchEvent<Value>>>>,
}

impl Watch {
    /// The object called `name`, or all objects, as stored now, and a watch of what happens next.
    pub(super) async fn start(
        cluster: &Cluster,
        kind: Kind<'_>,
        namespace: &str,
        name: Option<&str>,
    ) -> Result<(Vec<Value>, Self)> {
        let mut path = cluster.collection_path(kind, namespace).await? + "?fieldSelector=";
        if let Some(name) = name {
            cluster.check_named(kind, namespace, name).await?;
            path.extend(escape(&format!("metadata.name={name}")));
        }
        let list = cluster.call(Call::get(path.clone())).await?;
        let version = text(&list, "/metadata/resourceVersion").to_owned();
        Ok((listed(kind, &list), Self { cluster: cluster.clone(), path, version, events: None }))
    }

    /// The resourceVersion up to which everything has been reported.
    pub(super) fn version(&self) -> &str {
        &self.version
    }

    /// The next change. A broken connection is resumed; an error means that changes may be lost.
    pub(super) async fn next(&mut self) -> Result<Revision> {
        loop {
            let (object, deleted) = match self.next_event().await? {
                Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => (object, false),
                Some(WatchEvent::Deleted(object)) => (object, true),
                Some(WatchEvent::Bookmark(bookmark)) => {
                    self.version = bookmark.metadata.resource_version;
                    continue;
                }
                Some(WatchEvent::Error(status)) if status.code != 429 => {
                    return Err(self.call().refused(kube::Error::Api(status)));
                }
                Some(WatchEvent::Error(_)) | None => {
                    self.events = None;
                    tokio::time::sleep(RETRY_INTERVAL).await;
                    continue;
                }
            };
            text(&object, "/metadata/resourceVersion").clone_into(&mut self.version);
            return Ok(Revision { object, deleted });
        }
    }

    /// `None` if there is no connection.
    async fn next_event(&mut self) -> Result<Option<WatchEvent<Value>>> {
        if self.events.is_none() {
            let events = self.cluster.client.request_events(self.call().request()?).await;
            match events {
                Ok(events) => self.events = Some(events.boxed()),
                Err(kube::Error::Api(status)) => return Ok(Some(WatchEvent::Error(status))),
                Err(_) => {}
            }
        }
        let Some(events) = &mut self.events else { return Ok(None) };
        Ok(events.next().await.and_then(Result::ok))
    }

    fn call(&self) -> Call {
        let (path, version) = (&self.path, escape(&self.version));
        Call::get(format!("{path}&watch=true&allowWatchBookmarks=true&resourceVersion={version}"))
    }
}
