//! Passing on the events of one watch.

use super::{
    Fault,
    forward::{Body, Severed, status},
    state::{Hit, Shared},
};
use bytes::{Bytes, BytesMut};
use futures::{StreamExt, stream::FuturesUnordered};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::json;
use tokio::sync::mpsc;

pub(super) struct Relay {
    shared: Shared,
    id: u64,
    upstream: kube::client::Body,
    /// How the server's side ended, once it has.
    ending: Option<Result<(), Severed>>,
    /// Bytes read and not yet passed on. Reading goes on in a stall, or the server would drop the watch.
    pending: BytesMut,
    new_hits: mpsc::UnboundedReceiver<Hit>,
    hits: Vec<Hit>,
    expired: bool,
}

impl Relay {
    pub(super) fn body(
        shared: Shared,
        id: u64,
        upstream: kube::client::Body,
        new_hits: mpsc::UnboundedReceiver<Hit>,
    ) -> Body {
        let (pending, hits) = (BytesMut::new(), Vec::new());
        let relay = Self { shared, id, upstream, ending: None, pending, new_hits, hits, expired: false };
        let frames = futures::stream::unfold(relay, |mut relay| async {
            let bytes = relay.next().await?;
            Some((bytes.map(Frame::data), relay))
        });
        StreamBody::new(frames).boxed_unsync()
    }

    async fn next(&mut self) -> Option<Result<Bytes, Severed>> {
        while !self.expired {
            self.hits.extend(std::iter::from_fn(|| self.new_hits.try_recv().ok()));
            self.hits.retain(|hit| !(hit.fault == Fault::StallWatch && hit.is_released()));
            for hit in &self.hits {
                match hit.fault {
                    Fault::CutWatch => return Some(Err(Severed)),
                    Fault::ExpireWatch => return Some(Ok(self.expire())),
                    Fault::HideEvents if hit.is_released() => return Some(Ok(self.expire())),
                    Fault::HideEvents => self.pending.clear(),
                    _ => {}
                }
            }
            if self.hits.is_empty() {
                // Whole lines only, so that an expiry never lands in the middle of an event.
                if let Some(newline) = self.pending.iter().rposition(|&byte| byte == b'\n') {
                    return Some(Ok(self.pending.split_to(newline + 1).freeze()));
                }
                if let Some(ending) = self.ending {
                    return ending.err().map(Err);
                }
            }
            self.wait_for_news().await;
        }
        None
    }

    async fn wait_for_news(&mut self) {
        let mut releases: FuturesUnordered<_> = self.hits.iter().map(Hit::released).collect();
        tokio::select! {
            Some(hit) = self.new_hits.recv() => {
                drop(releases);
                self.hits.push(hit);
            }
            Some(()) = releases.next() => {}
            frame = self.upstream.frame(), if self.ending.is_none() => match frame {
                Some(Ok(frame)) => self.pending.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Some(Err(_)) => self.ending = Some(Err(Severed)),
                None => self.ending = Some(Ok(())),
            },
        }
    }

    fn expire(&mut self) -> Bytes {
        self.expired = true;
        format!("{}\n", json!({ "type": "ERROR", "object": status(410, "too old resource version") })).into()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.update(|state| state.close_watch(self.id));
    }
}
