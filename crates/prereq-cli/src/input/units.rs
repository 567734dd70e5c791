//! Decides what is deployed as it stands, and what only as part of something else.

mod survey;

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
};

use foldhash::{HashMap, HashSet};
use prereq_core::{
    Id,
    manifest::{Location, Source},
};
use rayon::prelude::*;

use self::survey::Survey;
use super::{
    Code, Notice, Options,
    flux::{self, Follower, Settings},
    kustomize::{Build, Renderer, Tree},
    part::{Part, Unit},
    paths, plain,
};

/// A place from which Flux Kustomizations were followed.
struct Start {
    directory: PathBuf,
    /// Its kustomization file, or a plain file in it that holds a Flux Kustomization.
    file: PathBuf,
    /// Its rendering, if it is a kustomization.
    rendered: Option<Part>,
    followed: Vec<Part>,
}

impl Start {
    fn deploys(&self, file: &Path) -> bool {
        self.followed.iter().any(|part| part.inputs.contains(file))
    }
}

/// The units of the input, that of the plain files first, and the notices that belong to none.
pub(super) fn gather(options: &Options, stdin: impl Read) -> (Vec<Unit>, Vec<Notice>) {
    let renderer = Renderer::new(options);
    let mut survey = Survey::of(options, &renderer);
    let read = |(file, is_named): &(PathBuf, bool)| (file.clone(), plain::read(paths::open(file), *is_named));
    let mut files: Vec<(PathBuf, Part)> = survey.files.par_iter().map(read).collect();
    if options.paths.iter().any(|path| path == Path::new("-")) {
        let part = plain::read(Source::from_reader(Source::STDIN, stdin), true);
        files.push((paths::working_directory().join(Source::STDIN), part));
    }

    // Only what can lead to Flux is rendered now: the rest may turn out to be deployed by it.
    let render = |directory: &Path| {
        renderer.render(&Build::of(directory), &renderer.kustomization(directory).location())
    };
    let (with_flux, others): (Vec<&Path>, Vec<&Path>) = survey
        .roots
        .par_iter()
        .map(PathBuf::as_path)
        .partition(|root| Tree::of(&Build::of(root), &renderer).mentions(flux::GROUP));
    let rendered = with_flux.into_par_iter().map(|root| (root, render(root))).collect();
    let starts = outermost(follow_flux(options, &renderer, &survey, &files, rendered));

    let deployed: HashSet<PathBuf> = starts
        .iter()
        .flat_map(|start| &start.followed)
        .flat_map(|part| part.inputs.iter().cloned())
        .collect();
    let mut units = with_plain_files(starts, files, &deployed);
    let is_alone = |root: &&Path| !deployed.contains(&renderer.kustomization(root).file);
    let alone = |root| Unit { name: Some(paths::name(root)), parts: vec![render(root)], is_cluster: false };
    units.par_extend(others.into_par_iter().filter(is_alone).map(alone));
    units.sort_by(|a, b| a.name.cmp(&b.name));

    for file in survey.unlisted.iter().filter(|file| !deployed.contains(*file)) {
        let place = Location::of_file(paths::name(file));
        survey.notices.push(Notice::new(
            Code::Unlisted,
            place,
            "no kustomization uses this file, so it was not checked",
        ));
    }
    (units, survey.notices)
}

fn follow_flux(
    options: &Options,
    renderer: &Renderer<'_>,
    survey: &Survey,
    files: &[(PathBuf, Part)],
    rendered: Vec<(&Path, Part)>,
) -> Vec<Start> {
    let mut with_flux: BTreeMap<&Path, (&Path, Vec<&Part>)> = BTreeMap::new();
    for (file, _) in files.iter().filter(|(_, part)| part.manifests.iter().any(flux::is_kustomization)) {
        with_flux.entry(paths::parent(file)).or_insert((file, Vec::new()));
    }
    if with_flux.is_empty() && rendered.is_empty() {
        return Vec::new();
    }
    let mut shared = Settings::default();
    for (file, part) in files {
        shared.extend(part.manifests.iter(), &options.namespace);
        if let Some((_, parts)) = with_flux.get_mut(paths::parent(file)) {
            parts.push(part);
        }
    }
    let follower = |directory: &Path| Follower {
        options,
        renderer,
        roots: survey.repository_roots(directory),
        shared: &shared,
    };
    let from_files = with_flux.into_par_iter().map(|(directory, (file, parts))| Start {
        followed: follower(directory).follow(parts.iter().flat_map(|part| &part.manifests)),
        directory: directory.into(),
        file: file.into(),
        rendered: None,
    });
    let from_kustomizations = rendered.into_par_iter().map(|(directory, part)| Start {
        followed: follower(directory).follow(part.manifests.iter()),
        directory: directory.into(),
        file: renderer.kustomization(directory).file.clone(),
        rendered: Some(part),
    });
    from_files.chain(from_kustomizations).collect()
}

/// The starts that no other deploys. Of those that deploy each other, the first stays.
fn outermost(starts: Vec<Start>) -> Vec<Start> {
    let yields_to = |own: usize, other: usize| {
        other != own
            && starts[other].deploys(&starts[own].file)
            && (other < own || !starts[own].deploys(&starts[other].file))
    };
    let stays: Vec<bool> =
        (0..starts.len()).map(|own| !(0..starts.len()).any(|other| yields_to(own, other))).collect();
    starts.into_iter().zip(stays).filter_map(|(start, stays)| stays.then_some(start)).collect()
}

/// Plain files are one unit with all that they lead to, except that directories which define the same Flux
/// Kustomization describe different clusters.
fn with_plain_files(
    starts: Vec<Start>,
    files: Vec<(PathBuf, Part)>,
    deployed: &HashSet<PathBuf>,
) -> Vec<Unit> {
    let mut definers: HashMap<&Id, HashSet<&Path>> = HashMap::default();
    for (file, part) in &files {
        for kustomization in part.manifests.iter().filter(|manifest| flux::is_kustomization(manifest)) {
            definers.entry(kustomization.id()).or_default().insert(paths::parent(file));
        }
    }
    let cluster = |directory: &Path| {
        (
            directory.to_owned(),
            Unit { name: Some(paths::name(directory)), parts: Vec::new(), is_cluster: true },
        )
    };
    let mut clusters: HashMap<PathBuf, Unit> =
        definers.into_values().filter(|all| all.len() > 1).flatten().map(cluster).collect();
    let mut common = Unit { name: None, parts: Vec::new(), is_cluster: false };
    for (file, part) in files.into_iter().filter(|(file, _)| !deployed.contains(file)) {
        clusters.get_mut(paths::parent(&file)).unwrap_or(&mut common).parts.push(part);
    }
    let mut units = Vec::new();
    for start in starts {
        if start.rendered.is_none() {
            clusters.get_mut(&start.directory).unwrap_or(&mut common).parts.extend(start.followed);
            continue;
        }
        // A bootstrapped Flux deploys its own directory, and that rendering is the one that counts.
        let deploys_itself = start.deploys(&start.file);
        let is_cluster = start.followed.iter().any(|part| !part.inputs.is_empty());
        let parts = start.rendered.filter(|_| !deploys_itself).into_iter().chain(start.followed).collect();
        units.push(Unit { name: Some(paths::name(&start.directory)), parts, is_cluster });
    }
    [common].into_iter().chain(clusters.into_values()).chain(units).collect()
}
