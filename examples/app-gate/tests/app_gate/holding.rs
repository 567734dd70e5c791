//! Catalogs, layers and other Apps: what an App waits for, and what stays as it is meanwhile.

use prereq_testkit::{Kind, Result};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, NOT_FOUND, WAITING},
    objects::{APP, CATALOG, CHART, catalog, config_map, depending_on, secret, values_of, within},
};

#[tokio::test]
async fn case_07_a_catalog_in_default_wins_and_its_own_values_are_waited_for() -> Result {
    let team = Fixture::with_fallback_namespaces().await?;
    let name = &team.namespace;
    let is_from = |repository: &str| {
        let url = format!("https://example.test/{repository}/shop-1.0.0.tgz");
        move |chart: &Value| chart["spec"]["tarballURL"] == url
    };
    team.apply(within("giantswarm", catalog(name, "second", &json!({})))).await?;
    team.submit(team.app("web", &json!({"catalog": name, "catalogNamespace": ""}))).await?;
    team.output(CHART, "web", is_from("second")).await?;
    team.apply(within("default", catalog(name, "first", &json!({})))).await?;
    let chart = team.output(CHART, "web", is_from("first")).await?;

    let config = json!({"config": {"configMap": team.to("base")}});
    team.apply(within("default", catalog(name, "first", &config))).await?;
    team.status("web", NOT_FOUND, "Catalog default/{ns} lacks its values: ConfigMap {ns}/base not found")
        .await?;
    team.apply(config_map("base", "[]")).await?;
    let unusable = "Catalog default/{ns} lacks its values: ConfigMap {ns}/base is not a YAML map";
    team.status("web", "configmap-merge-failed", unusable).await?;
    assert_eq!(team.outputs().await?, [chart]);

    team.apply(config_map("base", "region: north")).await?;
    team.pending("web").await?;
    assert_eq!(values_of(&team.outputs().await?[0]), json!({"region": "north"}));

    team.cluster.delete(CATALOG, "default", name).await?;
    team.cluster.wait_until_gone(Kind::CONFIG_MAP, &team.charts, "web-chart-values").await?;
    let [chart] = &team.outputs().await?[..] else { panic!("there is not just the Chart") };
    assert!(is_from("second")(chart) && chart["spec"]["config"].is_null(), "{chart}");
    team.finish().await
}

#[tokio::test]
async fn case_08_layers_merge_in_order_and_only_a_change_of_values_is_written() -> Result {
    let order = ["base", "e1", "e25-b", "e25-a", "e50", "config", "e51", "e100", "user", "e101", "e150"];
    let listed = ["e150", "e100", "e25-b", "e50", "e101", "e25-a", "e51", "e1"];
    // Each layer sets its own key and those of all later layers, so a key is set to its own name only if no
    // earlier layer came after it.
    let layer = |index: usize| {
        let keys = order[index..].iter().map(|key| ((*key).to_owned(), json!(order[index])));
        let text =
            json!({"last": order[index], "list": [index], "map": Value::Object(keys.collect())}).to_string();
        [config_map(order[index], &text), secret(order[index], &text)]
    };
    let team = Fixture::with((0..order.len()).flat_map(layer)).await?;
    team.apply(catalog("layered", "stable", &json!({"config": team.both("base")}))).await?;
    let extra = |kind: &str, name: &str| {
        let mut extra = team.to(name);
        // Both defaults are left to the CRD.
        if kind == "secret" {
            extra["kind"] = kind.into();
        }
        if let Ok(priority) = name[1..].parse::<u8>() {
            extra["priority"] = priority.into();
        }
        extra
    };
    let extras = listed.map(|name| [extra("configMap", name), extra("secret", name)]).concat();
    let spec = json!({"catalog": "layered", "config": team.both("config"), "userConfig": team.both("user"), "extraConfigs": extras});
    team.submit(team.app("web", &spec)).await?;
    team.pending("web").await?;
    let map: Value = order.iter().map(|key| (*key, *key)).collect();
    for output in &team.outputs().await?[..2] {
        assert_eq!(values_of(output), json!({"last": "e150", "list": [10], "map": map}));
    }

    let sources = [
        ("configMap", "web-chart-values", config_map("e150", "new: 1")),
        ("secret", "web-chart-secrets", secret("e150", "new: 1")),
    ];
    for (half, name, source) in sources {
        let kind = Kind::of(&source);
        team.apply(&source).await?;
        let output = team.output(kind, name, |output| values_of(output)["new"] == 1).await?;
        assert_eq!(values_of(&output)["last"], "e101");
        let version = &output["metadata"]["resourceVersion"];
        team.output(CHART, "web", |chart| chart["spec"]["config"][half]["resourceVersion"] == *version)
            .await?;

        let relabel = team.patch(kind, "e150", json!({"metadata": {"labels": {"tier": "top"}}}));
        assert_eq!(team.reaction_to(kind, relabel).await?.writes, [""; 0]);
    }
    team.finish().await
}

