//! The bundle, and the Secrets that it is made of.

use prereq_testkit::{ControlPlane, Kind, Result, condition};
use serde_json::{Value, json};

use crate::{
    fixture::{
        AGENT, CA_SECRET, Fixture, KUBECONFIG, MANIFEST, NAME, POLLS, REGISTRATION, VMC, WHOLE, agent,
        documents, inputs, secret, value, vmc,
    },
    stub::{PART, Step},
};

#[tokio::test]
async fn case_01_both_secrets_and_a_healthy_rancher_give_a_whole_bundle() -> Result {
    let fleet = Fixture::empty().await?;
    let [mut agent, mut registration] = inputs(NAME);
    agent["type"] = "example.test/agent".into();
    agent["metadata"]["labels"] = json!({"stays": "behind"});
    // Keys and base64 that YAML would take for something other than text.
    for (key, base64) in
        [("on", "true"), ("1", "1234"), ("y", "null"), ("e", "1e10"), ("x", "0x1F"), ("none", "")]
    {
        registration["data"][key] = base64.into();
    }
    registration["data"]["long"] = "QUJD".repeat(500).into();
    fleet.apply([&agent, &registration, &vmc(NAME)]).await?;

    fleet.completed("c-1").await?;
    let done = fleet.all_done().await?;
    assert_eq!(done["spec"]["managedClusterManifestSecret"], MANIFEST);
    assert_eq!((&done["spec"]["description"], &done["status"]["state"]), (&json!("ours"), &json!("Pending")));
    let members: Vec<_> = condition(&done, "Ready").unwrap().as_object().unwrap().keys().collect();
    assert_eq!(members, ["lastTransitionTime", "message", "status", "type"]);

    let manifest = fleet.bundle(&WHOLE, KUBECONFIG).await?;
    let copy = |name: &str, sort: &str, input: &Value| {
        let metadata = json!({"name": name, "namespace": "verrazzano-system"});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": sort, "data": input["data"]})
    };
    let copies = [copy(WHOLE[0], "example.test/agent", &agent), copy(WHOLE[1], "Opaque", &registration)];
    assert_eq!(documents(&manifest)[..2], copies);
    assert_eq!(
        (&manifest["type"], value(&manifest, "rancher-yaml").as_deref()),
        (&json!("Opaque"), Some(PART))
    );

    let first =
        |write: String| fleet.writes().iter().position(|other| *other == write).expect("it was written");
    assert!(
        first(format!("apply secrets/{MANIFEST}")) < first(format!("patch verrazzanomanagedclusters/{NAME}"))
    );
    fleet.polls(POLLS).await?;
    assert_eq!(
        [Step::Login, Step::Import, Step::CreateToken].map(|step| fleet.rancher.count(step)),
        [1, 1, 1]
    );
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn case_02_each_missing_secret_or_key_is_named_and_its_arrival_writes_the_bundle() -> Result {
    let fleet = Fixture::empty().await?;
    fleet.apply(vmc(NAME)).await?;
    let missing = |name: &str| format!("Secret {{ns}}/{name} not found");
    fleet.ready("False", &format!("{}; {}", missing(AGENT), missing(REGISTRATION))).await?;
    // Rancher's steps have inputs of their own.
    fleet.completed("c-1").await?;

    fleet
        .apply([secret(AGENT, &[("managed-cluster-name", NAME)]), secret(REGISTRATION, &[("other", "key")])])
        .await?;
    let no_kubeconfig = format!("Secret {{ns}}/{AGENT} lacks key admin-kubeconfig");
    let no_name = format!("Secret {{ns}}/{REGISTRATION} lacks key managed-cluster-name");
    fleet.ready("False", &format!("{no_kubeconfig}; {no_name}")).await?;
    fleet.apply(agent(NAME, KUBECONFIG)).await?;
    let held = fleet.ready("False", &no_name).await?;
    assert_eq!(held["spec"].get("managedClusterManifestSecret"), None);
    assert!(!fleet.writes().contains(&format!("apply secrets/{MANIFEST}")));

    // Rancher's answers never change, so only the watch can wake it.
    fleet.apply(inputs(NAME)).await?;
    fleet.bundle(&WHOLE, KUBECONFIG).await?;
    fleet.all_done().await?;
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn case_03_the_bundle_follows_its_inputs_and_is_withdrawn_without_one() -> Result {
    let fleet = Fixture::complete().await?;
    fleet.apply(agent(NAME, "canary-rotated")).await?;
    fleet.bundle(&WHOLE, "canary-rotated").await?;

    for lost in [AGENT, REGISTRATION] {
        fleet.delete(Kind::SECRET, lost).await?;
        let held = fleet.ready("False", &format!("Secret {{ns}}/{lost} not found")).await?;
        assert_eq!(held["spec"], json!({"description": "ours", "caSecret": CA_SECRET}));
        assert!(fleet.stored(MANIFEST).await?.is_none() && fleet.stored(CA_SECRET).await?.is_some());

        fleet.apply(inputs(NAME)).await?;
        fleet.bundle(&WHOLE, KUBECONFIG).await?;
        assert_eq!(fleet.all_done().await?["spec"]["managedClusterManifestSecret"], MANIFEST);
    }
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn case_11_a_deleted_output_is_rebuilt_and_both_go_with_their_owner() -> Result {
    let fleet = Fixture::complete().await?;
    let owner = fleet.all_done().await?["metadata"]["uid"].take();
    for output in [MANIFEST, CA_SECRET] {
        let before = fleet.stored(output).await?.expect("it is done");
        fleet.delete(Kind::SECRET, output).await?;
        let after = fleet
            .wait_for(Kind::SECRET, output, |now| now["metadata"]["uid"] != before["metadata"]["uid"])
            .await?;
        assert_eq!(after["data"], before["data"]);
        assert_eq!(after["metadata"]["ownerReferences"][0]["uid"], owner);
    }

    fleet.delete(VMC, NAME).await?;
    fleet
        .wait_for_stats("its calls to end", |stats| {
            (stats.resources, stats.calls, stats.secrets_held) == (0, 0, 0)
        })
        .await?;
    if ControlPlane::shared().has_controller_manager() {
        for output in [MANIFEST, CA_SECRET] {
            fleet.cluster.wait_until_gone(Kind::SECRET, &fleet.namespace, output).await?;
        }
    } else {
        eprintln!("this control plane collects no garbage, so only the owner references were checked");
    }
    for input in [AGENT, REGISTRATION] {
        assert_eq!(fleet.stored(input).await?.expect("it stays")["metadata"].get("ownerReferences"), None);
    }
    fleet.finish(&[]).await
}
