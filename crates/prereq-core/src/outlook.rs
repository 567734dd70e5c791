//! What is there and what is coming, for questions that follow references from object to object.

use std::{cell::RefCell, sync::Arc};

use foldhash::{HashMap, HashSet};
use smol_str::SmolStr;

use crate::{
    Catalog, Cause, Code, GroupKind, Id, Lookup, Object, Query, Scope, Target, View,
    catalog::{Forecast, Reference},
};

/// In a cluster, the kinds that are searched for a `prereq/provides` annotation.
const SCRIPTED: [GroupKind; 3] = [
    GroupKind::of("apps", "Deployment"),
    GroupKind::of("apps", "StatefulSet"),
    GroupKind::of("batch", "Job"),
];
/// A selector of Pods leads to this many workloads at most, and a missing object to as many providers.
const SELECTED: usize = 8;
/// Any other selector leads to this many objects at most.
const MEMBERS: usize = 64;

/// The world in which a question is asked.
#[derive(Clone, Copy)]
pub struct World<'a> {
    /// Its objects and its rules.
    pub view: &'a dyn View,
    /// Objects that may provide others: all the manifests, if there are any.
    pub known: &'a [Arc<Object>],
    /// Whether the view includes a cluster. If so, it is searched for providers. If not, what normally comes from
    /// another install is not missed.
    pub is_live: bool,
    /// Whether somebody else supplies an object that a manifest needs.
    pub is_external: &'a dyn Fn(&Id) -> bool,
}

impl<'a> World<'a> {
    /// A cluster, and nothing else.
    pub fn live(view: &'a dyn View) -> Self {
        Self { view, known: &[], is_live: true, is_external: &|_| false }
    }

    /// A view whose `objects` are all known.
    pub fn offline(view: &'a dyn View, objects: &'a [Arc<Object>]) -> Self {
        Self { view, known: objects, is_live: false, is_external: &|_| false }
    }
}

/// A forecast that looks for providers only once a need turns out to be unmet.
pub(crate) struct Outlook<'a> {
    pub(crate) world: World<'a>,
    pub(crate) catalog: &'a Catalog,
    pub(crate) forecast: Forecast<'a, dyn View + 'a>,
    /// Why some kinds could not be searched.
    pub(crate) gaps: HashSet<Cause>,
    added: HashSet<Id>,
    provider_kinds: HashMap<GroupKind, Vec<GroupKind>>,
    /// Whether each search for providers has had all its answers.
    searches: HashMap<(GroupKind, Option<SmolStr>), bool>,
    selected: HashMap<Query, Vec<Id>>,
}

/// Whether an API server has stored `object`, as opposed to its being a manifest.
pub fn is_stored(object: &Object) -> bool {
    !(object.uid().is_empty() && object.resource_version().is_empty())
}

/// Whether `object` only repeats the pod template of its controller.
pub(crate) fn is_replica(object: &Object) -> bool {
    let kind = object.id().kind();
    object.controller().is_some()
        && matches!((kind.group(), kind.kind()), ("", "Pod") | ("apps", "ReplicaSet") | ("batch", "Job"))
}

/// Whether `reference` is to the object's own Namespace or CRD.
pub(crate) fn is_prerequisite(reference: &Reference) -> bool {
    matches!(reference.need.field.as_deref(), Some("metadata.namespace" | "kind"))
}

/// Up to `limit` members of a set, without listing all of a large one where the view can avoid it.
fn first_members(view: &dyn View, query: &Query, limit: usize) -> Vec<Id> {
    let spotted = RefCell::new(Vec::new());
    let is_enough = |object: &Object| {
        let mut spotted = spotted.borrow_mut();
        spotted.push(object.id().clone());
        spotted.len() >= limit
    };
    if view.spots(query, &is_enough) {
        return spotted.into_inner();
    }
    view.select(query).unwrap_or_default().iter().take(limit).map(|object| object.id().clone()).collect()
}

impl<'a> Outlook<'a> {
    pub(crate) fn new(world: World<'a>) -> Self {
        let catalog = world.view.catalog();
        let mut outlook = Self {
            world,
            catalog,
            forecast: Forecast::new(catalog, world.view, []),
            gaps: HashSet::default(),
            added: HashSet::default(),
            provider_kinds: HashMap::default(),
            searches: HashMap::default(),
            selected: HashMap::default(),
        };
        for object in world.known {
            outlook.add(object);
        }
        outlook
    }

