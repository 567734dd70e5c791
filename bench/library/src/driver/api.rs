//! A bare client: the driver's own requests, and the baseline that operators are compared with.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream::LocalBoxStream};
use http::{Method, Request, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use kube::{Client, client::Body, core::WatchEvent};
use serde::Deserialize;
use serde_json::Value;

/// As many as prereq writes at once by default.
const CONCURRENCY: usize = 16;
/// How long a contestant may go without any progress.
const PATIENCE: Duration = Duration::from_mins(2);

/// The objects of one kind in the benchmark's namespace.
#[derive(Clone, Copy)]
pub struct Collection {
    pub api_version: &'static str,
    pub kind: &'static str,
}

pub const SECRETS: Collection = Collection { api_version: "v1", kind: "Secret" };
pub const CONFIG_MAPS: Collection = Collection { api_version: "v1", kind: "ConfigMap" };
pub const WIDGETS: Collection = Collection { api_version: "bench.example.com/v1", kind: "Widget" };
pub const POOLS: Collection = Collection { kind: "Pool", ..WIDGETS };
pub const TABLES: Collection = Collection { kind: "Table", ..WIDGETS };
pub const ROWS: Collection = Collection { kind: "Row", ..WIDGETS };

impl Collection {
    fn plural(self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }

    fn path(self) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        format!("/{root}/{}/namespaces/default/{}", self.api_version, self.plural())
    }
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Runs `request` for each item, several at a time.
pub async fn for_each<T, U>(
    items: impl IntoIterator<Item = T>,
    request: impl AsyncFn(T) -> Result<U>,
) -> Result<()> {
    let items = futures::stream::iter(items).map(Ok);
    items.try_for_each_concurrent(CONCURRENCY, async |item| request(item).await.map(drop)).await
}

pub struct Api(pub Client);

impl Api {
    async fn send(&self, method: Method, path: String, sort: &str, body: Option<&Value>) -> Result<String> {
        let request = Request::builder().method(&method).uri(&path).header(CONTENT_TYPE, sort);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes())?;
        self.0.request_text(request).await.with_context(|| format!("{method} {path}"))
    }

    async fn read(&self, method: Method, path: String) -> Result<Value> {
        Ok(serde_json::from_str(&self.send(method, path, "application/json", None).await?)?)
    }

    pub async fn create(&self, collection: Collection, object: &Value) -> Result<()> {
        self.send(Method::POST, collection.path(), "application/json", Some(object)).await.map(drop)
    }

    /// Server-side apply, to the status if the object has one.
    pub async fn apply(&self, collection: Collection, object: &Value) -> Result<()> {
        let part = if object.get("status").is_some() { "/status" } else { "" };
        let path = format!("{}/{}{part}?fieldManager=driver&force=true", collection.path(), name_of(object));
        self.send(Method::PATCH, path, "application/apply-patch+yaml", Some(object)).await.map(drop)
    }

    pub async fn merge(&self, collection: Collection, name: &str, patch: &Value) -> Result<()> {
        let path = format!("{}/{name}", collection.path());
        self.send(Method::PATCH, path, "application/merge-patch+json", Some(patch)).await.map(drop)
    }

    pub async fn list(&self, collection: Collection) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.read(Method::GET, collection.path()).await?["items"].take())?)
    }

    pub async fn count(&self, collection: Collection) -> Result<usize> {
        let page = self.read(Method::GET, format!("{}?limit=1", collection.path())).await?;
        let remaining = page["metadata"]["remainingItemCount"].as_u64().unwrap_or_default();
        Ok(page["items"].as_array().map_or(0, Vec::len) + usize::try_from(remaining)?)
    }

    /// Receives a whole list, and does nothing with it.
    pub async fn drain(&self, collection: Collection) -> Result<()> {
        self.discard(collection.path()).await
    }

    /// The same for the changes to a collection from now on. The future that it returns ends only by failing.
    pub async fn drain_changes(&self, collection: Collection) -> Result<impl Future<Output = Result<()>>> {
        let watch = self.watch_path(collection).await?;
        Ok(async { self.discard(watch).await.and_then(|()| bail!("the watch ended")) })
    }

    async fn discard(&self, path: String) -> Result<()> {
        let response = self.0.send(Request::get(&path).body(Body::empty())?).await?;
        ensure!(response.status().is_success(), "GET {path}: {}", response.status());
        Ok(response.into_body().into_data_stream().try_for_each(async |_| Ok(())).await?)
    }

    async fn watch_path(&self, collection: Collection) -> Result<String> {
        let page = self.read(Method::GET, format!("{}?limit=1", collection.path())).await?;
        let now = page["metadata"]["resourceVersion"].as_str().unwrap_or_default();
        Ok(format!("{}?watch=true&resourceVersion={now}", collection.path()))
    }

    /// How many writes to a collection, or to one of its subresources, the server itself has counted.
    pub async fn writes(&self, collection: Collection, subresource: &str) -> Result<u32> {
        let metrics = self.send(Method::GET, "/metrics".to_owned(), "text/plain", None).await?;
        let labels =
            [format!(",resource=\"{}\"", collection.plural()), format!(",subresource=\"{subresource}\"")];
        let is_read = |line: &str| {
            ["GET", "LIST", "WATCH"].iter().any(|verb| line.contains(&format!("verb=\"{verb}\"")))
        };
        let counters = metrics.lines().filter(|line| line.starts_with("apiserver_request_total{"));
        let counters =
            counters.filter(|line| labels.iter().all(|label| line.contains(label)) && !is_read(line));
        counters.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<u32>()?)).sum()
    }

    /// Makes `changes`, and waits until these Widgets have been seen with this status of `Ready`.
    pub async fn change(
        &self,
        changes: impl Future<Output = Result<()>>,
        status: &str,
        names: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let mut follower = self.follow(WIDGETS).await?;
        tokio::try_join!(changes, follower.until(status, names)).map(drop)
    }

    /// Follows the changes to a collection from now on.
    pub async fn follow(&self, collection: Collection) -> Result<Follower> {
        let request = Request::get(self.watch_path(collection).await?).body(Vec::new())?;
        Ok(Follower(self.0.clone().request_events(request).await?.boxed_local()))
    }
}

