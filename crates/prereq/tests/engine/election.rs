//! Several replicas: who writes, and who takes over.

use std::{collections::BTreeSet, time::Duration};

use prereq::{Election, Operator, Running};
use prereq_testkit::{Fault, FaultProxy, Kind, Match, Result};
use serde_json::json;

use crate::{
    rig::{Rig, eventually},
    tasks::{Outside, asking},
    widget::{WIDGET, operator, secret, widget},
};

const LEASE: Kind = Kind::new("coordination.k8s.io/v1", "Lease");
/// Short enough to wait out, and long enough to be renewed on a busy machine.
const SHORT: Duration = Duration::from_secs(6);

struct Replica {
    proxy: FaultProxy,
    running: Running,
}

impl Replica {
    fn start(rig: &Rig) -> Result<Self> {
        let proxy = FaultProxy::start(&rig.identity.config())?;
        Ok(Self { running: rig.operator.clone().start(proxy.client()), proxy })
    }

    async fn leads(&self, shards: usize) {
        eventually(self.running.wait_for(|stats| stats.shards_led == shards && stats.is_settled)).await;
    }

    /// The namespaces of its writes, Events included and Leases not.
    fn wrote_in(&self) -> BTreeSet<String> {
        self.proxy
            .writes()
            .into_iter()
            .filter(|write| write.resource != "leases")
            .map(|write| write.namespace)
            .collect()
    }

    async fn wait_for_rounds(&self, rounds: usize) -> Result {
        let lists = Match::resource("leases").verb(prereq_testkit::Verb::List);
        self.proxy.inject(lists, Fault::Delay(Duration::ZERO)).wait_for_hits(rounds).await
    }
}

async fn electing(operator: Operator, shards: usize) -> Result<Rig> {
    let mut rig = Rig::idle(operator.clone().leader_election(Election::new("").shards(shards))).await?;
    let election = Election::new(&rig.ns).shards(shards).lease_duration(SHORT);
    rig.operator = operator.namespaces([&rig.ns]).leader_election(election);
    Ok(rig)
}

#[tokio::test]
async fn a_warm_standby_writes_nothing_and_takes_over_from_a_crashed_leader() -> Result {
    let rig = electing(operator(), 1).await?;
    let leader = Replica::start(&rig)?;
    leader.leads(1).await;
    let standby = Replica::start(&rig)?;
    rig.apply([widget("settled", json!({})), widget("held", json!({"secret": "tls"}))]).await?;
    rig.ready("settled").await?;
    rig.summary("held", "False", "Secret {ns}/tls not found").await?;
    eventually(standby.running.wait_for(|stats| stats.resources == 2 && stats.is_settled)).await;
    assert_eq!(standby.proxy.writes(), []);

    drop(leader);
    standby.proxy.clear_requests();
    rig.apply(secret("tls", "x")).await?;
    rig.ready("held").await?;
    let requests = standby.proxy.requests(&Match::any());
    assert!(requests.iter().all(|request| !request.name.starts_with("settled")), "{requests:?}");
    assert_eq!(standby.proxy.requests(&Match::resource("widgets").verb(prereq_testkit::Verb::List)), []);
    Ok(())
}

#[tokio::test]
async fn a_leader_that_cannot_renew_stops_before_another_begins() -> Result {
    let outside = Outside::answering(Ok("answer"));
    let rig = electing(asking(outside.task()), 1).await?;
    let old = Replica::start(&rig)?;
    old.leads(1).await;
    let new = Replica::start(&rig)?;
    rig.apply(widget("a", json!({}))).await?;
    rig.ready("a").await?;
    assert_eq!((outside.inputs().len(), new.running.stats().calls), (1, 0));

    // It can still reach everything else, so only its own clock can stop it.
    let _cut = old.proxy.inject(Match::resource("leases"), Fault::Hold);
    new.leads(1).await;
    old.proxy.clear_requests();
    rig.apply(widget("b", json!({}))).await?;
    rig.ready("b").await?;
    let stats = eventually(old.running.wait_for(|stats| stats.resources == 2 && stats.is_settled)).await;
    assert_eq!((old.wrote_in().len(), stats.shards_led, stats.calls), (0, 0, 0));
    Ok(())
}

#[tokio::test]
async fn a_shutdown_releases_the_lease_but_only_after_its_last_write() -> Result {
    let rig = electing(operator(), 1).await?;
    let Replica { proxy, running } = Replica::start(&rig)?;
    let slow = proxy.inject(Match::resource("configmaps").writes(), Fault::Hold);
    rig.apply(widget("a", json!({}))).await?;
    slow.wait_for_hits(1).await?;
    let stopping = tokio::spawn(running.shutdown());
    let renewals = proxy.inject(Match::resource("leases").writes(), Fault::Delay(Duration::ZERO));
    renewals.wait_for_hits(2).await?;
    assert_ne!(rig.get(LEASE, "widgets").await?.unwrap()["spec"]["holderIdentity"], "");
    slow.release();
    stopping.await.unwrap();
    assert_eq!(rig.get(LEASE, "widgets").await?.unwrap()["spec"]["holderIdentity"], "");
    Ok(())
}

#[tokio::test]
async fn replicas_share_out_the_namespaces_and_take_them_back() -> Result {
    let mut rig = electing(operator(), 4).await?;
    let mut namespaces = BTreeSet::new();
    for _ in 0..8 {
        namespaces.insert(rig.cluster.namespace().await?);
    }
    rig.operator = rig.operator.clone().namespaces(&namespaces);
    let everywhere = async |name: &str| -> Result {
        for ns in &namespaces {
            rig.cluster.apply(ns, widget(name, json!({}))).await?;
            rig.cluster.wait_for_condition(WIDGET, ns, name, "Ready", "True").await?;
        }
        Ok(())
    };
    let first = Replica::start(&rig)?;
    first.leads(4).await;
    let second = Replica::start(&rig)?;
    second.leads(2).await;
    first.leads(2).await;
    everywhere("a").await?;
    assert!(first.wrote_in().is_disjoint(&second.wrote_in()));
    assert_eq!(&first.wrote_in() | &second.wrote_in(), namespaces);

    first.running.shutdown().await;
    everywhere("b").await?;
    second.leads(4).await;
    assert_eq!(rig.cluster.list(LEASE, &rig.ns).await?.len(), 4 + 1, "one member is left");
    Ok(())
}

#[tokio::test]
async fn a_replica_with_another_number_of_shards_waits_its_turn() -> Result {
    let mut rig = electing(operator(), 2).await?;
    let old = Replica::start(&rig)?;
    old.leads(2).await;
    rig.operator = rig.operator.clone().leader_election(Election::new(&rig.ns).lease_duration(SHORT));
    let new = Replica::start(&rig)?;
    new.wait_for_rounds(3).await?;
    assert_eq!(new.proxy.writes(), []);
    old.running.shutdown().await;
    new.leads(1).await;
    Ok(())
}
