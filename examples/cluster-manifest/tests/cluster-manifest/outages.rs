//! A Rancher that goes down or hangs, and an operator that restarts meanwhile.

use std::time::Duration;

use prereq_testkit::{Kind, Result, condition};

use crate::{
    fixture::{
        AGENT, CA_SECRET, Fixture, KUBECONFIG, MANIFEST, NAME, POLLS, WHOLE, WITHOUT_PART, agent, inputs,
        mirror, vmc,
    },
    stub::{Cluster, Fault, Step, status},
};

#[tokio::test]
async fn case_08_an_outage_takes_nothing_away_and_holds_no_rotation_back() -> Result {
    let fleet = Fixture::complete().await?;
    let ca = fleet.stored(CA_SECRET).await?;
    for (fault, step, kubeconfig) in [
        (status(503), "Rancher manifest: registration token: status 503", "canary-second"),
        (Fault::Disconnect, "Rancher manifest: registration token: connection closed", "canary-third"),
    ] {
        fleet.rancher.fail(None, fault);
        let failed = fleet.failed(Some("c-1"), step).await?;
        assert_eq!(condition(&failed, "Ready").unwrap()["status"], "True");
        fleet.apply(agent(NAME, kubeconfig)).await?;
        fleet.bundle(&WHOLE, kubeconfig).await?;
    }

    // The part outlives even the Secret that stored it.
    fleet.delete(Kind::SECRET, AGENT).await?;
    fleet.cluster.wait_until_gone(Kind::SECRET, &fleet.namespace, MANIFEST).await?;
    fleet.apply(agent(NAME, KUBECONFIG)).await?;
    fleet.bundle(&WHOLE, KUBECONFIG).await?;

    fleet.rancher.recover();
    fleet.completed("c-1").await?;
    fleet.all_done().await?;
    assert_eq!(fleet.stored(CA_SECRET).await?, ca);
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn case_12_a_hang_holds_no_other_an_equal_answer_writes_nothing_and_no_url_means_no_calls() -> Result {
    let mut fleet = Fixture::with_inputs().await?;
    fleet.rancher.add("c-slow", Cluster::named("slow"));
    fleet.rancher.change(|rancher| rancher.faults.push((None, Some("c-slow"), Fault::Hang)));
    fleet.apply(inputs("slow")).await?;
    fleet.apply(vmc("slow")).await?;
    fleet.condition("slow", "Ready", "Unknown", "Rancher manifest: no answer yet").await?;
    assert!(fleet.stored("verrazzano-cluster-slow-manifest").await?.is_some());
    fleet.apply(vmc(NAME)).await?;
    fleet.all_done().await?;

    let before = fleet.settle().await?;
    fleet.polls(POLLS).await?;
    let after = fleet.settle().await?;
    assert_eq!((after.runs, after.writes), (before.runs, before.writes));
    fleet.rancher.recover();
    fleet.condition("slow", "Ready", "True", "Ready").await?;
    fleet.stop().await?;

    let mut alone = Fixture::idle().await?;
    alone.rancher.listen(None);
    alone.use_rancher(None).await?;
    alone.apply(inputs(NAME)).await?;
    alone.start();
    for vmc in [vmc(NAME), mirror()] {
        alone.apply(vmc).await?;
        assert_eq!(alone.ready("True", WITHOUT_PART).await?["status"].get("rancherRegistration"), None);
        alone.bundle(&WHOLE[..2], KUBECONFIG).await?;
    }
    assert_eq!((alone.settle().await?.calls, alone.rancher.calls()), (0, Vec::new()));
    alone.finish(&[]).await
}

#[tokio::test]
async fn case_13_a_restart_changes_nothing_even_in_an_outage_and_catches_up_on_inputs() -> Result {
    let mut fleet = Fixture::complete().await?;
    assert_eq!(fleet.writes_on_restart(POLLS).await?, [""; 0]);
    let whole = fleet.stored(MANIFEST).await?;

    fleet.stop().await?;
    fleet.rancher.fail(None, status(503));
    fleet.start();
    fleet.failed(Some("c-1"), "Rancher manifest: login: status 503").await?;
    fleet.ca("False", "Rancher cluster state: login: status 503").await?;
    assert_eq!(fleet.writes_on_restart(&[Step::Login]).await?, [""; 0]);
    assert_eq!(fleet.stored(MANIFEST).await?, whole);

    // With no first answer, the status stays as stored and the rotation goes through.
    fleet.stop().await?;
    fleet.rancher.fail(None, Fault::Hang);
    fleet.apply(agent(NAME, "canary-rotated")).await?;
    let before = fleet.writes().len();
    fleet.start();
    fleet.bundle(&WHOLE, "canary-rotated").await?;
    fleet.settle().await?;
    assert_eq!(fleet.writes()[before..], [format!("apply secrets/{MANIFEST}")]);

    fleet.rancher.recover();
    fleet.completed("c-1").await?;
    fleet.all_done().await?;
    assert_eq!(fleet.rancher.count(Step::Import), 1);
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn a_hang_becomes_a_failure_at_the_timeout() -> Result {
    let mut fleet = Fixture::with_inputs().await?;
    fleet.use_rancher(Some(Duration::from_secs(1))).await?;
    fleet.restart().await?;
    fleet.rancher.fail(None, Fault::Hang);
    fleet.apply(vmc(NAME)).await?;
    fleet.failed(None, "Rancher import: timed out").await?;
    fleet.ready("True", WITHOUT_PART).await?;
    fleet.rancher.recover();
    fleet.completed("c-1").await?;
    fleet.check_history().await
}
