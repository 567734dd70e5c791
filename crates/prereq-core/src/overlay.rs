//! Manifests laid over a cluster.

use std::{
    borrow::Cow,
    sync::{Arc, Mutex, PoisonError},
};

use foldhash::HashMap;

use crate::{Catalog, Cause, Code, GroupKind, Id, Key, Lookup, Object, Query, View};

/// The cluster `below` as it would be once the manifests `above` are applied. The rules are those of `below`.
pub struct Overlay<'a, A: ?Sized, B: ?Sized> {
    above: &'a A,
    below: &'a B,
    /// The manifests that were given the status of what they replace, if that is wanted.
    updated: Option<Mutex<HashMap<Id, Arc<Object>>>>,
}

impl<'a, A: View + ?Sized, B: View + ?Sized> Overlay<'a, A, B> {
    /// A manifest hides the stored object of its name, which is then never read.
    pub fn new(above: &'a A, below: &'a B) -> Self {
        Self { above, below, updated: None }
    }

    /// A manifest takes the status and the UID of the stored object of its name, as it does when it is applied.
    pub fn keeping_status(above: &'a A, below: &'a B) -> Self {
        Self { above, below, updated: Some(Mutex::default()) }
    }

    fn applied(&self, manifest: Arc<Object>) -> Arc<Object> {
        let id = manifest.id();
        let is_data = [GroupKind::SECRET, GroupKind::CONFIG_MAP].contains(id.kind());
        let Some(updated) = self.updated.as_ref().filter(|_| !is_data) else { return manifest };
        let Lookup::Found(stored) = self.below.get(id) else { return manifest };
        let mut updated = updated.lock().unwrap_or_else(PoisonError::into_inner);
        let update = || {
            let (mut tree, metadata) = (manifest.value(), stored.metadata());
            for field in ["uid", "resourceVersion", "generation", "deletionTimestamp", "finalizers"] {
                tree["metadata"][field] = metadata[field].clone();
            }
            tree["status"] = stored.status();
            Object::from_value(&tree).map_or_else(|_| Arc::clone(&manifest), Arc::new)
        };
        Arc::clone(updated.entry(id.clone()).or_insert_with(update))
    }

    fn is_above(&self, id: &Id) -> bool {
        matches!(self.above.get(id), Lookup::Found(_))
    }

    /// Whether `kind` is missing from the cluster only until a CRD among the manifests is applied.
    fn is_coming(&self, kind: &GroupKind, cause: &Cause) -> bool {
        cause.code == Code::KindNotInstalled
            && self.catalog().definition(kind).is_some_and(|crd| self.is_above(crd))
    }
}

impl<A: View + ?Sized, B: View + ?Sized> View for Overlay<'_, A, B> {
    fn get(&self, id: &Id) -> Lookup {
        if let Lookup::Found(manifest) = self.above.get(id) {
            return Lookup::Found(self.applied(manifest));
        }
        match self.below.get(id) {
            Lookup::Unavailable(cause) if self.is_coming(id.kind(), &cause) => Lookup::Absent,
            answer => answer,
        }
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        let manifests = self.above.select(query)?;
        let mut objects = match self.below.select(query) {
            Err(cause) if self.is_coming(&query.kind, &cause) => Vec::new(),
            Err(cause) if cause.code == Code::KindNotInstalled && !manifests.is_empty() => Vec::new(),
            stored => stored?,
        };
        objects.retain(|object| !self.is_above(object.id()));
        objects.extend(manifests.into_iter().map(|manifest| self.applied(manifest)));
        objects.sort_by(|a, b| a.id().cmp(b.id()));
        Ok(objects)
    }

    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        self.above.spots(query, test)
            || self.below.spots(query, &|object| !self.is_above(object.id()) && test(object))
    }

    fn named(&self, kind: &GroupKind, name: &str) -> Result<Vec<Arc<Object>>, Cause> {
        let manifests = self.above.named(kind, name)?;
        if manifests.is_empty() {
            return self
                .below
                .named(kind, name)
                .or_else(|cause| if self.is_coming(kind, &cause) { Ok(Vec::new()) } else { Err(cause) });
        }
        Ok(manifests.into_iter().map(|manifest| self.applied(manifest)).collect())
    }

    fn keys<'o>(&self, object: &'o Object) -> Result<Cow<'o, [Key]>, Cause> {
        if self.is_above(object.id()) { self.above.keys(object) } else { self.below.keys(object) }
    }

    fn catalog(&self) -> &Catalog {
        self.below.catalog()
    }
}
