//! The objects of every watched kind, and how far each watch can be trusted.

mod store;

use std::{collections::BTreeMap, sync::Arc};

use foldhash::{HashMap, HashSet};
use prereq_core::{Cause, Code, GroupKind, Id, Lookup, Object, Query, View};
use smol_str::SmolStr;

pub(crate) use self::store::{Change, Health, Store};
use super::{Effect, Subject, Watch, WatchId, providers::Providers};
use crate::{
    fields::is_built_in,
    kind::{Api, Wanted},
};

pub(crate) struct Cache {
    /// The namespaces that the operator works in; none for the whole cluster.
    namespaces: Vec<SmolStr>,
    kinds: HashMap<GroupKind, CachedKind>,
    /// The kinds that are watched for good from their discovery on.
    monitored: HashSet<GroupKind>,
    /// What the objects of those kinds will make.
    pub(crate) providers: Providers,
    last_watch: WatchId,
    pub(super) is_sweep_due: bool,
}

struct CachedKind {
    /// Until a dynamic kind is discovered, why it is not.
    api: Result<Arc<Api>, Cause>,
    is_typed: bool,
    /// By namespace; the empty one is the whole cluster.
    stores: BTreeMap<SmolStr, Store>,
}

impl Cache {
    pub(super) fn new(namespaces: Vec<SmolStr>) -> Self {
        let (kinds, monitored, providers) = Default::default();
        Self { namespaces, kinds, monitored, providers, last_watch: 0, is_sweep_due: false }
    }

    pub(crate) fn api(&self, kind: &GroupKind) -> Option<&Result<Arc<Api>, Cause>> {
        self.kinds.get(kind).map(|cached| &cached.api)
    }

    pub(crate) fn works_in(&self, namespace: Option<&str>) -> bool {
        let is_ours =
            |namespace| self.namespaces.binary_search_by(|other| other.as_str().cmp(namespace)).is_ok();
        self.namespaces.is_empty() || namespace.is_none_or(is_ours)
    }

