//! Values and names as users write them, with no cluster.

use app_gate::api::{App, Chart};
use k8s_openapi::api::core::v1::ConfigMap;
use prereq::{GroupKind, Kind, Plan};
use serde_json::{Value, json};

use crate::objects::{app, catalog, config_map, secret, values_of};

fn plan(spec: &Value, sources: &[Value]) -> Plan {
    let objects = [&[catalog("stable", "stable", &json!({})), app("web", "default", spec)], sources].concat();
    let mut plan = Plan::new(app_gate::operator("charts"));
    plan.apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
    plan.settle().unwrap();
    plan
}

/// The App has each source as an extra.
fn plan_of(sources: &[Value]) -> Plan {
    let extra = |source: &Value| {
        let kind = if source["kind"] == "Secret" { "secret" } else { "configMap" };
        json!({"kind": kind, "name": source["metadata"]["name"], "namespace": "default"})
    };
    plan(&json!({"extraConfigs": sources.iter().map(extra).collect::<Value>()}), sources)
}

fn release(plan: &Plan) -> &Value {
    &plan.object(&App::id("default/web")).unwrap()["status"]["release"]
}

fn merged(sources: &[Value]) -> Value {
    let plan = plan_of(sources);
    let output = plan.object(&ConfigMap::id("charts/web-chart-values"));
    values_of(output.unwrap_or_else(|| panic!("{}", release(&plan))))
}

#[test]
fn values_are_read_as_helm_reads_them() {
    let text =
        "base: &base {on: yes, mode: 0644}\ncopy: {<<: *base, day: 2001-02-03}\n---\nbase: {mode: null}";
    let values = json!({"base": {"true": true, "mode": null}, "copy": {"true": true, "mode": 420, "day": "2001-02-03"}});
    assert_eq!(merged(&[config_map("a", text)]), values);
}

#[test]
fn every_string_and_number_survives_the_merge() {
    let long = "word  ".repeat(160);
    let lookalikes =
        "yes|y|N|on|Off|~|null||0644|0o7|0x1F|0b11|1_000|1e3|1.10|+1|.5|1.|.inf|<<|=|---|*a|&a|!a";
    let spaces = "a\n---\nb\n|a: b|a #b| a|a |a\n|a\n\n|\n| a\nb|a \nb|\ta\n|a\r\nb";
    let others = "a\u{85}b|a\u{2028}b|\u{7f}|\u{feff}|é|'\"\\";
    let texts = [lookalikes, spaces, others, &long].into_iter().flat_map(|texts| texts.split('|'));
    let mut values: Value = texts.map(|text| (text, json!([text, {"k": text}]))).collect();
    values["numbers"] = json!([0, -1, 1.5, 1e-9, 1e25, u64::MAX, i64::MIN, [], {}, [[1], [{}]]]);
    let escaped =
        |c: char| if c.is_ascii_graphic() || c == ' ' { c.into() } else { format!("\\u{:04x}", c as u32) };
    let merged = merged(&[config_map("a", &values.to_string().chars().map(escaped).collect::<String>())]);
    for (key, value) in values.as_object().unwrap() {
        assert_eq!(merged.get(key), Some(value), "{key:?}");
    }
}

#[test]
fn a_source_may_be_empty_or_binary() {
    let with = |name: &str, field: &str, data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, field: data});
    assert_eq!(
        merged(&[with("a", "data", json!({})), config_map("b", ""), config_map("c", "# later")]),
        json!({})
    );
    assert_eq!(merged(&[with("a", "binaryData", secret("a", "a: 1")["data"].take())]), json!({"a": 1}));
}

#[test]
fn a_source_that_cannot_be_merged_is_named_and_never_quoted() {
    let doubling =
        (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]", n - 1)).collect::<Vec<_>>().join("\n");
    let wide = format!("a: &a {}\nb: [{}]", "canary".repeat(2000), "*a,".repeat(500));
    let texts = [
        ("canary".to_owned(), "is not a YAML map"),
        ("a: *canary".to_owned(), "is not a YAML map"),
        ("a: 1\n---\n[canary]".to_owned(), "is not a YAML map"),
        (format!("canary: {}{}", "[".repeat(200), "]".repeat(200)), "is nested too deeply"),
        (format!("k0: &a0 canary\n{doubling}"), "has aliases that expand too far"),
        (wide, "expands to more than 4 MiB"),
    ];
    let mut two_keys = secret("a", "a: canary");
    two_keys["data"]["other"] = "".into();
    let sources = texts.iter().map(|(text, fault)| (secret("a", text), *fault));
    for (source, fault) in sources.chain([(two_keys, "has more than one key")]) {
        let plan = plan_of(&[source]);
        let reason = format!("Secret default/a {fault}");
        assert_eq!(*release(&plan), json!({"status": "secret-merge-failed", "reason": reason}));
        assert!(!plan.to_string().contains("canary"), "{plan}");
    }
}

#[test]
fn a_merge_that_is_too_large_to_store_holds_all_outputs() {
    let half = |name| secret(name, &format!("{name}: {}", "x".repeat(600_000)));
    let plan = plan_of(&[config_map("plain", "a: 1"), half("a"), half("b")]);
    let reason = "Secret charts/web-chart-secrets would be larger than 1 MiB";
    assert_eq!(*release(&plan), json!({"status": "secret-merge-failed", "reason": reason}));
    assert!(plan.ids().all(|id| id.namespace() != Some("charts")));
}

#[test]
fn a_source_that_cannot_be_read_is_not_reported_as_missing() {
    let mut plan = plan_of(&[secret("a", "a: 1")]);
    plan.take_writes();
    plan.set_forbidden(&GroupKind::SECRET, true).restart().settle().unwrap();
    assert_eq!(release(&plan)["status"], "forbidden");
    assert_eq!(plan.take_writes().len(), 1, "only the status is written");
}

#[test]
fn a_chart_name_cannot_leave_its_repository() {
    let plan = plan(&json!({"name": "../private/x?", "version": "1.0.0+build.5"}), &[]);
    let url = &plan.object(&Chart::id("charts/web")).unwrap()["spec"]["tarballURL"];
    assert_eq!(url, "https://example.test/stable/..%2Fprivate%2Fx%3F-1.0.0+build.5.tgz");
}
