//! Reads of a set of objects.

use std::{marker::PhantomData, sync::Arc};

use foldhash::HashMap;
use kube::core::DynamicObject;
use prereq_core::{Digest, GroupKind, Id, Object, Query, Selector, View};
use serde::de::DeserializeOwned;
use smol_str::SmolStr;

use super::{
    Cx,
    object::{typed, valid_namespace},
};
use crate::{
    Kind, Needs, Read,
    engine::{Edge, Sight, Subject},
    kind::{Api, Wanted},
};

/// The objects of one kind, not read yet. They come ordered by namespace and name.
#[must_use = "naming a set does not read it"]
pub struct Set<'a, K> {
    cx: &'a Cx<'a>,
    kind: Wanted,
    query: Query,
    resource: PhantomData<fn() -> K>,
}

impl Cx<'_> {
    /// The objects of kind `K` in this resource's namespace.
    pub fn list<K: Kind>(&self) -> Set<'_, K> {
        self.set(Wanted::Typed(Api::of::<K>()))
    }

    /// The objects of a kind that is known only at run time.
    pub fn list_dynamic(&self, kind: &GroupKind) -> Set<'_, DynamicObject> {
        self.set(Wanted::Dynamic(kind.clone()))
    }

    pub(super) fn set<K>(&self, kind: Wanted) -> Set<'_, K> {
        let query = Query::new(kind.kind().clone(), self.id().namespace());
        Set { cx: self, kind, query, resource: PhantomData }
    }
}

impl<K> Set<'_, K> {
    /// Only those whose labels match.
    pub fn matching(mut self, selector: Selector) -> Self {
        self.query.selector = selector;
        self
    }

    /// Only those that have an owner with this UID.
    pub fn owned_by(mut self, uid: &str) -> Self {
        self.query.owner = Some(uid.into());
        self
    }

    /// Looks in another namespace.
    pub fn in_namespace(mut self, namespace: &str) -> Self {
        self.query.namespace = Some(namespace.into());
        self
    }

    /// Looks in every namespace that the operator works in.
    pub fn everywhere(mut self) -> Self {
        self.query.namespace = None;
        self
    }

    pub(super) fn of(self, query: Query) -> Self {
        Self { query, ..self }
    }

    /// Their ids. Only a change of membership wakes the reconciler.
    pub fn ids(&self) -> Read<Vec<Id>> {
        self.track(|object| Some(Read::met(object.id().clone())))
    }

    /// Reads `project` of each member, and registers an edge for each watch that the set spans.
    pub(super) fn track<T: Clone + PartialEq + Send + 'static>(
        &self,
        project: impl Fn(&Object) -> Option<Read<T>> + Send + Sync + 'static,
    ) -> Read<Vec<T>> {
        let queries = self.cx.is_namespaced(&self.kind).and_then(|namespaced| {
            let namespace = self.query.namespace.as_deref().filter(|_| namespaced).map(valid_namespace);
            let spanned = self.cx.world.cache.span(namespaced, namespace.transpose()?);
            Ok(spanned.into_iter().map(|namespace| Query { namespace, ..self.query.clone() }))
        });
        let project = Arc::new(project);
        let per_watch = |queries: _| -> Vec<_> {
            Iterator::map(queries, |query| self.track_watch(query, Arc::clone(&project))).collect()
        };
        Read::from(queries).and_then(per_watch).map(|lists| lists.into_iter().flatten().collect())
    }

    fn track_watch<T: Clone + PartialEq + Send + 'static>(
        &self,
        query: Query,
        project: Arc<impl Fn(&Object) -> Option<Read<T>> + Send + Sync + 'static>,
    ) -> Read<Vec<T>> {
        let members = self.cx.world.cache.select(&query);
        let subject = Subject::Set(Arc::new(query));
        // The edge goes in first, so that a projection which panics still has one.
        let index = self.cx.run.borrow().edges.len();
        self.cx.run.borrow_mut().edges.push(Edge::blind(subject.clone()));
        let members = match members {
            Ok(members) => members,
            Err(cause) => return Read::held(cause),
        };

        let see = move |object: &Object| Some((uid_digest(object), project(object)?));
        let seen: Vec<_> =
            members.iter().filter_map(|object| Some((object.id().clone(), see(object)?))).collect();
        let read = seen.iter().map(|(_, (_, read))| read.clone()).collect::<Vec<_>>().read();
        let lacking = seen.is_empty();
        let unconfirmed = self.cx.world.fetches.failure(&subject).filter(|_| lacking);
        let seen: HashMap<Id, _> = seen.into_iter().collect();
        let emptiness = self.cx.run.borrow().place().lack(&[]);
        let look = move |id: &Id, _: Option<&Object>, now: Option<&Object>| match now.and_then(&see) {
            now if now.as_ref() == seen.get(id) => Sight::Same,
            // It may have been the last member. If not, the next run has no lack for this to confirm.
            now => Sight::Changed(now.is_none().then_some(emptiness)),
        };
        self.cx.run.borrow_mut().edges[index] = Edge::seeing(subject, lacking.then_some(emptiness), look);
        unconfirmed.map_or(read, |cause| Read::held(cause.clone()))
    }
}

impl<K: DeserializeOwned + 'static> Set<'_, K> {
    /// The whole objects. Any change to one wakes the reconciler; [`project`](Self::project) is more sparing.
    pub fn get(&self) -> Read<Vec<K>> {
        let revision =
            |object: &Object| Some(Read::met((object.id().clone(), SmolStr::new(object.resource_version()))));
        let decode = |(id, _): (Id, SmolStr)| {
            Read::from(self.cx.world.cache.get(&id).object(&id).cloned()).and_then(|object| typed(&object))
        };
        self.track(revision).and_then(|members| members.into_iter().map(decode).collect::<Vec<_>>())
    }

    /// A part of each object for which `part` gives one. Only a change of those parts wakes the reconciler.
    pub fn project<T: Clone + PartialEq + Send + 'static>(
        &self,
        part: impl Fn(K) -> Option<T> + Send + Sync + 'static,
    ) -> Read<Vec<T>> {
        self.track(move |object| typed(object).map(&part).0.transpose().map(Read))
    }
}

/// Stands for the UID in what a reader saw, at a third of its size.
pub(super) fn uid_digest(object: &Object) -> Digest {
    Digest::of_bytes(object.uid().as_bytes())
}
