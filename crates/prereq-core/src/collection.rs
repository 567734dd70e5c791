//! Objects of one kind, found by name, label or owner.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, Hash},
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
use smol_str::SmolStr;

use crate::{Anchor, Id, Object, Query, suggest::Names};

/// Counting an anchor's objects in one namespace stops here. Beyond it, their number in all namespaces decides.
const CROWDED: usize = 32;

/// Objects of one kind. A query costs time in proportion to its rarest label, not to the collection.
#[derive(Debug, Default)]
pub struct Collection {
    objects: HashMap<Id, Arc<Object>>,
    /// Each is built by the first query that needs it, since most kinds are only read by name or by owner.
    by_label: OnceLock<Index>,
    by_owner: OnceLock<Index>,
    /// By namespace. Built by the first search for a near name.
    names: OnceLock<HashMap<SmolStr, Names>>,
}

#[derive(Debug)]
struct Index {
    anchors_of: fn(&Object) -> Vec<Anchor>,
    postings: BTreeSet<(Anchor, Id)>,
    counts: HashMap<Anchor, usize>,
}

impl Index {
    fn replace(&mut self, id: &Id, old: Option<&Object>, new: Option<&Object>) {
        let [old, new] = [old, new].map(|revision| revision.map(self.anchors_of).unwrap_or_default());
        if old == new {
            return;
        }
        for anchor in old {
            if self.postings.remove(&(anchor, id.clone()))
                && let Some(count @ 2..) = self.counts.remove(&anchor)
            {
                self.counts.insert(anchor, count - 1);
            }
        }
        for anchor in new {
            let is_new = self.postings.insert((anchor, id.clone()));
            *self.counts.entry(anchor).or_default() += usize::from(is_new);
        }
        release_room(&mut self.counts);
    }
}

/// Gives back the memory of a table that has mostly emptied. Called after each removal, it takes constant time
/// on average.
pub fn release_room<K: Eq + Hash, V, S: BuildHasher>(table: &mut std::collections::HashMap<K, V, S>) {
    table.shrink_to(2 * table.len() + 16);
}

impl Collection {
    /// The object with this id.
    pub fn get(&self, id: &Id) -> Option<&Arc<Object>> {
        self.objects.get(id)
    }

    /// Stores `object`, and returns the one that it replaces.
    pub fn insert(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        let old = self.get(object.id()).cloned();
        if old.is_none() {
            self.set_name(object.id(), true);
        }
        self.reindex(object.id(), old.as_deref(), Some(&object));
        self.objects.insert(object.id().clone(), object)
    }

    /// Takes an object out.
    pub fn remove(&mut self, id: &Id) -> Option<Arc<Object>> {
        let old = self.objects.remove(id)?;
        release_room(&mut self.objects);
        self.set_name(id, false);
        self.reindex(id, Some(&old), None);
        Some(old)
    }

    fn set_name(&mut self, id: &Id, is_member: bool) {
        let (Some(all), namespace) = (self.names.get_mut(), id.namespace().unwrap_or_default()) else {
            return;
        };
        let names = all.entry(namespace.into()).or_default();
        names.set(id.name(), is_member);
        if names.is_empty() {
            all.remove(namespace);
        }
    }

    /// The object of the same namespace that `missing` is most likely a slip for.
    pub fn near_name(&self, missing: &Id) -> Option<Id> {
        let all = self.names.get_or_init(|| {
            let mut names: HashMap<&str, Vec<&str>> = HashMap::default();
            for id in self.objects.keys() {
                names.entry(id.namespace().unwrap_or_default()).or_default().push(id.name());
            }
            names.into_iter().map(|(namespace, names)| (namespace.into(), Names::from_iter(names))).collect()
        });
        let name = all.get(missing.namespace().unwrap_or_default())?.nearest(missing.name())?;
        Some(Id::new(missing.kind().clone(), missing.namespace(), name))
    }

    fn reindex(&mut self, id: &Id, old: Option<&Object>, new: Option<&Object>) {
        for index in [&mut self.by_label, &mut self.by_owner].into_iter().filter_map(OnceLock::get_mut) {
            index.replace(id, old, new);
        }
    }

