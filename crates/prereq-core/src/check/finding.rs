//! What a check has to say.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Code, Duplicate, Id, suggest::Suggestion};

/// How much a finding matters. Later variants are worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// Harmless, or normally the business of another install.
    Note,
    /// Something works less well, could not be verified, or may be supplied by something opaque.
    Warning,
    /// Something cannot work, and nothing in view could supply what it lacks.
    Error,
}

impl Severity {
    /// `note`, `warning` or `error`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// One fault of one field of one object. It holds names from the input, and no Secret value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Its sort.
    pub code: Code,
    /// How much it matters.
    pub severity: Severity,
    /// The object that suffers.
    pub object: Id,
    /// Its index among the objects or definitions that were checked, of which several may have one id.
    pub position: usize,
    /// The field at fault.
    pub field: String,
    /// The object that is needed, if the need names one.
    pub target: Option<Id>,
    /// The key, port, listener or selector that is asked for.
    pub detail: Option<SmolStr>,
    /// What is the matter, in the same words for all who need the same thing.
    pub message: String,
    /// What it means for the object, in words that follow its name: `cannot start without it`.
    pub consequence: SmolStr,
    /// What to do. It may tell of other objects, their keys and their ports.
    pub help: Option<String>,
    /// The object that `help` suggests, if it does.
    pub suggestion: Option<Suggestion>,
}

impl Finding {
    /// One with no target, consequence or help, about the first object.
    pub fn new(code: Code, severity: Severity, object: &Id, field: &str, message: String) -> Self {
        Self {
            code,
            severity,
            object: object.clone(),
            position: 0,
            field: field.into(),
            target: None,
            detail: None,
            message,
            consequence: SmolStr::default(),
            help: None,
            suggestion: None,
        }
    }

    pub(super) fn duplicate(Duplicate { id, manifests, is_conflict }: &Duplicate) -> Self {
        let times = if manifests.len() == 2 { "twice".into() } else { format!("{} times", manifests.len()) };
        let (severity, how, consequence) = if *is_conflict {
            (Severity::Error, "with different content", "takes whichever definition is applied last")
        } else {
            (Severity::Note, "with the same content", "is the same whichever is applied last")
        };
        Self {
            target: Some(id.clone()),
            consequence: SmolStr::new_static(consequence),
            ..Self::new(
                Code::Duplicate,
                severity,
                id,
                "metadata.name",
                format!("{id} is defined {times}, {how}"),
            )
        }
    }

    /// Whether it says that something is not there, which more input could change.
    pub fn is_absence(&self) -> bool {
        matches!(self.code, Code::NotFound | Code::NoMatch | Code::KindNotInstalled | Code::NotPermitted)
    }
}

/// The outcome of a check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// What is wrong.
    pub findings: Vec<Finding>,
    /// What would be findings, if their targets were not declared external.
    pub external: Vec<Finding>,
    /// The number of findings that an [`IGNORE`](super::IGNORE) annotation silences.
    pub ignored: usize,
}

impl Report {
    pub(super) fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.external.extend(other.external);
        self.ignored += other.ignored;
    }
}
