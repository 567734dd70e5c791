//! Refusals, throttling, narrow rights and interruptions.

use prereq_testkit::{Fault, Kind, Match, Result, Verb};
use serde_json::json;

use super::{
    order::{WEBHOOK, webhook},
    rig::{Rig, after, config_map, deployment, object, service},
};

fn config_maps(count: usize) -> String {
    (0..count).map(|index| config_map(&format!("c{index}"))).collect()
}

/// Registers a webhook that nothing serves, and returns once the server calls it.
async fn kill_config_maps(rig: &Rig) -> Result {
    rig.put(&(service("hook", 443) + &webhook("configmaps"))).await?;
    for index in 0..10_000 {
        if rig.put(&config_map(&format!("early{index}"))).await.is_err() {
            break;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_dead_webhook_is_named_probed_alone_and_retried_with_the_real_request() -> Result {
    let rig = Rig::tenant().await?;
    kill_config_maps(&rig).await?;
    let input = config_maps(700) + &object("v1", "Secret", "free", "");
    let mut run = rig.start("apply", &input);
    run.until("free created").until(&rig.fill("failed calling webhook \"dead.$NS.test\""));
    for _ in 0..3 {
        assert!(rig.proxy.writes().len() < 100, "{} writes", rig.proxy.writes().len());
        rig.proxy.clear_requests();
        rig.proxy.wait_for_request(|request| request.verb == Verb::Apply).await?;
    }
    drop(run);
    rig.run("apply --timeout 3s", &input).exits(3);

    let mut run = rig.start("apply", &config_maps(50));
    run.until("failed calling webhook");
    rig.cluster.delete(WEBHOOK, "", &rig.ns).await?;
    run.end().exits(0).says("50 created");
    Ok(())
}

#[tokio::test]
async fn passing_faults_of_writes_and_reads_are_outlasted() -> Result {
    let faults =
        [Fault::Status(429), Fault::Status(500), Fault::Status(503), Fault::Disconnect, Fault::LoseResponse];
    for fault in faults {
        let rig = Rig::admin().await?;
        let of_reads = if fault == Fault::LoseResponse { Fault::Disconnect } else { fault };
        let reads = rig.proxy.inject_times(Match::resource("configmaps").verb(Verb::List), of_reads, 1);
        let writes = rig.proxy.inject_times(Match::any().writes(), fault, 12);
        rig.run("apply", &config_maps(40)).exits(0).says("40 ready");
        assert_eq!((reads.hits(), writes.hits()), (1, 12), "{fault:?}");
    }
    Ok(())
}

#[tokio::test]
async fn throttling_slows_the_writes_down() -> Result {
    let rig = Rig::admin().await?;
    let _throttle = rig.proxy.inject(Match::any().writes(), Fault::Status(429));
    rig.run("apply --timeout 5s", &config_maps(300)).exits(3);
    assert!(rig.proxy.writes().len() < 60, "{} writes", rig.proxy.writes().len());
    Ok(())
}

#[tokio::test]
async fn final_refusals_are_not_retried_and_quote_no_secret() -> Result {
    let rig = Rig::admin().await?;
    let input = object("v1", "Secret", "s", "stringData: {k: canary}, immutable: 3")
        + &object("v1", "Secret", "t", "data: {k: canary!}")
        + &service("s", 0);
    rig.run("apply", &input)
        .exits(1)
        .says("3 failed")
        .says("spec.ports[0].port: Invalid value")
        .never_says("canary")
        .never_says("Y2FuYXJ5");
    assert_eq!(rig.proxy.writes().len(), 3);
    Rig::limited(&["get", "list"])
        .await?
        .run("apply", &config_map("c"))
        .exits(1)
        .says("forbidden to patch configmaps");
    Ok(())
}

#[tokio::test]
async fn without_list_or_watch_rights_it_still_skips_and_waits() -> Result {
    for verbs in [&["get", "create", "patch"][..], &["get", "list", "create", "patch"]] {
        let rig = Rig::limited(verbs).await?;
        let input = config_maps(40) + &deployment("web", "");
        let mut run = rig.start("apply", &input);
        run.until("web waiting");
        rig.make_available("web").await?;
        run.end().exits(0).says("41 created");
        rig.proxy.clear_requests();
        rig.run("apply --no-wait", &input).exits(0).says("41 unchanged");
        rig.wrote_nothing();
    }
    Ok(())
}

#[tokio::test]
async fn without_any_read_right_it_writes_and_does_not_pretend_to_have_waited() -> Result {
    let rig = Rig::limited(&["create", "patch"]).await?;
    rig.run("apply", &config_map("c")).exits(0).says("c applied");
    rig.run("apply --no-wait", &deployment("web", "")).exits(0);
    rig.run("apply", &deployment("web", "")).exits(1).says("forbidden to get deployments.apps");
    Ok(())
}

#[tokio::test]
async fn an_interruption_tells_what_was_written_and_a_rerun_finishes() -> Result {
    let rig = Rig::admin().await?;
    let input = config_map("done")
        + &config_map("stuck")
        + &config_map(&after("last", "/namespaces/$NS/ConfigMap/stuck"));
    let held = rig.proxy.inject(Match::any().name("stuck").writes(), Fault::HoldResponse);
    let mut run = rig.start("apply", &input);
    run.until("done created");
    rig.cluster.wait_until_exists(Kind::CONFIG_MAP, &rig.ns, "stuck").await?;
    run.interrupt();
    let outcome = run.end();
    outcome.exits(130).says(&rig.fill("sent without an answer:\n  ConfigMap $NS/stuck"));
    outcome.says(&rig.fill("not written:\n  ConfigMap $NS/last")).says("Run it again");
    held.release();
    rig.run("apply", &input).exits(0).says("1 created, 2 unchanged");
    Ok(())
}

#[tokio::test]
async fn a_wait_outlasts_an_outage_and_sees_a_deletion_that_its_watch_missed() -> Result {
    let rig = Rig::admin().await?;
    let watches = Match::resource("configmaps").verb(Verb::Watch);
    let hidden = rig.proxy.inject(watches.clone(), Fault::HideEvents);
    let mut run = rig.start("apply", &(config_map("c") + &deployment("web", "")));
    run.until("web waiting").until("c created");
    let outage = rig.proxy.refuse_connections();
    run.until("did not answer");
    rig.cluster.patch(Kind::CONFIG_MAP, &rig.ns, "c", json!({"data": {"x": "y"}})).await?;
    rig.cluster.delete(Kind::CONFIG_MAP, &rig.ns, "c").await?;
    hidden.release();
    outage.release();
    run.end().exits(1).says("c failed: it was deleted");
    assert!(rig.get(Kind::CONFIG_MAP, "c").await?.is_null());
    Ok(())
}
