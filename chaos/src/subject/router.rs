//! The router operator: many resources feed one file, which must never dangle.

use fastrand::Rng;
use prereq::Operator;
use serde_json::{Value, json};

use super::{
    CANARY, CONFIG_MAP, Cast, Claim, Kind, Objects, Place, SECRET, SERVICE, Subject, canaries, has_keys,
    is_ready, items, name_of, pick, rarely, ready_status, secret, text, to_values,
};
use crate::past::Past;

const API: &str = "skupper.io/v2alpha1";
const FILE: &str = "ConfigMap/skupper-router";
const PARTS: [&str; 5] = ["Listener/a", "Listener/b", "Connector/a", "Link/east", "RouterAccess/peers"];
const TLS_KEYS: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];

static CAST: Cast = Cast {
    name: "router",
    kinds: &[
        Kind::new(API, "Site", "sites"),
        Kind::new(API, "Listener", "listeners"),
        Kind::new(API, "Connector", "connectors"),
        Kind::new(API, "Link", "links"),
        Kind::new(API, "RouterAccess", "routeraccesses"),
        Kind::new("v1", "Pod", "pods"),
        SECRET,
        CONFIG_MAP,
        SERVICE,
    ],
    inputs: &[
        "Site/west",
        PARTS[0],
        PARTS[1],
        PARTS[2],
        PARTS[3],
        PARTS[4],
        "Pod/db",
        "Secret/x",
        "Secret/y",
        "Secret/proxy",
    ],
    outputs: &[FILE, "Service/peers"],
    writes_far: false,
};

pub struct Router;

