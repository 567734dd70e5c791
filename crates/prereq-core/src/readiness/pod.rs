//! The exact rule for Pods.

use serde_json::Value;

use super::{
    Readiness, State, Subject,
    conditions::{self, Condition, joined, words},
};
use crate::field::items;

pub(super) fn judge(subject: &Subject<'_>) -> Readiness {
    let status = subject.status();
    match status["phase"].as_str() {
        Some("Succeeded") => return State::Ready.because("it has completed"),
        Some("Failed") => {
            return State::Failed.because(container_trouble(status).unwrap_or_else(|| words(status)));
        }
        Some("Unknown") => return State::Unknown.because(words(status)),
        _ if !subject.has_status() => return subject.unreported(),
        _ => {}
    }
    if conditions::raised(status, "Ready").is_some() {
        return State::Ready.because("");
    }
    let unmet = |name| conditions::find(status, name).filter(|condition| !condition.is_true());
    let message = container_trouble(status).or_else(|| {
        ["PodScheduled", "Initialized", "Ready"].into_iter().find_map(unmet).map(Condition::words)
    });
    State::Progressing
        .because(message.unwrap_or_else(|| status["phase"].as_str().unwrap_or_default().to_owned()))
}

fn container_trouble(status: &Value) -> Option<String> {
    let containers =
        items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    containers.into_iter().find_map(|container| {
        let exit = |state: &Value| {
            let code = state["terminated"]["exitCode"].as_i64().filter(|code| *code != 0)?;
            Some(joined(
                &format!("exit code {code}"),
                state["terminated"]["reason"].as_str().unwrap_or_default(),
            ))
        };
        let waiting = &container["state"]["waiting"];
        let trouble = match waiting["reason"].as_str() {
            None | Some("PodInitializing") => exit(&container["state"])?,
            // Its own message counts the back-off, and so changes all the time.
            Some(reason @ "CrashLoopBackOff") => {
                joined(reason, &exit(&container["lastState"]).unwrap_or_default())
            }
            Some(_) => words(waiting),
        };
        Some(format!("container {}: {trouble}", container["name"].as_str().unwrap_or_default()))
    })
}
