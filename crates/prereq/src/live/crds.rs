//! Hears of CRDs that come and go, so that watches of their kinds react at once, and a kind that is not
//! installed costs no polling.
//!
//! That takes the right to list and watch CRDs. Without it, each watch finds out by its own retries.

use std::{
    future::pending,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use futures::StreamExt;
use prereq_core::GroupKind;
use serde_json::value::RawValue;
use tokio::{
    sync::broadcast::{self, error::RecvError},
    task::JoinSet,
};

use super::{
    jittered,
    refusal::Refusal,
    server::{Call, METADATA, METADATA_LIST, Server, parse},
    watch::{Head, Line},
};
use crate::{engine::backoff, fields::is_built_in};

const PATH: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// The longest pause between attempts to reach a kind, and the longest that discovery lags behind a CRD.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// The pause while the CRDs are followed. An aggregated API, or an upgrade, brings kinds with no CRD.
const FOLLOWING_PAUSE: Duration = Duration::from_mins(30);
const FORBIDDEN_PAUSE: Duration = Duration::from_mins(5);

#[derive(Clone)]
enum Item {
    Changed {
        name: Arc<str>,
        is_replaced: bool,
    },
    /// The following has begun or ended, so whoever is pausing has to look for itself.
    Turn,
    /// Anything may have happened.
    Gap,
}

#[derive(Clone)]
pub(super) struct Crds {
    items: broadcast::Sender<Item>,
    is_following: Arc<AtomicBool>,
    is_started: bool,
}

/// The news about the CRDs of one group.
pub(super) struct News {
    suffix: String,
    is_built_in: bool,
    items: broadcast::Receiver<Item>,
    is_following: Arc<AtomicBool>,
    /// Until then, discovery may not show a change that was heard of.
    unsettled_until: Instant,
    /// The same for a change that may have come just before a turn or in a gap. One more look is enough.
    owes_a_look: bool,
}

impl Default for Crds {
    fn default() -> Self {
        Self { items: broadcast::Sender::new(256), is_following: Arc::default(), is_started: false }
    }
}

impl Crds {
    /// The watch of CRDs starts with the first kind that may have one.
    pub(super) fn subscribe(
        &mut self,
        kind: &GroupKind,
        server: &Arc<Server>,
        tasks: &mut JoinSet<()>,
    ) -> News {
        let news = News {
            suffix: format!(".{}", kind.group()),
            is_built_in: is_built_in(kind),
            items: self.items.subscribe(),
            is_following: Arc::clone(&self.is_following),
            unsettled_until: Instant::now(),
            owes_a_look: true,
        };
        if !news.is_built_in && !std::mem::replace(&mut self.is_started, true) {
            tasks.spawn(self.clone().run(Arc::clone(server)));
        }
        news
    }

    async fn run(self, server: Arc<Server>) {
        let mut version = None;
        loop {
            let outcome = self.follow(&server, &mut version).await;
            let pause = match outcome.as_ref().map_err(Refusal::code) {
                Ok(()) => Duration::from_secs(1),
                Err(Some(410 | 504)) if version.is_some() => {
                    version = None;
                    drop(self.items.send(Item::Gap));
                    Duration::from_secs(1)
                }
                Err(Some(403)) => FORBIDDEN_PAUSE,
                Err(_) => LONGEST_PAUSE,
            };
            if outcome.is_err() {
                self.set_following(false);
            }
            tokio::time::sleep(pause).await;
        }
    }

    fn set_following(&self, is_following: bool) {
        if self.is_following.swap(is_following, Ordering::Relaxed) != is_following {
            drop(self.items.send(Item::Turn));
        }
    }

    /// Passes on what happens after `version`, or from now on. The CRDs that exist are of no interest, so they
    /// are not listed.
    async fn follow(&self, server: &Server, version: &mut Option<String>) -> Result<(), Refusal> {
        let version = if let Some(version) = version {
            version
        } else {
            let first = Call { accept: METADATA_LIST, ..Call::get(format!("{PATH}?limit=1")) };
            version.insert(parse::<Head>(&server.call(first).await?)?.metadata.resource_version)
        };
        let mut lines = pin!(server.watch(PATH, METADATA, "", version).await?);
        self.set_following(true);
        while let Some(line) = lines.next().await {
            let Line::<&RawValue> { r#type, object } = parse(&line)?;
            let Head { metadata, code } = parse(object.get().as_bytes())?;
            if r#type == "ERROR" {
                return Err(Refusal::from_body(code, object.get().as_bytes()));
            }
            *version = metadata.resource_version;
            let is_replaced = matches!(r#type, "ADDED" | "DELETED");
            drop(self.items.send(Item::Changed { name: metadata.name.into(), is_replaced }));
        }
        Ok(())
    }
}

impl News {
    async fn next(&mut self) -> Item {
        loop {
            match self.items.recv().await {
                Ok(Item::Changed { name, .. }) if !name.ends_with(&self.suffix) => {}
                Ok(item @ Item::Changed { .. }) => {
                    self.unsettled_until = Instant::now() + LONGEST_PAUSE;
                    return item;
                }
                Err(RecvError::Closed) => pending().await,
                other => {
                    self.owes_a_look = true;
                    return other.unwrap_or(Item::Gap);
                }
            }
        }
    }

    /// Ends when the CRD of this name is added or deleted, or may have been.
    pub(super) async fn replaced(&mut self, wanted: &str) {
        loop {
            match self.next().await {
                Item::Changed { name, is_replaced: true } if *name == *wanted => return,
                Item::Gap if !self.is_built_in => return,
                _ => {}
            }
        }
    }

    /// Backs off after this many failures, the last of which found that the kind `is_missing`, or could not tell.
    /// Returns true if news that may concern the kind cuts it short.
    pub(super) async fn pause(&mut self, failures: u32, is_missing: bool) -> bool {
        let will_hear = self.is_following.load(Ordering::Relaxed) && Instant::now() >= self.unsettled_until;
        let pause = if !(is_missing && will_hear) {
            backoff(failures).min(LONGEST_PAUSE)
        } else if std::mem::take(&mut self.owes_a_look) {
            LONGEST_PAUSE
        } else {
            FOLLOWING_PAUSE
        };
        // A watch that has merely lost its connection resumes, and must not be made to list again.
        let news = async {
            loop {
                match self.next().await {
                    Item::Turn if !is_missing => {}
                    Item::Gap if !is_missing && self.is_built_in => {}
                    _ => return,
                }
            }
        };
        tokio::time::timeout(jittered(pause), news).await.is_ok()
    }
}
