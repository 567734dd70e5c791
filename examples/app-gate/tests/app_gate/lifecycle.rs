//! Neighbours, deletion and restarts.

use prereq_testkit::{Kind, Result};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, NOT_FOUND},
    objects::{APP, CATALOG, CHART, awaiting_config, config_map, secret, within},
};

#[tokio::test]
async fn case_11_a_held_app_holds_no_other_and_a_namesake_touches_nothing() -> Result {
    let mut team = Fixture::idle().await?;
    let other = team.add_namespace().await?;
    team.apply(config_map("mine", "a: 1")).await?;
    let team = team.serve(&[&other]).await?;
    team.submit(awaiting_config(team.app("held", &json!({})))).await?;
    team.submit(team.app("web", &json!({}))).await?;
    team.deploy("web", "1.0.0").await?;
    let firsts = team.outputs().await?;

    // It has values and the first has none, so nothing but the Chart stands in its way.
    let namesake = within(&other, team.app("web", &json!({"userConfig": {"configMap": team.to("mine")}})));
    let taken = format!("Chart {}/web belongs to App {}/web", team.charts, team.namespace);
    assert_eq!(team.submit(namesake.clone()).await?, [&*taken]);
    team.status_in(&other, "web", "conflict", &taken).await?;
    assert_eq!(team.outputs().await?, firsts);
    team.cluster.delete(APP, &other, "web").await?;
    team.cluster.wait_until_gone(APP, &other, "web").await?;

    team.submit(namesake).await?;
    team.status_in(&other, "web", "conflict", &taken).await?;
    assert_eq!(team.outputs().await?, firsts);
    team.delete(APP, "web").await?;
    team.status_in(&other, "web", "pending-install", "Chart {charts}/web has no status yet").await?;
    team.finish().await
}

#[tokio::test]
async fn a_foreign_object_in_the_place_of_one_output_holds_all_three() -> Result {
    let team = Fixture::with([config_map("mine", "a: 1"), secret("mine", "b: 2")]).await?;
    let foreign = team.cluster.apply(&team.charts, secret("web-chart-secrets", "c: 3")).await?;
    team.submit(team.app("web", &json!({"userConfig": team.both("mine")}))).await?;
    team.status("web", "conflict", "Secret {charts}/web-chart-secrets belongs to something else").await?;
    assert_eq!(team.outputs().await?, foreign);
    team.finish().await
}

#[tokio::test]
async fn case_12_deletion_does_not_wait_for_dependencies() -> Result {
    let team = Fixture::with([config_map("mine", "a: 1"), secret("mine", "b: 2")]).await?;
    team.submit(team.app("web", &json!({"userConfig": team.both("mine")}))).await?;
    let app = team.deploy("web", "1.0.0").await?;
    assert_eq!(app["metadata"]["finalizers"], json!(["prereq/app-gate"]));
    for (kind, name) in [(CATALOG, "stable"), (Kind::CONFIG_MAP, "mine"), (Kind::SECRET, "mine")] {
        team.delete(kind, name).await?;
    }
    let gone = "Catalog {ns}/stable not found; ConfigMap {ns}/mine not found; Secret {ns}/mine not found";
    team.status("web", NOT_FOUND, gone).await?;
    assert_eq!(team.outputs().await?.len(), 3);

    team.delete(APP, "web").await?;
    team.cluster.wait_until_gone(APP, &team.namespace, "web").await?;
    assert_eq!(team.outputs().await?, [Value::Null; 0]);
    team.finish().await
}

#[tokio::test]
async fn case_13_a_restart_writes_only_what_has_become_possible() -> Result {
    let sources = ["settled", "frozen"].map(|name| [config_map(name, "a: 1"), secret(name, "b: 2")]);
    let mut team = Fixture::with(sources.concat()).await?;
    for name in ["settled", "frozen"] {
        team.submit(team.app(name, &json!({"userConfig": team.both(name)}))).await?;
        team.deploy(name, "1.0.0").await?;
    }
    team.submit(team.app("late", &json!({"userConfig": {"configMap": team.to("late")}}))).await?;
    team.status("late", NOT_FOUND, "ConfigMap {ns}/late not found").await?;
    team.delete(Kind::SECRET, "frozen").await?;
    team.status("frozen", NOT_FOUND, "Secret {ns}/frozen not found").await?;
    team.patch(APP, "frozen", json!({"spec": {"version": "2.0.0"}})).await?;
    assert_eq!(team.restart().await?, [""; 0]);

    team.stop().await?;
    team.apply([config_map("late", "c: 3"), config_map("frozen", "a: 2")]).await?;
    let before = team.writes().len();
    team.start();
    team.pending("late").await?;
    team.settle().await?;
    let writes = [
        "patch apps/late",
        "apply configmaps/late-chart-values",
        "apply charts/late",
        "apply apps/late/status",
    ];
    assert_eq!(team.writes()[before..], writes);
    assert_eq!(team.output(CHART, "frozen", |_| true).await?["spec"]["version"], "1.0.0");
    team.finish().await
}
