//! What is put through histories: its objects, and what must be true of them, in terms that owe nothing to
//! the engine.

mod app_gate;
mod cluster_manifest;
pub mod rollout;
mod router;
mod tls_policy;

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use fastrand::Rng;
use prereq::{GroupKind, Id, Operator, Plan};
use serde_json::{Value, json};

pub use self::cluster_manifest::rancher_answer;
use crate::past::Past;

pub const SUBJECTS: [&dyn Subject; 5] = [
    &router::Router,
    &tls_policy::TlsPolicy,
    &app_gate::AppGate,
    &cluster_manifest::ClusterManifest,
    &rollout::Rollout,
];

/// Every Secret value that must never be shown holds this.
pub const CANARY: &str = "canary";

/// Objects by their key, such as `Secret/x`. No two in a history share a kind and a name.
pub type Objects = BTreeMap<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

pub const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap", "configmaps");
pub const SECRET: Kind = Kind::new("v1", "Secret", "secrets");
pub const SERVICE: Kind = Kind::new("v1", "Service", "services");

impl Kind {
    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural }
    }

    pub fn group_kind(self) -> GroupKind {
        GroupKind::from_api_version(self.api_version, self.name)
    }

    pub fn api(self) -> prereq_testkit::Kind<'static> {
        prereq_testkit::Kind::new(self.api_version, self.name)
    }

    pub fn is_custom(self) -> bool {
        self.api_version.contains('.')
    }

    pub fn crd_name(self) -> String {
        format!("{}.{}", self.plural, self.group_kind().group())
    }

    /// The path of its objects in one namespace, or in all.
    pub fn path(self, namespace: Option<&str>) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = namespace.map(|namespace| format!("namespaces/{namespace}/")).unwrap_or_default();
        format!("/{root}/{}/{scope}{}", self.api_version, self.plural)
    }

    /// A CRD that accepts any field.
    pub fn stand_in(self) -> Value {
        let (group, version) = self.api_version.split_once('/').expect("it is a custom kind");
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.crd_name(), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
            "spec": {
                "group": group,
                "names": {"kind": self.name, "plural": self.plural},
                "scope": "Namespaced",
                "versions": [{
                    "name": version, "served": true, "storage": true,
                    "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema},
                }],
            },
        })
    }
}

/// Where one history is played.
#[derive(Clone, Debug, clap::Args)]
pub struct Place {
    /// The namespace of the inputs
    #[arg(long)]
    pub home: String,
    /// The URL of the service outside the cluster
    #[arg(long)]
    pub service: String,
}

impl Place {
    pub fn of(seed: u64) -> Self {
        Self { home: format!("h{seed}"), service: "http://service.invalid".to_owned() }
    }

    pub fn far(&self) -> String {
        format!("{}-far", self.home)
    }
}

/// The objects that a subject's histories are made of. They are few, so that they meet and replace each other.
pub struct Cast {
    pub name: &'static str,
    pub kinds: &'static [Kind],
    pub inputs: &'static [&'static str],
    pub outputs: &'static [&'static str],
    /// The outputs are in another namespace, where only a finalizer removes them.
    pub writes_far: bool,
}

impl Cast {
    /// The kind of a key, or the one of this name.
    pub fn kind(&self, key: &str) -> Kind {
        let name = key.split('/').next();
        *self.kinds.iter().find(|kind| Some(kind.name) == name).expect("the subject has this kind")
    }

    pub fn id(&self, key: &str, place: &Place) -> Id {
        let is_far = self.writes_far && !self.inputs.contains(&key);
        let namespace = if is_far { &place.far() } else { &place.home };
        Id::new(self.kind(key).group_kind(), Some(namespace), name_of(key))
    }

    /// The manifest that has `body` under this key.
    pub fn manifest(&self, key: &str, body: &Value, place: &Place) -> Value {
        let (kind, id, mut manifest) = (self.kind(key), self.id(key, place), body.clone());
        manifest["apiVersion"] = kind.api_version.into();
        manifest["kind"] = kind.name.into();
        manifest["metadata"]["name"] = id.name().into();
        manifest["metadata"]["namespace"] = id.namespace().into();
        manifest
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.inputs.iter().chain(self.outputs).copied()
    }

