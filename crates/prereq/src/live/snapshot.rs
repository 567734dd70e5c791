//! A view of a live cluster that is read once, and only as far as it is asked about.

mod request;
mod served;
mod store;

use std::{
    borrow::Cow,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use foldhash::{HashMap, HashSet};
use futures::{StreamExt, stream};
use kube::Client;
use prereq_core::{Catalog, Cause, Code, GroupKind, Id, Key, Lookup, Object, Query, Selector, View};
use smol_str::SmolStr;

pub use self::served::Resource;
use self::{
    request::Requester,
    served::Served,
    store::{Read, Store},
};
use super::server::Server;
use crate::kind::Api;

/// Somebody is waiting for the answer, so one request gets less time than an operator's.
const DEADLINE: Duration = Duration::from_secs(15);
const CONCURRENT_REQUESTS: usize = 24;

/// A [`View`] of a cluster for one question. Read it through [`settle`](Self::settle).
///
/// A kind is listed in the namespaces that are asked about, or across the cluster if those are many. Where listing is
/// forbidden, objects are read by name. Secrets are read as metadata, and one is fetched whole only for
/// [`View::keys`]; its values are dropped on arrival. Of Events, only Warnings are read. What cannot be read is
/// unknown, and never absent.
pub struct Snapshot {
    requester: Requester,
    served: Served,
    catalog: Catalog,
    stores: HashMap<GroupKind, Store>,
    /// The reads that had no answer since the last round of requests.
    missed: Mutex<HashSet<(GroupKind, Read)>>,
}

impl Snapshot {
    /// Finds out what the cluster serves, or why it cannot be asked. It needs Kubernetes 1.27 or later.
    pub async fn open(client: Client, catalog: Catalog) -> Result<Self, Cause> {
        Ok(Self {
            served: Served::discover(&client).await?,
            requester: Requester::new(Server::reader(client, DEADLINE)),
            catalog,
            stores: HashMap::default(),
            missed: Mutex::default(),
        })
    }

    /// Runs `question` until it reads nothing that is not loaded, and gives its last answer. In between, all that it
    /// missed is requested in parallel. Such a read is [`Code::Loading`], so the last answer holds no such cause.
    pub async fn settle<T>(&mut self, mut question: impl FnMut(&Self) -> T) -> T {
        loop {
            let answer = question(self);
            let missed = std::mem::take(self.missed.get_mut().unwrap_or_else(PoisonError::into_inner));
            if missed.is_empty() {
                return answer;
            }
            self.load(missed).await;
        }
    }

    /// The kinds that the cluster serves, in order.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.served.resources.values()
    }

    /// How `kind` is served, if it is.
    pub fn resource(&self, kind: &GroupKind) -> Option<&Resource> {
        self.served.resources.get(kind)
    }

    /// Every object that has been loaded so far, in no particular order.
    pub fn loaded(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.stores.values().flat_map(|store| store.objects.iter())
    }

    /// The objects that can need something or fail to be ready, ordered by id, and why some could not be listed.
    /// With a namespace, cluster-scoped objects are left out.
    pub fn survey(&self, namespace: Option<&str>, selector: &Selector) -> (Vec<Arc<Object>>, Vec<Cause>) {
        let mut objects = Vec::new();
        let mut gaps: Vec<Cause> = self.served.dead_groups.values().cloned().collect();
        let in_scope = |resource: &&Resource| resource.api.namespaced || namespace.is_none();
        for resource in self.resources().filter(in_scope) {
            let kind = resource.kind();
            // Secrets and CRDs are too costly to read for the little that they can say.
            if resource.is_stored
                && self.catalog.is_active(kind)
                && ![GroupKind::SECRET, GroupKind::CRD].contains(kind)
            {
                match self
                    .select(&Query { selector: selector.clone(), ..Query::new(kind.clone(), namespace) })
                {
                    Ok(found) => objects.extend(found),
                    Err(cause) => gaps.push(cause),
                }
            }
        }
        (objects, gaps)
    }

    async fn load(&mut self, mut reads: HashSet<(GroupKind, Read)>) {
        for (kind, read) in &reads {
            self.stores.entry(kind.clone()).or_default().expect(read);
        }
        let keys: HashSet<&Id> = reads
            .iter()
            .filter_map(|(_, read)| if let Read::Keys(id) = read { Some(id) } else { None })
            .collect();
        if let Some(secrets) = self.stores.get_mut(&GroupKind::SECRET).filter(|_| !keys.is_empty()) {
            secrets.bundle(&keys);
        }
        loop {
            let next =
                |(kind, read): &(GroupKind, Read)| Some((kind.clone(), self.stores[kind].request_for(read)?));
            let requests: HashSet<_> = reads.iter().filter_map(next).collect();
            if requests.is_empty() {
                return;
            }
            let (requester, served) = (&self.requester, &self.served);
            let answer = |(kind, request): (GroupKind, Read)| async move {
                let answer = requester.answer(&served.resources[&kind].api, &request).await;
                (kind, request, answer)
            };
            let answers: Vec<_> =
                stream::iter(requests).map(answer).buffer_unordered(CONCURRENT_REQUESTS).collect().await;
            for (kind, request, answer) in answers {
                let objects = answer.as_deref().unwrap_or_default();
                for object in objects {
                    self.catalog.learn(object);
                }
                if let Some(crd) = self.definition_needed(&kind, objects) {
                    self.stores.entry(GroupKind::CRD).or_default();
                    reads.insert((GroupKind::CRD, Read::Object(crd)));
                }
                self.stores.entry(kind).or_default().record(request, answer);
            }
        }
    }

    /// Only the CRD tells whether a status is to be expected of a custom object that has none.
    fn definition_needed(&self, kind: &GroupKind, objects: &[Arc<Object>]) -> Option<Id> {
        let is_needed = !self.catalog.is_native(kind)
            && self.resource(&GroupKind::CRD).is_some()
            && objects.iter().any(|object| object.status_json().is_none());
        is_needed.then(|| Id::new(GroupKind::CRD, None, &self.served.resources[kind].api.resource()))
    }

    fn miss(&self, kind: &GroupKind, read: Read) -> Cause {
        self.missed.lock().unwrap_or_else(PoisonError::into_inner).insert((kind.clone(), read));
        Cause::new(Code::Loading, "it is being read")
    }

    /// The store that holds all of `kind` in `namespace`; none if nothing can be there.
    fn listed(&self, kind: &GroupKind, namespace: Option<&str>) -> Result<Option<&Store>, Cause> {
        let api = self.served.api(kind)?;
        if namespace.is_some_and(|namespace| !api.namespaced || !is_segment(namespace)) {
            return Ok(None);
        }
        let store = self.stores.get(kind);
        match store.and_then(|store| store.listed(namespace)) {
            Some(outcome) => outcome.map(|()| store).map_err(Cause::clone),
            None => Err(self.miss(kind, Read::List(namespace.map(SmolStr::new)))),
        }
    }
}

