//! What has been read of one kind, and which request answers a read that has no answer yet.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use prereq_core::{Cause, Code, Collection, GroupKind, Id, Key, Lookup, Object};
use smol_str::SmolStr;

/// Up to this many namespaces are listed one by one, and this many cluster-scoped objects are read by name.
const FEW: usize = 4;

/// A read of one kind, or the request that is made for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Read {
    /// Every object in a namespace, or in the cluster.
    List(Option<SmolStr>),
    Object(Id),
    /// The keys of a Secret.
    Keys(Id),
}

#[derive(Default)]
pub(super) struct Store {
    pub(super) objects: Collection,
    /// The requests that were made, with the cause of each that failed.
    outcomes: HashMap<Read, Result<(), Cause>>,
    keys: HashMap<Id, Vec<Key>>,
    /// The namespaces, or the cluster-scoped names, that were asked about.
    places: HashSet<SmolStr>,
    by_name: OnceLock<HashMap<SmolStr, Vec<Arc<Object>>>>,
}

impl Store {
    /// How listing `namespace` went, if it was tried.
    pub(super) fn listed(&self, namespace: Option<&str>) -> Option<Result<(), &Cause>> {
        let outcome = |namespace: Option<&str>| {
            self.outcomes.get(&Read::List(namespace.map(SmolStr::new))).map(|done| done.as_ref().copied())
        };
        // A refusal across the cluster says nothing of one namespace.
        outcome(None)
            .filter(|whole| !whole.is_err_and(|cause| cause.code == Code::Forbidden))
            .or_else(|| outcome(namespace))
    }

    pub(super) fn get(&self, id: &Id) -> Option<Lookup> {
        if let Some(object) = self.objects.get(id) {
            return Some(Lookup::Found(Arc::clone(object)));
        }
        let outcome = self
            .listed(id.namespace())
            .filter(|listed| !listed.is_err_and(|cause| cause.code == Code::Forbidden))
            .or_else(|| self.outcomes.get(&Read::Object(id.clone())).map(|done| done.as_ref().copied()))?;
        Some(outcome.map_or_else(|cause| Lookup::Unavailable(cause.clone()), |()| Lookup::Absent))
    }

    pub(super) fn keys(&self, id: &Id) -> Option<Result<Vec<Key>, Cause>> {
        let outcome = self.outcomes.get(&Read::Keys(id.clone()))?.clone();
        Some(outcome.and_then(|()| self.keys.get(id).cloned().ok_or_else(|| Cause::not_found(id))))
    }

    pub(super) fn named(&self, name: &str) -> Vec<Arc<Object>> {
        let index = self.by_name.get_or_init(|| {
            let mut index: HashMap<SmolStr, Vec<_>> = HashMap::default();
            self.objects
                .iter()
                .for_each(|one| index.entry(one.id().name().into()).or_default().push(one.clone()));
            index
        });
        let mut objects = index.get(name).cloned().unwrap_or_default();
        objects.sort_by(|a, b| a.id().cmp(b.id()));
        objects
    }

    /// Counts `read` towards the choice between one wide request and several narrow ones.
    pub(super) fn expect(&mut self, read: &Read) {
        match read {
            Read::List(namespace) => self.places.extend(namespace.clone()),
            // All CRDs together can be hundreds of megabytes.
            Read::Object(id) if *id.kind() != GroupKind::CRD => {
                self.places.insert(id.namespace().unwrap_or(id.name()).into());
            }
            Read::Object(_) | Read::Keys(_) => {}
        }
    }

    /// The next request to try for `read`, from the widest to the narrowest; none once it has its answer.
    pub(super) fn request_for(&self, read: &Read) -> Option<Read> {
        let is_answered = match read {
            Read::List(namespace) => self.listed(namespace.as_deref()).is_some(),
            Read::Object(id) => self.get(id).is_some(),
            Read::Keys(_) => self.outcomes.contains_key(read),
        };
        Some(match read {
            _ if is_answered => return None,
            Read::List(_) | Read::Object(_) if self.places.len() > FEW && self.listed(None).is_none() => {
                Read::List(None)
            }
            Read::Object(id) if id.namespace().is_some() && self.listed(id.namespace()).is_none() => {
                Read::List(id.namespace().map(SmolStr::new))
            }
            _ => read.clone(),
        })
    }

    pub(super) fn record(&mut self, request: Read, answer: Result<Vec<Arc<Object>>, Cause>) {
        self.by_name.take();
        let outcome = answer.map(|objects| {
            for object in objects {
                if matches!(request, Read::Keys(_)) {
                    self.keys.insert(object.id().clone(), object.keys().into_owned());
                } else {
                    self.objects.insert(object);
                }
            }
        });
        self.outcomes.insert(request, outcome);
    }
}
