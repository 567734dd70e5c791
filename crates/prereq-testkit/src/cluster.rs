//! Reading, writing and waiting for objects as untyped JSON.

mod crds;
mod identity;
mod kind;
mod manifests;
mod objects;
mod recorder;
mod wait;
mod watch;
mod webhook;

pub use webhook::WebhookSite;

pub use identity::{Identity, Rule, Scope};
pub use kind::Kind;
pub use manifests::Manifests;
pub use recorder::{Recorder, Revision};
pub use wait::condition;

use crate::{Error, Result, connect};
use http::{Method, Request, header::CONTENT_TYPE};
use kube::{Client, Config};
use serde_json::Value;
use std::{collections::HashMap, fmt, sync::Arc, time::Duration};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout},
};

/// Only a failing test waits this long, so it allows for a heavily loaded machine.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_mins(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// Test helpers for one API server, from [`ControlPlane::cluster`](crate::ControlPlane::cluster).
///
/// An object is named by its [`Kind`], namespace and name. The namespace is ignored for a cluster-scoped
/// kind. Every call gives up after 60 seconds, unless changed by [`with_timeout`](Self::with_timeout).
#[derive(Clone)]
pub struct Cluster {
    client: Client,
    config: Arc<Config>,
    timeout: Duration,
    resources: Arc<Mutex<HashMap<String, kind::Resource>>>,
}

impl Cluster {
    /// Helpers that act as the identity of `config`, tied to the current Tokio runtime.
    pub fn connect(config: Config) -> Result<Self> {
        let client = connect::client(&config)?;
        Ok(Self { client, config: Arc::new(config), timeout: DEFAULT_TIMEOUT, resources: Arc::default() })
    }

    /// The same helpers with another time limit on each call.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// The client underneath, for kube's typed API. It never retries a request.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Succeeds if a GET of `path` does.
    pub(crate) async fn probe(&self, path: &str) -> Result {
        self.send(&Call::get(path.to_owned())).await.map(drop)
    }

    async fn call(&self, call: Call) -> Result<Value> {
        serde_json::from_str(&self.send(&call).await?).map_err(|error| call.failed(&error))
    }

    async fn send(&self, call: &Call) -> Result<String> {
        let deadline = Instant::now() + self.timeout;
        loop {
            let answer = timeout(self.timeout, self.client.request_text(call.request()?)).await;
            match answer.map_err(|elapsed| call.failed(&elapsed))?.map_err(|error| call.refused(error)) {
                // The server says this while it fills the cache of a new kind.
                Err(error) if error.code() == Some(429) && Instant::now() < deadline => {
                    sleep(RETRY_INTERVAL).await;
                }
                result => return result,
            }
        }
    }

    /// Repeats `attempt` until it succeeds. This is for the server's own caches, which cannot be watched.
    async fn poll<F: Future<Output = Result>>(&self, waiting_for: &str, attempt: impl Fn() -> F) -> Result {
        let deadline = Instant::now() + self.timeout;
        while let Err(error) = attempt().await {
            if Instant::now() > deadline {
                return Err(Error::timeout(waiting_for, self.timeout, error.to_string()));
            }
            sleep(RETRY_INTERVAL).await;
        }
        Ok(())
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("url", &self.config.cluster_url).finish_non_exhaustive()
    }
}

/// One request to the API server.
struct Call {
    method: Method,
    path: String,
    content_type: &'static str,
    body: Vec<u8>,
}

impl Call {
    fn get(path: String) -> Self {
        Self { method: Method::GET, path, content_type: "application/json", body: Vec::new() }
    }

    fn json(method: Method, path: String, body: &Value) -> Self {
        Self { method, body: body.to_string().into_bytes(), ..Self::get(path) }
    }

    fn patch(content_type: &'static str, path: String, body: &Value) -> Self {
        Self { content_type, ..Self::json(Method::PATCH, path, body) }
    }

    fn request(&self) -> Result<Request<Vec<u8>>> {
        let request = Request::builder().method(&self.method).uri(&self.path);
        request.header(CONTENT_TYPE, self.content_type).body(self.body.clone()).map_err(|e| self.failed(&e))
    }

    fn label(&self) -> String {
        format!("{} {}", self.method, self.path.split('?').next().unwrap_or_default())
    }

    fn failed(&self, error: &dyn std::error::Error) -> Error {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Error::Transport { request: self.label(), message: root.to_string() }
    }

    fn refused(&self, error: kube::Error) -> Error {
        let kube::Error::Api(status) = error else { return self.failed(&error) };
        // The server quotes the values that it rejects.
        let may_quote_secret = !self.body.is_empty()
            && self.path.starts_with("/api/v1/")
            && self.path.split(['/', '?']).nth(5) == Some("secrets")
            && !matches!(status.code, 401 | 403 | 404);
        let message = if may_quote_secret {
            let causes = status.details.iter().flat_map(|details| &details.causes);
            let fields: Vec<&str> = causes.map(|cause| cause.field.as_str()).collect();
            format!("{} {fields:?} (the message is withheld: it may quote the Secret)", status.reason)
        } else {
            status.message
        };
        Error::Api { request: self.label(), code: status.code, message }
    }
}

/// The string at a JSON pointer, or the empty string.
fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The array at a JSON pointer, or no items.
fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
