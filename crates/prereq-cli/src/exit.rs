//! How a run ends.

use std::process::ExitCode;

/// The exit status. A verb that returns an error ends with [`Exit::CouldNotRun`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// All is well, or the question was answered.
    Fine = 0,
    /// A check found errors, or a write or a wait met a failure.
    Failed = 1,
    /// Bad usage, unreadable input, no objects, or no cluster.
    CouldNotRun = 2,
    /// The deadline passed.
    TimedOut = 3,
    /// Ctrl-C, with the status that shells give it.
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
