//! The cache as one requester may read it. A warning is judged against nothing else, so it cannot tell more.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use prereq::admission::Cached;
use prereq_core::{
    Catalog, Cause, Code, GroupKind, Id, Index, Lookup, Object, Query, Target, View, suggest::Suggestion,
};

use super::{
    holds::{is_for_advice, not_in_view},
    kinds::Kinds,
    rights::{Access, Rights},
};

/// What is younger than this may belong to the install that is under way.
const INSTALL: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Copy)]
pub(super) struct Visible<'a> {
    pub(super) cache: Cached<'a>,
    pub(super) kinds: &'a Kinds,
    pub(super) rights: &'a Rights,
    /// The object that is being written.
    pub(super) subject: &'a Id,
    /// Whether it is shown as gone already.
    pub(super) is_deleted: bool,
}

impl Visible<'_> {
    /// Whether the requester may get `name`, or with none, list the kind.
    pub(super) fn permits(
        &self,
        kind: &GroupKind,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<(), Cause> {
        if !self.kinds.is_watched(kind) {
            return Err(not_in_view());
        }
        // Anyone may find out which kinds are served.
        let Some(resource) = self.cache.resource(kind) else {
            return Err(self.cache.unavailable(kind, namespace).unwrap_or_else(not_in_view));
        };
        let access = Access { group: kind.group(), resource, namespace, name };
        if self.rights.allow(access) { Ok(()) } else { Err(not_in_view()) }
    }

    /// An absence means nothing while a kind that could promise the object is out of sight.
    fn knows_providers(&self, kind: &GroupKind) -> Result<(), Cause> {
        let mut gaps =
            self.kinds.providers_of(kind).iter().filter_map(|kind| self.cache.unavailable(kind, None));
        gaps.find(|cause| cause.code != Code::KindNotInstalled).map_or(Ok(()), Err)
    }

    fn is_gone(&self, object: &Object) -> bool {
        self.is_deleted && object.id() == self.subject
    }

    fn sibling(&self, missing: &Id, kind: &GroupKind) -> Option<Id> {
        let namespace = missing.namespace().or(self.subject.namespace());
        let id = Id::new(kind.clone(), namespace.filter(|_| self.kinds.is_namespaced(kind)), missing.name());
        let Lookup::Found(sibling) = self.get(&id) else { return None };
        // An install names a Role and a ClusterRole alike, or brings one object for each of two APIs, and either may
        // come first.
        let come_in_pairs =
            kind.group() == "rbac.authorization.k8s.io" || kind.kind() == missing.kind().kind();
        let is_new = sibling.created().parse().is_ok_and(|at| Timestamp::now().duration_since(at) < INSTALL);
        let is_twin = come_in_pairs && is_new && !self.catalog().is_built_in(&id);
        (!is_twin).then_some(id)
    }
}

impl View for Visible<'_> {
    fn get(&self, id: &Id) -> Lookup {
        // The subject's own Namespace is there, or the write fails by itself.
        if id.kind().kind() == "Namespace" && Some(id.name()) == self.subject.namespace() {
            return Lookup::Unavailable(not_in_view());
        }
        let lookup = self.permits(id.kind(), id.namespace(), Some(id.name())).map(|()| self.cache.get(id));
        match lookup {
            Ok(Lookup::Absent) => {
                self.knows_providers(id.kind()).map_or_else(Lookup::Unavailable, |()| Lookup::Absent)
            }
            other => other.unwrap_or_else(Lookup::Unavailable),
        }
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        if is_for_advice(query) {
            return Err(not_in_view());
        }
        self.permits(&query.kind, query.namespace.as_deref(), None)?;
        self.knows_providers(&query.kind)?;
        let mut objects = self.cache.select(query)?;
        objects.retain(|object| !self.is_gone(object));
        Ok(objects)
    }

    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        self.permits(&query.kind, query.namespace.as_deref(), None).is_ok()
            && self.cache.spots(query, &|object| !self.is_gone(object) && test(object))
    }

    fn catalog(&self) -> &Catalog {
        self.cache.catalog()
    }

    fn indexes(&self) -> Option<&dyn Index> {
        Some(self)
    }
}

impl Index for Visible<'_> {
    /// These alone are not limited to what the requester may read. All that comes of one is silence.
    fn providers(&self, target: &Target) -> Vec<Arc<Object>> {
        self.cache.providers(target)
    }

    fn suggest(&self, missing: &Id) -> Option<Suggestion> {
        let may_list = self.permits(missing.kind(), missing.namespace(), None).is_ok();
        let near = may_list.then(|| self.cache.near_name(missing)).flatten();
        near.map(Suggestion::NearName).or_else(|| {
            let mut siblings = self.catalog().siblings(missing.kind()).into_iter();
            siblings.find_map(|kind| self.sibling(missing, &kind)).map(Suggestion::SiblingKind)
        })
    }
}
