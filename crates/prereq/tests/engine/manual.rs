//! The code in the README and in the guide. It is compiled and run here, and the pages must quote it.

#[expect(dead_code, reason = "its main")]
#[path = "../../examples/database.rs"]
mod database;

use std::{io, time::Duration};

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use prereq::{Condition, Cx, Kind, Operator, Plan, Reconciler, Result, SecretValue, Task};
use serde_json::json;

use crate::rig::Rig;

#[derive(CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Site", namespaced, status = "prereq::Status")]
struct SiteSpec {
    host: String,
    tls: String,
    theme: Option<String>,
}

const CONFIGURED: Condition = Condition::new("Configured");
const PUBLISHED: Condition = Condition::new("Published");

fn configure(cx: &Cx, site: &Site) -> Result {
    let tls = cx.secret(&site.spec.tls).has_keys(["tls.crt", "tls.key"]);
    let theme = site.spec.theme.as_ref().map(|name| cx.object::<ConfigMap>(name).project(|map| map.data));
    let ((), theme) = cx.require(CONFIGURED, (tls, theme))?;

    let mut data = theme.flatten().unwrap_or_default();
    data.insert("host".to_owned(), site.spec.host.clone());
    cx.apply(ConfigMap {
        metadata: prereq::named(site.name_any()),
        data: Some(data),
        ..ConfigMap::default()
    });
    Ok(())
}

fn faults(new: &Site, old: Option<&Site>) -> Vec<String> {
    let mut faults = Vec::new();
    if !new.spec.host.contains('.') {
        faults.push("spec.host is not a domain name".to_owned());
    }
    if old.is_some_and(|old| old.spec.host != new.spec.host) {
        faults.push("spec.host cannot change".to_owned());
    }
    faults
}

/// Stands for a client of some DNS service.
async fn call_dns((token, _host): (SecretValue, String)) -> io::Result<()> {
    tokio::task::yield_now().await;
    if token.expose() == b"right" { Ok(()) } else { Err(io::Error::other("status 401")) }
}

type DnsTask = Task<(SecretValue, String), ()>;

fn ask_dns(cx: &Cx, site: &Site, task: &DnsTask) -> Result {
    let token = cx.secret("dns").value("token");
    cx.require(PUBLISHED, token.and_then(|token| cx.task(task, (token, site.spec.host.clone()))))
}

fn operator() -> Operator {
    let (add_record, remove_record) = (call_dns, call_dns);
    let add = Task::new("DNS record", add_record).refresh(Duration::from_mins(10));
    let remove = Task::new("DNS removal", remove_record).timeout(Duration::from_secs(10));
    let sites = Reconciler::new(move |cx, site| {
        cx.scope("dns", || ask_dns(cx, site, &add));
        configure(cx, site)
    })
    .conditions([CONFIGURED, PUBLISHED])
    .validate(faults)
    .cleanup(Duration::from_mins(5), move |cx, site| ask_dns(cx, site, &remove));
    Operator::new("sites").reads::<Secret>().owns::<ConfigMap>().reconciler(sites)
}

const SITE: &str =
    "{apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {host: a.test, tls: tls}}";
const TLS: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: tls}, stringData: {tls.crt: x, tls.key: x}}";

#[test]
fn a_site_waits_for_its_certificate() -> Result<(), prereq::PlanError> {
    let mut plan = Plan::new(operator());
    plan.apply(SITE)?.settle()?;
    let report = plan.report(&Site::id("default/shop")).unwrap();
    assert_eq!(report.ready.message, "Secret default/tls not found");

    plan.apply(TLS)?.settle()?;
    assert!(plan.object(&ConfigMap::id("default/shop")).is_some());
    plan.take_writes();
    assert!(plan.restart().settle()?.take_writes().is_empty());
    Ok(())
}

#[tokio::test]
async fn the_guides_operator_works_in_a_cluster() -> prereq_testkit::Result {
    let mut rig = Rig::idle(operator()).await?;
    let site = prereq_testkit::Kind::new("example.com/v1", "Site");
    rig.cluster.install_crds([Site::crd()]).await?;
    rig.start();
    rig.apply(SITE).await?;
    rig.apply(TLS).await?;
    rig.apply(crate::widget::secret("dns", "wrong")).await?;
    rig.cluster.wait_for_reason(site, &rig.ns, "shop", "Ready", "TaskFailed").await?;
    rig.apply(crate::widget::secret("dns", "right")).await?;
    rig.cluster.wait_for_condition(site, &rig.ns, "shop", "Ready", "True").await?;
    assert_eq!(rig.restart().await, [""; 0]);
    rig.delete(site, "shop").await?;
    rig.cluster.wait_until_gone(site, &rig.ns, "shop").await
}

#[test]
fn the_readmes_reconciler_holds_releases_and_reports() -> Result<(), prereq::PlanError> {
    let mut plan = Plan::new(database::operator());
    plan.apply(
        "{apiVersion: example.com/v1, kind: Database, metadata: {name: db}, spec: {tls: tls, login: login}}",
    )?;
    let id = prereq::Id::new(prereq::GroupKind::new("example.com", "Database"), Some("default"), "db");
    let message = |plan: &Plan| plan.report(&id).unwrap().ready.message.clone();
    assert_eq!(message(plan.settle()?), "Secret default/login not found; Secret default/tls not found");

    plan.apply(TLS)?.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {POSTGRES_PASSWORD: x}}",
    )?;
    assert!(message(plan.settle()?).starts_with("Deployment default/db is not ready"));
    let counts = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    plan.patch(&Deployment::id("default/db"), &json!({"status": counts}))?;
    assert_eq!(message(plan.settle()?), "OK");
    Ok(())
}

#[test]
fn every_rust_block_in_the_pages_is_compiled() {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let sources = [
        include_str!("manual.rs"),
        include_str!("../../examples/database.rs"),
        include_str!("../../examples/tracker.rs"),
    ];
    let sources = squeeze(&sources.concat());
    for page in [include_str!("../../../../README.md"), include_str!("../../../../docs/operators.md")] {
        let blocks: Vec<&str> =
            page.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(!blocks.is_empty());
        for paragraph in blocks.iter().flat_map(|block| block.split("\n\n")) {
            assert!(sources.contains(&squeeze(paragraph)), "this is not in the compiled code:\n{paragraph}");
        }
    }
}
