//! The watches of one kind, and which of them answers a read.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prereq_core::{Cause, Code, GroupKind, Id, Lookup, Object, Query};
use smol_str::SmolStr;

use super::{Read, unsought};
use crate::{
    engine::{Change, Health, Store, Watch, WatchEvent, WatchId},
    kind::Api,
    live::can_exist,
    rollout::{Effect, Mode},
};

/// Up to this many objects of a kind are read by name, and up to this many namespaces one by one.
const FEW_OBJECTS: usize = 4;
const FEW_NAMESPACES: usize = 8;
/// Each watch is a connection, so more objects than this are polled. As many CRDs are read by name, since all of
/// them together can be hundreds of megabytes.
const MOST_NAMED: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Area {
    Object(Id),
    /// One namespace, or the whole cluster.
    Namespace(Option<SmolStr>),
}

impl Area {
    pub(super) fn of(watch: &Watch) -> Self {
        match &watch.name {
            Some(name) => Self::Object(Id::new(watch.api.kind.clone(), watch.namespace.as_deref(), name)),
            None => Self::Namespace(watch.namespace.clone()),
        }
    }

    /// The areas that hold all of `read`, the narrowest first.
    fn around(read: &Read) -> Vec<Self> {
        let own = if let Read::Object(id) = read { Some(Self::Object(id.clone())) } else { None };
        let namespace = read.place().1.map(|namespace| Self::Namespace(Some(namespace.into())));
        own.into_iter().chain(namespace).chain([Self::Namespace(None)]).collect()
    }
}

struct Source {
    store: Store,
    /// `None` once no other way of reading is left to try.
    mode: Option<Mode>,
}

impl Source {
    fn refusal(&self) -> Option<&Cause> {
        match &self.store.health {
            Health::Down(cause) if cause.code == Code::Forbidden => Some(cause),
            _ => None,
        }
    }
}

struct Response {
    object: Arc<Object>,
    /// A poll that misses the object may have set out before the write, and a second one cannot have.
    was_missed: bool,
}

pub(super) struct Mirrored {
    pub(super) api: Result<Arc<Api>, Cause>,
    is_sought: bool,
    sources: HashMap<Area, Source>,
    /// The answers to our writes that their source has not reached.
    responses: HashMap<Id, Response>,
    names: HashSet<Id>,
    namespaces: HashSet<SmolStr>,
}

impl Mirrored {
    pub(super) fn new(kind: &GroupKind) -> Self {
        let (sources, responses, names, namespaces) = Default::default();
        Self { api: Err(unsought(kind)), is_sought: false, sources, responses, names, namespaces }
    }

    pub(super) fn is_loading(&self) -> bool {
        self.api.as_ref().is_err_and(|cause| cause.code == Code::Loading)
            || self.sources.values().any(|source| source.store.health == Health::Loading)
    }

    /// The narrowest source that is not forbidden or, if the narrowest possible one is, that.
    fn source(&self, read: &Read) -> Option<&Source> {
        let areas = Area::around(read);
        let mut sources = areas.iter().filter_map(|area| self.sources.get(area));
        sources.find(|source| source.refusal().is_none()).or_else(|| self.sources.get(&areas[0]))
    }

    fn store(&self, read: &Read) -> Result<&Store, Cause> {
        let api = self.api.as_ref().map_err(Cause::clone)?;
        let loading = || Cause::new(Code::Loading, format!("{} are being read", api.resource()));
        let store = &self.source(read).ok_or_else(loading)?.store;
        match &store.health {
            Health::Loading => Err(loading()),
            Health::Down(cause) => Err(cause.clone()),
            Health::Live | Health::Stale(_) => Ok(store),
        }
    }

    pub(super) fn get(&self, id: &Id) -> Result<Lookup, Cause> {
        if let Some(response) = self.responses.get(id) {
            return Ok(Lookup::Found(Arc::clone(&response.object)));
        }
        if self.api.as_ref().is_ok_and(|api| !can_exist(api, id)) {
            return Ok(Lookup::Absent);
        }
        let store = self.store(&Read::Object(id.clone()))?;
        match (store.objects.get(id), &store.health) {
            (Some(object), _) => Ok(Lookup::Found(Arc::clone(object))),
            (None, Health::Stale(cause)) => Err(cause.clone()),
            (None, _) => Ok(Lookup::Absent),
        }
    }

