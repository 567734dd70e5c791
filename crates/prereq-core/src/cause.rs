//! Why a need is not met.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::Id;

/// The answer to a need. Later variants are worse, except that nothing is known about an unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// It is so.
    Met,
    /// We could not look. This is never treated as "absent".
    Unknown,
    /// We looked, and it is not so.
    Unmet,
    /// No waiting can fix it.
    Invalid,
}

impl Verdict {
    /// The worst verdict among `causes`; met if there are none.
    pub fn of(causes: &[Cause]) -> Self {
        causes.iter().map(|cause| cause.code.verdict()).max().unwrap_or(Self::Met)
    }
}

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $word:literal, $verdict:ident;)*) => {
        /// The stable name of a sort of cause.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[$doc])* $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The code as users see it, such as `not-found`.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            /// The code as the reason of a condition or an Event, such as `NotFound`.
            pub fn reason(self) -> &'static str {
                match self { $(Self::$variant => stringify!($variant),)* }
            }

            /// What a cause with this code says about its need.
            pub fn verdict(self) -> Verdict {
                match self { $(Self::$variant => Verdict::$verdict,)* }
            }
        }
    };
}

codes! {
    /// The target does not exist.
    NotFound = "not-found", Unmet;
    /// The target lacks a key, or the key is empty.
    MissingKey = "missing-key", Unmet;
    /// The target lacks a port.
    MissingPort = "missing-port", Unmet;
    /// The target exists but is not ready.
    NotReady = "not-ready", Unmet;
    /// The target has failed, and will stay so unless it is changed.
    Failed = "failed", Unmet;
    /// The target lacks the named listener or section.
    MissingSection = "missing-section", Unmet;
    /// The target's namespace does not allow the reference.
    NotPermitted = "not-permitted", Unmet;
    /// The cluster does not serve the target's kind.
    KindNotInstalled = "kind-not-installed", Unmet;
    /// Nothing matches a selector.
    NoMatch = "no-match", Unmet;
    /// The target fails a test of the reader's own.
    Unsatisfied = "unsatisfied", Unmet;
    /// Something else holds the wanted name.
    Conflict = "conflict", Unmet;
    /// The API server did not accept a write.
    WriteFailed = "write-failed", Unmet;
    /// A call to something outside the cluster has failed.
    TaskFailed = "task-failed", Unmet;
    /// Objects wait for each other.
    Cycle = "cycle", Unmet;
    /// The input defines an object more than once.
    Duplicate = "duplicate", Invalid;
    /// The spec cannot work, whatever else arrives.
    Invalid = "invalid", Invalid;
    /// RBAC does not let us look.
    Forbidden = "forbidden", Unknown;
    /// The API server did not answer.
    Unreachable = "unreachable", Unknown;
    /// The object does not have the expected shape.
    Undecodable = "undecodable", Unknown;
    /// The name still holds a variable, such as `${ENV}`.
    Unresolved = "unresolved", Unknown;
    /// The input is partial where the target would be: a dump without its kind, or a base that was not rendered.
    NotInView = "not-in-view", Unknown;
    /// The answer is on its way: a cache is filling, or a write is in flight.
    Loading = "loading", Unknown;
    /// A call to something outside the cluster has not answered yet.
    Pending = "pending", Unknown;
    /// The reconciler panicked or returned an error.
    ReconcilerFailed = "reconciler-failed", Unknown;
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// One reason why a need is not met, with the reasons behind it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Cause {
    /// The sort of cause.
    pub code: Code,
    /// The object that is needed, if the need names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Id>,
    /// The field that refers to the target, such as `spec.tls.secretName`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// A whole statement, such as `Secret shop/db not found`. It holds no clock, counter or Secret value.
    pub message: String,
    /// Deeper causes.
    pub causes: Vec<Cause>,
}

impl Cause {
    /// A cause with no target.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, target: None, field: None, message: message.into(), causes: Vec::new() }
    }

    /// A statement about `target`: `about(code, id, "not found")` reads `Secret shop/db not found`.
    pub fn about(code: Code, target: &Id, predicate: impl fmt::Display) -> Self {
        Self { target: Some(target.clone()), ..Self::new(code, format!("{target} {predicate}")) }
    }

    /// `target` does not exist.
    pub fn not_found(target: &Id) -> Self {
        Self::about(Code::NotFound, target, "not found")
    }

    /// Names the referring field.
    #[must_use]
    pub fn at(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// Adds deeper causes.
    #[must_use]
    pub fn because(mut self, causes: impl IntoIterator<Item = Self>) -> Self {
        self.causes.extend(causes);
        self
    }

    /// Whether this cause says that we could not look.
    pub fn is_unknown(&self) -> bool {
        self.code.verdict() == Verdict::Unknown
    }
}

/// The message, followed by those of the deeper causes.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for (index, cause) in self.causes.iter().enumerate() {
            write!(f, "{}{cause}", if index == 0 { ": " } else { ", " })?;
        }
        Ok(())
    }
}
