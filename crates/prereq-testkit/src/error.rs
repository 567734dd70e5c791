//! What can go wrong.

use prereq_core::manifest;
use std::{fmt, io, time::Duration};

/// The result of a testkit call.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A failure of the testkit. `Debug` prints the message, so `?` and `unwrap` read well in a test.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No source had etcd and kube-apiserver.
    #[error(
        "cannot find etcd and kube-apiserver:\n  - {}\nSet KUBEBUILDER_ASSETS to a folder that holds both \
         (`setup-envtest use -p path` prints one), or put micromamba, mamba or conda on PATH, or allow \
         curl to download envtest's archive.",
        .attempts.join("\n  - ")
    )]
    NoBinaries {
        /// Why each source failed.
        attempts: Vec<String>,
    },
    /// A program ended when it should not have.
    #[error("{program} ended with {status}:\n{log}")]
    Exited {
        /// Its name.
        program: String,
        /// How it ended.
        status: std::process::ExitStatus,
        /// The end of its output.
        log: String,
    },
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// Why it failed.
        cause: io::Error,
    },
    /// A manifest cannot be read.
    #[error(transparent)]
    Manifest(Box<manifest::Error>),
    /// The input cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The API server does not serve a kind.
    #[error("{0} is not served")]
    NotServed(String),
    /// The API server answered with an error.
    #[error("{request}: {code} {message}")]
    Api {
        /// The method and path.
        request: String,
        /// The HTTP status code.
        code: u16,
        /// The server's message. For a Secret it is only the reason and the fields at fault.
        message: String,
    },
    /// The API server gave no usable answer.
    #[error("{request}: {message}")]
    Transport {
        /// The method and path.
        request: String,
        /// What happened instead.
        message: String,
    },
    /// A wait ran out of time.
    #[error("timed out after {after:?} waiting for {waiting_for}; last seen: {last_seen}")]
    Timeout {
        /// What did not happen.
        waiting_for: String,
        /// How long the wait was.
        after: Duration,
        /// The last state seen, without Secret values.
        last_seen: String,
    },
}

impl Error {
    /// The HTTP status code, if the API server answered with an error.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Api { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }

    pub(crate) fn timeout(waiting_for: impl Into<String>, after: Duration, last_seen: String) -> Self {
        Self::Timeout { waiting_for: waiting_for.into(), after, last_seen }
    }
}

impl From<manifest::Error> for Error {
    fn from(error: manifest::Error) -> Self {
        Self::Manifest(Box::new(error))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
