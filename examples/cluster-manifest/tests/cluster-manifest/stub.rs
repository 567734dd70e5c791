//! A Rancher on loopback that can fail, hang and recover. Its errors quote the request, secrets included.

use std::{collections::BTreeMap, io, net::Ipv4Addr, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpSocket,
    sync::watch,
};
use tokio_rustls::TlsAcceptor;

/// Every value that must never be shown starts with this.
pub const CANARY: &str = "canary";
pub const PASSWORD: &str = "canary-password";
pub const REGISTRATION_TOKEN: &str = "canary-registration";
pub const PART: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: cattle-credentials}\n\
    stringData: {token: canary-agent}\n";
pub const CA: &str = "canary-private-ca";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Login,
    Import,
    Lookup,
    ListTokens,
    CreateToken,
    Manifest,
    State,
    Ca,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    Answer(u16, String),
    /// Until the fault is taken away.
    Hang,
    Disconnect,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: String,
    pub state: &'static str,
    pub agent_image: &'static str,
    pub part: String,
    /// Each `NAMESPACE/NAME` with a key and its value.
    pub secrets: BTreeMap<&'static str, (&'static str, &'static str)>,
    pub has_token: bool,
}

impl Cluster {
    /// One that is active, and has a private CA.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            state: "active",
            agent_image: "agent:1",
            part: PART.to_owned(),
            secrets: BTreeMap::from([("cattle-system/tls-ca", ("cacerts.pem", CA))]),
            has_token: false,
        }
    }
}

#[derive(Debug, Default)]
pub struct Rancher {
    pub password: String,
    /// The login tokens that are still good.
    pub sessions: Vec<String>,
    /// By ID.
    pub clusters: BTreeMap<String, Cluster>,
    /// Each strikes one step or all, and one cluster's ID or all.
    pub faults: Vec<(Option<Step>, Option<&'static str>, Fault)>,
    pub calls: Vec<Step>,
}

/// A step, the ID or name of the cluster that it is about, and what else its path or body names.
struct Call(Step, String, String);

fn route(method: &str, uri: &http::Uri, body: &Value) -> Option<Call> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let query = |name: &str| uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)).map(decode);
    let about = |step, cluster: Option<String>| Some(Call(step, cluster?, String::new()));
    match (method, &*uri.path().split('/').skip(1).collect::<Vec<_>>()) {
        ("POST", ["v3-public", "localProviders", "local"])
            if query("action=")? == "login" && body["Username"] == "admin" =>
        {
            Some(Call(Step::Login, String::new(), text(&body["Password"])?))
        }
        ("POST", ["v3", "cluster"]) if body["type"] == "cluster" => about(Step::Import, text(&body["name"])),
        ("GET", ["v3", "clusters"]) => about(Step::Lookup, query("name=")),
        ("GET", ["v3", "clusterregistrationtoken"]) if query("state=")? == "active" => {
            about(Step::ListTokens, query("clusterId="))
        }
        ("POST", ["v3", "clusterregistrationtoken"]) if body["type"] == "clusterRegistrationToken" => {
            about(Step::CreateToken, text(&body["clusterId"]))
        }
        ("GET", ["v3", "import", file]) => {
            let id = file.strip_prefix(REGISTRATION_TOKEN)?.strip_prefix('_')?.strip_suffix(".yaml");
            about(Step::Manifest, id.map(decode))
        }
        ("GET", ["v3", "clusters", id]) => about(Step::State, Some(decode(id))),
        ("GET", ["k8s", "clusters", id, "api", "v1", "namespaces", namespace, "secrets", name]) => {
            Some(Call(Step::Ca, decode(id), format!("{namespace}/{name}")))
        }
        _ => None,
    }
}

impl Rancher {
    pub fn count(&self, step: Step) -> usize {
        self.calls.iter().filter(|call| **call == step).count()
    }

    pub fn cluster(&mut self, id: &str) -> &mut Cluster {
        self.clusters.get_mut(id).expect("Rancher has the cluster")
    }

    fn fault(&self, Call(step, cluster, _): &Call) -> Option<Fault> {
        let mut faults = self.faults.iter();
        let strikes =
            faults.find(|(at, id, _)| at.is_none_or(|at| at == *step) && id.is_none_or(|id| id == cluster));
        strikes.map(|(_, _, fault)| fault.clone())
    }

