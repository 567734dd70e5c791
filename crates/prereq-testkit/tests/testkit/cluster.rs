//! Reads, writes, waits, CRDs and identities.

use crate::{config_map, setup};
use prereq_testkit::{ControlPlane, Error, Kind, Manifests, Result, Rule, Scope, condition};
use serde_json::{Value, json};
use std::{fs, time::Duration};

const SHORT: Duration = Duration::from_secs(3);

fn crd(group: &str) -> Value {
    let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("widgets.{group}") },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": { "kind": "Widget", "plural": "widgets" },
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "subresources": { "status": {} },
                "schema": { "openAPIV3Schema": schema },
            }],
        },
    })
}

fn widget(group: &str) -> Value {
    json!({ "apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": { "name": "w" }, "spec": { "size": 1 } })
}

#[tokio::test]
async fn objects_are_applied_patched_and_deleted() -> Result {
    let (cluster, ns) = setup().await?;
    let yaml = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {one: "1", two: "2"}
---
---
{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}]}
"#;
    let stored = cluster.apply(&ns, yaml).await?;
    assert_eq!(stored.iter().map(|object| &object["metadata"]["name"]).collect::<Vec<_>>(), ["a", "b"]);
    assert!(cluster.list(Kind::CONFIG_MAP, &ns).await?.contains(&stored[1]));

    let patched = cluster.patch(Kind::CONFIG_MAP, &ns, "a", json!({ "data": { "one": null } })).await?;
    assert_eq!(patched["data"], json!({ "two": "2" }));
    assert_eq!(cluster.get(Kind::CONFIG_MAP, &ns, "a").await?, Some(patched));

    assert!(cluster.delete(Kind::CONFIG_MAP, &ns, "a").await?);
    assert!(!cluster.delete(Kind::CONFIG_MAP, &ns, "a").await?);
    assert_eq!(cluster.get(Kind::CONFIG_MAP, &ns, "a").await?, None);
    Ok(())
}

#[tokio::test]
async fn a_new_namespace_accepts_pods_and_yaml_modes_are_octal() -> Result {
    let (cluster, ns) = setup().await?;
    let pod = "
apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers: [{name: c, image: none}]
  volumes: [{name: v, secret: {secretName: s, defaultMode: 0400}}]
";
    let stored = cluster.apply(&ns, pod).await?;
    assert_eq!(stored[0]["spec"]["volumes"][0]["secret"]["defaultMode"], 0o400);
    assert_ne!(cluster.namespace().await?, ns);
    Ok(())
}

#[tokio::test]
async fn bad_input_is_named() -> Result {
    let (cluster, ns) = setup().await?;
    let unserved = cluster.get(Kind::new("nowhere.example.com/v1", "Thing"), &ns, "a").await.unwrap_err();
    assert_eq!(unserved.to_string(), "nowhere.example.com/v1 Thing is not served");
    let nameless = cluster.delete(Kind::CONFIG_MAP, &ns, "").await.unwrap_err();
    assert_eq!(nameless.to_string(), "a v1 ConfigMap needs a name");
    let homeless = cluster.wait_until_gone(Kind::CONFIG_MAP, "", "a").await.unwrap_err();
    assert_eq!(homeless.to_string(), "v1 ConfigMap a needs a namespace");
    assert!("metadata: {}".objects().unwrap_err().to_string().contains("apiVersion"));

    cluster.apply(&ns, config_map("a", "1")).await?;
    assert_eq!(cluster.get(Kind::CONFIG_MAP, &ns, "a?b").await?, None);
    Ok(())
}

#[tokio::test]
async fn a_wait_sees_a_state_that_does_not_last() -> Result {
    let (cluster, ns) = setup().await?;
    cluster.apply(&ns, config_map("a", "0")).await?;
    let listed = tokio::sync::Notify::new();
    let wait = cluster.wait_for(Kind::CONFIG_MAP, &ns, "a", |object| {
        listed.notify_one();
        object["data"]["key"] == "1"
    });
    let write = async {
        listed.notified().await;
        cluster.apply(&ns, [config_map("a", "1"), config_map("a", "2")]).await
    };
    let (seen, written) = tokio::try_join!(wait, write)?;
    assert_eq!(seen, written[0]);
    Ok(())
}

