//! The Leases of an election, as this replica has seen them.
//!
//! A Lease has run out when it has not changed for its duration by our own clock. Its timestamps are never
//! trusted, since they come from another machine's.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use http::Method;
use serde_json::{Value, json};

use super::{
    refusal::Refusal,
    server::{Call, JSON, Server, parse, segment},
};
use crate::{Election, engine::Shard};

const OPERATOR_LABEL: &str = "prereq/operator";
/// The number of shards, which all who lead at one time must agree on.
const SHARDS_LABEL: &str = "prereq/shards";
const MEMBER_LABEL: &str = "prereq/member";

/// What a Lease stands for.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Shard(Shard),
    /// This replica is alive, and wants its share of the shards.
    Member,
}

pub(super) struct Leases {
    server: Arc<Server>,
    election: Election,
    identity: String,
    /// Differs between replicas, and is fit for a name.
    suffix: String,
    seen: BTreeMap<String, Seen>,
    is_current: bool,
}

struct Seen {
    lease: Value,
    since: Instant,
    /// Somebody has deleted it. Its holder may not know that yet.
    is_gone: bool,
}

impl Seen {
    fn label(&self, name: &str) -> Option<&str> {
        self.lease["metadata"]["labels"][name].as_str()
    }

    fn holder(&self) -> Option<&str> {
        self.lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
    }

    fn is_live(&self) -> bool {
        let seconds = self.lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or_default();
        self.holder().is_some() && self.since.elapsed() < Duration::from_secs(seconds)
    }
}

