//! Readiness as a rule file states it.

use std::sync::OnceLock;

use serde::Deserialize;

use super::{Readiness, State, Subject, conditions, generic};
use crate::{
    GroupKind, Object,
    catalog::format::{KindName, Many},
    field::{Path, Place, Shape, Template, Test, all_hold},
};

/// When a kind is ready. Whatever it leaves open is decided by the generic rule.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Readiness"))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rule {
    /// Whether a controller writes status for this kind.
    pub(crate) status: Option<Reporting>,
    /// Tried in order; the first whose tests hold gives the state.
    states: Vec<Clause>,
    /// Errors that status lists. The first entry that matches an error says whether it can pass.
    errors: Vec<ErrorRule>,
    #[serde(skip)]
    shape: OnceLock<Shape>,
}

/// Whether a controller writes status for a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reporting {
    /// An object with no status is pending.
    Always,
    /// An object with no status is ready.
    Sometimes,
    /// An object is ready once it exists.
    Never,
}

/// A state, and when an object is in it.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Clause {
    state: State,
    /// Tests that must all hold. Paths start at the object.
    #[serde(default)]
    when: Many<Test>,
    /// The first of these whose fields are all set; otherwise `reason` and `message` beside the first tested field.
    #[serde(default)]
    message: Many<Template>,
}

/// A sort of error in status.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ErrorRule {
    /// The `reason` field of each error.
    path: Path,
    /// Tests that must all hold.
    #[serde(default)]
    when: Many<Test>,
    /// The kinds whose arrival or repair can clear the error. With none, the object has failed.
    #[serde(default)]
    passes_with: Many<KindName>,
    /// Whether it waits for an object of those kinds to refer to this one, and not for one that this one refers to.
    #[serde(default)]
    referrer: bool,
}

/// One error that an object's controller reports for its current generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatusError {
    /// The controller's reason.
    pub reason: String,
    /// Its type, reason and message as one statement.
    pub message: String,
    /// The kinds whose arrival or repair can clear it. With none, it never passes by itself.
    pub passes_with: Vec<GroupKind>,
    /// Whether it waits for an object of those kinds to refer to this one.
    pub awaits_referrer: bool,
}

impl Rule {
    /// Whether the rule says more than whether there is a status.
    pub(crate) fn has_clauses(&self) -> bool {
        !(self.states.is_empty() && self.errors.is_empty())
    }

    /// Every path that the rule reads, from the root.
    pub(crate) fn paths(&self) -> Vec<Path> {
        let states = self.states.iter().flat_map(|clause| {
            clause.when.iter().flat_map(Test::paths).chain(clause.message.iter().flat_map(Template::paths))
        });
        let errors = self.errors.iter().flat_map(|error| {
            let tested = error.when.iter().flat_map(Test::paths).map(|path| path.beside(&error.path));
            tested.chain([error.path.clone()])
        });
        states.cloned().chain(errors).collect()
    }

    pub(super) fn shape(&self) -> &Shape {
        self.shape.get_or_init(|| Shape::of(&self.paths()).with(generic::FIELDS))
    }

    pub(super) fn judge(&self, subject: &Subject<'_>) -> Option<Readiness> {
        let root = Place::root(&subject.tree);
        // A clause that waits for something must not hide that nothing was reported at all.
        let applies = |clause: &&Clause| {
            (subject.has_status() || clause.state != State::Progressing) && all_hold(&clause.when, &root)
        };
        if let Some(clause) = self.states.iter().find(applies) {
            return Some(clause.verdict(subject, &root));
        }
        let errors = self.current_errors(subject);
        let is_final = errors.iter().any(|error| error.passes_with.is_empty());
        let messages: Vec<_> = errors.into_iter().map(|error| error.message).collect();
        let state = if is_final { State::Failed } else { State::Progressing };
        (!messages.is_empty()).then(|| state.because(messages.join("; ")))
    }

    /// The errors in the status of `object`.
    pub(crate) fn errors(&self, object: &Object) -> Vec<StatusError> {
        if self.errors.is_empty() {
            Vec::new()
        } else {
            self.current_errors(&Subject::read(object, self.shape()))
        }
    }

    fn current_errors(&self, subject: &Subject<'_>) -> Vec<StatusError> {
        let mut errors = std::collections::BTreeMap::new();
        for rule in &self.errors {
            Place::root(&subject.tree).each(&rule.path, &mut |place| {
                let error = place.holder();
                let reports = [error.value, error.holder().value, subject.status()];
                if !all_hold(&rule.when, place)
                    || reports.iter().any(|report| subject.outdated(report).is_some())
                {
                    return;
                }
                let name = error.value["type"].as_str().unwrap_or("Error");
                let words = conditions::words(error.value);
                errors.entry(place.field()).or_insert_with(|| StatusError {
                    reason: place.value.as_str().unwrap_or_default().to_owned(),
                    // `Ready: DoesNotExist` would read as its opposite.
                    message: if name == "Ready" { words } else { conditions::joined(name, &words) },
                    passes_with: rule.passes_with.iter().filter_map(KindName::kind).cloned().collect(),
                    awaits_referrer: rule.referrer,
                });
            });
        }
        errors.into_values().collect()
    }
}

impl Clause {
    fn verdict(&self, subject: &Subject<'_>, root: &Place<'_, '_>) -> Readiness {
        let mut report = None;
        if let Some(test) = self.when.first() {
            root.each(&test.path, &mut |place| report = report.or(Some(place.holder().value)));
        }
        // The controller of a suspended object may never look at its current spec.
        let outdated = subject.outdated(subject.status()).or_else(|| subject.outdated(report?));
        outdated.filter(|_| self.state != State::Suspended).unwrap_or_else(|| {
            let message = self.message.iter().find_map(|template| template.fill(root));
            self.state.because(message.or_else(|| report.map(conditions::words)).unwrap_or_default())
        })
    }
}
