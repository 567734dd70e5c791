//! Real installs, the skipping of writes against really applying, and YAML as kubectl reads it.

use std::{
    collections::{BTreeSet, HashMap},
    env, fs,
    path::Path,
};

use fastrand::Rng;
use futures::{StreamExt, stream};
use prereq_core::manifest::{self, Manifest};
use prereq_testkit::{Cluster, ControlPlane, Kind, Result};
use serde_json::{Value, json};

use super::rig::{ANY_SPEC, Rig, Running, crd, documents};
use crate::support::{Outcome, corpus};

fn read(paths: &[&str]) -> Vec<Value> {
    let paths: Vec<_> = paths.iter().map(|path| corpus(&format!("manifests/{path}"))).collect();
    manifest::read_paths(&paths, true).into_manifests().unwrap().iter().map(Manifest::value).collect()
}

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

fn installs_once(rig: &Rig, line: &str, mut objects: Vec<Value>) {
    Rng::with_seed(1).shuffle(&mut objects);
    let apply = || Running::start(rig.proxy.kubeconfig(), line, &documents(&objects)).end();
    apply().exits(0).says(&format!(": {} created.", objects.len()));
    rig.proxy.clear_requests();
    apply().exits(0).says(&format!(": {} unchanged.", objects.len()));
    rig.wrote_nothing();
}

#[tokio::test]
#[ignore = "needs PREREQ_CORPUS"]
async fn kube_prometheus_goes_onto_an_empty_cluster_in_one_run_and_the_next_writes_nothing() -> Result {
    let plane = ControlPlane::start()?;
    installs_once(&Rig::on(&plane).await?, "apply --no-wait", read(&["kube-prometheus"]));
    Ok(())
}

#[tokio::test]
#[ignore = "needs PREREQ_CORPUS"]
async fn argo_cd_does_the_same_and_is_refused_without_its_namespace() -> Result {
    let plane = ControlPlane::start()?;
    let (rig, objects, line) = (Rig::on(&plane).await?, read(&["argo-cd"]), "apply --no-wait -n argocd");
    Running::start(rig.proxy.kubeconfig(), line, &documents(&objects))
        .end()
        .exits(1)
        .says("Namespace argocd does not exist");
    rig.wrote_nothing();
    installs_once(&rig, line, [objects, vec![namespace("argocd")]].concat());
    Ok(())
}

/// The JSON pointer of each value that a mutation may touch.
fn places(value: &Value, pointer: &str, all: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => {
            map.iter().map(|(key, child)| (key.replace('~', "~0").replace('/', "~1"), child)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect()
        }
        _ => Vec::new(),
    };
    for (key, child) in children {
        let pointer = format!("{pointer}/{key}");
        if !["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"].contains(&&*pointer) {
            all.extend((pointer != "/metadata").then(|| pointer.clone()));
            places(child, &pointer, all);
        }
    }
}

/// Drops, empties, changes or adds one value. `stored` offers the defaults that a manifest might spell out.
fn mutate(manifest: &Value, stored: &Value, rng: &mut Rng) -> Value {
    let (mut mutant, mut all) = (manifest.clone(), Vec::new());
    let source = if rng.usize(..4) == 0 { stored } else { manifest };
    places(source, "", &mut all);
    all.retain(|place| !place.starts_with("/metadata/") || manifest.pointer(place).is_some());
    let Some(place) = rng.choice(all) else { return mutant };
    let (parent, key) = place.rsplit_once('/').unwrap();
    let (key, old) = (key.replace("~1", "/").replace("~0", "~"), source.pointer(&place).unwrap());
    let new = match (rng.usize(..5), old) {
        (0, _) => None,
        (1, _) if !parent.ends_with("etadata") => Some(Value::Null),
        (2, Value::String(_)) => Some(json!("")),
        (2, Value::Number(_)) => Some(json!(0)),
        (2, Value::Array(_)) => Some(json!([])),
        (_, Value::String(text)) if source == manifest => Some(json!(format!("{text}0"))),
        (_, Value::Number(number)) => {
            Some(json!(number.as_i64().unwrap_or(0) + i64::from(source == manifest)))
        }
        (_, Value::Bool(flag)) => Some(json!(!flag)),
        (_, Value::Array(items)) => Some(items.iter().rev().cloned().collect()),
        (_, Value::Object(_)) => Some(json!({})),
        _ => Some(old.clone()),
    };
    match (mutant.pointer_mut(parent), new) {
        (Some(Value::Object(map)), Some(new)) => drop(map.insert(key, new)),
        (Some(Value::Object(map)), None) => drop(map.remove(&key)),
        (Some(Value::Array(items)), _) => drop(items.pop()),
        _ => {}
    }
    mutant
}

