//! Hears of CRDs that come and go, so that watches of their kinds react at once.
//!
//! That takes the right to list and watch CRDs. Without it, each watch finds out by its own retries.

use std::{future::pending, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use prereq_core::GroupKind;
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
/// The longest pause between attempts to reach a kind.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const FORBIDDEN_PAUSE: Duration = Duration::from_mins(5);

#[derive(Clone)]
struct Item {
    name: Arc<str>,
    is_replaced: bool,
}

#[derive(Default)]
pub(super) struct Crds(Option<broadcast::Sender<Item>>);

/// The news about the CRDs of one group.
pub(super) struct News {
    suffix: String,
    items: Option<broadcast::Receiver<Item>>,
}

impl Crds {
    /// The watch of CRDs starts with the first kind that may have one.
    pub(super) fn subscribe(
        &mut self,
        kind: &GroupKind,
        server: &Arc<Server>,
        tasks: &mut JoinSet<()>,
    ) -> News {
        let start = || {
            let (items, _) = broadcast::channel(256);
            tasks.spawn(run(Arc::clone(server), items.clone()));
            items
        };
        let items = (!is_built_in(kind)).then(|| self.0.get_or_insert_with(start).subscribe());
        News { suffix: format!(".{}", kind.group()), items }
    }
}

impl News {
    async fn next(&mut self, is_wanted: impl Fn(&Item) -> bool) {
        while let Some(items) = &mut self.items {
            match items.recv().await {
                Ok(item) if item.name.ends_with(&self.suffix) && is_wanted(&item) => return,
                Ok(_) | Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => break,
            }
        }
        pending::<()>().await;
    }

    /// Ends when the CRD of this name is added or deleted.
    pub(super) async fn replaced(&mut self, name: &str) {
        self.next(|item| item.is_replaced && *item.name == *name).await;
    }

    /// Backs off after this many failures. Returns true if a CRD of the group changed, which cuts it short.
    pub(super) async fn pause(&mut self, failures: u32) -> bool {
        let pause = jittered(backoff(failures).min(LONGEST_PAUSE));
        tokio::time::timeout(pause, self.next(|_| true)).await.is_ok()
    }
}

async fn run(server: Arc<Server>, items: broadcast::Sender<Item>) {
    loop {
        let pause = match follow(&server, &items).await {
            Err(Refusal::Status { code: 403, .. }) => FORBIDDEN_PAUSE,
            Err(_) => LONGEST_PAUSE,
            Ok(()) => Duration::from_secs(1),
        };
        tokio::time::sleep(pause).await;
    }
}

/// Passes on what happens from now on. The CRDs that exist are of no interest, so they are not listed.
async fn follow(server: &Server, items: &broadcast::Sender<Item>) -> Result<(), Refusal> {
    let page = server.call(Call { accept: METADATA_LIST, ..Call::get(format!("{PATH}?limit=1")) }).await?;
    let now = parse::<Head>(&page)?.metadata.resource_version;
    let mut lines = pin!(server.watch(PATH, METADATA, "", &now).await?);
    while let Some(line) = lines.next().await {
        let Line { r#type, object } = parse(&line)?;
        let name = parse::<Head>(object.get().as_bytes())?.metadata.name.into();
        drop(items.send(Item { name, is_replaced: matches!(r#type, "ADDED" | "DELETED") }));
    }
    Ok(())
}
