//! The issuer: where it is looked for, and what follows from its state.

use example_support::Reaction;
use prereq_testkit::{Match, Result, Scope, Verb};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, said},
    objects::{
        CERTIFICATE, CLUSTER_ISSUER, ISSUER, POLICY, gateway, global, https, issuer, local, policy, status,
    },
};

const ALL_READY: &str = "1 of 1 certificates ready";

#[tokio::test]
async fn a_missing_cluster_issuer_is_named_and_the_certificates_are_written() -> Result {
    let edge = Fixture::serving(&["api", "www"]).await?;
    let options = json!({
        "commonName": "shop",
        "duration": "720h0m0s",
        "renewBefore": "24h0m0s",
        "usages": ["server auth"],
        "revisionHistoryLimit": 3,
        "privateKey": {"algorithm": "ECDSA", "size": 384, "encoding": "PKCS8", "rotationPolicy": "Always"},
    });
    let mut wanted = policy("tls", global(&edge.namespace));
    wanted["spec"].as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    edge.apply(wanted).await?;

    let message = "ClusterIssuer {ns} not found; 0 of 2 certificates ready; \
                   Certificate {ns}/public-api is not ready: it has no status yet; \
                   Certificate {ns}/public-www is not ready: it has no status yet";
    let stored = edge.not_enforced("tls", "IssuerNotFound", message).await?;
    let certificates = edge.certificates(&["public-api", "public-www"]).await?;
    let mut spec = options;
    spec["dnsNames"] = json!(["www.example.test"]);
    spec["secretName"] = json!("www-tls");
    spec["issuerRef"] = global(&edge.namespace);
    assert_eq!(certificates[1]["spec"], spec);
    let owner = &certificates[1]["metadata"]["ownerReferences"][0];
    assert_eq!((&owner["uid"], &owner["controller"]), (&stored["metadata"]["uid"], &json!(true)));
    edge.finish().await
}

#[tokio::test]
async fn an_issuer_in_another_namespace_does_not_count() -> Result {
    let mut edge = Fixture::idle().await?;
    let other = edge.add_namespace().await?;
    edge.cluster.apply(&other, issuer(ISSUER, "ca")).await?;
    edge.cluster.patch_status(ISSUER, &other, "ca", status("Ready", true, "IsReady", "")).await?;
    edge.start();
    edge.apply([gateway(&[https("api")]), policy("tls", local("ca"))]).await?;
    edge.issue("public-api").await?;
    edge.not_enforced("tls", "IssuerNotFound", &format!("Issuer {{ns}}/ca not found; {ALL_READY}")).await?;
    edge.finish().await
}

#[tokio::test]
async fn a_ready_issuer_of_either_kind_and_ready_certificates_enforce_the_policy() -> Result {
    for kind in [ISSUER, CLUSTER_ISSUER] {
        let edge = Fixture::serving(&["api", "www"]).await?;
        edge.add_ready_issuer(kind, &edge.namespace).await?;
        edge.apply(policy("tls", json!({"kind": kind.kind, "name": edge.namespace}))).await?;
        let issued = edge.issue("public-api").await?;
        assert_eq!(issued["spec"]["usages"], json!(["digital signature", "key encipherment"]));
        let half =
            "1 of 2 certificates ready; Certificate {ns}/public-www is not ready: it has no status yet";
        edge.not_enforced("tls", "CertificateNotReady", half).await?;
        edge.issue("public-www").await?;
        edge.enforced("tls", "2 of 2 certificates ready").await?;
        edge.finish().await?;
    }
    Ok(())
}

#[tokio::test]
async fn no_kind_means_issuer_and_another_group_is_not_looked_up() -> Result {
    let edge = Fixture::serving(&["api"]).await?;
    let name = &edge.namespace;
    edge.add_ready_issuer(CLUSTER_ISSUER, name).await?;
    edge.apply(policy("tls", json!({"name": name}))).await?;
    assert_eq!(edge.issue("public-api").await?["spec"]["issuerRef"], json!({"name": name}));
    edge.not_enforced("tls", "IssuerNotFound", &format!("Issuer {name}/{name} not found; {ALL_READY}"))
        .await?;
    edge.add_ready_issuer(ISSUER, name).await?;
    edge.enforced("tls", ALL_READY).await?;

    let external = json!({"group": "pki.example.test", "kind": "Issuer", "name": "absent"});
    edge.apply(policy("tls", external.clone())).await?;
    edge.wait_for(CERTIFICATE, "public-api", |stored| stored["spec"]["issuerRef"] == external).await?;
    edge.cluster.wait_for_reason(POLICY, name, "tls", "Enforced", "CertificateNotReady").await?;
    edge.issue("public-api").await?;
    edge.enforced("tls", ALL_READY).await?;

    let refusal = edge.apply(policy("odd", json!({"kind": "Vault", "name": "ca"}))).await.unwrap_err();
    assert!(refusal.to_string().contains("spec.issuerRef"), "{refusal}");
    edge.finish().await
}