impl Leases {
    pub(super) fn new(server: Arc<Server>, election: &Election) -> Self {
        let suffix = format!("{:012x}", fastrand::u64(..1 << 48));
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| server.manager.to_string());
        let identity = format!("{host}_{suffix}");
        tracing::info!(identity, namespace = %election.namespace, shards = election.shards, "joining the election");
        Self {
            server,
            election: election.clone(),
            identity,
            suffix,
            seen: BTreeMap::new(),
            is_current: false,
        }
    }

    pub(super) fn identity(&self) -> &str {
        &self.identity
    }

    /// Whether the latest list succeeded.
    pub(super) fn is_current(&self) -> bool {
        self.is_current
    }

    fn name(&self, role: Role) -> String {
        let operator = &self.server.manager;
        match (role, self.election.shards) {
            (Role::Member, _) => format!("{operator}-member-{}", self.suffix),
            (Role::Shard(_), 1) => operator.to_string(),
            (Role::Shard(shard), shards) => format!("{operator}-{}-of-{shards}", shard + 1),
        }
    }

    fn stored(&self, role: Role) -> Option<&Seen> {
        self.seen.get(&self.name(role)).filter(|seen| !seen.is_gone)
    }

    fn of_operator(&self) -> impl Iterator<Item = &Seen> {
        self.seen.values().filter(|seen| seen.label(OPERATOR_LABEL) == Some(&self.server.manager))
    }

    fn counts_like_us(&self, seen: &Seen) -> bool {
        seen.label(SHARDS_LABEL) == Some(&self.election.shards.to_string())
    }

    pub(super) fn is_mine(&self, role: Role) -> bool {
        self.stored(role).and_then(Seen::holder) == Some(&self.identity)
    }

    pub(super) fn is_free(&self, role: Role) -> bool {
        self.seen
            .get(&self.name(role))
            .is_none_or(|seen| !seen.is_live() || seen.holder() == Some(&self.identity))
    }

    /// Whether some replica leads with another number of shards, which overlap ours.
    pub(super) fn has_rival(&self) -> bool {
        self.of_operator()
            .any(|seen| seen.is_live() && seen.label(MEMBER_LABEL).is_none() && !self.counts_like_us(seen))
    }

    /// The identities of the live replicas, oldest first, so that one too many displaces nobody.
    pub(super) fn members(&self) -> Vec<&str> {
        let is_member =
            |seen: &&Seen| seen.label(MEMBER_LABEL).is_some() && !seen.is_gone && self.counts_like_us(seen);
        let mut members: Vec<&Seen> =
            self.of_operator().filter(is_member).filter(|seen| seen.is_live()).collect();
        members.sort_by_key(|seen| seen.lease["metadata"]["creationTimestamp"].as_str());
        members.into_iter().filter_map(Seen::holder).collect()
    }

    /// Lists without a selector, so that a Lease of our name which another program holds is respected.
    pub(super) async fn list(&mut self) {
        let listed = self.call("list", Method::GET, "", None).await;
        self.is_current = listed.is_some();
        let Some(mut listed) = listed else { return };
        self.seen.values_mut().for_each(|seen| seen.is_gone = true);
        for lease in listed["items"].as_array_mut().map(std::mem::take).unwrap_or_default() {
            let name = lease["metadata"]["name"].as_str().unwrap_or_default().to_owned();
            let unchanged = self.seen.get(&name).filter(|seen| seen.lease == lease);
            let since = unchanged.map_or_else(Instant::now, |seen| seen.since);
            self.seen.insert(name, Seen { lease, since, is_gone: false });
        }
        self.seen.retain(|_, seen| !seen.is_gone || seen.is_live());
    }

    /// Claims or renews a Lease, unless it has changed since the list. Returns whether that succeeded.
    pub(super) async fn hold(&self, role: Role) -> bool {
        let (name, stored) = (self.name(role), self.stored(role));
        let mut lease = stored.map_or_else(|| json!({"metadata": {"name": name}}), |seen| seen.lease.clone());
        let labels = &mut lease["metadata"]["labels"];
        labels[OPERATOR_LABEL] = self.server.manager.as_str().into();
        labels[SHARDS_LABEL] = self.election.shards.to_string().into();
        if matches!(role, Role::Member) {
            labels[MEMBER_LABEL] = "true".into();
        }
        let (spec, now) = (&mut lease["spec"], format!("{:.6}", jiff::Timestamp::now()));
        if !self.is_mine(role) {
            spec["holderIdentity"] = self.identity.as_str().into();
            spec["acquireTime"] = now.as_str().into();
            spec["leaseTransitions"] = spec["leaseTransitions"].as_u64().map_or(0, |count| count + 1).into();
        }
        spec["renewTime"] = now.into();
        spec["leaseDurationSeconds"] = self.election.duration.as_secs().into();
        let answer = match stored {
            Some(_) => self.call("update", Method::PUT, &name, Some(lease)).await,
            None => self.call("create", Method::POST, "", Some(lease)).await,
        };
        answer.is_some()
    }

    pub(super) async fn release(&self, role: Role) {
        let Some(mut lease) = self.stored(role).map(|seen| seen.lease.clone()) else { return };
        lease["spec"]["holderIdentity"] = "".into();
        self.call("update", Method::PUT, &self.name(role), Some(lease)).await;
    }

    pub(super) async fn delete(&self, role: Role) {
        if let Some(seen) = self.stored(role) {
            self.delete_unchanged(seen).await;
        }
    }

    pub(super) async fn delete_dead_members(&self) {
        let is_dead = |seen: &&Seen| !seen.is_live() && seen.holder() != Some(&self.identity);
        let dead = self.of_operator().filter(|seen| seen.label(MEMBER_LABEL).is_some()).filter(is_dead);
        futures::future::join_all(dead.map(|seen| self.delete_unchanged(seen))).await;
    }

    async fn delete_unchanged(&self, seen: &Seen) {
        let metadata = &seen.lease["metadata"];
        let options = json!({"preconditions": {"resourceVersion": metadata["resourceVersion"]}});
        self.call("delete", Method::DELETE, metadata["name"].as_str().unwrap_or_default(), Some(options))
            .await;
    }

    /// A request that hangs is given up in time for another attempt within the term.
    async fn call(&self, verb: &str, method: Method, name: &str, body: Option<Value>) -> Option<Value> {
        let namespace = &self.election.namespace;
        let uri = format!(
            "/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}",
            segment(namespace),
            segment(name)
        );
        let uri = uri.trim_end_matches('/').to_owned();
        let call = Call { method, uri, accept: JSON, body: body.map(|body| (JSON, body.to_string())) };
        let answer = tokio::time::timeout(self.election.reign() / 2, self.server.call(call)).await;
        match answer.unwrap_or(Err(Refusal::Silence)).and_then(|body| parse(&body)) {
            Ok(answer) => return Some(answer),
            // Another replica was quicker.
            Err(refusal)
                if refusal.code() == Some(409) || (verb == "delete" && refusal.code() == Some(404)) => {}
            Err(refusal) => {
                let cause =
                    refusal.unknown(&format!("{verb} leases.coordination.k8s.io in namespace {namespace}"));
                tracing::warn!(%cause, "the election is hindered");
            }
        }
        None
    }
}
