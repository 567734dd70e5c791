//! From a change in the cache to the resources that it wakes.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use prereq_core::{Cause, Digest, GroupKind, Id, Object, release_room};

use super::{
    Edge, Effect, Engine, Key, Resource, Sight, Subject, Timer, Watch, WatchEvent,
    cache::{Change, Health},
    edges::{Probe, Topic},
    lack::keep_confirmed,
    queue::Lane,
};
use crate::{cx::scope_of, kind::Api};

/// How long a watch outlives its last reader, so that a reader that comes and goes causes no relist.
const LINGER: Duration = Duration::from_secs(10);

/// Whether a change was seen happening, or only found by comparing a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Witnessed,
    Listed,
}

impl Engine {
    pub(super) fn on_watch(&mut self, watch: &Watch, event: WatchEvent) {
        let (kind, namespace) = (&watch.api.kind, watch.namespace.as_deref());
        if self.cache.store(kind, namespace).is_none_or(|store| store.watch.id != watch.id) {
            return;
        }
        if matches!(event, WatchEvent::VersionGone(_))
            && let Some(stopped) = self.cache.forget_dynamic(kind)
        {
            for watch in stopped {
                self.effects.push(Effect::StopWatch(watch.id));
                self.wake_readers(&Topic::Watch(kind, watch.namespace.as_deref()), kind, |_| true);
            }
            self.monitor_afresh(kind);
            return;
        }
        let is_single = matches!(event, WatchEvent::Changed(_) | WatchEvent::Deleted(_));
        let store = self.cache.store_mut(kind, namespace).expect("it was just found");
        let before = store.health.clone();
        let (changes, health) = (store.on_event(event), store.health.clone());
        for change in changes {
            self.on_change(Some(change), if is_single { Source::Witnessed } else { Source::Listed });
        }
        if before != health {
            self.on_health(watch, &health);
        }
    }

    fn on_health(&mut self, watch: &Watch, health: &Health) {
        let (kind, namespace) = (&watch.api.kind, watch.namespace.as_deref());
        match health {
            Health::Stale(cause) | Health::Down(cause) => {
                tracing::warn!(%kind, namespace, %cause, "not watching");
            }
            _ => tracing::info!(%kind, namespace, "watching"),
        }
        self.queue.on_list_answered();
        // A lost connection changes nothing that was seen, and status could not be written anyway.
        if matches!(health, Health::Stale(_)) {
            return;
        }
        let is_live = *health == Health::Live;
        self.wake_readers(&Topic::Watch(kind, namespace), kind, |is_blind| is_blind || !is_live);
        self.wake_readers(&Topic::Kind(kind), kind, |_| true);
        if is_live && self.operator.is_output(kind) {
            // Pruning was impossible until now.
            let outputs =
                self.cache.store(kind, namespace).into_iter().flat_map(|store| store.objects.iter());
            let mut owners: Vec<Key> = outputs.filter_map(|output| self.owner_of(output)).collect();
            owners.sort_unstable();
            for owner in owners {
                self.wake(owner, kind);
            }
        }
    }

    fn wake_readers(&mut self, topic: &Topic<'_>, kind: &GroupKind, when: impl Fn(bool) -> bool) {
        let is_affected =
            |&(key, position): &(Key, usize)| when(self.resources[&key].edges[position].probe.is_none());
        for (key, _) in self.edges.under(topic).filter(is_affected).collect::<Vec<_>>() {
            self.wake(key, kind);
        }
    }

    pub(super) fn on_discovered(&mut self, kind: &GroupKind, api: Result<Api, Cause>) {
        if self.cache.discovered(kind, api) {
            self.cache.pin_monitored(kind, &mut self.effects);
            self.wake_kind_readers(kind);
        }
    }

    /// Starts again with a kind that the cache has forgotten, if it is monitored.
    fn monitor_afresh(&mut self, kind: &GroupKind) {
        if self.operator.monitored().any(|api| api.kind == *kind) {
            let of_kind = self.keys.iter().filter(|(id, _)| id.kind() == kind).map(|(_, key)| *key);
            of_kind.collect::<Vec<_>>().into_iter().for_each(|key| self.remove_resource(key));
            self.cache.monitor(kind, &mut self.effects);
        }
    }

