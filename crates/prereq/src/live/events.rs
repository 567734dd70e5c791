//! Publishes an Event for each transition, without ever delaying a write.

use std::sync::Arc;

use foldhash::HashMap;
use futures::StreamExt;
use http::Method;
use k8s_openapi::api::events::v1::Event;
use prereq_core::{Digest, GroupKind, Id, Object};
use serde_json::json;
use smol_str::SmolStr;
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    jittered,
    server::{Call, JSON, Server, segment},
    term::Term,
};
use crate::{
    engine::{Transition, Warning, backoff},
    kind::Api,
};

/// Events that may wait. Status holds the same facts, so any beyond that are dropped.
const BACKLOG: usize = 16_384;
const CONCURRENCY: usize = 4;

pub(super) struct Publisher(mpsc::Sender<(Transition, Arc<Term>)>);

impl Publisher {
    pub(super) fn start(server: &Arc<Server>, tasks: &mut JoinSet<()>) -> Self {
        let (sender, mut receiver) = mpsc::channel(BACKLOG);
        let server = Arc::clone(server);
        tasks.spawn(async move {
            let transitions = futures::stream::poll_fn(|cx| receiver.poll_recv(cx));
            let server = &server;
            let publish = |(transition, term): (_, Arc<Term>)| async move {
                term.fence(create(server, transition)).await;
            };
            transitions.for_each_concurrent(CONCURRENCY, publish).await;
        });
        Self(sender)
    }

    pub(super) fn publish(&self, transition: Transition, term: Arc<Term>) {
        if self.0.try_send((transition, term)).is_err() {
            tracing::warn!("an Event was dropped: too many are waiting");
        }
    }
}

async fn create(server: &Server, transition: Transition) {
    let Transition { resource, api_version, uid, is_ready, reason, message, .. } = transition;
    let event = json!({
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        // The kind, since not every resource's name is a valid name for an Event.
        "metadata": {"generateName": format!("{}-", resource.kind().kind().to_lowercase())},
        "eventTime": format!("{:.6}", jiff::Timestamp::now()),
        "reportingController": server.manager,
        "reportingInstance": server.manager,
        "action": "Reconcile",
        "type": if is_ready { "Normal" } else { "Warning" },
        "reason": reason,
        "note": message,
        "regarding": {
            "apiVersion": api_version,
            "kind": resource.kind().kind(),
            "namespace": resource.namespace(),
            "name": resource.name(),
            "uid": uid,
        },
    });
    let uri = format!(
        "/apis/events.k8s.io/v1/namespaces/{}/events",
        segment(resource.namespace().unwrap_or("default"))
    );
    let call = Call { method: Method::POST, uri, accept: JSON, body: Some((JSON, event.to_string())) };
    if let Err(refusal) = server.call(call).await {
        tracing::warn!(%resource, cause = %refusal.unknown("create events.events.k8s.io"), "an Event was dropped");
    }
}

/// The Warnings of this operator that no later Event of its own has replaced.
pub(super) async fn standing_warnings(server: &Server, namespaces: &[SmolStr]) -> Vec<Warning> {
    let mut places: Vec<Option<&str>> = namespaces.iter().map(|namespace| Some(namespace.as_str())).collect();
    places.extend(namespaces.is_empty().then_some(None));
    let mut all = Vec::new();
    for namespace in places {
        all.extend(own_events(server, namespace).await.iter().filter_map(|event| read(event)));
    }
    all.sort_by_key(|(warning, _)| warning.at);
    let latest: HashMap<Digest, _> = all.into_iter().map(|event| (event.0.uid, event)).collect();
    latest.into_values().filter_map(|(warning, is_warning)| is_warning.then_some(warning)).collect()
}

async fn own_events(server: &Server, namespace: Option<&str>) -> Vec<Arc<Object>> {
    let (api, ours) = (Api::of::<Event>(), format!("reportingController={}", server.manager));
    let mut failures = 0;
    loop {
        match server.list_as(&api, namespace, JSON, ("fieldSelector", &ours)).await {
            Ok((events, _)) => return events,
            Err(refusal) if refusal.code() == Some(403) => {
                tracing::warn!(cause = %refusal.cause("list", &api, namespace), "Warnings may be repeated");
                return Vec::new();
            }
            Err(_) => failures += 1,
        }
        tokio::time::sleep(jittered(backoff(failures))).await;
    }
}

/// What an Event says, and whether it is a Warning.
fn read(event: &Object) -> Option<(Warning, bool)> {
    let event = event.value();
    let text = |pointer: &str| event.pointer(pointer)?.as_str();
    let kind = GroupKind::from_api_version(text("/regarding/apiVersion")?, text("/regarding/kind")?);
    let warning = Warning {
        resource: Id::new(kind, text("/regarding/namespace"), text("/regarding/name")?),
        uid: Digest::of_bytes(text("/regarding/uid")?.as_bytes()),
        message: Digest::of_bytes(text("/note")?.as_bytes()),
        at: text("/eventTime")?.parse().ok()?,
    };
    Some((warning, text("/type")? == "Warning"))
}