#[tokio::test]
async fn waits_follow_finalizers_and_lists() -> Result {
    let (cluster, ns) = setup().await?;
    let finalizers = |list: Value| json!({ "metadata": { "finalizers": list } });
    cluster.apply(&ns, config_map("a", "1")).await?;
    cluster.patch(Kind::CONFIG_MAP, &ns, "a", finalizers(json!(["example.com/hold"]))).await?;
    cluster.delete(Kind::CONFIG_MAP, &ns, "a").await?;
    let held = cluster.with_timeout(SHORT).wait_until_gone(Kind::CONFIG_MAP, &ns, "a").await.unwrap_err();
    assert!(held.to_string().contains("example.com/hold"), "{held}");

    tokio::try_join!(
        cluster.wait_until_gone(Kind::CONFIG_MAP, &ns, "a"),
        cluster.patch(Kind::CONFIG_MAP, &ns, "a", finalizers(Value::Null)),
    )?;
    let two = |objects: &[&Value]| objects.iter().filter(|object| object["data"]["key"] == "x").count() == 2;
    let (listed, written) = tokio::try_join!(
        cluster.wait_for_list(Kind::CONFIG_MAP, &ns, two),
        cluster.apply(&ns, [config_map("b", "x"), config_map("c", "x")]),
    )?;
    assert!(written.iter().all(|object| listed.contains(object)));
    Ok(())
}

