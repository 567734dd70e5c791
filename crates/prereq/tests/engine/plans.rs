//! Reconcilers over manifests, with no cluster.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use prereq::{Cx, Kind, Plan, READY, Reconciler};
use prereq_core::manifest::{self, Source};
use serde_json::{Value, json};

use crate::{
    tasks::{Outside, asking},
    widget::{self, CONFIGURED, Widget, config_map, operator, secret, widget},
};

pub fn settle(plan: &mut Plan, objects: impl IntoIterator<Item = Value>) -> Vec<String> {
    for object in objects {
        plan.apply(&object.to_string()).unwrap();
    }
    plan.settle().unwrap().take_writes()
}

fn summary(plan: &Plan, name: &str) -> String {
    let ready = &plan.report(&Widget::id(&format!("default/{name}"))).unwrap().ready;
    format!("{}: {}", ready.status(), ready.message)
}

pub fn output(plan: &Plan, name: &str) -> Option<String> {
    Some(plan.object(&ConfigMap::id(&format!("default/{name}")))?["data"]["value"].as_str()?.to_owned())
}

#[test]
fn a_lost_need_keeps_or_withdraws_and_an_unknown_one_always_keeps() {
    let mut plan = Plan::new(operator());
    let spec = |withdraw, value| json!({"secret": "tls", "withdraw": withdraw, "value": value});
    settle(
        &mut plan,
        [secret("tls", "x"), widget("keep", spec(false, "1")), widget("drop", spec(true, "1"))],
    );
    plan.set_forbidden(&Secret::group_kind(), true).delete(&Secret::id("default/tls"));
    settle(&mut plan, []);
    settle(&mut plan, [widget("keep", spec(false, "2"))]);
    assert_eq!((output(&plan, "keep-out"), output(&plan, "drop-out")), (Some("1".into()), Some("1".into())));
    settle(plan.set_forbidden(&Secret::group_kind(), false), []);
    assert_eq!((output(&plan, "keep-out"), output(&plan, "drop-out")), (Some("1".into()), None));
    settle(&mut plan, [secret("tls", "x")]);
    assert_eq!(output(&plan, "keep-out").unwrap(), "2");
}

#[test]
fn a_gate_governs_only_its_own_scope_also_after_a_restart() {
    let reconcile = |cx: &Cx, widget: &Widget| {
        for name in &widget.spec.after {
            cx.scope(name, || {
                cx.require(READY, cx.secret(name))?;
                cx.apply(config_map(name.clone(), ""));
                Ok(())
            });
        }
        Ok(())
    };
    let mut plan = Plan::new(widget::with(Reconciler::new(reconcile)));
    settle(&mut plan, [secret("x", "x"), secret("y", "y"), widget("a", json!({"after": ["x", "y"]}))]);
    plan.delete(&Secret::id("default/x")).restart();
    let writes = settle(&mut plan, [secret("z", "z"), widget("a", json!({"after": ["x", "z"]}))]);
    assert_eq!(
        writes,
        ["create ConfigMap default/z", "delete ConfigMap default/y", "status Widget default/a"]
    );
}

#[test]
fn a_start_runs_few_resources_twice_and_a_silent_list_holds_only_its_readers() {
    let readers = (0..500).map(|index| widget(&format!("w{index}"), json!({"secret": "tls"})));
    let mut plan = Plan::new(operator());
    settle(&mut plan, readers.chain([secret("tls", "x")]));
    assert_eq!(settle(plan.restart(), []), [""; 0]);
    assert!(plan.stats().runs < 600, "{} runs", plan.stats().runs);

    // It is listed last, behind all who wait for the Secrets.
    let last = widget("z", json!({}));
    let writes = settle(plan.set_stalled(&Secret::group_kind(), true).restart(), [last]);
    assert_eq!(writes, ["create ConfigMap default/z-out", "status Widget default/z"]);
}

#[test]
fn work_is_in_proportion_to_the_change() {
    let mut plan = Plan::new(operator());
    settle(
        &mut plan,
        (0..500).map(|index| widget(&format!("w{index}"), json!({"team": format!("t{index}")}))),
    );
    let runs = plan.stats().runs;
    let member =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m", "labels": {"team": "t7"}}});
    assert_eq!(settle(&mut plan, [member]), ["update ConfigMap default/w7-out"]);
    assert_eq!(plan.stats().runs - runs, 2, "one to declare the output, and one to find it stored");
}

