//! Whether an object is ready, read from its own status.

use serde::Serialize;

use crate::{Cause, Code, Id, Object};

/// Where an object stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It works.
    Ready,
    /// It does not work yet.
    Progressing,
    /// It is being deleted.
    Terminating,
}

/// A state, and the object's own words for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Readiness {
    /// Where the object stands.
    pub state: State,
    /// What its status says about that; may be empty.
    pub message: String,
}

impl Readiness {
    /// Why the object named `id` is not ready, unless it is.
    pub fn cause(&self, id: &Id) -> Option<Cause> {
        let separator = if self.message.is_empty() { "" } else { ": " };
        let predicate = format_args!("is not ready{separator}{}", self.message);
        (self.state != State::Ready).then(|| Cause::about(Code::NotReady, id, predicate))
    }
}

/// Reads an object's readiness.
pub fn assess(object: &Object) -> Readiness {
    let readiness = |state, message: &str| Readiness { state, message: message.to_owned() };
    if object.is_terminating() {
        return readiness(State::Terminating, "it is being deleted");
    }
    let status = object.status();
    let conditions = status["conditions"].as_array().map_or(&[][..], Vec::as_slice);
    let Some(ready) = conditions.iter().find(|condition| condition["type"] == "Ready") else {
        return readiness(State::Progressing, "it has no status yet");
    };
    let observed = ready["observedGeneration"].as_i64().or(status["observedGeneration"].as_i64());
    if observed.zip(object.generation()).is_some_and(|(observed, current)| observed < current) {
        return readiness(State::Progressing, "its status is for an older generation");
    }
    let state = if ready["status"] == "True" { State::Ready } else { State::Progressing };
    readiness(state, ready["message"].as_str().unwrap_or_default())
}
