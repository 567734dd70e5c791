//! The rule for kinds that nobody has described: the conventions that controllers share.

use serde_json::Value;

use super::{
    Readiness, Reporting, State, Subject,
    conditions::{self, Condition, joined},
};
use crate::field::items;

/// The fields that this rule reads.
pub(super) const FIELDS: &[&str] =
    &["status", "spec.suspend", "spec.suspended", "spec.paused", "spec.replicas", "spec.parentRefs"];

/// Endings of condition types that are true when something is wrong or unfinished.
const TROUBLE: &[&str] = &[
    "NotReady",
    "PartiallyReady",
    "Unavailable",
    "Unhealthy",
    "Degraded",
    "Failed",
    "Failure",
    "Failing",
    "Error",
    "Errors",
    "ErrorOccurred",
    "Invalid",
    "Denied",
    "Conflicted",
    "Reconciling",
    "Progressing",
    "Pending",
];

/// Endings of condition types that are true when all is well.
const HEALTH: &[&str] = &[
    "Ready",
    "Available",
    "Healthy",
    "Accepted",
    "Admitted",
    "Programmed",
    "ResolvedRefs",
    "Resolved",
    "Synced",
    "Reconciled",
    "Established",
    "Valid",
    "Deployed",
    "Configured",
    "Installed",
    "Provisioned",
    "Initialized",
    "Succeeded",
    "Successful",
    "Success",
    "Complete",
    "Completed",
    "UpToDate",
    "Applied",
    "Enforced",
    "Bound",
];

const PHASE_FIELDS: &[&str] = &["phase", "state", "status", "currentStatus", "health"];

const GOOD_PHASES: &[&str] = &[
    "ready",
    "healthy",
    "running",
    "active",
    "available",
    "bound",
    "succeeded",
    "successful",
    "success",
    "complete",
    "completed",
    "deployed",
    "provisioned",
    "established",
    "valid",
    "synced",
    "installed",
    "created",
    "applied",
    "online",
    "ok",
    "green",
    "done",
    "finished",
    "enabled",
    "reconciled",
];

/// Words for trouble. Those for work in progress end in "ing", and need no list.
const BAD_PHASES: &[&str] = &[
    "error",
    "fail",
    "degraded",
    "invalid",
    "unhealthy",
    "unavailable",
    "unready",
    "inprogress",
    "lost",
    "offline",
    "aborted",
    "rejected",
    "orphaned",
];

pub(super) fn judge(subject: &Subject<'_>, reporting: Option<Reporting>) -> Readiness {
    let status = subject.status();
    if let Some(suspended) = suspension(subject) {
        return suspended;
    }
    if !subject.has_status() {
        return match reporting {
            Some(Reporting::Never | Reporting::Sometimes) => State::Ready.because(""),
            None if subject.is_stored() => State::Unknown.because("it has no status"),
            _ => subject.unreported(),
        };
    }
    if let Some(verdict) = subject.outdated(status).or_else(|| failure(subject)) {
        return verdict;
    }
    if let Some(ready) = conditions::find(status, "Ready") {
        return by_ready_condition(subject, ready);
    }
    let phase = phase(status);
    let objection = objection(subject, status)
        .or_else(|| nested_objection(subject))
        .or_else(|| phase.clone().filter(|phase| !matches!(phase.state, State::Ready | State::Unknown)))
        .or_else(|| shortfall(subject));
    if let Some(objection) = objection {
        return objection;
    }
    let mut healthy = conditions::all(status).filter(|condition| is_health(condition.name()));
    match (healthy.next(), phase) {
        (Some(condition), _) => State::Ready.because(conditions::words(condition.0)),
        (None, Some(phase)) => phase,
        (None, None) if is_blank(status) && reporting != Some(Reporting::Sometimes) => subject.unreported(),
        (None, None) => State::Ready.because(""),
    }
}

fn suspension(subject: &Subject<'_>) -> Option<Readiness> {
    let flag = ["suspend", "suspended", "paused"].into_iter().find(|flag| subject.spec()[flag] == true);
    let raised =
        || ["Paused", "Suspended"].into_iter().find_map(|name| conditions::raised(subject.status(), name));
    let message =
        flag.map(|flag| format!("spec.{flag} is set")).or_else(|| raised().map(Condition::words))?;
    Some(State::Suspended.because(message))
}

/// The conditions by which controllers say that they have given up.
fn failure(subject: &Subject<'_>) -> Option<Readiness> {
    let is_ready = conditions::raised(subject.status(), "Ready").is_some();
    let is_final = |condition: &Condition<'_>| match condition.name() {
        "Stalled" | "InvalidSpec" => condition.is_true(),
        "Failed" => condition.is_true() && !is_ready,
        "Succeeded" => condition.is_false() && conditions::find(subject.status(), "Ready").is_none(),
        "Progressing" => condition.is_false() && condition.reason() == "ProgressDeadlineExceeded",
        _ => false,
    };
    let condition = conditions::all(subject.status()).find(is_final)?;
    Some(subject.outdated(condition.0).unwrap_or_else(|| State::Failed.because(condition.words())))
}

