//! The `app-gate` binary, from outside.

use example_support::{Ended, Program, Rig};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use prereq_testkit::{Kind, Manifests, Result};
use serde_json::json;

use crate::{
    fixture::{self, Fixture},
    objects::{APP, CHART, EXAMPLE, secret, values_of},
};

const APP_GATE: Program = Program(env!("CARGO_BIN_EXE_app-gate"));

#[track_caller]
fn printed(arguments: &[&str]) -> String {
    let ended = APP_GATE.run(arguments, "");
    assert_eq!((ended.code, ended.stderr.as_str()), (Some(0), ""));
    ended.stdout
}

#[test]
fn crds_prints_the_three_definitions() -> Result {
    let printed = printed(&["crds"]).objects()?;
    assert_eq!(
        serde_json::from_value::<Vec<CustomResourceDefinition>>(printed.into()).unwrap(),
        app_gate::crds()
    );
    Ok(())
}

#[test]
fn plan_prints_the_outputs_of_one_app_and_why_the_other_is_held() -> Result {
    let plan = printed(&["plan", EXAMPLE]);
    let verdicts = "\
# held     App finance/billing
#            App finance/ledger is not deployed
#            spec.config.configMap is not set yet
#            spec.config.secret is not set yet
# held     App finance/ledger
#            Chart giantswarm/ledger has no status yet
#
# 0 of 2 ready; 2 to write, 0 to delete
";
    assert!(plan.ends_with(verdicts), "{plan}");
    let outputs = plan.objects()?;
    assert_eq!(outputs.iter().map(Kind::of).collect::<Vec<_>>(), [Kind::CONFIG_MAP, CHART]);
    assert_eq!(values_of(&outputs[0]), json!({"storage": {"size": "20Gi"}}));
    assert_eq!(outputs[1]["spec"]["tarballURL"], "https://helm.example.test/in-house/postgres-3.2.0.tgz");
    Ok(())
}

#[test]
fn the_chart_namespace_can_be_chosen_and_must_be_a_name() -> Result {
    let outputs = printed(&["plan", "--chart-namespace", "charts", EXAMPLE]).objects()?;
    assert_eq!(
        outputs.iter().map(|output| &output["metadata"]["namespace"]).collect::<Vec<_>>(),
        ["charts"; 2]
    );

    let refused = APP_GATE.run(&["run", "--chart-namespace", "My Charts"], "");
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("\"My Charts\" is not a valid namespace"), "{refused:?}");
    Ok(())
}

#[tokio::test]
async fn run_works_under_the_printed_roles_and_logs_no_secret_at_any_level() -> Result {
    let mut team = Fixture::idle().await?;
    let (namespace, charts) = (team.namespace.clone(), team.charts.clone());
    let flags = ["--chart-namespace", &charts, "-n", &namespace, "-n", &charts];
    team.grant(printed(&[&["rbac"], &flags[..]].concat())).await?;
    team.apply([
        secret("mine", "password: \"canary"),
        team.app("web", &json!({"userConfig": {"secret": team.to("mine")}})),
    ])
    .await?;

    let process = APP_GATE.start(&[&["run", "--log", "trace"], &flags[..]].concat(), team.proxy.kubeconfig());
    team.status("web", "secret-merge-failed", "Secret {ns}/mine is not a YAML map").await?;
    team.apply(secret("mine", "password: canary")).await?;
    team.deploy("web", "1.0.0").await?;
    let encoded = team.outputs().await?[0]["data"]["values"].take();

    let Ended { code, stderr: log, .. } = process.terminate();
    assert_eq!(code, Some(0), "{log}");
    assert!(
        log.contains("TRACE") && !log.contains("canary") && !log.contains(encoded.as_str().unwrap()),
        "{log}"
    );
    assert_eq!(team.forbidden(), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn run_with_no_flags_takes_the_example_from_creation_to_deletion() -> Result {
    let mut rig = Rig::private(fixture::APP_GATE).await?;
    rig.install_crds(|_| true).await?;
    rig.grant(printed(&["rbac"])).await?;
    let _process = APP_GATE.start(&["run"], rig.proxy.kubeconfig());
    rig.apply(std::fs::read_to_string(EXAMPLE).unwrap()).await?;
    for (name, status) in [("ledger", "pending-install"), ("billing", "resource-not-found")] {
        rig.cluster
            .wait_for(APP, "finance", name, |app| app["status"]["release"]["status"] == status)
            .await?;
    }
    assert_eq!(rig.cluster.list(CHART, "giantswarm").await?.len(), 1);

    rig.cluster.delete(APP, "finance", "ledger").await?;
    rig.cluster.wait_until_gone(APP, "finance", "ledger").await?;
    assert_eq!(rig.cluster.get(CHART, "giantswarm", "ledger").await?, None);
    assert_eq!(rig.cluster.get(Kind::CONFIG_MAP, "giantswarm", "ledger-chart-values").await?, None);
    assert_eq!(rig.forbidden(), [""; 0]);
    Ok(())
}
