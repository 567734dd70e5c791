//! Requests to the API server. Each has a deadline, and each object is reduced as it arrives.
//!
//! kube's typed calls are not used: they log a response that fails to decode, Secrets included, and fail a
//! whole list for one object.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt};
use http::{HeaderMap, Method, Request, Response, header};
use http_body_util::BodyExt;
use kube::{Client, client::Body};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prereq_core::{Cause, GroupKind, Id, Identity, Object, Outline};
use serde::Deserialize;
use smol_str::SmolStr;
use tokio::sync::Semaphore;
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    io::StreamReader,
};

use super::{page, refusal::Refusal};
use crate::{
    engine::{Fetched, Subject},
    kind::Api,
    secret::SecretValues,
};

const DEADLINE: Duration = Duration::from_secs(30);
/// The server ends each watch after this long. One that outlasts it by a deadline is taken for dead.
const WATCH_SECONDS: u64 = 290;
/// The items of a page. It is read as it arrives, so its size costs only the server memory.
const PAGE: &str = "1000";
const LOOKUPS: usize = 8;
const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

pub(super) const JSON: &str = "application/json";
pub(super) const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
pub(super) const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

pub(super) struct Server {
    client: Client,
    deadline: Duration,
    pub(super) manager: SmolStr,
    /// Each request under way has a connection of its own, and hundreds of kinds may be looked up at once.
    pub(super) lookups: Semaphore,
}

pub(super) struct Call {
    pub(super) method: Method,
    pub(super) uri: String,
    pub(super) accept: &'static str,
    pub(super) body: Option<(&'static str, String)>,
}

impl Call {
    pub(super) fn get(uri: String) -> Self {
        Self { method: Method::GET, uri, accept: JSON, body: None }
    }
}

/// The place of a list or an event in the history of its kind.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Marker {
    pub(super) name: String,
    pub(super) resource_version: String,
    r#continue: String,
}

pub(super) fn segment(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, PATH_SEGMENT)
}

pub(super) fn group_path(kind: &GroupKind) -> String {
    if kind.group().is_empty() { "/api".to_owned() } else { format!("/apis/{}", segment(kind.group())) }
}

pub(super) fn collection_path(api: &Api, namespace: Option<&str>) -> String {
    let namespace =
        namespace.map(|namespace| format!("/namespaces/{}", segment(namespace))).unwrap_or_default();
    format!("{}/{}{namespace}/{}", group_path(&api.kind), api.version, api.plural)
}

pub(super) fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
}

pub(super) fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|_| Refusal::Garbled)
}

impl Server {
    pub(super) fn new(client: Client, manager: &str) -> Self {
        Self { client, deadline: DEADLINE, manager: manager.into(), lookups: Semaphore::new(LOOKUPS) }
    }

    /// One that owns no fields, and gives up on a request after `deadline`.
    pub(super) fn reader(client: Client, deadline: Duration) -> Self {
        Self { deadline, ..Self::new(client, "") }
    }

    async fn within_deadline<T>(
        &self,
        request: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        tokio::time::timeout(self.deadline, request).await.map_err(|elapsed| Refusal::silence(&elapsed))?
    }

    async fn send(&self, call: Call) -> Result<Response<Body>, Refusal> {
        let request =
            Request::builder().method(call.method).uri(call.uri).header(header::ACCEPT, call.accept);
        let request = match call.body {
            Some((sort, body)) => request.header(header::CONTENT_TYPE, sort).body(body.into_bytes().into()),
            None => request.body(Body::empty()),
        };
        let request = request.map_err(|error| Refusal::silence(&error))?;
        self.client.send(request).await.map_err(|error| Refusal::silence(&error))
    }

    async fn open(&self, call: Call) -> Result<Body, Refusal> {
        accepted(self.send(call).await?).await
    }

    /// As [`call`](Self::call), and leaves the headers of the answer in `headers`, be it a refusal.
    pub(super) async fn exchange(&self, call: Call, headers: &mut HeaderMap) -> Result<Bytes, Refusal> {
        self.within_deadline(async {
            let mut response = self.send(call).await?;
            *headers = std::mem::take(response.headers_mut());
            read(accepted(response).await?).await
        })
        .await
    }

    pub(super) async fn call(&self, call: Call) -> Result<Bytes, Refusal> {
        self.exchange(call, &mut HeaderMap::new()).await
    }

