//! The objects of one file or one rendering.

use std::path::PathBuf;

use foldhash::HashSet;
use prereq_core::manifest::Manifest;

use super::Notice;

/// Input that may hold objects, but could not be looked into. What is missing beside it is unknown, not absent.
#[derive(Clone, Debug)]
pub struct Gap {
    /// Where it is, and why it is closed to us.
    pub notice: Notice,
    /// The namespace that its namespaced objects would be in, if that is known.
    pub namespace: Option<String>,
}

#[derive(Default)]
pub(super) struct Part {
    pub manifests: Vec<Manifest>,
    pub notices: Vec<Notice>,
    pub gaps: Vec<Gap>,
    pub passed_over: usize,
    /// The files that it was made from.
    pub inputs: HashSet<PathBuf>,
    /// The names of the files among them that only a component brought in.
    pub component_files: HashSet<String>,
}

impl Part {
    pub fn add_gap(&mut self, notice: Notice, namespace: Option<&str>) {
        self.notices.push(notice.clone());
        self.gaps.push(Gap { notice, namespace: namespace.map(str::to_owned) });
    }
}

/// Parts that are deployed together: all plain files, or a kustomization, with what Flux adds to either.
pub(super) struct Unit {
    /// Its directory; none for the plain files.
    pub name: Option<String>,
    pub parts: Vec<Part>,
    /// Whether it follows Flux Kustomizations, and so describes a whole cluster.
    pub is_cluster: bool,
}
