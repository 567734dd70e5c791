//! Arranges units into sets that could each be in one cluster.
//!
//! Two parts are *rivals* if they are variants of one thing, as the overlays of a base are. A unit with a rival is a
//! set of its own, and all others are one set. A set can read every part but its rivals, so an overlay finds the
//! shared infrastructure and not the Secret that only its sibling has.

use std::{ops::Range, sync::Arc};

use fixedbitset::FixedBitSet as Parts;
use foldhash::HashMap;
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
    hidden_parts: Parts,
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
        let (_, position) = definers.iter().rfind(|(part, _)| !self.hidden_parts.contains(*part))?;
        Some(&self.whole.files.definitions()[*position])
    }
}

impl Set {
    /// One that has nothing around it.
    pub(super) fn alone(files: Files) -> Self {
        Self { name: None, files, gaps: Vec::new(), surroundings: None }
    }

    /// The manifest that defines `id` in this view.
    pub fn manifest(&self, id: &Id) -> Option<&Manifest> {
        self.files.manifest(id).or_else(|| self.surroundings.as_ref()?.manifest(id))
    }

    /// The manifests that are in view but are checked in another set. They can provide what this one needs.
    pub fn surroundings(&self) -> impl Iterator<Item = &Manifest> {
        self.surroundings.iter().flat_map(|rest| {
            let visible = rest.hidden_parts.zeroes().flat_map(|part| rest.whole.manifests(part));
            visible.filter(|other| {
                self.manifest(other.id()).is_some_and(|counted| std::ptr::eq(counted, *other))
            })
        })
    }
}

impl View for Set {
    fn get(&self, id: &Id) -> Lookup {
        self.manifest(id).map_or(Lookup::Absent, |manifest| Lookup::Found(manifest.object().clone()))
    }

    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        self.files.spots(query, test)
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
    let parts = units.iter().flat_map(|unit| &unit.parts).enumerate();
    let with_gaps: Vec<_> = parts.filter(|(_, part)| !part.gaps.is_empty()).collect();
    let gaps = |hidden: &Parts| -> Vec<Gap> {
        let visible = with_gaps.iter().filter(|(number, _)| !hidden.contains(*number));
        visible.flat_map(|(_, part)| part.gaps.clone()).collect()
    };
    let only = |files: Files| {
        let set = Set { name: None, files, gaps: gaps(&Parts::new()), surroundings: None };
        if set.files.is_empty() { Vec::new() } else { vec![set] }
    };
    if units.len() == 1 {
        return only(files);
    }
    let whole = Whole::new(files, positions);
    let hidden = hidden_parts(&units, &owners, &whole);
    if hidden.iter().all(Parts::is_clear) {
        return only(whole.files);
    }

    let set_of = |unit: usize| if hidden[unit].is_clear() { 0 } else { unit };
    let mut members: Vec<Vec<Manifest>> = vec![Vec::new(); units.len()];
    for (part, &unit) in owners.iter().enumerate() {
        members[set_of(unit)].extend_from_slice(whole.manifests(part));
    }
    let whole = Arc::new(whole);
    let set = |((unit, manifests), hidden_parts): ((&Unit, Vec<Manifest>), Parts)| {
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
///
/// A thousand overlays of one base are a million pairs of rivals, so parts are only ever compared in groups.
fn hidden_parts(units: &[Unit], owners: &[usize], whole: &Whole) -> Vec<Parts> {
    let mut hidden = vec![Parts::with_capacity(owners.len()); units.len()];
    let mut hide = |parts: &[usize], rivals: &Parts| {
        for &part in parts {
            hidden[owners[part]].union_with(rivals);
        }
    };
    by_differing_definitions(whole, &mut hide);
    by_shared_bases(units, whole, &mut hide);
    let parts_of =
        |unit: usize| owners.partition_point(|&own| own < unit)..owners.partition_point(|&own| own <= unit);
    let clusters: Vec<_> = (0..units.len()).filter(|&unit| units[unit].is_cluster).map(parts_of).collect();
    for (unit, hidden) in hidden.iter_mut().enumerate() {
        for cluster in clusters.iter().filter(|_| units[unit].is_cluster) {
            if hidden.contains_any_in_range(cluster.clone()) {
                hidden.insert_range(cluster.clone());
            }
        }
        hidden.remove_range(parts_of(unit));
    }
    hidden
}

/// Parts are rivals if they define one object differently.
fn by_differing_definitions(whole: &Whole, hide: &mut impl FnMut(&[usize], &Parts)) {
    for duplicate in whole.files.duplicates().iter().filter(|duplicate| duplicate.is_conflict) {
        let mut versions: HashMap<Digest, Vec<usize>> = HashMap::default();
        for &(part, position) in &whole.definers[&duplicate.id] {
            versions.entry(Digest::of(&whole.files.definitions()[position].value())).or_default().push(part);
        }
        let all: Parts = versions.values().flatten().copied().collect();
        for parts in versions.values() {
            let mut others = all.clone();
            for &part in parts {
                others.remove(part);
            }
            hide(parts, &others);
        }
    }
}

/// Parts are rivals if half of the objects of either come from documents that the other uses too. Components are made
/// to be shared, so theirs do not count.
fn by_shared_bases(units: &[Unit], whole: &Whole, hide: &mut impl FnMut(&[usize], &Parts)) {
    let mut users: HashMap<(&str, usize), Vec<usize>> = HashMap::default();
    for (number, part) in units.iter().flat_map(|unit| &unit.parts).enumerate() {
        let bases = whole.manifests(number).iter().filter_map(|manifest| Some(&manifest.origin()?.base));
        for base in bases.filter(|base| !part.component_files.contains(base.source().name())) {
            users
                .entry((base.source().name(), base.root().location().range().start))
                .or_default()
                .push(number);
        }
    }
    let mut documents_of = vec![Vec::new(); whole.parts.len()];
    for (document, parts) in users.values().filter(|parts| parts.len() > 1).enumerate() {
        for &part in parts {
            documents_of[part].push(document);
        }
    }
    // Parts of one size that use the same shared documents have the same rivals.
    let mut families: HashMap<(&[usize], usize), Vec<usize>> = HashMap::default();
    for (part, documents) in documents_of.iter().enumerate() {
        families.entry((documents, whole.parts[part].len())).or_default().push(part);
    }
    let families: Vec<_> = families.into_iter().collect();
    let mut families_using: HashMap<usize, Vec<usize>> = HashMap::default();
    for (family, ((documents, _), _)) in families.iter().enumerate() {
        for &document in *documents {
            families_using.entry(document).or_default().push(family);
        }
    }
    for ((documents, size), parts) in &families {
        let mut shared: HashMap<usize, usize> = HashMap::default();
        for &other in documents.iter().flat_map(|document| &families_using[document]) {
            *shared.entry(other).or_default() += 1;
        }
        let rivals = shared.into_iter().filter(|&(other, count)| 2 * count >= families[other].0.1.min(*size));
        hide(parts, &rivals.flat_map(|(other, _)| families[other].1.iter().copied()).collect());
    }
}
