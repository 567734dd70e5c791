//! The part of the cluster that a rollout reads, kept up to date by the narrowest watches that will do.
//!
//! A few objects of a kind are read by name, more of them by namespace, and many across the cluster. Where that is
//! forbidden the next narrower way is tried, and last a poll by name, which needs only the right to `get`.

mod source;

use std::{cell::RefCell, sync::Arc};

use foldhash::HashMap;
use prereq_core::{Catalog, Cause, Code, GroupKind, Id, Lookup, Object, Query, View};
use smol_str::SmolStr;

use self::source::{Area, Mirrored};
use super::Effect;
use crate::{
    engine::{Change, Input, WatchId},
    kind::Api,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Read {
    Object(Id),
    Set(GroupKind, Option<SmolStr>),
}

/// Something that can change what was read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    Object(Id),
    /// Any object of a kind.
    Members(GroupKind),
    /// How far a kind is known in a namespace, or anywhere.
    Sight(GroupKind, Option<SmolStr>),
}

impl Read {
    fn place(&self) -> (&GroupKind, Option<&str>) {
        match self {
            Self::Object(id) => (id.kind(), id.namespace()),
            Self::Set(kind, namespace) => (kind, namespace.as_deref()),
        }
    }

    pub(super) fn topics(&self) -> [Topic; 3] {
        let (kind, namespace) = self.place();
        let own = match self {
            Self::Object(id) => Topic::Object(id.clone()),
            Self::Set(..) => Topic::Members(kind.clone()),
        };
        [own, Topic::Sight(kind.clone(), namespace.map(SmolStr::new)), Topic::Sight(kind.clone(), None)]
    }
}

pub(super) struct Mirror {
    pub(super) catalog: Catalog,
    kinds: HashMap<GroupKind, Mirrored>,
    /// The version in which to read each kind that manifests are written in.
    versions: HashMap<GroupKind, SmolStr>,
    /// The reads that nothing serves yet, and whether each must be kept up to date.
    wanted: Vec<(Read, bool)>,
    last_watch: WatchId,
}

impl Mirror {
    pub(super) fn new(
        catalog: Catalog,
        served: impl IntoIterator<Item = Api>,
        versions: HashMap<GroupKind, SmolStr>,
    ) -> Self {
        let mut mirror =
            Self { catalog, kinds: HashMap::default(), versions, wanted: Vec::new(), last_watch: 0 };
        served.into_iter().for_each(|api| mirror.serve(api));
        mirror
    }

    /// Takes note of how a kind is served, unless that is known.
    pub(super) fn serve(&mut self, mut api: Api) {
        let mirrored = self.kinds.entry(api.kind.clone()).or_insert_with(|| Mirrored::new(&api.kind));
        if mirrored.api.is_err() {
            api.version = self.versions.get(&api.kind).cloned().unwrap_or(api.version);
            mirrored.api = Ok(Arc::new(api));
        }
    }

    pub(super) fn api(&self, kind: &GroupKind) -> Option<&Arc<Api>> {
        self.kinds.get(kind)?.api.as_ref().ok()
    }

    /// The CRD that a served kind would have, unless it is part of Kubernetes.
    pub(super) fn definition(&self, kind: &GroupKind) -> Option<Id> {
        let api = self.api(kind).filter(|_| !self.catalog.is_native(kind))?;
        Some(Id::new(GroupKind::CRD, None, &api.resource()))
    }

