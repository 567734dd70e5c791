//! Sorts the files of the input into plain manifests and kustomizations, before any is rendered.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use foldhash::HashSet;

use crate::input::{
    Notice, Options,
    kustomize::{self, Build, Renderer, Tree},
    paths, walk,
};

/// All paths are canonical.
#[derive(Default)]
pub(super) struct Survey {
    /// The plain files, and whether the user named each.
    pub files: Vec<(PathBuf, bool)>,
    /// The kustomizations that the user named, and those that no other includes.
    pub roots: BTreeSet<PathBuf>,
    /// Components, and files that lie among a kustomization's own, which no kustomization lists.
    pub unlisted: Vec<PathBuf>,
    pub notices: Vec<Notice>,
    walked: Vec<PathBuf>,
}

impl Survey {
    pub fn of(options: &Options, renderer: &Renderer<'_>) -> Self {
        let mut survey = Self {
            roots: options.kustomizations.iter().map(|path| paths::canonical(path)).collect(),
            ..Self::default()
        };
        let mut found = survey.roots.clone();
        for (file, is_named) in survey.candidates(options) {
            if let Some(chart) = walk::chart_of(&file) {
                survey.notices.push(walk::chart_notice(chart));
            } else if kustomize::is_file_name(&file) && kustomize::file_in(paths::parent(&file)).is_some() {
                found.insert(paths::parent(&file).into());
            } else {
                survey.files.push((file, is_named));
            }
        }
        survey.sort_out(&found, renderer);
        survey
    }

    fn candidates(&mut self, options: &Options) -> Vec<(PathBuf, bool)> {
        let mut files = Vec::new();
        for path in
            options.paths.iter().filter(|path| *path != Path::new("-")).map(|path| paths::canonical(path))
        {
            if path.is_dir() {
                files.extend(
                    walk::files(&path, &options.config, &mut self.notices)
                        .into_iter()
                        .map(|file| (file, false)),
                );
                self.walked.push(path);
            } else {
                files.push((path, true));
            }
        }
        let named: HashSet<PathBuf> =
            files.iter().filter(|(_, is_named)| *is_named).map(|(file, _)| file.clone()).collect();
        let mut seen = HashSet::default();
        files.retain(|(file, is_named)| (*is_named || !named.contains(file)) && seen.insert(file.clone()));
        files
    }

    /// Takes the files that the kustomizations in `found` use out of the plain ones, and finds the roots.
    fn sort_out(&mut self, found: &BTreeSet<PathBuf>, renderer: &Renderer<'_>) {
        let mut listed = HashSet::default();
        let mut included = HashSet::default();
        let mut claimed_directories = HashSet::default();
        let all = Build { resources: found.iter().cloned().collect(), ..Build::of(Path::new("")) };
        for own in Tree::of(&all, renderer).kustomizations {
            included.extend(own.directories.iter().map(|(directory, _)| directory.clone()));
            claimed_directories.insert(own.directory.clone());
            for (file, _) in &own.files {
                claimed_directories
                    .extend(file.parent().filter(|_| file.starts_with(&own.directory)).map(Path::to_owned));
                listed.insert(file.clone());
            }
        }
        let mut reached = HashSet::default();
        // Those that nothing includes come first. What they do not reach is in a cycle, for kustomize to report.
        let (outer, inner): (Vec<_>, Vec<_>) =
            found.iter().partition(|directory| !included.contains(*directory));
        for directory in outer.into_iter().chain(inner) {
            if reached.contains(directory) {
                continue;
            }
            let tree = Tree::of(&Build::of(directory), renderer);
            reached.extend(tree.kustomizations.iter().map(|own| own.directory.clone()));
            let own = renderer.kustomization(directory);
            if own.is_component() && !self.roots.contains(directory) {
                self.unlisted.push(own.file.clone());
            } else {
                self.roots.insert(directory.clone());
            }
        }
        self.files.retain(|(file, is_named)| {
            let is_unlisted =
                !is_named && !listed.contains(file) && claimed_directories.contains(paths::parent(file));
            if is_unlisted {
                self.unlisted.push(file.clone());
            }
            !is_unlisted && !listed.contains(file)
        });
    }

    /// Where the paths of a Flux Kustomization in `directory` may start: the root of its repository, and then the
    /// directory that the user named, which may be the root of an artifact or of a copy without history.
    pub fn repository_roots(&self, directory: &Path) -> Vec<PathBuf> {
        let repository = directory.ancestors().find(|above| paths::is_repository_root(above));
        let walked = self.walked.iter().map(PathBuf::as_path);
        let working = Some(paths::working_directory()).filter(|_| repository.is_none());
        repository
            .into_iter()
            .chain(walked)
            .chain(working)
            .filter(|root| directory.starts_with(root))
            .map(Path::to_owned)
            .collect()
    }
}
