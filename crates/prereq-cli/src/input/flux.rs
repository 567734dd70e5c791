//! Follows Flux Kustomizations to the directories that they deploy.

mod substitute;

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use prereq_core::{
    GroupKind, Id,
    manifest::{self, Manifest, Node, Reason},
};
use rayon::prelude::*;
use serde_json::{Map, json};

pub(super) use self::substitute::Settings;
use super::{
    Code, Notice, Options,
    kustomize::{self, Build, Renderer},
    part::Part,
    paths, walk,
};

pub(super) const GROUP: &str = "kustomize.toolkit.fluxcd.io";
const KUSTOMIZATION: GroupKind = GroupKind::of(GROUP, "Kustomization");

/// The source that `flux bootstrap` makes for the repository itself.
const OWN_SOURCE: &str = "flux-system";

/// The most Flux Kustomizations that are followed from one directory.
const LIMIT: usize = 5000;

/// Whether it is a Flux Kustomization to follow. One from a dump of a cluster is not: its objects are there too.
pub(super) fn is_kustomization(manifest: &Manifest) -> bool {
    *manifest.id().kind() == KUSTOMIZATION && manifest.object().uid().is_empty()
}

pub(super) struct Follower<'a> {
    pub options: &'a Options,
    pub renderer: &'a Renderer<'a>,
    /// The directories that a path may start from, in order of preference.
    pub roots: Vec<PathBuf>,
    /// The ConfigMaps and Secrets in the plain files.
    pub shared: &'a Settings,
}

impl Follower<'_> {
    /// What the Flux Kustomizations in `start` deploy, and those among that in turn.
    pub fn follow<'m>(&self, start: impl Iterator<Item = &'m Manifest> + Clone) -> Vec<Part> {
        let namespace = &self.options.namespace;
        let mut settings = Settings::default();
        settings.extend(start.clone(), namespace);
        let mut pending: Vec<Manifest> =
            start.filter(|manifest| is_kustomization(manifest)).cloned().collect();
        let mut seen: HashSet<Id> = HashSet::default();
        let mut parts = Vec::new();
        loop {
            pending.retain(|kustomization| seen.insert(kustomization.id().clone()));
            let Some(first) = pending.first() else { return parts };
            if seen.len() > LIMIT {
                let message = format!("more than the limit of {LIMIT} Flux Kustomizations lead on from here");
                parts.push(Part {
                    notices: vec![Notice::new(Code::RenderFailed, first.location(), message)],
                    ..Part::default()
                });
                return parts;
            }
            let mut level: Vec<Part> =
                pending.par_iter().map(|kustomization| self.render(kustomization)).collect();
            settings.extend(level.iter().flat_map(|part| &part.manifests), namespace);
            for (kustomization, part) in pending.iter().zip(&mut level) {
                let own_namespace = kustomization.id().namespace().unwrap_or(namespace);
                let find = |kind, name: &str| {
                    let id = Id::new(kind, Some(own_namespace), name);
                    settings.get(&id).or_else(|| self.shared.get(&id))
                };
                substitute::apply(kustomization, find, part);
            }
            pending = level
                .iter()
                .flat_map(|part| &part.manifests)
                .filter(|manifest| is_kustomization(manifest))
                .cloned()
                .collect();
            parts.append(&mut level);
        }
    }

    fn render(&self, kustomization: &Manifest) -> Part {
        let place = kustomization.locate("spec.path");
        let mut notices = Vec::new();
        let build = kustomization
            .root()
            .get("spec")
            .ok_or("it has no spec")
            .and_then(|spec| self.build(spec, &mut notices));
        let mut part = match build {
            Ok(build) if build.resources.is_empty() => Part::default(),
            Ok(build) => self.renderer.render(&build, &place),
            Err(reason) => {
                let message = format!("Flux {} was not followed: {reason}", kustomization.id());
                Part { notices: vec![Notice::new(Code::NotFollowed, place, message)], ..Part::default() }
            }
        };
        part.notices.append(&mut notices);
        part
    }

    fn build(&self, spec: Node<'_>, notices: &mut Vec<Notice>) -> Result<Build, &'static str> {
        if spec.get("kubeConfig").is_some_and(Node::is_map) {
            return Err("it deploys to another cluster");
        }
        let path = spec.text("path").unwrap_or_default();
        let found = self.roots.iter().find_map(|root| Some((root, directory_within(root, root, &path)?)));
        let (root, directory) = found.ok_or("its path is not in this repository")?;
        // Every source has a root, so that path alone says nothing about whose it is.
        if directory == *root && spec.text("sourceRef.name").is_none_or(|name| name != OWN_SOURCE) {
            return Err("its path is the root of a source that may be another repository");
        }
        let skips_missing = spec.get("ignoreMissingComponents").is_some_and(|flag| flag.json() == "true");
        let components = spec.get("components").into_iter().flat_map(Node::children).filter_map(Node::as_str);
        let components = components
            .map(|path| directory_within(root, &directory, &path))
            .filter(|found| found.is_some() || !skips_missing);
        Ok(Build {
            components: components
                .collect::<Option<_>>()
                .ok_or("one of its components is not in this repository")?,
            resources: self.resources(&directory, notices),
            overlay: overlay(spec),
            directory,
        })
    }

    /// Where there is no kustomization, Flux lists every manifest, and every directory that has one.
    fn resources(&self, directory: &Path, notices: &mut Vec<Notice>) -> Vec<PathBuf> {
        if kustomize::file_in(directory).is_some() {
            return vec![directory.into()];
        }
        let files = walk::files(directory, &self.options.config, notices);
        let is_kustomization = |file: &&PathBuf| {
            kustomize::is_file_name(file) && kustomize::file_in(paths::parent(file)).is_some()
        };
        let kustomizations: HashSet<&Path> =
            files.iter().filter(is_kustomization).map(|file| paths::parent(file)).collect();
        let resource =
            |file: &PathBuf| match file.ancestors().filter(|above| kustomizations.contains(above)).last() {
                Some(outermost) => Some(outermost.to_owned()),
                None => holds_only_objects(file).then(|| file.clone()),
            };
        let mut resources: Vec<PathBuf> = files.iter().filter_map(resource).collect();
        resources.dedup();
        resources
    }
}