/// `Ready` sums up the other conditions, so only those that qualify it by convention count beside it.
fn by_ready_condition(subject: &Subject<'_>, ready: Condition<'_>) -> Readiness {
    let qualifier =
        ["Reconciling", "Degraded"].into_iter().find_map(|name| conditions::raised(subject.status(), name));
    subject.outdated(ready.0).unwrap_or_else(|| match qualifier {
        _ if !ready.is_true() => State::Progressing.because(ready.words()),
        Some(qualifier) => State::Progressing.because(qualifier.words()),
        None => State::Ready.because(conditions::words(ready.0)),
    })
}

fn is_trouble(name: &str) -> bool {
    let is_denial = name.strip_prefix("No").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    !is_denial && TROUBLE.iter().any(|ending| name.ends_with(ending))
}

fn is_health(name: &str) -> bool {
    !is_trouble(name) && !name.contains("Not") && HEALTH.iter().any(|ending| name.ends_with(ending))
}

/// The first condition of `holder` that speaks against readiness.
fn objection(subject: &Subject<'_>, holder: &Value) -> Option<Readiness> {
    let objects = |condition: &Condition<'_>| match condition.name() {
        // Deployments, and the kinds modelled on them, leave this true after a rollout.
        "Progressing" if condition.reason().ends_with("Available") => false,
        name if is_trouble(name) => condition.is_true(),
        name => is_health(name) && !condition.is_true(),
    };
    let all = conditions::all(holder);
    let outdated =
        all.clone().filter(|condition| is_health(condition.name())).find_map(|c| subject.outdated(c.0));
    outdated
        .or_else(|| all.clone().find(objects).map(|condition| State::Progressing.because(condition.words())))
}

/// Conditions kept per parent, listener or the like.
fn nested_objection(subject: &Subject<'_>) -> Option<Readiness> {
    let lists = subject.status().as_object()?.values().flat_map(items);
    let (left, entries): (Vec<_>, Vec<_>) = lists
        .filter(|entry| entry["conditions"].is_array())
        .partition(|entry| is_left_behind(subject, entry));
    let judged = if entries.is_empty() { left } else { entries };
    judged.into_iter().find_map(|entry| {
        let silent = conditions::all(entry).next().is_none().then(|| subject.unreported());
        let mut objection = silent.or_else(|| objection(subject, entry))?;
        let names = [&entry["name"], &entry["parentRef"]["name"], &entry["ancestorRef"]["name"]];
        if let Some(name) = names.into_iter().find_map(Value::as_str) {
            objection.message = joined(name, &objection.message);
        }
        Some(objection)
    })
}

/// Nobody has to clear the entry of a parent that the spec no longer names.
fn is_left_behind(subject: &Subject<'_>, entry: &Value) -> bool {
    let parent = &entry["parentRef"];
    let is_same = |named: &Value| ["name", "sectionName"].into_iter().all(|key| named[key] == parent[key]);
    parent.is_object()
        && conditions::all(entry).any(|condition| subject.outdated(condition.0).is_some())
        && !items(&subject.spec()["parentRefs"]).iter().any(is_same)
}

fn phase(status: &Value) -> Option<Readiness> {
    let phase =
        PHASE_FIELDS.iter().find_map(|field| status[field].as_str().filter(|word| !word.is_empty()))?;
    let word: String =
        phase.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    let state = match word.as_str() {
        "failed" => State::Failed,
        "paused" | "suspended" | "hibernated" | "stopped" => State::Suspended,
        // What has a start time runs to an end, and is not there yet.
        "running" if ["startedAt", "runningSince"].iter().any(|field| status[field].is_string()) => {
            State::Progressing
        }
        word if GOOD_PHASES.contains(&word) => State::Ready,
        word if word.starts_with("not")
            || word.contains("ing")
            || BAD_PHASES.iter().any(|bad| word.contains(bad)) =>
        {
            State::Progressing
        }
        _ => State::Unknown,
    };
    Some(state.because(joined(phase, &conditions::words(status))))
}

/// A `ready` flag that is off, or replica counts that fall short.
fn shortfall(subject: &Subject<'_>) -> Option<Readiness> {
    let status = subject.status();
    if status["ready"] == false {
        return Some(State::Progressing.because(joined("status.ready is false", &conditions::words(status))));
    }
    let wanted = subject.spec()["replicas"].as_i64().or(status["replicas"].as_i64())?;
    let short = |(field, word): (&str, &str)| {
        let count = status[field].as_i64().filter(|count| *count < wanted)?;
        Some(State::Progressing.because(format!("{count} of {wanted} {word}")))
    };
    [("updatedReplicas", "updated"), ("availableReplicas", "available"), ("readyReplicas", "ready")]
        .into_iter()
        .find_map(short)
}

/// Whether a status holds nothing but empty values, as a typed client writes before any controller has.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(is_blank),
        _ => false,
    }
}
