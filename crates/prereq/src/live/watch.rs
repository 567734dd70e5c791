//! Lists and watches one kind for as long as it is wanted, with a backoff of its own.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use prereq_core::{Code, Outline};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::{
    crds::News,
    discovery,
    refusal::Refusal,
    server::{JSON, Marker, Server, collection_path, parse},
};
use crate::engine::{Input, Watch, WatchEvent};

/// A watch that ends sooner than this, with nothing to show, counts as a failure.
const SHORT_LIFE: Duration = Duration::from_secs(1);

/// One line of a watch.
#[derive(Deserialize)]
pub(super) struct Line<'a, T> {
    pub(super) r#type: &'a str,
    pub(super) object: T,
}

/// What is needed of a bookmark, a `Status` or a CRD.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Head {
    pub(super) metadata: Marker,
    pub(super) code: u16,
}

struct Watcher {
    server: Arc<Server>,
    watch: Arc<Watch>,
    inputs: mpsc::Sender<Input>,
    /// Where to resume; `None` calls for a list.
    version: Option<String>,
    /// Attempts in a row that came to nothing.
    failures: u32,
    /// What the engine was last told: that events flow, or that they do not.
    is_live: bool,
}

pub(super) async fn run(server: Arc<Server>, watch: Arc<Watch>, mut news: News, inputs: mpsc::Sender<Input>) {
    let resource = watch.api.resource();
    let mut watcher = Watcher { server, watch, inputs, version: None, failures: 0, is_live: false };
    loop {
        // A watch outlives its CRD for a while, and stays silent about the one that replaces it.
        let outcome = tokio::select! {
            outcome = watcher.attempt() => outcome,
            () = news.replaced(&resource) => {
                watcher.version = None;
                continue;
            }
        };
        let is_missing = match outcome {
            Err((verb, refusal)) => watcher.on_refusal(verb, &refusal).await,
            Ok(()) => false,
        };
        if watcher.failures > 0 && news.pause(watcher.failures, is_missing).await {
            (watcher.version, watcher.failures) = (None, 0);
        }
    }
}

/// The field selector for one object.
fn named(name: &str) -> String {
    format!("metadata.name={}", name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\="))
}

impl Watcher {
    async fn tell(&self, event: WatchEvent) {
        drop(self.inputs.send(Input::Watch(Arc::clone(&self.watch), event)).await);
    }

    /// Lists if need be, then watches until that ends.
    async fn attempt(&mut self) -> Result<(), (&'static str, Refusal)> {
        let watch = Arc::clone(&self.watch);
        let (api, namespace) = (&watch.api, watch.namespace.as_deref());
        let fields = watch.name.as_deref().map(named).unwrap_or_default();
        self.failures += 1;
        if self.version.is_none() {
            let listed = self.server.list_as(api, namespace, JSON, ("fieldSelector", &fields)).await;
            let (objects, version) = listed.map_err(|why| ("list", why))?;
            self.tell(WatchEvent::Listed(objects, version.clone())).await;
            (self.version, self.is_live) = (Some(version), true);
        }
        let from = self.version.as_deref().unwrap_or_default();
        let lines = self.server.watch(&collection_path(api, namespace), JSON, &fields, from).await;
        let mut lines = pin!(lines.map_err(|why| ("watch", why))?);
        if !self.is_live {
            self.tell(WatchEvent::Resumed).await;
            self.is_live = true;
        }
        let opened = Instant::now();
        let mut outcome = Ok(());
        while let (true, Some(line)) = (outcome.is_ok(), lines.next().await) {
            outcome = self.on_line(&line).await;
        }
        if opened.elapsed() > SHORT_LIFE {
            self.failures = 0;
        }
        outcome.map_err(|why| ("watch", why))
    }

    async fn on_line(&mut self, line: &[u8]) -> Result<(), Refusal> {
        let Line::<Outline<'_>> { r#type, object } = parse(line)?;
        let head = || parse::<Line<'_, Head>>(line).map(|line| line.object);
        let version = match r#type {
            "ERROR" => {
                let status: Line<'_, &RawValue> = parse(line)?;
                return Err(Refusal::from_body(head()?.code, status.object.get().as_bytes()));
            }
            "BOOKMARK" => head()?.metadata.resource_version,
            _ => {
                let object = self.server.outlined(&self.watch.api, &object)?;
                let version = object.resource_version().to_owned();
                self.tell(if r#type == "DELETED" {
                    WatchEvent::Deleted(object)
                } else {
                    WatchEvent::Changed(object)
                })
                .await;
                self.failures = 0;
                version
            }
        };
        self.version = Some(version);
        Ok(())
    }

    /// Returns whether the kind is not installed.
    async fn on_refusal(&mut self, verb: &str, refusal: &Refusal) -> bool {
        let api = &self.watch.api;
        // 504 is a version that the server has not reached, as after a restore from backup.
        if matches!(refusal, Refusal::Garbled | Refusal::Status { code: 404 | 410 | 504, .. }) {
            self.version = None;
        }
        let event = match refusal.code() {
            Some(410) => return false,
            Some(404) => discovery::why_not_served(&self.server, api).await,
            _ => WatchEvent::Failed(refusal.cause(verb, api, self.watch.namespace.as_deref())),
        };
        self.failures = self.failures.max(1);
        // One lost connection is routine, and not worth making the cache doubt itself.
        let code = if let WatchEvent::Failed(cause) = &event { Some(cause.code) } else { None };
        if !(code == Some(Code::Unreachable) && self.failures == 1) {
            self.tell(event).await;
            self.is_live = false;
        }
        code == Some(Code::KindNotInstalled)
    }
}
