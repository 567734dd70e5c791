//! `prereq why` on a held policy.

use prereq_testkit::Result;
use serde_json::json;

use crate::{
    fixture::Fixture,
    objects::{CERTIFICATE, GATEWAY_CLASS, ISSUER, POLICY, REQUEST, local, object, policy, request, status},
};

/// Without it, the Gateway would have a root cause of its own.
async fn add_gateway_class(edge: &Fixture) -> Result {
    edge.apply(object(GATEWAY_CLASS, "example", json!({"controllerName": "example.test/gateway"}))).await?;
    let mut accepted = status("Accepted", true, "Accepted", "");
    accepted["conditions"][0]["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
    edge.patch_status(GATEWAY_CLASS, "example", accepted).await.map(drop)
}

#[tokio::test]
async fn why_shows_the_stored_cause_and_goes_on_to_the_secret_of_the_issuer() -> Result {
    let edge = Fixture::serving(&["api"]).await?;
    add_gateway_class(&edge).await?;
    let ns = &edge.namespace;
    edge.apply([object(ISSUER, "ca", json!({"ca": {"secretName": "ca-key"}})), policy("tls", local("ca"))])
        .await?;
    edge.set_ready(ISSUER, "ca", false, "ErrGetKeyPair", "no key").await?;
    edge.issue("public-api").await?;
    let stored = format!("Issuer {ns}/ca is not ready: ErrGetKeyPair: no key; 1 of 1 certificates ready");
    edge.not_enforced("tls", "IssuerNotReady", &stored).await?;

    let why = edge.why(POLICY, "tls").await?;
    let root = format!("Secret {ns}/ca-key not found");
    assert_eq!(why.stored, format!("IssuerNotReady: {stored}"));
    assert!(why.trails.iter().any(|trail| trail.ends_with(&format!("Issuer {ns}/ca > {root}"))), "{why:#?}");
    assert_eq!(why.roots, [root], "{why:#?}");
    Ok(())
}

#[tokio::test]
async fn why_goes_down_through_the_certificate_to_its_denied_request() -> Result {
    let edge = Fixture::issuing(&["api"]).await?;
    add_gateway_class(&edge).await?;
    let ns = &edge.namespace;
    let certificate = edge.set_ready(CERTIFICATE, "public-api", false, "DoesNotExist", "").await?;
    edge.apply(request(&certificate, "first", 1)).await?;
    edge.patch_status(REQUEST, "first", status("Denied", true, "Approver", "too long")).await?;
    let root = format!("CertificateRequest {ns}/first has failed: Approver: too long");
    let stored = format!("0 of 1 certificates ready; Certificate {ns}/public-api is not ready: {root}");
    edge.not_enforced("tls", "CertificateNotReady", &stored).await?;

    let why = edge.why(POLICY, "tls").await?;
    assert_eq!(why.stored, format!("CertificateNotReady: {stored}"));
    assert!(
        why.trails.iter().any(|trail| trail.ends_with(&format!("Certificate {ns}/public-api > {root}"))),
        "{why:#?}"
    );
    assert_eq!(why.roots, [root], "{why:#?}");
    Ok(())
}
