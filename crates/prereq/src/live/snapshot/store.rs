//! What has been read of one kind, and which request answers a read that has no answer yet.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use prereq_core::{Cause, Code, Collection, GroupKind, Id, Key, Lookup, Object};
use smol_str::SmolStr;

/// Up to this many namespaces are listed one by one, and this many cluster-scoped objects, or Secrets of
/// one namespace, are read by name.
const FEW: usize = 4;

/// The longest field selector that is sent. Escaped, it still fits the 8 KB that proxies allow a request line.
const SELECTOR_BYTES: usize = 4000;

/// A read of one kind, or the request that is made for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Read {
    /// Every object in a namespace, or in the cluster.
    List(Option<SmolStr>),
    Object(Id),
    /// The keys of a Secret.
    Keys(Id),
    /// The keys of the Secrets in a namespace that a field selector lets through. It is only ever a request.
    KeysIn(SmolStr, SmolStr),
}

#[derive(Default)]
pub(super) struct Store {
    pub(super) objects: Collection,
    /// The requests that were made, with the cause of each that failed.
    outcomes: HashMap<Read, Result<(), Cause>>,
    keys: HashMap<Id, Vec<Key>>,
    /// By namespace, a request that answers several reads of keys.
    bundles: HashMap<SmolStr, Read>,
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
        if let Some(keys) = self.keys.get(id) {
            return Some(Ok(keys.clone()));
        }
        let outcome = self.outcomes.get(&Read::Keys(id.clone()))?;
        Some(Err(outcome.clone().err().unwrap_or_else(|| Cause::not_found(id))))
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
            Read::Object(_) | Read::Keys(_) | Read::KeysIn(..) => {}
        }
    }

    /// Where the keys of many Secrets in a listed namespace are `wanted`, plans one list that leaves out all others.
    pub(super) fn bundle(&mut self, wanted: &HashSet<&Id>) {
        let mut namespaces: HashMap<&str, (usize, Vec<String>)> = HashMap::default();
        for id in self.objects.iter().map(|secret| secret.id()) {
            let (count, others) = namespaces.entry(id.namespace().unwrap_or_default()).or_default();
            if wanted.contains(id) {
                *count += 1;
            } else {
                others.push(format!("metadata.name!={}", id.name()));
            }
        }
        let bundle = |(namespace, (count, others)): (&str, (usize, Vec<String>))| {
            let selector = others.join(",");
            let is_listed = matches!(self.listed(Some(namespace)), Some(Ok(())));
            (is_listed && count > FEW && selector.len() <= SELECTOR_BYTES)
                .then(|| (namespace.into(), Read::KeysIn(namespace.into(), selector.into())))
        };
        self.bundles = namespaces.into_iter().filter_map(bundle).collect();
    }

    /// The next request to try for `read`, from the widest to the narrowest; none once it has its answer.
    pub(super) fn request_for(&self, read: &Read) -> Option<Read> {
        let is_answered = match read {
            Read::List(namespace) => self.listed(namespace.as_deref()).is_some(),
            Read::Object(id) => self.get(id).is_some(),
            Read::Keys(id) if self.keys.contains_key(id) => true,
            Read::Keys(_) | Read::KeysIn(..) => self.outcomes.contains_key(read),
        };
        Some(match read {
            _ if is_answered => return None,
            Read::List(_) | Read::Object(_) if self.places.len() > FEW && self.listed(None).is_none() => {
                Read::List(None)
            }
            Read::Object(id) if id.namespace().is_some() && self.listed(id.namespace()).is_none() => {
                Read::List(id.namespace().map(SmolStr::new))
            }
            Read::Keys(id) => {
                let bundle = id.namespace().and_then(|namespace| self.bundles.get(namespace));
                bundle.filter(|bundle| !self.outcomes.contains_key(bundle)).unwrap_or(read).clone()
            }
            _ => read.clone(),
        })
    }

    pub(super) fn record(&mut self, request: Read, answer: Result<Vec<Arc<Object>>, Cause>) {
        self.by_name.take();
        let outcome = answer.map(|objects| {
            for object in objects {
                if matches!(request, Read::Keys(_) | Read::KeysIn(..)) {
                    self.keys.insert(object.id().clone(), object.keys().into_owned());
                } else {
                    self.objects.insert(object);
                }
            }
        });
        self.outcomes.insert(request, outcome);
    }
}
