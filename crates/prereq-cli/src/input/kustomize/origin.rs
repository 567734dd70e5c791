//! Finds the documents that a rendered object came from.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

use foldhash::HashMap;
use prereq_core::manifest::{self, Document, Loaded, Manifest, Origin, Source};

use super::{Memo, Role, Tree, program};
use crate::input::{Notice, paths};

/// Where kustomize says which file an object came from.
pub(in crate::input) const ORIGIN: &str = "config.kubernetes.io/origin";

/// The source files of all renderings, each parsed once.
pub(super) struct Sources(Memo<PathBuf, Arc<SourceFile>>);

struct SourceFile {
    loaded: Loaded,
    by_name: HashMap<String, Vec<usize>>,
}

impl Sources {
    pub fn new() -> Self {
        Self(Memo::default())
    }

    fn get(&self, file: &Path) -> Arc<SourceFile> {
        self.0.racing(file.into(), || {
            let loaded = paths::open(file).map_or_else(Loaded::from, |source| manifest::load(&source));
            let mut by_name: HashMap<String, Vec<usize>> = HashMap::default();
            for (index, manifest) in loaded.manifests.iter().enumerate() {
                by_name.entry(manifest.id().name().into()).or_default().push(index);
            }
            Arc::new(SourceFile { loaded, by_name })
        })
    }

    /// What is wrong with the manifests that `tree` lists.
    pub fn errors(&self, tree: &Tree) -> Vec<Notice> {
        let resources = tree.files.iter().filter(|(_, role)| *role == Role::Resource);
        resources.flat_map(|(file, _)| self.get(file).loaded.errors.clone()).map(Notice::from).collect()
    }

    pub fn tracer<'a>(&'a self, tree: &'a Tree) -> Tracer<'a> {
        let mut files: HashMap<_, Vec<_>> = HashMap::default();
        for file in tree.inputs() {
            files.entry(directory_and_name(file)).or_default().push(file);
        }
        let patches = tree.files.iter().filter(|(_, role)| matches!(role, Role::Patch | Role::TargetedPatch));
        let patches = patches.flat_map(|(file, role)| {
            self.get(file).loaded.manifests.clone().into_iter().map(|patch| (patch, *role))
        });
        Tracer { sources: self, tree, files, patches: patches.collect() }
    }
}

fn directory_and_name(file: &Path) -> [Option<&OsStr>; 2] {
    [paths::parent(file).file_name(), file.file_name()]
}

pub(super) struct Tracer<'a> {
    sources: &'a Sources,
    tree: &'a Tree,
    files: HashMap<[Option<&'a OsStr>; 2], Vec<&'a Path>>,
    patches: Vec<(Manifest, Role)>,
}

impl Tracer<'_> {
    /// `rendered` without kustomize's annotation, and with its origin where that can be found.
    pub fn trace(&self, rendered: &Manifest) -> Manifest {
        rendered.without_annotation(ORIGIN).with_origin(self.origin(rendered).map(Arc::new))
    }

    fn origin(&self, rendered: &Manifest) -> Option<Origin> {
        let annotation = rendered.root().at("metadata.annotations")?.get(ORIGIN)?.as_str()?;
        let annotation = manifest::documents(&Source::from_text(ORIGIN, annotation).ok()?).ok()?.pop()?;
        let annotation = annotation.root();
        if annotation.get("repo").is_some() {
            return None;
        }
        if let Some(kustomization) = annotation.text("configuredIn") {
            return Some(Origin {
                base: self.generator(self.file(&kustomization)?, rendered)?,
                patches: Vec::new(),
            });
        }
        let source = self.sources.get(self.file(&annotation.text("path")?)?);
        let base = definition(&source, rendered)?;
        let applies = |(patch, role): &&(Manifest, Role)| {
            let is_namesake = [base, rendered].iter().any(|own| own.id().name() == patch.id().name());
            patch.id().kind() == rendered.id().kind() && (is_namesake || *role == Role::TargetedPatch)
        };
        let patches =
            self.patches.iter().filter(applies).map(|(patch, _)| patch.document().clone()).collect();
        Some(Origin { base: base.document().clone(), patches })
    }

    fn file(&self, annotated: &str) -> Option<&Path> {
        let ending = program::annotated_file(annotated);
        let candidates = self.files.get(&directory_and_name(&ending))?;
        candidates
            .iter()
            .copied()
            .filter(|file| file.ends_with(&ending))
            .min_by_key(|file| file.as_os_str().len())
    }

    /// Only the generator's name: its literals may be secret.
    fn generator(&self, file: &Path, rendered: &Manifest) -> Option<Document> {
        let document = self.tree.kustomizations.iter().find(|own| own.file == file)?.document.as_ref()?;
        let field =
            if rendered.id().kind().kind() == "Secret" { "secretGenerator" } else { "configMapGenerator" };
        let names = document
            .root()
            .get(field)?
            .children()
            .enumerate()
            .filter_map(|(index, entry)| Some((index, entry.text("name")?)));
        let (index, _) = names
            .filter(|(_, name)| rendered.id().name().contains(&**name))
            .max_by_key(|(_, name)| name.len())?;
        document.part(&format!("{field}[{index}].name"))
    }
}

/// The manifest in `source` that became `rendered`, which may have gained a prefix, a suffix or a namespace.
fn definition<'a>(source: &'a SourceFile, rendered: &Manifest) -> Option<&'a Manifest> {
    let (all, id) = (&source.loaded.manifests, rendered.id());
    let is_same_kind = |own: &&Manifest| own.id().kind() == id.kind();
    let likeness = |own: &&Manifest| (own.id().name().len(), own.id().namespace() == id.namespace());
    let namesakes = source.by_name.get(id.name()).into_iter().flatten().map(|&index| &all[index]);
    namesakes.filter(is_same_kind).max_by_key(likeness).or_else(|| {
        let mut same_kind = all.iter().filter(is_same_kind);
        let within = same_kind.clone().filter(|own| id.name().contains(own.id().name())).max_by_key(likeness);
        within.or_else(|| same_kind.next().filter(|_| same_kind.next().is_none()))
    })
}
