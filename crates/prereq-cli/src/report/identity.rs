//! What tells one finding from another, wherever it moves in the files.

use prereq_core::Id;

/// See [`Diagnostic::identity`](super::Diagnostic::identity).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Identity {
    pub(super) code: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) object: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) target: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) detail: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) set: Option<String>,
}
