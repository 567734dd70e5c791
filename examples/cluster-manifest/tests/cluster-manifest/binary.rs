//! The `cluster-manifest` binary, from outside.

use std::{fs, sync::Arc};

use example_support::{Ended, Program};
use prereq_testkit::{Manifests, Result};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio_rustls::TlsAcceptor;

use crate::{
    fixture::{Fixture, NAME, WAITING, WHOLE, agent, holds_canary, inputs, vmc},
    stub::{Step, Stub, status},
};

const OPERATOR: Program = Program(env!("CARGO_BIN_EXE_cluster-manifest"));
const CLUSTERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clusters.yaml");

#[track_caller]
fn output(arguments: &[&str]) -> String {
    let Ended { code, stdout, stderr } = OPERATOR.run(arguments, "");
    assert_eq!((code, stderr.as_str()), (Some(0), ""));
    stdout
}

/// A server's side of TLS on loopback, and a file with the CA to trust for it.
fn certified() -> (TlsAcceptor, NamedTempFile) {
    let rcgen::CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(signing_key.serialize_der().into());
    #[allow(deprecated, reason = "ring is what the Kubernetes client is built on")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![cert.der().clone()], key);
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, cert.pem()).unwrap();
    (Arc::new(config.unwrap()).into(), file)
}

#[test]
fn crds_prints_the_definition_under_the_upstream_name() -> Result {
    let printed = output(&["crds"]).objects()?;
    assert_eq!(printed, cluster_manifest::crds().objects()?);
    assert_eq!(printed[0]["metadata"]["name"], "verrazzanomanagedclusters.clusters.verrazzano.io");
    Ok(())
}

#[tokio::test]
async fn plan_shows_the_bundle_and_who_is_held_with_no_value_and_no_call() -> Result {
    let mut rancher = Stub::unreachable().unwrap();
    rancher.listen(None);
    let url = format!("http://127.0.0.1:{}", rancher.port);
    let plan = tokio::task::spawn_blocking(move || output(&["plan", CLUSTERS, "--rancher-url", &url]))
        .await
        .unwrap();
    for line in [
        "# unknown  VerrazzanoManagedCluster fleet/harbour\n#            Rancher import: no answer yet\n",
        "# held     VerrazzanoManagedCluster fleet/quarry\n",
        "Secret fleet/verrazzano-cluster-quarry-agent lacks key admin-kubeconfig",
        "Secret fleet/verrazzano-cluster-quarry-registration not found",
        WAITING,
    ] {
        assert!(plan.contains(line), "{line} is not in {plan}");
    }
    let [manifest] = &plan.objects()?[..] else { panic!("there is not one output in {plan}") };
    assert_eq!(manifest["metadata"]["name"], "verrazzano-cluster-harbour-manifest");
    assert_eq!(manifest["data"], json!({"yaml": "<hidden>"}));
    assert!(!plan.contains("stand-in") && rancher.calls().is_empty(), "{plan}");

    let alone = output(&["plan", CLUSTERS]);
    assert!(alone.ends_with("# 1 of 2 ready; 1 to write, 0 to delete\n"), "{alone}");
    Ok(())
}

#[test]
fn rbac_only_reads_in_ranchers_namespace() -> Result {
    let in_cattle_system = |arguments: &[&str]| -> Result<Vec<Value>> {
        let mut printed = output(arguments).objects()?;
        printed.retain(|role| role["kind"] == "Role" && role["metadata"]["namespace"] == "cattle-system");
        Ok(printed.iter().map(|role| role["rules"].clone()).collect())
    };
    let read = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "watch"]}]);
    assert_eq!(in_cattle_system(&["rbac", "-n", "fleet", "--rancher-url", "http://127.0.0.1"])?, [read]);
    assert!(in_cattle_system(&["rbac", "-n", "fleet"])?.is_empty());
    Ok(())
}