    fn add(&mut self, object: &Object) {
        if !is_replica(object) && self.added.insert(object.id().clone()) {
            self.forecast.add(object);
        }
    }

    pub(crate) fn get(&self, id: &Id) -> Option<Arc<Object>> {
        if let Lookup::Found(object) = self.world.view.get(id) { Some(object) } else { None }
    }

    /// The objects of a set; none, and a note in `gaps`, if they cannot be listed.
    pub(crate) fn list(&mut self, query: &Query) -> Vec<Arc<Object>> {
        self.world.view.select(query).unwrap_or_else(|cause| {
            if cause.is_unknown() && cause.code != Code::NotInView {
                self.gaps.insert(cause);
            }
            Vec::new()
        })
    }

    /// Brings into the forecast whatever may make `target`. False while some of that is still loading.
    pub(crate) fn search(&mut self, target: &Target) -> bool {
        match (self.world.view.indexes(), target) {
            (Some(index), _) => {
                index.providers(target).iter().for_each(|provider| self.add(provider));
                true
            }
            (None, Target::Set(query)) => self.search_kind(&query.kind, query.namespace.as_deref()),
            (None, _) => target.ids().iter().all(|id| self.search_kind(id.kind(), id.namespace())),
        }
    }

    fn search_kind(&mut self, kind: &GroupKind, namespace: Option<&str>) -> bool {
        let key = (kind.clone(), namespace.map(SmolStr::new));
        if let Some(&is_complete) = self.searches.get(&key).or((!self.world.is_live).then_some(&true)) {
            return is_complete;
        }
        let catalog = self.catalog;
        let kinds =
            self.provider_kinds.entry(kind.clone()).or_insert_with(|| catalog.providers_of(kind)).clone();
        let mut is_complete = true;
        for provider in kinds.iter().chain(SCRIPTED.iter().filter(|_| namespace.is_some())) {
            let within = namespace.filter(|_| catalog.scope(provider) != Some(Scope::Cluster));
            let query = Query::new(provider.clone(), within);
            is_complete &= !self.world.view.select(&query).is_err_and(|cause| cause.code == Code::Loading);
            for object in self.list(&query) {
                self.add(&object);
            }
        }
        self.searches.insert(key, is_complete);
        is_complete
    }

    /// The objects that will make `id`. One that leaves the work to a child is left out.
    pub(crate) fn providers(&mut self, id: &Id) -> Vec<Arc<Object>> {
        self.search(&Target::Object(id.clone()));
        let mut ids: Vec<&Id> = self.forecast.providers(id).iter().map(|(provider, _)| provider).collect();
        ids.truncate(SELECTED);
        ids.sort();
        ids.dedup();
        let all: Vec<_> = ids.into_iter().filter(|one| *one != id).filter_map(|one| self.get(one)).collect();
        let delegates = |one: &Object| all.iter().any(|other| other.controller() == Some(one.uid()));
        all.iter().filter(|one| !delegates(one)).cloned().collect()
    }

    /// The first members of a set. For Pods they are the workloads that make them, if there are any.
    pub(crate) fn members(&mut self, query: &Query) -> Vec<Id> {
        if let Some(found) = self.selected.get(query) {
            return found.clone();
        }
        let (mut found, mut limit) = (Vec::new(), MEMBERS);
        if query.kind == GroupKind::POD {
            self.search(&Target::Set(query.clone()));
            limit = SELECTED;
            found.extend(self.forecast.makers_of(query).take(limit).cloned());
        }
        if found.is_empty() {
            found = first_members(self.world.view, query, limit);
        }
        found.sort();
        found.dedup();
        self.selected.insert(query.clone(), found.clone());
        found
    }

    /// Whether nobody expects the target of `reference`, which `holder` has, to be in view.
    pub(crate) fn is_supplied_elsewhere(&self, holder: &Object, reference: &Reference) -> bool {
        (reference.other_install && !self.world.is_live)
            || (!is_stored(holder) && reference.need.target.ids().iter().any(self.world.is_external))
    }
}
