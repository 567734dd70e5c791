//! Users' text in our output.

use std::fmt;

/// Keeps a user's text on one line, and out of the terminal's control.
pub(crate) struct Line<T>(pub(crate) T);

impl<T: fmt::Display> fmt::Display for Line<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&prereq_core::text::safe(&self.0.to_string()))
    }
}
