//! What the webhook admits, warns of and denies.

use prereq_testkit::{Kind, Manifests, Result};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, NOT_FOUND},
    objects::{APP, CHART, EXAMPLE, awaiting_config, config_map, secret, values_of},
};

const NO_CONFIG_MAP: &str = "spec.config.configMap is not set yet";
const NO_SECRET: &str = "spec.config.secret is not set yet";

#[tokio::test]
async fn case_01_an_app_without_its_config_is_admitted_with_warnings_and_held() -> Result {
    let team = Fixture::running().await?;
    let warnings = team.submit(awaiting_config(team.app("web", &json!({})))).await?;
    assert_eq!(warnings, [NO_CONFIG_MAP, NO_SECRET]);

    let app = team.status("web", NOT_FOUND, &format!("{NO_CONFIG_MAP}; {NO_SECRET}")).await?;
    assert_eq!((&app["status"]["version"], &app["status"]["appVersion"]), (&json!(""), &json!("")));
    team.settle().await?;
    assert_eq!(team.writes(), ["apply apps/web/status"]);
    team.finish().await
}

#[tokio::test]
async fn case_02_half_a_config_is_admitted_and_the_other_half_is_named() -> Result {
    let team = Fixture::with([config_map("platform", "a: 1")]).await?;
    team.submit(awaiting_config(team.app("web", &json!({})))).await?;
    team.status("web", NOT_FOUND, &format!("{NO_CONFIG_MAP}; {NO_SECRET}")).await?;

    let half = json!({"config": {"configMap": team.to("platform")}});
    assert_eq!(team.submit(awaiting_config(team.app("web", &half))).await?, [NO_SECRET]);
    team.status("web", NOT_FOUND, NO_SECRET).await?;
    assert_eq!(team.outputs().await?, [Value::Null; 0]);
    team.finish().await
}

#[tokio::test]
async fn case_03_the_last_missing_object_releases_all_outputs() -> Result {
    let team = Fixture::running().await?;
    team.submit(awaiting_config(team.app("web", &json!({"config": team.both("platform")})))).await?;
    team.status("web", NOT_FOUND, "ConfigMap {ns}/platform not found; Secret {ns}/platform not found")
        .await?;
    team.apply(config_map("platform", "plain: 1")).await?;
    team.status("web", NOT_FOUND, "Secret {ns}/platform not found").await?;
    assert_eq!(team.outputs().await?, [Value::Null; 0]);

    team.apply(secret("platform", "hidden: 2")).await?;
    team.pending("web").await?;
    let [plain, hidden, chart] = &team.outputs().await?[..] else { panic!("there are not three outputs") };
    assert_eq!((values_of(plain), values_of(hidden)), (json!({"plain": 1}), json!({"hidden": 2})));
    let revision = |output: &Value, name| json!({"name": name, "namespace": team.charts, "resourceVersion": output["metadata"]["resourceVersion"]});
    let config = json!({"configMap": revision(plain, "web-chart-values"), "secret": revision(hidden, "web-chart-secrets")});
    assert_eq!(chart["spec"]["config"], config);
    for metadata in [plain, hidden, chart].map(|output| &output["metadata"]) {
        assert_eq!(metadata["labels"]["giantswarm.io/managed-by"], "app-gate");
        assert_eq!(metadata["annotations"]["chart-operator.giantswarm.io/app-name"], "web");
        assert_eq!(metadata["annotations"]["chart-operator.giantswarm.io/app-namespace"], team.namespace);
    }
    team.finish().await
}

#[tokio::test]
async fn case_04_an_app_with_no_configuration_gets_its_chart_at_once() -> Result {
    let team = Fixture::running().await?;
    let unset = json!({"name": "", "namespace": ""});
    let halves = json!({"configMap": unset, "secret": unset});
    let empty = json!({"config": halves, "userConfig": halves, "extraConfigs": [unset]});
    for (name, more) in [("bare", json!({})), ("empty", empty)] {
        assert_eq!(team.submit(team.app(name, &more)).await?, [""; 0]);
        team.pending(name).await?;
        let url = "https://example.test/stable/shop-1.0.0.tgz";
        let spec = json!({"name": name, "namespace": "target", "version": "1.0.0", "tarballURL": url});
        assert_eq!(team.output(CHART, name, |_| true).await?["spec"], spec);
    }
    assert_eq!(team.outputs().await?.iter().map(Kind::of).collect::<Vec<_>>(), [CHART, CHART]);
    team.finish().await
}

