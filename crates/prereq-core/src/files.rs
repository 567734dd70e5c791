//! The view over a set of manifests.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;
use serde::Deserialize;

use crate::{
    Cause, Collection, GroupKind, Id, Lookup, Object, Query, View,
    field::Shape,
    manifest::{Location, Manifest},
};

/// Fewer manifests than this are placed sooner than threads start.
const PARALLEL_MANIFESTS: usize = 500;

static DEFINED_KIND: LazyLock<Shape> =
    LazyLock::new(|| Shape::default().with(&["spec.group", "spec.names.kind", "spec.scope"]));

/// Whether the objects of a kind live in namespaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Scope {
    /// They do.
    Namespaced,
    /// They do not.
    Cluster,
}

/// A set of manifests, seen as the cluster that applying them would give.
#[derive(Debug, Default)]
pub struct Files {
    manifests: Vec<Manifest>,
    /// The last definition of each id, which is the one that counts.
    definitions: HashMap<Id, usize>,
    kinds: HashMap<GroupKind, Collection>,
    scopes: HashMap<GroupKind, Scope>,
    duplicates: Vec<Duplicate>,
    default_namespace: String,
}

/// An object that is defined more than once.
#[derive(Clone, Debug)]
pub struct Duplicate {
    /// The object.
    pub id: Id,
    /// Its definitions, in the order of the input. The last is the one in view.
    pub manifests: Vec<Manifest>,
    /// Whether they differ in any value. Layout and the order of keys do not count.
    pub is_conflict: bool,
}

impl Files {
    /// Places each manifest where applying it would: in `default_namespace` if it names none, and in no
    /// namespace if its kind is cluster scoped.
    ///
    /// A CRD in the set gives the scope of its kind, and `scope_of` that of any other, or `None` if it is unknown.
    /// A kind of unknown scope is placed as if namespaced, and a read without a namespace finds it too.
    pub fn new(
        mut manifests: Vec<Manifest>,
        default_namespace: &str,
        scope_of: impl Fn(&GroupKind) -> Option<Scope>,
    ) -> Self {
        let mut scopes: HashMap<GroupKind, Scope> = manifests.iter().filter_map(defined_scope).collect();
        for kind in manifests.iter().map(|manifest| manifest.id().kind()) {
            if !scopes.contains_key(kind) {
                scopes.extend(scope_of(kind).map(|scope| (kind.clone(), scope)));
            }
        }
        let place =
            |manifest: &mut Manifest| match (scopes.get(manifest.id().kind()), manifest.id().namespace()) {
                (Some(Scope::Cluster), Some(_)) => *manifest = manifest.in_namespace(None),
                (Some(Scope::Namespaced) | None, None) => {
                    *manifest = manifest.in_namespace(Some(default_namespace));
                }
                _ => {}
            };
        if manifests.len() < PARALLEL_MANIFESTS {
            manifests.iter_mut().for_each(place);
        } else {
            manifests.par_iter_mut().for_each(place);
        }
        let ((definitions, duplicates), kinds) = if manifests.len() < PARALLEL_MANIFESTS {
            (by_id(&manifests), by_kind(&manifests))
        } else {
            rayon::join(|| by_id(&manifests), || by_kind(&manifests))
        };
        Self {
            manifests,
            definitions,
            kinds,
            scopes,
            duplicates,
            default_namespace: default_namespace.into(),
        }
    }

    /// The manifests in the order of the input, without those that a later definition replaces.
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        let counts = |(position, manifest): &(usize, &Manifest)| {
            manifest.has_generated_name() || self.definitions[manifest.id()] == *position
        };
        self.manifests.iter().enumerate().filter(counts).map(|(_, manifest)| manifest)
    }

    /// Every manifest that was given, in that order and placed, replaced ones too.
    pub fn definitions(&self) -> &[Manifest] {
        &self.manifests
    }

    /// The objects of [`Self::manifests`].
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.manifests().map(Manifest::object)
    }

    /// The objects of each kind in the set, in no particular order.
    pub fn kinds(&self) -> impl Iterator<Item = (&GroupKind, &Collection)> {
        self.kinds.iter()
    }

    /// The manifest that defines `id`.
    pub fn manifest(&self, id: &Id) -> Option<&Manifest> {
        let position = self.definitions.get(id).or_else(|| {
            if id.namespace().is_some() || self.scopes.contains_key(id.kind()) {
                return None;
            }
            self.definitions.get(&Id::new(id.kind().clone(), Some(&self.default_namespace), id.name()))
        });
        position.map(|&position| &self.manifests[position])
    }

    /// Where a field of `id` is written; see [`Manifest::locate`], and [`Manifest::snippet`] for its text.
    pub fn locate(&self, id: &Id, field: &str) -> Option<Location> {
        Some(self.manifest(id)?.locate(field))
    }

    /// The objects that are defined more than once, ordered by id.
    pub fn duplicates(&self) -> &[Duplicate] {
        &self.duplicates
    }

    /// The scope of a kind that the set uses or defines, if it is known.
    pub fn scope(&self, kind: &GroupKind) -> Option<Scope> {
        self.scopes.get(kind).copied()
    }

    /// The namespace given to objects that name none.
    pub fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    /// The number of [`Self::manifests`].
    pub fn len(&self) -> usize {
        self.manifests().count()
    }

    /// Whether there are no objects.
    pub fn is_empty(&self) -> bool {
        self.manifests.is_empty()
    }
}

