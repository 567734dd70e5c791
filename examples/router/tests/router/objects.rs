//! Manifests for the tests.

use base64::{Engine, engine::general_purpose::STANDARD};
use prereq_testkit::Kind;
use serde_json::{Map, Value, json};

const API: &str = "skupper.io/v2alpha1";
pub const SITE: Kind = Kind::new(API, "Site");
pub const ACCESS: Kind = Kind::new(API, "RouterAccess");
pub const LINK: Kind = Kind::new(API, "Link");
pub const LISTENER: Kind = Kind::new(API, "Listener");
pub const CONNECTOR: Kind = Kind::new(API, "Connector");
pub const POD: Kind = Kind::new("v1", "Pod");

pub const TLS_KEYS: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];
pub const PASSWORD: &str = "correct-horse-battery";

/// `spec` with the fields of `more`. A null removes one.
fn resource(kind: Kind, name: &str, mut spec: Value, more: Value) -> Value {
    let fields = spec.as_object_mut().unwrap();
    fields.extend(serde_json::from_value::<Map<_, _>>(more).unwrap());
    fields.retain(|_, value| !value.is_null());
    json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}, "spec": spec})
}

pub fn tls(secret: &str) -> Value {
    json!({"tlsCredentials": secret})
}

pub fn site(name: &str, more: Value) -> Value {
    resource(SITE, name, json!({}), more)
}

pub fn access(name: &str, more: Value) -> Value {
    resource(ACCESS, name, json!({"roles": [{"name": "inter-router"}, {"name": "edge"}]}), more)
}

pub fn link(name: &str, role: &str, more: Value) -> Value {
    let endpoint = json!({"name": role, "host": "east.example.test", "port": "55671"});
    resource(LINK, name, json!({"endpoints": [endpoint]}), more)
}

pub fn listener(name: &str, more: Value) -> Value {
    resource(LISTENER, name, json!({"routingKey": name, "host": name, "port": 8080}), more)
}

pub fn connector(name: &str, more: Value) -> Value {
    resource(CONNECTOR, name, json!({"routingKey": name, "host": "db.example.test", "port": 5432}), more)
}

pub fn pod(name: &str, app: &str) -> Value {
    let mut pod = resource(POD, name, json!({"containers": [{"name": "app", "image": "none"}]}), json!({}));
    pod["metadata"]["labels"] = json!({"app": app});
    pod
}

pub fn pod_status(address: &str, is_ready: bool) -> Value {
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    json!({"podIP": address, "podIPs": [{"ip": address}], "conditions": [ready]})
}

pub fn secret(name: &str, data: &[(&str, &str)]) -> Value {
    let data: Map<_, _> =
        data.iter().map(|(key, value)| ((*key).into(), STANDARD.encode(value).into())).collect();
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": "Opaque", "data": data})
}

/// An Opaque Secret in which each of `keys` holds `content`.
pub fn secret_with(name: &str, keys: &[&str], content: &str) -> Value {
    secret(name, &keys.iter().map(|key| (*key, content)).collect::<Vec<_>>())
}

pub fn certificate(name: &str) -> Value {
    secret_with(name, &TLS_KEYS, "first")
}

pub fn proxy_secret(name: &str, host: &str) -> Value {
    secret(name, &[("host", host), ("port", "3128"), ("username", "router"), ("password", PASSWORD)])
}

/// Whether `text` holds [`PASSWORD`], plain or as a Secret stores it.
pub fn holds_password(text: &str) -> bool {
    text.contains(PASSWORD) || text.contains(&STANDARD.encode(PASSWORD))
}
