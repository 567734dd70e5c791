//! One watch's objects, kept in order although lists, events and responses overtake each other.
//!
//! A response to a write or a fetch can be ahead of the watch. It is stored at once, and the events that lead
//! up to it are then ignored. That relies on the resource versions of one kind being increasing integers,
//! as Kubernetes guarantees for what it stores itself; where they are not, the latest arrival wins.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prereq_core::{Cause, Code, Collection, Id, Object};

use crate::engine::{Watch, WatchEvent};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    /// The first list has not answered.
    Loading,
    Live,
    /// It was live, and the connection is lost.
    Stale(Cause),
    /// Forbidden, not installed, or never reached.
    Down(Cause),
}

impl Health {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Loading => "loading",
            Self::Live => "live",
            Self::Stale(_) => "stale",
            Self::Down(cause) => cause.code.as_str(),
        }
    }
}

/// A change of one object. At least one side is there.
pub(crate) struct Change {
    pub(crate) old: Option<Arc<Object>>,
    pub(crate) new: Option<Arc<Object>>,
}

pub(crate) struct Store {
    pub(crate) watch: Arc<Watch>,
    pub(crate) health: Health,
    pub(crate) objects: Collection,
    pub(super) is_pinned: bool,
    /// The resource version that the watch has reached.
    position: Option<u64>,
    /// The last revisions of objects known to be gone, until the watch says so too.
    gone: HashMap<Id, Arc<Object>>,
}

fn version(object: &Object) -> Option<u64> {
    object.resource_version().parse().ok()
}

fn is_after(a: Option<u64>, b: Option<u64>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a > b)
}

impl Store {
    pub(crate) fn new(watch: Arc<Watch>) -> Self {
        let (objects, gone) = (Collection::default(), HashMap::default());
        Self { watch, health: Health::Loading, objects, is_pinned: false, position: None, gone }
    }

    fn put(&mut self, mut object: Arc<Object>) -> Option<Change> {
        let is_old_news = |known: &Arc<Object>| {
            is_after(version(known), version(&object))
                || (known.resource_version() == object.resource_version()
                    && !known.resource_version().is_empty())
        };
        let is_gone = |gone: &Arc<Object>| gone.uid() == object.uid() || is_old_news(gone);
        if self.objects.get(object.id()).is_some_and(is_old_news)
            || self.gone.get(object.id()).is_some_and(is_gone)
        {
            return None;
        }
        if let Some((known, object)) = self.objects.get(object.id()).zip(Arc::get_mut(&mut object)) {
            object.share_id(known);
        }
        Some(Change { old: self.objects.insert(Arc::clone(&object)), new: Some(object) })
    }

    fn take(&mut self, id: &Id) -> Option<Change> {
        Some(Change { old: Some(self.objects.remove(id)?), new: None })
    }

    /// Takes in what the watch has to tell, and returns how the objects differ.
    pub(crate) fn on_event(&mut self, event: WatchEvent) -> Vec<Change> {
        let (changes, health) = match event {
            WatchEvent::Changed(object) => return self.on_changed(object).into_iter().collect(),
            WatchEvent::Deleted(object) => return self.on_deleted(&object).into_iter().collect(),
            WatchEvent::Listed(objects, version) => (self.on_listed(objects, &version), Health::Live),
            WatchEvent::Resumed => (Vec::new(), Health::Live),
            WatchEvent::Failed(cause) | WatchEvent::VersionGone(cause) => match (cause.code, &self.health) {
                (Code::KindNotInstalled, _) => (self.on_listed(Vec::new(), ""), Health::Down(cause)),
                (Code::Unreachable, Health::Live | Health::Stale(_)) => (Vec::new(), Health::Stale(cause)),
                _ => (Vec::new(), Health::Down(cause)),
            },
        };
        self.health = health;
        changes
    }

    /// Whether the watch has come as far as this revision, so that it knows of it or of what became of it.
    pub(crate) fn has_reached(&self, object: &Object) -> bool {
        match version(object).zip(self.position) {
            Some((object, watch)) => object <= watch,
            None => self.objects.get(object.id()).is_some(),
        }
    }

    pub(super) fn later_than(&self, object: &Object) -> Option<&Arc<Object>> {
        self.objects.get(object.id()).filter(|known| is_after(version(known), version(object)))
    }

    fn on_changed(&mut self, object: Arc<Object>) -> Option<Change> {
        self.position = version(&object);
        self.put(object)
    }

    fn on_deleted(&mut self, object: &Object) -> Option<Change> {
        self.position = version(object);
        if self.gone.get(object.id()).is_some_and(|gone| gone.uid() == object.uid()) {
            self.gone.remove(object.id());
        }
        let known = self.objects.get(object.id())?;
        if is_after(version(known), self.position) { None } else { self.take(object.id()) }
    }

    /// Swaps in a complete list, and returns how it differs, so that no deletion is missed.
    fn on_listed(&mut self, objects: Vec<Arc<Object>>, list_version: &str) -> Vec<Change> {
        let listed_at = list_version.parse().ok();
        // After a restore from backup, versions start again from an earlier one, and ours mean nothing.
        let was_restored = is_after(self.position, listed_at);
        let is_ahead = |object: &Object| !was_restored && is_after(version(object), listed_at);
        self.position = listed_at;

        let listed: HashSet<(&Id, &str)> = objects.iter().map(|object| (object.id(), object.uid())).collect();
        self.gone.retain(|id, gone| is_ahead(gone) || (!was_restored && listed.contains(&(id, gone.uid()))));
        let is_left_over = |known: &&Arc<Object>| {
            was_restored || !(is_ahead(known) || listed.contains(&(known.id(), known.uid())))
        };
        let mut left_over: Vec<Id> =
            self.objects.iter().filter(is_left_over).map(|old| old.id().clone()).collect();
        left_over.sort();
        let mut removed: HashMap<Id, Change> =
            left_over.iter().filter_map(|id| Some((id.clone(), self.take(id)?))).collect();

        let mut changes = Vec::new();
        for object in objects {
            let replaced = removed.remove(object.id()).and_then(|change| change.old);
            changes.extend(self.put(object).map(|change| Change { old: change.old.or(replaced), ..change }));
        }
        changes.extend(left_over.iter().filter_map(|id| removed.remove(id)));
        changes
    }

    /// Stores the response to a write or a fetch, unless the watch has already passed it.
    pub(crate) fn on_response(&mut self, object: Arc<Object>) -> Option<Change> {
        let is_passed = version(&object).zip(self.position).is_some_and(|(object, watch)| object <= watch);
        if is_passed || self.health == Health::Loading { None } else { self.put(object) }
    }

    /// Records the response that the object which had this UID is gone.
    pub(crate) fn on_gone(&mut self, id: &Id, uid: &str) -> Option<Change> {
        let known = self.objects.get(id).filter(|known| known.uid() == uid)?;
        self.gone.insert(id.clone(), Arc::clone(known));
        self.take(id)
    }
}
