//! The tracker, inside kube's own Controller.

#[path = "../../examples/tracker.rs"]
mod example;

use prereq_testkit::{FaultProxy, Kind, Result, Rule, Scope};
use serde_json::json;
use tokio::sync::mpsc;

use crate::rig::{eventually, namespace};

#[tokio::test]
async fn an_ordinary_reconciler_wakes_when_its_dependency_appears_changes_and_goes() -> Result {
    let (cluster, ns) = namespace().await?;
    let identity =
        cluster.identity(Scope::Namespace(&ns), &[Rule::read("", &["configmaps", "secrets"])]).await?;
    let proxy = FaultProxy::start(&identity.config())?;
    let (log, mut lines) = mpsc::unbounded_channel();
    let (client, namespace) = (proxy.client(), ns.clone());
    tokio::spawn(async move { example::run(client, &namespace, move |line| drop(log.send(line))).await });
    // An answer that is still loading is only the machine's being slow.
    let mut next = async || loop {
        let line = eventually(lines.recv()).await.unwrap();
        if !line.ends_with("is still being evaluated") {
            break line;
        }
    };
    let config = |secret| {
        let metadata = json!({"name": "app", "labels": {"example": "tracker"}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"secret": secret}})
    };
    let secret =
        |data| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": data});

    cluster.apply(&ns, config("db")).await?;
    assert_eq!(next().await, format!("app: Secret {ns}/db not found"));
    cluster.apply(&ns, secret(json!({"password": "one"}))).await?;
    assert_eq!(next().await, "app: a password of 3 bytes");
    // The first of these is no news, and so gives no line.
    cluster.apply(&ns, secret(json!({"password": "one", "user": "other"}))).await?;
    cluster.apply(&ns, secret(json!({"password": "three"}))).await?;
    assert_eq!(next().await, "app: a password of 5 bytes");
    cluster.delete(Kind::SECRET, &ns, "db").await?;
    assert_eq!(next().await, format!("app: Secret {ns}/db not found"));
    cluster.apply(&ns, config("other")).await?;
    assert_eq!(next().await, format!("app: Secret {ns}/other not found"));
    assert_eq!(proxy.writes(), []);
    Ok(())
}
