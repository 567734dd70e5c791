//! The fields of Kuadrant's API, the Gateway API and cert-manager's API that this operator uses.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Has cert-manager issue a certificate for each TLS listener of a Gateway.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "kuadrant.io", version = "v1", kind = "TLSPolicy", root = "TlsPolicy", namespaced)]
#[kube(status = "Status")]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].reason"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct TlsPolicySpec {
    /// A Gateway in the same namespace, or one of its listeners.
    pub target_ref: TargetRef,
    /// Who signs the certificates.
    pub issuer_ref: IssuerRef,
    /// What is copied to each Certificate.
    #[serde(flatten)]
    pub options: Options,
}

/// A Gateway, or one of its listeners.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    /// Always `gateway.networking.k8s.io`.
    #[schemars(extend("enum" = ["gateway.networking.k8s.io"]))]
    pub group: String,
    /// Always `Gateway`.
    #[schemars(extend("enum" = ["Gateway"]))]
    pub kind: String,
    /// The Gateway's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The listener's name. Without it, the policy is for every listener that has none of its own.
    #[schemars(length(min = 1))]
    pub section_name: Option<String>,
}

impl TargetRef {
    pub(crate) fn is_gateway(&self) -> bool {
        (&*self.group, &*self.kind) == ("gateway.networking.k8s.io", "Gateway")
    }
}

/// An issuer of certificates.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct IssuerRef {
    /// By default `cert-manager.io`. An issuer of another group is not looked up.
    pub group: Option<String>,
    /// `ClusterIssuer`, or by default `Issuer`, which is in the policy's namespace.
    #[schemars(extend("enum" = ["Issuer", "ClusterIssuer"]))]
    pub kind: Option<String>,
    /// The issuer's name.
    pub name: String,
}

/// The fields that a policy shares with its Certificates.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// The subject's common name.
    pub common_name: Option<String>,
    /// How long a certificate is valid, such as `2160h`.
    pub duration: Option<String>,
    /// How long before its end a certificate is renewed.
    pub renew_before: Option<String>,
    /// What the key may be used for; by default `digital signature` and `key encipherment`.
    pub usages: Option<Vec<String>>,
    /// How many CertificateRequests are kept.
    pub revision_history_limit: Option<i32>,
    /// How the private key is made.
    pub private_key: Option<PrivateKey>,
}

/// How a private key is made.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrivateKey {
    /// The key's algorithm.
    #[schemars(extend("enum" = ["RSA", "ECDSA", "Ed25519"]))]
    pub algorithm: Option<String>,
    /// The format in which it is stored.
    #[schemars(extend("enum" = ["PKCS1", "PKCS8"]))]
    pub encoding: Option<String>,
    /// Whether a renewal makes a new key.
    #[schemars(extend("enum" = ["Never", "Always"]))]
    pub rotation_policy: Option<String>,
    /// Its size in bits.
    pub size: Option<i64>,
}

/// The status of a policy.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// `Accepted`, `Enforced` once it is accepted, and `Ready`.
    pub conditions: Option<Vec<Condition>>,
    /// The generation that the conditions are about.
    pub observed_generation: Option<i64>,
}

/// Where traffic enters the cluster.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(
    group = "gateway.networking.k8s.io",
    version = "v1",
    kind = "Gateway",
    namespaced,
    schema = "disabled"
)]
pub struct GatewaySpec {
    /// What it serves.
    #[serde(default)]
    pub listeners: Vec<Listener>,
}

/// One port and hostname of a Gateway.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Listener {
    /// Unique in its Gateway.
    pub name: String,
    /// Such as `HTTP`, `HTTPS` or `TLS`.
    pub protocol: String,
    /// The host that it answers for.
    pub hostname: Option<String>,
    /// How it handles TLS.
    pub tls: Option<Tls>,
}

/// How a listener handles TLS.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tls {
    /// `Passthrough`, or by default `Terminate`.
    pub mode: Option<String>,
    /// Where its certificates are.
    pub certificate_refs: Vec<SecretRef>,
}

/// By default, a Secret in the Gateway's namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct SecretRef {
    /// By default the core group.
    pub group: Option<String>,
    /// By default `Secret`.
    pub kind: Option<String>,
    /// By default the Gateway's.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

/// A certificate that cert-manager keeps in a Secret.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "cert-manager.io", version = "v1", kind = "Certificate", namespaced, schema = "disabled")]
#[serde(rename_all = "camelCase")]
pub struct CertificateSpec {
    /// The hosts that it is for.
    #[serde(default)]
    pub dns_names: Vec<String>,
    /// The Secret that it is kept in.
    pub secret_name: String,
    /// Who signs it.
    pub issuer_ref: IssuerRef,
    /// What is copied from the policy.
    #[serde(flatten)]
    pub options: Options,
}

/// One attempt to have a Certificate signed. Only its metadata and readiness are read.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(
    group = "cert-manager.io",
    version = "v1",
    kind = "CertificateRequest",
    namespaced,
    schema = "disabled"
)]
pub struct CertificateRequestSpec {}

/// Signs for one namespace. Only its readiness is read.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "cert-manager.io", version = "v1", kind = "Issuer", namespaced, schema = "disabled")]
pub struct IssuerSpec {}

/// Signs for all namespaces. Only its readiness is read.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "cert-manager.io", version = "v1", kind = "ClusterIssuer", schema = "disabled")]
pub struct ClusterIssuerSpec {}
