//! The import into Rancher, and the status that tells of it.

use prereq_testkit::{Kind, Result, condition};
use serde_json::json;

use crate::{
    fixture::{
        Fixture, HAS_CA, KUBECONFIG, MANIFEST, NAME, POLLS, VMC, WAITING, WHOLE, WITHOUT_PART, inputs,
        mirror, value, vmc,
    },
    stub::{Cluster, PART, PASSWORD, Step, status},
};

#[tokio::test]
async fn case_04_a_mirror_waits_for_its_id_and_is_never_imported() -> Result {
    let mut fleet = Fixture::with_inputs().await?;
    fleet.rancher.add("c-known", Cluster::named(NAME));
    fleet.apply(mirror()).await?;
    let waiting = fleet.ready("False", WAITING).await?;
    fleet.bundle(&WHOLE[..2], KUBECONFIG).await?;
    assert_eq!(waiting["status"].get("rancherRegistration"), None);
    assert_eq!(fleet.restart().await?, [""; 0]);
    assert_eq!((fleet.settle().await?.calls, fleet.rancher.calls()), (0, Vec::new()));

    let theirs = json!({"status": "Applied", "clusterID": "c-known"});
    fleet.patch_status(VMC, NAME, json!({"rancherRegistration": theirs})).await?;
    let ready = fleet.ready("True", "Ready").await?;
    assert_eq!(ready["status"]["rancherRegistration"], theirs);
    fleet.bundle(&WHOLE, KUBECONFIG).await?;
    fleet.all_done().await?;
    assert_eq!([Step::Import, Step::Lookup].map(|step| fleet.rancher.count(step)), [0, 0]);
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn case_05_without_rancher_the_bundle_has_two_parts_and_completes_unprompted() -> Result {
    let mut fleet = Fixture::idle().await?;
    fleet.apply(inputs(NAME)).await?;
    fleet.apply(vmc(NAME)).await?;
    fleet.start();
    let goes_without = async |fleet: &Fixture, step: &str| {
        let failed = fleet.failed(None, step).await?;
        let ready = condition(&failed, "Ready").unwrap();
        assert_eq!((&ready["status"], &ready["message"]), (&json!("True"), &json!(WITHOUT_PART)));
        assert_eq!(failed["spec"]["managedClusterManifestSecret"], MANIFEST);
        fleet.bundle(&WHOLE[..2], KUBECONFIG).await
    };
    goes_without(&fleet, "Rancher import: login: Connection refused").await?;

    fleet.rancher.change(|rancher| rancher.password = "another".to_owned());
    fleet.rancher.listen(None);
    goes_without(&fleet, "Rancher import: login: status 401").await?;

    fleet.cluster.delete(Kind::SECRET, &fleet.admin_namespace, "rancher-admin-secret").await?;
    goes_without(&fleet, &format!("Secret {}/rancher-admin-secret not found", fleet.admin_namespace)).await?;

    fleet.set_password(PASSWORD).await?;
    goes_without(&fleet, "Rancher import: login: status 401").await?;
    fleet.rancher.change(|rancher| rancher.password = PASSWORD.to_owned());
    fleet.completed("c-1").await?;
    fleet.bundle(&WHOLE, KUBECONFIG).await?;
    fleet.all_done().await?;
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn case_06_an_id_is_saved_though_a_later_call_fails_and_an_existing_one_is_used() -> Result {
    let mut fleet = Fixture::with_inputs().await?;
    fleet.rancher.fail(Step::CreateToken, status(500));
    fleet.apply(vmc(NAME)).await?;
    fleet.failed(Some("c-1"), "Rancher manifest: registration token: status 500").await?;
    fleet.rancher.fail(Step::Manifest, status(502));
    fleet.failed(Some("c-1"), "Rancher manifest: status 502").await?;
    fleet.ca("True", HAS_CA).await?;
    assert_eq!(fleet.writes_on_restart(POLLS).await?, [""; 0]);
    fleet.rancher.recover();
    fleet.completed("c-1").await?;
    assert_eq!([Step::Import, Step::Lookup].map(|step| fleet.rancher.count(step)), [1, 0]);

    fleet.rancher.add("c-known", Cluster::named("edge2"));
    fleet.apply(vmc("edge2")).await?;
    let existing = json!({"status": "Completed", "clusterID": "c-known"});
    fleet.wait_for(VMC, "edge2", |vmc| vmc["status"]["rancherRegistration"] == existing).await?;
    assert_eq!([Step::Import, Step::Lookup].map(|step| fleet.rancher.count(step)), [2, 1]);
    fleet.check_history().await
}

#[tokio::test]
async fn case_07_an_empty_manifest_is_a_failure_that_keeps_the_earlier_part() -> Result {
    const EMPTY: &str = "Rancher returned an empty manifest";
    let mut fleet = Fixture::with_inputs().await?;
    fleet.rancher.add("c-1", Cluster { part: String::new(), ..Cluster::named(NAME) });
    fleet.apply(vmc(NAME)).await?;
    fleet.ready("False", EMPTY).await?;
    fleet.failed(Some("c-1"), EMPTY).await?;
    fleet.bundle(&WHOLE[..2], KUBECONFIG).await?;

    fleet.rancher.change(|rancher| rancher.cluster("c-1").part = PART.to_owned());
    fleet.all_done().await?;
    let whole = fleet.bundle(&WHOLE, KUBECONFIG).await?;
    fleet.rancher.change(|rancher| rancher.cluster("c-1").part = "---\n# nothing\n \n".to_owned());
    fleet.ready("False", EMPTY).await?;
    fleet.failed(Some("c-1"), EMPTY).await?;
    assert_eq!(fleet.writes_on_restart(POLLS).await?, [""; 0]);
    assert_eq!(fleet.stored(MANIFEST).await?, Some(whole));

    let newer = format!("{PART}type: Opaque\n");
    fleet.rancher.change(|rancher| rancher.cluster("c-1").part.clone_from(&newer));
    fleet
        .wait_for(Kind::SECRET, MANIFEST, |manifest| value(manifest, "rancher-yaml").as_ref() == Some(&newer))
        .await?;
    fleet.all_done().await?;
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn turning_rancher_off_keeps_the_id_the_part_and_the_ca() -> Result {
    let mut fleet = Fixture::complete().await?;
    fleet.stop().await?;
    let before = fleet.writes().len();
    fleet.use_rancher(None).await?;
    fleet.start();
    fleet.ca("False", "no Rancher URL is set").await?;
    fleet.completed("c-1").await?;
    fleet.settle().await?;
    assert!(fleet.writes()[before..].iter().all(|write| write.ends_with("/status")), "{:?}", fleet.writes());
    fleet.finish(&[]).await
}
