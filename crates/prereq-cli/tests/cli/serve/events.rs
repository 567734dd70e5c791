//! Events and gauges. The server watches the whole cluster, so each test has a cluster to itself.

use prereq_core::GroupKind;
use prereq_testkit::{Cluster, ControlPlane, FaultProxy, Kind, Match, Request, Result, Rule, Scope, Verb};
use serde_json::{Value, json};

use super::{
    certificate, config_map, crd, deployment, object, secret,
    server::{Server, account, eventually},
};

const RELEASED: &str = "Normal Released what held it is resolved";

fn lines(events: &[&Value], name: &str) -> Vec<String> {
    let mut ours: Vec<&Value> = events.to_vec();
    ours.retain(|event| event["reportingComponent"] == "prereq" && event["involvedObject"]["name"] == name);
    ours.sort_by_key(|event| event["eventTime"].as_str());
    let line =
        |event: &Value| ["type", "reason", "message"].map(|field| event[field].as_str().unwrap()).join(" ");
    ours.into_iter().map(line).collect()
}

/// Waits until the last Event about `name` is `last`, and returns them all.
async fn events(cluster: &Cluster, name: &str, last: &str) -> Result<Vec<String>> {
    let is_last = |events: &[&Value]| lines(events, name).last().is_some_and(|line| line == last);
    let events = cluster.wait_for_list(Kind::EVENT, "", is_last).await?;
    Ok(lines(&events.iter().collect::<Vec<_>>(), name))
}

/// The Events about `name`, once one about a later resource is there.
async fn settled(cluster: &Cluster, name: &str) -> Result<Vec<String>> {
    let sentinel = format!("sentinel-{}", cluster.list(Kind::DEPLOYMENT, "default").await?.len());
    cluster.apply("default", deployment(&sentinel, &["ConfigMap/never"])).await?;
    events(cluster, &sentinel, "Warning Held ConfigMap default/never not found").await?;
    Ok(lines(&cluster.list(Kind::EVENT, "").await?.iter().collect::<Vec<_>>(), name))
}

