//! What is written, and above all what is not.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service};
use prereq::{Cx, Operator, READY};
use prereq_testkit::{Fault, Kind, Match, Result, Verb, condition};
use serde_json::{Value, json};

use crate::{
    rig::Rig,
    widget::{WIDGET, Widget, config, operator, secret, widget},
};

const NONE: [&str; 0] = [];

#[tokio::test]
async fn many_settled_resources_are_not_written_again_even_after_a_restart() -> Result {
    let mut rig = Rig::idle(operator()).await?;
    let spec = |index| json!({"secret": if index % 2 == 0 { "there" } else { "missing" }, "copy": true});
    rig.apply(secret("there", "x")).await?;
    rig.apply((0..120).map(|index| widget(&format!("w{index}"), spec(index))).collect::<Vec<_>>()).await?;
    rig.start();
    assert_eq!(rig.stats(|stats| stats.is_settled && stats.resources == 120).await.writes, 120 + 2 * 60);
    assert_eq!(rig.restart().await, NONE);
    Ok(())
}

#[tokio::test]
async fn a_change_that_nobody_read_costs_no_run() -> Result {
    let rig = Rig::running(operator()).await?;
    rig.apply([secret("tls", "x"), widget("a", json!({"secret": "tls"}))]).await?;
    rig.ready("a").await?;
    rig.catch_up().await?;
    let before = rig.settle().await;
    rig.apply([secret("tls", "rotated"), secret("unrelated", "x")]).await?;
    let after = rig.stats(|stats| stats.cached_objects > before.cached_objects).await;
    assert_eq!((after.runs, after.writes), (before.runs, before.writes));
    Ok(())
}

#[tokio::test]
async fn nothing_is_written_from_a_cache_that_is_still_filling() -> Result {
    let mut rig = Rig::running(operator()).await?;
    rig.apply([secret("tls", "x"), widget("a", json!({"secret": "tls", "withdraw": true}))]).await?;
    rig.ready("a").await?;
    rig.settle().await;
    let slow = rig.proxy.inject(Match::resource("secrets").verb(Verb::List), Fault::Hold);
    rig.proxy.clear_requests();
    rig.start();
    rig.stats(|stats| stats.runs > 0).await;
    slow.release();
    assert_eq!(rig.final_writes().await?, NONE);
    Ok(())
}

#[tokio::test]
async fn it_reads_its_own_writes_before_the_watch_shows_them() -> Result {
    let rig = Rig::running(operator()).await?;
    let _stalled = rig.proxy.inject(Match::resource("configmaps"), Fault::StallWatch);
    for value in ["1", "2"] {
        rig.apply(widget("a", json!({"value": value}))).await?;
        rig.ready("a").await?;
    }
    assert_eq!(rig.writes(), ["apply configmaps/a-out", "apply widgets/a/status"].repeat(2));
    Ok(())
}

#[tokio::test]
async fn drift_is_repaired_and_other_writers_fields_stay() -> Result {
    let rig = Rig::running(operator()).await?;
    rig.apply(widget("a", json!({"value": "ours"}))).await?;
    rig.ready("a").await?;
    let edit = json!({"data": {"value": "edited", "other": "theirs"}});
    rig.cluster.patch(Kind::CONFIG_MAP, &rig.ns, "a-out", edit).await?;
    assert_eq!(rig.output("a", "ours").await?["data"]["other"], "theirs");
    rig.delete(Kind::CONFIG_MAP, "a-out").await?;
    rig.output("a", "ours").await.map(drop)
}

#[tokio::test]
async fn a_foreign_object_is_reported_and_never_adopted_or_pruned() -> Result {
    let rig = Rig::running(operator()).await?;
    // The cache does not show it, so only the server can prevent the adoption.
    let stalled = rig.proxy.inject(Match::resource("configmaps"), Fault::StallWatch);
    rig.apply([config("a-0", "theirs"), widget("a", json!({"extras": 2}))]).await?;
    rig.summary("a", "False", "ConfigMap {ns}/a-0 belongs to something else").await?;
    stalled.release();
    rig.apply(widget("a", json!({}))).await?;
    rig.ready("a").await?;
    assert_eq!(rig.get(Kind::CONFIG_MAP, "a-0").await?.unwrap()["data"]["value"], "theirs");
    assert_eq!(rig.get(Kind::CONFIG_MAP, "a-1").await?, None);
    Ok(())
}

#[tokio::test]
async fn a_failed_write_is_a_cause_until_a_retry_succeeds() -> Result {
    let rig = Rig::running(operator()).await?;
    let failing = rig.proxy.inject(Match::resource("configmaps").writes().name("a-out"), Fault::Status(503));
    rig.apply([widget("a", json!({})), widget("b", json!({}))]).await?;
    rig.summary("a", "Unknown", "cannot patch configmaps in namespace {ns}: the API server answered 503")
        .await?;
    rig.ready("b").await?;
    failing.release();
    rig.ready("a").await.map(drop)
}

#[tokio::test]
async fn a_create_whose_answer_is_lost_is_not_taken_for_a_conflict() -> Result {
    let rig = Rig::running(operator()).await?;
    let lost = rig.proxy.inject_times(Match::resource("configmaps").writes(), Fault::LoseResponse, 1);
    rig.apply(widget("a", json!({}))).await?;
    rig.ready("a").await?;
    assert_eq!(lost.hits(), 1);
    Ok(())
}

