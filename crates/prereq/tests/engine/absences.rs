//! A key that a lagging cache does not show yet must never withdraw an output.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use prereq::{Cx, Kind, Plan, READY, Reconciler};
use serde_json::{Value, json};

use crate::{
    plans::{output, settle},
    widget::{self, Widget, config, config_map, secret, widget},
};

/// One scope with one output for each key of the Secret `tls`. The spec names the keys, or else a ConfigMap does.
fn plan() -> Plan {
    let reconcile = |cx: &Cx, widget: &Widget| {
        let listed = |name| cx.object(name).project(|config: ConfigMap| config.data?.remove("value"));
        let listed = cx.require(READY, widget.spec.config.as_deref().map(listed))?.flatten();
        for (slot, key) in listed.unwrap_or_else(|| widget.spec.after.join(" ")).split(' ').enumerate() {
            cx.scope(&slot.to_string(), || {
                cx.require_or_withdraw(READY, cx.secret("tls").has_keys([key]))?;
                cx.apply(config_map(format!("{}-{slot}", widget.name_any()), &widget.spec.value));
                Ok(())
            });
        }
        Ok(())
    };
    Plan::new(widget::with(Reconciler::new(reconcile)))
}

fn asking(name: &str, keys: &[&str], value: &str) -> Value {
    widget(name, json!({"after": keys, "value": value}))
}

/// The Secret gains the key `new`, unseen by its watch.
fn add_key(plan: &mut Plan) -> &mut Plan {
    let mut with_new_key = secret("tls", "x");
    with_new_key["stringData"]["new"] = "y".into();
    plan.set_stalled(&Secret::group_kind(), true).apply(&with_new_key.to_string()).unwrap()
}

#[track_caller]
fn assert_no_delete(writes: &[String]) {
    assert!(!writes.iter().any(|write| write.starts_with("delete")), "{writes:?}");
}

#[test]
fn a_live_read_does_not_vouch_for_a_key_that_is_asked_for_later() {
    let mut plan = plan();
    settle(&mut plan, [secret("tls", "x"), asking("a", &["token"], "1"), asking("b", &["token"], "1")]);
    // The update of b has the absence confirmed, while a misses nothing.
    settle(&mut plan, [asking("b", &["token", "never"], "2")]);

    let edits = [asking("b", &["new", "never"], "2"), asking("a", &["new"], "1")];
    assert_no_delete(&settle(add_key(&mut plan), edits));
    assert_eq!((output(&plan, "a-0"), output(&plan, "b-0")), (Some("1".into()), Some("2".into())));
}

#[test]
fn nor_for_one_that_another_object_asks_for() {
    // The second list asks for the very key that was confirmed absent, but for another output.
    for confirmed in ["never", "new"] {
        let mut plan = plan();
        let spec = |value| widget("a", json!({"config": "keys", "value": value}));
        settle(&mut plan, [secret("tls", "x"), config("keys", &format!("token {confirmed}")), spec("1")]);
        settle(&mut plan, [spec("2")]);

        assert_no_delete(&settle(add_key(&mut plan), [config("keys", "new never")]));
        assert_eq!(output(&plan, "a-0").unwrap(), "2");
    }
}

#[test]
fn nor_for_one_that_is_asked_for_while_it_is_under_way() {
    // The edit comes after every number of steps, and so also between the read and its answer.
    for steps in 0..12 {
        let mut plan = plan();
        settle(&mut plan, [secret("tls", "x"), asking("a", &["token"], "1")]);
        plan.apply(&asking("a", &["token", "never"], "2").to_string()).unwrap();
        (0..steps).for_each(|_| _ = plan.step(0));

        assert_no_delete(&settle(add_key(&mut plan), [asking("a", &["new", "never"], "2")]));
        assert_eq!(output(&plan, "a-0").unwrap(), "2");
    }
}

#[test]
fn a_key_that_is_seen_to_go_withdraws_without_a_live_read() {
    let mut plan = plan();
    settle(&mut plan, [secret("tls", "x"), asking("a", &["token"], "1")]);
    plan.apply(&secret("tls", "").to_string()).unwrap().step(0);
    // The next step is the first request. A read would have to be answered before any write.
    plan.step(0);
    assert_eq!(plan.take_writes(), ["delete ConfigMap default/a-0"]);
}
