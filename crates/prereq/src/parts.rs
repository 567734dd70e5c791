//! Many resources into one output: the entries that parts yield, and how they are merged.

pub(crate) mod merge;
pub(crate) mod record;

use std::{fmt::Display, hash::Hash};

use prereq_core::Id;

/// One named piece of a shared output, such as a route in a proxy's configuration.
///
/// Parts [contribute](crate::Cx::contribute) entries, and their parent [merges](crate::Cx::merge) them. The
/// merged list is ordered by key and never dangles: an entry whose need nobody provides is dropped, and then
/// whatever needed it. Each drop becomes a cause on the part that the entry came from.
pub trait Entry: Clone + Eq + Hash + Send + Sync + 'static {
    /// The name of an entry.
    type Key: Clone + Ord + Hash + Display;

    /// This entry's name.
    fn key(&self) -> Self::Key;

    /// The entries that this one refers to.
    fn needs(&self) -> Vec<Self::Key> {
        Vec::new()
    }

    /// Whether this entry exists only for the sake of others, and is left out while none needs it.
    fn is_support(&self) -> bool {
        false
    }

    /// Combines this entry with another of the same key. `None` means that they conflict; the older part then
    /// wins. By default only equal entries combine.
    fn join(&self, other: &Self) -> Option<Self> {
        (self == other).then(|| self.clone())
    }

    /// The message for this entry's part when nothing provides `missing` in the output of `parent`.
    fn explain_missing(&self, missing: &Self::Key, parent: &Id) -> String {
        format!("{} needs {missing}, which {parent} does not have", self.key())
    }
}
