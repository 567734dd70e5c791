//! One HTTP exchange with Rancher. It follows no redirect, which could lead the password elsewhere.

use std::{
    fs, iter,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use http::{
    HeaderValue, Request, Uri,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use serde_json::Value;

use super::{Error, Result};

/// Why there is no client. It never repeats the URL.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// The URL is not one to put paths after.
    #[error("the Rancher URL must be like https://HOST[:PORT][/PATH], with no user, query or fragment")]
    Url,
    /// A CA was given, and would have no effect.
    #[error("a CA file needs an https URL for Rancher")]
    CaWithoutTls,
    /// The CA file cannot be read, or holds no certificate.
    #[error("cannot use the CA file {}: {}", .0.display(), .1)]
    Ca(PathBuf, Box<dyn std::error::Error + Send + Sync>),
    /// The system's CAs cannot be loaded.
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
}

pub(super) struct Transport {
    /// With no slash at its end.
    base: String,
    http: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Transport {
    pub(super) fn new(url: &str, ca_file: Option<&Path>) -> std::result::Result<Self, SetupError> {
        let uri: Uri = url.parse().map_err(|_| SetupError::Url)?;
        let is_plain = uri.host().is_some_and(|host| !host.is_empty()) && !url.contains(['@', '?', '#']);
        #[allow(deprecated, reason = "ring is what the Kubernetes client is built on")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let tls = match (uri.scheme_str().filter(|_| is_plain), ca_file) {
            (Some("https"), Some(file)) => {
                tls.with_root_certificates(roots(file).map_err(|why| SetupError::Ca(file.to_owned(), why))?)
            }
            (Some("https"), None) => tls.with_platform_verifier()?,
            (Some("http"), None) => tls.with_root_certificates(RootCertStore::empty()),
            (Some("http"), Some(_)) => return Err(SetupError::CaWithoutTls),
            _ => return Err(SetupError::Url),
        };
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls.with_no_client_auth())
            .https_or_http()
            .enable_http1();
        let http =
            Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector.build());
        Ok(Self { base: url.trim_end_matches('/').to_owned(), http })
    }

    /// A POST if there is a `body`, and otherwise a GET. Gives the body of a success, of `limit` bytes at most.
    pub(super) async fn send(
        &self,
        path: &str,
        bearer: Option<&HeaderValue>,
        body: Option<&Value>,
        limit: usize,
    ) -> Result<Bytes> {
        let url = format!("{}{path}", self.base);
        let mut request = match body {
            Some(_) => Request::post(url).header(CONTENT_TYPE, "application/json"),
            None => Request::get(url),
        };
        request = request.header(ACCEPT, "application/json, */*");
        if let Some(bearer) = bearer {
            request = request.header(AUTHORIZATION, bearer);
        }
        let body = Full::from(body.map(Value::to_string).unwrap_or_default());
        let request = request.body(body).map_err(|_| Error::Unsendable("request"))?;

        let response = self.http.request(request).await.map_err(|error| broken(&error))?;
        if !response.status().is_success() {
            return Err(Error::Status(response.status()));
        }
        match Limited::new(response.into_body(), limit).collect().await {
            Ok(body) => Ok(body.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge(limit)),
            Err(error) => Err(broken(&*error)),
        }
    }
}

fn roots(file: &Path) -> std::result::Result<RootCertStore, Box<dyn std::error::Error + Send + Sync>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&fs::read(file)?) {
        // The error would quote a line, and the file may be a key's.
        roots.add(certificate.map_err(|_| "it is not PEM")?)?;
    }
    if roots.is_empty() { Err("it holds no certificate".into()) } else { Ok(roots) }
}

/// The deepest cause is the one that says what happened.
fn broken(error: &(dyn std::error::Error + 'static)) -> Error {
    let mut text = iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string();
    // rustls tells the time when it refuses an expired certificate, which would rewrite the status for ever.
    text.truncate(text.find(": verification time").unwrap_or(text.len()));
    Error::Connection(text)
}
