//! An App's status, which has no conditions: one word, and a reason that lists every cause.

use prereq::{Cause, Code, Cx, Output, READY, Report};
use serde_json::{Value, json};

use crate::api::{AppRelease, AppStatus, Chart, ChartStatus};

pub const IN_CLUSTER: &str = "spec.kubeConfig.inCluster";

/// The status of an App that is held. What was last installed stays in it.
pub fn of(report: &Report) -> Value {
    let mut status: AppStatus = serde_json::from_value(report.stored.clone()).unwrap_or_default();
    if let Some((_, word)) = report.ready.causes.iter().map(row).min() {
        word.clone_into(&mut status.release.status);
        status.release.reason = Some(report.ready.message.clone());
    }
    json!(status)
}

/// Puts the Chart's status in place of that, once it has one.
pub fn copy(cx: &Cx, chart: &Output<Chart>) {
    let status = chart.passes(|chart| chart.status.ok_or("has no status yet".to_owned()));
    // Not a gate: while closed, that would keep values that the Chart no longer names.
    cx.report(READY, status.clone().and_then(|_| chart.ready()));
    cx.set_status("version", status.clone().map(|status| status.version));
    cx.set_status("appVersion", status.clone().map(|status| status.app_version));
    let release = status.map(|ChartStatus { release, reason, .. }| AppRelease {
        status: release.status,
        reason,
        last_deployed: release.last_deployed,
    });
    cx.set_status("release", release);
}

/// The word for a cause, with its rank. The lowest rank among the causes sets the status.
fn row(cause: &Cause) -> (u8, &'static str) {
    match (cause.code, cause.target.as_ref().map_or("", |target| target.kind().kind())) {
        (Code::Invalid, _) if cause.field.as_deref() == Some(IN_CLUSTER) => (1, "unsupported"),
        (Code::Invalid, _) => (0, "invalid"),
        (Code::Conflict, _) => (2, "conflict"),
        (Code::Unsatisfied, "Catalog") => {
            let merges = cause.causes.iter().filter(|deeper| deeper.code == Code::Unsatisfied);
            merges.map(row).min().unwrap_or((3, "resource-not-found"))
        }
        (Code::Unsatisfied, "ConfigMap") => (4, "configmap-merge-failed"),
        (Code::Unsatisfied, "Secret") => (5, "secret-merge-failed"),
        (Code::NotFound | Code::NotReady, "App") | (Code::Cycle, _) => (6, "waiting-for-dependency"),
        (Code::NotFound | Code::KindNotInstalled, _) => (3, "resource-not-found"),
        (Code::Unsatisfied, "Chart") => (8, "pending-install"),
        // Such as `forbidden` or `write-failed`, which must not pass for an absence.
        (code, _) => (7, code.as_str()),
    }
}
