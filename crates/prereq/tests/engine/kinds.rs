//! Kinds that are forbidden, missing, late or malformed.

use k8s_openapi::api::core::v1::Secret;
use kube::CustomResourceExt;
use prereq::{Cx, Operator, READY};
use prereq_testkit::{Fault, Kind, Match, Result, Rule, Scope, Verb};
use serde_json::{Value, json};

use crate::{
    rig::Rig,
    widget::{WIDGET, Widget, operator, secret, widget},
};

fn gadget_crd(group: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    json!({
        "apiVersion": Kind::CRD.api_version, "kind": Kind::CRD.kind,
        "metadata": {"name": format!("gadgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Gadget", "plural": "gadgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

async fn a_crd_comes_goes_and_returns(group: &str, may_watch_crds: bool) -> Result {
    let operator = operator().reads_dynamic(group, "gadgets");
    let mut rig = Rig::idle(operator.clone()).await?;
    if may_watch_crds {
        rig.identity.set_rules(Scope::Cluster, &operator.rules()).await?;
    }
    rig.start();
    rig.apply(widget("a", json!({"gadgetGroup": group}))).await?;
    let gadget =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Gadget", "metadata": {"name": "gadget"}});
    for _ in 0..2 {
        rig.cluster.wait_for_reason(WIDGET, &rig.ns, "a", "Ready", "KindNotInstalled").await?;
        rig.apply([gadget_crd(group), gadget.clone()]).await?;
        rig.ready("a").await?;
        rig.delete(Kind::CRD, &format!("gadgets.{group}")).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_missing_crd_is_reported_and_picked_up_later() -> Result {
    a_crd_comes_goes_and_returns("watched.test.prereq.dev", true).await
}

#[tokio::test]
async fn so_it_is_without_the_right_to_watch_crds() -> Result {
    a_crd_comes_goes_and_returns("polled.test.prereq.dev", false).await
}

#[tokio::test]
async fn a_server_that_does_not_answer_is_not_a_missing_crd() -> Result {
    let rig = Rig::running(operator()).await?;
    let _silent = rig.proxy.inject(Match::any().verb(Verb::Get), Fault::Disconnect);
    rig.apply(widget("a", json!({"gadgetGroup": "silent.test.prereq.dev"}))).await?;
    let message = "cannot look up kind Gadget.silent.test.prereq.dev: the API server did not answer";
    rig.summary("a", "Unknown", message).await.map(drop)
}

#[tokio::test]
async fn a_forbidden_kind_is_named_and_freezes_its_readers_outputs_while_others_go_on() -> Result {
    let mut rig = Rig::running(operator()).await?;
    rig.apply([secret("tls", "x"), widget("a", json!({"secret": "tls", "withdraw": true}))]).await?;
    rig.ready("a").await?;
    let all = rig.operator.rules();
    let mut fewer = all.clone();
    for resources in fewer.iter_mut().filter_map(|rule| rule.resources.as_mut()) {
        resources.retain(|resource| resource != "secrets");
    }
    rig.identity.set_rules(Scope::Cluster, &fewer).await?;
    rig.proxy.cut_watches(Match::resource("secrets"));
    rig.summary("a", "Unknown", "forbidden to watch secrets in namespace {ns}").await?;
    rig.start();
    rig.summary("a", "Unknown", "forbidden to list secrets in namespace {ns}").await?;
    rig.apply(widget("b", json!({}))).await?;
    rig.ready("b").await?;

    rig.identity.set_rules(Scope::Cluster, &all).await?;
    rig.ready("a").await?;
    assert_eq!(rig.proxy.requests(&Match::any().verb(Verb::Delete)), []);
    Ok(())
}

#[tokio::test]
async fn an_undecodable_object_affects_only_itself() -> Result {
    #[derive(
        kube::CustomResource, Clone, Debug, serde::Deserialize, schemars::JsonSchema, serde::Serialize,
    )]
    #[kube(group = "test.prereq.dev", version = "v1", kind = "Narrow", namespaced)]
    struct NarrowSpec {
        extras: u8,
    }
    let mut crd = json!(Narrow::crd());
    let version = &mut crd["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    version["subresources"] = json!({"status": {}});
    let mut rig = Rig::idle(Operator::new("narrow").reconcile(|_, _: &Narrow| Ok(()))).await?;
    let kind = Kind::new(WIDGET.api_version, "Narrow");
    let narrow = |name, extras| json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}, "spec": {"extras": extras}});
    rig.apply([crd, narrow("bad", 999), narrow("good", 1)]).await?;
    rig.start();
    rig.cluster.wait_for_condition(kind, &rig.ns, "good", "Ready", "True").await?;
    let bad = rig.cluster.wait_for_reason(kind, &rig.ns, "bad", "Ready", "Undecodable").await?;
    assert!(bad["status"].to_string().contains("spec.extras"), "{bad}");
    Ok(())
}

#[tokio::test]
async fn the_last_applied_annotation_never_reaches_a_reconciler() -> Result {
    let reconcile = |cx: &Cx, _: &Widget| {
        let metadata = cx.require(READY, cx.secret("tls").metadata())?;
        cx.note(READY, json!(metadata.annotations).to_string());
        Ok(())
    };
    let rig = Rig::running(Operator::new("curious").reads::<Secret>().reconcile(reconcile)).await?;
    let mut tls = secret("tls", "canary");
    tls["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": tls.to_string(), "a": "b"});
    rig.apply([tls, widget("a", json!({}))]).await?;
    rig.summary("a", "True", r#"{"a":"b"}"#).await.map(drop)
}

#[tokio::test]
async fn a_missing_right_to_write_is_named_in_status() -> Result {
    let mut rig = Rig::idle(operator()).await?;
    let rules = [
        Rule::read("", &["configmaps", "secrets"]),
        Rule::read("test.prereq.dev", &["widgets"]),
        Rule::new("test.prereq.dev", &["widgets/status"], &["patch"]),
    ];
    rig.identity.set_rules(Scope::Cluster, &rules).await?;
    rig.start();
    rig.apply(widget("a", json!({}))).await?;
    rig.summary("a", "Unknown", "forbidden to patch configmaps in namespace {ns}").await.map(drop)
}
