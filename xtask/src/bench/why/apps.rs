//! Fills a cluster with applications, some of which name a Secret that is not there.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use prereq_testkit::{Cluster, Kind};
use serde_json::{Value, json};

/// A Deployment, its ReplicaSet, two Pods, a Service, a ConfigMap, a Secret and a ServiceAccount.
pub const OBJECTS: usize = 8;
const APPS_PER_NAMESPACE: usize = 25;

pub fn is_broken(app: usize) -> bool {
    app.is_multiple_of(20)
}

pub async fn create(cluster: &Cluster, apps: usize) -> Result<()> {
    for team in 0..apps.div_ceil(APPS_PER_NAMESPACE) {
        cluster.apply("", object("v1", "Namespace", &format!("team-{team}"), json!({}))).await?;
    }
    stream::iter(0..apps).map(|app| create_app(cluster, app)).buffer_unordered(32).try_collect().await
}

fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"], fields["metadata"]["name"]) =
        (api_version.into(), kind.into(), name.into());
    fields
}

async fn create_app(cluster: &Cluster, app: usize) -> Result<()> {
    let (namespace, name) = (&format!("team-{}", app / APPS_PER_NAMESPACE), &format!("app-{app}"));
    let labels = json!({"app": name});
    let service = json!({"spec": {"clusterIP": "None", "selector": labels, "ports": [{"port": 80, "targetPort": "http"}]}});
    let plain = [
        object("v1", "ServiceAccount", name, json!({})),
        object("v1", "ConfigMap", name, json!({"data": {"MODE": "fast"}})),
        object("v1", "Secret", name, json!({"stringData": {"password": "x".repeat(32)}})),
        object("v1", "Service", name, service),
    ];
    cluster.apply(namespace, plain).await?;

    let secret = if is_broken(app) { format!("{name}-typo") } else { name.clone() };
    let pod = json!({"serviceAccountName": name, "containers": [{
        "name": "main", "image": "registry.example.com/app:1", "ports": [{"name": "http", "containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "env": [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": secret, "key": "password"}}}],
    }]});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let (up, phase, ready) = if is_broken(app) { (0, "Pending", "False") } else { (2, "Running", "True") };
    let counts =
        json!({"observedGeneration": 1, "replicas": 2, "readyReplicas": up, "availableReplicas": up});
    let mut rollout = counts.clone();
    rollout["updatedReplicas"] = 2.into();
    let running = json!({"phase": phase, "conditions": [{"type": "Ready", "status": ready}]});

    let write = async |api_version: &str,
                       kind: &str,
                       name: &str,
                       spec: &Value,
                       owner: &Value,
                       status: &Value| {
        let manifest = object(
            api_version,
            kind,
            name,
            json!({"metadata": {"labels": labels, "ownerReferences": owner}, "spec": spec}),
        );
        let uid = cluster.apply(namespace, manifest).await?[0]["metadata"]["uid"].clone();
        cluster.patch_status(Kind::new(api_version, kind), namespace, name, status.clone()).await?;
        anyhow::Ok(
            json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true}]),
        )
    };
    let deployment = write("apps/v1", "Deployment", name, &spec, &json!([]), &rollout).await?;
    let replica_set = write("apps/v1", "ReplicaSet", name, &spec, &deployment, &counts).await?;
    for replica in 0..2 {
        write("v1", "Pod", &format!("{name}-{replica}"), &pod, &replica_set, &running).await?;
    }
    Ok(())
}
