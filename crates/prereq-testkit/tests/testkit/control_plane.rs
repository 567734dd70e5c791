//! Starting, restarting and cleaning up.

use crate::{config_map, eventually, script, setup};
use prereq_testkit::{Binaries, ControlPlane, FaultProxy, Kind, Result};
use serde_json::json;
use std::{
    env, fs,
    io::{self, BufRead, BufReader},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// Makes a test play the process whose end is being observed.
const AS_CHILD: &str = "PREREQ_TESTKIT_CHILD";

/// The programs behind scripts that append their process id to `pids`, and run `prelude` first.
fn traced_binaries(folder: &Path, api_server_prelude: &str) -> Result<Binaries> {
    let real = Binaries::find()?;
    let trace = |program: &Path, prelude: &str| -> PathBuf {
        let wrapper = folder.join(program.file_name().unwrap());
        let (folder, program) = (folder.display(), program.display());
        script(
            &wrapper,
            &format!("here='{folder}'; echo $$ >>\"$here/pids\"\n{prelude}\nexec '{program}' \"$@\""),
        );
        wrapper
    };
    Ok(Binaries {
        etcd: trace(&real.etcd, ""),
        api_server: trace(&real.api_server, api_server_prelude),
        controller_manager: real.controller_manager.map(|program| trace(&program, "")),
        kubectl: None,
    })
}

/// How many live processes are in the groups of the traced programs, which include their guards.
fn survivors(folder: &Path) -> usize {
    let groups = fs::read_to_string(folder.join("pids")).unwrap();
    let table = Command::new("ps").args(["-A", "-o", "pgid=", "-o", "stat="]).output().unwrap().stdout;
    let table = String::from_utf8(table).unwrap();
    let rows = table.lines().filter_map(|row| row.trim().split_once(' '));
    rows.filter(|(group, state)| groups.lines().any(|ours| ours == *group) && !state.contains('Z')).count()
}

/// Runs the calling test again as a child that holds the shared control plane and a proxy, and ends it.
fn leaves_nothing_behind(test: &str, signal: Option<&str>) -> Result {
    if env::var_os(AS_CHILD).is_some() {
        let _proxy = FaultProxy::start(&ControlPlane::shared().config())?;
        println!("\nstarted");
        io::stdin().read_line(&mut String::new()).unwrap();
        return Ok(());
    }
    let (assets, temp) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    traced_binaries(assets.path(), "")?;
    let user_kubeconfig = assets.path().join("user-kubeconfig");
    fs::write(&user_kubeconfig, "{ reading this would fail").unwrap();
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", &format!("control_plane::{test}"), "--nocapture"])
        .env(AS_CHILD, "1")
        .envs([
            ("KUBEBUILDER_ASSETS", assets.path()),
            ("TMPDIR", temp.path()),
            ("KUBECONFIG", &user_kubeconfig),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()
        .unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(output.any(|line| line.unwrap() == "started"));
    let folders = || fs::read_dir(temp.path()).unwrap().count();
    assert!(survivors(assets.path()) >= 4);
    assert_eq!(folders(), 2);

    if let Some(signal) = signal {
        // To the whole group, as a terminal or a CI runner sends it.
        let kill = format!("kill -{signal} -{}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
    // This closes the child's stdin, which ends it if the signal has not.
    let status = child.wait().unwrap();
    assert!(signal.is_some() || status.success());
    eventually("the folders to go", || folders() == 0);
    eventually("the processes to end", || survivors(assets.path()) == 0);
    Ok(())
}

#[test]
fn an_exit_leaves_nothing() -> Result {
    leaves_nothing_behind("an_exit_leaves_nothing", None)
}

#[test]
fn ctrl_c_leaves_nothing() -> Result {
    leaves_nothing_behind("ctrl_c_leaves_nothing", Some("INT"))
}

#[test]
fn sigkill_leaves_nothing() -> Result {
    leaves_nothing_behind("sigkill_leaves_nothing", Some("KILL"))
}

#[tokio::test]
async fn a_private_plane_survives_a_port_race_and_a_restart_and_stops_on_drop() -> Result {
    let folder = tempfile::tempdir().unwrap();
    let lose_once =
        r#"[ -e "$here/lost" ] || { : >"$here/lost"; echo 'bind: address already in use'; exit 1; }"#;
    let binaries = Binaries { controller_manager: None, ..traced_binaries(folder.path(), lose_once)? };
    let mut plane = ControlPlane::start_with(binaries)?;
    assert!(folder.path().join("lost").exists());
    assert!(!plane.has_controller_manager() && plane.kubectl().is_none());
    let files = plane.kubeconfig().parent().unwrap().to_owned();
    assert_eq!(fs::metadata(&files).unwrap().permissions().mode() & 0o777, 0o700);

    let cluster = plane.cluster();
    let ns = cluster.namespace().await?;
    let pod =
        "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: none}]}}";
    let stored = cluster.apply(&ns, pod).await?;
    plane.restart_api_server()?;
    assert_eq!(cluster.wait_until_exists(Kind::of(&stored[0]), &ns, "p").await?, stored[0]);

    drop(plane);
    assert!(!files.exists());
    eventually("the processes to end", || survivors(folder.path()) == 0);
    Ok(())
}

#[test]
fn a_failed_start_shows_the_log_and_stops_the_rest() -> Result {
    let folder = tempfile::tempdir().unwrap();
    let binaries = traced_binaries(folder.path(), "echo 'unknown flag' >&2; exit 3")?;
    let error = ControlPlane::start_with(binaries).unwrap_err().to_string();
    assert_eq!(error, "kube-apiserver ended with exit status: 3:\nunknown flag");
    eventually("the processes to end", || survivors(folder.path()) == 0);
    Ok(())
}

#[tokio::test]
async fn garbage_is_collected_exactly_when_there_is_a_controller_manager() -> Result {
    let (cluster, ns) = setup().await?;
    let uid = cluster.apply(&ns, config_map("owner", "1")).await?[0]["metadata"]["uid"].clone();
    let mut child = config_map("child", "1");
    child["metadata"]["ownerReferences"] =
        json!([{ "apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid }]);
    cluster.apply(&ns, child).await?;
    cluster.delete(Kind::CONFIG_MAP, &ns, "owner").await?;
    if ControlPlane::shared().has_controller_manager() {
        cluster.wait_until_gone(Kind::CONFIG_MAP, &ns, "child").await
    } else {
        cluster.wait_until_exists(Kind::CONFIG_MAP, &ns, "child").await.map(drop)
    }
}

#[tokio::test]
async fn a_webhook_without_endpoints_fails_before_any_connection() -> Result {
    let (cluster, ns) = setup().await?;
    let manifests = format!(
        "
apiVersion: v1
kind: Service
metadata: {{name: hook}}
spec: {{ports: [{{port: 443}}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: {ns}}}
webhooks:
- name: hook.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {{service: {{namespace: {ns}, name: hook}}}}
  namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {ns}}}}}
  rules: [{{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: ['*']}}]
"
    );
    let stored = cluster.apply(&ns, manifests).await?;
    assert!(stored[0]["spec"]["clusterIP"].as_str().unwrap().starts_with("127."));
    // The server's caches of webhooks and Services cannot be watched.
    let mut last = None;
    for attempt in 0..5000 {
        last = cluster.apply(&ns, config_map("a", &attempt.to_string())).await.err();
        if last.as_ref().is_some_and(|error| error.to_string().contains("no endpoints available")) {
            return Ok(());
        }
    }
    panic!("{last:?}");
}
