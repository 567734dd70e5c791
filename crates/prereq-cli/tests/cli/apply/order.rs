//! What is written when, and what is held.

use prereq_testkit::{ControlPlane, Fault, Kind, Match, Result};
use serde_json::json;

use super::rig::{
    ANY_SPEC, CONDITIONS, Rig, Running, after, config_map, crd, deployment, job, object, service,
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn mounting(name: &str, secret: &str) -> String {
    deployment(name, &format!("volumes: [{{name: v, secret: {{secretName: {secret}}}}}]"))
}

/// A webhook that the Service `hook` serves, for these resources in this test's namespace.
pub fn webhook(resources: &str) -> String {
    let hook = format!(
        "webhooks: [{{name: dead.$NS.test, sideEffects: None, admissionReviewVersions: [v1], \
         clientConfig: {{service: {{name: hook, namespace: $NS}}}}, \
         namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NS}}}}, \
         rules: [{{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: [{resources}]}}]}}]"
    );
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "$NS", &hook)
}

pub const WEBHOOK: Kind = Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");

#[tokio::test]
async fn a_first_install_plans_cleanly_and_its_crd_and_objects_go_in_one_run() -> Result {
    let rig = Rig::admin().await?;
    let input = rig.fill(
        &(object("$NS.test/v1", "Widget", "w, namespace: $NS-new", "spec: {}")
            + &crd("$NS.test", "Widget", ANY_SPEC)
            + &object("v1", "Namespace", "$NS-new", "")),
    );
    let run = |line| Running::start(rig.proxy.kubeconfig(), line, &input).end();
    let plan = run("apply --dry-run");
    assert!(
        plan.exits(0).says("3 to create").stdout.lines().nth(2).unwrap().starts_with("Widget"),
        "{plan:?}"
    );
    assert_eq!(plan.stderr, "");
    rig.wrote_nothing();

    let _lag = rig.proxy.inject_times(Match::resource("widgets").writes(), Fault::Status(404), 2);
    run("apply").exits(0).says("3 created, 3 ready");
    run("apply --dry-run").exits(0).says("3 unchanged");
    Ok(())
}

#[tokio::test]
async fn a_crd_and_an_object_that_uses_its_new_field_are_updated_together() -> Result {
    let rig = Rig::admin().await?;
    for field in ["old", "new", "newer"] {
        let schema = format!("spec: {{type: object, properties: {{{field}: {{type: string}}}}}}");
        let widget = object("$NS.test/v1", "Widget", field, &format!("spec: {{{field}: x}}"));
        rig.run("apply", &(widget + &crd("$NS.test", "Widget", &schema))).exits(0);
    }
    Ok(())
}

#[tokio::test]
async fn accounts_and_roles_come_before_what_the_server_would_refuse_or_delete() -> Result {
    let token = object(
        "v1",
        "Secret",
        "token, annotations: {kubernetes.io/service-account.name: bot}",
        "type: kubernetes.io/service-account-token",
    );
    let input = token
        + &object("v1", "Pod", "p", "spec: {serviceAccountName: bot, containers: [{name: c, image: i}]}")
        + &object(
            RBAC,
            "RoleBinding",
            "b",
            "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}",
        )
        + &object(RBAC, "Role", "r", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]")
        + &object("v1", "ServiceAccount", "bot", "")
        + &config_map("free");
    for rig in Rig::both().await? {
        let held = ["serviceaccounts", "roles"]
            .map(|it| rig.proxy.inject(Match::resource(it).writes(), Fault::Hold));
        let mut run =
            rig.start("apply --no-wait", &(input.clone() + &deployment("web", "serviceAccountName: bot")));
        // Only "before" needs outlast a write that hangs.
        run.until("free created").until("web created");
        assert_eq!(rig.applied().len(), 2);
        drop(held);
        run.end().exits(0).says("7 created");
        assert!(rig.get(Kind::SECRET, "token").await?.is_object());
    }
    Ok(())
}

