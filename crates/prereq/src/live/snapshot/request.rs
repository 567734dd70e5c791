//! Makes the requests of one round.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashSet;
use prereq_core::{Cause, GroupKind, Object};

use super::store::Read;
use crate::{
    engine::backoff,
    kind::Api,
    live::{
        jittered,
        refusal::Refusal,
        server::{Call, JSON, METADATA, METADATA_LIST, Server, object_path, text},
    },
};

/// How often a request is repeated while the server is throttling, or has expired a list between two pages.
const RETRIES: u32 = 6;

pub(super) struct Requester {
    server: Server,
    /// Kinds for which a request got no answer. Each further one could cost a whole deadline.
    silent: Mutex<HashSet<GroupKind>>,
}

impl Requester {
    pub(super) fn new(server: Server) -> Self {
        Self { server, silent: Mutex::default() }
    }

    pub(super) async fn answer(&self, api: &Api, request: &Read) -> Result<Vec<Arc<Object>>, Cause> {
        let silent = || self.silent.lock().unwrap_or_else(PoisonError::into_inner);
        let mut failures = 0;
        let refusal = loop {
            if silent().contains(&api.kind) {
                break Refusal::Silence;
            }
            match self.attempt(api, request).await {
                Ok(objects) => return Ok(objects),
                Err(refusal) if refusal.code() == Some(404) => return Ok(Vec::new()),
                Err(refusal) if matches!(refusal.code(), Some(410 | 429)) && failures < RETRIES => {
                    failures += 1;
                }
                Err(refusal) => break refusal,
            }
            tokio::time::sleep(jittered(backoff(failures))).await;
        };
        if matches!(refusal, Refusal::Silence) {
            silent().insert(api.kind.clone());
        }
        Err(match request {
            Read::List(namespace) => refusal.cause("list", api, namespace.as_deref()),
            Read::KeysIn(namespace, _) => refusal.cause("list", api, Some(namespace)),
            Read::Object(id) | Read::Keys(id) => refusal.cause("get", api, id.namespace()),
        })
    }

    async fn attempt(&self, api: &Api, request: &Read) -> Result<Vec<Arc<Object>>, Refusal> {
        let is_secret = api.kind == GroupKind::SECRET;
        let (id, accept) = match request {
            Read::List(namespace) => {
                let fields = if api.kind == GroupKind::EVENT { "type=Warning" } else { "" };
                let accept = if is_secret { METADATA_LIST } else { JSON };
                let listed =
                    self.server.list_as(api, namespace.as_deref(), accept, ("fieldSelector", fields));
                return Ok(listed.await?.0);
            }
            Read::KeysIn(namespace, fields) => {
                return Ok(self
                    .server
                    .list_as(api, Some(namespace), JSON, ("fieldSelector", fields))
                    .await?
                    .0);
            }
            Read::Object(id) if is_secret => (id, METADATA),
            Read::Object(id) | Read::Keys(id) => (id, JSON),
        };
        let body = self.server.call(Call { accept, ..Call::get(object_path(api, id)) }).await?;
        Ok(vec![self.server.object(api, text(&body)?)?])
    }
}
