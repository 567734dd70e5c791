//! The TLS policy operator: two policies compete for the listeners of one Gateway.

use fastrand::Rng;
use prereq::Operator;
use serde_json::{Value, json};

use super::{
    Cast, Claim, Kind, Objects, Place, Subject, is_ready, items, pick, rarely, ready_status, to_values,
};
use crate::past::Past;

const API: &str = "cert-manager.io/v1";
const GATEWAY: &str = "Gateway/public";
const POLICIES: [&str; 2] = ["TLSPolicy/a", "TLSPolicy/b"];
/// Each listener with its Certificate.
const HOSTS: [(&str, &str); 2] = [("api", "Certificate/public-api"), ("web", "Certificate/public-web")];

static CAST: Cast = Cast {
    name: "tls-policy",
    kinds: &[
        Kind::new("kuadrant.io/v1", "TLSPolicy", "tlspolicies"),
        Kind::new("gateway.networking.k8s.io/v1", "Gateway", "gateways"),
        Kind::new(API, "Issuer", "issuers"),
        Kind::new(API, "Certificate", "certificates"),
        Kind::new(API, "CertificateRequest", "certificaterequests"),
    ],
    inputs: &[GATEWAY, POLICIES[0], POLICIES[1], "Issuer/ca"],
    outputs: &[HOSTS[0].1, HOSTS[1].1],
    writes_far: false,
};

pub struct TlsPolicy;

impl Subject for TlsPolicy {
    fn cast(&self) -> &'static Cast {
        &CAST
    }

    fn operator(&self, _: &Place) -> Option<Operator> {
        Some(tls_policy::operator())
    }

    fn crds(&self) -> Vec<Value> {
        to_values(tls_policy::crds())
            .into_iter()
            .chain(CAST.kinds[1..].iter().map(|it| it.stand_in()))
            .collect()
    }

    fn make(&self, key: &str, rng: &mut Rng, _: &Place) -> Value {
        let spec = match CAST.kind(key).name {
            "Gateway" => {
                let listener = |name: &&str| {
                    let tls = json!({"certificateRefs": [{"name": format!("{name}-tls")}]});
                    json!({"name": name, "protocol": "HTTPS", "hostname": format!("{name}.test"), "tls": tls})
                };
                let names: &[&str] = pick(rng, &[&["api", "web"][..], &["web", "api"], &["api"], &["web"]]);
                json!({"listeners": names.iter().map(listener).collect::<Vec<_>>()})
            }
            "TLSPolicy" => {
                let mut target =
                    json!({"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "public"});
                if key == POLICIES[1] && !rarely(rng, 4) {
                    target["sectionName"] = "api".into();
                }
                json!({"targetRef": target, "issuerRef": {"name": "ca"}, "duration": pick(rng, &["24h", "48h"])})
            }
            "Certificate" => json!({"secretName": "other", "issuerRef": {"name": "other"}}),
            _ => json!({"selfSigned": {}}),
        };
        json!({"spec": spec})
    }

    fn report(&self, rng: &mut Rng) -> Option<(&'static str, Value)> {
        Some((pick(rng, &["Issuer/ca", HOSTS[0].1, HOSTS[1].1]), ready_status(!rarely(rng, 5))))
    }

    fn damage(&self, _: &str) -> Value {
        json!({"spec": {"secretName": "edited"}})
    }

    fn claims(&self, past: &Past) -> Vec<Claim> {
        let claim = |(listener, certificate): (&str, &str)| {
            let is_wanted = has_listener(past, listener) && past.never(certificate);
            let (whole, section) = (|it: &Value| !has_section(it), has_section);
            let has_one_owner = if past.always(POLICIES[1], section) {
                listener == "api" || past.exists(POLICIES[0])
            } else {
                (past.exists(POLICIES[0]) && past.never(POLICIES[1]))
                    || (past.always(POLICIES[1], whole) && past.never(POLICIES[0]))
            };
            let has_rivals = past.exists(POLICIES[0]) && past.always(POLICIES[1], whole);
            // Rivals that have both been there throughout have the same order of age throughout.
            Claim::exact(certificate, is_wanted && (has_one_owner || has_rivals))
        };
        HOSTS.map(claim).into()
    }

    fn should_be_ready(&self, key: &str, now: &Past, objects: &Objects) -> Option<bool> {
        if !POLICIES.contains(&key) {
            return None;
        }
        let is_split = now.always(POLICIES[1], has_section);
        if POLICIES.iter().all(|policy| now.exists(policy)) && !is_split {
            let age = |key: &'static str| (objects[key]["metadata"]["creationTimestamp"].as_str(), key);
            if POLICIES.map(age).iter().min()?.1 != key {
                return Some(false);
            }
        }
        let is_own = |listener: &str| !is_split || (key == POLICIES[1]) == (listener == "api");
        let mut own = HOSTS.iter().filter(|(it, _)| is_own(it) && has_listener(now, it)).peekable();
        let is_issued = |(_, it): &(&str, &str)| now.never(it) && objects.get(*it).is_some_and(is_ready);
        Some(now.always("Issuer/ca", is_ready) && own.peek().is_some() && own.all(is_issued))
    }

    fn remembered(&self, key: &str, _: &Value) -> Option<Value> {
        POLICIES.contains(&key).then(|| json!({}))
    }
}

fn has_section(policy: &Value) -> bool {
    policy["spec"]["targetRef"].get("sectionName").is_some()
}

fn has_listener(past: &Past, name: &str) -> bool {
    past.always(GATEWAY, |gateway| items(&gateway["spec"]["listeners"]).iter().any(|it| it["name"] == name))
}
