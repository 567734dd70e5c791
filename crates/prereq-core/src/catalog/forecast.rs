//! A view of the world as it will be once every controller has done its work.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
use rayon::prelude::*;
use serde_json::{Map, Value, json};
use smol_str::SmolStr;

use super::{Catalog, PROVIDES, PodTemplate, Provision};
use crate::{
    Cause, Check, Collection, GroupKind, Id, Index, Key, Lookup, Need, Object, Query, View, need::Verdicts,
};

/// The `apiVersion`s of stand-ins, which no API server would accept: one whose content is known, and one not.
const KNOWN: &str = "(expected)";
const OPAQUE: &str = "(expected, opaque)";
/// The value of every key that is expected.
const FILLER: &str = "eA==";

/// Fewer objects than this are read sooner than another thread takes them over.
const RUN: usize = 256;

/// A view, with stand-ins for what is not there yet: objects that every cluster has, objects that are provided,
/// and a Pod for each pod template. Whatever exists is taken to become ready.
///
/// A need that is unmet in the view but met here is *promised*, and its cause continues at
/// [`providers`](Self::providers). One that is unmet here too will not be met by waiting.
pub struct Forecast<'a, V: ?Sized> {
    catalog: &'a Catalog,
    view: &'a V,
    provided: HashMap<Id, Vec<(Id, Provision)>>,
    given: Vec<Id>,
    /// The objects given and provided, by their ids without a namespace. Few references ask for it.
    namesakes: OnceLock<HashMap<Id, Vec<Id>>>,
    /// Those given at the start, whose Pods are worked out when a selector first asks.
    workloads: Vec<&'a Object>,
    pods: OnceLock<Pods>,
    verdicts: Verdicts,
}

impl<'a, V: View + ?Sized> Forecast<'a, V> {
    /// Looks ahead from `view`, in which `objects` may provide others and make Pods.
    pub fn new(catalog: &'a Catalog, view: &'a V, objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let workloads: Vec<&Object> = objects.into_iter().collect();
        let provisions = read_each(&workloads, |object| (object.id(), catalog.provisions(object)));
        let (provided, given, namesakes, pods, verdicts) = Default::default();
        let mut forecast = Self { catalog, view, provided, given, namesakes, workloads, pods, verdicts };
        for (maker, provisions) in provisions {
            forecast.record(maker, provisions);
        }
        // Work for several threads cannot start while those threads may be waiting for its result.
        if forecast.workloads.len() > RUN {
            forecast.pods();
        }
        forecast
    }

    /// Takes note of one more object that may provide others and make Pods.
    pub fn add(&mut self, object: &Object) {
        self.record(object.id(), self.catalog.provisions(object));
        self.pods();
        self.pods.get_mut().expect("it was just set").add(object.id(), Pods::of(self.catalog, object));
        self.verdicts = Verdicts::default();
    }

    fn record(&mut self, maker: &Id, provisions: Vec<Provision>) {
        for provision in provisions {
            self.provided.entry(provision.id.clone()).or_default().push((maker.clone(), provision));
        }
        self.given.push(maker.clone());
        self.namesakes.take();
    }

    fn pods(&self) -> &Pods {
        self.pods.get_or_init(|| {
            let (catalog, mut pods) = (self.catalog, Pods::default());
            for (maker, made) in read_each(&self.workloads, |object| (object.id(), Pods::of(catalog, object)))
            {
                pods.add(maker, made);
            }
            pods
        })
    }

    /// The object that makes the stand-in `pod`, and whether its ports are known.
    fn origin(&self, pod: &Id) -> Option<&(Id, bool)> {
        (*pod.kind() == GroupKind::POD).then(|| self.pods().makers.get(pod))?
    }

    /// The objects that will make `id`, each with what it says of it.
    pub fn providers(&self, id: &Id) -> Vec<&(Id, Provision)> {
        if self.provided.is_empty() {
            return Vec::new();
        }
        Provision::patterns(id).filter_map(|pattern| self.provided.get(&pattern)).flatten().collect()
    }

    /// Whether a provider may make `id` before it works itself, as workloads and declared providers may.
    pub(crate) fn is_made_early(&self, id: &Id) -> bool {
        self.providers(id).into_iter().any(|(maker, provision)| {
            provision.field.contains(PROVIDES)
                || matches!(self.view.get(maker), Lookup::Found(object) if !self.catalog.pod_templates(&object).is_empty())
        })
    }

    /// The same as [`Need::judge`], but a set is searched once however many ask about it.
    pub fn judge(&self, need: &Need) -> Vec<Cause> {
        self.verdicts.judge(need, self)
    }

    /// The objects whose Pods `query` will select. They come one by one, so the first few cost little.
    pub(crate) fn makers_of(&self, query: &Query) -> impl Iterator<Item = &Id> {
        self.pods().all.matching(query).filter_map(|pod| self.maker(pod.id()))
    }

    /// Every id that has a provider, in no particular order. See [`Provision::id`] for the patterns among them.
    pub fn provided(&self) -> impl Iterator<Item = &Id> {
        self.provided.keys()
    }

    /// The object whose pod template `pod` stands in for.
    pub fn maker(&self, pod: &Id) -> Option<&Id> {
        self.origin(pod).map(|(maker, _)| maker)
    }
}