    fn index_for(&self, query: &Query) -> &Index {
        let build = |anchors_of| {
            let mut index = Index { anchors_of, postings: BTreeSet::new(), counts: HashMap::default() };
            self.iter().for_each(|object| index.replace(object.id(), None, Some(object)));
            index
        };
        match query.owner {
            Some(_) => self.by_owner.get_or_init(|| build(|object| Anchor::of_owners(object).collect())),
            None => {
                self.by_label.get_or_init(|| build(|object| Anchor::of_labels(object.labels()).collect()))
            }
        }
    }

    /// The objects that match `query`, ordered by id.
    pub fn select(&self, query: &Query) -> Vec<Arc<Object>> {
        let mut found: Vec<_> = self.matching(query).cloned().collect();
        found.sort_by(|a, b| a.id().cmp(b.id()));
        found.dedup_by(|a, b| a.id() == b.id());
        found
    }

    /// The same, one at a time, in an order that the objects alone decide, and perhaps repeated.
    pub fn matching(&self, query: &Query) -> impl Iterator<Item = &Arc<Object>> {
        let index = self.index_for(query);
        let namespace = query.namespace.as_deref();
        let first = Id::new(query.kind.clone(), namespace, "");
        let under = move |anchor: Anchor| {
            index.postings.range((anchor, first.clone())..).take_while(move |(other, id)| {
                *other == anchor && (namespace.is_none() || id.namespace() == namespace)
            })
        };
        let anchors = query.anchors(|anchor| match under(anchor).take(CROWDED).count() {
            CROWDED => index.counts[&anchor],
            few => few,
        });
        let candidates = anchors.into_iter().flat_map(under).map(|(_, id)| &self.objects[id]);
        candidates.filter(|object| query.matches(object))
    }

    /// Every object, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    /// The number of objects.
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    /// Whether there are no objects.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::GroupKind;

    fn pod(namespace: &str, name: &str, app: &str) -> Arc<Object> {
        let owners = json!([{"uid": format!("uid-{app}")}]);
        let metadata =
            json!({"namespace": namespace, "name": name, "labels": {"app": app}, "ownerReferences": owners});
        Arc::new(
            Object::from_value(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})).unwrap(),
        )
    }

    #[test]
    fn near_names_follow_objects_that_come_and_go_and_stay_in_their_namespace() {
        let mut pods = Collection::default();
        pods.insert(pod("b", "database", "db"));
        let near = |pods: &Collection| pods.near_name(pod("a", "databsae", "db").id());
        assert_eq!(near(&pods), None);
        let meant = pod("a", "database", "db");
        pods.insert(Arc::clone(&meant));
        pods.insert(pod("a", "database", "web"));
        assert_eq!(near(&pods).as_ref(), Some(meant.id()));
        pods.remove(meant.id());
        assert_eq!(near(&pods), None);
    }

    #[test]
    fn the_index_follows_changes_of_labels_and_owners() {
        let mut pods = Collection::default();
        for (namespace, name, app) in [("a", "1", "db"), ("a", "2", "web"), ("b", "3", "db")] {
            pods.insert(pod(namespace, name, app));
        }
        let query = |namespace, selector: &str| Query {
            selector: selector.parse().unwrap(),
            ..Query::new(GroupKind::of("", "Pod"), namespace)
        };
        let names = |pods: &Collection, query| -> String {
            pods.select(&query).iter().map(|pod| pod.id().name().to_owned()).collect()
        };
        assert_eq!(names(&pods, query(None, "app=db")), "13");
        assert_eq!(names(&pods, query(Some("a"), "app in (web,db)")), "12");

        assert_eq!(names(&pods, query(Some("a"), "app")), "12");
        assert_eq!(names(&pods, query(None, "app,tier")), "");

        pods.insert(pod("a", "2", "db"));
        pods.remove(pod("a", "1", "db").id());
        assert_eq!(names(&pods, query(Some("a"), "app=db")), "2");
        assert_eq!(names(&pods, query(None, "app!=db")), "");
        assert_eq!(names(&pods, Query { owner: Some("uid-db".into()), ..query(None, "") }), "23");
    }
}