    pub(super) fn reader(&self) -> Reader<'_> {
        Reader { mirror: self, reads: RefCell::default() }
    }

    pub(super) fn is_loading(&self) -> bool {
        self.kinds.values().any(Mirrored::is_loading)
    }

    /// Sees to it that `read` gets an answer and, if it is to be `followed`, that the answer stays true.
    pub(super) fn want(&mut self, read: Read, followed: bool) {
        let kind = read.place().0;
        let mirrored = self.kinds.entry(kind.clone()).or_insert_with(|| Mirrored::new(kind));
        if !mirrored.serves(&read, followed) {
            mirrored.expect(&read);
            self.wanted.push((read, followed));
        }
    }

    /// Starts what was wanted. All of it is known by now, so the width of each watch fits the whole demand.
    pub(super) fn start_reading(&mut self, effects: &mut Vec<Effect>) {
        for (read, followed) in std::mem::take(&mut self.wanted) {
            let kind = read.place().0;
            let mirrored = self.kinds.get_mut(kind).expect("it was added when it was wanted");
            effects.extend(mirrored.start(&read, followed, &mut self.last_watch));
        }
    }

    /// Holds the answer to a write until the watch has caught up with it.
    pub(super) fn on_response(&mut self, object: Arc<Object>) {
        self.catalog.learn(&object);
        if let Some(mirrored) = self.kinds.get_mut(object.id().kind()) {
            mirrored.on_response(object);
        }
    }

    /// Returns what has changed, and whose readers may now read something else.
    pub(super) fn handle(&mut self, input: Input, effects: &mut Vec<Effect>) -> (Vec<Change>, Vec<Topic>) {
        let (watch, event) = match input {
            Input::Watch(watch, event) => (watch, event),
            Input::Discovered(kind, found) => {
                match (found, self.kinds.get_mut(&kind).map(|mirrored| &mut mirrored.api)) {
                    (Ok(api), _) => self.serve(api),
                    (Err(cause), Some(Err(known))) if cause != *known => *known = cause,
                    (Err(_), _) => return Default::default(),
                }
                return (Vec::new(), vec![Topic::Sight(kind, None)]);
            }
            _ => return Default::default(),
        };
        let kind = &watch.api.kind;
        let defined = watch.name.as_ref().filter(|_| *kind == GroupKind::CRD).and_then(|name| {
            self.kinds
                .values()
                .filter_map(|other| other.api.as_ref().ok())
                .find(|api| api.resource() == *name)
                .cloned()
        });
        let Some(mirrored) = self.kinds.get_mut(kind) else { return Default::default() };
        let (changes, is_sweeping) = mirrored.on_event(&watch, event, defined, effects);
        let changed = changes.iter().filter_map(|change| change.new.as_ref().or(change.old.as_ref()));
        let mut topics: Vec<_> = changed.map(|object| Topic::Object(object.id().clone())).collect();
        topics.push(Topic::Members(kind.clone()));
        topics.extend(is_sweeping.then(|| match Area::of(&watch) {
            Area::Object(id) => Topic::Object(id),
            Area::Namespace(namespace) => Topic::Sight(kind.clone(), namespace),
        }));
        for object in changes.iter().filter_map(|change| change.new.as_ref()) {
            self.catalog.learn(object);
        }
        (changes, topics)
    }
}

fn unsought(kind: &GroupKind) -> Cause {
    Cause::new(Code::Loading, format!("kind {kind} is being looked up"))
}

/// A view of the mirror that keeps a record of what is read.
pub(super) struct Reader<'m> {
    mirror: &'m Mirror,
    reads: RefCell<Vec<Read>>,
}

impl Reader<'_> {
    pub(super) fn into_reads(self) -> Vec<Read> {
        let mut reads = self.reads.into_inner();
        reads.dedup();
        reads
    }

    /// Why a change of `id` would not be seen, if it would not.
    pub(super) fn blindness(&self, id: &Id) -> Option<Cause> {
        self.mirror.kinds.get(id.kind())?.blindness(id)
    }

    /// Whether the CRD of `kind` is still being read.
    pub(super) fn awaits_definition(&self, kind: &GroupKind) -> bool {
        let crd = self.mirror.definition(kind).map(|crd| self.get(&crd));
        matches!(crd, Some(Lookup::Unavailable(cause)) if cause.code == Code::Loading)
    }

    fn kind(&self, read: Read) -> Result<&Mirrored, Cause> {
        let kind = read.place().0;
        let mirrored = self.mirror.kinds.get(kind).ok_or_else(|| unsought(kind));
        self.reads.borrow_mut().push(read);
        mirrored
    }
}

impl View for Reader<'_> {
    fn get(&self, id: &Id) -> Lookup {
        self.kind(Read::Object(id.clone())).and_then(|kind| kind.get(id)).unwrap_or_else(Lookup::Unavailable)
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        self.kind(Read::Set(query.kind.clone(), query.namespace.clone()))?.select(query)
    }

    fn catalog(&self) -> &Catalog {
        &self.mirror.catalog
    }
}
