//! The scheduler alone, with the test as its cluster and its clock.

use std::{sync::Arc, time::Duration};

use prereq_core::{
    Catalog, Cause, Code, Files, GroupKind, Id, Identity, Object, Scope,
    manifest::{self, Source},
};
use serde_json::{Value, json};

use super::{Applied, Blocker, Effect, Ending, Options, Order, Rejection, Rollout, State};
use crate::{
    engine::{Input, Watch, WatchEvent},
    kind::Api,
};

const ROUTE: &str =
    "gateway.networking.k8s.io/v1 HTTPRoute web spec: {rules: [{backendRefs: [{name: web, port: 80}]}]}";
const CERTIFICATE: &str = "cert-manager.io/v1 Certificate tls spec: {secretName: tls, issuerRef: {name: ca}}";
const DEPLOYMENT: &str =
    "apps/v1 Deployment web spec: {template: {spec: {volumes: [{secret: {secretName: db}}]}}}";

/// Each is `API_VERSION KIND NAME` and more members.
fn files(objects: &[impl AsRef<str>]) -> Files {
    let document = |object: &str| {
        let words: Vec<&str> = object.splitn(4, ' ').chain([""]).collect();
        format!(
            "---\n{{apiVersion: {}, kind: {}, metadata: {{name: {}}}, {}}}\n",
            words[0], words[1], words[2], words[3]
        )
    };
    let text: String = objects.iter().map(|object| document(object.as_ref())).collect();
    let manifests = manifest::load(&Source::from_text("all.yaml", text).unwrap()).into_manifests().unwrap();
    Files::new(manifests, "default", |kind| Catalog::builtin().scope(kind))
}

struct Rig<'a> {
    rollout: Rollout<'a>,
    now: Duration,
    stored: Vec<Value>,
    watches: Vec<Arc<Watch>>,
    /// The writes that have had no answer.
    sent: Vec<Order>,
}

impl<'a> Rig<'a> {
    /// The cluster serves every kind of the catalog, and holds nothing but `stored`.
    fn new(input: &'a Files, stored: Vec<Value>, is_external: bool) -> Self {
        let api = |kind: GroupKind| Api {
            plural: format!("{}s", kind.kind().to_lowercase()).into(),
            namespaced: Catalog::builtin().scope(&kind) != Some(Scope::Cluster),
            version: "v1".into(),
            kind,
        };
        let served: Vec<Api> = Catalog::builtin().kinds().into_iter().map(api).collect();
        let is_external = |id: &Id| is_external && id.namespace().is_some();
        let rollout =
            Rollout::apply_over(input, &Files::default(), &served, &[], &is_external, Options::default());
        let mut rig = Self { rollout, now: Duration::ZERO, stored, watches: Vec::new(), sent: Vec::new() };
        rig.settle();
        rig
    }

    fn settle(&mut self) {
        while let Some(effects) = Some(self.rollout.advance(self.now)).filter(|effects| !effects.is_empty()) {
            for effect in effects {
                match effect {
                    Effect::Write(order) => self.sent.push(order),
                    Effect::Read(watch, _) => self.list(watch),
                    _ => {}
                }
            }
        }
    }

    fn list(&mut self, watch: Arc<Watch>) {
        let identity = Identity {
            kind: &watch.api.kind,
            api_version: &watch.api.api_version(),
            manager: Some("kubectl"),
        };
        let stored = self.stored.iter().filter(|value| value["kind"] == watch.api.kind.kind());
        let objects =
            stored.map(|value| Arc::new(Object::parse(&value.to_string(), identity).unwrap())).collect();
        self.rollout.handle(Input::Watch(Arc::clone(&watch), WatchEvent::Listed(objects, "1".into())));
        self.watches.push(watch);
    }

    fn pass(&mut self, time: Duration) {
        self.now += time;
        self.settle();
    }

    fn in_flight(&self) -> Vec<&str> {
        self.sent.iter().map(|order| order.manifest.id().kind().kind()).collect()
    }

    /// Stores the write in flight of this kind, with `status`.
    fn accept(&mut self, kind: &str, status: &Value) {
        let order = self.sent.remove(self.in_flight().iter().position(|own| *own == kind).unwrap());
        let mut value = order.manifest.value();
        (value["metadata"]["uid"], value["metadata"]["resourceVersion"]) = ("u".into(), "2".into());
        value["status"] = status.clone();
        let object = Arc::new(Object::from_value(&value).unwrap());
        self.rollout.on_written(order.item, Ok(Applied { object, warnings: Vec::new() }), self.now);
        self.settle();
    }

    fn refuse_all(&mut self, blocker: Option<&Blocker>, throttle: Option<Duration>) {
        for order in std::mem::take(&mut self.sent) {
            let cause = Cause::about(Code::WriteFailed, order.manifest.id(), "was refused");
            let rejection = Rejection { cause, blocker: blocker.cloned(), is_uncertain: false, throttle };
            self.rollout.on_written(order.item, Err(rejection), self.now);
        }
        self.settle();
    }

    fn state(&self, kind: &str) -> State {
        self.rollout.outcomes().find(|outcome| outcome.object.kind().kind() == kind).unwrap().state
    }
}

fn config_maps(count: usize) -> Files {
    files(&(0..count).map(|index| format!("v1 ConfigMap c{index}")).collect::<Vec<_>>())
}

