//! The Gateway, its listeners, and who else wants them.

use prereq_testkit::{Kind, Result};
use serde_json::json;

use crate::{
    fixture::Fixture,
    objects::{CERTIFICATE, GATEWAY, ISSUER, POLICY, gateway, https, listener_policy, local, object, policy},
};

#[tokio::test]
async fn certificates_come_and_go_with_their_gateway_and_listener() -> Result {
    let mut edge = Fixture::idle().await?;
    edge.start();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "api-tls"}});
    edge.apply([secret, policy("tls", local("ca")), listener_policy("one", "pay")]).await?;
    edge.not_accepted("tls", "TargetNotFound", "Gateway {ns}/public not found").await?;
    edge.certificates(&[]).await?;

    edge.apply(gateway(&[https("api"), https("www")])).await?;
    edge.not_accepted("one", "TargetNotFound", "Gateway {ns}/public has no listener pay").await?;
    edge.certificates(&["public-api", "public-www"]).await?;

    let mut moved = https("moved");
    moved["name"] = "api".into();
    edge.apply(gateway(&[moved.clone(), https("pay")])).await?;
    edge.certificates(&["public-api", "public-pay"]).await?;
    let followed =
        edge.wait_for(CERTIFICATE, "public-api", |stored| stored["spec"]["secretName"] == "moved-tls");
    assert_eq!(followed.await?["spec"]["dnsNames"], json!(["moved.example.test"]));

    edge.apply(gateway(&[moved])).await?;
    edge.certificates(&["public-api"]).await?;
    edge.delete(GATEWAY, "public").await?;
    edge.not_accepted("tls", "TargetNotFound", "Gateway {ns}/public not found").await?;
    edge.certificates(&[]).await?;
    assert!(edge.cluster.get(Kind::SECRET, &edge.namespace, "api-tls").await?.is_some());
    edge.finish().await
}

#[tokio::test]
async fn only_an_eligible_listener_gets_a_certificate_and_the_others_are_named() -> Result {
    let edge = Fixture::issuing(&["api"]).await?;
    let plain = json!({"name": "plain", "protocol": "HTTP", "port": 80, "hostname": "plain.example.test"});
    let [mut good, mut through, mut abroad, mut nameless, mut other] =
        ["api", "through", "abroad", "nameless", "other"].map(https);
    good["tls"]["certificateRefs"] =
        json!([{"name": "api-tls", "namespace": edge.namespace}, {"name": "second"}]);
    through["protocol"] = "TLS".into();
    through["tls"] = json!({"mode": "Passthrough"});
    abroad["tls"]["certificateRefs"][0]["namespace"] = "elsewhere".into();
    nameless.as_object_mut().unwrap().remove("hostname");
    other["tls"]["certificateRefs"][0]["kind"] = "ConfigMap".into();
    let listeners = [good, plain, through, abroad, nameless, other];
    let skipped = "listener through does not terminate TLS; listener abroad refers to a Secret in another namespace; \
                   listener nameless has no hostname; listener other does not refer to a Secret";

    edge.apply(gateway(&listeners)).await?;
    edge.issue("public-api").await?;
    edge.enforced("tls", &format!("1 of 1 certificates ready; {skipped}")).await?;
    assert_eq!(edge.certificates(&["public-api"]).await?[0]["spec"]["secretName"], "api-tls");

    edge.apply(gateway(&listeners[1..])).await?;
    edge.not_enforced("tls", "NoEligibleListeners", &format!("no listener is eligible; {skipped}")).await?;
    edge.certificates(&[]).await?;
    edge.finish().await
}

#[tokio::test]
async fn the_later_of_two_policies_waits_its_turn_and_a_foreign_certificate_is_left_alone() -> Result {
    let edge = Fixture::serving(&["api", "old", "www"]).await?;
    edge.add_ready_issuer(ISSUER, "ca").await?;
    let spec = json!({"secretName": "theirs", "dnsNames": ["theirs.example.test"], "issuerRef": local("ca")});
    let foreign = edge.apply(object(CERTIFICATE, "public-api", spec)).await?.remove(0);
    edge.apply(policy("first", local("ca"))).await?;
    let second = edge.apply(policy("second", local("ca"))).await?.remove(0);
    edge.not_accepted("second", "Conflicted", "TLSPolicy {ns}/first has the same target").await?;

    // The conflict does not keep a lost listener's Certificate.
    edge.certificates(&["public-api", "public-old", "public-www"]).await?;
    edge.apply(gateway(&[https("api"), https("www")])).await?;
    edge.certificates(&["public-api", "public-www"]).await?;
    edge.issue("public-www").await?;
    let message = "1 of 2 certificates ready; Certificate {ns}/public-api belongs to something else";
    edge.not_enforced("first", "CertificateConflict", message).await?;

    edge.delete(POLICY, "first").await?;
    if !edge.plane().has_controller_manager() {
        edge.delete(CERTIFICATE, "public-www").await?;
    }
    let uid = &second["metadata"]["uid"];
    edge.wait_for(CERTIFICATE, "public-www", |stored| {
        stored["metadata"]["ownerReferences"][0]["uid"] == *uid
    })
    .await?;
    edge.issue("public-www").await?;
    edge.not_enforced("second", "CertificateConflict", message).await?;
    assert_eq!(edge.certificates(&["public-api", "public-www"]).await?[0], foreign);
    edge.finish().await
}

#[tokio::test]
async fn the_policy_of_a_listener_takes_it_from_that_of_the_gateway() -> Result {
    let edge = Fixture::issuing(&["api", "www"]).await?;
    edge.certificates(&["public-api", "public-www"]).await?;
    edge.apply(listener_policy("own", "www")).await?;
    edge.wait_for(CERTIFICATE, "public-www", |stored| {
        stored["metadata"]["ownerReferences"][0]["name"] == "own"
    })
    .await?;
    edge.issue("public-api").await?;
    edge.issue("public-www").await?;
    edge.enforced("own", "1 of 1 certificates ready").await?;
    edge.enforced("tls", "1 of 1 certificates ready; listener www is left to TLSPolicy {ns}/own").await?;
    edge.finish().await
}
