//! A gateway and the workload behind it, where the controller calls the gateway invalid until its Service exists.

use prereq_testkit::{Fault, FaultGuard, Kind, Match, Result, Verb};
use serde_json::{Value, json};

use super::{
    contour::{self, PROXY, reconcile},
    rig::{Rig, after, deployment, documents, object, service, values},
};

const GATEWAY: usize = 0;
const CHILD: usize = 1;
const WORKLOAD: usize = 2;
const SERVICE: usize = 3;
const ON_GATEWAY: &str = "projectcontour.io/namespaces/$NS/HTTPProxy/gateway";

/// The example, without its Namespace.
fn example() -> Vec<Value> {
    let mut objects =
        values(&include_str!("../../../../../examples/gateway/gateway.yaml").replace("shop", "$NS"));
    objects.pop();
    objects
}

fn edited(edit: impl FnOnce(&mut Vec<Value>)) -> String {
    let mut objects = example();
    edit(&mut objects);
    documents(&objects)
}

fn misspelt() -> String {
    edited(|all| all[GATEWAY]["spec"]["tcpproxy"]["services"][0]["name"] = "frnot".into())
}

fn proxy(name: &str, spec: &str) -> String {
    object("projectcontour.io/v1", "HTTPProxy", name, &format!("spec: {{{spec}}}"))
}

const ROUTE: &str = "routes: [{services: [{name: front, port: 443}]}]";

async fn rig() -> Result<Rig> {
    let rig = Rig::admin().await?;
    contour::install(&rig.cluster).await?;
    Ok(rig)
}

