//! Finalizers: outputs in other namespaces, and cleanup outside the cluster.

use std::time::Duration;

use kube::ResourceExt;
use prereq::{Cx, Operator, READY, Reconciler};
use prereq_testkit::{Fault, Kind, Match, Result, Verb};
use serde_json::{Value, json};

use crate::{
    rig::Rig,
    tasks::Outside,
    widget::{self, WIDGET, Widget, operator, secret, widget},
};

#[tokio::test]
async fn deletion_needs_no_dependency_and_removes_outputs_in_other_namespaces() -> Result {
    let mut rig = Rig::idle(operator()).await?;
    let other = rig.cluster.namespace().await?;
    rig.operator = operator().namespaces([&rig.ns, &other]);
    rig.start();
    rig.apply([secret("tls", "x"), widget("a", json!({"secret": "tls", "target": other}))]).await?;
    assert_eq!(rig.ready("a").await?["metadata"]["finalizers"], json!(["prereq/widgets"]));
    assert!(rig.cluster.get(Kind::CONFIG_MAP, &other, "a-out").await?.is_some());

    rig.delete(Kind::SECRET, "tls").await?;
    rig.summary("a", "False", "Secret {ns}/tls not found").await?;
    rig.delete(WIDGET, "a").await?;
    rig.cluster.wait_until_gone(WIDGET, &rig.ns, "a").await?;
    assert_eq!(rig.cluster.get(Kind::CONFIG_MAP, &other, "a-out").await?, None);
    Ok(())
}

/// Calls `register <name>` while a Widget lives, and `remove <name>` when it goes, if its Secret is there.
fn registering(outside: &Outside, deadline: Duration) -> Operator {
    let step = |verb: &'static str| {
        let task = outside.task();
        move |cx: &Cx, widget: &Widget| {
            cx.require(READY, widget.spec.secret.as_ref().map(|name| cx.secret(name)))?;
            cx.require(READY, cx.task(&task, format!("{verb} {}", widget.name_any()))).map(drop)
        }
    };
    widget::with(Reconciler::new(step("register")).cleanup(deadline, step("remove")))
}

async fn abandonment(rig: &Rig) -> Result<Value> {
    rig.cluster.wait_until_gone(WIDGET, &rig.ns, "a").await?;
    let is_it = |event: &Value| event["reason"] == "CleanupAbandoned";
    let events =
        rig.cluster.wait_for_list(Kind::EVENT, &rig.ns, |events| events.iter().copied().any(is_it)).await?;
    Ok(events.into_iter().find(is_it).unwrap()["message"].take())
}

#[tokio::test]
async fn no_task_starts_before_the_finalizer_is_stored_and_the_cleanup_is_retried() -> Result {
    let outside = Outside::answering(Ok("done"));
    let rig = Rig::running(registering(&outside, Duration::from_hours(1))).await?;
    let refused = rig.proxy.inject(Match::resource("widgets").verb(Verb::Patch), Fault::Status(503));
    rig.apply(widget("a", json!({}))).await?;
    refused.wait_for_hits(2).await?;
    assert!(outside.inputs().is_empty());
    refused.release();
    rig.ready("a").await?;

    outside.answer(Some(Err("busy")));
    rig.delete(WIDGET, "a").await?;
    rig.summary("a", "False", "outside: busy").await?;
    outside.answer(Some(Ok("done")));
    rig.cluster.wait_until_gone(WIDGET, &rig.ns, "a").await?;
    let mut inputs = outside.inputs();
    inputs.dedup();
    assert_eq!(inputs, ["register a", "remove a"]);
    assert_eq!(rig.stats(|stats| stats.resources == 0).await.calls, 0);
    Ok(())
}

#[tokio::test]
async fn a_cleanup_that_keeps_failing_is_given_up_at_its_deadline() -> Result {
    let outside = Outside::answering(Ok("done"));
    let rig = Rig::running(registering(&outside, Duration::from_secs(2))).await?;
    rig.apply(widget("a", json!({}))).await?;
    rig.ready("a").await?;
    outside.answer(Some(Err("busy")));
    rig.delete(WIDGET, "a").await?;
    assert_eq!(abandonment(&rig).await?, "the cleanup was given up; outside: busy");
    Ok(())
}

#[tokio::test]
async fn a_cleanup_is_attempted_even_if_the_operator_was_down_past_the_deadline() -> Result {
    let outside = Outside::answering(Ok("done"));
    let mut rig = Rig::running(registering(&outside, Duration::ZERO)).await?;
    rig.apply(widget("a", json!({}))).await?;
    rig.ready("a").await?;
    rig.running = None;
    rig.delete(WIDGET, "a").await?;
    rig.start();
    rig.cluster.wait_until_gone(WIDGET, &rig.ns, "a").await?;
    assert_eq!(outside.inputs().last().unwrap(), "remove a");
    Ok(())
}

#[tokio::test]
async fn a_cleanup_does_not_wait_for_a_dependency_that_went_first() -> Result {
    let outside = Outside::answering(Ok("done"));
    let rig = Rig::running(registering(&outside, Duration::from_hours(1))).await?;
    rig.apply([secret("login", "x"), widget("a", json!({"secret": "login"}))]).await?;
    rig.ready("a").await?;
    rig.delete(Kind::SECRET, "login").await?;
    rig.summary("a", "False", "Secret {ns}/login not found").await?;
    rig.delete(WIDGET, "a").await?;
    assert_eq!(
        abandonment(&rig).await?,
        format!("the cleanup was given up; Secret {}/login not found", rig.ns)
    );
    Ok(())
}