    pub(super) fn wake_kind_readers(&mut self, kind: &GroupKind) {
        self.wake_readers(&Topic::Kind(kind), kind, |_| true);
    }

    pub(super) fn on_response(&mut self, object: Arc<Object>) {
        let store = self.cache.store_mut(object.id().kind(), object.id().namespace());
        let change = store.and_then(|store| store.on_response(object));
        self.on_change(change, Source::Witnessed);
    }

    pub(super) fn on_gone(&mut self, id: &Id, uid: &str) {
        let change = self.cache.store_mut(id.kind(), id.namespace()).and_then(|store| store.on_gone(id, uid));
        self.on_change(change, Source::Witnessed);
    }

    fn on_change(&mut self, change: Option<Change>, source: Source) {
        let Some(Change { old, new }) = change else { return };
        let Some(id) = old.as_ref().or(new.as_ref()).map(|object| object.id().clone()) else { return };
        self.forget_fetch_failure(&Subject::Object(id.clone()));
        self.tell_readers(&id, old.as_deref(), new.as_deref(), source);
        if self.cache.is_monitored(id.kind()) {
            let catalog = self.operator.rule_catalog();
            for key in self.cache.providers.update(catalog, old.as_deref(), new.as_deref()) {
                self.wake(key, &id);
            }
        }
        if self.operator.is_output(id.kind()) {
            self.tell_owner(old.as_deref(), new.as_deref());
        }
        if let Some(reconciler) = self.operator.reconciler_of(id.kind())
            && self.cache.works_in(id.namespace())
        {
            self.update_resource(&id, new, reconciler);
        }
    }

    fn tell_readers(&mut self, id: &Id, old: Option<&Object>, new: Option<&Object>, source: Source) {
        for (key, position) in self.edges.near(id, old.into_iter().chain(new)) {
            let resource = self.resources.get_mut(&key).expect("edges go with their resource");
            let edge = &mut resource.edges[position];
            let now = new.filter(|new| edge.subject.covers(new));
            if now.is_none() && !old.is_some_and(|old| edge.subject.covers(old)) {
                continue;
            }
            // A projection that panics will do so again in the run, where it is reported.
            let look = |probe: &Probe| catch_unwind(AssertUnwindSafe(|| probe(id, old, now))).ok();
            edge.lack = match edge.probe.as_deref().and_then(look) {
                Some(Sight::Same) => continue,
                Some(Sight::Changed(lack)) => lack,
                None => None,
            };
            edge.is_confirmed = source == Source::Witnessed;
            self.wake(key, id);
        }
    }

    /// An object that has just become ours, or moved to another scope, may be one to prune.
    fn tell_owner(&mut self, old: Option<&Object>, new: Option<&Object>) {
        let Some((new, owner)) = new.and_then(|new| Some((new, self.owner_of(new)?))) else { return };
        if let Some(old) = old {
            self.resources.get_mut(&owner).expect("keys go with their resource").follow_output(old, new);
        }
        let is_known = old.is_some_and(|old| {
            old.has_intent_of(new) || (old.controller(), scope_of(old)) == (new.controller(), scope_of(new))
        });
        if !is_known {
            self.wake(owner, new.id());
        }
    }

    fn owner_of(&self, output: &Object) -> Option<Key> {
        self.keys_by_uid.get(&Digest::of_bytes(output.controller()?.as_bytes())).copied()
    }

