//! Who read what, so that an event costs time in proportion to the readers that it affects.

use std::{
    collections::BTreeSet,
    fmt,
    hash::{BuildHasher, Hash},
    sync::Arc,
};

use foldhash::quality::RandomState;
use prereq_core::{Anchor, GroupKind, Id, Object, Query};

use super::{Cache, Key, Lack};

/// Counting an anchor's readers stops here: beyond it, one anchor is about as poor a choice as another.
const CROWDED: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Object(Id),
    Set(Arc<Query>),
    /// Whether a kind can be read at all. It is rare, and boxed so that other edges stay small.
    Kind(Box<GroupKind>),
}

impl Subject {
    pub(super) fn kind(&self) -> &GroupKind {
        match self {
            Self::Object(id) => id.kind(),
            Self::Set(query) => &query.kind,
            Self::Kind(kind) => kind,
        }
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        match self {
            Self::Object(id) => id.namespace(),
            Self::Set(query) => query.namespace.as_deref(),
            Self::Kind(_) => None,
        }
    }

    pub(crate) fn covers(&self, object: &Object) -> bool {
        match self {
            Self::Object(id) => id == object.id(),
            Self::Set(query) => query.matches(object),
            Self::Kind(_) => false,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(id) => id.fmt(f),
            Self::Set(query) => write!(f, "the list of {}", query.kind),
            Self::Kind(kind) => write!(f, "kind {kind}"),
        }
    }
}

/// What a reader would make of a change.
pub(crate) enum Sight {
    /// It would see what it saw.
    Same,
    /// It would see something else, and perhaps miss something.
    Changed(Option<Lack>),
}

/// Judges the change of one object that the reader covers, from its last revision to its present one.
pub(super) type Probe = dyn Fn(&Id, Option<&Object>, Option<&Object>) -> Sight + Send;

/// One read of one run.
pub(crate) struct Edge {
    pub(super) subject: Subject,
    /// `None` if the reader saw nothing, so that anything is news to it.
    pub(super) probe: Option<Box<Probe>>,
    /// What the reader missed, which a cache that lags may be hiding.
    pub(super) lack: Option<Lack>,
    /// The lack was seen to begin, or a live read has found it since.
    pub(super) is_confirmed: bool,
    /// The reader uses a value of the Secret that it names.
    pub(crate) holds_values: bool,
    /// For a set, the anchors that it is filed under.
    anchors: Box<[Anchor]>,
}

impl Edge {
    pub(crate) fn blind(subject: Subject) -> Self {
        Self {
            subject,
            probe: None,
            lack: None,
            is_confirmed: false,
            holds_values: false,
            anchors: Box::default(),
        }
    }

    pub(crate) fn on_kind(kind: GroupKind) -> Self {
        Self::blind(Subject::Kind(kind.into()))
    }

    pub(crate) fn seeing(
        subject: Subject,
        lack: Option<Lack>,
        probe: impl Fn(&Id, Option<&Object>, Option<&Object>) -> Sight + Send + 'static,
    ) -> Self {
        Self { probe: Some(Box::new(probe)), lack, ..Self::blind(subject) }
    }

    /// The lack that has yet to be confirmed.
    pub(super) fn doubt(&self) -> Option<Lack> {
        self.lack.filter(|_| !self.is_confirmed)
    }
}

