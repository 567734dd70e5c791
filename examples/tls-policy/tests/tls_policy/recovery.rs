//! CRDs that come late, lost outputs and restarts.

use example_support::Rig;
use prereq_testkit::Result;

use crate::{
    fixture::{Fixture, TLS_POLICY},
    objects::{CERTIFICATE, ISSUER, POLICY, gateway, https, local, policy},
};

#[tokio::test]
async fn missing_crds_are_reported_and_picked_up_without_a_restart() -> Result {
    let mut edge = Fixture(Rig::private(TLS_POLICY).await?);
    edge.configure(|operator| operator.namespaces([""; 0])).await?;
    edge.install_crds(|name| name.ends_with(".kuadrant.io")).await?;
    edge.start();
    edge.apply(policy("tls", local("ca"))).await?;
    let cert_manager =
        "CRD certificates.cert-manager.io is not installed; CRD issuers.cert-manager.io is not installed";
    let all = format!("{cert_manager}; CRD gateways.gateway.networking.k8s.io is not installed");
    edge.not_accepted("tls", "MissingDependency", &all).await?;

    edge.install_crds(|name| name.starts_with("gateways.")).await?;
    edge.apply(gateway(&[https("api")])).await?;
    edge.not_accepted("tls", "MissingDependency", cert_manager).await?;
    edge.delete(POLICY, "tls").await?;
    edge.cluster.wait_until_gone(POLICY, &edge.namespace, "tls").await?;
    edge.apply(policy("tls", local("ca"))).await?;
    edge.not_accepted("tls", "MissingDependency", cert_manager).await?;

    edge.install_crds(|name| name.ends_with(".cert-manager.io")).await?;
    edge.add_ready_issuer(ISSUER, "ca").await?;
    edge.issue("public-api").await?;
    edge.enforced("tls", "1 of 1 certificates ready").await?;
    edge.finish().await
}

#[tokio::test]
async fn a_deleted_certificate_returns_and_a_restart_writes_only_what_changed_meanwhile() -> Result {
    let mut edge = Fixture::enforcing().await?;
    let uid = edge.certificates(&["public-api"]).await?[0]["metadata"]["uid"].clone();
    edge.delete(CERTIFICATE, "public-api").await?;
    edge.wait_for(CERTIFICATE, "public-api", |stored| stored["metadata"]["uid"] != uid).await?;
    edge.cluster.wait_for_reason(POLICY, &edge.namespace, "tls", "Ready", "CertificateNotReady").await?;
    edge.issue("public-api").await?;
    let settled = edge.enforced("tls", "1 of 1 certificates ready").await?;

    assert_eq!(edge.restart().await?, [""; 0]);
    assert_eq!(edge.cluster.get(POLICY, &edge.namespace, "tls").await?, Some(settled));

    edge.stop().await?;
    edge.delete(ISSUER, "ca").await?;
    edge.apply(gateway(&[https("www")])).await?;
    edge.start();
    edge.certificates(&["public-www"]).await?;
    edge.issue("public-www").await?;
    edge.not_enforced("tls", "IssuerNotFound", "Issuer {ns}/ca not found; 1 of 1 certificates ready").await?;
    edge.finish().await
}
