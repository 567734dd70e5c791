//! Why input could not be read.

use std::fmt;

use super::{Location, Reason, limits, source::printable};
use crate::ObjectError;

/// A problem, and where it is. Only [`Problem::Shape`] can quote a value.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    /// Where. For a problem with a whole file, the start of that file.
    pub location: Location,
    /// What.
    pub problem: Problem,
}

/// `file:line:column: problem`, or `file: problem` for a file that was not read.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.problem {
            Problem::Unreadable(_) | Problem::TooLarge => {
                write!(f, "{}: {}", printable(self.location.file()), self.problem)
            }
            _ => write!(f, "{}: {}", self.location, self.problem),
        }
    }
}

/// What is wrong with some input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The file could not be opened or read.
    #[error("cannot read: {0}")]
    Unreadable(String),
    /// The text is not YAML or JSON that kubectl reads.
    #[error("{0}")]
    Syntax(String),
    /// A document has `apiVersion` and `kind`, but a field that all objects share is malformed.
    #[error("{}", printable(&.0.to_string()))]
    Object(ObjectError),
    /// A document is no object, where only objects will do.
    #[error("{0}")]
    NotAnObject(Reason),
    /// A document does not fit the type that [`Node::deserialize`](super::Node::deserialize) was asked for.
    #[error("{}", printable(.0))]
    Shape(String),
    /// Past [`limits::FILE_BYTES`].
    #[error("larger than the limit of {} MiB", limits::FILE_BYTES >> 20)]
    TooLarge,
    /// Past [`limits::DEPTH`].
    #[error("nested deeper than the limit of {} levels", limits::DEPTH)]
    TooDeep,
    /// Past [`limits::OBJECTS`].
    #[error("more than the limit of {} documents or objects in one file", limits::OBJECTS)]
    TooMany,
    /// Past [`limits::ALIAS_BYTES`] or [`limits::ALIAS_RATIO`].
    #[error(
        "aliases expand past the limit of {} times the file's size or {} MiB",
        limits::ALIAS_RATIO,
        limits::ALIAS_BYTES >> 20
    )]
    TooManyAliases,
}

/// A problem at a byte offset of the source.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub offset: usize,
    pub problem: Problem,
}

impl Fault {
    pub fn syntax(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, problem: Problem::Syntax(message.into()) }
    }
}
