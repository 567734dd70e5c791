//! Sets of objects, and the keys that index them.

use std::{hash::BuildHasher, sync::LazyLock};

use foldhash::quality::RandomState;
use smol_str::SmolStr;

use crate::{
    Cause, Code, GroupKind, Labels, Object, Selector,
    selector::{Requirement, Test},
};

/// The objects of one kind that meet some conditions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    /// Their kind.
    pub kind: GroupKind,
    /// Their namespace; `None` for all namespaces, and for cluster-scoped kinds.
    pub namespace: Option<SmolStr>,
    /// What their labels must match.
    pub selector: Selector,
    /// The UID of an owner that they must have.
    pub owner: Option<SmolStr>,
}

impl Query {
    /// Every object of `kind` in `namespace`.
    pub fn new(kind: GroupKind, namespace: Option<&str>) -> Self {
        Self { kind, namespace: namespace.map(SmolStr::new), selector: Selector::default(), owner: None }
    }

    /// Whether `object` is in the set.
    pub fn matches(&self, object: &Object) -> bool {
        *object.id().kind() == self.kind
            && self.namespace.as_deref().is_none_or(|namespace| object.id().namespace() == Some(namespace))
            && self.selector.matches(object.labels())
            && self.owner.as_ref().is_none_or(|uid| object.owners().iter().any(|owner| owner.is(uid)))
    }

    /// Anchors such that every object in the set has one of them: the choice with the least `cost`.
    pub fn anchors(&self, cost: impl Fn(Anchor) -> usize) -> Vec<Anchor> {
        let total = |anchors: &Vec<Anchor>| anchors.iter().copied().map(&cost).sum::<usize>();
        self.anchor_choices().into_iter().min_by_key(total).unwrap_or_default()
    }

    /// Every anchor that [`anchors`](Self::anchors) might choose.
    pub fn all_anchors(&self) -> Vec<Anchor> {
        self.anchor_choices().concat()
    }

    fn anchor_choices(&self) -> Vec<Vec<Anchor>> {
        if let Some(uid) = &self.owner {
            return vec![vec![Anchor::owner(uid)]];
        }
        let choice = |requirement: &Requirement| match &requirement.test {
            Test::In(values) => {
                Some(values.iter().map(|value| Anchor::label(&requirement.key, value)).collect())
            }
            Test::Exists => Some(vec![Anchor::key(&requirement.key)]),
            Test::NotIn(_) | Test::DoesNotExist => None,
        };
        let choices: Vec<_> = self.selector.0.iter().filter_map(choice).collect();
        if choices.is_empty() { vec![vec![Anchor::ANY]] } else { choices }
    }

    /// The cause to give when the set is empty.
    pub fn no_match(&self) -> Cause {
        let kind = self.kind.kind();
        let message = match &self.namespace {
            _ if !self.selector.is_empty() => format!("no {kind} matches {}", self.selector),
            Some(namespace) => format!("no {kind} in namespace {namespace}"),
            None => format!("no {kind} in the cluster"),
        };
        Cause::new(Code::NoMatch, message)
    }
}

/// An index key that an object shares with the queries that may match it: a label, a label's key, an owner, or none.
///
/// It is a hash, so a shared anchor only makes a candidate, which [`Query::matches`] then decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Anchor(u64);

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

impl Anchor {
    /// The anchor that every object has.
    pub const ANY: Self = Self(0);

    /// Every anchor of `object`.
    pub fn all_of(object: &Object) -> impl Iterator<Item = Self> {
        Self::of_labels(object.labels()).chain(Self::of_owners(object))
    }

    pub(crate) fn of_owners(object: &Object) -> impl Iterator<Item = Self> {
        object.owners().iter().map(|owner| Self::owner(owner.uid()))
    }

    /// Every anchor of an object with these labels and no owner.
    pub fn of_labels(labels: &Labels) -> impl Iterator<Item = Self> {
        labels.iter().flat_map(|(key, value)| [Self::label(key, value), Self::key(key)]).chain([Self::ANY])
    }

    fn label(key: &str, value: &str) -> Self {
        Self(HASHER.hash_one((key, value)))
    }

    fn key(key: &str) -> Self {
        Self(HASHER.hash_one(key))
    }

    fn owner(uid: &str) -> Self {
        Self(HASHER.hash_one(uid))
    }
}
