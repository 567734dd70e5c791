//! A namespace with the operator in it, a stand-in for cert-manager, and the checks that hold in every case.

use example_support::{Example, Rig};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use prereq_testkit::{Kind, Result, condition};
use serde_json::{Value, json};

use crate::objects::{
    CERTIFICATE, CLUSTER_ISSUER, GATEWAY, GATEWAY_CLASS, ISSUER, POLICY, REQUEST, gateway, https, issuer,
    local, policy, status,
};

pub const TLS_POLICY: Example =
    Example { operator: tls_policy::operator, crds, upstream: &["kuadrant", "gateway-api", "cert-manager"] };

fn crds() -> Vec<CustomResourceDefinition> {
    let others = [GATEWAY, GATEWAY_CLASS, ISSUER, CLUSTER_ISSUER, CERTIFICATE, REQUEST].map(stand_in);
    tls_policy::crds().into_iter().chain(others).collect()
}

/// The CRD of another project's kind, which accepts any field and fills in no default.
fn stand_in(kind: Kind) -> CustomResourceDefinition {
    let (group, version) = kind.api_version.split_once('/').unwrap();
    let plural = kind.kind.to_lowercase() + if kind == GATEWAY_CLASS { "es" } else { "s" };
    let crd = json!({
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "names": {"kind": kind.kind, "plural": plural},
            "scope": if [CLUSTER_ISSUER, GATEWAY_CLASS].contains(&kind) { "Cluster" } else { "Namespaced" },
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    });
    serde_json::from_value(crd).unwrap()
}

/// In expected messages, `{ns}` stands for the namespace. That is also the name of a test's ClusterIssuer.
pub struct Fixture(pub Rig);

impl Fixture {
    /// An empty namespace, with the operator not started.
    pub async fn idle() -> Result<Self> {
        Ok(Self(Rig::new(TLS_POLICY).await?))
    }

    /// A running operator, and the Gateway `public` with these eligible listeners.
    pub async fn serving(listeners: &[&str]) -> Result<Self> {
        let mut edge = Self::idle().await?;
        edge.start();
        edge.apply(gateway(&listeners.iter().copied().map(https).collect::<Vec<_>>())).await?;
        Ok(edge)
    }

    /// The same with the ready Issuer `ca`, and the policy `tls` that uses it.
    pub async fn issuing(listeners: &[&str]) -> Result<Self> {
        let edge = Self::serving(listeners).await?;
        edge.add_ready_issuer(ISSUER, "ca").await?;
        edge.apply(policy("tls", local("ca"))).await?;
        Ok(edge)
    }

    /// The same for the listener `api`, once the policy is enforced.
    pub async fn enforcing() -> Result<Self> {
        let edge = Self::issuing(&["api"]).await?;
        edge.issue("public-api").await?;
        edge.enforced("tls", "1 of 1 certificates ready").await?;
        Ok(edge)
    }

    pub async fn add_ready_issuer(&self, kind: Kind<'_>, name: &str) -> Result {
        self.apply(issuer(kind, name)).await?;
        self.set_ready(kind, name, true, "IsReady", "").await.map(drop)
    }

    pub async fn issue(&self, certificate: &str) -> Result<Value> {
        self.set_ready(CERTIFICATE, certificate, true, "Ready", "it is up to date").await
    }

    /// Waits for an object, and writes its `Ready` condition for the generation that it has.
    pub async fn set_ready(
        &self,
        kind: Kind<'_>,
        name: &str,
        is_ready: bool,
        reason: &str,
        message: &str,
    ) -> Result<Value> {
        let stored = self.wait_for(kind, name, |_| true).await?;
        let mut status = status("Ready", is_ready, reason, message);
        status["conditions"][0]["observedGeneration"] = stored["metadata"]["generation"].clone();
        self.patch_status(kind, name, status).await
    }

    /// Waits until the namespace has just these Certificates.
    pub async fn certificates(&self, names: &[&str]) -> Result<Vec<Value>> {
        let is_so = |all: &[&Value]| all.iter().map(|one| &one["metadata"]["name"]).eq(names.iter().copied());
        self.cluster.wait_for_list(CERTIFICATE, &self.namespace, is_so).await
    }

    pub async fn enforced(&self, name: &str, message: &str) -> Result<Value> {
        let policy = self.accepted(name, ["True", "Enforced", message]).await?;
        assert_eq!(said(&policy, "Ready").unwrap()[..2], ["True", "GatewayTLSEnabled"]);
        Ok(policy)
    }

    pub async fn not_enforced(&self, name: &str, reason: &str, message: &str) -> Result<Value> {
        let policy = self.accepted(name, ["False", reason, message]).await?;
        assert_eq!(said(&policy, "Ready"), said(&policy, "Enforced"));
        Ok(policy)
    }

    pub async fn not_accepted(&self, name: &str, reason: &str, message: &str) -> Result<Value> {
        let policy = self.says(name, "Accepted", ["False", reason, message]).await?;
        assert_eq!((said(&policy, "Ready"), said(&policy, "Enforced")), (said(&policy, "Accepted"), None));
        Ok(policy)
    }

    async fn accepted(&self, name: &str, enforced: [&str; 3]) -> Result<Value> {
        let policy = self.says(name, "Enforced", enforced).await?;
        assert_eq!(said(&policy, "Accepted"), Some(["True", "Accepted", "policy accepted"]));
        Ok(policy)
    }

    async fn says(
        &self,
        name: &str,
        condition_type: &str,
        [status, reason, message]: [&str; 3],
    ) -> Result<Value> {
        let message = message.replace("{ns}", &self.namespace);
        let is_so = |policy: &Value| {
            said(policy, condition_type) == Some([status, reason, &message])
                && policy["status"]["observedGeneration"] == policy["metadata"]["generation"]
        };
        self.wait_for(POLICY, name, is_so).await
    }

    /// Ends a case: a fresh operator finds nothing to write, and the printed roles were enough.
    pub async fn finish(mut self) -> Result {
        assert_eq!(self.restart().await?, [""; 0]);
        assert_eq!(self.forbidden(), [""; 0]);
        Ok(())
    }
}

/// The status, reason and message of a condition.
pub fn said<'a>(policy: &'a Value, condition_type: &str) -> Option<[&'a str; 3]> {
    let found = condition(policy, condition_type)?;
    Some(["status", "reason", "message"].map(|member| found[member].as_str().unwrap()))
}

example_support::deref_to_rig!(Fixture.0);