#[test]
fn bad_flags_are_refused_with_their_cause() {
    let url = ["--rancher-url", "https://127.0.0.1"];
    let cases: [(&[&str], &[&str], &str); 10] = [
        (&[], &["--rancher-url", "127.0.0.1"], "the Rancher URL must be like"),
        (&[], &["--rancher-url", "https://admin:canary@127.0.0.1"], "with no user"),
        (&[], &["--rancher-url", "https://127.0.0.1/?token=canary"], "query"),
        (&[], &["--rancher-ca", CLUSTERS], "--rancher-url"),
        (&[], &["--rancher-url", "http://127.0.0.1", "--rancher-ca", CLUSTERS], "needs an https URL"),
        (&url, &["--rancher-ca", "no-such-file.pem"], "cannot use the CA file no-such-file.pem"),
        (&url, &["--rancher-ca", CLUSTERS], "it holds no certificate"),
        (&url, &["--rancher-namespace", "a/b"], "not a valid namespace"),
        (&url, &["--rancher-refresh", "0s"], "from 10ms to 24h"),
        (&url, &["--rancher-timeout", "soon"], "--rancher-timeout"),
    ];
    for (url, flags, cause) in cases {
        let Ended { code, stdout, stderr } = OPERATOR.run(&[&["plan", CLUSTERS], url, flags].concat(), "");
        assert_eq!((code, stdout.as_str()), (Some(2), ""), "{stderr}");
        assert!(
            stderr.starts_with("error: ") && stderr.contains(cause) && !holds_canary(&stderr),
            "{stderr}"
        );
    }
}

#[tokio::test]
async fn run_trusts_only_the_given_ca_and_logs_no_secret_at_any_level() -> Result {
    let mut fleet = Fixture::idle().await?;
    let ((tls, ca), (_, other_ca)) = (certified(), certified());
    fleet.rancher.listen(Some(tls));
    fleet.apply(inputs(NAME)).await?;
    fleet.apply(vmc(NAME)).await?;
    let (url, namespace) = (format!("https://127.0.0.1:{}/", fleet.rancher.port), fleet.namespace.clone());
    let admin_namespace = fleet.admin_namespace.clone();
    let flags = ["-n", &namespace, "--rancher-url", &url, "--rancher-namespace", &admin_namespace];
    fleet
        .grant(output(&[&["rbac", "--rancher-ca", ca.path().to_str().unwrap()], &flags[..]].concat()))
        .await?;
    let start = |ca: &NamedTempFile| {
        let run = [
            "run",
            "--log",
            "trace",
            "--rancher-refresh",
            "100ms",
            "--rancher-ca",
            ca.path().to_str().unwrap(),
        ];
        OPERATOR.start(&[&run[..], &flags].concat(), fleet.proxy.kubeconfig())
    };

    let process = start(&other_ca);
    fleet.failed(None, "Rancher import: login: invalid peer certificate").await?;
    assert_eq!(fleet.rancher.calls(), []);
    let distrustful = process.terminate();

    let process = start(&ca);
    fleet.all_done().await?;
    fleet.rancher.change(|rancher| rancher.sessions.clear());
    fleet.rancher.fail(Step::Manifest, status(500));
    fleet.failed(Some("c-1"), "Rancher manifest: status 500").await?;
    fleet.apply(agent(NAME, "canary-rotated")).await?;
    fleet.bundle(&WHOLE, "canary-rotated").await?;
    fleet.rancher.change(|rancher| (rancher.password, rancher.sessions) = ("another".to_owned(), Vec::new()));
    fleet.failed(Some("c-1"), "Rancher manifest: login: status 401").await?;

    for Ended { code, stdout, stderr: log } in [distrustful, process.terminate()] {
        assert_eq!((code, stdout.as_str()), (Some(0), ""), "{log}");
        assert!(log.contains("TRACE") && log.contains("a task failed") && !holds_canary(&log), "{log}");
    }
    fleet.check_history().await
}