/// Whether the API server would take `name` as one step of a path. No object has any other name.
pub(crate) fn is_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

pub(crate) fn can_exist(api: &Api, id: &Id) -> bool {
    api.namespaced == id.namespace().is_some()
        && id.namespace().into_iter().chain([id.name()]).all(is_segment)
}

impl View for Snapshot {
    fn get(&self, id: &Id) -> Lookup {
        match self.served.api(id.kind()) {
            Err(cause) => Lookup::Unavailable(cause),
            Ok(api) if !can_exist(api, id) => Lookup::Absent,
            Ok(_) => (self.stores.get(id.kind()).and_then(|store| store.get(id)))
                .unwrap_or_else(|| Lookup::Unavailable(self.miss(id.kind(), Read::Object(id.clone())))),
        }
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        let store = self.listed(&query.kind, query.namespace.as_deref())?;
        Ok(store.map(|store| store.objects.select(query)).unwrap_or_default())
    }

    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        self.stores.get(&query.kind).is_some_and(|store| store.objects.matching(query).any(|one| test(one)))
    }

    fn named(&self, kind: &GroupKind, name: &str) -> Result<Vec<Arc<Object>>, Cause> {
        Ok(self.listed(kind, None)?.map(|store| store.named(name)).unwrap_or_default())
    }

    fn keys<'o>(&self, object: &'o Object) -> Result<Cow<'o, [Key]>, Cause> {
        let id = object.id();
        match self.stores.get(id.kind()) {
            Some(store) if *id.kind() == GroupKind::SECRET && !object.uid().is_empty() => store
                .keys(id)
                .unwrap_or_else(|| Err(self.miss(id.kind(), Read::Keys(id.clone()))))
                .map(Cow::Owned),
            _ => Ok(object.keys()),
        }
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }
}