fn hold(rig: &Rig, resource: &str, name: &str) -> FaultGuard {
    rig.proxy.inject(Match::resource(resource).name(name).writes(), Fault::Hold)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_01_any_document_order_succeeds() -> Result {
    for (order, is_admin) in
        [([0, 1, 2, 3], true), ([3, 2, 1, 0], false), ([1, 3, 0, 2], false), ([2, 0, 3, 1], true)]
    {
        let rig = if is_admin { Rig::admin().await? } else { Rig::tenant().await? };
        contour::install(&rig.cluster).await?;
        let _contour = contour::start(&rig);
        rig.run("apply", &documents(&order.map(|index| example().swap_remove(index))))
            .exits(0)
            .says("4 created, 4 ready");
        rig.wrote_in_order(&["services/front", "httpproxies/front", "httpproxies/gateway"]);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_02_an_error_is_tolerated_while_its_service_is_on_the_way() -> Result {
    let rig = rig().await?;
    let (_contour, held) = (contour::start(&rig), hold(&rig, "services", "front"));
    let mut run = rig.start("apply", &documents(&example()));
    run.until(&rig.fill("gateway waiting: Service $NS/front not found; TCPProxyError: ServiceUnresolvedReference: its own words"));
    held.release();
    run.end().exits(0).says("gateway ready");
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_03_a_cycle_fails_only_if_no_edge_of_it_is_tolerated() -> Result {
    let rig = rig().await?;
    let _contour = contour::start(&rig);
    let depend = |object: &mut Value, on: &str| {
        object["metadata"]["annotations"] = json!({"config.kubernetes.io/depends-on": on});
    };
    let knot = edited(|all| {
        depend(&mut all[WORKLOAD], ON_GATEWAY);
        depend(&mut all[GATEWAY], "apps/namespaces/$NS/Deployment/front");
    });
    rig.run("apply", &knot)
        .exits(1)
        .says(&rig.fill("Deployment $NS/front -> HTTPProxy $NS/gateway -> Deployment $NS/front"));
    rig.wrote_nothing();

    let outcome = rig.run("apply", &edited(|all| depend(&mut all[WORKLOAD], ON_GATEWAY)));
    let at = |text| outcome.exits(0).says(text).stdout.find(text);
    assert!(at("gateway ready") < at(&rig.fill("Deployment $NS/front created")), "{}", outcome.stdout);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_04_an_orphan_waits_for_its_root() -> Result {
    let rig = rig().await?;
    let (_contour, held) = (contour::start(&rig), hold(&rig, "httpproxies", "gateway"));
    let mut run = rig.start("apply", &documents(&example()));
    run.until("gateway refers to it, and is not ready; Orphaned");
    held.release();
    run.end().exits(0).says("4 ready");
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_05_a_final_error_beside_a_passing_one_fails_at_once() -> Result {
    let rig = rig().await?;
    let (_contour, held) = (contour::start(&rig), hold(&rig, "services", "front"));
    rig.put(&proxy("other", "virtualhost: {fqdn: other.test}")).await?;
    let root =
        proxy("gateway", &format!("virtualhost: {{fqdn: a.test}}, includes: [{{name: other}}], {ROUTE}"));
    let mut run = rig.start("apply", &(root + &service("front", 443)));
    run.until("RootIncludesRoot: its own words (fatal)")
        .until("ServiceUnresolvedReference: its own words (can pass)");
    held.release();
    run.end().exits(1).says("gateway failed");
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_06_a_real_error_behind_a_tolerated_one_is_found() -> Result {
    let rig = rig().await?;
    let (_contour, held) = (contour::start(&rig), hold(&rig, "services", "front"));
    let mut run = rig.start(
        "apply",
        &edited(|all| all[GATEWAY]["spec"]["routes"] = json!([{"conditions": [{"prefix": "/a"}]}])),
    );
    run.until("TCPProxyError: ServiceUnresolvedReference");
    held.release();
    run.end().exits(1).says("gateway failed: RouteError: RouteActionCountNotValid");
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_07_a_misspelt_service_stops_the_run_with_the_finding_of_check() -> Result {
    let rig = rig().await?;
    let applied = rig.run("apply", &misspelt());
    applied.exits(1).says(&rig.fill("Service $NS/frnot does not exist")).says("did you mean `front`");
    applied.says(&rig.fill("--external Service/$NS/frnot")).says("--keep-going");
    let checked = rig.run("check --cluster", &misspelt());
    let finding = checked.exits(1).stdout.split("\n\n").next().unwrap();
    applied.says(finding);
    assert_eq!(
        rig.run("apply -ojson", &misspelt()).json()["causes"][0]["field"],
        "spec.tcpproxy.services[0].name"
    );
    rig.wrote_nothing();
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_08_a_declared_target_is_a_warning_and_can_be_waited_for() -> Result {
    for rig in Rig::both().await? {
        contour::install(&rig.cluster).await?;
        let _contour = contour::start(&rig);
        let outcome = rig.run("apply --external Service/frnot", &misspelt());
        outcome.exits(0).says("4 created, 2 ready, 2 tolerated").says("further errors may be hidden");
        let mut run = rig.start("wait httpproxy/gateway", "");
        run.until("frnot not found");
        rig.put(&service("frnot", 443)).await?;
        run.end().exits(0).says("gateway ready");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_09_a_missing_port_is_never_tolerated() -> Result {
    let rig = rig().await?;
    let wrong = edited(|all| all[SERVICE]["spec"]["ports"][0]["port"] = 80.into());
    for line in ["apply", "apply --external Service/front"] {
        rig.run(line, &wrong).exits(1).says("has no TCP port 443");
    }
    rig.wrote_nothing();

    let mut run = rig.start("apply", &documents(&example()));
    run.until("gateway waiting");
    rig.cluster.patch(Kind::SERVICE, &rig.ns, "front", json!({"spec": {"ports": [{"port": 80}]}})).await?;
    reconcile(&rig.cluster, &rig.ns).await?;
    run.end().exits(1).says(&rig.fill("gateway failed: Service $NS/front has no TCP port 443"));
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_10_a_child_fails_by_its_own_error_or_for_want_of_a_root() -> Result {
    let rig = rig().await?;
    let contour = contour::start(&rig);
    let broken = edited(|all| all[CHILD]["spec"]["routes"] = json!([{}]));
    rig.run("apply", &broken).exits(1).says("front failed: RouteError").never_says("gateway failed");
    let strays = proxy("a", "includes: [{name: b}]") + &proxy("b", "includes: [{name: a}]");
    for input in [proxy("stray", ROUTE), strays] {
        rig.run("apply", &input).exits(1).says("failed: no HTTPProxy that could work refers to it; Orphaned");
    }

    // A root in the cluster will do.
    drop(contour);
    rig.put(&proxy("root", "virtualhost: {fqdn: b.test}, includes: [{name: stray}]")).await?;
    let mut run = rig.start("apply", &proxy("stray", ROUTE));
    run.until("stray waiting: Orphaned");
    reconcile(&rig.cluster, &rig.ns).await?;
    run.end().exits(0);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_11_a_verdict_on_an_older_generation_is_ignored() -> Result {
    let rig = rig().await?;
    let root = |host: &str| proxy("gateway", &format!("virtualhost: {{fqdn: {host}}}"));
    rig.run("apply --no-wait", &root("0.test")).exits(0);
    for (generation, errors) in [(1, &[][..]), (2, &[("VirtualHostError", "DuplicateVhost")])] {
        rig.cluster
            .patch_status(PROXY, &rig.ns, "gateway", contour::status(&generation.into(), errors))
            .await?;
        let mut run = rig.start("apply", &root(&format!("{generation}.test")));
        run.until("gateway waiting: its status is for an older generation");
        reconcile(&rig.cluster, &rig.ns).await?;
        run.end().exits(0);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_12_what_looks_right_times_out_with_its_last_cause() -> Result {
    let rig = rig().await?;
    let secret = object(
        "v1",
        "Secret",
        "tls",
        "type: kubernetes.io/tls, stringData: {tls.crt: canary, tls.key: canary}",
    );
    let input = secret + &proxy("gateway", "virtualhost: {fqdn: a.test, tls: {secretName: tls}}");
    rig.run("apply --no-wait", &input).exits(0);
    let unready = |cause: &str| rig.fill(&format!("1 object not ready:\n  HTTPProxy $NS/gateway: {cause}"));
    rig.run("apply --timeout 8s", &input).exits(3).says(&unready("NotReconciled"));
    reconcile(&rig.cluster, &rig.ns).await?;
    rig.run("apply --timeout 8s", &input)
        .exits(3)
        .says(&unready("TLSError: SecretNotValid"))
        .never_says("canary");
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_13_a_lost_dependency_fails_the_run_and_the_rest_stays() -> Result {
    let rig = rig().await?;
    let mut run = rig.start("apply", &documents(&example()));
    run.until("gateway waiting");
    rig.cluster.delete(Kind::SERVICE, &rig.ns, "front").await?;
    run.end().exits(1).says(&rig.fill("Service $NS/front failed: it was deleted"));
    let stored = reconcile(&rig.cluster, &rig.ns).await?;
    assert_eq!((stored[0].len(), stored[1].len()), (2, 0));
    rig.run("why httpproxy/gateway", "").exits(0).says("Service front: not found");

    // The same for a Service that is not in the input.
    rig.put(&service("back", 443)).await?;
    let mut run = rig.start(
        "apply",
        &proxy("second", &format!("virtualhost: {{fqdn: b.test}}, {}", ROUTE.replace("front", "back"))),
    );
    run.until("second waiting");
    rig.cluster.delete(Kind::SERVICE, &rig.ns, "back").await?;
    reconcile(&rig.cluster, &rig.ns).await?;
    run.end().exits(1).says(&rig.fill("second failed: Service $NS/back not found"));
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn case_14_a_killed_run_is_finished_by_the_next_and_a_dropped_watch_misses_nothing() -> Result {
    let rig = rig().await?;
    let input = documents(&example());
    let cut = rig.proxy.inject(Match::resource("httpproxies").writes(), Fault::Disconnect);
    rig.start("apply", &input).until(&rig.fill("Service $NS/front created"));
    cut.release();

    let watches = Match::resource("httpproxies").verb(Verb::Watch);
    let hidden = rig.proxy.inject(watches.clone(), Fault::HideEvents);
    let mut run = rig.start("apply", &input);
    run.until("gateway waiting");
    rig.proxy.wait_for_watches(&watches, 2).await?;
    rig.make_available("front").await?;
    reconcile(&rig.cluster, &rig.ns).await?;
    hidden.release();
    run.end().exits(0);

    rig.proxy.clear_requests();
    rig.run("apply", &input).exits(0).says("4 unchanged, 4 ready");
    rig.wrote_nothing();
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn json_has_a_line_for_each_change_of_state() -> Result {
    let rig = rig().await?;
    let _contour = contour::start(&rig);
    let input = proxy("gateway", "virtualhost: {fqdn: a.test}") + &deployment(&after("web", ON_GATEWAY), "");
    let outcome = rig.run("apply -o json", &input);
    let lines: Vec<Value> =
        outcome.exits(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let web = json!({"group": "apps", "kind": "Deployment", "namespace": rig.ns, "name": "web"});
    let own: Vec<&Value> = lines.iter().filter(|line| line["object"] == web).collect();
    let mut states: Vec<&Value> = own.iter().map(|line| &line["state"]).collect();
    states.dedup();
    assert_eq!(states, ["held", "applied", "waiting", "ready"]);
    assert_eq!(
        (&own[0]["causes"][0]["code"], &own[0]["causes"][0]["target"]["name"]),
        (&json!("not-ready"), &json!("gateway"))
    );
    Ok(())
}