#[tokio::test]
async fn what_is_at_rest_or_never_reports_holds_nothing_up() -> Result {
    let rig = Rig::admin().await?;
    let input = object(
        "storage.k8s.io/v1",
        "StorageClass",
        "$NS",
        "provisioner: a.test/b, volumeBindingMode: WaitForFirstConsumer",
    ) + &object(
        "v1",
        "PersistentVolumeClaim",
        "data",
        "spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
    ) + &deployment(
        &after("web", "/namespaces/$NS/PersistentVolumeClaim/data,/namespaces/$NS/Service/web"),
        "",
    ) + &service("web", 80)
        + &job("later").replace("spec: {template", "spec: {suspend: true, template")
        + &crd("$NS.test", "Widget", ANY_SPEC)
        + &object("$NS.test/v1", "Widget", "w", "spec: {}");
    let run = rig.start("apply", &input);
    rig.make_available("web").await?;
    run.end()
        .exits(0)
        .says("waiting for its first consumer")
        .says("later tolerated")
        .never_says("may be hidden");
    Ok(())
}

#[tokio::test]
async fn an_error_stops_every_write_unless_the_run_is_to_keep_going() -> Result {
    let scaler = object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "h",
        "spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}",
    );
    let input = scaler + &mounting("web", "db") + &config_map("free");
    for rig in Rig::both().await? {
        rig.run("apply", &input).exits(1).says("Nothing was written");
        rig.run("apply --dry-run --keep-going", &input)
            .exits(1)
            .says("web would be held")
            .says("1 to create, 2 held");
        rig.wrote_nothing();
        let mut run = rig.start("apply --keep-going --no-wait", &input);
        run.until("free created")
            .until(&rig.fill("web held: Secret $NS/db not found"))
            .until("h held: Deployment");
        assert_eq!(rig.applied(), ["configmaps/free"]);
        rig.put(&object("v1", "Secret", "db", "")).await?;
        run.end().exits(0).says("3 created");
    }
    Ok(())
}

#[tokio::test]
async fn keeping_going_picks_up_a_kind_that_is_installed_later() -> Result {
    let rig = Rig::admin().await?;
    let mut run = rig.start("apply --keep-going", &object("$NS.test/v1", "Widget", "w", "spec: {}"));
    run.until("w held: kind Widget");
    rig.put(&crd("$NS.test", "Widget", ANY_SPEC)).await?;
    run.end().exits(0).says("w created");
    Ok(())
}

#[tokio::test]
async fn a_failure_holds_only_its_own_dependants() -> Result {
    let rig = Rig::admin().await?;
    let input = object("v1", "ConfigMap", "bad", "date: {}")
        + &config_map(&after("doomed", "/namespaces/$NS/ConfigMap/bad"))
        + &config_map(&after("patient", "apps/namespaces/$NS/Deployment/web"))
        + &deployment("web", "");
    let mut run = rig.start("apply", &input);
    run.until("field not declared in schema").until("bad has failed").until("patient held");
    rig.make_available("web").await?;
    run.end().exits(1).says("2 created, 2 ready, 1 not written, 1 failed");
    assert_eq!(rig.proxy.requests(&Match::resource("configmaps").name("bad").writes()).len(), 1);
    Ok(())
}

#[tokio::test]
async fn depends_on_may_name_what_is_outside_the_input_and_ends_with_its_failure() -> Result {
    for rig in Rig::both().await? {
        rig.put(&job("migrate")).await?;
        let mut run =
            rig.start("apply --no-wait", &config_map(&after("c", "batch/namespaces/$NS/Job/migrate")));
        run.until("c held: Job");
        rig.fail_job("migrate").await?;
        run.end().exits(1).says("BackoffLimitExceeded");
        rig.wrote_nothing();
    }
    Ok(())
}

