//! The `router` binary, from outside.

use example_support::{Ended, Program};
use prereq_testkit::{Kind, Manifests, Result};
use serde_json::{Value, json};

use crate::{
    file::File,
    fixture::Fixture,
    objects::{LINK, certificate, holds_password, link, listener, proxy_secret, site},
};

const ROUTER: Program = Program(env!("CARGO_BIN_EXE_router"));
const SITE_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/site.yaml");

#[track_caller]
fn succeeds(ended: Ended) -> String {
    assert_eq!((ended.code, ended.stderr.as_str()), (Some(0), ""));
    ended.stdout
}

#[track_caller]
fn assert_refused(ended: &Ended, cause: &str) {
    assert_eq!((ended.code, ended.stdout.as_str()), (Some(2), ""), "{ended:?}");
    assert!(ended.stderr.starts_with("error: ") && ended.stderr.contains(cause), "{ended:?}");
}

fn proxied_link() -> [Value; 3] {
    let proxied = link("east", "inter-router", json!({"settings": {"proxy-configuration": "proxy"}}));
    [site("west", json!({})), proxy_secret("proxy", "proxy.example.test"), proxied]
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(Value::to_string).collect::<Vec<_>>().join("\n---\n")
}

#[test]
fn crds_prints_the_five_definitions_as_kubectl_would_read_them() -> Result {
    let printed = succeeds(ROUTER.run(&["crds"], "")).objects()?;
    assert_eq!(printed, router::crds().objects()?);
    let kinds: Vec<_> = printed.iter().map(|crd| &crd["spec"]["names"]["kind"]).collect();
    assert_eq!(kinds, ["Site", "RouterAccess", "Link", "Listener", "Connector"]);
    Ok(())
}

#[test]
fn plan_prints_the_outputs_and_who_is_held() -> Result {
    let plan = succeeds(ROUTER.run(&["plan", SITE_FILE], ""));
    assert!(
        plan.contains("# held     RouterAccess west/peers\n#            Secret west/site-tls not found\n"),
        "{plan}"
    );
    assert!(plan.ends_with("# 3 of 4 ready; 2 to write, 0 to delete\n"), "{plan}");

    let outputs = plan.objects()?;
    assert_eq!(outputs.iter().map(Kind::of).collect::<Vec<_>>(), [Kind::CONFIG_MAP, Kind::SERVICE]);
    assert_eq!(
        File::of(&outputs[0]).names(),
        ["router", "tcpConnector connector/stock@stock.example.test", "tcpListener listener/orders"]
    );
    Ok(())
}

#[test]
fn plan_reads_standard_input_beside_files() {
    let secret = certificate("site-tls").to_string();
    let plan = succeeds(ROUTER.run(&["plan", "--namespace", "west", SITE_FILE, "-"], &secret));
    assert!(plan.contains("# 4 of 4 ready"), "{plan}");
}

#[test]
fn plan_shows_no_proxy_password() {
    let plan = succeeds(ROUTER.run(&["plan", "-"], &stream(&proxied_link())));
    assert!(plan.contains("proxy.example.test") && !holds_password(&plan), "{plan}");
}

#[test]
fn plan_blames_a_resource_that_cannot_work_and_plans_the_rest() {
    let objects = [
        site("west", json!({})),
        listener("sound", json!({})),
        listener("range", json!({"port": 70000})),
        listener("text", json!({"port": "http"})),
    ];
    let plan = succeeds(ROUTER.run(&["plan", "-"], &stream(&objects)));
    for line in
        ["# ready    Listener default/sound", "spec.port is not between 1 and 65535", "# 2 of 4 ready"]
    {
        assert!(plan.contains(line), "{line} is not in {plan}");
    }
    assert!(plan.lines().any(|line| line.contains("default/text") && line.contains("spec.port")), "{plan}");
}

#[test]
fn plan_refuses_input_that_it_cannot_use_and_names_the_cause() {
    let twice = stream(&[listener("web", json!({})), listener("web", json!({"port": 1}))]);
    let inputs = [
        ("", "no objects"),
        ("kind: [Site", "<stdin>:1:"),
        ("apiVersion: v1\nmetadata: {name: a}", "kind"),
        (&twice, "Listener default/web is defined twice"),
    ];
    for (input, cause) in inputs {
        assert_refused(&ROUTER.run(&["plan", "-"], input), cause);
    }
    assert_refused(&ROUTER.run(&["plan", "no-such-file.yaml"], ""), "no-such-file.yaml");
    assert_refused(&ROUTER.run(&["plan"], ""), "<PATHS>");
}

#[test]
fn run_refuses_a_missing_kubeconfig_and_bad_flags() {
    assert_refused(&ROUTER.run(&["run", "--kubeconfig", "no-such-kubeconfig"], ""), "no-such-kubeconfig");
    assert_refused(&ROUTER.run(&["run", "--concurrency", "many"], ""), "--concurrency");
}

#[tokio::test]
async fn run_works_until_sigterm_and_logs_no_password_at_any_level() -> Result {
    let west = Fixture::idle().await?;
    let [site, mut proxy, link] = proxied_link();
    // As `kubectl apply` leaves it.
    proxy["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": proxy.to_string()});
    west.apply([site, proxy, link]).await?;

    let process =
        ROUTER.start(&["run", "--namespace", &west.namespace, "--log", "trace"], west.proxy.kubeconfig());
    west.ready(LINK, "east").await?;
    west.apply([proxy_secret("proxy", "other.example.test")]).await?;
    west.file_where(|file| file.get("proxyProfile proxy")["host"] == "other.example.test").await?;

    let Ended { code, stdout, stderr: log } = process.terminate();
    assert_eq!((code, stdout.as_str()), (Some(0), ""), "{log}");
    assert!(log.contains("TRACE") && log.contains("stopping"), "{log}");
    assert!(west.secret_fetches().contains(&"proxy".to_owned()) && !holds_password(&log), "{log}");
    west.check_history().await
}
