//! Taking turns with kubectl and with other managers.

use prereq_testkit::{ControlPlane, Kind, Result};
use serde_json::json;

use super::rig::{Rig, crd, object};
use crate::support::Outcome;

fn kubectl(rig: &Rig, flags: &[&str], yaml: &str) {
    let mut command = ControlPlane::shared().kubectl().expect("the test binaries include no kubectl");
    Outcome::of(command.args(["apply", "-n", &rig.ns, "-f-"]).args(flags), yaml).exits(0);
}

fn pair(data: &str) -> String {
    object("v1", "ConfigMap", "c", &format!("data: {{{data}}}"))
        + &object("v1", "Secret", "s", &format!("stringData: {{{data}}}"))
}

async fn holds(rig: &Rig, plain: serde_json::Value, encoded: serde_json::Value) -> Result {
    assert_eq!(rig.get(Kind::CONFIG_MAP, "c").await?["data"], plain);
    assert_eq!(rig.get(Kind::SECRET, "s").await?["data"], encoded);
    Ok(())
}

#[tokio::test]
async fn what_kubectl_applied_updates_without_conflict_loses_dropped_fields_and_goes_back() -> Result {
    for flags in [&[][..], &["--server-side"]] {
        let rig = Rig::tenant().await?;
        kubectl(&rig, flags, &pair("kept: a, dropped: a"));
        rig.run("apply", &pair("kept: b, later: b")).exits(0).says("2 changed");
        holds(&rig, json!({"kept": "b", "later": "b"}), json!({"kept": "Yg==", "later": "Yg=="})).await?;
        rig.proxy.clear_requests();
        rig.run("apply", &pair("kept: b, later: b")).exits(0).says("2 unchanged");
        rig.wrote_nothing();

        kubectl(&rig, flags, &pair("kept: c, extra: c"));
        holds(&rig, json!({"kept": "c", "extra": "c"}), json!({"kept": "Yw==", "extra": "Yw=="})).await?;
        rig.run("apply", &pair("kept: a")).exits(0);
        holds(&rig, json!({"kept": "a"}), json!({"kept": "YQ=="})).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_key_dropped_from_string_data_leaves_the_secret_and_nothing_is_added() -> Result {
    let rig = Rig::admin().await?;
    rig.run("apply", &pair("kept: a, dropped: a")).exits(0);
    rig.run("apply", &pair("kept: a")).exits(0).says("2 changed");
    holds(&rig, json!({"kept": "a"}), json!({"kept": "YQ=="})).await?;
    let metadata = &rig.get(Kind::SECRET, "s").await?["metadata"];
    assert!(metadata["labels"].is_null() && metadata["annotations"].is_null(), "{metadata}");
    Ok(())
}

#[tokio::test]
async fn drift_is_rewritten_or_is_a_conflict_that_names_the_other_manager() -> Result {
    let rig = Rig::admin().await?;
    rig.run("apply", &pair("k: a")).exits(0);
    rig.cluster.patch(Kind::SECRET, &rig.ns, "s", json!({"data": {"k": null}})).await?;
    rig.cluster
        .patch(Kind::CONFIG_MAP, &rig.ns, "c", json!({"data": {"k": "theirs", "more": "theirs"}}))
        .await?;
    let outcome = rig.run("apply", &pair("k: a"));
    outcome
        .exits(1)
        .says("s changed")
        .says("conflict with \"prereq-testkit\"")
        .says(".data.k")
        .says("--force-conflicts");
    holds(&rig, json!({"k": "theirs", "more": "theirs"}), json!({"k": "YQ=="})).await?;
    rig.run("apply --force-conflicts", &pair("k: a")).exits(0).says("1 changed, 1 unchanged");
    holds(&rig, json!({"k": "a", "more": "theirs"}), json!({"k": "YQ=="})).await?;
    rig.run("apply --field-manager other", &pair("k: b")).exits(1).says("conflict with \"kubectl\"");
    Ok(())
}

#[tokio::test]
async fn the_defaults_of_a_schema_are_no_change_also_where_crds_may_not_be_read() -> Result {
    let rules = "spec: {type: object, properties: {rules: {type: array, items: {type: object, \
                 properties: {name: {type: string}, action: {type: string, default: keep}}}}}}";
    ControlPlane::shared().cluster().install_crds(crd("defaults.test", "Widget", rules)).await?;
    let widget =
        |rule: &str| object("defaults.test/v1", "Widget", "w", &format!("spec: {{rules: [{{{rule}}}]}}"));
    for rig in Rig::both().await? {
        rig.run("apply", &widget("name: a, action: drop")).exits(0);
        rig.run("apply", &widget("name: a")).exits(0).says("1 changed");
        rig.proxy.clear_requests();
        rig.run("apply", &widget("name: a")).exits(0).says("1 unchanged");
        rig.wrote_nothing();
    }
    Ok(())
}

#[tokio::test]
async fn the_warnings_of_the_server_are_passed_on() -> Result {
    let endpoints = object("v1", "Endpoints", "e", "");
    Rig::admin().await?.run("apply", &endpoints).exits(0).says("e warning: v1 Endpoints is deprecated");
    Ok(())
}
