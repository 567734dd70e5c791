//! The cluster-manifest operator: a bundle of Secrets, with a part from a service that may be down.

use std::time::Duration;

use cluster_manifest::{Rancher, rancher::Client};
use fastrand::Rng;
use prereq::{Operator, Plan};
use serde_json::{Value, json};

use super::{
    Cast, Claim, Kind, Objects, Place, SECRET, Subject, canaries, has_keys, pick, secret, to_values,
};
use crate::past::Past;

const VMC: &str = "VerrazzanoManagedCluster/a";
const AGENT: &str = "Secret/verrazzano-cluster-a-agent";
const REGISTRATION: &str = "Secret/verrazzano-cluster-a-registration";
const PASSWORD: &str = "Secret/rancher-admin-secret";
const BUNDLE: &str = "Secret/verrazzano-cluster-a-manifest";
const CA_SECRET: &str = "Secret/ca-secret-a";
const RANCHER_PART: &str = "the Rancher part of the bundle";
const KEYS: [&str; 2] = ["managed-cluster-name", "admin-kubeconfig"];

const CLUSTER_ID: &str = "c-1";
const PART: &str = "kind: Secret\nstringData: {token: canary-agent}\n";
const CA: &str = "canary-ca";
const REFRESH: Duration = Duration::from_secs(3);

static CAST: Cast = Cast {
    name: "cluster-manifest",
    kinds: &[
        Kind::new("clusters.verrazzano.io/v1alpha1", "VerrazzanoManagedCluster", "verrazzanomanagedclusters"),
        SECRET,
    ],
    inputs: &[VMC, AGENT, REGISTRATION, PASSWORD],
    outputs: &[BUNDLE, CA_SECRET],
    writes_far: false,
};

pub struct ClusterManifest;

/// What a healthy Rancher answers at this path. Its tokens are canaries too.
pub fn rancher_answer(path: &str) -> String {
    match path {
        _ if path.starts_with("/v3/import/") => PART.to_owned(),
        _ if path.starts_with("/k8s/") => secret([("cacerts.pem", CA.to_owned())]).to_string(),
        _ => json!({"id": CLUSTER_ID, "token": "canary-token", "state": "active", "agentImage": "a"})
            .to_string(),
    }
}

impl Subject for ClusterManifest {
    fn cast(&self) -> &'static Cast {
        &CAST
    }

    fn operator(&self, place: &Place) -> Option<Operator> {
        let client = Client::new(&place.service, None).expect("the service has a plain HTTP URL");
        Some(cluster_manifest::operator(Some(Rancher::new(
            client,
            &place.home,
            REFRESH,
            Duration::from_secs(30),
        ))))
    }

    fn crds(&self) -> Vec<Value> {
        to_values(cluster_manifest::crds())
    }

    fn make(&self, key: &str, rng: &mut Rng, _: &Place) -> Value {
        match key {
            VMC => json!({"spec": {"description": pick(rng, &["one", "two"])}}),
            AGENT => canaries(&KEYS[..pick(rng, &[1, 2, 2, 2, 2])], rng),
            REGISTRATION => canaries(&KEYS[..1], rng),
            _ => canaries(&["password"], rng),
        }
    }

    fn damage(&self, key: &str) -> Value {
        secret([(if key == BUNDLE { "yaml" } else { "cacrt" }, "edited".to_owned())])
    }

    fn entries(&self, key: &str, output: &Value) -> Vec<String> {
        (key == BUNDLE && has_keys(output, &["rancher-yaml"]))
            .then(|| RANCHER_PART.to_owned())
            .into_iter()
            .collect()
    }

    fn claims(&self, past: &Past) -> Vec<Claim> {
        // What Rancher has given once outlasts the password.
        let from_rancher = |holding: &str, is_wanted: bool| Claim {
            holding: holding.to_owned(),
            is_protected: is_wanted,
            at_rest: (!is_wanted || past.exists(PASSWORD)).then_some(is_wanted),
        };
        vec![
            Claim::exact(BUNDLE, has_bundle(past)),
            from_rancher(RANCHER_PART, has_bundle(past)),
            from_rancher(CA_SECRET, past.exists(VMC) && past.never(CA_SECRET)),
        ]
    }

    fn should_be_ready(&self, key: &str, now: &Past, _: &Objects) -> Option<bool> {
        (key == VMC).then(|| has_bundle(now))
    }

    fn remembered(&self, key: &str, vmc: &Value) -> Option<Value> {
        let id = &vmc["status"]["rancherRegistration"]["clusterID"];
        (key == VMC)
            .then(|| json!({"state": "Pending", "rancherRegistration": {"clusterID": id, "status": ""}}))
    }

    fn serve(&self, plan: &mut Plan, is_up: bool) {
        let answer = if is_up { Ok(()) } else { Err("status 503") };
        plan.answer_all("Rancher import", answer.map(|()| CLUSTER_ID.to_owned()))
            .answer_all("Rancher manifest", answer.map(|()| PART.to_owned()))
            .answer_all("Rancher cluster state", answer.map(|()| true))
            .answer_all("Rancher CA", answer.map(|()| Some(CA.as_bytes().to_vec())));
    }
}

fn has_bundle(past: &Past) -> bool {
    past.exists(VMC)
        && past.exists(REGISTRATION)
        && past.always(AGENT, |it| has_keys(it, &KEYS))
        && past.never(BUNDLE)
}
