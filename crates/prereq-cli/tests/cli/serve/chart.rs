//! The Helm chart.

use std::{path::PathBuf, process::Command};

use kube::config::Kubeconfig;
use prereq_testkit::{ControlPlane, Kind, Manifests, Result};
use serde_json::{Value, json};

use super::{
    access::grants,
    deployment, secret,
    server::{Kubectl, Server, access, eventually, webhook_flags},
};
use crate::support::{Outcome, Scratch, run};

const CONFIGURATION: Kind = Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");

/// Runs helm with the chart as its last argument. It can reach no cluster but the one that is named.
fn helm(arguments: &[&str]) -> Outcome {
    let home = Scratch::with(&[]);
    let mut helm = Command::new(which::which("helm").expect("helm is not on the PATH"));
    helm.env_clear().env("HOME", home.path("")).args(arguments).args(["--namespace", "tools"]);
    Outcome::of(helm.arg(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../charts/prereq")), "")
}

fn rendered(values: &[&str]) -> String {
    helm(&[&["template", "prereq"], values].concat()).exits(0).stdout.clone()
}

fn first(yaml: &str, kind: &str) -> Value {
    yaml.objects().unwrap().into_iter().find(|object| object["kind"] == kind).unwrap_or_default()
}

#[test]
#[ignore = "needs helm"]
fn every_variant_passes_lint_and_check() {
    let rules = Scratch::with(&[("rules.yaml", "version: 1\ngroup: example.com\nkinds: {}\n")]);
    let rules = format!("--set-file=rules={}", rules.path("rules.yaml").display());
    let variants: [&[&str]; 4] = [
        &[],
        &[
            "--set=tls.certManager.enabled=true,metrics.podMonitor=true,metrics.prometheusRule=true,metrics.labels.a=b",
        ],
        &["--set=watchSecrets=false,replicas=1,nodeSelector.pool=tools,extraArgs={--no-events}", &rules],
        &["--set=webhook.enabled=false"],
    ];
    for values in variants {
        helm(&[&["lint", "--strict"], values].concat()).exits(0);
        run(&["check", "--strict", "-"], &rendered(values)).exits(0);
    }
    helm(&["template", "prereq", "--set=webhook.token=short"]).exits(1).says("token");
}

#[test]
#[ignore = "needs helm"]
fn its_rights_are_those_that_serve_prints_and_its_pods_have_no_privileges() {
    for (values, flags) in [(&[][..], &[][..]), (&["--set=watchSecrets=false"], &["--no-secrets"])] {
        let (yaml, access) = (rendered(values), access(flags));
        assert_eq!(
            grants(&first(&yaml, "ClusterRole")["rules"], "verbs"),
            grants(&access["clusterRole"], "verbs")
        );
        let webhook = &first(&yaml, CONFIGURATION.kind)["webhooks"][0];
        assert_eq!(grants(&webhook["rules"], "operations"), grants(&access["webhook"], "operations"));
        assert_eq!((&webhook["failurePolicy"], &webhook["timeoutSeconds"]), (&json!("Ignore"), &json!(2)));

        let spec = &first(&yaml, "Deployment")["spec"];
        let container = &spec["template"]["spec"]["containers"][0];
        assert_eq!(spec["replicas"], 2);
        assert_eq!(spec["template"]["spec"]["securityContext"]["runAsNonRoot"], true);
        assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
        let arguments: Vec<&str> =
            container["args"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        assert_eq!(run(&[&arguments[..], &["--print-access"]].concat(), "").exits(0).json(), access);
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn installed_it_works_under_its_own_account_certificate_and_token() -> Result {
    let plane = ControlPlane::start()?;
    let cluster = plane.cluster();
    let kubeconfig = format!("--kubeconfig={}", plane.kubeconfig().display());
    let install = [
        "upgrade",
        "--install",
        "--create-namespace",
        &kubeconfig,
        "--set=tls.ipAddresses={127.0.0.1}",
        "prereq",
    ];
    let stored = async || -> Result<Value> {
        Ok(cluster.get(CONFIGURATION, "", "prereq").await?.unwrap()["webhooks"][0].take())
    };
    helm(&install).exits(0).says("can list every Secret");
    let mut webhook = stored().await?;
    helm(&install).exits(0);
    assert!(stored().await? == webhook, "an upgrade changed the token or the certificate");

    // What the kubelet would give its Pods.
    let kubectl = |namespace| Kubectl { plane: &plane, kubeconfig: plane.kubeconfig(), namespace };
    let pod = Scratch::with(&[]);
    let files = [("prereq-tls", "tls.crt"), ("prereq-tls", "tls.key"), ("prereq-token", "token")].map(
        |(name, key)| {
            let template = format!(r#"go-template={{{{index .data "{key}" | base64decode}}}}"#);
            pod.write(
                key,
                &kubectl("tools").run(&["get", "secret", name, "-o", &template], "").exits(0).stdout,
            );
            pod.path(key)
        },
    );
    let mut own = json!(Kubeconfig::read_from(plane.kubeconfig()).unwrap());
    own["users"][0]["user"] =
        json!({"token": kubectl("tools").run(&["create", "token", "prereq"], "").stdout.trim()});
    own["contexts"][0]["context"]["namespace"] = "tools".into();
    pod.write("kubeconfig", own.to_string());
    let listen = webhook_flags(files.each_ref().map(PathBuf::as_path));
    let flags = [&listen.each_ref().map(String::as_str)[..], &["--leader-elect", "--grace=1s"]].concat();
    let replicas = [(); 2].map(|()| Server::start(&pod.path("kubeconfig"), &flags));

    let path = webhook["clientConfig"]["service"].take()["path"].take();
    let typo = deployment("web", &["Secret/db-cerds"]);
    for namespace in ["default", "tools", "kube-system"] {
        cluster.apply(namespace, secret("db-creds", &[])).await?;
    }
    for replica in &replicas {
        let url = format!("https://{}{}", replica.address("admission reviews"), path.as_str().unwrap());
        webhook["clientConfig"]["url"] = url.into();
        cluster.register_webhook("loopback", webhook.clone()).await?;
        let told = "Secret ns/db-cerds does not exist; did you mean db-creds?";
        eventually(|| kubectl("default").trying(&typo), &[told]);
    }
    for namespace in ["tools", "kube-system"] {
        assert_eq!(kubectl(namespace).trying(&typo), [""; 0]);
    }

    cluster.apply("default", &typo).await?;
    cluster
        .wait_for_list(Kind::EVENT, "default", |all| all.iter().any(|one| one["reason"] == "Held"))
        .await?;
    let lease = Kind::new("coordination.k8s.io/v1", "Lease");
    cluster
        .wait_for(lease, "tools", "prereq", |it| it["spec"]["renewTime"] != it["spec"]["acquireTime"])
        .await?;
    assert_eq!(replicas.iter().map(|replica| replica.total("prereq_shards_led")).sum::<u64>(), 1);
    assert!(replicas.iter().all(|replica| !replica.log().contains("forbidden")));

    drop(replicas);
    cluster.apply("default", deployment("api", &["Secret/db-cerds"])).await.map(drop)
}
