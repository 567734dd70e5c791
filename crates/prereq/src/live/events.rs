//! Publishes an Event for each transition, without ever delaying a write.

use std::sync::Arc;

use futures::StreamExt;
use http::Method;
use serde_json::json;
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    server::{Call, JSON, Server, segment},
    term::Term,
};
use crate::engine::Transition;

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