/// The outermost places at which two values differ.
fn differences(a: &Value, b: &Value) -> String {
    let members = |value: &Value| -> Vec<String> {
        let indexes = (0..value.as_array().map_or(0, Vec::len)).map(|index| index.to_string());
        value.as_object().into_iter().flat_map(|map| map.keys().cloned()).chain(indexes).collect()
    };
    let child = |value: &Value, key: &str| {
        key.parse().map_or(value.get(key), |index: usize| value.get(index)).cloned()
    };
    let keys: BTreeSet<String> = members(a).into_iter().chain(members(b)).collect();
    if members(a).is_empty() || members(b).is_empty() {
        return format!(" {a} -> {b};");
    }
    let of = |key: &String| match (child(a, key), child(b, key)) {
        (a, b) if a == b => String::new(),
        (Some(a), Some(b)) => format!("/{key}{}", differences(&a, &b)),
        (a, b) => format!("/{key} {a:?} -> {b:?};"),
    };
    keys.iter().map(of).collect()
}

fn key(kind: &Value, namespace: &Value, name: &Value) -> String {
    format!("{kind} {namespace} {name}")
}

/// Applies each for real, and gives what is then stored, without what controllers change.
async fn really_apply(cluster: &Cluster, objects: &[Value]) -> Vec<Option<Value>> {
    let apply = |object: &Value| {
        let object = object.clone();
        async move {
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default").to_owned();
            let mut stored = cluster.apply(&namespace, object).await.ok()?.pop()?;
            let entries = stored["metadata"]["managedFields"].take();
            let mut ours = entries
                .as_array()
                .into_iter()
                .flatten()
                .filter(|entry| entry["operation"] == "Apply" && entry["manager"] == MANAGER);
            stored["metadata"]["managedFields"] =
                ours.next().map(|entry| entry["fieldsV1"].clone()).unwrap_or_default();
            stored["metadata"]["resourceVersion"].take();
            stored["status"].take();
            if stored["aggregationRule"].is_object() {
                stored["rules"].take();
            }
            Some(stored)
        }
    };
    stream::iter(objects).map(apply).buffered(8).collect().await
}

const MANAGER: &str = "prereq-testkit";
/// Larger objects are CRDs and dashboards, which would take most of the time.
const LARGEST: usize = 20_000;