/// What edges are filed under.
#[derive(Hash)]
pub(super) enum Topic<'a> {
    Object(&'a Id),
    Anchor(&'a GroupKind, Option<&'a str>, Anchor),
    /// Every set of a kind. Most kinds have none.
    Sets(&'a GroupKind),
    Values(&'a Id),
    Watch(&'a GroupKind, Option<&'a str>),
    Kind(&'a GroupKind),
}

/// The index of all edges. It holds hashes of topics, so what it finds are candidates: each edge has the last
/// word on whether it is concerned.
#[derive(Default)]
pub(super) struct Edges {
    hasher: RandomState,
    index: BTreeSet<(u64, Key, usize)>,
    len: usize,
}

impl Edges {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The edges under `topic`, each as its resource and its position there.
    pub(super) fn under(&self, topic: &Topic<'_>) -> impl Iterator<Item = (Key, usize)> + use<'_> {
        let hash = self.hasher.hash_one(topic);
        let from = self.index.range((hash, Key::default(), 0)..);
        from.take_while(move |(other, ..)| *other == hash).map(|&(_, key, position)| (key, position))
    }

    pub(super) fn has_any(&self, topic: &Topic<'_>) -> bool {
        self.under(topic).next().is_some()
    }

    /// The edges that may cover an object in any of its `revisions`.
    pub(super) fn near<'a>(&self, id: &Id, revisions: impl Iterator<Item = &'a Object>) -> Vec<(Key, usize)> {
        let mut found: Vec<_> = self.under(&Topic::Object(id)).collect();
        let has_sets = self.has_any(&Topic::Sets(id.kind()));
        for anchor in revisions.filter(|_| has_sets).flat_map(Anchor::all_of) {
            found.extend(self.under(&Topic::Anchor(id.kind(), None, anchor)));
            if id.namespace().is_some() {
                found.extend(self.under(&Topic::Anchor(id.kind(), id.namespace(), anchor)));
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The edges that may have exactly this subject.
    pub(super) fn on(&self, subject: &Subject) -> Vec<(Key, usize)> {
        let topic = match subject {
            Subject::Object(id) => Topic::Object(id),
            Subject::Kind(kind) => Topic::Kind(kind),
            Subject::Set(query) => {
                let anchors = query.all_anchors().into_iter();
                let topics =
                    anchors.map(|anchor| Topic::Anchor(&query.kind, query.namespace.as_deref(), anchor));
                return topics.flat_map(|topic| self.under(&topic)).collect();
            }
        };
        self.under(&topic).collect()
    }

    /// Files a resource's `new` edges in place of its `old` ones.
    pub(super) fn replace(&mut self, key: Key, old: &[Edge], new: &mut [Edge], cache: &Cache) {
        self.len = self.len + new.len() - old.len();
        // Most runs read what the run before them read.
        let is_unmoved = |position: usize, new: &[Edge]| match (old.get(position), new.get(position)) {
            (Some(old), Some(new)) => (&old.subject, old.holds_values) == (&new.subject, new.holds_values),
            _ => false,
        };
        for position in 0..old.len().max(new.len()) {
            if is_unmoved(position, new) {
                new[position].anchors.clone_from(&old[position].anchors);
                continue;
            }
            for hash in old.get(position).map(|edge| self.hashes(edge, cache)).unwrap_or_default() {
                self.index.remove(&(hash, key, position));
            }
            let Some(edge) = new.get_mut(position) else { continue };
            if let Subject::Set(query) = &edge.subject {
                let topic = |anchor| Topic::Anchor(&query.kind, query.namespace.as_deref(), anchor);
                edge.anchors =
                    query.anchors(|anchor| self.under(&topic(anchor)).take(CROWDED).count()).into();
            }
            let hashes = self.hashes(edge, cache);
            self.index.extend(hashes.into_iter().map(|hash| (hash, key, position)));
        }
        debug_assert!(self.len > 0 || self.index.is_empty(), "the index outlives its edges");
    }

    fn hashes(&self, edge: &Edge, cache: &Cache) -> Vec<u64> {
        let (kind, namespace) = (edge.subject.kind(), edge.subject.namespace());
        let mut topics = match &edge.subject {
            Subject::Kind(_) => return vec![self.hasher.hash_one(Topic::Kind(kind))],
            Subject::Object(id) if edge.holds_values => vec![Topic::Object(id), Topic::Values(id)],
            Subject::Object(id) => vec![Topic::Object(id)],
            Subject::Set(_) => {
                let anchors = edge.anchors.iter().map(|anchor| Topic::Anchor(kind, namespace, *anchor));
                anchors.chain([Topic::Sets(kind)]).collect()
            }
        };
        topics.push(Topic::Watch(kind, cache.watched_namespace(namespace)));
        topics.iter().map(|topic| self.hasher.hash_one(topic)).collect()
    }
}
