//! Reads what a watch would, by plain requests: once, or again and again where watching is not possible.

use std::{sync::Arc, time::Duration};

use prereq_core::Id;
use tokio::{
    sync::{Semaphore, mpsc},
    time::sleep,
};

use super::{discovery, jittered, refusal::Refusal, server::Server};
use crate::engine::{Input, Watch, WatchEvent, backoff};

const INTERVAL: Duration = Duration::from_secs(1);
/// A repeated request keeps its permit this long, which limits the rate of all polls together.
const SPACING: Duration = Duration::from_millis(100);

pub(super) async fn run(
    server: Arc<Server>,
    watch: Arc<Watch>,
    repeats: bool,
    permits: Arc<Semaphore>,
    inputs: mpsc::Sender<Input>,
) {
    let (mut failures, mut is_first) = (0, true);
    loop {
        let permit = permits.acquire().await;
        // Boxed, so that thousands waiting for a permit take up little.
        let outcome = Box::pin(read(&server, &watch)).await;
        failures = if outcome.is_ok() { 0 } else { failures + 1 };
        let verb = if watch.name.is_some() { "get" } else { "list" };
        let event = match outcome {
            Ok(listed) => Some(listed),
            Err(refusal) if refusal.code() == Some(404) => {
                Some(discovery::why_not_served(&server, &watch.api).await)
            }
            Err(refusal) if refusal.code() != Some(403) && failures == 1 => None,
            Err(refusal) => {
                Some(WatchEvent::Failed(refusal.cause(verb, &watch.api, watch.namespace.as_deref())))
            }
        };
        if let Some(event) = event {
            drop(inputs.send(Input::Watch(Arc::clone(&watch), event)).await);
        }
        if failures == 0 && !repeats {
            return;
        }
        if !std::mem::take(&mut is_first) {
            sleep(SPACING).await;
        }
        drop(permit);
        sleep(jittered(if failures == 0 { INTERVAL } else { backoff(failures).min(5 * INTERVAL) })).await;
    }
}

/// An object that is not found is listed as nothing, at no version.
async fn read(server: &Server, watch: &Watch) -> Result<WatchEvent, Refusal> {
    let (api, namespace) = (&watch.api, watch.namespace.as_deref());
    let Some(name) = &watch.name else {
        let (objects, version) = server.list(api, namespace, "").await?;
        return Ok(WatchEvent::Listed(objects, version));
    };
    let objects = match server.get(api, &Id::new(api.kind.clone(), namespace, name)).await {
        Err(refusal) if refusal.code() == Some(404) => Vec::new(),
        answer => answer?.objects,
    };
    let version = objects.first().map(|object| object.resource_version().to_owned()).unwrap_or_default();
    Ok(WatchEvent::Listed(objects, version))
}
