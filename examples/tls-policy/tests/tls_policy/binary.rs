//! The `tls-policy` binary, from outside.

use example_support::{Ended, Program};
use prereq_testkit::{Manifests, Result};
use serde_json::{Value, json};

use crate::{
    fixture::Fixture,
    objects::{ISSUER, gateway, https, listener_policy, local, policy},
};

const TLS_POLICY: Program = Program(env!("CARGO_BIN_EXE_tls-policy"));
const STOREFRONT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/storefront.yaml");

fn printed(arguments: &[&str], objects: &[Value]) -> String {
    let input: Vec<_> = objects.iter().map(Value::to_string).collect();
    let Ended { code, stdout, stderr } = TLS_POLICY.run(arguments, &input.join("\n---\n"));
    assert_eq!((code, stderr.as_str()), (Some(0), ""));
    stdout
}

fn names(objects: &[Value]) -> Vec<&Value> {
    objects.iter().map(|object| &object["metadata"]["name"]).collect()
}

#[test]
fn crds_prints_none_that_would_replace_those_of_another_project() -> Result {
    assert_eq!(names(&printed(&["crds"], &[]).objects()?), ["tlspolicies.kuadrant.io"]);
    Ok(())
}

#[test]
fn plan_prints_the_certificates_and_the_missing_issuer() -> Result {
    let plan = printed(&["plan", STOREFRONT], &[]);
    assert!(plan.contains("# held     TLSPolicy shop/payments\n"), "{plan}");
    assert!(plan.contains("ClusterIssuer audited-ca not found"), "{plan}");
    let outputs = plan.objects()?;
    assert_eq!(names(&outputs), ["storefront-catalog", "storefront-pay"]);
    assert_eq!(outputs[0]["spec"]["issuerRef"], json!({"name": "shop-ca"}));
    assert_eq!(outputs[1]["spec"]["privateKey"], json!({"algorithm": "ECDSA", "size": 384}));
    Ok(())
}

#[test]
fn age_ranks_policies_before_their_names_do() {
    let born = |name, year: u16| {
        let mut policy = listener_policy(name, "api");
        policy["metadata"]["creationTimestamp"] = format!("{year}-01-01T00:00:00Z").into();
        policy
    };
    let plan = printed(
        &["plan", "-"],
        &[gateway(&[https("api")]), born("a", 2021), born("b", 2020), born("c", 2020)],
    );
    assert_eq!(plan.matches("TLSPolicy default/b has the same target").count(), 2, "{plan}");
}

#[test]
fn plan_names_a_kind_that_the_crd_would_refuse() {
    let mut on_route = policy("route", local("ca"));
    on_route["spec"]["targetRef"]["kind"] = "HTTPRoute".into();
    let odd_issuer = policy("vault", json!({"kind": "Vault", "name": "ca"}));
    let plan = printed(&["plan", "-"], &[gateway(&[https("api")]), on_route, odd_issuer]);
    for words in ["spec.targetRef is not a Gateway", "spec.issuerRef.kind is not", "0 to write"] {
        assert!(plan.contains(words), "{words} is not in {plan}");
    }
}

#[tokio::test]
async fn run_works_under_the_roles_that_rbac_prints() -> Result {
    let mut edge = Fixture::idle().await?;
    let namespace = edge.namespace.clone();
    edge.grant(printed(&["rbac", "--namespace", &namespace], &[])).await?;
    let process = TLS_POLICY.start(&["run", "--namespace", &namespace], edge.proxy.kubeconfig());
    edge.add_ready_issuer(ISSUER, "ca").await?;
    edge.apply([gateway(&[https("api")]), policy("tls", local("ca"))]).await?;
    edge.issue("public-api").await?;
    edge.enforced("tls", "1 of 1 certificates ready").await?;
    let ended = process.terminate();
    assert_eq!((ended.code, edge.forbidden()), (Some(0), Vec::new()), "{ended:?}");
    Ok(())
}
