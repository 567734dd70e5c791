//! What a webhook may ask a running engine. Nothing here leaves an edge or starts a watch.

use std::sync::Arc;

use prereq_core::{Catalog, Cause, GroupKind, Id, Index, Lookup, Object, Query, Target, View};

use super::{Cache, Engine};

/// The engine between two of its runs.
#[derive(Clone, Copy)]
pub struct Inspection<'a>(&'a Engine);

/// The cache as a view. It answers only from watches that are live, and its [`Index`] has the providers of
/// [monitored](crate::Reconciler::monitor) kinds.
#[derive(Clone, Copy)]
pub struct Cached<'a> {
    cache: &'a Cache,
    catalog: &'a Catalog,
}

impl Engine {
    pub(crate) fn inspect(&self) -> Inspection<'_> {
        Inspection(self)
    }
}

impl<'a> Inspection<'a> {
    /// Whether some watch or look-up has yet to give its first answer.
    pub fn is_loading(self) -> bool {
        self.0.cache.is_loading()
    }

    /// The cached objects.
    pub fn view(self) -> Cached<'a> {
        Cached { cache: &self.0.cache, catalog: self.0.operator.rule_catalog() }
    }

    /// The resources whose last run read `object`, by name or in a set, each once. It takes no scan.
    pub fn readers(self, object: &Object) -> Vec<&'a Object> {
        let Engine { edges, resources, .. } = self.0;
        let mut found = edges.near(object.id(), [object].into_iter());
        found.retain(|(key, position)| resources[key].edges[*position].subject.covers(object));
        found.dedup_by_key(|(key, _)| *key);
        found.into_iter().map(|(key, _)| &*resources[&key].object).collect()
    }
}

impl Cached<'_> {
    /// The plural name by which RBAC knows `kind`, once that is discovered.
    pub fn resource(&self, kind: &GroupKind) -> Option<&str> {
        Some(&self.cache.api(kind)?.as_ref().ok()?.plural)
    }

    /// Why the objects of `kind` in `namespace` are out of sight, if they are.
    pub fn unavailable(&self, kind: &GroupKind, namespace: Option<&str>) -> Option<Cause> {
        self.cache.unavailable(kind, namespace)
    }

    /// The object of the same kind and namespace that `missing` is most likely a slip for.
    pub fn near_name(&self, missing: &Id) -> Option<Id> {
        self.cache.store(missing.kind(), missing.namespace())?.objects.near_name(missing)
    }
}

impl View for Cached<'_> {
    fn get(&self, id: &Id) -> Lookup {
        self.unavailable(id.kind(), id.namespace()).map_or_else(|| self.cache.get(id), Lookup::Unavailable)
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        self.cache.select(query)
    }

    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        self.cache.spot(query, test).is_some()
    }

    fn catalog(&self) -> &Catalog {
        self.catalog
    }

    fn indexes(&self) -> Option<&dyn Index> {
        Some(self)
    }
}

impl Index for Cached<'_> {
    fn providers(&self, target: &Target) -> Vec<Arc<Object>> {
        self.cache.providers.find(self.catalog, self.cache, target).0
    }
}