fn route_error(reason: &str) -> Value {
    json!({"parents": [{"conditions": [{"type": "ResolvedRefs", "status": "False", "reason": reason}]}]})
}

#[test]
fn a_dependency_goes_first_for_as_long_as_that_costs_nothing() {
    let input = files(&[DEPLOYMENT, "v1 Secret db"]);
    let mut rig = Rig::new(&input, Vec::new(), false);
    assert_eq!(rig.in_flight(), ["Secret"]);
    rig.pass(rig.rollout.next_alarm().unwrap());
    assert_eq!(rig.in_flight(), ["Secret", "Deployment"]);
}

#[test]
fn a_blocker_is_probed_by_one_write_until_it_passes() {
    let (input, webhook) = (config_maps(200), Blocker::Webhook("a.test".into()));
    let mut rig = Rig::new(&input, Vec::new(), false);
    assert_eq!(rig.sent.len(), 32);
    for _ in 0..10 {
        rig.refuse_all(Some(&webhook), None);
        assert_eq!(rig.sent.len(), 0);
        rig.pass(Duration::from_secs(3));
        assert_eq!(rig.sent.len(), 1);
    }
    while !rig.sent.is_empty() {
        rig.accept("ConfigMap", &Value::Null);
    }
    assert_eq!(rig.rollout.ending(), Some(Ending::Done));
}

#[test]
fn throttling_is_waited_out_and_the_writes_then_start_slowly() {
    let input = config_maps(200);
    let mut rig = Rig::new(&input, Vec::new(), false);
    rig.refuse_all(Some(&Blocker::Kind(GroupKind::CONFIG_MAP)), Some(Duration::from_secs(5)));
    rig.pass(Duration::from_secs(4));
    assert_eq!(rig.sent.len(), 0);
    rig.pass(Duration::from_secs(2));
    rig.accept("ConfigMap", &Value::Null);
    assert_eq!(rig.sent.len(), 2);
}

#[test]
fn the_error_of_a_route_is_judged_by_its_backend() {
    let (alone, together) = (files(&[ROUTE]), files(&[ROUTE, "v1 Service web spec: {ports: [{port: 80}]}"]));
    let mut rig = Rig::new(&together, Vec::new(), false);
    rig.pass(Duration::from_secs(1));
    rig.accept("HTTPRoute", &route_error("BackendNotFound"));
    assert_eq!(rig.state("HTTPRoute"), State::Waiting);
    rig.refuse_all(None, None);
    assert_eq!((rig.state("HTTPRoute"), rig.rollout.ending()), (State::Failed, Some(Ending::Failed)));

    for (reason, state) in [("BackendNotFound", State::Tolerated), ("InvalidKind", State::Failed)] {
        let mut rig = Rig::new(&alone, Vec::new(), true);
        rig.accept("HTTPRoute", &route_error(reason));
        assert_eq!(rig.state("HTTPRoute"), state);
    }
}

#[test]
fn the_error_of_a_certificate_is_judged_by_its_issuer() {
    let unissued = json!({"conditions": [{"type": "Ready", "status": "False", "reason": "DoesNotExist"}]});
    let (alone, together) = (files(&[CERTIFICATE]), files(&[CERTIFICATE, "cert-manager.io/v1 Issuer ca"]));
    let mut rig = Rig::new(&alone, Vec::new(), true);
    rig.accept("Certificate", &unissued);
    assert_eq!((rig.state("Certificate"), rig.rollout.ending()), (State::Tolerated, Some(Ending::Done)));

    let mut rig = Rig::new(&together, Vec::new(), true);
    rig.accept("Issuer", &Value::Null);
    rig.accept("Certificate", &unissued);
    assert_eq!((rig.state("Certificate"), rig.rollout.ending()), (State::Waiting, None));
}

#[test]
fn an_old_failure_is_waited_out_if_the_run_supplies_what_was_lacking() {
    let (alone, together) = (files(&[DEPLOYMENT]), files(&[DEPLOYMENT, "v1 Secret db"]));
    let mut stored = alone.definitions()[0].value();
    let overdue = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    stored["status"] = json!({"replicas": 1, "conditions": [overdue]});
    stored["metadata"]["uid"] = "u".into();
    stored["metadata"]["managedFields"] =
        json!([{"manager": "kubectl", "operation": "Apply", "fieldsV1": {"f:spec": {"f:template": {}}}}]);
    assert_eq!(Rig::new(&alone, vec![stored.clone()], false).state("Deployment"), State::Failed);

    let mut rig = Rig::new(&together, vec![stored], false);
    rig.accept("Secret", &Value::Null);
    assert_eq!((rig.sent.len(), rig.state("Deployment")), (0, State::Waiting));
}

#[test]
fn a_list_from_before_a_write_is_no_deletion_and_a_later_one_is() {
    let input = files(&[DEPLOYMENT]);
    let mut rig = Rig::new(&input, Vec::new(), false);
    rig.accept("Deployment", &Value::Null);
    for (version, state) in [("1", State::Waiting), ("3", State::Failed)] {
        rig.rollout.handle(Input::Watch(
            Arc::clone(&rig.watches[0]),
            WatchEvent::Listed(Vec::new(), version.into()),
        ));
        rig.settle();
        assert_eq!(rig.state("Deployment"), state);
    }
}
