//! Who runs again, and when.

use prereq::Timestamp;
use prereq_testkit::{Fault, Kind, Match, Result, Verb};
use serde_json::json;

use crate::{
    rig::Rig,
    widget::{WIDGET, config, operator, secret, widget},
};

#[tokio::test]
async fn a_blocked_run_keeps_its_edges_and_names_every_cause() -> Result {
    let rig = Rig::running(operator()).await?;
    rig.apply(widget("a", json!({"secret": "tls", "config": "settings"}))).await?;
    rig.summary("a", "False", "ConfigMap {ns}/settings not found; Secret {ns}/tls not found").await?;
    rig.apply(config("settings", "fast")).await?;
    rig.summary("a", "False", "Secret {ns}/tls not found").await?;
    rig.apply(secret("tls", "")).await?;
    rig.summary("a", "False", "Secret {ns}/tls has an empty key token").await?;
    rig.apply(secret("tls", "x")).await?;
    rig.output("a", "fast").await.map(drop)
}

/// A ConfigMap has no generation, and the items of a list have no type metadata.
#[tokio::test]
async fn an_object_read_in_two_ways_wakes_for_either_whether_it_was_listed_or_watched() -> Result {
    let mut rig = Rig::idle(operator()).await?;
    rig.apply([config("settings", "1"), widget("a", json!({"config": "settings", "team": "blue"}))]).await?;
    rig.start();
    rig.output("a", "1").await?;
    let patch = |patch| rig.cluster.patch(Kind::CONFIG_MAP, &rig.ns, "settings", patch);
    patch(json!({"data": {"value": "2"}})).await?;
    rig.output("a", "2").await?;
    patch(json!({"metadata": {"labels": {"team": "blue"}}})).await?;
    rig.output("a", "2settings").await?;
    patch(json!({"metadata": {"labels": {"team": "red"}}})).await?;
    rig.output("a", "2").await.map(drop)
}

#[tokio::test]
async fn a_chain_is_released_by_events_alone() -> Result {
    let rig = Rig::running(operator()).await?;
    for link in 1..=10 {
        rig.apply(widget(&format!("w{link}"), json!({"after": [format!("w{}", link - 1)]}))).await?;
    }
    rig.cluster.wait_for_condition(WIDGET, &rig.ns, "w10", "Ready", "False").await?;
    rig.proxy.clear_requests();
    rig.apply(widget("w0", json!({}))).await?;
    rig.ready("w10").await?;
    assert_eq!(rig.proxy.requests(&Match::any().verb(Verb::List)), [], "nothing is polled");
    Ok(())
}

#[tokio::test]
async fn what_a_watch_missed_is_found_by_the_relist() -> Result {
    let rig = Rig::running(operator()).await?;
    let (gone, new) = (json!({"secret": "gone", "withdraw": true}), json!({"secret": "new"}));
    rig.apply([secret("gone", "x"), widget("a", gone), widget("b", new)]).await?;
    rig.ready("a").await?;
    rig.summary("b", "False", "Secret {ns}/new not found").await?;

    let hidden = rig.proxy.inject(Match::resource("secrets"), Fault::HideEvents);
    rig.delete(Kind::SECRET, "gone").await?;
    rig.apply(secret("new", "x")).await?;
    hidden.release();
    rig.summary("a", "False", "Secret {ns}/gone not found").await?;
    assert_eq!(rig.get(Kind::CONFIG_MAP, "a-out").await?, None);
    rig.ready("b").await.map(drop)
}

#[tokio::test]
async fn a_lagging_cache_withdraws_nothing() -> Result {
    let rig = Rig::running(operator()).await?;
    rig.apply([secret("old", "x"), widget("a", json!({"secret": "old", "withdraw": true}))]).await?;
    rig.ready("a").await?;
    let _stalled = rig.proxy.inject(Match::resource("secrets"), Fault::StallWatch);
    rig.apply([secret("new", "x"), widget("a", json!({"secret": "new", "withdraw": true}))]).await?;
    rig.ready("a").await?;
    assert_eq!(rig.proxy.requests(&Match::any().verb(Verb::Delete)), []);
    Ok(())
}

#[tokio::test]
async fn secrets_are_fetched_only_when_read_and_released_afterwards() -> Result {
    let rig = Rig::running(operator()).await?;
    let readers = ["a", "b"].map(|name| widget(name, json!({"secret": "wanted", "copy": true})));
    rig.apply([secret("unrelated", "x"), secret("checked", "x"), secret("wanted", "one")]).await?;
    rig.catch_up().await?;
    rig.proxy.clear_requests();
    rig.apply(readers).await?;
    rig.apply(widget("c", json!({"secret": "checked"}))).await?;
    for name in ["a", "b", "c"] {
        rig.ready(name).await?;
    }
    rig.apply(secret("wanted", "two")).await?;
    rig.cluster.wait_for(Kind::SECRET, &rig.ns, "b-copy", |copy| copy["data"]["token"] == "dHdv").await?;
    let fetches = rig.proxy.requests(&Match::resource("secrets").verb(Verb::Get));
    assert_eq!(fetches.iter().map(|fetch| &*fetch.name).collect::<Vec<_>>(), ["wanted", "wanted"]);
    assert_eq!(rig.settle().await.secrets_held, 1);

    rig.delete(WIDGET, "a").await?;
    rig.delete(WIDGET, "b").await?;
    rig.stats(|stats| stats.secrets_held == 0).await;
    Ok(())
}

#[tokio::test]
async fn edges_return_to_zero() -> Result {
    let rig = Rig::running(operator()).await?;
    rig.apply(widget("a", json!({"secret": "x", "team": "blue", "after": ["b"]}))).await?;
    rig.stats(|stats| stats.edges >= 3).await;
    rig.delete(WIDGET, "a").await?;
    assert_eq!(rig.stats(|stats| stats.resources == 0).await.edges, 0);
    Ok(())
}

#[tokio::test]
async fn a_moment_in_time_wakes_its_reader() -> Result {
    let rig = Rig::running(operator()).await?;
    let moment = Timestamp::now() + std::time::Duration::from_secs(2);
    rig.apply(widget("a", json!({"notBefore": moment.to_string()}))).await?;
    rig.ready("a").await?;
    assert!(Timestamp::now() >= moment);
    Ok(())
}

#[tokio::test]
async fn a_panic_affects_its_own_resource_and_keeps_its_outputs() -> Result {
    let rig = Rig::running(operator()).await?;
    rig.apply(widget("a", json!({}))).await?;
    rig.ready("a").await?;
    rig.apply([widget("a", json!({"panic": true})), widget("b", json!({}))]).await?;
    rig.summary("a", "Unknown", "the reconciler panicked: as asked").await?;
    rig.ready("b").await?;
    assert!(rig.get(Kind::CONFIG_MAP, "a-out").await?.is_some());
    Ok(())
}
