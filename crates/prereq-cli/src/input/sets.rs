//! Arranges units into sets that could each be in one cluster.
//!
//! Two parts are *rivals* if they are variants of one thing, as the overlays of a base are. A unit with a rival is a
//! set of its own, and all others are one set. A set can read every part but its rivals, so an overlay finds the
//! shared infrastructure and not the Secret that only its sibling has.

use std::{ops::Range, sync::Arc};

use foldhash::{HashMap, HashSet};
use prereq_core::{
    Cause, Digest, Files, GroupKind, Id, Lookup, Object, Query, Scope, View, manifest::Manifest,
};

use super::{Gap, part::Unit};

/// Objects to check together. As a [`View`], it also shows the rest of the input that could be in their cluster.
#[derive(Debug)]
pub struct Set {
    /// The directory of its overlay or cluster; none for the plain files and all that has no variants.
    pub name: Option<String>,
    /// The objects to check, and their duplicates.
    pub files: Files,
    /// What could not be looked into, here or in the rest of the view.
    pub gaps: Vec<Gap>,
    surroundings: Option<Surroundings>,
}

#[derive(Debug)]
struct Surroundings {
    whole: Arc<Whole>,
    hidden_parts: HashSet<usize>,
}

/// The manifests of all parts, each of which is known by its number.
#[derive(Debug)]
struct Whole {
    files: Files,
    /// The positions in `files` of each part's manifests.
    parts: Vec<Range<usize>>,
    /// The part and the position of each definition.
    definers: HashMap<Id, Vec<(usize, usize)>>,
}

impl Whole {
    fn new(files: Files, parts: Vec<Range<usize>>) -> Self {
        let mut definers: HashMap<Id, Vec<_>> = HashMap::default();
        for (part, positions) in parts.iter().enumerate() {
            for position in positions.clone() {
                definers
                    .entry(files.definitions()[position].id().clone())
                    .or_default()
                    .push((part, position));
            }
        }
        Self { files, parts, definers }
    }

    fn manifests(&self, part: usize) -> &[Manifest] {
        &self.files.definitions()[self.parts[part].clone()]
    }
}

impl Surroundings {
    fn manifest(&self, id: &Id) -> Option<&Manifest> {
        let definers = self.whole.definers.get(self.whole.files.manifest(id)?.id())?;
        let (_, position) = definers.iter().rfind(|(part, _)| !self.hidden_parts.contains(part))?;
        Some(&self.whole.files.definitions()[*position])
    }
}

impl Set {
    /// The manifest that defines `id` in this view.
    pub fn manifest(&self, id: &Id) -> Option<&Manifest> {
        self.files.manifest(id).or_else(|| self.surroundings.as_ref()?.manifest(id))
    }

    /// The manifests that are in view but are checked in another set. They can provide what this one needs.
    pub fn surroundings(&self) -> impl Iterator<Item = &Manifest> {
        self.surroundings.iter().flat_map(|rest| {
            let others =
                rest.whole.files.manifests().filter(|other| self.files.manifest(other.id()).is_none());
            others.filter_map(|other| rest.manifest(other.id()))
        })
    }
}

impl View for Set {
    fn get(&self, id: &Id) -> Lookup {
        self.manifest(id).map_or(Lookup::Absent, |manifest| Lookup::Found(manifest.object().clone()))
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        let mut found = self.files.select(query)?;
        if let Some(rest) = &self.surroundings {
            // The index knows the last definition of each id, and another may be the one in view.
            let indexed = rest.whole.files.select(query)?;
            let varying = rest
                .whole
                .files
                .duplicates()
                .iter()
                .filter(|own| *own.id.kind() == query.kind && own.is_conflict);
            let ids = indexed.iter().map(|object| object.id()).chain(varying.map(|own| &own.id));
            found.extend(
                ids.filter_map(|id| self.manifest(id))
                    .map(Manifest::object)
                    .filter(|object| query.matches(object))
                    .cloned(),
            );
            found.sort_by(|a, b| a.id().cmp(b.id()));
            found.dedup_by(|a, b| a.id() == b.id());
        }
        Ok(found)
    }
}