#[test]
fn a_flip_that_merged_events_hide_from_the_watch_still_reaches_the_reader() {
    let ready = |status| json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
    let gate = |cx: &Cx, _: &Widget| {
        cx.require(READY, cx.dynamic(&prereq::GroupKind::new("a.dev", "Thing"), "t").ready())
    };
    let thing = prereq::Id::new(prereq::GroupKind::new("a.dev", "Thing"), Some("default"), "t");
    let mut plan = Plan::new(widget::with(Reconciler::new(gate)));
    settle(
        &mut plan,
        [
            json!({"apiVersion": "a.dev/v1", "kind": "Thing", "metadata": {"name": "t"}}),
            widget("a", json!({})),
        ],
    );
    for status in ["True", "False", "True"] {
        plan.patch(&thing, &ready(status)).unwrap();
    }
    settle(plan.relist(thing.kind()), []);
    assert_eq!(summary(&plan, "a"), "True: OK");
}

#[test]
fn a_cycle_is_reported_with_its_path_and_ends_when_it_is_broken() {
    let mut plan = Plan::new(operator());
    let after = |name, other| widget(name, json!({"after": [other]}));
    settle(&mut plan, [after("a", "b"), after("b", "c"), after("c", "a")]);
    assert!(summary(&plan, "b").ends_with("dependency cycle: b -> c -> a -> b"), "{}", summary(&plan, "b"));
    assert_eq!(settle(plan.restart(), []), [""; 0]);
    settle(&mut plan, [widget("c", json!({}))]);
    assert_eq!(summary(&plan, "a"), "True: OK");
}

#[test]
fn a_long_chain_costs_each_resource_a_few_status_writes() {
    let mut plan = Plan::new(operator());
    let link = |own: usize| widget(&format!("w{own}"), json!({"after": [format!("w{}", own + 1)]}));
    let writes = settle(&mut plan, (0..40).map(link));
    assert!(writes.iter().filter(|write| *write == "status Widget default/w0").count() <= 7, "{writes:?}");
    assert!(
        summary(&plan, "w0").ends_with("Widget default/w5 is not ready: ..."),
        "{}",
        summary(&plan, "w0")
    );
    assert!(summary(&plan, "w34").ends_with("Widget default/w40 not found"));
}

#[test]
fn time_moves_only_when_the_test_moves_it() {
    let mut plan = Plan::new(operator());
    let moment = plan.time() + Duration::from_hours(1);
    settle(&mut plan, [widget("a", json!({"notBefore": moment.to_string()}))]);
    assert_eq!(summary(&plan, "a"), format!("False: waiting until {moment}"));
    let runs = plan.stats().runs;
    assert_eq!(plan.set_time(moment - Duration::from_secs(1)).settle().unwrap().stats().runs, runs);
    settle(plan.set_time(moment), []);
    assert_eq!(summary(&plan, "a"), "True: OK");
}

#[test]
fn something_that_expires_is_withdrawn_at_its_moment() {
    let reconcile = |cx: &Cx, widget: &Widget| {
        cx.require_or_withdraw(READY, cx.before(widget.spec.value.parse()?))?;
        cx.apply(config_map("pass".to_owned(), ""));
        Ok(())
    };
    let mut plan = Plan::new(widget::with(Reconciler::new(reconcile)));
    let moment = plan.time() + Duration::from_hours(1);
    settle(&mut plan, [widget("a", json!({"value": moment.to_string()}))]);
    assert_eq!(
        settle(plan.set_time(moment), []),
        ["delete ConfigMap default/pass", "status Widget default/a"]
    );
}

#[test]
fn tasks_never_run_and_the_test_answers_them() {
    let outside = Outside::answering(Ok("real"));
    let task = outside.task();
    let mut plan = Plan::new(asking(task.clone()));
    settle(&mut plan, [widget("a", json!({"value": "x"}))]);
    assert_eq!(summary(&plan, "a"), "Unknown: outside: no answer yet");
    settle(plan.answer(&task, &"x".to_owned(), Ok("given")), []);
    assert_eq!((output(&plan, "a-out").unwrap(), outside.inputs().len()), ("given".to_owned(), 0));
}

#[test]
fn an_invalid_resource_is_not_reconciled_and_keeps_its_outputs() {
    let faults = |widget: &Widget, _: Option<&Widget>| widget.spec.after.clone();
    let mut plan = Plan::new(widget::with(widget::reconciler().validate(faults)));
    settle(&mut plan, [widget("a", json!({"value": "1"}))]);
    settle(&mut plan, [widget("a", json!({"value": "2", "after": ["one fault", "another"]}))]);
    assert_eq!(
        (summary(&plan, "a"), output(&plan, "a-out")),
        ("False: another; one fault".into(), Some("1".into()))
    );
}