    /// The namespace of the watch that covers objects in `namespace`.
    pub(super) fn watched_namespace<'a>(&self, namespace: Option<&'a str>) -> Option<&'a str> {
        namespace.filter(|_| !self.namespaces.is_empty())
    }

    /// Splits a query's namespace into ones that each lie within one watch.
    pub(crate) fn span(&self, namespaced: bool, namespace: Option<&str>) -> Vec<Option<SmolStr>> {
        if namespaced && namespace.is_none() && !self.namespaces.is_empty() {
            return self.namespaces.iter().cloned().map(Some).collect();
        }
        vec![namespace.map(SmolStr::new)]
    }

    pub(super) fn store(&self, kind: &GroupKind, namespace: Option<&str>) -> Option<&Store> {
        self.kinds.get(kind)?.stores.get(self.watched_namespace(namespace).unwrap_or_default())
    }

    pub(super) fn store_mut(&mut self, kind: &GroupKind, namespace: Option<&str>) -> Option<&mut Store> {
        let namespace = self.watched_namespace(namespace).unwrap_or_default();
        self.kinds.get_mut(kind)?.stores.get_mut(namespace)
    }

    /// Returns whether the object is cached. An id is larger than most that holds one, so `id` then shares its.
    pub(super) fn share_id(&self, id: &mut Id) -> bool {
        let cached = self.store(id.kind(), id.namespace()).and_then(|store| store.objects.get(id));
        cached.map(|cached| id.clone_from(cached.id())).is_some()
    }

    /// The cached revision of `object`, if it is a later one.
    pub(super) fn later_than(&self, object: &Object) -> Option<&Arc<Object>> {
        self.store(object.id().kind(), object.id().namespace())?.later_than(object)
    }

    /// Whether the watch that covers `subject` has yet to answer.
    pub(super) fn is_listing(&self, subject: &Subject) -> bool {
        self.store(subject.kind(), subject.namespace()).is_some_and(|store| store.health == Health::Loading)
    }

    pub(super) fn stores(&self) -> impl Iterator<Item = &Store> {
        self.kinds.values().flat_map(|cached| cached.stores.values())
    }

    /// Why a miss in this part of the cache does not mean "absent", if it does not.
    pub(crate) fn unavailable(&self, kind: &GroupKind, namespace: Option<&str>) -> Option<Cause> {
        match self.store(kind, namespace).map(|store| &store.health) {
            None if let Some(Err(cause)) = self.api(kind) => Some(cause.clone()),
            None | Some(Health::Loading) => Some(loading(kind)),
            Some(Health::Live) => None,
            Some(Health::Stale(cause) | Health::Down(cause)) => Some(cause.clone()),
        }
    }

    /// A cause, if some watch of `kind` has yet to answer.
    pub(crate) fn loading(&self, kind: &GroupKind) -> Option<Cause> {
        let mut stores = self.kinds.get(kind)?.stores.values();
        stores.any(|store| store.health == Health::Loading).then(|| loading(kind))
    }

    pub(super) fn is_loading(&self) -> bool {
        self.stores().any(|store| store.health == Health::Loading)
            || self
                .kinds
                .values()
                .any(|cached| cached.api.as_ref().is_err_and(|cause| cause.code == Code::Loading))
    }

    pub(super) fn unsynced(&self) -> Vec<Cause> {
        // A monitored kind that is forbidden, or has a broken conversion webhook, must not stop all the others.
        let counts = |kind: &GroupKind, cause: &Cause| match cause.code {
            _ if !self.is_monitored(kind) => cause.is_unknown(),
            code => code == Code::Loading || (code == Code::Unreachable && is_built_in(kind)),
        };
        let pinned = self.stores().filter(|store| store.is_pinned);
        let watches = pinned.filter_map(|store| match &store.health {
            Health::Loading => Some((&store.watch.api.kind, loading(&store.watch.api.kind))),
            Health::Down(cause) => Some((&store.watch.api.kind, cause.clone())),
            _ => None,
        });
        let lookups = self.monitored.iter().filter_map(|kind| Some((kind, self.api(kind)?.clone().err()?)));
        watches.chain(lookups).filter(|(kind, cause)| counts(kind, cause)).map(|(_, cause)| cause).collect()
    }

    pub(super) fn watch_count(&self) -> usize {
        self.stores().count()
    }

    pub(super) fn object_count(&self) -> usize {
        self.stores().map(|store| store.objects.len()).sum()
    }

    /// Watches a kind wherever the operator works, for good.
    pub(super) fn pin(&mut self, api: &Api, effects: &mut Vec<Effect>) {
        self.learn(&Wanted::Typed(api.clone()), effects);
        for namespace in self.span(api.namespaced, None) {
            self.watch(&api.kind, namespace.as_deref(), effects);
            self.store_mut(&api.kind, namespace.as_deref()).expect("it was just started").is_pinned = true;
        }
    }

    pub(super) fn is_monitored(&self, kind: &GroupKind) -> bool {
        self.monitored.contains(kind)
    }

    /// Looks a kind up, to pin it when it is found.
    pub(super) fn monitor(&mut self, kind: &GroupKind, effects: &mut Vec<Effect>) {
        self.monitored.insert(kind.clone());
        self.learn(&Wanted::Dynamic(kind.clone()), effects);
    }

    pub(super) fn pin_monitored(&mut self, kind: &GroupKind, effects: &mut Vec<Effect>) {
        if let Some(Ok(api)) = self.api(kind).filter(|_| self.is_monitored(kind)).cloned() {
            self.pin(&api, effects);
        }
    }

    /// Some object that matches `query` and passes `test`, from a watch that is live.
    pub(crate) fn spot(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> Option<&Arc<Object>> {
        let store = self.store(&query.kind, query.namespace.as_deref())?;
        (store.health == Health::Live).then(|| store.objects.matching(query).find(|object| test(object)))?
    }

    /// Takes note of a kind that was read. Returns whether that ends a wait for its discovery.
    pub(super) fn learn(&mut self, wanted: &Wanted, effects: &mut Vec<Effect>) -> bool {
        let kind = wanted.kind();
        let was_waiting = match (wanted, self.api(kind)) {
            (_, Some(Ok(_))) | (Wanted::Dynamic(_), Some(Err(_))) => return false,
            (_, known) => known.is_some(),
        };
        let api = match wanted {
            Wanted::Typed(api) => Ok(Arc::new(api.clone())),
            Wanted::Dynamic(_) => Err(Cause::new(Code::Loading, format!("kind {kind} is being looked up"))),
        };
        effects.extend(was_waiting.then(|| Effect::StopDiscovery(kind.clone())));
        effects.extend(api.is_err().then(|| Effect::Discover(kind.clone())));
        self.kinds.insert(kind.clone(), CachedKind { is_typed: api.is_ok(), api, stores: BTreeMap::new() });
        was_waiting
    }

    /// Records what discovery found. Returns whether it is news.
    pub(super) fn discovered(&mut self, kind: &GroupKind, api: Result<Api, Cause>) -> bool {
        let api = api.map(Arc::new);
        let waiting = self.kinds.get_mut(kind).filter(|cached| cached.api.is_err() && cached.api != api);
        waiting.map(|cached| cached.api = api).is_some()
    }

    /// Starts the watch that covers `namespace`, unless it runs.
    pub(super) fn watch(&mut self, kind: &GroupKind, namespace: Option<&str>, effects: &mut Vec<Effect>) {
        let namespace = self.watched_namespace(namespace);
        let Some(CachedKind { api: Ok(api), stores, .. }) = self.kinds.get_mut(kind) else { return };
        if !stores.contains_key(namespace.unwrap_or_default()) {
            self.last_watch += 1;
            let watch = Watch {
                id: self.last_watch,
                api: Arc::clone(api),
                namespace: namespace.map(SmolStr::new),
                name: None,
            };
            let watch = Arc::new(watch);
            effects.push(Effect::StartWatch(Arc::clone(&watch)));
            stores.insert(namespace.unwrap_or_default().into(), Store::new(watch));
        }
    }

    /// Forgets a dynamic kind, so that the next read discovers it afresh. Returns its watches.
    pub(super) fn forget_dynamic(&mut self, kind: &GroupKind) -> Option<Vec<Arc<Watch>>> {
        self.kinds.get(kind).filter(|cached| !cached.is_typed)?;
        Some(self.kinds.remove(kind)?.stores.into_values().map(|store| store.watch).collect())
    }

    /// Stops the watches and look-ups for which `is_read` (with no watch, for a look-up) does not hold.
    pub(super) fn sweep(
        &mut self,
        is_read: impl Fn(&GroupKind, Option<&Watch>) -> bool,
        effects: &mut Vec<Effect>,
    ) {
        self.kinds.retain(|kind, cached| {
            let unread =
                |_: &SmolStr, store: &mut Store| !store.is_pinned && !is_read(kind, Some(&store.watch));
            effects.extend(
                cached.stores.extract_if(.., unread).map(|(_, store)| Effect::StopWatch(store.watch.id)),
            );
            let keep = !cached.stores.is_empty() || self.monitored.contains(kind) || is_read(kind, None);
            effects.extend((!keep && cached.api.is_err()).then(|| Effect::StopDiscovery(kind.clone())));
            keep
        });
    }
}

fn loading(kind: &GroupKind) -> Cause {
    Cause::new(Code::Loading, format!("{kind} is being listed"))
}

impl View for Cache {
    fn get(&self, id: &Id) -> Lookup {
        // While a watch reconnects, what it last showed is still the best that is known. What it did not show
        // is unknown.
        let trusted = |store: &&Store| matches!(store.health, Health::Live | Health::Stale(_));
        match self.store(id.kind(), id.namespace()).filter(trusted).and_then(|store| store.objects.get(id)) {
            Some(object) => Lookup::Found(Arc::clone(object)),
            None => self.unavailable(id.kind(), id.namespace()).map_or(Lookup::Absent, Lookup::Unavailable),
        }
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        let namespace = query.namespace.as_deref();
        self.unavailable(&query.kind, namespace).map_or(Ok(()), Err)?;
        Ok(self.store(&query.kind, namespace).map(|store| store.objects.select(query)).unwrap_or_default())
    }
}
