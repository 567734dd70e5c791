//! The way of one request through the proxy.

use super::{Fault, Request, Verb, fault::Stage, state::Shared, watch::Relay};
use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use kube::Client;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

pub(super) type Body = UnsyncBoxBody<Bytes, Severed>;

/// Makes hyper close the connection without another word.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the connection was severed")]
pub(super) struct Severed;

pub(super) struct Forwarder {
    pub(super) upstream: Client,
    pub(super) token: String,
    pub(super) shared: Shared,
}

impl Forwarder {
    pub(super) async fn serve(&self, request: http::Request<Incoming>) -> Result<Response<Body>, Severed> {
        let (mut head, body) = request.into_parts();
        if !self.admit(&mut head) {
            return Ok(failure(401, "Unauthorized"));
        }
        let body = body.collect().await.map_err(|_| Severed)?.to_bytes();
        let request = Request::parse(&head, &body);
        let id = self.shared.update(|state| state.record(request.clone()));
        let strike = |stage| self.shared.update(|state| state.strike(stage, id, &request));

        for hit in strike(Stage::BeforeForwarding) {
            match hit.fault {
                Fault::Delay(delay) => tokio::time::sleep(delay).await,
                _ => hit.released().await,
            }
        }
        if let Some(hit) = strike(Stage::InsteadOfForwarding).pop() {
            let Fault::Status(code) = hit.fault else { return Err(Severed) };
            self.shared.update(|state| state.record_code(id, code));
            return Ok(injected_failure(code, &request));
        }

        prepare(&mut head, request.verb);
        // A server that cannot be reached looks to the client as it would without the proxy: no answer.
        let response =
            self.upstream.send(http::Request::from_parts(head, body.into())).await.map_err(|_| Severed)?;
        let (code, succeeded) = (response.status().as_u16(), response.status().is_success());
        // One step, so that whoever sees the code in the record also sees the open watch and the faults.
        let (watch, held, lost) = self.shared.update(|state| {
            state.record_code(id, code);
            let watch =
                (succeeded && request.verb == Verb::Watch).then(|| state.open_watch(id, request.clone()));
            let held = state.strike(Stage::BeforeAnswering, id, &request);
            let wrote = succeeded && request.verb.is_write() && !request.dry_run;
            (watch, held, wrote && !state.strike(Stage::AfterWriting, id, &request).is_empty())
        });
        let response = response.map(|body| match watch {
            Some(hits) => Relay::body(self.shared.clone(), id, body, hits),
            None => body.map_err(|_| Severed).boxed_unsync(),
        });
        for hit in held {
            hit.released().await;
        }
        if lost { Err(Severed) } else { Ok(response) }
    }

    /// Takes the token from the request, and tells whether it was there. It may be the first segment of
    /// the path, because kubectl sends no credentials over plain HTTP.
    fn admit(&self, head: &mut Parts) -> bool {
        // Comparing digests takes a time that says nothing about the token.
        let is_token =
            |text: &[u8]| digest(&SHA256, text).as_ref() == digest(&SHA256, self.token.as_bytes()).as_ref();
        let bearer = head.headers.remove(header::AUTHORIZATION);
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let in_path = target.get(1..).and_then(|rest| rest.split_at_checked(self.token.len()));
        let (admitted, target) = match in_path {
            Some((first, rest)) if is_token(first.as_bytes()) => (true, rest),
            _ => (
                bearer.is_some_and(|value| value.as_bytes().strip_prefix(b"Bearer ").is_some_and(is_token)),
                target,
            ),
        };
        target.parse().map(|uri| head.uri = uri).is_ok() && admitted
    }
}

fn prepare(head: &mut Parts, verb: Verb) {
    for name in [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING, header::EXPECT] {
        head.headers.remove(name);
    }
    if verb == Verb::Watch {
        // The relay finds events by line, so a watch has to be plain JSON.
        head.headers.remove(header::ACCEPT_ENCODING);
        if let Some(accept) = head.headers.remove(header::ACCEPT) {
            let types = accept.to_str().unwrap_or_default().split(',');
            let json: Vec<&str> =
                types.filter(|media| media.trim().starts_with("application/json")).collect();
            head.headers.extend(HeaderValue::try_from(json.join(",")).map(|json| (header::ACCEPT, json)));
        }
    }
}

/// Code that tells errors apart by their text or form must see what a real server would send.
fn injected_failure(code: u16, request: &Request) -> Response<Body> {
    let Request { resource, group, namespace, .. } = request;
    match code {
        403 => {
            let verb = if request.verb == Verb::Apply { Verb::Patch } else { request.verb };
            let scope = match namespace.as_str() {
                "" => "at the cluster scope".to_owned(),
                _ => format!("in the namespace {namespace:?}"),
            };
            let denial = format!("cannot {verb} resource {resource:?} in API group {group:?} {scope}");
            failure(code, &format!("{resource} is forbidden: User \"fault-proxy\" {denial}"))
        }
        429 => {
            let mut response =
                respond(code, "text/plain", "Too many requests, please try again later.\n".into());
            response.headers_mut().insert(header::RETRY_AFTER, 1.into());
            response
        }
        _ => failure(code, "injected by the fault proxy"),
    }
}

fn failure(code: u16, message: &str) -> Response<Body> {
    respond(code, "application/json", status(code, message).to_string())
}

fn respond(code: u16, content_type: &'static str, body: String) -> Response<Body> {
    let mut response = Response::new(Full::from(body).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = StatusCode::from_u16(code).expect("the code was checked when it was injected");
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn status(code: u16, message: &str) -> Value {
    let reason = match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        500 => "InternalError",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "",
    };
    json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {},
        "status": "Failure", "code": code, "reason": reason, "message": message,
    })
}