#[tokio::test]
async fn an_oversize_output_keeps_its_last_revision() -> Result {
    let rig = Rig::running(operator()).await?;
    let half = "x".repeat(600_000);
    rig.apply([config("big", ""), widget("a", json!({"config": "big", "value": half}))]).await?;
    rig.ready("a").await?;
    rig.apply(config("big", &half)).await?;
    rig.cluster.wait_for_reason(WIDGET, &rig.ns, "a", "Ready", "WriteFailed").await?;
    assert!(rig.get(Kind::CONFIG_MAP, "a-out").await?.unwrap()["data"]["value"] == half);
    Ok(())
}

/// The Widget's conditions are an atomic list.
#[tokio::test]
async fn other_writers_conditions_survive_and_unflipped_ones_keep_their_time() -> Result {
    let rig = Rig::running(operator()).await?;
    rig.apply(widget("a", json!({"secret": "one"}))).await?;
    let mut conditions =
        rig.summary("a", "False", "Secret {ns}/one not found").await?["status"]["conditions"].take();
    let long_ago = "2001-01-01T00:00:00Z";
    conditions
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "Theirs", "status": "True", "reason": "R", "message": ""}));
    conditions
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|each| each["lastTransitionTime"] = long_ago.into());
    rig.cluster
        .patch_status(WIDGET, &rig.ns, "a", json!({"conditions": conditions, "note": "theirs"}))
        .await?;

    rig.apply(widget("a", json!({"secret": "two"}))).await?;
    let held = rig.summary("a", "False", "Secret {ns}/two not found").await?;
    assert_eq!(condition(&held, "Ready").unwrap()["lastTransitionTime"], long_ago);
    rig.apply(secret("two", "x")).await?;
    let ready = rig.ready("a").await?;
    assert_ne!(condition(&ready, "Ready").unwrap()["lastTransitionTime"], long_ago);
    assert!(condition(&ready, "Theirs").is_some());
    assert_eq!(ready["status"]["note"], "theirs");
    Ok(())
}

#[tokio::test]
async fn each_transition_is_one_event() -> Result {
    let rig = Rig::running(operator()).await?;
    rig.apply(widget("a", json!({"secret": "tls"}))).await?;
    rig.summary("a", "False", "Secret {ns}/tls not found").await?;
    rig.apply(widget("a", json!({"secret": "tls", "value": "a new generation, held as before"}))).await?;
    rig.summary("a", "False", "Secret {ns}/tls not found").await?;
    rig.apply(secret("tls", "x")).await?;
    let is_complete = |events: &[&Value]| {
        ["Warning", "Normal"].map(|sort| events.iter().any(|event| event["type"] == sort)) == [true; 2]
    };
    let events = rig.cluster.wait_for_list(Kind::EVENT, &rig.ns, is_complete).await?;
    let mut reasons: Vec<_> = events.iter().map(|event| event["reason"].as_str().unwrap()).collect();
    reasons.sort_unstable();
    assert_eq!(reasons, ["NotFound", "Ready"]);
    Ok(())
}

fn workload(cx: &Cx, widget: &Widget) -> prereq::Result {
    let container = json!({
        "name": "web", "image": "web", "env": [], "ports": [{"containerPort": 80}],
        "resources": {"limits": {"cpu": "0.5", "memory": "1024Mi"}},
        "volumeMounts": [{"name": "tls", "mountPath": "/tls", "readOnly": false}],
    });
    let volume = json!({"name": "tls", "secret": {"secretName": widget.spec.secret, "items": [{"key": "token", "path": "t"}]}});
    let deployment: Deployment = serde_json::from_value(json!({
        "metadata": {"name": "web"},
        "spec": {
            "replicas": 0,
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container], "volumes": [volume]}},
        },
    }))?;
    cx.require(READY, cx.references(&deployment))?;
    cx.apply(deployment);
    cx.apply::<Service>(serde_json::from_value(
        json!({"metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}}),
    )?);
    Ok(())
}

#[tokio::test]
async fn an_output_waits_for_what_the_catalog_says_and_is_not_rewritten_for_the_servers_normalising() -> Result
{
    let operator = Operator::new("workloads").owns::<Deployment>().owns::<Service>().reconcile(workload);
    let mut rig = Rig::running(operator.reads_dynamic("", "secrets")).await?;
    rig.apply(widget("a", json!({"secret": "tls"}))).await?;
    rig.summary("a", "False", "Secret {ns}/tls not found").await?;
    rig.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}})).await?;
    rig.summary("a", "False", "Secret {ns}/tls lacks key token").await?;
    rig.apply(secret("tls", "x")).await?;
    rig.ready("a").await?;
    assert_eq!(rig.restart().await, NONE);
    Ok(())
}

#[tokio::test]
async fn a_field_of_its_own_spec_follows_a_need() -> Result {
    let reconcile = |cx: &Cx, _: &Widget| {
        cx.set_spec("config", cx.secret("tls").exists().map(|()| "chosen"));
        Ok(())
    };
    let mut rig = Rig::running(crate::widget::with(prereq::Reconciler::new(reconcile))).await?;
    rig.apply([secret("tls", "x"), widget("a", json!({"value": "the user's"}))]).await?;
    let spec = rig.ready("a").await?["spec"].take();
    assert_eq!((&spec["config"], &spec["value"]), (&json!("chosen"), &json!("the user's")));
    assert_eq!(rig.restart().await, NONE);
    rig.delete(Kind::SECRET, "tls").await?;
    rig.cluster.wait_for(WIDGET, &rig.ns, "a", |widget| widget["spec"]["config"].is_null()).await.map(drop)
}
