//! `prereq apply` and `prereq wait`, both at once on one bundle whose last Secret somebody else supplies.

use fastrand::Rng;
use prereq::Operator;
use serde_json::{Value, json};

use super::{
    CANARY, CONFIG_MAP, Cast, Claim, Kind, Objects, Place, SECRET, SERVICE, Subject, canaries, is_ready,
    pick, rarely, ready_status,
};
use crate::past::Past;

pub const SUPPLIED: &str = "Secret/supplied";
/// The objects that are ready only once a controller has said so.
pub const CONTROLLED: [&str; 2] = ["Deployment/web", "Database/orders"];
/// In an order that cannot be written as it stands.
pub const BUNDLE: [&str; 6] =
    [CONTROLLED[0], CONTROLLED[1], "Service/web", "ServiceAccount/web", "ConfigMap/settings", "Secret/token"];
const DATABASE: Kind = Kind::new("chaos.example.com/v1", "Database", "databases");

static CAST: Cast = Cast {
    name: "apply and wait",
    kinds: &[
        DATABASE,
        Kind::new("apps/v1", "Deployment", "deployments"),
        Kind::new("v1", "ServiceAccount", "serviceaccounts"),
        SERVICE,
        CONFIG_MAP,
        SECRET,
    ],
    inputs: &[SUPPLIED],
    outputs: &[],
    writes_far: false,
};

pub struct Rollout;

/// The manifests, as the text of one file.
pub fn bundle(place: &Place) -> String {
    let labels = json!({"app": "web"});
    let sources = json!([
        {"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "token"}}, {"secretRef": {"name": "supplied"}},
    ]);
    let container =
        json!({"name": "web", "image": "web", "envFrom": sources, "ports": [{"containerPort": 80}]});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": "web", "containers": [container]}});
    let bodies = [
        json!({"spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod}}),
        json!({"spec": {"size": 1}}),
        json!({"spec": {"selector": labels, "ports": [{"port": 80}]}}),
        json!({}),
        json!({"data": {"mode": "plain"}}),
        json!({"stringData": {"token": format!("{CANARY}-token")}}),
    ];
    let documents = BUNDLE.iter().zip(&bodies).map(|(key, body)| CAST.manifest(key, body, place).to_string());
    documents.collect::<Vec<_>>().join("\n---\n")
}

/// What the controller of one of [`CONTROLLED`] reports.
pub fn status(key: &str, is_ready: bool) -> Value {
    if key != CONTROLLED[0] {
        return ready_status(is_ready);
    }
    let count = u8::from(is_ready);
    let available = json!({"type": "Available", "status": if is_ready { "True" } else { "False" }});
    let progressing = json!({"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"});
    json!({
        "observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": count,
        "availableReplicas": count, "conditions": [available, progressing],
    })
}

impl Subject for Rollout {
    fn cast(&self) -> &'static Cast {
        &CAST
    }

    fn operator(&self, _: &Place) -> Option<Operator> {
        None
    }

    fn crds(&self) -> Vec<Value> {
        // Without declared conditions, a Database with no status would count as ready.
        let mut crd = DATABASE.stand_in();
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let status =
            json!({"type": "object", "properties": {"conditions": {"type": "array", "items": anything}}});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = status;
        vec![crd]
    }

    fn make(&self, _: &str, rng: &mut Rng, _: &Place) -> Value {
        canaries(&["password"], rng)
    }

    fn report(&self, rng: &mut Rng) -> Option<(&'static str, Value)> {
        let key = pick(rng, &CONTROLLED);
        Some((key, status(key, rarely(rng, 3))))
    }

    fn damage(&self, _: &str) -> Value {
        unreachable!("it has no outputs")
    }

    fn claims(&self, _: &Past) -> Vec<Claim> {
        Vec::new()
    }

    fn should_be_ready(&self, _: &str, _: &Past, _: &Objects) -> Option<bool> {
        None
    }

    fn is_ready(&self, object: &Value) -> bool {
        is_ready(object) || object["status"]["availableReplicas"] == 1
    }

    fn remembered(&self, _: &str, _: &Value) -> Option<Value> {
        None
    }
}