    fn update_resource(&mut self, id: &Id, object: Option<Arc<Object>>, reconciler: usize) {
        if let Some(&key) = self.keys.get(id) {
            let resource = self.resources.get_mut(&key).expect("keys go with their resource");
            match object.as_ref().filter(|object| object.uid() == resource.object.uid()) {
                Some(object) => {
                    let old = std::mem::replace(&mut resource.object, Arc::clone(object));
                    let is_edited = !old.has_intent_of(object);
                    if is_edited {
                        // Whoever edits it may have supplied the missing object first, and given it another use.
                        resource.edges.iter_mut().for_each(|edge| edge.is_confirmed = false);
                    }
                    // An observer has to hear of every revision, to know which its answer is for.
                    if !is_edited && self.operator.reconcilers[reconciler].observer.is_none() {
                        self.check_status(key);
                    } else {
                        self.wake(key, id);
                    }
                    return;
                }
                None => self.remove_resource(key),
            }
        }
        let Some(object) = object else { return };
        self.last_key.0 += 1;
        let key = self.last_key;
        self.keys.insert(id.clone(), key);
        self.keys_by_uid.insert(Digest::of_bytes(object.uid().as_bytes()), key);
        let mut resource = Resource::new(object, reconciler);
        let reconciler = &self.operator.reconcilers[reconciler];
        if !reconciler.parents.is_empty() {
            self.parts.add_member(id);
        } else if reconciler.observer.is_none() && !reconciler.is_monitor() {
            resource.is_new = true;
            self.queue.wait(key, Lane::New);
        }
        self.resources.insert(key, Box::new(resource));
        self.wake(key, id);
    }

    fn remove_resource(&mut self, key: Key) {
        self.replace_edges(key, Vec::new());
        self.replace_calls(key, Vec::new(), false);
        self.set_alarm(key, None);
        let resource = self.resources.remove(&key).expect("keys go with their resource");
        if let Some(observer) = &self.operator.reconcilers[resource.reconciler].observer {
            observer(&resource.object, None);
        }
        let id = resource.object.id();
        self.keys.remove(id);
        self.keys_by_uid.remove(&Digest::of_bytes(resource.object.uid().as_bytes()));
        release_room(&mut self.resources);
        release_room(&mut self.keys);
        release_room(&mut self.keys_by_uid);
        self.cycles.forget(id);
        self.cache.providers.seek(key, Vec::new());
        self.monitors.forget(key, &resource.object);
        if let Some(reports) = &mut self.reports {
            reports.remove(id);
        }
        self.remove_from_parts(key, &resource.object);
    }

    /// Makes `edges` the resource's edges, and starts and releases what that calls for.
    pub(super) fn replace_edges(&mut self, key: Key, edges: Vec<Edge>) {
        let resource = self.resources.get_mut(&key).expect("only a resource has edges");
        let mut edges = edges.into_boxed_slice();
        for edge in &mut edges {
            if let Subject::Object(id) = &mut edge.subject {
                self.cache.share_id(id);
            }
        }
        keep_confirmed(&resource.edges, &mut edges);
        self.edges.replace(key, &resource.edges, &mut edges, &self.cache);
        let old = std::mem::replace(&mut resource.edges, edges);

        for subject in resource.edges.iter().map(|edge| &edge.subject) {
            if !matches!(subject, Subject::Kind(_)) {
                self.cache.watch(subject.kind(), subject.namespace(), &mut self.effects);
            }
        }
        for edge in &old {
            if let (Subject::Object(id), true) = (&edge.subject, edge.holds_values)
                && !self.edges.has_any(&Topic::Values(id))
            {
                self.fetches.release(id);
            }
        }
        let is_dropped = |(position, old): (usize, &Edge)| {
            resource.edges.get(position).is_none_or(|new| new.subject != old.subject)
        };
        if !self.cache.is_sweep_due && old.iter().enumerate().any(is_dropped) {
            self.cache.is_sweep_due = true;
            self.effects.push(Effect::After(LINGER, Timer::Sweep));
        }
    }

    pub(super) fn on_sweep(&mut self) {
        self.cache.is_sweep_due = false;
        let is_read = |kind: &GroupKind, watch: Option<&Watch>| match watch {
            Some(watch) => self.edges.has_any(&Topic::Watch(kind, watch.namespace.as_deref())),
            None => self.edges.has_any(&Topic::Kind(kind)),
        };
        self.cache.sweep(is_read, &mut self.effects);
    }
}
