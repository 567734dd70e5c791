//! What the tests share.

use std::path::{Path, PathBuf};

use prereq_core::{
    Catalog, Cause, Files,
    catalog::{Forecast, Reference},
    manifest::{self, Manifest},
};

/// The folder that an environment variable names.
pub fn folder(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set")).into()
}

/// The objects below `path`. Other YAML is passed over.
pub fn read(path: &Path) -> Vec<Manifest> {
    let manifests = manifest::read_paths(&[path], true).manifests;
    assert!(!manifests.is_empty(), "no objects in {}", path.display());
    manifests
}

pub fn place(catalog: &Catalog, manifests: Vec<Manifest>, namespace: &str) -> Files {
    Files::new(manifests, namespace, |kind| catalog.scope(kind))
}

/// The references in `files` that no waiting would meet.
pub fn unmet(catalog: &Catalog, files: &Files) -> Vec<(Reference, Cause)> {
    let forecast = Forecast::new(catalog, files, files.objects().map(AsRef::as_ref));
    let replaced = files.duplicates().iter().flat_map(|duplicate| duplicate.manifests.iter().rev().skip(1));
    let references =
        files.objects().chain(replaced.map(Manifest::object)).flat_map(|object| catalog.references(object));
    let causes = |reference: Reference| {
        reference.need.judge(&forecast).into_iter().map(move |cause| (reference.clone(), cause))
    };
    references.flat_map(causes).collect()
}

/// The objects of a YAML text, in the namespace `default`.
pub fn files(yaml: &str) -> Files {
    let source = manifest::Source::from_text("test.yaml", yaml).unwrap();
    place(Catalog::builtin(), manifest::load(&source).into_manifests().unwrap(), "default")
}

/// What is unmet in a YAML text, by the built-in rules.
pub fn messages(yaml: &str) -> Vec<String> {
    unmet(Catalog::builtin(), &files(yaml)).into_iter().map(|(_, cause)| cause.message).collect()
}
