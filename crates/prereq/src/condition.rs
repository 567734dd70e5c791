//! Conditions, and the report from which a status is made.

use std::{borrow::Cow, collections::BTreeSet};

use prereq_core::{Cause, Code, Verdict};
use serde_json::{Value, json};

/// Messages are cut here, in bytes. It is the limit of an Event's note.
const MESSAGE_LIMIT: usize = 1024;

/// A type of status condition that needs are reported under.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub(crate) name: &'static str,
    reasons: Option<fn(&[Cause]) -> &'static str>,
    pub(crate) is_summed_up: bool,
    pub(crate) is_ordered: bool,
}

/// The summary that every resource gets. It copies the first of the reconciler's other conditions that is
/// false, or else unknown. When all are true it carries what was reported under it directly, and any failure
/// that was reported nowhere.
pub const READY: Condition = Condition::new("Ready");

impl Condition {
    /// A condition whose reason is its own name when true, and otherwise the code of its worst cause, such
    /// as `NotFound`.
    pub const fn new(name: &'static str) -> Self {
        Self { name, reasons: None, is_summed_up: true, is_ordered: false }
    }

    /// Chooses the reason from the causes, which are in the order they were named, and empty when it is true.
    #[must_use]
    pub const fn reasons(self, reasons: fn(&[Cause]) -> &'static str) -> Self {
        Self { reasons: Some(reasons), ..self }
    }

    /// Leaves it out of the summary: the resource can be ready while this is false, even for an output that
    /// is reported under it and cannot be written.
    #[must_use]
    pub const fn informational(self) -> Self {
        Self { is_summed_up: false, ..self }
    }

    /// Lets the first cause that was named decide, in place of the worst, and keeps notes and causes in the
    /// order they were named. It suits an API whose reasons have a precedence.
    #[must_use]
    pub const fn in_order(self) -> Self {
        Self { is_ordered: true, ..self }
    }

    /// The condition as it is stored, which is all that is known of it after a restart.
    pub(crate) fn recall(self, stored: &Value) -> Option<Judged> {
        let text = |member: &str| stored[member].as_str().map(str::to_owned);
        let verdict = match stored["status"].as_str()? {
            "True" => Verdict::Met,
            "False" => Verdict::Unmet,
            _ => Verdict::Unknown,
        };
        let reason = text("reason").map_or(self.name.into(), Cow::Owned);
        Some(Judged { verdict, reason, message: text("message")?, ..self.judge(Vec::new(), Vec::new()) })
    }

    pub(crate) fn judge(self, mut causes: Vec<Cause>, notes: Vec<String>) -> Judged {
        let deciding = if self.is_ordered { causes.len().min(1) } else { causes.len() };
        let verdict = Verdict::of(&causes[..deciding]);
        let worst = causes.iter().find(|cause| cause.code.verdict() == verdict);
        let default = worst.map_or(self.name, |cause| cause.code.reason());
        let reason = self.reasons.map_or(default, |reasons| reasons(&causes));
        let worst = worst.map(ToString::to_string);
        causes.sort_by_cached_key(ToString::to_string);
        causes.dedup();

        let mut lines = notes;
        lines.extend(causes.iter().map(ToString::to_string));
        if lines.iter().map(|line| line.len() + "; ".len()).sum::<usize>() > MESSAGE_LIMIT {
            // The cut must spare the cause that gave the reason.
            lines.splice(..0, worst);
        }
        let mut seen = BTreeSet::new();
        lines.retain(|line| seen.insert(line.clone()));
        let mut message = if lines.is_empty() { "OK".to_owned() } else { lines.join("; ") };
        if message.len() > MESSAGE_LIMIT {
            message.truncate(message.floor_char_boundary(MESSAGE_LIMIT - "...".len()));
            message.push_str("...");
        }
        Judged {
            name: self.name,
            verdict,
            reason: reason.into(),
            message,
            causes,
            is_summed_up: self.is_summed_up,
        }
    }
}