#[tokio::test]
async fn a_cluster_issuer_wakes_the_policies_of_all_namespaces_by_its_watch() -> Result {
    let mut edge = Fixture::idle().await?;
    let (name, other) = (edge.namespace.clone(), edge.add_namespace().await?);
    edge.start();
    for namespace in [&name, &other] {
        edge.cluster.apply(namespace, [gateway(&[https("api")]), policy("tls", global(&name))]).await?;
        edge.cluster.wait_until_exists(CERTIFICATE, namespace, "public-api").await?;
        edge.cluster
            .patch_status(CERTIFICATE, namespace, "public-api", status("Ready", true, "Ready", ""))
            .await?;
    }
    let all_say = async |reason| -> Result {
        for namespace in [&name, &other] {
            edge.cluster.wait_for_reason(POLICY, namespace, "tls", "Ready", reason).await?;
        }
        Ok(())
    };
    let looks =
        || edge.proxy.requests(&Match::resource("clusterissuers").verbs([Verb::Get, Verb::List])).len();
    all_say("IssuerNotFound").await?;
    edge.settle().await?;
    let before = looks();

    edge.apply(issuer(CLUSTER_ISSUER, &name)).await?;
    all_say("IssuerNotReady").await?;
    edge.set_ready(CLUSTER_ISSUER, &name, true, "IsReady", "").await?;
    all_say("GatewayTLSEnabled").await?;
    assert_eq!(looks(), before);
    edge.finish().await
}

#[tokio::test]
async fn a_lost_or_unready_issuer_keeps_the_certificates() -> Result {
    let edge = Fixture::enforcing().await?;
    let before = edge.certificates(&["public-api"]).await?;

    edge.set_ready(ISSUER, "ca", false, "ErrGetKeyPair", "the key is gone").await?;
    let message = format!("Issuer {{ns}}/ca is not ready: ErrGetKeyPair: the key is gone; {ALL_READY}");
    edge.not_enforced("tls", "IssuerNotReady", &message).await?;
    edge.set_ready(ISSUER, "ca", true, "IsReady", "").await?;
    edge.enforced("tls", ALL_READY).await?;

    edge.delete(ISSUER, "ca").await?;
    edge.not_enforced("tls", "IssuerNotFound", &format!("Issuer {{ns}}/ca not found; {ALL_READY}")).await?;
    edge.add_ready_issuer(ISSUER, "ca").await?;
    edge.enforced("tls", ALL_READY).await?;

    assert_eq!(edge.certificates(&["public-api"]).await?, before);
    edge.finish().await
}

#[tokio::test]
async fn an_edited_issuer_ref_is_followed_and_the_old_issuer_is_forgotten() -> Result {
    let edge = Fixture::enforcing().await?;
    edge.add_ready_issuer(ISSUER, "next").await?;
    edge.apply(policy("tls", local("next"))).await?;
    edge.wait_for(CERTIFICATE, "public-api", |stored| stored["spec"]["issuerRef"] == local("next")).await?;
    edge.issue("public-api").await?;
    edge.enforced("tls", ALL_READY).await?;

    let spoil = |name| edge.reaction_to(ISSUER, edge.set_ready(ISSUER, name, false, "Broken", ""));
    assert_eq!(spoil("ca").await?, Reaction::default());
    assert_eq!(spoil("next").await?.writes, ["apply tlspolicies/tls/status"]);
    edge.finish().await
}

#[tokio::test]
async fn forbidden_cluster_issuers_are_unknown_and_never_not_found() -> Result {
    let mut edge = Fixture::idle().await?;
    edge.identity.set_rules(Scope::Cluster, &[Value::Null; 0]).await?;
    let history = edge.cluster.record(POLICY, &edge.namespace, "tls").await?;
    edge.add_ready_issuer(CLUSTER_ISSUER, &edge.namespace).await?;
    edge.start();
    edge.apply([gateway(&[https("api")]), policy("tls", global(&edge.namespace))]).await?;

    for count in ["0 of 1", "1 of 1"] {
        let has_counted =
            |policy: &Value| said(policy, "Enforced").is_some_and(|said| said[2].contains(count));
        let stored = edge.wait_for(POLICY, "tls", has_counted).await?;
        let [status, reason, message] = said(&stored, "Enforced").unwrap();
        assert_eq!([status, reason], ["Unknown", "Forbidden"]);
        assert!(message.contains("clusterissuers.cert-manager.io"), "{message}");
        assert_eq!(said(&stored, "Ready"), said(&stored, "Enforced"));
        edge.issue("public-api").await?;
    }

    edge.configure(|operator| operator).await?;
    edge.enforced("tls", ALL_READY).await?;
    for revision in history.revisions().await? {
        assert!(!revision.object["status"].to_string().contains("not found"), "{}", revision.object);
    }
    Ok(())
}
