//! Seeded random histories, run through a [`Plan`] with its watches, requests and answers in any order.

use std::collections::BTreeMap;

use fastrand::Rng;
use k8s_openapi::api::core::v1::ConfigMap;
use prereq::{GroupKind, Id, Kind as _, Plan};
use serde_json::{Value, json};

use crate::{
    file::{CONFIG_MAP, File},
    objects::{
        TLS_KEYS, access, connector, link, listener, pod, pod_status, proxy_secret, secret_with, site,
    },
};

const HISTORIES: u64 = 200;
const CHANGES: usize = 50;
/// Far more than any history needs to come to rest.
const STEP_LIMIT: usize = 5000;

fn pick<T>(rng: &mut Rng, choices: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> T {
    rng.choice(choices).expect("there is a choice")
}

/// Names are few, so that objects meet, share Secrets and replace each other.
fn any_object(rng: &mut Rng) -> Value {
    let (name, secret) = (pick(rng, ["a", "b"]), pick(rng, ["x", "y"]));
    let tls = pick(rng, [None, Some(secret)]);
    let role = pick(rng, ["inter-router", "inter-network", "edge"]);
    let mut settings = json!({"routing-keys": pick(rng, ["", "db", "db,web"])});
    match rng.u8(..12) {
        0 | 1 => {
            let spec = json!({"edge": rng.u8(..6) == 0, "settings": {"network-id": pick(rng, ["", "net"])}});
            site(if rng.u8(..8) == 0 { "second" } else { "west" }, spec)
        }
        2 => {
            let roles = json!([{"name": role, "port": if name == "a" { 5001 } else { 5002 }}]);
            let sort = pick(rng, ["local", "loadbalancer"]);
            access(
                name,
                json!({"tlsCredentials": secret, "roles": roles, "accessType": sort, "settings": settings}),
            )
        }
        3 | 4 => {
            settings["proxy-configuration"] = pick(rng, ["", "proxy"]).into();
            link(&format!("to-{name}"), role, json!({"tlsCredentials": tls, "settings": settings}))
        }
        5 => listener(name, json!({"tlsCredentials": tls, "port": pick(rng, [80, 80, 443, 0])})),
        6 => connector(name, json!({"tlsCredentials": tls, "useClientCert": rng.bool()})),
        7 => connector(name, json!({"tlsCredentials": tls, "host": null, "selector": "app=db"})),
        8 => {
            let mut pod = pod(name, pick(rng, ["db", "db", "web"]));
            pod["status"] = pod_status(&format!("192.0.2.{}", rng.u8(1..4)), rng.u8(..4) > 0);
            pod
        }
        9 => proxy_secret("proxy", name),
        _ => secret_with(secret, &TLS_KEYS[..pick(rng, [1, 3, 3])], name),
    }
}

fn id_of(object: &Value) -> Id {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap();
    Id::new(
        GroupKind::from_api_version(text("/apiVersion"), text("/kind")),
        Some("default"),
        text("/metadata/name"),
    )
}

fn config_map() -> Id {
    ConfigMap::id(&format!("default/{CONFIG_MAP}"))
}

struct History {
    seed: u64,
    rng: Rng,
    plan: Plan,
    inputs: BTreeMap<Id, Value>,
    story: Vec<String>,
}

impl History {
    fn new(seed: u64) -> Self {
        let plan = Plan::new(router::operator());
        Self { seed, rng: Rng::with_seed(seed), plan, inputs: BTreeMap::new(), story: Vec::new() }
    }

    fn change(&mut self) {
        let stored = self.rng.choice(self.plan.ids().cloned().collect::<Vec<_>>());
        match (self.rng.u8(..20), stored) {
            (0..3, Some(id)) => {
                self.story.push(format!("delete {id}"));
                self.inputs.remove(&id);
                self.plan.delete(&id);
            }
            (3 | 4, Some(id)) => {
                self.story.push(format!("relist {}", id.kind()));
                self.plan.relist(id.kind());
            }
            (5, _) => {
                self.story.push("restart".to_owned());
                self.plan.restart();
            }
            _ => {
                let object = any_object(&mut self.rng);
                self.story.push(format!("apply {object}"));
                self.plan.apply(&object.to_string()).unwrap();
                self.inputs.insert(id_of(&object), object);
            }
        }
    }

    /// Takes up to `steps` steps, each of which writes the file at most once. Returns whether it came to rest.
    fn advance(&mut self, steps: usize) -> bool {
        (0..steps).any(|_| {
            let is_at_rest = !self.plan.step(self.rng.usize(..1000));
            self.story.extend(self.plan.take_writes().iter().map(|write| format!("  {write}")));
            if let Some(file) = self.plan.object(&config_map()).map(File::of) {
                assert_eq!(file.faults(), [""; 0], "in {file:#?}");
            }
            is_at_rest
        })
    }

    fn run(&mut self) {
        for _ in 0..CHANGES {
            self.change();
            let steps = pick(&mut self.rng, [0, 1, 3, 10, 40]);
            self.advance(steps);
        }
        assert!(self.advance(STEP_LIMIT), "it does not come to rest");
        self.plan.settle().unwrap();
        self.advance(1);
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\nThat was seed {}.", self.story.join("\n"), self.seed);
        }
    }
}

/// The file and the summaries, without the values that rightly depend on the past.
fn outcome(plan: &Plan, inputs: &BTreeMap<Id, Value>) -> Value {
    let mut file = plan.object(&config_map()).map(|stored| File::of(stored).0);
    for (sort, attributes) in file.iter_mut().flatten() {
        let is_of_the_past =
            |name: &str| matches!((sort.as_str(), name), (_, "ordinal" | "siteId") | ("tcpListener", "port"));
        attributes.as_object_mut().unwrap().retain(|name, _| !is_of_the_past(name));
    }
    let summary = |id: &Id| (id.to_string(), &plan.object(id).unwrap()["status"]["message"]);
    json!([file, inputs.keys().map(summary).collect::<BTreeMap<_, _>>()])
}

#[test]
fn no_history_writes_a_dangling_file_or_leaves_work_for_a_fresh_engine() {
    let mut with_auto_links = 0;
    for seed in 0..HISTORIES {
        let mut history = History::new(seed);
        history.run();
        let History { plan, inputs, .. } = &mut history;
        let file = plan.object(&config_map()).map(File::of);
        with_auto_links +=
            u64::from(file.is_some_and(|file| file.0.iter().any(|(sort, _)| sort == "autoLink")));

        // Which of two Sites is the older is the one thing that the inputs do not say.
        if inputs.keys().filter(|id| id.kind().kind() == "Site").count() < 2 {
            let mut direct = Plan::new(router::operator());
            for object in inputs.values() {
                direct.apply(&object.to_string()).unwrap();
            }
            assert_eq!(outcome(plan, inputs), outcome(direct.settle().unwrap(), inputs));
        }

        let edges = plan.stats().edges;
        assert_eq!(plan.restart().settle().unwrap().take_writes(), [""; 0]);
        assert_eq!(plan.stats().edges, edges);

        for id in inputs.keys() {
            plan.delete(id);
        }
        let stats = plan.settle().unwrap().stats();
        assert_eq!((stats.edges, stats.secrets_held, plan.ids().count()), (0, 0, 0));
    }
    assert!(with_auto_links > HISTORIES / 20, "the histories are too tame to reach the deepest references");
}