#[test]
fn a_misuse_of_the_library_is_said_in_status() {
    let reconcile =
        |cx: &Cx, _: &Widget| cx.require(CONFIGURED, cx.secret("x").exists().optional()).map(drop);
    let mut plan = Plan::new(widget::with(Reconciler::new(reconcile)));
    settle(&mut plan, [widget("a", json!({}))]);
    assert_eq!(
        summary(&plan, "a"),
        "Unknown: condition Configured is not declared in Reconciler::conditions"
    );
}

#[test]
fn the_preview_is_yaml_that_kubectl_reads_back_and_hides_secret_values() {
    let values = [
        "no",
        "On",
        "y",
        "0644",
        "0o17",
        "1e3",
        "1_000",
        "0x1f",
        "~",
        "",
        "2001-01-01",
        "1:30",
        " a\n\n",
        "\u{1b}[2J",
        "---\n# x",
        "\ta\n",
    ];
    let mut plan = Plan::new(operator());
    let spec = |value| json!({"value": value, "secret": "tls", "copy": true});
    let widgets =
        values.iter().enumerate().map(|(index, value)| widget(&format!("w{index:02}"), spec(value)));
    settle(&mut plan, widgets.chain([secret("tls", "canary")]));
    let preview = plan.to_string();
    assert!(!preview.contains(['\u{1b}']) && !preview.contains("canary") && !preview.contains("Y2FuYXJ5"));
    let manifests =
        manifest::load(&Source::from_text("preview", &preview).unwrap()).into_manifests().unwrap();
    let outputs =
        manifests.iter().map(manifest::Manifest::value).filter(|output| output["kind"] == "ConfigMap");
    assert_eq!(outputs.map(|mut output| output["data"]["value"].take()).collect::<Vec<_>>(), values);
}

#[test]
fn a_plan_plays_stalls_outages_lost_responses_and_missing_crds() {
    let (secrets, spec) = (Secret::group_kind(), json!({"secret": "tls", "withdraw": true, "value": "1"}));
    let mut plan = Plan::new(operator());
    settle(plan.lose_responses(1), [secret("tls", "x"), widget("a", spec)]);
    assert_eq!((summary(&plan, "a"), output(&plan, "a-out")), ("True: OK".into(), Some("1".into())));

    assert_eq!(settle(plan.set_stalled(&secrets, true).delete(&Secret::id("default/tls")), []), [""; 0]);
    settle(plan.set_unreachable(&secrets, true).set_stalled(&secrets, false).restart(), []);
    assert_eq!(summary(&plan, "a"), "Unknown: cannot list Secret: no answer");
    assert_eq!(output(&plan, "a-out"), Some("1".into()));

    settle(plan.set_installed(&secrets, false).set_unreachable(&secrets, false), []);
    assert_eq!(
        (summary(&plan, "a"), output(&plan, "a-out")),
        ("False: kind Secret is not installed".into(), None)
    );
    settle(plan.set_installed(&secrets, true), [secret("tls", "x")]);
    assert_eq!(output(&plan, "a-out"), Some("1".into()));
}

#[test]
fn a_restart_leaves_a_status_alone_that_has_other_causes_beside_a_pending_task() {
    for secret_condition in [CONFIGURED, READY] {
        let task = Outside::default().task();
        let reconcile = move |cx: &Cx, _: &Widget| {
            cx.report(CONFIGURED, cx.task(&task, String::new()));
            cx.report(secret_condition, cx.secret("tls"));
            Ok(())
        };
        let mut plan = Plan::new(widget::with(Reconciler::new(reconcile).conditions([CONFIGURED])));
        settle(plan.answer_all::<&str>("outside", Err("down")), [widget("a", json!({}))]);
        assert_eq!(settle(plan.restart().set_tasks_stalled(true), []), [""; 0]);

        // A cause that is news does not wait for the task.
        settle(plan.answer_all("outside", Ok("up")).set_tasks_stalled(false), [secret("tls", "x")]);
        assert_eq!(summary(&plan, "a"), "True: OK");
        settle(plan.restart().set_tasks_stalled(true).delete(&Secret::id("default/tls")), []);
        assert!(summary(&plan, "a").contains("Secret default/tls not found"), "{plan}");
    }
}