#[tokio::test]
async fn root_causes_are_published_and_counted_and_nothing_else_is_written() -> Result {
    let plane = ControlPlane::start()?;
    let cluster = plane.cluster();
    let account = account(&cluster, &[]).await?;
    let proxy = FaultProxy::start(&account.config())?;
    let server = Server::start(proxy.kubeconfig(), &["--grace=1s"]);

    // The kinds come after the server.
    cluster
        .install_crds(["Certificate", "Issuer"].map(|kind| crd(&GroupKind::new("cert-manager.io", kind))))
        .await?;
    cluster.apply("default", ["shop", "api"].map(|name| deployment(name, &["Secret/web-tls"]))).await?;
    events(&cluster, "shop", "Warning Held Secret default/web-tls not found").await?;
    cluster.apply("default", certificate("web", "ca")).await?;
    let chain = "Warning Held Secret default/web-tls not found: Certificate default/web is not ready: Issuer default/ca";
    events(&cluster, "shop", &format!("{chain} not found")).await?;
    eventually(
        || server.samples("prereq_held_resources"),
        &[
            r#"prereq_held_resources{kind="Certificate.cert-manager.io",code="not-found"} 1"#,
            r#"prereq_held_resources{kind="Deployment.apps",code="not-found"} 2"#,
        ],
    );
    let root = r#"prereq_root_causes{kind="Issuer.cert-manager.io",code="not-found"} 1"#;
    eventually(|| server.samples("prereq_root_causes"), &[root]);

    let said = json!({"type": "Ready", "status": "False", "message": "cannot read kube-system/canary"});
    let issuer = json!({"spec": {"selfSigned": {}}, "status": {"conditions": [said]}});
    cluster.apply("default", object("cert-manager.io/v1", "Issuer", "ca", issuer)).await?;
    events(&cluster, "shop", &format!("{chain} is not ready")).await?;
    cluster.apply("default", secret("web-tls", &["tls.crt"])).await?;
    events(&cluster, "shop", RELEASED).await?;

    // No near name and no list of keys.
    cluster.apply("default", deployment("typo", &["Secret/web-tsl", "Secret/web-tls/tls.ctr"])).await?;
    let plain = "Warning Held Secret default/web-tls lacks key tls.ctr; Secret default/web-tsl not found";
    assert_eq!(events(&cluster, "typo", plain).await?, [plain]);

    // What another namespace lacks is counted, and never told.
    let mut prying = deployment("prying", &[]);
    prying["metadata"]["annotations"] =
        json!({"config.kubernetes.io/depends-on": "/namespaces/kube-system/ServiceAccount/hidden"});
    cluster.apply("default", &prying).await?;
    eventually(|| server.total(r#"prereq_root_causes{kind="ServiceAccount""#), &1);
    assert_eq!(settled(&cluster, "prying").await?, [""; 0]);
    prying["spec"] = deployment("prying", &["ConfigMap/own"])["spec"].take();
    cluster.apply("default", prying).await?;
    events(&cluster, "prying", "Warning Held ConfigMap default/own not found").await?;
    cluster.apply("default", config_map("own")).await?;
    assert_eq!(events(&cluster, "prying", RELEASED).await?.len(), 2);

    let all = json!(cluster.list(Kind::EVENT, "").await?).to_string();
    assert!(!all.contains("canary") && !all.contains("hidden"), "{all}");
    assert!(proxy.writes().iter().all(|write| write.resource == "events"), "{:?}", proxy.writes());
    assert!(proxy.requests(&Match::any()).iter().all(|request| request.code != Some(403)));
    // Once CRDs are followed, a kind that is not installed gets a look or two more, and then none.
    let requests = proxy.requests(&Match::any());
    let is_following =
        |request: &&Request| request.resource == "customresourcedefinitions" && request.verb == Verb::Watch;
    let later = requests.iter().skip_while(|request| !is_following(request));
    let looks = later.filter(|request| request.uri == "/apis/bitnami.com").count();
    assert!((1..=4).contains(&looks), "{looks}");
    Ok(())
}

#[tokio::test]
async fn the_churn_of_pods_wakes_only_what_rests_on_them() -> Result {
    let plane = ControlPlane::start()?;
    let cluster = plane.cluster();
    let server = Server::start(plane.kubeconfig(), &["--grace=1s"]);
    let service = json!({"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}});
    cluster.apply("default", object("v1", "Service", "front", service)).await?;
    events(&cluster, "front", "Warning Held no Pod matches app=web").await?;
    cluster.apply("default", deployment("web", &[])).await?;
    events(&cluster, "front", RELEASED).await?;

    let pod = |name| object("v1", "Pod", name, deployment("web", &[])["spec"]["template"].take());
    let status = |message: &str| json!({"phase": "Running", "message": message, "conditions": [{"type": "Ready", "status": "True"}]});
    let kind = Kind::new("v1", "Pod");
    cluster.apply("default", pod("web-1")).await?;
    cluster.patch_status(kind, "default", "web-1", status("")).await?;
    // The watch of Pods keeps its order, so a later Pod shows that the changes before it have been seen.
    let seen = async |name, count: u64| -> Result<u64> {
        let mut marker = pod(name);
        marker["metadata"]["labels"] = json!({});
        cluster.apply("default", marker).await?;
        eventually(
            || (server.total(r#"prereq_cached_objects{kind="Pod""#), server.total("prereq_queue_depth")),
            &(count, 0),
        );
        Ok(server.total("prereq_reconciles_total"))
    };
    let before = seen("first", 2).await?;
    for round in 0..20 {
        cluster.patch_status(kind, "default", "web-1", status(&round.to_string())).await?;
    }
    assert_eq!(seen("second", 3).await? - before, 1, "only the marker runs");
    Ok(())
}

#[tokio::test]
async fn a_new_leader_repeats_nothing_and_a_short_hold_or_an_unknown_is_never_told() -> Result {
    let plane = ControlPlane::start()?;
    let cluster = plane.cluster();
    let mut account = account(&cluster, &["--no-secrets"]).await?;
    let leases = Rule::new("coordination.k8s.io", &["leases"], &["create", "list", "update"]);
    account.set_rules(Scope::Namespace("default"), &[leases]).await?;

    let patient = Server::start(account.kubeconfig(), &["--grace=1h"]);
    let needs =
        [("short", "ConfigMap/a"), ("long", "ConfigMap/b"), ("over", "ConfigMap/c"), ("blind", "Secret/d")];
    cluster.apply("default", needs.map(|(name, need)| deployment(name, &[need]))).await?;
    eventually(|| patient.total("prereq_held_resources"), &3);
    cluster.apply("default", config_map("a")).await?;
    eventually(|| patient.total("prereq_held_resources"), &2);
    drop(patient);

    let flags = ["--grace=1s", "--leader-elect"];
    let leader = Server::start(account.kubeconfig(), &flags);
    let held = |name| format!("Warning Held ConfigMap default/{name} not found");
    events(&cluster, "long", &held("b")).await?;
    events(&cluster, "over", &held("c")).await?;
    let standby = Server::start(account.kubeconfig(), &flags);
    assert_eq!(standby.total("prereq_held_resources"), 0);
    drop(leader);
    cluster.apply("default", config_map("c")).await?;

    assert_eq!(events(&cluster, "over", RELEASED).await?, [held("c"), RELEASED.into()]);
    assert_eq!(settled(&cluster, "long").await?, [held("b")]);
    for name in ["short", "blind"] {
        assert_eq!(settled(&cluster, name).await?, [""; 0], "{name}");
    }
    Ok(())
}