    pub fn namespaces(&self, place: &Place) -> Vec<String> {
        [place.home.clone()].into_iter().chain(self.writes_far.then(|| place.far())).collect()
    }
}

/// What a subject's rules say of one output, or of one entry in an output.
pub struct Claim {
    /// The output's key, or what [`Subject::entries`] calls the entry.
    pub holding: String,
    /// Nothing that it depends on has been absent, so it must not be removed.
    pub is_protected: bool,
    /// Whether it must be there at rest, unless that rightly depends on the past.
    pub at_rest: Option<bool>,
}

impl Claim {
    /// Something that is there exactly when its needs are met.
    fn exact(holding: impl Into<String>, is_met: bool) -> Self {
        Self { holding: holding.into(), is_protected: is_met, at_rest: Some(is_met) }
    }
}

pub trait Subject: Sync {
    fn cast(&self) -> &'static Cast;

    /// `None` for the `prereq` command, which needs a real server.
    fn operator(&self, place: &Place) -> Option<Operator>;

    fn crds(&self) -> Vec<Value>;

    /// The body of an input, which mostly works; or of somebody else's object with the name of an output.
    fn make(&self, key: &str, rng: &mut Rng, place: &Place) -> Value;

    /// A status that another controller gives an object.
    fn report(&self, _rng: &mut Rng) -> Option<(&'static str, Value)> {
        None
    }

    /// A merge patch that damages an output.
    fn damage(&self, key: &str) -> Value;

    /// The parts of an output that can be withdrawn by themselves.
    fn entries(&self, _key: &str, _output: &Value) -> Vec<String> {
        Vec::new()
    }

    /// What is wrong with one revision of an output.
    fn flaw(&self, _key: &str, _output: &Value) -> Option<String> {
        None
    }

    fn claims(&self, past: &Past) -> Vec<Claim>;

    /// Whether the resource with this key has all that it needs, where that is plain from the objects at rest.
    fn should_be_ready(&self, key: &str, now: &Past, objects: &Objects) -> Option<bool>;

    fn is_ready(&self, resource: &Value) -> bool {
        is_ready(resource)
    }

    /// If the operator writes this object's status, the part of it that rightly depends on the past.
    fn remembered(&self, key: &str, object: &Value) -> Option<Value>;

    /// Plays the service outside the cluster for a plan.
    fn serve(&self, _plan: &mut Plan, _is_up: bool) {}
}

pub fn name_of(key: &str) -> &str {
    key.split_once('/').map_or("", |(_, name)| name)
}

pub fn key_of(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// True for one draw in `odds`.
pub fn rarely(rng: &mut Rng, odds: u8) -> bool {
    rng.u8(..odds) == 0
}

fn is_ready(object: &Value) -> bool {
    items(&object["status"]["conditions"]).iter().any(|it| it["type"] == "Ready" && it["status"] == "True")
}

fn ready_status(is_ready: bool) -> Value {
    json!({"conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]})
}

fn secret<'a>(data: impl IntoIterator<Item = (&'a str, String)>) -> Value {
    let data: Value = data.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value))).collect();
    json!({"data": data})
}

/// A Secret in which each of `keys` holds one of a few canaries.
fn canaries(keys: &[&str], rng: &mut Rng) -> Value {
    let value = format!("{CANARY}-{}", rng.u8(..3));
    secret(keys.iter().map(|key| (*key, value.clone())))
}

fn has_keys(secret: &Value, keys: &[&str]) -> bool {
    keys.iter().all(|key| !text(&secret["data"][key]).is_empty())
}

fn to_values<T: serde::Serialize>(crds: Vec<T>) -> Vec<Value> {
    crds.into_iter().map(|crd| json!(crd)).collect()
}

/// Whether `text` holds the canary, in the clear or at any offset of base64.
pub fn holds_canary(text: &str) -> bool {
    [CANARY, "Y2FuYXJ5", "NhbmFye", "jYW5hcn"].iter().any(|spelling| text.contains(spelling))
}

#[test]
fn the_canary_is_found_in_base64_wherever_it_starts() {
    for prefix in ["", "a", "ab"] {
        assert!(holds_canary(&BASE64_STANDARD.encode(format!("{prefix}{CANARY}-1"))));
    }
    assert!(!holds_canary(&BASE64_STANDARD.encode("a yellow bird")));
}
