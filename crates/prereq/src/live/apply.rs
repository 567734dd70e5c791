//! Applies one manifest as kubectl would, and tells the refusals that pass with time from the final ones.

use std::time::Duration;

use http::{HeaderMap, Method, header};
use prereq_core::{Cause, Code, GroupKind};

use super::{
    refusal::Refusal,
    server::{Call, JSON, Server, object_path, parse, text, with_query},
    takeover,
    write::{APPLY, failure, is_misfit, yaml_safe},
};
use crate::{
    engine::{Failure, Op, Write},
    rollout::{Applied, Blocker, Order, Rejection, body},
    secret::scrub,
};

const JSON_PATCH: &str = "application/json-patch+json";
/// A longer `Retry-After` is cut to this.
const LONGEST_THROTTLE: Duration = Duration::from_secs(10);

/// What admission says when a Pod's account or class is not there yet, or a quota or a CRD is not settled.
const UNSETTLED: [&str; 5] = [
    "error looking up service account",
    "no PriorityClass with name",
    "pod rejected: RuntimeClass",
    "status unknown for quota",
    "custom resource definition is terminating",
];

pub(super) async fn send(server: &Server, order: &Order) -> Result<Applied, Rejection> {
    let write = Write {
        api: order.api.clone(),
        id: order.manifest.id().clone(),
        op: Op::Update,
        body: body(&order.manifest),
    };
    let mut attempt = Attempt { server, order, write: &write, headers: HeaderMap::new() };
    attempt.run().await.map_err(|refusal| attempt.rejection(&refusal))
}

struct Attempt<'a> {
    server: &'a Server,
    order: &'a Order,
    write: &'a Write,
    /// Those of the last answer.
    headers: HeaderMap,
}

impl Attempt<'_> {
    async fn run(&mut self) -> Result<Applied, Refusal> {
        let (server, path) = (self.server, object_path(&self.write.api, &self.write.id));
        // Under another name, kubectl's fields are a real conflict until an apply has gone through.
        if self.order.takes_over && (server.manager == "kubectl" || self.write.api.kind == GroupKind::SECRET)
        {
            match server.exchange(Call::get(path.clone()), &mut self.headers).await {
                Err(refusal) if refusal.code() == Some(404) => {}
                stored => self.take_over(&path, &stored?).await?,
            }
        }
        let (mut applied, answer) = self.apply(&path).await?;
        if applied.object.is_client_side_applied() {
            self.take_over(&path, &answer).await?;
            applied = self.apply(&path).await?.0;
        }
        Ok(applied)
    }

    async fn apply(&mut self, path: &str) -> Result<(Applied, bytes::Bytes), Refusal> {
        // An apply refuses unknown fields regardless. Validation would only parse the body again, for duplicate keys.
        let query = [
            ("fieldManager", self.server.manager.as_str()),
            ("fieldValidation", "Ignore"),
            ("force", if self.order.force { "true" } else { "" }),
        ];
        let body = Some((APPLY, yaml_safe(&self.write.body)));
        let call = Call { method: Method::PATCH, uri: with_query(path, &query), accept: JSON, body };
        let answer = self.server.exchange(call, &mut self.headers).await?;
        let object = self.server.object(&self.write.api, text(&answer)?)?;
        Ok((Applied { object, warnings: self.warnings() }, answer))
    }

    async fn take_over(&mut self, path: &str, stored: &[u8]) -> Result<(), Refusal> {
        let Some(patch) = takeover::patch(&self.write.api.kind, &parse(stored)?, &self.server.manager) else {
            return Ok(());
        };
        let uri = with_query(path, &[("fieldManager", &self.server.manager)]);
        let call =
            Call { method: Method::PATCH, uri, accept: JSON, body: Some((JSON_PATCH, patch.to_string())) };
        self.server.exchange(call, &mut self.headers).await.map(drop)
    }

    /// Each is written `299 - "text"`.
    fn warnings(&self) -> Vec<String> {
        let words = |value: &header::HeaderValue| {
            let words: String = serde_json::from_slice(value.as_bytes().strip_prefix(b"299 - ")?).ok()?;
            Some(if self.write.api.kind == GroupKind::SECRET {
                scrub(&words, &self.write.body)
            } else {
                words
            })
        };
        self.headers.get_all(header::WARNING).iter().filter_map(words).collect()
    }

    fn rejection(&self, refusal: &Refusal) -> Rejection {
        let (Failure::Outdated(mut cause) | Failure::Refused(mut cause)) = failure(self.write, refusal);
        let mut throttle = None;
        match refusal {
            Refusal::Status { code: 409, message } if message.starts_with("Apply failed with") => {
                cause = Cause { code: Code::Conflict, ..cause };
            }
            Refusal::Status { code: 429, .. } => {
                let seconds =
                    self.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                throttle = Some(Duration::from_secs(seconds.unwrap_or(0)).min(LONGEST_THROTTLE));
            }
            // An overloaded server finishes nothing if each write that times out is replaced by another.
            Refusal::Silence | Refusal::Status { code: 504, .. } => throttle = Some(Duration::ZERO),
            _ => {}
        }
        let blocker = self.blocker(refusal).filter(|_| cause.code != Code::Conflict);
        Rejection { cause, blocker, is_uncertain: matches!(refusal.code(), None | Some(502 | 504)), throttle }
    }

    fn blocker(&self, refusal: &Refusal) -> Option<Blocker> {
        let Write { id, body, .. } = self.write;
        let (kind, own) = (Blocker::Kind(id.kind().clone()), Blocker::Item(self.order.item));
        let Refusal::Status { code, message } = refusal else { return Some(kind) };
        let namespace = || id.namespace().map(|namespace| Blocker::Namespace(namespace.into()));
        if let Some((_, rest)) = message.split_once("failed calling webhook \"") {
            return Some(Blocker::Webhook(rest.split('"').next().unwrap_or_default().into()));
        }
        match code {
            _ if message.contains("denied the request")
                || is_misfit(message)
                || message.contains("too large") =>
            {
                None
            }
            404 if message.starts_with("namespaces \"") => namespace(),
            403 if message.contains("because it is being terminated") => namespace(),
            403 | 405 if UNSETTLED.iter().any(|words| message.contains(words)) => Some(own),
            // A manifest that was dumped from a cluster asks for that very revision.
            404 | 409
                if ["uid", "resourceVersion"].iter().any(|field| body["metadata"][field].is_string()) =>
            {
                None
            }
            404 if message.is_empty() || message.contains("could not find the requested resource") => {
                Some(kind)
            }
            404 | 409 => Some(own),
            408 | 429 | 500.. => Some(kind),
            _ => None,
        }
    }
}