#[tokio::test]
async fn case_09_a_lost_source_freezes_all_outputs_until_it_is_repaired() -> Result {
    let team = Fixture::with([config_map("mine", "a: 1"), secret("mine", "password: canary")]).await?;
    team.submit(team.app("web", &json!({"userConfig": team.both("mine")}))).await?;
    let deployed = team.deploy("web", "1.0.0").await?["status"].take();
    let frozen = team.outputs().await?;

    team.delete(Kind::CONFIG_MAP, "mine").await?;
    team.status("web", NOT_FOUND, "ConfigMap {ns}/mine not found").await?;
    team.patch(APP, "web", json!({"spec": {"version": "2.0.0"}})).await?;
    team.apply(secret("mine", "password: \"canary")).await?;
    team.status("web", NOT_FOUND, "ConfigMap {ns}/mine not found; Secret {ns}/mine is not a YAML map")
        .await?;
    team.apply(config_map("mine", "a: 2")).await?;
    let held =
        &team.status("web", "secret-merge-failed", "Secret {ns}/mine is not a YAML map").await?["status"];
    for kept in ["/version", "/appVersion", "/release/lastDeployed"] {
        assert_eq!(held.pointer(kept), deployed.pointer(kept));
    }
    team.settle().await?;
    assert_eq!(team.outputs().await?, frozen);

    team.apply(secret("mine", "password: canary")).await?;
    team.output(CHART, "web", |chart| chart["spec"]["version"] == "2.0.0").await?;
    assert_eq!(values_of(&team.outputs().await?[0]), json!({"a": 2}));
    team.deploy("web", "2.0.0").await?;
    let events = json!(team.cluster.list(Kind::EVENT, &team.namespace).await?).to_string();
    assert!(events.contains("is not a YAML map") && !events.contains("canary"), "{events}");
    team.finish().await
}

#[tokio::test]
async fn case_10_an_app_waits_for_another_to_be_deployed_and_a_cycle_is_named() -> Result {
    let mut team = Fixture::running().await?;
    let app = |name, needs| depending_on(needs, team.app(name, &json!({})));
    team.submit(app("web", "web, db,")).await?;
    team.status("web", WAITING, "App {ns}/db not found").await?;
    team.submit(team.app("db", &json!({}))).await?;
    team.status("web", WAITING, "App {ns}/db is not deployed").await?;
    team.report("db", "1.0.0", "failed", Some("hook timed out")).await?;
    team.status("db", "failed", "hook timed out").await?;
    team.deploy("db", "0.9.0").await?;
    team.settle().await?;
    assert_eq!(team.outputs().await?.len(), 1);
    team.deploy("db", "1.0.0").await?;
    team.pending("web").await?;

    for (name, needs) in [("a", "b"), ("b", "c"), ("c", "a"), ("tail", "a")] {
        team.submit(app(name, needs)).await?;
    }
    for (name, next, cycle) in
        [("a", "b", "a -> b -> c -> a"), ("b", "c", "b -> c -> a -> b"), ("c", "a", "c -> a -> b -> c")]
    {
        team.status(name, WAITING, &format!("App {{ns}}/{next} is not deployed; dependency cycle: {cycle}"))
            .await?;
    }
    team.status("tail", WAITING, "App {ns}/a is not deployed").await?;

    assert_eq!(team.restart().await?, [""; 0]);
    team.submit(depending_on("", team.app("c", &json!({})))).await?;
    team.pending("c").await?;
    team.status("a", WAITING, "App {ns}/b is not deployed").await?;
    team.status("b", WAITING, "App {ns}/c is not deployed").await?;
    team.finish().await
}

#[tokio::test]
async fn why_shows_the_stored_cause_and_follows_it_to_the_root() -> Result {
    let team = Fixture::running().await?;
    team.apply(catalog("layered", "stable", &json!({"config": {"configMap": team.to("base")}}))).await?;
    team.submit(team.app("db", &json!({"catalog": "layered"}))).await?;
    team.submit(depending_on("db", team.app("web", &json!({})))).await?;
    team.status("db", NOT_FOUND, "Catalog {ns}/layered lacks its values: ConfigMap {ns}/base not found")
        .await?;
    team.status("web", WAITING, "App {ns}/db is not deployed").await?;

    let (why, ns) = (team.why(APP, "web").await?, &team.namespace);
    let root = format!("ConfigMap {ns}/base not found");
    assert_eq!(why.stored, format!("{WAITING}: App {ns}/db is not deployed"));
    assert_eq!(why.trails, [format!("App {ns}/db > Catalog {ns}/layered > {root}")]);
    assert_eq!(why.roots, [root]);
    team.finish().await
}