#[tokio::test]
async fn case_05_every_missing_dependency_is_warned_of_and_any_order_ends_the_same() -> Result {
    let team = Fixture::with_fallback_namespaces().await?;
    let lacking = json!({"catalog": team.namespace, "catalogNamespace": "", "userConfig": {"configMap": team.to("mine")}});
    let causes = [
        format!("Catalog {} not found in default or giantswarm", team.namespace),
        format!("ConfigMap {}/mine not found", team.namespace),
    ];
    assert_eq!(team.submit(team.app("web", &lacking)).await?, causes);
    team.status("web", NOT_FOUND, &causes.join("; ")).await?;

    // Each of the 24 orders has its own copy of the example, under names of its own.
    for order in 0..24 {
        let [ledger, billing] = ["ledger", "billing"].map(|name| format!("{name}-{order}"));
        let example = (std::fs::read_to_string(EXAMPLE).unwrap().replace("finance", &team.namespace))
            .replace("name: in-house", &format!("name: {}-{order}", team.namespace))
            .replace("catalog: in-house", &format!("catalog: {}-{order}", team.namespace))
            .replace("ledger", &ledger)
            .replace("billing", &billing);
        let mut left = example.objects()?;
        left.retain(|object| Kind::of(object) != Kind::NAMESPACE);
        let mut choices = order;
        for count in (1..=left.len()).rev() {
            team.apply(left.remove(choices % count)).await?;
            choices /= count;
        }

        let held = format!("App {{ns}}/{ledger} is not deployed; {NO_CONFIG_MAP}; {NO_SECRET}");
        team.status(&billing, NOT_FOUND, &held).await?;
        team.pending(&ledger).await?;
        let chart = team.output(CHART, &ledger, |_| true).await?;
        let values = team.output(Kind::CONFIG_MAP, &format!("{ledger}-chart-values"), |_| true).await?;
        assert_eq!(chart["spec"]["tarballURL"], "https://helm.example.test/in-house/postgres-3.2.0.tgz");
        assert_eq!(
            chart["spec"]["config"]["configMap"]["resourceVersion"],
            values["metadata"]["resourceVersion"]
        );
        assert_eq!(values_of(&values), json!({"storage": {"size": "20Gi"}}));
    }
    assert_eq!(team.outputs().await?.len(), 24 * 2);
    team.finish().await
}

#[tokio::test]
async fn case_06_an_invalid_app_is_denied_and_is_not_reconciled_if_it_gets_in() -> Result {
    let team = Fixture::running().await?;
    let (long, too_long) = ("a".repeat(54), "metadata.name has 54 characters; the limit is 53");
    let nowhere = json!({"name": "values", "namespace": ""});
    team.submit(team.app(&long[1..], &json!({}))).await?;
    let forms = [
        (&*long, json!({}), too_long),
        (&long[1..], json!({"namespace": "other"}), "spec.namespace cannot be changed from target"),
        ("web", json!({"kubeConfig": {"inCluster": false}}), "spec.kubeConfig.secret must be set"),
        (
            "web",
            json!({"kubeConfig": {"inCluster": false, "secret": nowhere}}),
            "spec.kubeConfig.secret has a name",
        ),
        (
            "web",
            json!({"config": {"configMap": nowhere}}),
            "spec.config.configMap has a name but no namespace",
        ),
        ("web", json!({"config": {"secret": nowhere}}), "spec.config.secret has a name"),
        ("web", json!({"userConfig": {"configMap": nowhere}}), "spec.userConfig.configMap has a name"),
        ("web", json!({"userConfig": {"secret": nowhere}}), "spec.userConfig.secret has a name"),
        ("web", json!({"extraConfigs": [team.to("fine"), nowhere]}), "spec.extraConfigs[1] has a name"),
    ];
    for (name, more, fault) in forms {
        let denial = team.submit(team.app(name, &more)).await.unwrap_err().to_string();
        assert!(denial.contains(&format!("denied the request: {fault}")), "{denial}");
    }
    assert_eq!(team.cluster.list(APP, &team.namespace).await?.len(), 1);
    team.finish().await?;

    let team = Fixture::with_webhook_down().await?;
    team.submit(team.app(&long, &json!({}))).await?;
    team.status(&long, "invalid", too_long).await?;
    assert_eq!(team.outputs().await?, [Value::Null; 0]);
    team.finish().await
}

#[tokio::test]
async fn a_remote_cluster_is_admitted_and_reported_as_unsupported() -> Result {
    let team = Fixture::running().await?;
    let remote = json!({"kubeConfig": {"inCluster": false, "secret": team.to("kubeconfig")}});
    assert_eq!(team.submit(team.app("web", &remote)).await?, ["remote clusters are not supported"]);
    team.status("web", "unsupported", "remote clusters are not supported").await?;
    assert_eq!(team.outputs().await?, [Value::Null; 0]);
    team.finish().await
}

#[tokio::test]
async fn an_app_that_is_being_deleted_is_always_admitted() -> Result {
    let team = Fixture::running().await?;
    let mut app = team.app("web", &json!({}));
    app["metadata"]["finalizers"] = json!(["example.test/keep"]);
    team.submit(app).await?;
    let moved = json!({"spec": {"namespace": "other"}});
    assert_eq!(team.patch(APP, "web", moved.clone()).await.unwrap_err().code(), Some(403));
    team.delete(APP, "web").await?;
    assert_eq!(team.patch(APP, "web", moved).await?["spec"]["namespace"], "other");
    Ok(())
}
