use std::{fs, os::unix::fs::PermissionsExt};

use prereq_testkit::{ControlPlane, FaultProxy, Match, Result, Rule, Scope};
use serde_json::{Value, json};

use super::{deployment, live::why, mounting};
use crate::support::{Outcome, Scratch, prereq, run};

#[test]
fn without_a_kubeconfig_it_says_so() {
    run(&["why"], "").exits(2).says("there is no kubeconfig at /nonexistent/.kube/config");
    run(&["graph", "--kubeconfig", "/nonexistent/file"], "").exits(2).says("cannot read the kubeconfig");
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    let scratch = Scratch::with(&[("config", "users:\n- name: a\n  user: {token: canary, [\n")]);
    scratch
        .run(&["why", "--kubeconfig", "config"])
        .exits(2)
        .says("not a valid kubeconfig")
        .never_says("canary");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unreachable_cluster_exits_2_and_files_alone_never_dial() -> Result {
    let proxy = FaultProxy::start(&ControlPlane::shared().config())?;
    let web = deployment("web", &mounting("tls")).to_string();
    Outcome::of(prereq().env("KUBECONFIG", proxy.kubeconfig()).args(["why", "-f", "-"]), &web).exits(0);
    assert_eq!(proxy.requests(&Match::any()), []);
    let _outage = proxy.refuse_connections();
    why(proxy.kubeconfig(), &[]).exits(2).says("cannot read the cluster at 127.0.0.1:");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn contexts_merged_files_and_credential_plugins_work_as_in_kubectl() -> Result {
    let plane = ControlPlane::shared();
    let ns = plane.cluster().namespace().await?;
    plane.cluster().apply(&ns, deployment("web", &mounting("tls"))).await?;
    let raw =
        plane.kubectl().unwrap().args(["config", "view", "--raw", "-o", "json"]).output().unwrap().stdout;
    let admin: Value = serde_json::from_slice(&raw).unwrap();
    let token = &admin["users"][0]["user"]["token"];
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
    let user = |name, args| json!({"name": name, "user": {"exec": {"apiVersion": version, "command": "./plugin", "args": args, "interactiveMode": "Never"}}});
    let context = |name| json!({"name": name, "context": {"cluster": admin["clusters"][0]["name"], "user": name, "namespace": ns}});
    let extra = json!({"users": [user("good", ["0"]), user("bad", ["1"])], "contexts": [context("good"), context("bad")]});
    let scratch = Scratch::with(&[
        ("extra", &extra.to_string()),
        ("plugin", &format!("#!/bin/sh\necho '{credential}'\nexit $1\n")),
    ]);
    fs::set_permissions(scratch.path("plugin"), fs::Permissions::from_mode(0o700)).unwrap();

    let files =
        std::env::join_paths([scratch.path("absent"), plane.kubeconfig().into(), scratch.path("extra")])
            .unwrap();
    let ask = |context| {
        Outcome::of(
            prereq().env("KUBECONFIG", &files).args(["why", "deploy", "web", "--context", context]),
            "",
        )
    };
    ask("good").exits(0).says(&format!("Deployment {ns}/web"));
    ask("bad").exits(2).says("the credential plugin failed").never_says(token.as_str().unwrap());
    ask("other").exits(2).says("no context other").says("good, bad");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn impersonation_narrows_what_is_seen() -> Result {
    let plane = ControlPlane::shared();
    let ns = plane.cluster().namespace().await?;
    plane.cluster().apply(&ns, deployment("web", &mounting("tls"))).await?;
    let user =
        plane.cluster().identity(Scope::Namespace(&ns), &[Rule::read("apps", &["deployments"])]).await?;
    why(plane.kubeconfig(), &["deploy/web", "-n", &ns, "--as", &user.username()])
        .exits(0)
        .says("forbidden to get secrets");
    why(plane.kubeconfig(), &["deploy/web", "-n", &ns, "--as", "nobody"])
        .exits(2)
        .says("forbidden to get deployments");
    why(plane.kubeconfig(), &["-n", &ns, "--as", "nobody"]).exits(2).says("no objects could be read");
    Ok(())
}
