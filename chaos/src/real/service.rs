//! The Rancher of one history, on loopback.

use std::{
    io,
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, task::JoinSet};

use crate::subject::{CANARY, rancher_answer};

pub struct Service {
    pub url: String,
    is_down: Arc<AtomicBool>,
    _server: JoinSet<()>,
}

impl Service {
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (url, is_down) = (format!("http://{}", listener.local_addr()?), Arc::new(AtomicBool::new(false)));
        let state = Arc::clone(&is_down);
        let answer = service_fn(move |request: Request<Incoming>| {
            let (code, body) = if state.load(Ordering::Relaxed) {
                (503, format!("cannot serve the holder of {CANARY}-token"))
            } else {
                (200, rancher_answer(request.uri().path()))
            };
            std::future::ready(Response::builder().status(code).body(Full::<Bytes>::from(body)))
        });
        let mut server = JoinSet::new();
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections
                    .spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), answer.clone()));
            }
        });
        Ok(Self { url, is_down, _server: server })
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::Relaxed);
    }
}