    /// Opens a watch, and gives its events as lines of JSON.
    pub(super) async fn watch(
        &self,
        path: &str,
        accept: &'static str,
        fields: &str,
        version: &str,
    ) -> Result<impl Stream<Item = Bytes> + use<>, Refusal> {
        let seconds = WATCH_SECONDS.to_string();
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
            ("fieldSelector", fields),
            ("resourceVersion", version),
        ];
        let body =
            self.within_deadline(self.open(Call { accept, ..Call::get(with_query(path, &query)) })).await?;
        let reader = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        // A broken watch ends like any other: it is resumed from the last event.
        Ok(FramedRead::new(reader, AnyDelimiterCodec::new(b"\n".to_vec(), Vec::new()))
            .scan((), |(), line| std::future::ready(line.ok()))
            .take_until(tokio::time::sleep(Duration::from_secs(WATCH_SECONDS) + DEADLINE)))
    }

    pub(super) fn object(&self, api: &Api, json: &str) -> Result<Arc<Object>, Refusal> {
        self.outlined(api, &serde_json::from_str(json).map_err(|_| Refusal::Garbled)?)
    }

    pub(super) fn outlined(&self, api: &Api, outline: &Outline<'_>) -> Result<Arc<Object>, Refusal> {
        let manager = Some(self.manager.as_str()).filter(|manager| !manager.is_empty());
        let identity = Identity { kind: &api.kind, api_version: &api.api_version(), manager };
        Object::from_outline(outline, identity).map(Arc::new).map_err(|_| Refusal::Garbled)
    }

    /// Every object that matches `selector`, and the resource version at which that was so.
    pub(super) async fn list(
        &self,
        api: &Api,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<(Vec<Arc<Object>>, String), Refusal> {
        self.list_as(api, namespace, JSON, ("labelSelector", selector)).await
    }

    /// The same in any form, and with a `filter` of any sort.
    pub(super) async fn list_as(
        &self,
        api: &Api,
        namespace: Option<&str>,
        accept: &'static str,
        filter: (&str, &str),
    ) -> Result<(Vec<Arc<Object>>, String), Refusal> {
        let path = collection_path(api, namespace);
        let (mut objects, mut next) = (Vec::new(), String::new());
        loop {
            let query = [("limit", PAGE), ("continue", &next), filter];
            let call = Call { accept, ..Call::get(with_query(&path, &query)) };
            let mut body = self.within_deadline(self.open(call)).await?.into_data_stream();
            // The deadline is on each chunk, so that a large page on a slow line still gets through.
            let chunks = futures::stream::try_unfold(&mut body, async |body| {
                let chunk =
                    self.within_deadline(body.try_next().map_err(|error| Refusal::silence(&error))).await?;
                Ok(chunk.map(|chunk| (chunk, body)))
            });
            let take = |item: Outline<'_>| self.outlined(api, &item).map(|object| objects.push(object));
            let marker = page::read(std::pin::pin!(chunks), take).await?;
            next = marker.r#continue;
            if next.is_empty() {
                return Ok((objects, marker.resource_version));
            }
        }
    }

    pub(super) async fn fetch(&self, api: &Api, subject: &Subject) -> Result<Fetched, Cause> {
        let (verb, namespace, result) = match subject {
            Subject::Object(id) => ("get", id.namespace(), self.get(api, id).await),
            Subject::Set(query) => {
                let namespace = query.namespace.as_deref();
                let listed = self.list(api, namespace, &query.selector.to_string()).await;
                let matching = |(objects, _): (Vec<Arc<Object>>, _)| Fetched {
                    objects: objects.into_iter().filter(|object| query.matches(object)).collect(),
                    ..Fetched::default()
                };
                ("list", namespace, listed.map(matching))
            }
            Subject::Kind(_) => return Ok(Fetched::default()),
        };
        match result {
            Err(refusal) if refusal.code() == Some(404) => Ok(Fetched::default()),
            other => other.map_err(|refusal| refusal.cause(verb, api, namespace)),
        }
    }

    pub(super) async fn get(&self, api: &Api, id: &Id) -> Result<Fetched, Refusal> {
        let body = self.call(Call::get(object_path(api, id))).await?;
        let json = text(&body)?;
        let values = if api.kind == GroupKind::SECRET {
            SecretValues::parse(id, json)
        } else {
            SecretValues::default()
        };
        Ok(Fetched { objects: vec![self.object(api, json)?], values })
    }
}

pub(super) fn object_path(api: &Api, id: &Id) -> String {
    format!("{}/{}", collection_path(api, id.namespace()), segment(id.name()))
}

pub(super) fn text(body: &[u8]) -> Result<&str, Refusal> {
    str::from_utf8(body).map_err(|_| Refusal::Garbled)
}

async fn accepted(response: Response<Body>) -> Result<Body, Refusal> {
    match response.status() {
        status if status.is_success() => Ok(response.into_body()),
        status => Err(Refusal::from_body(status.as_u16(), &read(response.into_body()).await?)),
    }
}

async fn read(body: Body) -> Result<Bytes, Refusal> {
    body.collect_bytes().await.map_err(|error| Refusal::silence(&error))
}