#[tokio::test]
async fn conditions_count_only_for_the_current_generation() -> Result {
    let (cluster, ns) = setup().await?;
    let kind = Kind::new("conditions.example.com/v1", "Widget");
    let objects = [crd("conditions.example.com"), widget("conditions.example.com")];
    // The wait starts before its kind is served.
    tokio::try_join!(cluster.wait_until_exists(kind, &ns, "w"), cluster.apply(&ns, objects))?;

    let ready = json!({ "type": "Ready", "status": "True", "reason": "Fine", "observedGeneration": 1 });
    cluster.patch_status(kind, &ns, "w", json!({ "conditions": [ready] })).await?;
    let object = cluster.wait_for_condition(kind, &ns, "w", "Ready", "True").await?;
    assert_eq!(condition(&object, "Ready"), Some(&ready));
    assert_eq!(cluster.wait_for_reason(kind, &ns, "w", "Ready", "Fine").await?, object);

    cluster.patch(kind, &ns, "w", json!({ "spec": { "size": 2 } })).await?;
    let stale = cluster.with_timeout(SHORT).wait_for_condition(kind, &ns, "w", "Ready", "True").await;
    let message = stale.unwrap_err().to_string();
    assert!(message.contains("to have Ready=True") && message.contains(r#""size": 2"#), "{message}");
    Ok(())
}

#[tokio::test]
async fn failures_never_show_secret_values() -> Result {
    const VALUE: &str = "7351937";
    const ENCODED: &str = "NzM1MTkzNw";
    let (cluster, ns) = setup().await?;
    let secret = |value: Value| {
        let metadata = json!({ "name": "s", "annotations": { "copy": VALUE } });
        json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": { "password": value } })
    };
    cluster.apply(&ns, secret(VALUE.into())).await?;
    let recorder = cluster.record(Kind::SECRET, &ns, "s").await?;
    let timeout = cluster.with_timeout(SHORT).wait_for(Kind::SECRET, &ns, "s", |_| false).await.unwrap_err();
    assert!(timeout.to_string().contains("password"), "{timeout}");

    let shown = format!(
        "{timeout:?} {:?} {:?} {:?} {:?}",
        recorder.revisions().await?,
        cluster.apply(&ns, secret(7_351_937.into())).await.unwrap_err(),
        cluster
            .patch(Kind::SECRET, &ns, "s", json!({ "data": { "password": 7_351_937 } }))
            .await
            .unwrap_err(),
        cluster.apply(&ns, format!("stringData: {{password: {VALUE}, [")).await.unwrap_err(),
    );
    assert!(!shown.contains(VALUE) && !shown.contains(ENCODED), "{shown}");
    Ok(())
}

#[tokio::test]
async fn the_recorder_has_every_revision() -> Result {
    let (cluster, ns) = setup().await?;
    cluster.apply(&ns, config_map("a", "0")).await?;
    let recorder = cluster.record(Kind::CONFIG_MAP, &ns, "a").await?;
    cluster.apply(&ns, [config_map("a", "1"), config_map("other", "x"), config_map("a", "2")]).await?;
    cluster.delete(Kind::CONFIG_MAP, &ns, "a").await?;
    assert_eq!(recorder.revisions().await?.len(), 4);
    cluster.apply(&ns, config_map("a", "3")).await?;

    let revisions = recorder.revisions().await?;
    let seen: Vec<_> =
        revisions.iter().map(|r| (r.object["data"]["key"].as_str().unwrap(), r.deleted)).collect();
    assert_eq!(seen, [("0", false), ("1", false), ("2", false), ("2", true), ("3", false)]);
    Ok(())
}

#[tokio::test]
async fn crds_from_a_folder_accept_objects_at_once() -> Result {
    let (cluster, ns) = setup().await?;
    let folder = tempfile::tempdir().unwrap();
    let empty = cluster.install_crds_from(folder.path()).await.unwrap_err();
    assert!(empty.to_string().contains("no CustomResourceDefinition"), "{empty}");

    fs::create_dir(folder.path().join("nested")).unwrap();
    fs::write(folder.path().join("one.yaml"), crd("one.example.com").to_string()).unwrap();
    fs::write(folder.path().join("nested/two.json"), crd("two.example.com").to_string()).unwrap();
    fs::write(folder.path().join("kustomization.yaml"), "resources: [one.yaml]").unwrap();
    fs::write(folder.path().join("README.md"), "{ not YAML").unwrap();
    tokio::try_join!(
        cluster.install_crds_from(folder.path()),
        cluster.install_crds([crd("one.example.com")])
    )?;
    assert_eq!(cluster.apply(&ns, [widget("one.example.com"), widget("two.example.com")]).await?.len(), 2);

    fs::write(folder.path().join("broken.yaml"), "{ not YAML").unwrap();
    let broken = cluster.install_crds_from(folder.path()).await.unwrap_err();
    assert!(broken.to_string().contains("broken.yaml:"), "{broken}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs PREREQ_CRDS"]
async fn upstream_crds_install() -> Result {
    let cluster = ControlPlane::shared().cluster();
    cluster.install_crds_from(std::env::var("PREREQ_CRDS").expect("PREREQ_CRDS is set")).await?;
    assert!(cluster.list(Kind::new("gateway.networking.k8s.io/v1", "HTTPRoute"), "").await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn an_identity_has_exactly_its_current_rules() -> Result {
    let (cluster, ns) = setup().await?;
    let mut identity = cluster.identity(Scope::Namespace(&ns), &[Rule::read("", &["configmaps"])]).await?;
    let user = identity.cluster().clone();
    let refusal =
        async |kind: Kind<'_>, namespace: &str| user.list(kind, namespace).await.err().map(|e| e.code());
    assert_eq!(refusal(Kind::CONFIG_MAP, &ns).await, None);
    assert_eq!(refusal(Kind::CONFIG_MAP, "").await, Some(Some(403)));
    assert_eq!(refusal(Kind::SECRET, &ns).await, Some(Some(403)));

    identity.set_rules(Scope::Cluster, &[Rule::read("", &["secrets"]).names(&["mine"])]).await?;
    for _ in 0..5 {
        identity.revoke().await?;
        assert_eq!(refusal(Kind::CONFIG_MAP, &ns).await, Some(Some(403)));
        // Not being allowed to look is not the object being gone.
        let blind = user.wait_until_gone(Kind::SECRET, &ns, "mine").await;
        assert!(
            matches!(blind, Err(Error::Api { code: 403, message, .. }) if message.contains(&identity.username()))
        );
        identity.restore().await?;
        assert_eq!(refusal(Kind::CONFIG_MAP, &ns).await, None);
        user.wait_until_gone(Kind::SECRET, &ns, "mine").await?;
    }

    let mut kubectl = ControlPlane::shared().kubectl().expect("kubectl is installed");
    let whoami = kubectl.env("KUBECONFIG", identity.kubeconfig()).args(["auth", "whoami"]).output().unwrap();
    assert!(String::from_utf8_lossy(&whoami.stdout).contains(&identity.username()), "{whoami:?}");
    Ok(())
}

#[tokio::test]
async fn helpers_run_in_spawned_tasks() -> Result {
    let task = tokio::spawn(async {
        let (cluster, ns) = setup().await?;
        let kind = Kind::new("spawned.example.com/v1", "Widget");
        cluster.install_crds(crd("spawned.example.com")).await?;
        cluster.identity(Scope::Cluster, &[Rule::read("", &["pods"])]).await?.revoke().await?;
        let recorder = cluster.record(kind, &ns, "w").await?;
        cluster.apply(&ns, widget("spawned.example.com")).await?;
        cluster.wait_for(kind, &ns, "w", |object| object["spec"]["size"] == 1).await?;
        cluster.wait_for_list(kind, &ns, |objects| objects.len() == 1).await?;
        recorder.revisions().await
    });
    assert_eq!(task.await.unwrap()?.len(), 1);
    Ok(())
}