#[tokio::test]
async fn a_webhook_follows_its_backend_and_is_followed_by_what_it_handles() -> Result {
    let rig = Rig::admin().await?;
    let input = config_map("handled")
        + &webhook("'*'")
        + &object(
            RBAC,
            "RoleBinding",
            "b",
            "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: hook, namespace: $NS}]",
        )
        + &deployment("hook", "serviceAccountName: hook, volumes: [{name: v, configMap: {name: own}}]")
        + &service("hook", 443)
        + &object("v1", "ServiceAccount", "hook", "")
        + &config_map("own");
    let held = rig.proxy.inject(Match::resource("configmaps").name("handled").writes(), Fault::Status(500));
    let mut run = rig.start("apply --no-wait", &input);
    run.until("refuses the Pods of Deployment").until("handled held");
    let hook = "validatingwebhookconfigurations/$NS";
    rig.wrote_in_order(&["configmaps/own", "deployments/hook", hook]);
    rig.wrote_in_order(&["rolebindings/b", hook]);
    let writes = rig.proxy.writes();
    assert!(
        writes.iter().position(|it| it.name == "handled") > writes.iter().position(|it| it.name == rig.ns)
    );
    rig.cluster.patch(WEBHOOK, "", &rig.ns, json!({"webhooks": []})).await?;
    held.release();
    run.end().exits(0).says("7 created");
    Ok(())
}

#[tokio::test]
async fn an_object_that_is_being_deleted_is_written_once_it_is_gone() -> Result {
    let rig = Rig::admin().await?;
    rig.put(&config_map("c, finalizers: [a.test/b]")).await?;
    rig.cluster.delete(Kind::CONFIG_MAP, &rig.ns, "c").await?;
    let mut run = rig.start("apply --no-wait", &config_map("c"));
    run.until("c held: it is being deleted");
    rig.cluster.patch(Kind::CONFIG_MAP, &rig.ns, "c", json!({"metadata": {"finalizers": null}})).await?;
    run.end().exits(0).says("c created");
    Ok(())
}

#[tokio::test]
async fn an_object_with_no_status_is_pending_if_its_schema_has_conditions() -> Result {
    let (group, admin) = ("pending.test", ControlPlane::shared().cluster());
    admin
        .install_crds(
            crd(group, "Widget", &format!("{ANY_SPEC}, {CONDITIONS}")) + &crd(group, "Note", ANY_SPEC),
        )
        .await?;
    let condition =
        |status| json!({"conditions": [{"type": "Ready", "status": status, "reason": "Rolling"}]});
    for rig in Rig::both().await? {
        let mut run = rig.start(
            "apply",
            &["Widget", "Note"].map(|kind| object("pending.test/v1", kind, "w", "spec: {}")).concat(),
        );
        run.until("w waiting: it has no status yet");
        // False alone is not the end.
        rig.cluster
            .patch_status(Kind::new("pending.test/v1", "Widget"), &rig.ns, "w", condition("False"))
            .await?;
        run.until("w waiting: Rolling");
        rig.cluster
            .patch_status(Kind::new("pending.test/v1", "Widget"), &rig.ns, "w", condition("True"))
            .await?;
        run.end().exits(0).says("2 ready");
    }
    Ok(())
}

#[tokio::test]
async fn a_claim_that_waits_for_its_consumer_is_known_by_its_event_where_classes_may_not_be_read() -> Result {
    let rig = Rig::tenant().await?;
    let spec =
        "spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let mut run = rig.start("apply", &object("v1", "PersistentVolumeClaim", "data", spec));
    run.until("data waiting");
    let uid = &rig.get(Kind::new("v1", "PersistentVolumeClaim"), "data").await?["metadata"]["uid"];
    let event =
        format!("reason: WaitForFirstConsumer, involvedObject: {{namespace: $NS, name: data, uid: {uid}}}");
    rig.put(&object("v1", "Event", "e", &event)).await?;
    run.end().exits(0).says("waiting for its first consumer");
    Ok(())
}
