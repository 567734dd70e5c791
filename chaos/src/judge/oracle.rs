//! A fresh plan over the objects at rest, with the operator's statuses wiped, has to arrive at the same ones.

use prereq::Plan;
use serde_json::{Value, json};

use super::{Invariant, Violation};
use crate::subject::{Objects, Place, Subject, key_of};

/// What a plan makes up, and what a schema may lack.
const IGNORED: [&str; 6] =
    ["resourceVersion", "generation", "managedFields", "lastTransitionTime", "observedGeneration", "reason"];

pub(super) fn check(subject: &dyn Subject, objects: &Objects, place: &Place) -> Result<(), Violation> {
    let Some(operator) = subject.operator(place) else { return Ok(()) };
    let wiped = |(key, object): (&String, &Value)| {
        let mut wiped = object.clone();
        if let Some(status) = subject.remembered(key, object) {
            wiped["status"] = status;
        }
        wiped
    };
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": objects.iter().map(wiped).collect::<Vec<_>>()});
    let mut plan = Plan::new(operator);
    subject.serve(&mut plan, true);
    if !objects.is_empty() {
        let outcome = plan.apply(&list.to_string()).and_then(Plan::settle);
        outcome.map_err(|error| Violation(Invariant::Settles, format!("the oracle fails: {error}")))?;
    }
    let truth = Invariant::TrueAtRest;
    for expected in plan.ids().filter_map(|id| plan.object(id)) {
        let key = key_of(expected);
        let stored = objects.get(&key).unwrap_or(&Value::Null);
        let fault = difference(stored, expected, false);
        truth.holds(fault.is_none(), || format!("{key}{}", fault.unwrap_or_default()))?;
    }
    truth.holds(plan.ids().count() == objects.len(), || format!("there is more to remove:\n{plan}"))
}

/// The path of the first place where they differ, and how.
fn difference(stored: &Value, expected: &Value, is_condition: bool) -> Option<String> {
    match (stored, expected) {
        (Value::Object(left), Value::Object(right)) => {
            // Only a condition's reason can be missing for want of a place in the schema.
            let is_ignored = |name: &str| {
                IGNORED.contains(&name) && (name != "reason" || (is_condition && !left.contains_key(name)))
            };
            let mut names = left.keys().chain(right.keys().filter(|name| !left.contains_key(*name)));
            names.find_map(|name| {
                let fault = || difference(&stored[name], &expected[name], name == "conditions");
                Some(format!(".{name}{}", (!is_ignored(name)).then(fault)??))
            })
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            left.iter().enumerate().find_map(|(index, item)| {
                // The order of conditions is the server's.
                let same_type = right.iter().find(|other| is_condition && other["type"] == item["type"]);
                Some(format!(
                    "[{index}]{}",
                    difference(item, same_type.unwrap_or(&right[index]), is_condition)?
                ))
            })
        }
        _ => (stored != expected).then(|| format!(" is {stored}, but should be {expected}")),
    }
}
