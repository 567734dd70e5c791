//! Everything that one rendering reads.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::Arc,
};

use foldhash::HashSet;

use super::{Build, Kustomization, Renderer, Role};
use crate::input::{Notice, paths};

#[derive(Default)]
pub(in crate::input) struct Tree {
    /// Outermost first.
    pub kustomizations: Vec<Arc<Kustomization>>,
    /// The files that they name, in the same order.
    pub files: Vec<(PathBuf, Role)>,
    /// The files that were reached without passing through a component.
    base_files: HashSet<PathBuf>,
}

/// How a directory was reached.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Route {
    through_component: bool,
    /// The directory for which this one renders plugin configurations.
    plugins_for: Option<PathBuf>,
}

impl Tree {
    pub fn of(build: &Build, renderer: &Renderer<'_>) -> Self {
        let mut tree = Self::default();
        let mut queue = VecDeque::new();
        for path in &build.resources {
            if path.is_file() {
                tree.files.push((path.clone(), Role::Resource));
                tree.base_files.insert(path.clone());
            } else {
                queue.push_back((path.clone(), Route::default()));
            }
        }
        queue.extend(
            build
                .components
                .iter()
                .map(|path| (path.clone(), Route { through_component: true, plugins_for: None })),
        );
        let mut seen = HashSet::default();
        while let Some((directory, route)) = queue.pop_front() {
            if !seen.insert((directory.clone(), route.clone())) {
                continue;
            }
            let own = renderer.kustomization(&directory);
            for (path, role) in &own.directories {
                let through_component = route.through_component || *role == Role::Component;
                let plugins_for =
                    (*role == Role::Plugins).then(|| directory.clone()).or(route.plugins_for.clone());
                queue.push_back((path.clone(), Route { through_component, plugins_for }));
            }
            if !route.through_component {
                tree.base_files
                    .extend(own.files.iter().map(|(file, _)| file.clone()).chain([own.file.clone()]));
            }
            if let Some(user) = &route.plugins_for {
                for (file, _) in &own.files {
                    tree.add(Arc::new(Kustomization::of_plugins(user, file, renderer.options.allow_remote)));
                }
            }
            tree.add(own);
        }
        tree
    }

    fn add(&mut self, kustomization: Arc<Kustomization>) {
        self.files.extend(kustomization.files.iter().cloned());
        self.kustomizations.push(kustomization);
    }

    /// Every file, the kustomizations' own included.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.kustomizations.iter().map(|own| &*own.file).chain(self.files.iter().map(|(file, _)| &**file))
    }

    /// The directories that render to the configurations of plugins.
    pub fn plugin_directories(&self) -> impl Iterator<Item = &Path> {
        let directories = self.kustomizations.iter().flat_map(|own| &own.directories);
        directories.filter(|(_, role)| *role == Role::Plugins).map(|(directory, _)| &**directory)
    }

    pub fn component_files(&self) -> HashSet<String> {
        self.inputs().filter(|file| !self.base_files.contains(*file)).map(paths::name).collect()
    }

    pub fn obstacles(&self) -> Vec<Notice> {
        self.kustomizations.iter().flat_map(|own| own.obstacles.iter().cloned()).collect()
    }

    pub fn has_omissions(&self) -> bool {
        self.kustomizations.iter().any(|own| !own.omissions.is_empty())
    }

    /// Whether any file holds `word`.
    pub fn mentions(&self, word: &str) -> bool {
        self.inputs().any(|file| paths::open(file).is_ok_and(|source| source.text().contains(word)))
    }
}
