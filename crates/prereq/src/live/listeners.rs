//! What an operator answers over HTTP: probes, metrics and admission reviews.

use std::{net::TcpListener, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use http::{Request, StatusCode};
use prereq_core::{Identity, Object};
use serde_json::value::RawValue;
use tokio::{sync::oneshot, task::JoinSet};

use super::Questions;
use crate::{
    Operator,
    admission::{Answer, Review, Webhook},
    engine::{Engine, Inspection},
    http::{self as server, Response, text},
};

/// An engine that has not answered by then is stuck.
const STUCK: Duration = Duration::from_secs(5);
/// Warnings are not worth delaying a write for longer than this.
const WARNING_PATIENCE: Duration = Duration::from_secs(1);
const METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Default)]
pub(crate) struct Listeners {
    probes: Option<Arc<TcpListener>>,
    webhook: Option<Webhook>,
    /// Answers reviews in place of the reconcilers.
    admit: Option<Arc<Admit>>,
}

type Admit = dyn Fn(Review, Inspector) -> BoxFuture<'static, Answer> + Send + Sync;

/// Puts questions to a running engine.
#[derive(Clone)]
pub struct Inspector(Questions);

impl Inspector {
    /// Runs `question` between two of the engine's runs, so it should be brief. There is no answer if the engine
    /// takes more than a second to get to it, or if it panics.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(Inspection<'_>) -> T + Send + 'static,
    ) -> Option<T> {
        let guarded =
            |engine: &Engine| std::panic::catch_unwind(AssertUnwindSafe(|| question(engine.inspect())));
        ask(&self.0, WARNING_PATIENCE, guarded).await?.ok()
    }
}

impl Operator {
    /// Answers `/healthz` (the engine runs), `/readyz` (its caches are synced, be it on a standby) and
    /// `/metrics` in plain HTTP. None of them names an object.
    pub fn probes(mut self, listener: TcpListener) -> Self {
        self.listeners.probes = Some(Arc::new(listener));
        self
    }

    /// Answers admission reviews of the reconciled kinds, on every replica. A resource that fails
    /// [`validate`](crate::Reconciler::validate) is denied. One that would be held is admitted, with a warning
    /// for each cause. The kinds declared with [`reads`](Self::reads) are then watched from the start.
    pub fn webhook(mut self, webhook: Webhook) -> Self {
        self.listeners.webhook = Some(webhook);
        Self { pins_inputs: true, ..self }
    }

    /// Answers every review with `admit`, which may ask the engine about its cache, in place of the reconcilers.
    pub fn webhook_with<F: Future<Output = Answer> + Send + 'static>(
        mut self,
        webhook: Webhook,
        admit: impl Fn(Review, Inspector) -> F + Send + Sync + 'static,
    ) -> Self {
        self.listeners.admit = Some(Arc::new(move |review, inspector| admit(review, inspector).boxed()));
        self.webhook(webhook)
    }
}

pub(super) fn start(operator: &Operator, questions: &Questions, tasks: &mut JoinSet<()>) {
    if let Some(listener) = operator.listeners.probes.clone() {
        let questions = questions.clone();
        tasks.spawn(server::serve(listener, None, move |request| probe(questions.clone(), request)));
    }
    if let Some(webhook) = operator.listeners.webhook.clone() {
        let (operator, questions) = (Arc::new(operator.clone()), questions.clone());
        tasks.spawn(webhook.serve(move |review| match &operator.listeners.admit {
            Some(admit) => admit(review, Inspector(questions.clone())),
            None => admit(Arc::clone(&operator), questions.clone(), review).boxed(),
        }));
    }
}

async fn ask<T: Send + 'static>(
    questions: &Questions,
    patience: Duration,
    question: impl FnOnce(&Engine) -> T + Send + 'static,
) -> Option<T> {
    let (answer, answered) = oneshot::channel();
    let asking = async {
        questions.send(Box::new(|engine| drop(answer.send(question(engine))))).await.ok()?;
        answered.await.ok()
    };
    tokio::time::timeout(patience, asking).await.ok()?
}

async fn probe<B>(questions: Questions, request: Request<B>) -> Response {
    let answer = match request.into_parts().0.uri.path() {
        "/healthz" => ask(&questions, STUCK, |_| text(StatusCode::OK, "ok")).await,
        "/readyz" => ask(&questions, STUCK, Engine::unsynced).await.map(|causes| {
            let lines: Vec<String> = causes.iter().map(ToString::to_string).collect();
            if lines.is_empty() {
                text(StatusCode::OK, "ok")
            } else {
                text(StatusCode::SERVICE_UNAVAILABLE, &lines.join("\n"))
            }
        }),
        "/metrics" => ask(&questions, STUCK, Engine::metrics).await.map(|registry| {
            let mut body = String::new();
            prometheus_client::encoding::text::encode(&mut body, &registry).expect("a string takes any text");
            server::response(StatusCode::OK, METRICS, body)
        }),
        _ => Some(text(StatusCode::NOT_FOUND, "not found")),
    };
    answer.unwrap_or_else(|| text(StatusCode::SERVICE_UNAVAILABLE, "the engine does not answer"))
}

async fn admit(operator: Arc<Operator>, questions: Questions, review: Review) -> Answer {
    let reconciler = operator.reconciler_of(&review.kind).map(|index| &operator.reconcilers[index]);
    let Some(reconciler) = reconciler.filter(|_| review.subresource.is_none()) else {
        return Answer::default();
    };
    let api_version = &reconciler.api.api_version();
    let parse = |json: &Option<Box<RawValue>>| {
        let identity = Identity { kind: &review.kind, api_version, manager: None };
        Object::parse(json.as_deref()?.get(), identity).ok()
    };
    // Whatever is wrong with a resource, its finalizers must be free to go.
    let object =
        parse(&review.object).filter(|object| review.api_version == *api_version && !object.is_terminating());
    let Some(object) = object else { return Answer::default() };

    if let Some(validate) = &reconciler.validate {
        let old = parse(&review.old_object);
        // A rule that cannot be evaluated denies nothing. The reconciler meets the same failure, and reports it.
        let faults = std::panic::catch_unwind(AssertUnwindSafe(|| validate(&object, old.as_ref())));
        if let Some(denials) = faults.ok().and_then(Result::ok).filter(|faults| !faults.is_empty()) {
            return Answer { denials, warnings: Vec::new() };
        }
    }
    let causes = ask(&questions, WARNING_PATIENCE, |engine| engine.dry_run(Arc::new(object))).await;
    Answer { denials: Vec::new(), warnings: causes.iter().flatten().map(ToString::to_string).collect() }
}
