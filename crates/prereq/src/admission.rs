//! A validating admission webhook. An operator hands it to [`Operator::webhook`](crate::Operator::webhook).

mod certificate;
mod review;

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    sync::Arc,
};

use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use prereq_core::Digest;
use tokio_rustls::TlsAcceptor;

pub use self::review::{Answer, Review};
use crate::http::{Response, SLOW, response, serve, text};
pub use crate::{
    engine::{Cached, Inspection},
    live::Inspector,
};

/// A review holds two revisions of an object, and the API server accepts up to 3 MiB for each.
const BODY_LIMIT: usize = 7 << 20;
const SHORTEST_TOKEN: usize = 16;

/// Why a webhook cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read, or does not hold what it should. Its content is never quoted.
    #[error("{}: {fault}", .path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        fault: String,
    },
}

impl Error {
    fn in_file(path: &Path, fault: impl std::fmt::Display) -> Self {
        Self::File { path: path.to_owned(), fault: fault.to_string() }
    }
}

/// A TLS server that answers reviews at `/validate/<token>`, and nowhere else.
///
/// Its answers tell what exists in the cluster, and managed clusters send no client certificate, so the token
/// is what proves that a request comes from the API server. Put it in the webhook configuration's path.
///
/// The three files are read again when they change, so that a mounted Secret can be rotated.
#[derive(Clone)]
pub struct Webhook {
    listener: Arc<TcpListener>,
    tls: TlsAcceptor,
    token: Arc<certificate::Reloaded<Digest>>,
}

impl Webhook {
    /// `certificate` is a chain and `key` its private key, both in PEM. `token` holds at least 16 letters,
    /// digits or dashes.
    pub fn new(listener: TcpListener, certificate: &Path, key: &Path, token: &Path) -> Result<Self, Error> {
        let token = token.to_owned();
        Ok(Self {
            listener: Arc::new(listener),
            tls: certificate::acceptor(certificate, key)?,
            token: Arc::new(certificate::Reloaded::new(move || read_token(&token))?),
        })
    }

    /// Answers each review with `admit`, until it is dropped.
    pub async fn serve<F: Future<Output = Answer> + Send + 'static>(
        self,
        admit: impl Fn(Review) -> F + Clone + Send + Sync + 'static,
    ) {
        let Self { listener, tls, token } = self;
        let handle = move |request: Request<Incoming>| {
            // Comparing digests takes no time that depends on the token.
            let given = request
                .uri()
                .path()
                .strip_prefix("/validate/")
                .map(|given| Digest::of_bytes(given.as_bytes()));
            let (is_known, admit) = (given == Some(token.current()), admit.clone());
            async move {
                if is_known { answer(request, admit).await } else { text(StatusCode::NOT_FOUND, "not found") }
            }
        };
        serve(listener, Some(tls), handle).await;
    }
}

fn read_token(path: &Path) -> Result<Digest, Error> {
    let text = std::fs::read_to_string(path).map_err(|error| Error::in_file(path, error))?;
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    {
        return Err(Error::in_file(
            path,
            format_args!("a token is at least {SHORTEST_TOKEN} letters, digits or dashes"),
        ));
    }
    Ok(Digest::of_bytes(token.as_bytes()))
}

async fn answer<F: Future<Output = Answer>>(
    request: Request<Incoming>,
    admit: impl Fn(Review) -> F,
) -> Response {
    if request.method() != Method::POST {
        return text(StatusCode::METHOD_NOT_ALLOWED, "a review is sent with POST");
    }
    let too_large = || text(StatusCode::PAYLOAD_TOO_LARGE, "a review may have up to 7 MiB");
    if request.body().size_hint().lower() > BODY_LIMIT as u64 {
        return too_large();
    }
    let body = match tokio::time::timeout(SLOW, Limited::new(request.into_body(), BODY_LIMIT).collect()).await
    {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(_)) => return too_large(),
        Err(_) => return text(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time"),
    };
    let Some((uid, review)) = Review::parse(&body) else {
        return text(StatusCode::BAD_REQUEST, "the body is not an AdmissionReview of admission.k8s.io/v1");
    };
    response(StatusCode::OK, "application/json", admit(review).await.into_json(&uid).to_string())
}
