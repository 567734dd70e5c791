//! A small HTTP server, with limits on what a slow or greedy client can hold.

use std::{convert::Infallible, net::TcpListener, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Request, StatusCode, header};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

pub(crate) type Response = http::Response<Full<Bytes>>;

/// Connections beyond this wait in the kernel.
const CONNECTIONS: usize = 512;
/// How long a client may take over the handshake, or over a body.
pub(crate) const SLOW: Duration = Duration::from_secs(10);
/// How long a connection may wait for its next request. It outlasts the 90 seconds after which the API server
/// closes an idle one, so that a request never crosses our closing.
const IDLE: Duration = Duration::from_secs(100);

pub(crate) fn response(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn text(status: StatusCode, line: &str) -> Response {
    response(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

/// Answers requests until it is dropped, which also ends its connections.
pub(crate) async fn serve<F: Future<Output = Response> + Send + 'static>(
    listener: Arc<TcpListener>,
    tls: Option<TlsAcceptor>,
    handle: impl Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
) {
    let listener = listener.set_nonblocking(true).and_then(|()| listener.try_clone());
    let listener =
        listener.and_then(tokio::net::TcpListener::from_std).expect("a bound socket can be polled");
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= CONNECTIONS {
            connections.join_next().await;
        }
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                // It is usually out of descriptors, and would be again at once.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        drop(stream.set_nodelay(true));
        let (tls, handle) = (tls.clone(), handle.clone());
        connections.spawn(async move {
            let Some(tls) = tls else { return converse(stream, handle).await };
            match tokio::time::timeout(SLOW, tls.accept(stream)).await {
                Ok(Ok(stream)) => converse(stream, handle).await,
                Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
                Err(_) => {}
            }
        });
    }
}

async fn converse<F: Future<Output = Response>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handle: impl Fn(Request<Incoming>) -> F,
) {
    let service = service_fn(move |request| futures::FutureExt::map(handle(request), Ok::<_, Infallible>));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(64 << 10);
    drop(builder.serve_connection(TokioIo::new(stream), service).await);
}
