//! The managed cluster's CA.

use prereq_testkit::{Kind, Result, condition};
use serde_json::{Value, json};

use crate::{
    fixture::{CA_SECRET, Fixture, HAS_CA, NAME, POLLS, VMC, WAITING, mirror, secret, value, vmc},
    stub::{CA, Cluster, Fault, Step, status},
};

const NO_CA: &str = "cluster has no private CA";

async fn stored_ca(fleet: &Fixture) -> Result<Option<String>> {
    Ok(fleet.stored(CA_SECRET).await?.and_then(|secret| value(&secret, "cacrt")))
}

fn naming(ca_secret: &str) -> Value {
    let mut vmc = vmc(NAME);
    vmc["spec"]["caSecret"] = ca_secret.into();
    vmc
}

#[tokio::test]
async fn case_09_the_ca_is_fetched_once_the_cluster_is_truly_active_and_no_status_is_lost() -> Result {
    let fleet = Fixture::with_inputs().await?;
    fleet.rancher.add("c-1", Cluster { state: "pending", ..Cluster::named(NAME) });
    fleet.apply(mirror()).await?;
    let mut conditions = fleet.ca("False", WAITING).await?["status"]["conditions"].take();
    let pushed = json!({"type": "ManifestPushed", "status": "False", "message": "theirs"});
    conditions.as_array_mut().unwrap().push(pushed.clone());
    let registration = json!({"status": "Applied", "clusterID": "c-1"});
    fleet
        .patch_status(
            VMC,
            NAME,
            json!({"state": "Active", "conditions": conditions, "rancherRegistration": registration}),
        )
        .await?;

    fleet.ca("False", "cluster c-1 is not active yet").await?;
    fleet.rancher.change(|rancher| {
        let cluster = rancher.cluster("c-1");
        (cluster.state, cluster.agent_image) = ("active", "");
    });
    fleet.polls(&[Step::State]).await?;
    assert_eq!(fleet.ready("True", "Ready").await?["spec"].get("caSecret"), None);
    assert_eq!((fleet.rancher.count(Step::Ca), stored_ca(&fleet).await?), (0, None));

    fleet.rancher.change(|rancher| rancher.cluster("c-1").agent_image = "agent:1");
    let done = fleet.ca("True", HAS_CA).await?;
    assert_eq!(
        (&done["spec"]["caSecret"], stored_ca(&fleet).await?.as_deref()),
        (&json!(CA_SECRET), Some(CA))
    );
    assert_eq!(
        fleet.writes().iter().rfind(|write| !write.ends_with("/status")).unwrap(),
        "patch verrazzanomanagedclusters/edge1"
    );
    assert_eq!(
        (&done["status"]["state"], &done["status"]["rancherRegistration"]),
        (&json!("Active"), &registration)
    );
    assert_eq!(condition(&done, "ManifestPushed"), Some(&pushed));
    assert_eq!(condition(&done, "Ready").unwrap()["status"], "True");
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn case_10_no_source_gives_no_secret_and_the_users_own_is_left_alone() -> Result {
    let fleet = Fixture::with_inputs().await?;
    fleet.rancher.add("c-1", Cluster { secrets: [].into(), ..Cluster::named(NAME) });
    fleet.apply(vmc(NAME)).await?;
    fleet.ca("False", NO_CA).await?;
    assert_eq!(fleet.ready("True", "Ready").await?["spec"].get("caSecret"), None);
    assert_eq!(stored_ca(&fleet).await?, None);
    fleet.finish(POLLS).await?;

    // The second is the name that the operator would have chosen.
    for given in ["own-ca", CA_SECRET] {
        let fleet = Fixture::with_inputs().await?;
        fleet.apply(naming(given)).await?;
        fleet.ca("False", &format!("Secret {{ns}}/{given} not found")).await?;
        fleet.ready("True", "Ready").await?;
        fleet.apply(secret(given, &[("ca.crt", "misplaced")])).await?;
        fleet.ca("False", &format!("Secret {{ns}}/{given} lacks key cacrt")).await?;
        let theirs = fleet.apply(secret(given, &[("cacrt", "theirs")])).await?.pop();
        assert_eq!(fleet.ca("True", &format!("CA is in Secret {given}")).await?["spec"]["caSecret"], given);
        fleet.polls(&[Step::Manifest]).await?;
        assert_eq!(fleet.stored(given).await?, theirs);
        assert_eq!([Step::State, Step::Ca].map(|step| fleet.rancher.count(step)), [0, 0]);
        fleet.finish(&[Step::Manifest]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_ca_follows_its_sources_in_order_and_goes_only_when_rancher_says_there_is_none() -> Result {
    let fleet = Fixture::complete().await?;
    let set = |source, content| {
        fleet.rancher.change(|rancher| _ = rancher.cluster("c-1").secrets.insert(source, content));
    };
    set("verrazzano-system/verrazzano-tls", ("ca.crt", "second"));
    fleet.rancher.fail(Step::Ca, status(403));
    assert_eq!(fleet.ca("False", "Rancher CA: status 403").await?["spec"]["caSecret"], CA_SECRET);
    assert_eq!(stored_ca(&fleet).await?.as_deref(), Some(CA));
    fleet.rancher.recover();
    fleet.ca("True", HAS_CA).await?;
    assert_eq!(stored_ca(&fleet).await?.as_deref(), Some(CA));

    set("cattle-system/tls-ca", ("other", "key"));
    fleet
        .wait_for(Kind::SECRET, CA_SECRET, |secret| value(secret, "cacrt").as_deref() == Some("second"))
        .await?;
    fleet.rancher.change(|rancher| rancher.cluster("c-1").secrets.clear());
    assert_eq!(fleet.ca("False", NO_CA).await?["spec"].get("caSecret"), None);
    assert_eq!(stored_ca(&fleet).await?, None);
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn a_ca_that_the_user_names_later_replaces_the_fetched_one() -> Result {
    let fleet = Fixture::complete().await?;
    fleet.apply([secret("own-ca", &[("cacrt", "theirs")]), naming("own-ca")]).await?;
    assert_eq!(fleet.ca("True", "CA is in Secret own-ca").await?["spec"]["caSecret"], "own-ca");
    assert_eq!(stored_ca(&fleet).await?, None);
    fleet.finish(&[Step::Manifest]).await
}

#[tokio::test]
async fn a_foreign_secret_in_the_way_of_the_ca_is_reported_and_does_not_affect_ready() -> Result {
    let fleet = Fixture::with_inputs().await?;
    fleet.apply([secret(CA_SECRET, &[("cacrt", "theirs")]), vmc(NAME)]).await?;
    fleet.ca("False", "Secret {ns}/ca-secret-edge1 belongs to something else").await?;
    assert_eq!(fleet.ready("True", "Ready").await?["spec"].get("caSecret"), None);
    assert_eq!(stored_ca(&fleet).await?.as_deref(), Some("theirs"));
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn a_404_does_not_remove_the_ca_unless_rancher_itself_is_there() -> Result {
    let fleet = Fixture::complete().await?;
    let ca = fleet.stored(CA_SECRET).await?;
    // The poll of the state is stuck, so its last answer stands.
    fleet.rancher.fail(Step::State, Fault::Hang);
    fleet.rancher.wait_for(1, Step::State).await;
    fleet.rancher.change(|rancher| rancher.faults.push((Some(Step::Ca), None, status(404))));
    fleet.rancher.wait_for(1, Step::State).await;
    fleet.rancher.fail(None, status(404));
    fleet.ca("False", "Rancher cluster state: status 404").await?;
    assert_eq!(fleet.stored(CA_SECRET).await?, ca);
    fleet.rancher.recover();
    fleet.all_done().await?;
    fleet.finish(POLLS).await
}
