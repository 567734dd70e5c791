//! `prereq why` on a held resource.

use prereq_testkit::Result;
use serde_json::{Value, json};

use crate::fixture::{AGENT, Fixture, HAS_CA, NAME, VMC, inputs, vmc};

/// One that takes any fields.
fn crd(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.external-secrets.io")},
        "spec": {
            "group": "external-secrets.io",
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

#[tokio::test]
async fn why_shows_the_stored_cause_and_follows_the_missing_secret_to_the_root() -> Result {
    let fleet = Fixture::empty().await?;
    fleet.cluster.install_crds([crd("ExternalSecret"), crd("SecretStore")]).await?;
    let [_, registration] = inputs(NAME);
    let provider = json!({
        "apiVersion": "external-secrets.io/v1",
        "kind": "ExternalSecret",
        "metadata": {"name": "agent"},
        "spec": {"secretStoreRef": {"name": "vault"}, "target": {"name": AGENT}},
    });
    fleet.apply([registration, provider, vmc(NAME)]).await?;
    let ns = &fleet.namespace;
    let stored = format!("Secret {ns}/{AGENT} not found");
    fleet.ready("False", &stored).await?;
    fleet.ca("True", HAS_CA).await?;

    let why = fleet.why(VMC, NAME).await?;
    let root = format!("SecretStore {ns}/vault not found");
    assert!(why.stored.contains(&stored), "{why:#?}");
    assert_eq!(why.trails, [format!("Secret {ns}/{AGENT} > ExternalSecret {ns}/agent > {root}")]);
    assert_eq!(why.roots, [root]);
    fleet.check_history().await
}