impl Subject for Router {
    fn cast(&self) -> &'static Cast {
        &CAST
    }

    fn operator(&self, _: &Place) -> Option<Operator> {
        Some(router::operator())
    }

    fn crds(&self) -> Vec<Value> {
        to_values(router::crds())
    }

    fn make(&self, key: &str, rng: &mut Rng, _: &Place) -> Value {
        let name = name_of(key);
        let (tls, role) = (pick(rng, &["", "x", "x", "y"]), pick(rng, &["inter-router", "inter-network"]));
        let mut settings = json!({"routing-keys": pick(rng, &["", "db", "db,web"])});
        let spec = match CAST.kind(key).name {
            "Site" => json!({"edge": rarely(rng, 8), "settings": {"network-id": pick(rng, &["", "n", "n"])}}),
            "Listener" => {
                let port = pick(rng, &[80, 80, 443, 443, 0]);
                json!({"routingKey": name, "host": name, "port": port, "tlsCredentials": tls})
            }
            "Connector" => {
                let (host, selector) = pick(rng, &[("db.test", ""), ("", "app=db")]);
                json!({
                    "routingKey": name, "port": 5432, "host": host, "selector": selector,
                    "tlsCredentials": tls, "useClientCert": rng.bool(),
                })
            }
            "Link" => {
                settings["proxy-configuration"] = pick(rng, &["", "proxy"]).into();
                let endpoint = json!({"name": role, "host": "east.test", "port": "55671"});
                json!({"endpoints": [endpoint], "tlsCredentials": tls, "settings": settings})
            }
            "RouterAccess" => json!({
                "roles": [{"name": role}], "tlsCredentials": pick(rng, &["x", "y"]), "settings": settings,
                "accessType": pick(rng, &["local", "local", "loadbalancer"]),
            }),
            "Pod" => {
                let labels = json!({"app": pick(rng, &["db", "db", "db", "web"])});
                return json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
            }
            "Secret" if name == "proxy" => {
                let host = format!("proxy-{}", rng.u8(..2));
                let plain = [("port", "3128"), ("username", "router"), ("password", CANARY), ("host", &host)];
                return secret(plain.map(|(key, value)| (key, value.to_owned())));
            }
            "Secret" => return canaries(&TLS_KEYS[..pick(rng, &[1, 3, 3, 3])], rng),
            "Service" => json!({"ports": [{"name": "other", "port": 1}]}),
            _ => return json!({}),
        };
        json!({"spec": spec})
    }

    fn report(&self, rng: &mut Rng) -> Option<(&'static str, Value)> {
        let (mut status, address) = (ready_status(!rarely(rng, 4)), format!("192.0.2.{}", rng.u8(1..3)));
        status["podIPs"] = json!([{"ip": address}]);
        status["podIP"] = address.into();
        Some(("Pod/db", status))
    }

    fn damage(&self, key: &str) -> Value {
        if key == FILE {
            json!({"metadata": {"labels": {"internal.skupper.io/router-config": "edited"}}})
        } else {
            json!({"spec": {"selector": {"skupper.io/component": "edited"}}})
        }
    }

    fn entries(&self, key: &str, output: &Value) -> Vec<String> {
        let part = |(sort, attributes): &(String, Value)| {
            let name = text(&attributes["name"]).split(['@', '-']).next()?.rsplit('/').next()?;
            let kind = match sort.as_str() {
                "tcpListener" => "Listener",
                "tcpConnector" => "Connector",
                "connector" => "Link",
                "listener" => "RouterAccess",
                _ => return None,
            };
            Some(entry(&format!("{kind}/{name}")))
        };
        if key == FILE { entities(output).iter().filter_map(part).collect() } else { Vec::new() }
    }

    fn flaw(&self, key: &str, output: &Value) -> Option<String> {
        let all = if key == FILE { entities(output) } else { return None };
        let has = |sorts: &[&str], name: &Value| {
            all.iter().any(|(sort, other)| sorts.contains(&sort.as_str()) && other["name"] == *name)
        };
        let dangles = |(sort, entity): &&(String, Value)| {
            let lacks = |field: &str, sorts: &[&str]| entity.get(field).is_some_and(|name| !has(sorts, name));
            lacks("sslProfile", &["sslProfile"])
                || lacks("proxyProfile", &["proxyProfile"])
                || lacks("connection", &["listener", "connector"])
                || (sort == "autoLink" && !has(&["network"], &Value::Null))
        };
        match all.iter().find(dangles) {
            Some((sort, entity)) => Some(format!("{sort} {entity} refers to an entity that is not there")),
            None => (!has(&["router"], &Value::Null)).then(|| "it has no router".to_owned()),
        }
    }

    fn claims(&self, past: &Past) -> Vec<Claim> {
        let has_file = past.exists("Site/west") && past.never(FILE);
        let is_exposed = past.exists("Site/west") && past.exists(PARTS[4]) && past.never("Service/peers");
        let parts = PARTS.map(|part| Claim::exact(entry(part), has_file && can_work(part, past)));
        let outputs = [Claim::exact(FILE, has_file), Claim::exact("Service/peers", is_exposed)];
        parts.into_iter().chain(outputs).collect()
    }

    fn should_be_ready(&self, key: &str, now: &Past, _: &Objects) -> Option<bool> {
        let has_file = now.exists("Site/west") && now.never(FILE);
        if !PARTS.contains(&key) {
            return (key == "Site/west").then_some(has_file);
        }
        let spec = &now.latest(key)?["spec"];
        let crosses_networks =
            [&spec["roles"], &spec["endpoints"]].iter().any(|it| it[0]["name"] == "inter-network");
        let has_network = now.always("Site/west", |site| site["spec"]["settings"]["network-id"] != "");
        // No load balancer ever gets an address.
        let is_resolved = key != PARTS[4] || (spec["accessType"] == "local" && now.never("Service/peers"));
        Some(has_file && can_work(key, now) && is_resolved && (has_network || !crosses_networks))
    }

    fn remembered(&self, key: &str, _: &Value) -> Option<Value> {
        CAST.kind(key).is_custom().then(|| json!({}))
    }
}

fn entry(part: &str) -> String {
    format!("the entry of {part}")
}

fn entities(file: &Value) -> Vec<(String, Value)> {
    serde_json::from_str(text(&file["data"]["skrouterd.json"])).unwrap_or_default()
}

fn can_work(key: &str, past: &Past) -> bool {
    past.always_with_moment(key, |part, made| {
        let spec = &part["spec"];
        let has_secret = |name: &Value, keys: &[&str]| {
            text(name).is_empty()
                || past.always_since(made, &format!("Secret/{}", text(name)), |it| has_keys(it, keys))
        };
        let is_target = |pod: &Value| pod["metadata"]["labels"]["app"] == "db" && is_ready(pod);
        let keys = if spec["useClientCert"] == false { &TLS_KEYS[..1] } else { &TLS_KEYS };
        has_secret(&spec["tlsCredentials"], keys)
            && has_secret(&spec["settings"]["proxy-configuration"], &["host"])
            && spec["port"] != 0
            && (text(&spec["selector"]).is_empty() || past.always_since(made, "Pod/db", is_target))
            && (items(&spec["endpoints"]).is_empty()
                || past.always("Site/west", |it| it["spec"]["edge"] != true))
    })
}
