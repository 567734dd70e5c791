//! `wait`.

use prereq_testkit::{Kind, Match, Result};
use serde_json::json;

use super::rig::{ANY_SPEC, JOB, Rig, config_map, crd, deployment, job, object};

const NEEDY: &str = "volumes: [{name: v, secret: {secretName: db, items: [{key: password, path: p}]}}]";

#[tokio::test]
async fn it_waits_through_absence_a_stale_status_and_dropped_watches() -> Result {
    for rig in Rig::both().await? {
        let mut run = rig.start("wait deploy/web deploy/other", "");
        run.until("web waiting: not found");
        rig.put(&deployment("web", "")).await?;
        run.until("web waiting: it has no status yet");
        rig.make_available("web").await?;
        run.until("web ready");
        rig.put(&deployment("web", "hostname: new")).await?;
        run.until("web waiting: its status is for an older generation");
        rig.proxy.cut_watches(Match::any());
        rig.put(&deployment("other", "")).await?;
        rig.make_available("other").await?;
        run.until("other ready");
        rig.proxy.expire_watches(Match::any());
        rig.make_available("web").await?;
        run.end().exits(0).says("2 ready");
    }
    Ok(())
}

#[tokio::test]
async fn it_waits_for_a_kind_to_be_installed() -> Result {
    for rig in Rig::both().await? {
        let widget = object("$NS.test/v1", "Widget", "w", "spec: {}");
        let (mut by_name, mut by_file) =
            (rig.start("wait widgets.$NS.test/w", ""), rig.start("wait", &widget));
        by_name.until("there is no kind");
        by_file.until("is not installed");
        rig.cluster.install_crds(rig.fill(&crd("$NS.test", "Widget", ANY_SPEC))).await?;
        rig.put(&widget).await?;
        by_name.end().exits(0);
        by_file.end().exits(0);
    }
    Ok(())
}

#[tokio::test]
async fn a_failed_or_deleted_job_ends_it_at_once() -> Result {
    for rig in Rig::both().await? {
        rig.put(&(job("a") + &job("b"))).await?;
        let (mut failing, mut deleted) =
            (rig.start("wait job/a deploy/never", ""), rig.start("wait job b", ""));
        failing.until("a waiting");
        deleted.until("b waiting");
        rig.fail_job("a").await?;
        rig.cluster.delete(JOB, &rig.ns, "b").await?;
        failing.end().exits(1).says("a failed: BackoffLimitExceeded: too many tries");
        deleted.end().exits(1).says("deleted");
    }
    Ok(())
}

#[tokio::test]
async fn a_job_may_be_deleted_once_it_has_completed() -> Result {
    let rig = Rig::admin().await?;
    let mut run = rig.start("apply", &(job("a") + &deployment("web", "")));
    run.until("a waiting");
    let (time, condition) = ("2020-01-01T00:00:00Z", |sort| json!({"type": sort, "status": "True"}));
    let status = json!({"startTime": time, "completionTime": time, "conditions": [condition("SuccessCriteriaMet"), condition("Complete")]});
    rig.cluster.patch_status(JOB, &rig.ns, "a", status).await?;
    rig.cluster.delete(JOB, &rig.ns, "a").await?;
    rig.cluster.wait_until_gone(JOB, &rig.ns, "a").await?;
    rig.make_available("web").await?;
    run.end().exits(0);
    Ok(())
}

#[tokio::test]
async fn a_timeout_prints_the_root_causes() -> Result {
    let rig = Rig::admin().await?;
    rig.put(&(deployment("web", NEEDY) + &object("v1", "Secret", "bd", ""))).await?;
    let outcome = rig.run("wait deploy/web --timeout 0", "");
    outcome.exits(3).says("└─ Secret db: not found").says("1 root cause holds 1 object").says("Timed out");
    Ok(())
}

#[tokio::test]
async fn for_needs_ends_when_the_dependencies_are_met_whether_or_not_the_object_exists() -> Result {
    for rig in Rig::both().await? {
        rig.put(&deployment("stored", NEEDY)).await?;
        let mut runs = [
            rig.start("wait deploy/stored --for needs", ""),
            rig.start("wait --for needs", &deployment("web", NEEDY)),
        ];
        for (cause, keys) in [("db not found", "other: x"), ("db lacks key password", "password: x")] {
            for run in &mut runs {
                run.until(cause);
            }
            rig.put(&object("v1", "Secret", "db", &format!("stringData: {{{keys}}}"))).await?;
        }
        for run in runs {
            run.end().exits(0);
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_selector_follows_its_members_as_they_come_and_go() -> Result {
    let rig = Rig::tenant().await?;
    let mut run = rig.start("wait cm -l app=web --for exists", "");
    run.until("no ConfigMap matches app=web");
    rig.put(&config_map("c, labels: {app: web}, finalizers: [a.test/b]")).await?;
    run.end().exits(0).says("c present");

    let mut run = rig.start("wait cm -l app=web --for deleted", "");
    run.until("c waiting: it still exists");
    rig.cluster.delete(Kind::CONFIG_MAP, &rig.ns, "c").await?;
    run.until("waits for the finalizers a.test/b");
    rig.cluster.patch(Kind::CONFIG_MAP, &rig.ns, "c", json!({"metadata": {"finalizers": null}})).await?;
    run.end().exits(0).says("c deleted");
    rig.run("wait cm/c --for deleted", "").exits(0);
    Ok(())
}

#[tokio::test]
async fn what_may_not_be_read_is_neither_absent_nor_waited_for() -> Result {
    let rig = Rig::limited(&["create"]).await?;
    for line in ["wait cm/c --for deleted", "wait cm --for deleted", "wait cm/c"] {
        rig.run(line, "").exits(1).says("forbidden to");
    }
    Ok(())
}
