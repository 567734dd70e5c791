//! Whether an object is ready, read from its own status.
//!
//! Built-in kinds have exact rules in code. Other kinds follow their catalog rule as far as it goes, and then
//! the conventions that most controllers share.

mod builtin;
mod claim;
mod conditions;
mod generic;
mod pod;
mod rule;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::rule::StatusError;
pub(crate) use self::{
    claim::awaits_first_consumer,
    rule::{Reporting, Rule},
};
use crate::{Catalog, Cause, Code, GroupKind, Id, Object, field::Shape};

/// Where an object stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It works.
    Ready,
    /// It does not work yet, and may without being changed.
    Progressing,
    /// It is at rest on purpose: paused, or waiting for its first consumer.
    Suspended,
    /// It will not work unless it is changed. `Ready=False` alone is not that.
    Failed,
    /// It is being deleted.
    Terminating,
    /// Its status does not tell.
    Unknown,
    /// It is a bare manifest of a kind that reports status.
    NotApplied,
}

impl State {
    /// The state as users see it, such as `not-applied`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Progressing => "progressing",
            Self::Suspended => "suspended",
            Self::Failed => "failed",
            Self::Terminating => "terminating",
            Self::Unknown => "unknown",
            Self::NotApplied => "not-applied",
        }
    }

    fn because(self, message: impl Into<String>) -> Readiness {
        Readiness { state: self, message: message.into() }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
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
        let (code, predicate) = match self.state {
            State::Ready => return None,
            State::Failed => (Code::Failed, "has failed"),
            _ => (Code::NotReady, "is not ready"),
        };
        let separator = if self.message.is_empty() { "" } else { ": " };
        Some(Cause::about(code, id, format_args!("{predicate}{separator}{}", self.message)))
    }
}

/// Reads an object's readiness by the built-in catalog; [`Catalog::assess`] does it by any other.
pub fn assess(object: &Object) -> Readiness {
    Catalog::builtin().assess(object)
}

/// Reads an object's readiness by `rule`. `reporting` says what a missing status means, if that is known.
pub(crate) fn assess_by(object: &Object, rule: &Rule, reporting: Option<Reporting>) -> Readiness {
    if object.is_terminating() {
        return State::Terminating.because("it is being deleted");
    }
    if reporting == Some(Reporting::Never) {
        return State::Ready.because("");
    }
    if let Some(exact) = builtin::rule(object.id().kind()).filter(|_| !rule.has_clauses()) {
        return exact(&Subject::read(object, &builtin::SHAPE));
    }
    let subject = Subject::read(object, rule.shape());
    rule.judge(&subject).unwrap_or_else(|| generic::judge(&subject, reporting))
}

/// How [`assess_by`] decides, in a few words.
pub(crate) fn method(kind: &GroupKind, rule: &Rule, reporting: Option<Reporting>) -> &'static str {
    match reporting {
        Some(Reporting::Never) => "once it exists",
        _ if rule.has_clauses() || builtin::rule(kind).is_some() => "by its own rule",
        Some(Reporting::Sometimes) => "by convention, if it has a status",
        _ => "by convention",
    }
}

/// An object, and the parts of it that its rule reads.
struct Subject<'a> {
    object: &'a Object,
    tree: Value,
}

impl<'a> Subject<'a> {
    fn read(object: &'a Object, shape: &Shape) -> Self {
        Self { object, tree: shape.read(object.json()) }
    }

    fn spec(&self) -> &Value {
        &self.tree["spec"]
    }

    fn status(&self) -> &Value {
        &self.tree["status"]
    }

    /// Generated manifests often carry an empty status, which no controller wrote.
    fn has_status(&self) -> bool {
        self.status().as_object().is_some_and(|status| !status.is_empty())
            && (self.is_stored() || !generic::is_blank(self.status()))
    }

    fn is_stored(&self) -> bool {
        !(self.object.uid().is_empty() && self.object.resource_version().is_empty())
    }

    /// The answer while no controller has written what the rule looks for.
    fn unreported(&self) -> Readiness {
        if self.is_stored() {
            State::Progressing.because("it has no status yet")
        } else {
            State::NotApplied.because("it has not been applied")
        }
    }

    /// The answer if `report`, a status or a condition, was written for an earlier spec.
    fn outdated(&self, report: &Value) -> Option<Readiness> {
        let observed = &report["observedGeneration"];
        let observed = observed.as_i64().or_else(|| observed.as_str()?.parse().ok())?;
        (observed < self.object.generation()?)
            .then(|| State::Progressing.because("its status is for an older generation"))
    }
}
