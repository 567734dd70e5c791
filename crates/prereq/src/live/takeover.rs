//! Makes the fields that kubectl has written ours, so that those which a manifest drops are removed.
//!
//! Client-side apply owns its fields under another operation. And kubectl's server-side apply owns a Secret's
//! `stringData`, which is never stored, in place of the `data` that it becomes.

use prereq_core::{GroupKind, LAST_APPLIED};
use serde_json::{Value, json};

use crate::fields::remove;

/// The manager under which kubectl keeps the last-applied annotation alive, for a return to client-side apply.
const KEEPER: &str = "kubectl-last-applied";

/// The JSON patch that hands the fields of the `stored` object to `manager`, if any are to be.
pub(super) fn patch(kind: &GroupKind, stored: &Value, manager: &str) -> Option<Value> {
    let before = stored["metadata"]["managedFields"].as_array()?;
    let annotation = format!("f:{LAST_APPLIED}");
    let is = |entry: &Value, operation: &str| {
        entry["operation"] == operation && entry.get("subresource").is_none()
    };
    let is_client_side = |entry: &Value| {
        is(entry, "Update") && entry["fieldsV1"]["f:metadata"]["f:annotations"].get(&annotation).is_some()
    };
    let is_of = |entry: &Value, manager: &str| is(entry, "Apply") && entry["manager"] == manager;
    let (taken, mut entries): (Vec<Value>, Vec<Value>) =
        before.iter().cloned().partition(|entry| is_client_side(entry) || is_of(entry, manager));

    let mut ours = taken.iter().find(|entry| is_of(entry, manager)).or(taken.first())?.clone();
    (ours["manager"], ours["operation"]) = (manager.into(), "Apply".into());
    // Field paths of another version may mean something else.
    for entry in taken.iter().filter(|entry| entry["apiVersion"] == ours["apiVersion"]).collect::<Vec<_>>() {
        unite(&mut ours["fieldsV1"], &entry["fieldsV1"]);
    }
    if *kind == GroupKind::SECRET
        && let Some(keys) = remove(&mut ours["fieldsV1"], "f:stringData")
    {
        unite(&mut ours["fieldsV1"]["f:data"], &keys);
    }
    if taken.iter().any(is_client_side) {
        if let Some(annotations) = ours.pointer_mut("/fieldsV1/f:metadata/f:annotations") {
            remove(annotations, &annotation);
        }
        let mut keeper = ours.clone();
        keeper["manager"] = KEEPER.into();
        keeper["fieldsV1"] = json!({"f:metadata": {"f:annotations": {annotation.as_str(): {}}}});
        entries.retain(|entry| !is_of(entry, KEEPER));
        entries.push(keeper);
    }
    let is_news = taken != [ours.clone()];
    entries.push(ours);
    is_news.then(|| {
        json!([
            {"op": "replace", "path": "/metadata/managedFields", "value": entries},
            // A stale version is then a conflict, where a failed test would be an invalid request.
            {"op": "replace", "path": "/metadata/resourceVersion", "value": stored["metadata"]["resourceVersion"]},
        ])
    })
}

fn unite(fields: &mut Value, more: &Value) {
    if fields.is_null() {
        *fields = json!({});
    }
    for (key, inner) in more.as_object().into_iter().flatten() {
        unite(&mut fields[key], inner);
    }
}