/// A condition with its verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Judged {
    /// The condition's type.
    pub name: &'static str,
    /// The worst verdict among the causes, unless the condition is [in order](Condition::in_order).
    pub verdict: Verdict,
    /// One word in upper camel case.
    pub reason: Cow<'static, str>,
    /// The notes and every cause, sorted, and cut at 1,024 bytes.
    pub message: String,
    /// Every cause, sorted. A task's is left out while the stored condition stands in for its first answer.
    pub causes: Vec<Cause>,
    is_summed_up: bool,
}

impl Judged {
    /// `True`, `False` or `Unknown`.
    pub fn status(&self) -> &'static str {
        match self.verdict {
            Verdict::Met => "True",
            Verdict::Unknown => "Unknown",
            Verdict::Unmet | Verdict::Invalid => "False",
        }
    }

    /// The code of the worst cause.
    pub(crate) fn code(&self) -> Option<Code> {
        self.causes.iter().map(|cause| cause.code).find(|code| code.verdict() == self.verdict)
    }

    /// Some task has yet to answer.
    pub(crate) fn is_pending(&self) -> bool {
        self.causes.iter().any(|cause| cause.code == Code::Pending)
    }

    /// `stored`, if it may stand in for this until the tasks have answered: it already names all else that is
    /// amiss.
    pub(crate) fn defer_to(&self, stored: Self) -> Option<Self> {
        let causes: Vec<Cause> = self.causes.iter().filter(|it| it.code != Code::Pending).cloned().collect();
        let is_named = |cause: &Cause| stored.message.contains(&cause.to_string());
        (self.is_pending() && causes.iter().all(is_named)).then_some(Self { causes, ..stored })
    }
}

/// What one run of a reconciler found, as given to [`Reconciler::status`](crate::Reconciler::status).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The declared conditions that the run reached, in declared order.
    pub conditions: Vec<Judged>,
    /// The summary.
    pub ready: Judged,
    /// The generation that was reconciled.
    pub generation: Option<i64>,
    /// The status as it is stored now; null if there is none.
    pub stored: Value,
}

impl Report {
    pub(crate) fn new(conditions: Vec<Judged>, own: &Judged, generation: Option<i64>, stored: Value) -> Self {
        let all = || conditions.iter().filter(|judged| judged.is_summed_up).chain([own]);
        let first = |status| all().find(|judged| judged.status() == status);
        let ready = Judged { name: own.name, ..first("False").or(first("Unknown")).unwrap_or(own).clone() };
        Self { conditions, ready, generation, stored }
    }

    /// The standard `status.conditions`. The engine adds `lastTransitionTime`, and leaves out `reason` and
    /// `observedGeneration` where the schema lacks them.
    pub fn standard_conditions(&self) -> Value {
        let condition = |judged: &Judged| {
            json!({
                "type": judged.name,
                "status": judged.status(),
                "reason": judged.reason,
                "message": judged.message,
                "observedGeneration": self.generation,
            })
        };
        self.conditions.iter().chain([&self.ready]).map(condition).collect()
    }
}

#[cfg(test)]
mod tests {
    use prereq_core::Code;

    use super::*;

    #[test]
    fn the_first_cause_decides_a_condition_that_is_in_order() {
        let causes = vec![Cause::new(Code::Forbidden, "b"), Cause::new(Code::NotFound, "a")];
        let judged = READY.in_order().judge(causes, vec!["b".to_owned(), "note".to_owned()]);
        assert_eq!(
            (judged.status(), &*judged.reason, &*judged.message),
            ("Unknown", "Forbidden", "b; note; a")
        );
    }

    #[test]
    fn messages_are_sorted_without_repeats_and_capped() {
        let cause = |code, message: &str| Cause::new(code, message);
        let causes =
            vec![cause(Code::Forbidden, "b"), cause(Code::NotFound, "a"), cause(Code::Forbidden, "b")];
        let judged = READY.judge(causes, Vec::new());
        assert_eq!((judged.status(), &*judged.reason, &*judged.message), ("False", "NotFound", "a; b"));

        let long = READY.judge(vec![cause(Code::NotFound, &"é".repeat(5000))], Vec::new()).message;
        assert!(long.len() <= MESSAGE_LIMIT && long.ends_with("é..."));
        let causes = vec![cause(Code::NotFound, &"a".repeat(5000)), cause(Code::Invalid, "z")];
        assert!(READY.judge(causes, Vec::new()).message.starts_with("z; aaa"));
    }
}