/// As much of a resource as tells whether it is ready.
#[derive(Clone, Deserialize)]
struct Seen {
    metadata: Metadata,
    status: Option<Status>,
}

#[derive(Clone, Deserialize)]
struct Metadata {
    name: String,
    generation: i64,
}

#[derive(Clone, Deserialize)]
struct Status {
    conditions: Vec<k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition>,
}

pub struct Follower(LocalBoxStream<'static, kube::Result<WatchEvent<Seen>>>);

impl Follower {
    /// Waits until each of these resources has been seen with a current `Ready` condition of this status.
    pub async fn until(&mut self, status: &str, names: impl IntoIterator<Item = String>) -> Result<()> {
        let mut awaited: HashSet<String> = names.into_iter().collect();
        while !awaited.is_empty() {
            let event = tokio::time::timeout(PATIENCE, self.0.next()).await;
            let stuck = || format!("{} resources did not reach Ready={status}", awaited.len());
            match event.with_context(stuck)?.context("the watch ended")?? {
                WatchEvent::Modified(Seen { metadata, status: Some(Status { conditions }) }) => {
                    let ready = conditions.iter().find(|condition| condition.type_ == "Ready");
                    if ready.is_some_and(|ready| {
                        ready.status == status && ready.observed_generation == Some(metadata.generation)
                    }) {
                        awaited.remove(&metadata.name);
                    }
                }
                WatchEvent::Error(error) => bail!("the watch failed: {error}"),
                _ => {}
            }
        }
        Ok(())
    }
}
