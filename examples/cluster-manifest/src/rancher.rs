//! A client for the few calls of Rancher's API that the operator makes.
//!
//! No error quotes a URL, a request or an answer, since any of them can hold a token or the password.

mod transport;

use std::{path::Path, sync::Arc};

use bytes::Bytes;
use http::{HeaderValue, StatusCode};
use k8s_openapi::api::core::v1::Secret;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prereq::SecretValue;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

pub use self::transport::SetupError;
use self::transport::Transport;

/// The bundle's Secret holds the manifest twice, and a Secret holds 1 MiB.
const MANIFEST_LIMIT: usize = 256 * 1024;
const JSON_LIMIT: usize = 1024 * 1024;
const ID_LIMIT: usize = 253;
/// The namespace, name and key of each place where a cluster may keep its CA, in order.
const CA_SOURCES: [(&str, &str, &str); 2] =
    [("cattle-system", "tls-ca", "cacerts.pem"), ("verrazzano-system", "verrazzano-tls", "ca.crt")];
/// What is escaped so that an ID, a name or a token stays within its path segment or query value.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Connection(String),
    #[error("status {}", .0.as_u16())]
    Status(StatusCode),
    #[error("the answer is larger than {} KiB", .0 / 1024)]
    TooLarge(usize),
    #[error("the answer has no usable {0}")]
    Lacks(&'static str),
    #[error("the {0} cannot be sent")]
    Unsendable(&'static str),
    #[error("the cluster is no longer active")]
    NotActive,
    #[error("{0}: {1}")]
    During(&'static str, Box<Self>),
}

impl Error {
    fn during(step: &'static str) -> impl FnOnce(Self) -> Self {
        move |error| Self::During(step, Box::new(error))
    }
}

type Result<T> = std::result::Result<T, Error>;

/// The way to one Rancher, and the login that all calls share.
pub struct Client {
    transport: Transport,
    /// A password, and the `Authorization` header that it was last exchanged for.
    login: Mutex<Option<(SecretValue, HeaderValue)>>,
}

impl Client {
    /// Trusts only the CAs in `ca_file` if there is one, and otherwise the system's. It makes no connection.
    pub fn new(url: &str, ca_file: Option<&Path>) -> std::result::Result<Self, SetupError> {
        Ok(Self { transport: Transport::new(url, ca_file)?, login: Mutex::default() })
    }

    pub(crate) fn session(self: Arc<Self>, password: SecretValue) -> Session {
        Session { client: self, password }
    }
}

/// Calls as the admin. It logs in when it has to.
pub(crate) struct Session {
    client: Arc<Client>,
    password: SecretValue,
}

impl Session {
    /// Gives the ID of the cluster of this name, which is created unless Rancher has it.
    pub(crate) async fn import(self, name: String) -> Result<String> {
        let cluster = match self.json("/v3/cluster", Some(json!({"type": "cluster", "name": name}))).await {
            Err(Error::Status(StatusCode::UNPROCESSABLE_ENTITY)) => {
                let found = self.json::<Value>(&format!("/v3/clusters?name={}", escaped(&name)), None).await;
                found.map_err(Error::during("lookup by name"))?["data"][0].clone()
            }
            created => created?,
        };
        text(&cluster["id"]).filter(|id| id.len() <= ID_LIMIT).ok_or(Error::Lacks("cluster ID"))
    }

    /// The YAML that installs Rancher's agent in a cluster.
    pub(crate) async fn manifest(self, id: String) -> Result<String> {
        let token = self.registration_token(&id).await?;
        let path = format!("/v3/import/{}_{}.yaml", escaped(&token), escaped(&id));
        String::from_utf8(self.call(&path, None, MANIFEST_LIMIT).await?.into())
            .map_err(|_| Error::Lacks("text"))
    }

    /// A new cluster is `active` for a moment before its agent has connected.
    pub(crate) async fn check_active(self, id: String) -> Result<bool> {
        let cluster: Value = self.json(&format!("/v3/clusters/{}", segment(&id)?), None).await?;
        Ok(cluster["state"] == "active" && text(&cluster["agentImage"]).is_some())
    }

    /// The cluster's private CA, if it has one.
    pub(crate) async fn ca(self, id: String) -> Result<Option<Vec<u8>>> {
        for (namespace, name, key) in CA_SOURCES {
            let path =
                format!("/k8s/clusters/{}/api/v1/namespaces/{namespace}/secrets/{name}", segment(&id)?);
            let secret = match self.json::<Secret>(&path, None).await {
                Err(Error::Status(StatusCode::NOT_FOUND)) => continue,
                answer => answer?,
            };
            if let Some(ca) = secret.data.unwrap_or_default().remove(key).filter(|ca| !ca.0.is_empty()) {
                return Ok(Some(ca.0));
            }
        }
        // A proxy in front of a Rancher that is down can answer 404 to everything.
        if self.check_active(id).await? { Ok(None) } else { Err(Error::NotActive) }
    }

    async fn registration_token(&self, id: &str) -> Result<String> {
        let path = "/v3/clusterregistrationtoken";
        let find_or_create = async {
            let listed: Value =
                self.json(&format!("{path}?state=active&clusterId={}", escaped(id)), None).await?;
            let mut all = listed["data"].as_array().into_iter().flatten();
            let token = match all.find(|token| token["clusterId"] == id && token["state"] == "active") {
                Some(token) => token.clone(),
                None => {
                    self.json(path, Some(json!({"type": "clusterRegistrationToken", "clusterId": id})))
                        .await?
                }
            };
            text(&token["token"]).ok_or(Error::Lacks("token"))
        };
        find_or_create.await.map_err(|error| match error {
            Error::During(..) => error,
            _ => Error::during("registration token")(error),
        })
    }

    async fn json<T: DeserializeOwned>(&self, path: &str, body: Option<Value>) -> Result<T> {
        decode(&self.call(path, body.as_ref(), JSON_LIMIT).await?)
    }

    /// A token that has expired or was revoked is replaced, once.
    async fn call(&self, path: &str, body: Option<&Value>, limit: usize) -> Result<Bytes> {
        let transport = &self.client.transport;
        let bearer = self.bearer(None).await?;
        match transport.send(path, Some(&bearer), body, limit).await {
            Err(Error::Status(StatusCode::UNAUTHORIZED)) => {
                transport.send(path, Some(&self.bearer(Some(&bearer)).await?), body, limit).await
            }
            answer => answer,
        }
    }

    /// The lock is held while logging in, so that calls which start together share one token.
    async fn bearer(&self, refused: Option<&HeaderValue>) -> Result<HeaderValue> {
        let mut login = self.client.login.lock().await;
        login.take_if(|(password, bearer)| *password != self.password || Some(&*bearer) == refused);
        if let Some((_, bearer)) = &*login {
            return Ok(bearer.clone());
        }
        let bearer = self.log_in().await.map_err(Error::during("login"))?;
        *login = Some((self.password.clone(), bearer.clone()));
        Ok(bearer)
    }

    async fn log_in(&self) -> Result<HeaderValue> {
        let password = str::from_utf8(self.password.expose()).map_err(|_| Error::Unsendable("password"))?;
        let (path, body) = (
            "/v3-public/localProviders/local?action=login",
            json!({"Username": "admin", "Password": password}),
        );
        let answer: Value = decode(&self.client.transport.send(path, None, Some(&body), JSON_LIMIT).await?)?;
        let bearer = text(&answer["token"]).and_then(|token| format!("Bearer {token}").try_into().ok());
        let mut bearer: HeaderValue = bearer.ok_or(Error::Lacks("token"))?;
        bearer.set_sensitive(true);
        Ok(bearer)
    }
}

fn decode<T: DeserializeOwned>(answer: &[u8]) -> Result<T> {
    serde_json::from_slice(answer).map_err(|_| Error::Lacks("JSON"))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// No escaping keeps a server from taking these two for a step along the path.
fn segment(id: &str) -> Result<String> {
    if matches!(id, "." | "..") { Err(Error::Unsendable("cluster ID")) } else { Ok(escaped(id)) }
}
