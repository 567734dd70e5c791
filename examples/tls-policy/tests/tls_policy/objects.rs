//! The kinds and objects that the cases are made of.

use prereq_testkit::Kind;
use serde_json::{Value, json};

pub const POLICY: Kind = Kind::new("kuadrant.io/v1", "TLSPolicy");
pub const GATEWAY: Kind = Kind::new("gateway.networking.k8s.io/v1", "Gateway");
pub const GATEWAY_CLASS: Kind = Kind::new("gateway.networking.k8s.io/v1", "GatewayClass");
pub const ISSUER: Kind = Kind::new("cert-manager.io/v1", "Issuer");
pub const CLUSTER_ISSUER: Kind = Kind::new("cert-manager.io/v1", "ClusterIssuer");
pub const CERTIFICATE: Kind = Kind::new("cert-manager.io/v1", "Certificate");
pub const REQUEST: Kind = Kind::new("cert-manager.io/v1", "CertificateRequest");

pub fn object(kind: Kind, name: &str, spec: Value) -> Value {
    let mut object = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}});
    object["spec"] = spec;
    object
}

/// A policy for the whole Gateway `public`.
pub fn policy(name: &str, issuer: Value) -> Value {
    let target = json!({"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "public"});
    let mut policy = object(POLICY, name, json!({"targetRef": target}));
    policy["spec"]["issuerRef"] = issuer;
    policy
}

/// A policy for one listener of it, with the Issuer `ca`.
pub fn listener_policy(name: &str, listener: &str) -> Value {
    let mut policy = policy(name, local("ca"));
    policy["spec"]["targetRef"]["sectionName"] = listener.into();
    policy
}

pub fn local(name: &str) -> Value {
    json!({"kind": "Issuer", "name": name})
}

pub fn global(name: &str) -> Value {
    json!({"group": "cert-manager.io", "kind": "ClusterIssuer", "name": name})
}

pub fn issuer(kind: Kind, name: &str) -> Value {
    object(kind, name, json!({"selfSigned": {}}))
}

/// The Gateway `public`.
pub fn gateway(listeners: &[Value]) -> Value {
    object(GATEWAY, "public", json!({"gatewayClassName": "example", "listeners": listeners}))
}

/// An eligible listener.
pub fn https(name: &str) -> Value {
    json!({
        "name": name,
        "protocol": "HTTPS",
        "port": 443,
        "hostname": format!("{name}.example.test"),
        "tls": {"certificateRefs": [{"name": format!("{name}-tls")}]},
    })
}

pub fn request(certificate: &Value, name: &str, revision: u32) -> Value {
    let mut request =
        object(REQUEST, name, json!({"request": "Y3Ny", "issuerRef": certificate["spec"]["issuerRef"]}));
    request["metadata"]["annotations"] =
        json!({"cert-manager.io/certificate-revision": revision.to_string()});
    request["metadata"]["ownerReferences"] = json!([{
        "apiVersion": CERTIFICATE.api_version,
        "kind": CERTIFICATE.kind,
        "name": certificate["metadata"]["name"],
        "uid": certificate["metadata"]["uid"],
        "controller": true,
    }]);
    request
}

/// A status with one condition.
pub fn status(condition: &str, is_true: bool, reason: &str, message: &str) -> Value {
    let status = if is_true { "True" } else { "False" };
    json!({"conditions": [{"type": condition, "status": status, "reason": reason, "message": message}]})
}
