//! What may have been meant by a name that is not there.

mod names;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
use smol_str::SmolStr;

pub use self::names::{Names, nearest};
use crate::{GroupKind, Id, Lookup, Memo, Query, Scope, View};

/// An object that may be the one that was meant. Earlier variants are the stronger evidence of a slip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suggestion {
    /// One of the same kind and namespace, whose name is nearly the same.
    NearName(Id),
    /// One of the same name, of a kind that is easily mistaken for the wanted one.
    SiblingKind(Id),
    /// One of the same kind and name, in another namespace.
    OtherNamespace(Id),
}

impl Suggestion {
    /// The object that is suggested.
    pub fn id(&self) -> &Id {
        let (Self::NearName(id) | Self::SiblingKind(id) | Self::OtherNamespace(id)) = self;
        id
    }

    /// The advice in words, with the `place` where the object is defined, such as `db.yaml:4`.
    pub fn advice(&self, place: Option<&str>) -> String {
        let place = place.map(|place| format!(" ({place})")).unwrap_or_default();
        let (kind, name) = (self.id().kind().kind(), self.id().name());
        match self {
            Self::NearName(_) => format!("did you mean `{name}`{place}?"),
            Self::SiblingKind(_) => {
                let article = if kind.starts_with(['A', 'E', 'I', 'O']) { "an" } else { "a" };
                format!("{article} {kind} of that name exists{place}")
            }
            Self::OtherNamespace(id) => {
                format!("one of that name is in namespace {}{place}", id.namespace().unwrap_or_default())
            }
        }
    }
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.advice(None))
    }
}

/// A kind and a namespace; no namespace stands for all.
type Area = (GroupKind, Option<SmolStr>);

/// Suggests objects of a view that no longer changes. Each kind and namespace is listed and indexed when it is first
/// asked about, and an answer then costs the logarithm of its size. What the view cannot list is not suggested.
pub struct Suggester<'a, V: ?Sized> {
    view: &'a V,
    expected: HashMap<Area, Vec<Id>>,
    indexes: Memo<Area, Arc<Index>>,
}

struct Index {
    /// Ordered by name, then by namespace.
    ids: Vec<Id>,
    names: OnceLock<Names>,
}

impl<'a, V: View + ?Sized> Suggester<'a, V> {
    /// Suggests from the objects in `view`.
    pub fn new(view: &'a V) -> Self {
        Self { view, expected: HashMap::default(), indexes: Memo::default() }
    }

    /// Suggests these too, which are not there yet: see [`Forecast::provided`](crate::catalog::Forecast::provided).
    #[must_use]
    pub fn expecting<'i>(mut self, ids: impl IntoIterator<Item = &'i Id>) -> Self {
        for id in ids.into_iter().filter(|id| id.namespace() != Some("*") && !id.name().ends_with('*')) {
            for namespace in id.namespace().map(Some).into_iter().chain([None]) {
                self.expected.entry(area(id.kind(), namespace)).or_default().push(id.clone());
            }
        }
        self
    }

    /// The best suggestion for an object that is `missing`.
    pub fn suggest(&self, missing: &Id) -> Option<Suggestion> {
        if let Some(index) = self.view.indexes() {
            return index.suggest(missing);
        }
        (self.near_name(missing).map(Suggestion::NearName))
            .or_else(|| self.sibling_kind(missing).map(Suggestion::SiblingKind))
            .or_else(|| self.other_namespace(missing).map(Suggestion::OtherNamespace))
    }

    /// See [`Suggestion::NearName`].
    pub fn near_name(&self, missing: &Id) -> Option<Id> {
        self.with_index(&area(missing.kind(), missing.namespace()), |index| {
            let names = index.names.get_or_init(|| index.ids.iter().map(Id::name).collect());
            index.named(names.nearest(missing.name())?).next().cloned()
        })
    }

    /// See [`Suggestion::SiblingKind`].
    pub fn sibling_kind(&self, missing: &Id) -> Option<Id> {
        let catalog = self.view.catalog();
        catalog.siblings(missing.kind()).into_iter().find_map(|kind| {
            let namespace = missing.namespace().filter(|_| catalog.scope(&kind) != Some(Scope::Cluster));
            let id = Id::new(kind.clone(), namespace, missing.name());
            self.with_index(&area(&kind, namespace), |index| index.named(id.name()).next().cloned()).or_else(
                || (catalog.is_built_in(&id) && matches!(self.view.get(&id), Lookup::Found(_))).then_some(id),
            )
        })
    }

    /// See [`Suggestion::OtherNamespace`].
    pub fn other_namespace(&self, missing: &Id) -> Option<Id> {
        missing.namespace()?;
        self.with_index(&area(missing.kind(), None), |index| {
            index.named(missing.name()).find(|id| *id != missing).cloned()
        })
    }

    fn with_index<T>(&self, area: &Area, read: impl FnOnce(&Index) -> T) -> T {
        read(&self.indexes.once(area.clone(), || {
            let present =
                self.view.select(&Query::new(area.0.clone(), area.1.as_deref())).unwrap_or_default();
            let expected = self.expected.get(area).into_iter().flatten();
            let mut ids: Vec<Id> =
                present.iter().map(|object| object.id()).chain(expected).cloned().collect();
            ids.sort_by(|a, b| (a.name(), a.namespace()).cmp(&(b.name(), b.namespace())));
            Arc::new(Index { ids, names: OnceLock::new() })
        }))
    }
}

fn area(kind: &GroupKind, namespace: Option<&str>) -> Area {
    (kind.clone(), namespace.map(SmolStr::new))
}

impl Index {
    fn named(&self, name: &str) -> impl Iterator<Item = &Id> {
        self.ids[self.ids.partition_point(|id| id.name() < name)..]
            .iter()
            .take_while(move |id| id.name() == name)
    }
}
