//! Exact rules for the built-in kinds whose status takes arithmetic. The others are in the catalog.

use std::sync::LazyLock;

use serde_json::Value;

use super::{
    Readiness, State, Subject,
    conditions::{self, joined},
    pod,
};
use crate::{GroupKind, field::Shape};

const HPA_CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";

pub(super) static SHAPE: LazyLock<Shape> = LazyLock::new(|| {
    let spec = ["spec.replicas", "spec.paused", "spec.suspend", "spec.updateStrategy"];
    Shape::default().with(&spec).with(&["status", "metadata.annotations"])
});

pub(super) fn rule(kind: &GroupKind) -> Option<fn(&Subject<'_>) -> Readiness> {
    Some(match (kind.group(), kind.kind()) {
        ("", "Pod") => pod::judge,
        ("apps", "Deployment") => |subject| once_observed(subject, deployment),
        ("apps", "StatefulSet") => |subject| once_observed(subject, stateful_set),
        ("apps", "DaemonSet") => |subject| once_observed(subject, daemon_set),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            |subject| once_observed(subject, replica_set)
        }
        ("batch", "Job") => job,
        ("autoscaling", "HorizontalPodAutoscaler") => autoscaler,
        _ => return None,
    })
}

/// The counts of a workload mean nothing until its controller has seen the current spec.
fn once_observed(subject: &Subject<'_>, judge: fn(&Subject<'_>) -> Readiness) -> Readiness {
    let status = subject.status();
    let is_untouched = status.as_object().is_none_or(|fields| fields.values().all(|value| *value == 0));
    if is_untouched {
        return subject.unreported();
    }
    subject.outdated(status).unwrap_or_else(|| judge(subject))
}

fn count(subject: &Subject<'_>, field: &str) -> i64 {
    subject.status()[field].as_i64().unwrap_or(0)
}

fn replicas(subject: &Subject<'_>) -> i64 {
    subject.spec()["replicas"].as_i64().unwrap_or(1)
}

fn short(have: i64, wanted: i64, word: &str) -> Option<String> {
    (have < wanted).then(|| format!("{have} of {wanted} {word}"))
}

fn surplus(subject: &Subject<'_>) -> Option<String> {
    let extra = count(subject, "replicas").saturating_sub(replicas(subject));
    (extra > 0).then(|| format!("{extra} still to be removed"))
}

/// Progressing if something is `lacking`, with the reason why Pods cannot be made if there is one.
fn rollout(subject: &Subject<'_>, lacking: Option<String>, wanted: i64) -> Readiness {
    let refusal = conditions::raised(subject.status(), "ReplicaFailure").map(conditions::Condition::words);
    match lacking {
        Some(lacking) => State::Progressing.because(joined(&lacking, &refusal.unwrap_or_default())),
        None => State::Ready.because(format!("{wanted} of {wanted} available")),
    }
}

fn deployment(subject: &Subject<'_>) -> Readiness {
    let wanted = replicas(subject);
    let lacking = short(count(subject, "availableReplicas"), wanted, "available")
        .or_else(|| short(count(subject, "updatedReplicas"), wanted, "updated"))
        .or_else(|| surplus(subject));
    let rollout = rollout(subject, lacking, wanted);
    let overdue = conditions::find(subject.status(), "Progressing")
        .filter(|condition| condition.reason() == "ProgressDeadlineExceeded");
    match overdue {
        _ if rollout.state == State::Ready => rollout,
        _ if subject.spec()["paused"] == true => State::Suspended.because(joined("paused", &rollout.message)),
        Some(overdue) => State::Failed.because(joined(&rollout.message, &overdue.words())),
        None => rollout,
    }
}

fn updates_itself(subject: &Subject<'_>) -> bool {
    subject.spec()["updateStrategy"]["type"] != "OnDelete"
}

fn stateful_set(subject: &Subject<'_>) -> Readiness {
    let (status, wanted) = (subject.status(), replicas(subject));
    let partition = subject.spec()["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let is_updating = updates_itself(subject) && status["currentRevision"] != status["updateRevision"];
    let available = status["availableReplicas"].as_i64().unwrap_or(count(subject, "readyReplicas"));
    let to_update = if is_updating { wanted.saturating_sub(partition) } else { 0 };
    let lacking = short(available, wanted, "available")
        .or_else(|| short(count(subject, "updatedReplicas"), to_update, "updated"))
        .or_else(|| surplus(subject));
    rollout(subject, lacking, wanted)
}

fn daemon_set(subject: &Subject<'_>) -> Readiness {
    let wanted = count(subject, "desiredNumberScheduled");
    let to_update = if updates_itself(subject) { wanted } else { 0 };
    let lacking = short(count(subject, "numberAvailable"), wanted, "available")
        .or_else(|| short(count(subject, "updatedNumberScheduled"), to_update, "updated"));
    rollout(subject, lacking, wanted)
}

fn replica_set(subject: &Subject<'_>) -> Readiness {
    let wanted = replicas(subject);
    let lacking =
        short(count(subject, "availableReplicas"), wanted, "available").or_else(|| surplus(subject));
    rollout(subject, lacking, wanted)
}

fn job(subject: &Subject<'_>) -> Readiness {
    let raised = |name| conditions::raised(subject.status(), name);
    if let Some(failure) = raised("Failed").or_else(|| raised("FailureTarget")) {
        State::Failed.because(failure.words())
    } else if raised("Complete").is_some() {
        State::Ready.because("it has completed")
    } else if subject.spec()["suspend"] == true {
        State::Suspended.because("spec.suspend is set")
    } else if subject.has_status() {
        State::Progressing.because("it has not completed")
    } else {
        subject.unreported()
    }
}

fn autoscaler(subject: &Subject<'_>) -> Readiness {
    // `autoscaling/v1` has no field for conditions, and keeps them in an annotation.
    let annotated = subject.tree["metadata"]["annotations"][HPA_CONDITIONS]
        .as_str()
        .and_then(|json| serde_json::from_str::<Value>(json).ok())
        .map(|conditions| serde_json::json!({"conditions": conditions}));
    let status = annotated.as_ref().unwrap_or(subject.status());
    // Scaling is "disabled" while the target is scaled to zero on purpose.
    let fault = conditions::all(status).find(|condition| {
        matches!(condition.name(), "AbleToScale" | "ScalingActive")
            && condition.is_false()
            && condition.reason() != "ScalingDisabled"
    });
    subject.outdated(subject.status()).unwrap_or_else(|| match fault {
        Some(fault) => State::Progressing.because(fault.words()),
        None if conditions::raised(status, "AbleToScale").is_some() => State::Ready.because(""),
        None => subject.unreported(),
    })
}
