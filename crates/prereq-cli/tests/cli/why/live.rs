use std::path::Path;

use prereq_testkit::{ControlPlane, Fault, FaultProxy, Kind, Match, Result, Rule, Scope, Verb};
use serde_json::{Value, json};

use super::{certificate, chain, deployment, mounting, object};
use crate::support::{Outcome, prereq};

const CANARY: &str = "canary";

pub fn why(kubeconfig: &Path, args: &[&str]) -> Outcome {
    Outcome::of(prereq().env("KUBECONFIG", kubeconfig).arg("why").args(args), "")
}

fn crd(group: &str, kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
                      "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]});
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("{plural}.{group}"),
        json!({"spec": spec}),
    )
}

/// A Secret as client-side apply leaves it, with its value in an annotation too.
fn secret(name: &str) -> Value {
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": CANARY});
    object(
        "v1",
        "Secret",
        name,
        json!({"metadata": {"annotations": annotations}, "stringData": {"password": CANARY}}),
    )
}

/// Mounts `mounted`, and reads a misspelt key of `keyed`.
fn reader() -> Value {
    let mut pod = mounting("mounted");
    pod["containers"][0]["env"] =
        json!([{"name": "P", "valueFrom": {"secretKeyRef": {"name": "keyed", "key": "pasword"}}}]);
    deployment("web", &pod)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_and_its_dump_give_the_same_root_cause() -> Result {
    let plane = ControlPlane::start()?;
    let cluster = plane.cluster();
    let kinds = [("Certificate", "Namespaced"), ("Issuer", "Namespaced"), ("ClusterIssuer", "Cluster")];
    cluster.install_crds(kinds.map(|(kind, scope)| crd("cert-manager.io", kind, scope))).await?;
    let ns = cluster.namespace().await?;
    let issuer = |kind, name| {
        object(
            "cert-manager.io/v1",
            kind,
            name,
            json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
        )
    };
    let objects = [
        deployment("web", &mounting("tls")),
        certificate("web", "tls", "ca"),
        issuer("ClusterIssuer", "ca"),
        issuer("Issuer", "unrelated"),
        secret("other"),
    ];
    cluster.apply(&ns, objects).await?;

    let expected = ["not-found Secret/tls", "not-ready Certificate/web", "not-found Issuer/ca"];
    assert_eq!(
        chain(
            &why(plane.kubeconfig(), &["deploy/web", "-n", &ns, "-o", "json"]).exits(0).json()["objects"][0]
        ),
        expected
    );
    why(plane.kubeconfig(), &["-A"])
        .exits(0)
        .says("set issuerRef.kind")
        .says("1 root cause holds 3 objects.");

    let get = ["get", "deploy,secrets,certificates,issuers", "-n", &ns, "-o", "yaml"];
    let dump = String::from_utf8(plane.kubectl().unwrap().args(get).output().unwrap().stdout).unwrap();
    let answer = Outcome::of(prereq().args(["why", "deploy/web", "-f", "-", "-o", "json"]), &dump);
    assert_eq!(chain(&answer.exits(0).never_says(CANARY).json()["objects"][0]), expected);

    // This control plane is its own because a dangling APIService hangs the deletion of namespaces.
    let spec = json!({"group": "dead.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
                      "insecureSkipTLSVerify": true, "service": {"namespace": ns, "name": "gone"}});
    let api_service =
        object("apiregistration.k8s.io/v1", "APIService", "v1.dead.example.com", json!({"spec": spec}));
    let mut waiting = deployment("waiting", &mounting("other"));
    waiting["metadata"]["annotations"] =
        json!({"config.kubernetes.io/depends-on": "dead.example.com/Thing/x"});
    cluster.apply(&ns, [&api_service, &waiting]).await?;
    cluster
        .wait_for_condition(Kind::of(&api_service), "", "v1.dead.example.com", "Available", "False")
        .await?;
    // Discovery follows the APIService in its own time, and cannot be watched.
    let mut answers = (0..200).map(|_| why(plane.kubeconfig(), &["-A"]));
    let answer = answers
        .find(|answer| answer.stdout.contains("APIService v1.dead.example.com is not available"))
        .unwrap();
    answer.exits(0).says("set issuerRef.kind").says("gone: not found").never_says("not installed");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn only_what_is_needed_is_read_and_no_secret_value_is_shown() -> Result {
    let plane = ControlPlane::shared();
    let ns = plane.cluster().namespace().await?;
    plane.cluster().apply(&ns, [secret("mounted"), secret("keyed"), secret("unrelated"), reader()]).await?;
    let proxy = FaultProxy::start(&plane.config())?;
    let _throttle = proxy.inject_times(Match::resource("deployments"), Fault::Status(429), 2);
    let answer = why(proxy.kubeconfig(), &["deploy/web", "-n", &ns]);
    answer.exits(0).says("lacks key pasword (env P)").says("did you mean `password`?").never_says(CANARY);

    let secrets = proxy.requests(&Match::resource("secrets"));
    let secrets: Vec<_> = secrets.iter().map(|one| (one.verb, &*one.name, one.metadata_only)).collect();
    assert_eq!(secrets, [(Verb::List, "", true), (Verb::Get, "keyed", false)]);
    assert_eq!(proxy.requests(&Match::resource("persistentvolumeclaims")), []);
    assert!(
        proxy
            .requests(&Match::any().verb(Verb::List))
            .iter()
            .all(|list| list.namespace == ns || list.group.contains('.'))
    );
    assert_eq!(proxy.writes(), []);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_keys_of_many_secrets_take_one_list_that_leaves_out_the_others() -> Result {
    let plane = ControlPlane::shared();
    let ns = plane.cluster().namespace().await?;
    let names: Vec<String> = (0..6).map(|number| format!("keyed-{number}")).collect();
    let variable = |name: &String| {
        let key = if name == "keyed-3" { "pasword" } else { "password" };
        json!({"name": name, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}})
    };
    let mut pod = mounting("mounted");
    pod["containers"][0]["env"] = names.iter().map(variable).collect();
    let secrets = names.iter().map(String::as_str).chain(["mounted"]).map(secret);
    plane.cluster().apply(&ns, secrets.chain([deployment("web", &pod)]).collect::<Vec<_>>()).await?;
    let proxy = FaultProxy::start(&plane.config())?;
    let answer = why(proxy.kubeconfig(), &["deploy/web", "-n", &ns]);
    answer.exits(0).says("keyed-3").says("lacks key pasword").never_says("keyed-2").never_says(CANARY);

    let requests = proxy.requests(&Match::resource("secrets"));
    let kinds: Vec<_> = requests.iter().map(|one| (one.verb, one.metadata_only)).collect();
    assert_eq!(kinds, [(Verb::List, true), (Verb::List, false)]);
    assert!(requests[1].uri.ends_with("fieldSelector=metadata.name%21%3Dmounted"), "{}", requests[1].uri);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn forbidden_is_unknown_and_names_are_read_where_lists_are_not() -> Result {
    let cluster = ControlPlane::shared().cluster();
    let ns = cluster.namespace().await?;
    cluster.apply(&ns, [secret("keyed"), reader()]).await?;
    let rules = [
        Rule::new("apps", &["deployments"], &["get"]),
        Rule::new("", &["secrets"], &["get"]).names(&["keyed"]),
    ];
    let user = cluster.identity(Scope::Namespace(&ns), &rules).await?;
    let answer = why(user.kubeconfig(), &["deploy/web", "-o", "json"]).exits(0).never_says(CANARY).json();
    let causes = answer["objects"][0]["causes"].as_array().unwrap().iter();
    let causes: Vec<_> = causes.map(|cause| json!([cause["code"], cause["target"]["name"]])).collect();
    assert_eq!(causes, [json!(["missing-key", "keyed"]), json!(["forbidden", "mounted"])]);
    why(user.kubeconfig(), &["deploy/web"]).says("Secret mounted: could not verify").never_says("not found");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn many_namespaces_take_one_list_of_a_kind() -> Result {
    let plane = ControlPlane::shared();
    let mut label = None;
    for _ in 0..6 {
        let ns = plane.cluster().namespace().await?;
        let mut web = deployment("web", &mounting("tls"));
        web["metadata"]["labels"] = json!({"test": label.get_or_insert(ns.clone())});
        plane.cluster().apply(&ns, web).await?;
    }
    let proxy = FaultProxy::start(&plane.config())?;
    let selector = format!("test={}", label.unwrap());
    why(proxy.kubeconfig(), &["deploy", "-A", "-l", &selector])
        .exits(0)
        .says("6 root causes hold 6 objects.");
    assert_eq!(proxy.requests(&Match::resource("secrets")).len(), 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_warning_event_explains_what_no_reference_does() -> Result {
    let plane = ControlPlane::shared();
    let ns = plane.cluster().namespace().await?;
    let claim =
        json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let claim = plane.cluster().apply(&ns, object("v1", "PersistentVolumeClaim", "data", claim)).await?;
    let about = json!({"kind": "PersistentVolumeClaim", "namespace": ns, "name": "data", "uid": claim[0]["metadata"]["uid"]});
    let event = json!({"type": "Warning", "reason": "ProvisioningFailed", "message": "out of disks", "involvedObject": about});
    plane.cluster().apply(&ns, object("v1", "Event", "data.1", event)).await?;
    why(plane.kubeconfig(), &["pvc/data", "-n", &ns]).exits(0).says("event ProvisioningFailed: out of disks");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn files_are_laid_over_the_cluster_and_graphs_read_it_too() -> Result {
    let plane = ControlPlane::shared();
    let ns = plane.cluster().namespace().await?;
    plane.cluster().apply(&ns, [secret("tls"), deployment("old", &mounting("tls"))]).await?;
    let on_cluster = |args: &[&str], stdin: &str| {
        Outcome::of(prereq().env("KUBECONFIG", plane.kubeconfig()).args(args).args(["-n", &ns]), stdin)
    };
    let laid = |manifest: Value| on_cluster(&["why", "-f", "-", "--cluster"], &manifest.to_string());
    laid(deployment("new", &mounting("tls"))).exits(0).says("Nothing is held");
    laid(deployment("old", &mounting("changed"))).says("changed: not found");
    laid(object("absent.example.com/v1", "Thing", "x", json!({})))
        .says("kind Thing.absent.example.com is not installed");
    let reverse = on_cluster(&["graph", "secret/tls", "--reverse"], "");
    assert_eq!(reverse.exits(0).stdout, format!("Secret {ns}/tls\n└─ Deployment old\n"));
    Ok(())
}
