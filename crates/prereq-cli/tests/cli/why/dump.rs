use serde_json::{Value, json};

use super::{chain, deployment, mounting, object, piped};

/// `manifest` as a cluster would return it. Its UID is its kind and name.
fn stored(mut manifest: Value, owner: Option<&str>, status: Value) -> Value {
    let uid =
        format!("{}/{}", manifest["kind"].as_str().unwrap(), manifest["metadata"]["name"].as_str().unwrap());
    manifest["metadata"]["uid"] = uid.into();
    manifest["metadata"]["ownerReferences"] =
        owner.iter().map(|uid| json!({"uid": uid, "controller": true})).collect();
    manifest["status"] = status;
    manifest
}

/// A Deployment, an old and a new ReplicaSet, two Pods that are `waiting`, and a Service.
fn rollout(waiting: &Value) -> Vec<Value> {
    let counts =
        |replicas| json!({"observedGeneration": 1, "replicas": replicas, "updatedReplicas": replicas});
    let replica_set = |name, secret, replicas: u8| {
        let spec = json!({"spec": {"replicas": replicas, "template": {"spec": mounting(secret)}}});
        stored(object("apps/v1", "ReplicaSet", name, spec), Some("Deployment/web"), counts(replicas))
    };
    let pod = |name| {
        let fields = json!({"metadata": {"labels": {"app": "web"}}, "spec": mounting("tls")});
        let status = json!({"phase": "Pending", "containerStatuses": [{"name": "main", "state": {"waiting": waiting}}]});
        stored(object("v1", "Pod", name, fields), Some("ReplicaSet/web-new"), status)
    };
    vec![
        stored(deployment("web", &mounting("tls")), None, counts(2)),
        replica_set("web-old", "retired", 0),
        replica_set("web-new", "tls", 2),
        pod("web-a"),
        pod("web-b"),
        stored(
            object("v1", "Service", "web", json!({"spec": {"selector": {"app": "web"}}})),
            None,
            json!({}),
        ),
    ]
}

fn secret(name: &str) -> Value {
    stored(object("v1", "Secret", name, json!({"stringData": {"key": "canary"}})), None, Value::Null)
}

#[test]
fn children_lead_to_one_cause_for_all_pods_with_its_latest_warning() {
    let event = |name, sort, time, message| {
        let fields = json!({"type": sort, "reason": "Failed", "lastTimestamp": time, "message": message, "involvedObject": {"uid": "Pod/web-a"}});
        stored(object("v1", "Event", name, fields), None, Value::Null)
    };
    let events = [
        event("a", "Warning", "2", "no such tag"),
        event("b", "Warning", "1", "older"),
        event("c", "Normal", "3", "fine"),
    ];
    let dump =
        [rollout(&json!({"reason": "ImagePullBackOff"})), events.to_vec(), vec![secret("tls")]].concat();
    let expected = "\
Deployment default/web: 0 of 2 available
└─ ReplicaSet web-new: not ready: 0 of 2 available
   └─ Pod web-a: not ready: container main: ImagePullBackOff (and 1 more alike)
      └─ event Failed: no such tag

1 root cause holds 2 objects.
";
    assert_eq!(piped("why", &["deploy/web"], &dump).exits(0).stdout, expected);
    piped("why", &[], &dump)
        .says("1 root cause holds 3 objects.")
        .says("selected by Service web")
        .never_says("retired");
}

#[test]
fn children_that_repeat_their_parent_are_left_out() {
    let dump = [rollout(&json!({"reason": "ContainerCreating"})), vec![secret("other")]].concat();
    for args in [&[][..], &["deploy/web"]] {
        piped("why", args, &dump)
            .says("tls: not found")
            .never_says("ReplicaSet")
            .never_says("Pod")
            .never_says("canary");
    }
}

#[test]
fn a_kind_that_was_not_dumped_is_unknown_unless_a_status_says_otherwise() {
    let crashing = rollout(&json!({"reason": "CrashLoopBackOff"}));
    piped("why", &[], &crashing)
        .says("could not verify: the dump has no Secret")
        .says("CrashLoopBackOff")
        .never_says("not found");
    let refused =
        rollout(&json!({"reason": "CreateContainerConfigError", "message": "secret \"tls\" not found"}));
    let answer = piped("why", &["deploy/web", "-o", "json"], &refused).json();
    assert_eq!(chain(&answer["objects"][0]), ["not-found Secret/tls"]);
}

#[test]
fn a_stored_cause_is_shown_and_followed_even_without_a_rule() {
    let condition = json!({"type": "Ready", "status": "False", "reason": "NotReady", "message": "Deployment default/web is not ready"});
    let held = stored(
        object("example.com/v1", "Database", "db", json!({})),
        None,
        json!({"conditions": [condition]}),
    );
    let dump = [rollout(&json!({"reason": "ContainerCreating"})), vec![secret("other"), held]].concat();
    let answer = &piped("why", &["databases/db", "-o", "json"], &dump).json()["objects"][0];
    assert!(answer["message"].as_str().unwrap().contains("Deployment default/web is not ready"));
    assert_eq!(chain(answer), ["not-ready Deployment/web", "not-found Secret/tls"]);
}

#[test]
fn a_claim_that_exists_passes_on_what_holds_it() {
    let pod = json!({"containers": [], "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let claim = object("v1", "PersistentVolumeClaim", "data", json!({"spec": {"volumeName": "disk"}}));
    let dump = [
        stored(object("v1", "Pod", "db", json!({"spec": pod})), None, json!({"phase": "Pending"})),
        stored(object("v1", "Pod", "done", json!({"spec": pod})), None, json!({"phase": "Succeeded"})),
        stored(claim, None, json!({"phase": "Pending"})),
        stored(object("v1", "PersistentVolume", "other", json!({})), None, json!({"phase": "Available"})),
    ];
    let answer = piped("why", &["po", "-o", "json"], &dump).json();
    assert_eq!(
        chain(&answer["objects"][0]),
        ["not-ready PersistentVolumeClaim/data", "not-found PersistentVolume/disk"]
    );
    assert_eq!(answer["objects"][1]["causes"], json!([]));
}