/// Any other file stays a plain one, and is reported as that.
fn holds_only_objects(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension != "json")
        && walk::chart_of(file).is_none()
        && paths::open(file).map(|source| manifest::load(&source)).is_ok_and(|loaded| {
            !loaded.manifests.is_empty()
                && loaded.errors.is_empty()
                && loaded.skipped.iter().all(|skipped| skipped.reason == Reason::AfterEnd)
        })
}

fn directory_within(root: &Path, start: &Path, path: &str) -> Option<PathBuf> {
    let directory = start.join(path.trim_start_matches('/')).canonicalize().ok()?;
    (directory.starts_with(root) && directory.is_dir()).then_some(directory)
}

/// What a Flux Kustomization adds to the kustomization at its path.
fn overlay(spec: Node<'_>) -> Map<String, serde_json::Value> {
    let renamed = [
        ("targetNamespace", "namespace"),
        ("namePrefix", "namePrefix"),
        ("nameSuffix", "nameSuffix"),
        ("images", "images"),
    ];
    let mut overlay: Map<_, _> =
        renamed.into_iter().filter_map(|(from, to)| Some((to.into(), spec.get(from)?.value()))).collect();
    if let Some(patches) = spec.get("patches") {
        // Only these two fields: kustomize would fetch a `path`.
        let inline = |patch: Node<'_>| json!({"patch": patch.text("patch"), "target": patch.get("target").map(Node::value)});
        overlay.insert("patches".into(), patches.children().map(inline).collect());
    }
    if let Some(labels) = spec.at("commonMetadata.labels") {
        overlay.insert("labels".into(), json!([{"pairs": labels.value()}]));
    }
    if let Some(annotations) = spec.at("commonMetadata.annotations") {
        overlay.insert("commonAnnotations".into(), annotations.value());
    }
    overlay
}