fn read_each<'o, T: Send>(objects: &[&'o Object], read: impl Fn(&'o Object) -> T + Send + Sync) -> Vec<T> {
    if objects.len() <= RUN {
        objects.iter().copied().map(read).collect()
    } else {
        objects.par_iter().copied().with_min_len(RUN).map(read).collect()
    }
}

/// The stand-ins for Pods.
#[derive(Default)]
struct Pods {
    all: Collection,
    makers: HashMap<Id, (Id, bool)>,
}

impl Pods {
    /// A stand-in for each Pod of `object`, and whether there is a template for it.
    fn of(catalog: &Catalog, object: &Object) -> Vec<(Arc<Object>, bool)> {
        let id = object.id();
        let pod = |(index, template): (usize, &PodTemplate)| {
            let pod = template.pod(id.namespace(), &format!("{} ({} {index})", id.name(), id.kind()));
            let pod = Object::from_value(&pod).expect("a stand-in has a name and string labels");
            (Arc::new(pod), template.field.is_some())
        };
        catalog.pod_templates(object).iter().enumerate().map(pod).collect()
    }

    fn add(&mut self, maker: &Id, pods: Vec<(Arc<Object>, bool)>) {
        for (pod, has_template) in pods {
            self.makers.insert(pod.id().clone(), (maker.clone(), has_template));
            self.all.insert(pod);
        }
    }
}

/// An object with nothing but `keys`, or of which nothing is known.
fn stand_in(id: &Id, keys: Option<Vec<SmolStr>>) -> Lookup {
    let api_version = if keys.is_some() { KNOWN } else { OPAQUE };
    let data: Map<_, _> = keys.into_iter().flatten().map(|key| (key.into(), Value::from(FILLER))).collect();
    let json =
        json!({"metadata": {"namespace": id.namespace(), "name": id.name()}, "data": data}).to_string();
    let identity = crate::Identity { kind: id.kind(), api_version, manager: None };
    Object::parse(&json, identity).map_or(Lookup::Absent, |object| Lookup::Found(Arc::new(object)))
}

impl<V: View + ?Sized> View for Forecast<'_, V> {
    fn get(&self, id: &Id) -> Lookup {
        let present = self.view.get(id);
        if matches!(present, Lookup::Found(_)) {
            return present;
        }
        let providers = self.providers(id);
        if providers.is_empty() {
            return match self.catalog.built_in_keys(id) {
                Some(keys) => stand_in(id, Some(keys).filter(|keys| !keys.is_empty())),
                None => present,
            };
        }
        let keys: Option<Vec<Vec<_>>> =
            providers.iter().map(|(_, provision)| provision.keys.clone()).collect();
        stand_in(id, keys.map(|keys| keys.concat()))
    }

    /// A provider also fills a placeholder that is already there.
    fn keys<'o>(&self, object: &'o Object) -> Result<Cow<'o, [Key]>, Cause> {
        if object.api_version() == KNOWN {
            return Ok(object.keys());
        }
        let (held, providers) = (self.view.keys(object)?, self.providers(object.id()));
        if providers.is_empty() {
            return Ok(held);
        }
        let provided = providers.iter().flat_map(|(_, provision)| provision.keys.iter().flatten());
        let mut keys: Vec<Key> =
            provided.map(|name| Key::new(name, FILLER)).chain(held.into_owned()).collect();
        keys.sort_by(|a, b| a.name.cmp(&b.name));
        keys.dedup_by(|a, b| a.name == b.name);
        Ok(keys.into())
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        let expected = if query.kind == GroupKind::POD { self.pods().all.select(query) } else { Vec::new() };
        match self.view.select(query) {
            Ok(mut objects) => {
                objects.extend(expected);
                objects.sort_by(|a, b| a.id().cmp(b.id()));
                Ok(objects)
            }
            Err(cause) if expected.is_empty() => Err(cause),
            Err(_) => Ok(expected),
        }
    }

    fn spots(&self, query: &Query, test: &dyn Fn(&Object) -> bool) -> bool {
        (query.kind == GroupKind::POD && self.pods().all.matching(query).any(|pod| test(pod)))
            || self.view.spots(query, test)
    }

    fn named(&self, kind: &GroupKind, name: &str) -> Result<Vec<Arc<Object>>, Cause> {
        let namesakes = self.namesakes.get_or_init(|| {
            let mut namesakes: HashMap<Id, Vec<Id>> = HashMap::default();
            for id in self.given.iter().chain(self.provided()) {
                namesakes.entry(Id::new(id.kind().clone(), None, id.name())).or_default().push(id.clone());
            }
            namesakes
        });
        let mut ids: Vec<_> =
            namesakes.get(&Id::new(kind.clone(), None, name)).into_iter().flatten().collect();
        ids.sort();
        ids.dedup();
        let objects: Vec<_> =
            ids.into_iter().filter_map(|id| self.get(id).object(id).ok().cloned()).collect();
        if objects.is_empty() { self.view.named(kind, name) } else { Ok(objects) }
    }

    fn catalog(&self) -> &Catalog {
        self.catalog
    }

    fn indexes(&self) -> Option<&dyn Index> {
        self.view.indexes()
    }

    fn assumes(&self, check: &Check, object: &Object) -> bool {
        *check == Check::Ready
            || object.api_version() == OPAQUE
            || (matches!(check, Check::Keys(_) | Check::FilledKeys(_))
                && self.providers(object.id()).iter().any(|(_, provision)| provision.keys.is_none()))
            || self.origin(object.id()).is_some_and(|(_, has_template)| !has_template)
    }
}
