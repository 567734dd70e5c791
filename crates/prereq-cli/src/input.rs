//! Reads a repository as it is: plain manifests, kustomizations, Flux, and whatever else lies around.
//!
//! Load the [`Config`] first, since its rules tell the scope of kinds, and then call [`read`]:
//!
//! ```
//! use prereq_cli::input::{self, Options};
//!
//! let stdin = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n";
//! let options = Options { paths: vec!["-".into()], ..Options::default() };
//! let input = input::read(&options, stdin.as_bytes(), |_| None);
//! assert_eq!(input.sets[0].files.objects().next().unwrap().id().to_string(), "Secret default/db");
//! ```
//!
//! `walk` finds files, `plain` reads them, `kustomize` and `flux` render them, `units` decides which of the
//! results are deployed as they stand, and `sets` which of those belong in one cluster.

mod config;
pub mod exact;
mod external;
mod flux;
mod kustomize;
mod notice;
mod part;
mod paths;
mod plain;
mod sets;
mod units;
mod walk;

use std::{io::Read, path::PathBuf};

use foldhash::HashSet;
use prereq_core::{GroupKind, Scope};

pub use self::{
    config::Config,
    external::External,
    kustomize::Kustomize,
    notice::{Code, Notice, Severity},
    part::Gap,
    sets::Set,
};

/// What to read, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// Files, directories, and `-` for standard input.
    pub paths: Vec<PathBuf>,
    /// Directories to render as they are, without looking for anything else in them: `-k`.
    pub kustomizations: Vec<PathBuf>,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// Whether kustomize may fetch remote bases.
    pub allow_remote: bool,
    /// The program that renders kustomizations. By default it is looked for on `PATH` when first needed.
    pub kustomize: Option<Kustomize>,
    /// The repository's settings.
    pub config: Config,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            paths: Vec::new(),
            kustomizations: Vec::new(),
            namespace: "default".into(),
            allow_remote: false,
            kustomize: None,
            config: Config::default(),
        }
    }
}

/// What was read.
#[derive(Debug)]
pub struct Input {
    /// The sets to check, none of them empty. Each object that was read is the subject of one.
    pub sets: Vec<Set>,
    /// What the user should know about the reading itself, ordered by place.
    pub notices: Vec<Notice>,
    /// The number of documents that are no Kubernetes objects.
    pub passed_over: usize,
}

impl Input {
    /// The number of objects in all sets.
    pub fn objects(&self) -> usize {
        self.sets.iter().map(|set| set.files.len()).sum()
    }

    /// Whether some input could not be read, parsed or rendered.
    pub fn has_errors(&self) -> bool {
        self.notices.iter().any(|notice| notice.severity == Severity::Error)
    }
}

/// Reads everything that `options` names. `scope_of` is as for [`Files::new`](prereq_core::Files::new).
///
/// A failure is a [`Notice`], and never hides the rest of the input.
pub fn read(options: &Options, stdin: impl Read, scope_of: impl Fn(&GroupKind) -> Option<Scope>) -> Input {
    let (mut units, mut notices) = units::gather(options, stdin);
    let mut passed_over = 0;
    for part in units.iter_mut().flat_map(|unit| &mut unit.parts) {
        notices.append(&mut part.notices);
        passed_over += part.passed_over;
    }
    // A base that several overlays share has its say once.
    let mut seen = HashSet::default();
    notices.retain(|notice| seen.insert(notice.to_string()));
    notices.sort_by_cached_key(|notice| (notice.location.file().to_owned(), notice.location.range().start));
    Input { sets: sets::arrange(units, &options.namespace, scope_of), notices, passed_over }
}
