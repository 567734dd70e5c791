//! What the Certificates and their requests tell.

use prereq_testkit::{Fault, Match, Result};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, said},
    objects::{CERTIFICATE, ISSUER, POLICY, REQUEST, gateway, https, local, policy, request, status},
};

async fn held_by(edge: &Fixture, words: &str) -> Result<Value> {
    let message = format!("0 of 1 certificates ready; Certificate {{ns}}/public-api is not ready: {words}");
    edge.not_enforced("tls", "CertificateNotReady", &message).await
}

#[tokio::test]
async fn a_certificate_with_no_status_or_an_outdated_one_is_not_ready() -> Result {
    let edge = Fixture::issuing(&["api"]).await?;
    held_by(&edge, "it has no status yet").await?;
    edge.issue("public-api").await?;
    edge.enforced("tls", "1 of 1 certificates ready").await?;

    edge.patch(POLICY, "tls", json!({"spec": {"commonName": "api.example.test"}})).await?;
    held_by(&edge, "its status is for an older generation").await?;
    edge.finish().await
}

#[tokio::test]
async fn the_latest_request_explains_an_unready_certificate() -> Result {
    let edge = Fixture::issuing(&["api"]).await?;
    let certificate =
        edge.set_ready(CERTIFICATE, "public-api", false, "DoesNotExist", "no Secret yet").await?;
    held_by(&edge, "DoesNotExist: no Secret yet").await?;

    // Only the revision as a number puts `b` last; and the request that is named after it is not its own.
    let mut stranger = request(&certificate, "public-api-11", 11);
    stranger["metadata"]["ownerReferences"] = json!([]);
    edge.apply([stranger, request(&certificate, "b", 10), request(&certificate, "c", 9)]).await?;
    edge.patch_status(REQUEST, "c", status("Ready", false, "Failed", "long ago")).await?;
    let steps = [
        (status("Ready", false, "Pending", "an order is open"), "is not ready: Pending: an order is open"),
        (status("Ready", false, "Failed", "the order ended"), "has failed: Failed: the order ended"),
        (status("Ready", false, "Denied", "by a rule"), "has failed: Denied: by a rule"),
        (status("Denied", true, "Approver", "too long"), "has failed: Approver: too long"),
        (status("InvalidRequest", true, "BadKey", "too short"), "has failed: BadKey: too short"),
    ];
    for (status, words) in steps {
        edge.patch_status(REQUEST, "b", status).await?;
        held_by(&edge, &format!("CertificateRequest {{ns}}/b {words}")).await?;
    }
    edge.patch_status(REQUEST, "b", status("Ready", true, "Issued", "signed")).await?;
    held_by(&edge, "DoesNotExist: no Secret yet").await?;
    edge.finish().await
}

#[tokio::test]
async fn a_failed_renewal_is_mentioned_while_the_policy_stays_enforced() -> Result {
    let edge = Fixture::enforcing().await?;
    let history = edge.cluster.record(POLICY, &edge.namespace, "tls").await?;
    let certificate = edge.certificates(&["public-api"]).await?.remove(0);
    edge.apply(request(&certificate, "renewal", 2)).await?;
    edge.patch_status(REQUEST, "renewal", status("Ready", false, "Failed", "rate limited")).await?;
    let message =
        "1 of 1 certificates ready; CertificateRequest {ns}/renewal has failed: Failed: rate limited";
    edge.enforced("tls", message).await?;

    edge.apply(request(&certificate, "retry", 3)).await?;
    edge.enforced("tls", "1 of 1 certificates ready").await?;
    for revision in history.revisions().await? {
        assert_eq!(said(&revision.object, "Enforced").unwrap()[0], "True");
    }
    edge.finish().await
}

#[tokio::test]
async fn requests_that_cannot_be_read_are_mentioned_and_do_not_decide() -> Result {
    let mut edge = Fixture::idle().await?;
    let _refusal = edge.proxy.inject(Match::resource("certificaterequests"), Fault::Status(403));
    edge.start();
    edge.add_ready_issuer(ISSUER, "ca").await?;
    edge.apply([gateway(&[https("api")]), policy("tls", local("ca"))]).await?;
    edge.issue("public-api").await?;
    let stored = edge.cluster.wait_for_condition(POLICY, &edge.namespace, "tls", "Ready", "True").await?;
    assert!(
        said(&stored, "Enforced").unwrap()[2].contains("certificaterequests.cert-manager.io"),
        "{stored}"
    );
    Ok(())
}
