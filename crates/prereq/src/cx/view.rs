//! The cache as a view, for the logic of `prereq-core`.

use std::sync::Arc;

use prereq_core::{Catalog, Cause, Digest, GroupKind, Id, Index, Lookup, Object, Query, Target, View};

use super::{Cx, Ref, object::Relation};
use crate::{Read, kind::Wanted};

type See = dyn Fn(&Object) -> Read<Digest> + Send + Sync;

/// A view whose reads wake the reconciler: see [`Cx::view`].
pub struct Tracked<'a> {
    cx: &'a Cx<'a>,
    /// What matters of an object. A change of anything else wakes nobody.
    see: Arc<See>,
}

impl Cx<'_> {
    /// The cluster as a [`View`], for the judgements of `prereq-core`, such as its search for root causes.
    ///
    /// An object that is read through it wakes the reconciler when it comes or goes, when anything but its
    /// status changes, or when its readiness changes state. Of a Secret or ConfigMap only the names of the keys
    /// count, and whether they are empty. Its [`Index`] has the providers of [monitored](crate::Reconciler::monitor)
    /// kinds.
    pub fn view(&self) -> Tracked<'_> {
        Tracked::new(self, |catalog, object| Read::met(gist(catalog, object)))
    }
}

fn gist(catalog: &Catalog, object: &Object) -> Digest {
    if [GroupKind::SECRET, GroupKind::CONFIG_MAP].contains(object.id().kind()) {
        let keys = object.keys();
        let keys: Vec<_> = keys.iter().map(|key| (&key.name, key.is_empty)).collect();
        return Digest::of(&(keys, object.is_terminating()));
    }
    Digest::of(&(object.intent_json(), catalog.assess(object).state))
}

impl<'a> Tracked<'a> {
    pub(super) fn new(
        cx: &'a Cx<'a>,
        see: impl Fn(&Catalog, &Object) -> Read<Digest> + Send + Sync + 'static,
    ) -> Self {
        let catalog = cx.world.operator.catalog.clone();
        Self {
            cx,
            see: Arc::new(move |object| see(catalog.as_deref().unwrap_or(Catalog::builtin()), object)),
        }
    }

    fn wanted(&self, kind: &GroupKind) -> Wanted {
        self.cx.world.operator.declared(kind).map_or_else(|| Wanted::Dynamic(kind.clone()), Wanted::Typed)
    }

    /// Nothing is written on the strength of a read that is still loading, whatever its reader makes of it.
    fn noted(&self, cause: Cause) -> Cause {
        self.cx.run.borrow_mut().saw(std::slice::from_ref(&cause));
        cause
    }

    fn members(
        &self,
        query: &Query,
        is_member: impl Fn(&Object) -> bool + Send + Sync + 'static,
    ) -> Result<Vec<Arc<Object>>, Cause> {
        let see = Arc::clone(&self.see);
        let set = self.cx.set::<()>(self.wanted(&query.kind)).of(query.clone());
        let members =
            set.track(move |object| is_member(object).then(|| Read::met((object.id().clone(), see(object)))));
        let cached = |(id, _): (Id, _)| self.cx.world.cache.get(&id).object(&id).cloned();
        members.0.map_err(|mut causes| self.noted(causes.remove(0)))?.into_iter().map(cached).collect()
    }
}

impl View for Tracked<'_> {
    fn get(&self, id: &Id) -> Lookup {
        let target: Ref<'_, ()> = self.cx.reference(self.wanted(id.kind()), id.name(), Relation::Any);
        let target = target.in_namespace(id.namespace().unwrap_or_default());
        let see = Arc::clone(&self.see);
        let lookup = target.id().and_then(|id| match target.track(move |object| see(object)).0 {
            Err(mut causes) if causes[0].is_unknown() => Err(causes.remove(0)),
            _ => Ok(self.cx.world.cache.get(&id)),
        });
        lookup.unwrap_or_else(|cause| Lookup::Unavailable(self.noted(cause)))
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        self.members(query, |_| true)
    }

    /// Only the one that is spotted is tracked, so the rest of a large set may come and go.
    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        let Some(spotted) = self.cx.world.cache.spot(query, test) else { return false };
        let (id, query) = (spotted.id().clone(), query.clone());
        let (see, target) = (Arc::clone(&self.see), self.wanted(id.kind()));
        let target: Ref<'_, ()> = self.cx.reference(target, id.name(), Relation::Any);
        let target = target.in_namespace(id.namespace().unwrap_or_default());
        target.track(move |object| Read::met((query.matches(object), see(object)))).0.is_ok()
    }

    fn named(&self, kind: &GroupKind, name: &str) -> Result<Vec<Arc<Object>>, Cause> {
        let name = name.to_owned();
        self.members(&Query::new(kind.clone(), None), move |object| object.id().name() == name)
    }

    fn catalog(&self) -> &Catalog {
        self.cx.world.operator.rule_catalog()
    }

    fn indexes(&self) -> Option<&dyn Index> {
        Some(self)
    }
}

impl Index for Tracked<'_> {
    fn providers(&self, target: &Target) -> Vec<Arc<Object>> {
        let cache = self.cx.world.cache;
        let (mut found, sought) = cache.providers.find(self.catalog(), cache, target);
        self.cx.run.borrow_mut().sought.extend(sought);
        found.retain(|provider| matches!(self.get(provider.id()), Lookup::Found(_)));
        found
    }
}