    fn answer(&mut self, Call(step, subject, detail): &Call, bearer: &str) -> Result<(u16, String), u16> {
        if *step == Step::Login && *detail == self.password {
            let token = format!("{CANARY}-session-{}", self.calls.len());
            self.sessions.push(format!("Bearer {token}"));
            return Ok((201, json!({"token": token}).to_string()));
        }
        if !self.sessions.iter().any(|session| session == bearer) {
            return Err(401);
        }
        let named =
            self.clusters.iter().find(|(_, cluster)| cluster.name == *subject).map(|(id, _)| id.clone());
        let token = json!({"clusterId": subject, "state": "active", "token": REGISTRATION_TOKEN});
        let (code, body) = match (step, self.clusters.get_mut(subject)) {
            (Step::Import, _) if named.is_some() => return Err(422),
            (Step::Import, _) => {
                let id = format!("c-{}", self.clusters.len() + 1);
                self.clusters.insert(id.clone(), Cluster::named(subject));
                (201, json!({"id": id}))
            }
            (Step::Lookup, _) => (200, json!({"data": Vec::from_iter(named.map(|id| json!({"id": id})))})),
            (Step::ListTokens, Some(cluster)) => {
                let stale = json!({"clusterId": subject, "state": "removing", "token": "stale"});
                let foreign = json!({"clusterId": "c-other", "state": "active", "token": "foreign"});
                let all = [stale, foreign].into_iter().chain(cluster.has_token.then_some(token));
                (200, json!({"data": all.collect::<Vec<_>>()}))
            }
            (Step::CreateToken, Some(cluster)) => {
                cluster.has_token = true;
                (201, token)
            }
            (Step::Manifest, Some(cluster)) => return Ok((200, cluster.part.clone())),
            (Step::State, Some(cluster)) => {
                (200, json!({"state": cluster.state, "agentImage": cluster.agent_image}))
            }
            (Step::Ca, Some(cluster)) => {
                let (key, value) = cluster.secrets.get(detail.as_str()).ok_or(404_u16)?;
                (
                    200,
                    json!({"apiVersion": "v1", "kind": "Secret", "data": {*key: BASE64_STANDARD.encode(value)}}),
                )
            }
            _ => return Err(404),
        };
        Ok((code, body.to_string()))
    }
}

pub struct Stub {
    pub port: u16,
    /// Until it listens, it keeps the port and refuses connections.
    socket: Option<TcpSocket>,
    rancher: Arc<watch::Sender<Rancher>>,
}

impl Stub {
    pub fn unreachable() -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let rancher = watch::Sender::new(Rancher { password: PASSWORD.to_owned(), ..Rancher::default() });
        Ok(Self { port: socket.local_addr()?.port(), socket: Some(socket), rancher: Arc::new(rancher) })
    }

    /// Serves until the test's runtime ends.
    pub fn listen(&mut self, tls: Option<TlsAcceptor>) {
        let listener = self.socket.take().expect("it is not listening yet").listen(64).expect("it is bound");
        let rancher = Arc::clone(&self.rancher);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (rancher, tls) = (Arc::clone(&rancher), tls.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => serve(tls.accept(stream).await.ok()?, &rancher).await,
                        None => serve(stream, &rancher).await,
                    }
                });
            }
        });
    }

    pub fn change(&self, change: impl FnOnce(&mut Rancher)) {
        self.rancher.send_modify(change);
    }

    pub fn add(&self, id: &str, cluster: Cluster) {
        self.change(|rancher| drop(rancher.clusters.insert(id.to_owned(), cluster)));
    }

    /// Makes this the only fault, for one step or for all.
    pub fn fail(&self, step: impl Into<Option<Step>>, fault: Fault) {
        self.change(|rancher| rancher.faults = vec![(step.into(), None, fault)]);
    }

    pub fn recover(&self) {
        self.change(|rancher| rancher.faults.clear());
    }

    pub fn calls(&self) -> Vec<Step> {
        self.rancher.borrow().calls.clone()
    }

    pub fn count(&self, step: Step) -> usize {
        self.rancher.borrow().count(step)
    }

    /// Waits for `more` further calls of `step`.
    pub async fn wait_for(&self, more: usize, step: Step) {
        let (goal, mut rancher) = (self.count(step) + more, self.rancher.subscribe());
        let called = rancher.wait_for(|rancher| rancher.count(step) >= goal);
        let is_in_time = tokio::time::timeout(Duration::from_mins(1), called).await.is_ok();
        assert!(is_in_time, "no {more} further calls of {step:?} in {:?}", self.calls());
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, rancher: &watch::Sender<Rancher>) -> Option<()> {
    let service = service_fn(|request| respond(request, rancher));
    http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.ok()
}

async fn respond(
    request: Request<Incoming>,
    rancher: &watch::Sender<Rancher>,
) -> io::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let bearer =
        head.headers.get("authorization").and_then(|header| header.to_str().ok()).unwrap_or_default();
    let mut answer = Err(400);
    if let Some(call) = route(head.method.as_str(), &head.uri, &body) {
        rancher.send_modify(|rancher| rancher.calls.push(call.0));
        let mut changes = rancher.subscribe();
        let released = changes.wait_for(|rancher| rancher.fault(&call) != Some(Fault::Hang)).await;
        let fault = released.map_err(io::Error::other)?.fault(&call);
        match fault {
            Some(Fault::Answer(code, body)) => answer = Ok((code, body)),
            Some(_) => return Err(io::ErrorKind::ConnectionReset.into()),
            None => rancher.send_modify(|rancher| answer = rancher.answer(&call, bearer)),
        }
    }
    let (code, body) = answer.unwrap_or_else(|code| (code, format!("refused {} {bearer} {body}", head.uri)));
    Response::builder()
        .status(code)
        .header("location", "/elsewhere")
        .body(body.into())
        .map_err(io::Error::other)
}

/// An error whose body holds a secret.
pub fn status(code: u16) -> Fault {
    Fault::Answer(code, format!("cannot serve {PASSWORD}"))
}