    pub(super) fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        let store = self.store(&Read::Set(query.kind.clone(), query.namespace.clone()))?;
        if let Health::Stale(cause) = &store.health {
            return Err(cause.clone());
        }
        let mut objects = store.objects.select(query);
        objects.retain(|object| !self.responses.contains_key(object.id()));
        let written = self.responses.values().map(|response| &response.object);
        objects.extend(written.filter(|object| query.matches(object)).cloned());
        objects.sort_by(|a, b| a.id().cmp(b.id()));
        Ok(objects)
    }

    pub(super) fn blindness(&self, id: &Id) -> Option<Cause> {
        match &self.source(&Read::Object(id.clone()))?.store.health {
            Health::Down(cause) | Health::Stale(cause) => Some(cause.clone()),
            Health::Loading | Health::Live => None,
        }
    }

    pub(super) fn serves(&self, read: &Read, followed: bool) -> bool {
        match (&self.api, read) {
            (Err(_), _) => self.is_sought,
            (Ok(api), Read::Object(id)) if !can_exist(api, id) => true,
            _ => self.source(read).is_some_and(|source| !followed || source.mode != Some(Mode::Once)),
        }
    }

    /// Counts `read` towards the choice between one wide watch and several narrow ones.
    pub(super) fn expect(&mut self, read: &Read) {
        if let Read::Object(id) = read {
            self.names.insert(id.clone());
        }
        self.namespaces.extend(read.place().1.map(SmolStr::new));
    }

    pub(super) fn start(&mut self, read: &Read, followed: bool, last_watch: &mut WatchId) -> Option<Effect> {
        if self.serves(read, followed) {
            return None;
        }
        let Ok(api) = self.api.clone() else {
            self.is_sought = true;
            return Some(Effect::Discover(read.place().0.clone()));
        };
        let area =
            self.source(read).map_or_else(|| self.choose(read), |source| Area::of(&source.store.watch));
        let mode = match area {
            _ if !followed => Mode::Once,
            Area::Object(_) if self.names.len() > MOST_NAMED && self.sources.len() > MOST_NAMED => Mode::Poll,
            _ => Mode::Watch,
        };
        let source = self.sources.entry(area).or_insert_with_key(|area| {
            let (namespace, name) = match area {
                Area::Object(id) => (id.namespace().map(SmolStr::new), Some(id.name().into())),
                Area::Namespace(namespace) => (namespace.clone(), None),
            };
            *last_watch += 1;
            Source {
                store: Store::new(Arc::new(Watch { id: *last_watch, api, namespace, name })),
                mode: None,
            }
        });
        source.mode = Some(mode);
        Some(Effect::Read(Arc::clone(&source.store.watch), mode))
    }

    /// The widest area that the demand calls for and that has not been refused.
    fn choose(&self, read: &Read) -> Area {
        let few = if *read.place().0 == GroupKind::CRD { MOST_NAMED } else { FEW_OBJECTS };
        let is_enough = |area: &Area| match area {
            Area::Object(_) => self.names.len() <= few,
            Area::Namespace(namespace) => namespace.is_none() || self.namespaces.len() <= FEW_NAMESPACES,
        };
        let mut areas = Area::around(read);
        areas.truncate(areas.iter().position(is_enough).map_or(areas.len(), |widest| widest + 1));
        areas
            .into_iter()
            .rfind(|area| !self.sources.contains_key(area))
            .expect("a refused one would be its source")
    }

    pub(super) fn on_response(&mut self, object: Arc<Object>) {
        let id = object.id().clone();
        self.responses.insert(id.clone(), Response { object, was_missed: false });
        self.forget_response(&id);
    }

    /// Drops the answer to a write if its source has come as far.
    fn forget_response(&mut self, id: &Id) {
        let is_reached = |response: &Response| {
            self.store(&Read::Object(id.clone())).is_ok_and(|store| store.has_reached(&response.object))
        };
        if self.responses.get(id).is_some_and(is_reached) {
            self.responses.remove(id);
        }
    }

    /// Returns the changes, and whether more than those may look different. `defined` is the kind whose CRD is
    /// watched, if one is.
    pub(super) fn on_event(
        &mut self,
        watch: &Arc<Watch>,
        event: WatchEvent,
        defined: Option<Arc<Api>>,
        effects: &mut Vec<Effect>,
    ) -> (Vec<Change>, bool) {
        let area = Area::of(watch);
        let Some(source) = self.sources.get_mut(&area) else { return Default::default() };
        if matches!(&event, WatchEvent::Failed(cause) if cause.code == Code::Forbidden) {
            let may_read = watch.name.is_some() || source.store.health == Health::Live;
            match (source.mode.take(), defined) {
                (Some(Mode::Watch), _) if may_read => {
                    source.mode = Some(Mode::Poll);
                    effects.push(Effect::Read(Arc::clone(watch), Mode::Poll));
                    return Default::default();
                }
                (Some(_), Some(api)) => {
                    effects.push(Effect::Describe(Arc::clone(watch), api));
                    return Default::default();
                }
                _ => effects.push(Effect::Stop(watch.id)),
            }
        }
        let is_sweeping = !matches!(event, WatchEvent::Changed(_) | WatchEvent::Deleted(_));
        let is_miss = matches!(&event, WatchEvent::Listed(_, version) if version.is_empty());
        let changes = source.store.on_event(event);
        let concerned: Vec<Id> = match area {
            Area::Object(id) => vec![id],
            Area::Namespace(_) if is_sweeping => self.responses.keys().cloned().collect(),
            Area::Namespace(_) => changes
                .iter()
                .filter_map(|change| Some(change.new.as_ref().or(change.old.as_ref())?.id().clone()))
                .collect(),
        };
        for id in concerned {
            let response = self.responses.get_mut(&id).filter(|_| is_miss);
            if response.is_some_and(|response| std::mem::replace(&mut response.was_missed, true)) {
                self.responses.remove(&id);
            }
            self.forget_response(&id);
        }
        (changes, is_sweeping)
    }
}