#[tokio::test]
#[ignore = "needs PREREQ_CORPUS"]
async fn a_write_is_skipped_only_if_really_applying_changes_nothing() -> Result {
    let plane = ControlPlane::start()?;
    let (rig, number) =
        (Rig::on(&plane).await?, |name, usual| env::var(name).map_or(usual, |text| text.parse().unwrap()));
    let mut rng = Rng::with_seed(number("PREREQ_SEED", 1));
    let mut objects = read(&[
        "kube-prometheus",
        "argo-cd",
        "ingress-nginx",
        "longhorn",
        "metallb",
        "tekton",
        "online-boutique/kubernetes-manifests.yaml",
    ]);
    objects.retain(|object| object["kind"] != "APIService");
    for webhooks in objects.iter_mut().filter_map(|object| object.get_mut("webhooks")?.as_array_mut()) {
        for webhook in webhooks {
            webhook["failurePolicy"] = "Ignore".into();
        }
    }
    let apply = |flag: &str, objects: &[Value]| {
        let line = format!("apply {flag} --field-manager {MANAGER} -o json");
        Running::start(rig.proxy.kubeconfig(), &line, &documents(objects)).end()
    };
    apply("--no-wait", &objects).exits(0);
    rig.proxy.clear_requests();
    apply("--no-wait", &objects).exits(0);
    let rewritten = rig.applied();
    assert!(
        rewritten.len() * 100 <= objects.len(),
        "of {}, these were written again: {rewritten:?}",
        objects.len()
    );

    objects.retain(|object| {
        object.to_string().len() < LARGEST && object["kind"] != "Namespace" && !object["webhooks"].is_array()
    });
    let mut stored: Vec<Value> =
        really_apply(&rig.cluster, &objects).await.into_iter().map(Option::unwrap).collect();
    let (mut skips, mut changes, mut wrong) = (0, 0, Vec::new());
    let mut accepted = objects.clone();
    // Each round goes to a mutant of every object, and back.
    for round in 0..2 * number("PREREQ_ROUNDS", 2) {
        let pairs = objects.iter().zip(&stored);
        let next: Vec<Value> = pairs
            .map(|(own, stored)| if round % 2 == 0 { mutate(own, stored, &mut rng) } else { own.clone() })
            .collect();
        let plan = apply("--dry-run --keep-going", &next);
        assert!(plan.code < 2, "{}", plan.stderr);
        let lines = plan.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let states: HashMap<String, Value> = lines
            .map(|line| {
                (
                    key(&line["object"]["kind"], &line["object"]["namespace"], &line["object"]["name"]),
                    line["state"].clone(),
                )
            })
            .collect();
        for (((sent, last), before), after) in
            next.iter().zip(&mut accepted).zip(&mut stored).zip(really_apply(&rig.cluster, &next).await)
        {
            let id = key(&before["kind"], &before["metadata"]["namespace"], &before["metadata"]["name"]);
            let (is_skipped, is_same) = (states[&id] == "unchanged", after.as_ref() == Some(before));
            (skips, changes) = (skips + usize::from(is_skipped), changes + usize::from(!is_same));
            if is_skipped && !is_same {
                let change = after.as_ref().map(|after| differences(before, after));
                wrong.push(format!("{id}: {} left {change:?}", differences(last, sent)));
            }
            if after.is_some() {
                last.clone_from(sent);
            }
            *before = after.unwrap_or(before.take());
        }
    }
    println!(
        "{} objects: {skips} skips, {changes} changes or refusals, {} wrong skips",
        objects.len(),
        wrong.len()
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(skips > 50 && changes > 500);
    Ok(())
}

#[tokio::test]
#[ignore = "needs PREREQ_YAML_CASES"]
async fn every_yaml_case_is_stored_as_kubectl_stores_it() -> Result {
    let folder = env::var("PREREQ_YAML_CASES").expect("PREREQ_YAML_CASES is not set");
    let expected: HashMap<String, Value> =
        serde_json::from_slice(&fs::read(Path::new(&folder).join("expected.json")).unwrap()).unwrap();
    let (rig, plane) = (Rig::admin().await?, ControlPlane::shared());
    let sample = manifest::read_paths(&[Path::new(&folder).join("anchor.yaml")], false).manifests.remove(0);
    let (api_version, kind) = (sample.object().api_version(), sample.id().kind());
    let own = Kind::new(api_version, kind.kind());
    rig.cluster.install_crds(crd(kind.group(), kind.kind(), ANY_SPEC)).await?;
    let (theirs, mut compared) = (rig.cluster.namespace().await?, 0);
    for (file, _) in expected.iter().filter(|(_, case)| case["accepted"] == true) {
        let path = format!("{folder}/{file}");
        let kubectl = Outcome::of(
            plane.kubectl().unwrap().args(["apply", "--server-side", "-n", &theirs, "-f", &path]),
            "",
        );
        let ours = rig.run(&format!("apply --no-wait -f {path}"), "");
        let mut stored = Vec::new();
        for ns in [&theirs, &rig.ns] {
            let mut objects = rig.cluster.list(own, ns).await?;
            for object in &mut objects {
                rig.cluster.delete(own, ns, object["metadata"]["name"].as_str().unwrap()).await?;
                for field in ["namespace", "uid", "resourceVersion", "creationTimestamp"] {
                    object["metadata"][field].take();
                }
                object["metadata"]["managedFields"][0]["time"].take();
            }
            stored.push(objects);
        }
        // Where kubectl drops a document without a word, nothing is written.
        if kubectl.code == 0 && !ours.stderr.contains("kubectl would drop it") {
            assert_eq!((ours.code, &stored[1]), (0, &stored[0]), "{file}: {ours:?}");
            compared += 1;
        }
    }
    println!("{compared} cases compared");
    assert!(compared > 45, "{compared}");
    Ok(())
}
