//! What is particular to a history of an operator: its replicas, their election, and coming to rest.

use std::time::{Duration, Instant};

use anyhow::Result;
use prereq::{Election, Operator};
use prereq_testkit::{Fault as Wire, Identity, Match, Request, Rule, Scope};

use super::{player::Player, replica::Replica, stage::Stage};
use crate::{
    history::{Event, Fault, History, Upheaval},
    judge::{Invariant, Violation, check_shown},
    process::WITH_METRICS,
    subject::Place,
};

/// A third of it is the leader's margin, which has to cover the delays of an overloaded machine.
const LEASE: Duration = Duration::from_secs(6);
const LEASES: &str = "leases";

/// A replica that another has taken over from.
pub(super) struct Deposition {
    replica: usize,
    /// How many requests it had made by the time that the other was leading.
    requests: usize,
}

fn arguments(stage: &Stage<'_>) -> Vec<String> {
    let Place { home, service } = &stage.place;
    let namespaces = stage.cast.namespaces(&stage.place).join(",");
    let own = ["--log", "trace", "--home", home, "--service", service, "--namespace", &namespaces];
    WITH_METRICS.iter().chain(&own).map(ToString::to_string).collect()
}

/// Starts the operator with just the rights that it asks for: twice, if the history deposes a leader.
pub(super) async fn start(
    stage: &Stage<'_>,
    operator: Operator,
    history: &History,
) -> Result<(Identity, Vec<Replica>)> {
    let has = |test: fn(&Event) -> bool| history.events.iter().any(test);
    let elects = has(|event| matches!(event, Event::Fault(Fault::Depose { .. })));
    let (home, namespaces) = (&stage.place.home, stage.cast.namespaces(&stage.place));
    let (mut operator, mut arguments) = (operator.namespaces(&namespaces), arguments(stage));
    if elects {
        operator = operator.leader_election(Election::new(home));
        let seconds = LEASE.as_secs().to_string();
        arguments.extend(
            ["--leader-elect", "--lease-namespace", home, "--lease-duration", &seconds].map(str::to_owned),
        );
    }
    let mut identity = stage.cluster.identity(Scope::Namespace(home), &operator.rules()).await?;
    for namespace in &namespaces[1..] {
        identity.set_rules(Scope::Namespace(namespace), &operator.rules()).await?;
    }
    // An operator hears of a new CRD at once if it may watch them, and otherwise by its retries.
    if history.seed.is_multiple_of(2) && has(|event| matches!(event, Event::Upheaval(Upheaval::RemoveCrd(_))))
    {
        let crds = Rule::read("apiextensions.k8s.io", &["customresourcedefinitions"]);
        identity.set_rules(Scope::Cluster, &[crds]).await?;
    }
    let start = |_| Replica::start(stage.cast.name, arguments.clone(), &identity.config());
    let replicas = (0..=usize::from(elects)).map(start).collect::<Result<_>>()?;
    Ok((identity, replicas))
}

fn unsettled(why: &str) -> Violation {
    Violation(Invariant::Settles, why.to_owned())
}

impl Player<'_> {
    async fn leads(&mut self, replica: usize) -> bool {
        self.replicas[replica].process.metrics().await.is_some_and(|it| it.sum("prereq_shards_led", "") > 0)
    }

    pub(super) async fn depose(&mut self, pauses: bool) -> Result<()> {
        let since = Instant::now();
        let leader = loop {
            match (self.leads(0).await, self.leads(1).await) {
                (first, second) if first != second => break usize::from(second),
                _ => self.bide(since, unsettled("no one replica leads")).await?,
            }
        };
        if pauses {
            self.replicas[leader].pause()?;
        } else {
            // All else gets through, so only its own clock keeps it from writing.
            self.replicas[leader].inject(Match::resource(LEASES), Wire::Hold);
        }
        while !self.leads(1 - leader).await {
            self.bide(since, unsettled("the standby does not take over")).await?;
        }
        self.count(if pauses { "leaders paused" } else { "leaders cut off" });
        self.depositions
            .push(Deposition { replica: leader, requests: self.replicas[leader].requests().len() });
        Ok(())
    }

    fn check_depositions(&mut self) -> Result<(), Violation> {
        for Deposition { replica, requests } in self.depositions.drain(..) {
            let has_lease = |it: &Request| it.resource == LEASES && it.code.is_some_and(|code| code < 300);
            let writes =
                self.replicas[replica].requests().into_iter().skip(requests).filter(|it| it.verb.is_write());
            if let Some(write) = writes.take_while(|it| !has_lease(it)).find(|it| it.resource != LEASES) {
                return Err(Violation(Invariant::DeposedLeaderIsSilent, format!("it has sent {write}")));
            }
        }
        Ok(())
    }

    /// A count that grows with everything that happens in the history.
    fn activity(&self) -> usize {
        let requests = self.replicas.iter().flat_map(Replica::requests).filter(|it| it.resource != LEASES);
        let tally = &self.stage.judge.borrow().tally;
        requests.map(|it| 1 + usize::from(it.code.is_some())).sum::<usize>() + tally.0.values().sum::<usize>()
    }

    async fn is_idle(&mut self) -> Result<bool> {
        for replica in &mut self.replicas {
            if !replica.is_idle().await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Waits, with no nudge, until the state is true and nothing happens any more.
    async fn settle(&mut self) -> Result<()> {
        let (since, mut activity) = (Instant::now(), None);
        // What was found, and at which count.
        let mut found = (None, Err(unsettled("it never stops")));
        let mut was_idle = false;
        loop {
            let now = Some(self.activity());
            let is_quiet = std::mem::replace(&mut activity, now) == now;
            if is_quiet && found.0 != now {
                self.stage.collect_garbage().await?;
                let judge = self.stage.judge.borrow();
                found = (now, judge.check_rest().and_then(|()| judge.check_with_oracle(&self.stage.place)));
            }
            let is_idle = is_quiet && found.1.is_ok() && self.is_idle().await?;
            if std::mem::replace(&mut was_idle, is_idle) && is_idle {
                return Ok(());
            }
            self.bide(since, found.1.clone().err().unwrap_or(unsettled("it is never idle"))).await?;
        }
    }

    pub(super) async fn rest(&mut self) -> Result<()> {
        self.heal().await?;
        self.settle().await?;
        self.replicas.iter_mut().for_each(Replica::disarm);
        self.check_depositions()?;
        self.stage.judge.borrow_mut().rest();
        Ok(())
    }

    /// Replaces the replicas with one that remembers nothing and waits for no Lease.
    pub(super) async fn finish_operator(&mut self) -> Result<()> {
        for replica in &mut self.replicas {
            check_shown("the operator", &replica.process.kill()?)?;
        }
        let writes = self.replicas.iter().map(|it| it.proxy.writes().len()).sum();
        self.stage.judge.borrow_mut().tally.add("writes", writes);
        self.replicas.truncate(1);
        self.replicas[0].arguments = arguments(&self.stage);
        self.replicas[0].proxy.clear_requests();
        self.replicas[0].restart()?;
        self.settle().await?;
        let write = self.replicas[0].proxy.writes().into_iter().find(|write| write.resource != LEASES);
        write.map_or(Ok(()), |write| {
            Err(Violation(Invariant::FreshStartWritesNothing, format!("it has sent {write}")).into())
        })
    }
}