/// The position of the last definition of each id, and the ids that have several.
fn by_id(manifests: &[Manifest]) -> (HashMap<Id, usize>, Vec<Duplicate>) {
    let mut definitions = HashMap::with_capacity(manifests.len());
    let mut repeated: BTreeMap<&Id, Vec<Manifest>> = BTreeMap::new();
    for (position, manifest) in manifests.iter().enumerate() {
        let earlier = definitions.insert(manifest.id().clone(), position);
        if let Some(earlier) = earlier.filter(|_| !manifest.has_generated_name()) {
            repeated
                .entry(manifest.id())
                .or_insert_with(|| vec![manifests[earlier].clone()])
                .push(manifest.clone());
        }
    }
    let duplicate = |(id, manifests): (&Id, Vec<Manifest>)| {
        let differ =
            |pair: &[Manifest]| pair[0].json() != pair[1].json() && pair[0].value() != pair[1].value();
        Duplicate { id: id.clone(), is_conflict: manifests.windows(2).any(differ), manifests }
    };
    let duplicates = if manifests.len() < PARALLEL_MANIFESTS {
        repeated.into_iter().map(duplicate).collect()
    } else {
        repeated.into_par_iter().map(duplicate).collect()
    };
    (definitions, duplicates)
}

fn by_kind(manifests: &[Manifest]) -> HashMap<GroupKind, Collection> {
    let mut kinds: HashMap<GroupKind, Collection> = HashMap::default();
    for manifest in manifests {
        kinds.entry(manifest.id().kind().clone()).or_default().insert(manifest.object().clone());
    }
    kinds
}

/// The kind that a CRD defines, and its scope.
fn defined_scope(manifest: &Manifest) -> Option<(GroupKind, Scope)> {
    if *manifest.id().kind() != GroupKind::CRD {
        return None;
    }
    let spec = &DEFINED_KIND.read(manifest.object().json())["spec"];
    let kind = GroupKind::new(spec["group"].as_str()?, spec["names"]["kind"].as_str()?);
    Some((kind, Scope::deserialize(&spec["scope"]).ok()?))
}

impl View for Files {
    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        self.kinds.get(&query.kind).is_some_and(|objects| objects.matching(query).any(|object| test(object)))
    }

    fn get(&self, id: &Id) -> Lookup {
        self.manifest(id).map_or(Lookup::Absent, |manifest| Lookup::Found(manifest.object().clone()))
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        Ok(self.kinds.get(&query.kind).map(|objects| objects.select(query)).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::{self, Source};

    fn files(objects: &[&str]) -> Files {
        let text = objects.iter().flat_map(|fields| ["---\n{", fields, "}\n"]).collect::<String>();
        let manifests =
            manifest::load(&Source::from_text("all.yaml", text).unwrap()).into_manifests().unwrap();
        Files::new(manifests, "shop", |kind| match kind.kind() {
            "Namespace" | "CustomResourceDefinition" => Some(Scope::Cluster),
            _ => kind.group().is_empty().then_some(Scope::Namespaced),
        })
    }

    #[test]
    fn objects_are_placed_by_the_scope_of_their_kind() {
        let files = files(&[
            "apiVersion: v1, kind: Secret, metadata: {name: a}",
            "apiVersion: v1, kind: Secret, metadata: {name: b, namespace: other}",
            "apiVersion: v1, kind: Namespace, metadata: {name: c, namespace: stray}",
            "apiVersion: x.io/v1, kind: Zone, metadata: {name: d, namespace: stray}",
            "apiVersion: x.io/v1, kind: Odd, metadata: {name: e}",
            "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: zones.x.io}, \
             spec: {group: x.io, scope: Cluster, names: {kind: Zone}}",
        ]);
        let ids: Vec<String> = files.manifests().take(5).map(|manifest| manifest.id().to_string()).collect();
        assert_eq!(ids, ["Secret shop/a", "Secret other/b", "Namespace c", "Zone d", "Odd shop/e"]);
        for manifest in files.manifests() {
            assert_eq!(manifest.value()["metadata"]["namespace"].as_str(), manifest.id().namespace());
        }
        assert!(matches!(files.get(&Id::new(GroupKind::new("x.io", "Odd"), None, "e")), Lookup::Found(_)));
        assert!(matches!(files.get(&Id::new(GroupKind::SECRET, None, "a")), Lookup::Absent));
        assert_eq!(files.select(&Query::new(GroupKind::SECRET, Some("shop"))).unwrap().len(), 1);
        let place = files.locate(&Id::new(GroupKind::SECRET, Some("shop"), "a"), "metadata.name").unwrap();
        assert_eq!(place.to_string(), "all.yaml:2:49");
    }

    #[test]
    fn the_last_duplicate_counts_and_all_stay_visible() {
        let files = files(&[
            "apiVersion: v1, kind: Secret, metadata: {name: differs}, stringData: {k: old}",
            "apiVersion: v1, kind: Secret, metadata: {name: differs}, stringData: {k: new}",
            "apiVersion: v1, kind: Secret, metadata: {name: same}",
            "kind: Secret, metadata: {namespace: shop, name: same}, apiVersion: v1",
            "apiVersion: v1, kind: Pod, metadata: {generateName: job-}",
            "apiVersion: v1, kind: Pod, metadata: {generateName: job-}",
        ]);
        let found: Vec<_> =
            files.duplicates().iter().map(|d| (d.id.name(), d.manifests.len(), d.is_conflict)).collect();
        assert_eq!(found, [("differs", 2, true), ("same", 2, false)]);
        assert_eq!(files.len(), 4);
        assert_eq!(files.manifest(&files.duplicates()[0].id).unwrap().value()["stringData"]["k"], "new");
    }
}
