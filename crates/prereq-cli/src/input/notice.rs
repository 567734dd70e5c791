//! What there is to say about the reading of the input.

use std::fmt;

pub use prereq_core::check::Severity;
use prereq_core::manifest::{self, Location, Problem};

/// One thing that the user should know. It holds no Secret value, but may hold names from the input: escape it
/// for wherever it is shown. Show no source line with it, since nothing is known of what that line holds.
#[derive(Clone, Debug)]
pub struct Notice {
    /// Its sort.
    pub code: Code,
    /// How much it matters: an error if input could not be read, and a warning if a manifest may have gone unchecked.
    pub severity: Severity,
    /// What it is about.
    pub location: Location,
    /// What is the matter.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
}

/// The stable name of a sort of notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// A file or directory could not be read.
    Unreadable,
    /// A document is not valid, or is past a limit.
    Unparsable,
    /// A document lacks its `apiVersion`, `kind` or name.
    Incomplete,
    /// kubectl would drop a document that follows the end of another.
    DroppedDocument,
    /// SOPS has encrypted an object's kind or name.
    Encrypted,
    /// A Helm chart's templates are not rendered.
    HelmChart,
    /// No kustomization uses a file or a component.
    Unlisted,
    /// A remote base, a chart or a plugin of a kustomization was left out.
    NotRendered,
    /// A kustomization could not be rendered.
    RenderFailed,
    /// The path of a Flux Kustomization is not in this repository.
    NotFollowed,
}

impl Code {
    /// Every code.
    pub const ALL: &[Self] = &[
        Self::Unreadable,
        Self::Unparsable,
        Self::Incomplete,
        Self::DroppedDocument,
        Self::Encrypted,
        Self::HelmChart,
        Self::Unlisted,
        Self::NotRendered,
        Self::RenderFailed,
        Self::NotFollowed,
    ];

    /// The code as users see it, such as `helm-chart`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::Unparsable => "unparsable",
            Self::Incomplete => "incomplete",
            Self::DroppedDocument => "dropped-document",
            Self::Encrypted => "encrypted",
            Self::HelmChart => "helm-chart",
            Self::Unlisted => "unlisted",
            Self::NotRendered => "not-rendered",
            Self::RenderFailed => "render-failed",
            Self::NotFollowed => "not-followed",
        }
    }

    fn usual_severity(self) -> Severity {
        match self {
            Self::Unreadable | Self::Unparsable | Self::RenderFailed => Severity::Error,
            Self::Unlisted | Self::NotFollowed => Severity::Note,
            Self::Incomplete
            | Self::DroppedDocument
            | Self::Encrypted
            | Self::HelmChart
            | Self::NotRendered => Severity::Warning,
        }
    }
}

impl Notice {
    pub(super) fn new(code: Code, location: Location, message: impl Into<String>) -> Self {
        Self { code, severity: code.usual_severity(), location, message: message.into(), help: None }
    }

    pub(super) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl From<manifest::Error> for Notice {
    fn from(error: manifest::Error) -> Self {
        let code =
            if matches!(error.problem, Problem::Unreadable(_)) { Code::Unreadable } else { Code::Unparsable };
        Self::new(code, error.location, error.problem.to_string())
    }
}

/// `file:line:column: code: message`.
impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}", self.location, self.code.as_str(), self.message)
    }
}
