//! Logins, and answers and IDs that are not what they should be.

use prereq_testkit::Result;
use serde_json::json;

use crate::{
    fixture::{Fixture, KUBECONFIG, NAME, POLLS, VMC, WAITING, WHOLE, mirror, vmc},
    stub::{Cluster, Fault, Step, status},
};

#[tokio::test]
async fn an_expired_token_is_replaced_by_one_login_and_nothing_shows() -> Result {
    let fleet = Fixture::complete().await?;
    let before = fleet.settle().await?.writes;
    fleet.rancher.change(|rancher| rancher.sessions.clear());
    fleet.polls(POLLS).await?;
    assert_eq!((fleet.rancher.count(Step::Login), fleet.settle().await?.writes), (2, before));

    fleet
        .rancher
        .change(|rancher| (rancher.password, rancher.sessions) = ("canary-new".to_owned(), Vec::new()));
    fleet.failed(Some("c-1"), "Rancher manifest: login: status 401").await?;
    fleet.set_password("canary-new").await?;
    fleet.all_done().await?;
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn an_id_stays_text_in_paths_and_queries() -> Result {
    const ID: &str = "c/../1?a=b&clusterId=c#d %2e é";
    let fleet = Fixture::with_inputs().await?;
    fleet.rancher.add(ID, Cluster::named(NAME));
    fleet.apply(mirror()).await?;
    fleet.ready("False", WAITING).await?;
    let set = |id: &str| json!({"rancherRegistration": {"status": "Completed", "clusterID": id}});
    fleet.patch_status(VMC, NAME, set("..")).await?;
    fleet.ca("False", "Rancher cluster state: the cluster ID cannot be sent").await?;
    fleet.failed(Some(".."), "Rancher manifest: registration token: status 404").await?;
    assert_eq!(fleet.rancher.count(Step::State), 0);

    fleet.patch_status(VMC, NAME, set(ID)).await?;
    fleet.completed(ID).await?;
    fleet.all_done().await?;
    fleet.finish(POLLS).await
}

#[tokio::test]
async fn a_bad_answer_is_named_and_never_quoted() -> Result {
    let fleet = Fixture::with_inputs().await?;
    let answer = |body: &str| Fault::Answer(200, body.to_owned());
    fleet.rancher.fail(Step::Login, status(307));
    fleet.apply(vmc(NAME)).await?;
    fleet.failed(None, "Rancher import: login: status 307").await?;
    for (step, fault, id, message) in [
        (Step::Login, answer("<html>canary"), None, "import: login: the answer has no usable JSON"),
        (
            Step::Login,
            answer(r#"{"token": "canary\r\nx: y"}"#),
            None,
            "import: login: the answer has no usable token",
        ),
        (
            Step::Login,
            answer(&" ".repeat(2 << 20)),
            None,
            "import: login: the answer is larger than 1024 KiB",
        ),
        (Step::Import, answer(r#"{"id": ""}"#), None, "import: the answer has no usable cluster ID"),
        (
            Step::CreateToken,
            answer("[]"),
            Some("c-1"),
            "manifest: registration token: the answer has no usable token",
        ),
        (
            Step::Manifest,
            answer(&"a".repeat(300 << 10)),
            Some("c-1"),
            "manifest: the answer is larger than 256 KiB",
        ),
    ] {
        fleet.rancher.fail(step, fault);
        fleet.failed(id, &format!("Rancher {message}")).await?;
        fleet.bundle(&WHOLE[..2], KUBECONFIG).await?;
    }
    fleet.rancher.recover();
    fleet.all_done().await?;
    fleet.finish(POLLS).await
}