/// The first unit must be that of the plain files.
pub(super) fn arrange(
    mut units: Vec<Unit>,
    namespace: &str,
    scope_of: impl Fn(&GroupKind) -> Option<Scope>,
) -> Vec<Set> {
    let (mut manifests, mut positions) = (Vec::new(), Vec::new());
    for part in units.iter_mut().flat_map(|unit| &mut unit.parts) {
        positions.push(manifests.len()..manifests.len() + part.manifests.len());
        manifests.extend(std::mem::take(&mut part.manifests));
    }
    let files = Files::new(manifests, namespace, &scope_of);
    let owners: Vec<usize> =
        units.iter().enumerate().flat_map(|(number, unit)| unit.parts.iter().map(move |_| number)).collect();
    let gaps = |hidden: &HashSet<usize>| -> Vec<Gap> {
        let parts = units.iter().flat_map(|unit| &unit.parts).enumerate();
        parts.filter(|(number, _)| !hidden.contains(number)).flat_map(|(_, part)| part.gaps.clone()).collect()
    };
    let only = |files: Files| {
        let set = Set { name: None, files, gaps: gaps(&HashSet::default()), surroundings: None };
        if set.files.is_empty() { Vec::new() } else { vec![set] }
    };
    if units.len() == 1 {
        return only(files);
    }
    let whole = Whole::new(files, positions);
    let hidden = hidden_parts(&units, &owners, &whole);
    if hidden.iter().all(HashSet::is_empty) {
        return only(whole.files);
    }

    let set_of = |unit: usize| if hidden[unit].is_empty() { 0 } else { unit };
    let mut members: Vec<Vec<Manifest>> = vec![Vec::new(); units.len()];
    for (part, &unit) in owners.iter().enumerate() {
        members[set_of(unit)].extend_from_slice(whole.manifests(part));
    }
    let whole = Arc::new(whole);
    let set = |((unit, manifests), hidden_parts): ((&Unit, Vec<Manifest>), HashSet<usize>)| {
        (!manifests.is_empty()).then(|| Set {
            name: unit.name.clone(),
            files: Files::new(manifests, namespace, |kind| whole.files.scope(kind)),
            gaps: gaps(&hidden_parts),
            surroundings: Some(Surroundings { whole: whole.clone(), hidden_parts }),
        })
    };
    units.iter().zip(members).zip(hidden).filter_map(set).collect()
}

/// For each unit, the parts that it cannot see: its rivals and, from one cluster, all of a rival cluster.
fn hidden_parts(units: &[Unit], owners: &[usize], whole: &Whole) -> Vec<HashSet<usize>> {
    let mut hidden = vec![HashSet::default(); units.len()];
    let mut rival_clusters = HashSet::default();
    for (part, rival) in rivals(units, owners, whole) {
        hidden[owners[part]].insert(rival);
        if units[owners[part]].is_cluster && units[owners[rival]].is_cluster {
            rival_clusters.insert((owners[part], owners[rival]));
        }
    }
    for (unit, rival) in rival_clusters {
        hidden[unit].extend((0..owners.len()).filter(|&part| owners[part] == rival));
    }
    hidden
}

/// Parts of different units are rivals, in both directions, if they define one object differently, or if half of
/// the objects of either come from documents that the other uses too. Components are made to be shared, so theirs
/// do not count.
fn rivals(units: &[Unit], owners: &[usize], whole: &Whole) -> HashSet<(usize, usize)> {
    let mut rivals = HashSet::default();
    for definers in whole.definers.values().filter(|definers| definers.len() > 1) {
        let manifest = |position: usize| &whole.files.definitions()[position];
        let contents: Vec<_> = definers
            .iter()
            .map(|&(part, position)| (part, Digest::of(&manifest(position).value())))
            .collect();
        for (part, content) in &contents {
            let differing = contents
                .iter()
                .filter(|(other, theirs)| owners[*other] != owners[*part] && theirs != content);
            rivals.extend(differing.map(|(other, _)| (*part, *other)));
        }
    }

    let mut users: HashMap<(&str, usize), Vec<usize>> = HashMap::default();
    for (number, part) in units.iter().flat_map(|unit| &unit.parts).enumerate() {
        for base in whole.manifests(number).iter().filter_map(|manifest| Some(&manifest.origin()?.base)) {
            if !part.component_files.contains(base.source().name()) {
                users
                    .entry((base.source().name(), base.root().location().range().start))
                    .or_default()
                    .push(number);
            }
        }
    }
    let mut shared: HashMap<(usize, usize), usize> = HashMap::default();
    for users in users.values() {
        for &part in users {
            for &other in users.iter().filter(|&&other| owners[other] != owners[part]) {
                *shared.entry((part, other)).or_default() += 1;
            }
        }
    }
    let size = |part: usize| whole.parts[part].len();
    rivals.extend(
        shared
            .into_iter()
            .filter(|&((part, other), count)| 2 * count >= size(part).min(size(other)))
            .map(|(pair, _)| pair),
    );
    rivals
}
