//! Reads exactly what kubectl would, and refuses what it should not be given.

use std::path::PathBuf;

use anyhow::{anyhow, bail, ensure};
use prereq_core::{
    Files, GroupKind, Scope,
    manifest::{self, Manifest},
};

use super::{
    Options, Set, Severity,
    kustomize::{self, Build, Renderer},
    paths,
};

/// The manifests of `kubectl -f PATH... [-R]` and of `kubectl -k DIR...`.
pub fn read(files: &[PathBuf], recursive: bool, kustomizations: &[PathBuf]) -> anyhow::Result<Vec<Manifest>> {
    let mut manifests = manifest::read_paths(files, recursive).into_manifests().map_err(|error| {
        let is_kustomization = kustomize::is_file_name(error.location.file().as_ref());
        anyhow!(
            "{error}{}",
            if is_kustomization { "; a kustomization's directory goes after -k" } else { "" }
        )
    })?;
    let options = Options { allow_remote: true, ..Options::default() };
    let renderer = Renderer::new(&options);
    for directory in kustomizations {
        let canonical = paths::canonical(directory);
        ensure!(kustomize::file_in(&canonical).is_some(), "{} has no kustomization", directory.display());
        let part = renderer.render(&Build::of(&canonical), &renderer.kustomization(&canonical).location());
        if let Some(notice) = part.notices.iter().find(|notice| notice.severity > Severity::Note) {
            bail!("{notice}{}", notice.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default());
        }
        manifests.extend(part.manifests);
    }
    ensure!(
        !manifests.is_empty(),
        "the input holds no Kubernetes objects{}",
        if recursive || !files.iter().any(|path| path.is_dir()) { "" } else { "; -R reads subdirectories" }
    );
    for manifest in &manifests {
        let (place, id) = (|| manifest.location(), manifest.id());
        ensure!(!manifest.is_encrypted(), "{}: {id} is encrypted with SOPS; decrypt it first", place());
        ensure!(
            !manifest.has_generated_name(),
            "{}: {id} has only a generateName, and needs a name",
            place()
        );
    }
    Ok(manifests)
}

/// Puts each manifest in its namespace. One that was `given` with `-n` must agree with those that are written.
pub fn place(
    manifests: Vec<Manifest>,
    namespace: &str,
    is_given: bool,
    scope_of: impl Fn(&GroupKind) -> Option<Scope>,
) -> anyhow::Result<Set> {
    let files = Files::new(manifests, namespace, scope_of);
    let is_elsewhere = |own: &&Manifest| is_given && own.id().namespace().is_some_and(|own| own != namespace);
    if let Some(stray) = files.manifests().find(is_elsewhere) {
        bail!(
            "{}: {} is not in the namespace {namespace} that -n gives",
            stray.locate("metadata.namespace"),
            stray.id()
        );
    }
    if let Some(duplicate) = files.duplicates().iter().find(|duplicate| duplicate.is_conflict) {
        let places: Vec<_> = duplicate.manifests.iter().map(|own| own.location().to_string()).collect();
        bail!("{} is defined in different ways, at {}", duplicate.id, places.join(" and "));
    }
    Ok(Set::alone(files))
}
