//! Whether what keeps an object from being ready will pass.
//!
//! The catalog says which kinds can clear an error. The targets of those kinds decide, and never the error's words.

use std::sync::Arc;

use foldhash::HashSet;
use prereq_core::{
    Cause, Code, GroupKind, Id, Lookup, Object, Overlay, Query, Target, View, readiness::StatusError,
};

use super::{
    Rollout,
    item::{Dependency, Item, Phase},
    mirror::Reader,
};

/// Later variants outweigh earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Prospect {
    /// It lasts until someone else supplies what they were declared to.
    External,
    Passing,
    Fatal,
}

type Weighed = (Prospect, Vec<Cause>);

/// The worst of `all`. With nothing to blame, the controller has yet to catch up.
fn worst(all: impl IntoIterator<Item = Weighed>) -> Weighed {
    let (prospects, causes): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    (prospects.into_iter().max().unwrap_or(Prospect::Passing), causes.concat())
}

fn target_kind(target: &Target) -> Option<&GroupKind> {
    match target {
        Target::Set(Query { kind, .. }) | Target::Unresolved(kind, _) => Some(kind),
        named => named.ids().first().map(Id::kind),
    }
}

/// The manifests that are still to be written.
struct Unwritten<'r, 'a>(&'r Rollout<'a>);

impl Unwritten<'_, '_> {
    fn manifest(&self, id: &Id) -> Option<&Arc<Object>> {
        let item = &self.0.items[*self.0.positions.get(id)?];
        Some(item.manifest.as_ref().filter(|_| !item.is_written && !item.phase.is_hopeless())?.object())
    }
}

impl View for Unwritten<'_, '_> {
    fn get(&self, id: &Id) -> Lookup {
        self.manifest(id).cloned().map_or(Lookup::Absent, Lookup::Found)
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        let mut objects = self.0.files.map_or(Ok(Vec::new()), |files| files.select(query))?;
        objects.retain(|object| self.manifest(object.id()).is_some());
        Ok(objects)
    }
}

impl Rollout<'_> {
    /// Weighs each error that the status of `object` lists. The causes are what is lacking, and then the errors.
    pub(super) fn weigh_errors(
        &self,
        index: usize,
        object: &Object,
        errors: &[StatusError],
        view: &Reader<'_>,
    ) -> Weighed {
        let item = &self.items[index];
        let dependencies = self.dependencies(item, object);
        let weigh = |error: &StatusError| match &error.passes_with[..] {
            [] => (Prospect::Fatal, Vec::new()),
            kinds if error.awaits_referrer => self.weigh_referrers(&item.id, kinds, view),
            kinds => {
                let can_clear =
                    |it: &&Dependency| target_kind(&it.need.target).is_some_and(|kind| kinds.contains(kind));
                worst(
                    dependencies.iter().filter(can_clear).flat_map(|dependency| self.weigh(dependency, view)),
                )
            }
        };
        let weighed: Vec<Weighed> = errors.iter().map(weigh).collect();
        let is_fatal = weighed.iter().any(|(prospect, _)| *prospect == Prospect::Fatal);
        let quote = |(error, (prospect, _)): (&StatusError, &Weighed)| {
            let (code, mark) = match prospect {
                Prospect::Fatal => (Code::Failed, " (fatal)"),
                _ => (Code::NotReady, if is_fatal { " (can pass)" } else { "" }),
            };
            Cause { target: Some(item.id.clone()), ..Cause::new(code, format!("{}{mark}", error.message)) }
        };
        let quoted: Vec<Cause> = errors.iter().zip(&weighed).map(quote).collect();
        let (prospect, lacking) = worst(weighed);
        (prospect, [lacking, quoted].concat())
    }

    /// What an object lacks whose status blames nothing. That is fatal only if its supplier has failed.
    pub(super) fn weigh_lacks(&self, item: &Item, object: &Object, view: &Reader<'_>) -> Weighed {
        let weigh = |dependency: &Dependency| {
            let causes = dependency.need.judge(view).into_iter().filter(|cause| !cause.is_unknown());
            let is_lost = dependency.supplier.is_some_and(|other| self.items[other].phase.is_hopeless());
            causes.map(move |cause| (if is_lost { Prospect::Fatal } else { Prospect::Passing }, vec![cause]))
        };
        worst(self.dependencies(item, object).iter().filter(|it| !it.is_prerequisite()).flat_map(weigh))
    }

    /// Each cause why `dependency` is not met now.
    fn weigh(&self, dependency: &Dependency, view: &Reader<'_>) -> Vec<Weighed> {
        let causes = dependency.need.judge(view);
        let is_coming =
            !causes.is_empty() && dependency.need.judge(&Overlay::new(&Unwritten(self), view)).is_empty();
        let supplier = dependency.supplier.map(|other| &self.items[other]);
        let is_made = supplier.is_some_and(|other| !dependency.need.target.ids().contains(&other.id));
        let is_placeholder =
            |id: &Id| matches!(view.get(id), Lookup::Found(it) if it.keys().iter().all(|key| key.is_empty));
        let prospect = |cause: &Cause| match cause.code {
            _ if is_coming || cause.is_unknown() => Prospect::Passing,
            _ if supplier.is_some_and(|other| other.phase.is_hopeless()) => Prospect::Fatal,
            Code::NotReady => Prospect::Passing,
            _ if is_made => Prospect::Passing,
            Code::Failed | Code::MissingPort | Code::MissingSection => Prospect::Fatal,
            Code::MissingKey if !cause.target.as_ref().is_some_and(is_placeholder) => Prospect::Fatal,
            _ if dependency.is_external => Prospect::External,
            _ if dependency.was_met => Prospect::Fatal,
            _ => Prospect::Passing,
        };
        causes.into_iter().map(|cause| (prospect(&cause), vec![cause])).collect()
    }

    /// Looks for an object of `kinds` that refers to `id`, directly or through others that wait for a referrer too.
    fn weigh_referrers(&self, id: &Id, kinds: &[GroupKind], view: &Reader<'_>) -> Weighed {
        let mut search = Search { rollout: self, kinds, view, stored: None };
        // The cluster is searched only if the input has no answer.
        if let Some(found) = search.from(id) {
            return found;
        }
        let mut stored = Vec::new();
        for kind in kinds {
            match view.select(&Query::new(kind.clone(), None)) {
                Ok(objects) => stored.extend(objects),
                Err(cause) => return (Prospect::Passing, vec![cause]),
            }
        }
        search.stored = Some(stored);
        search.from(id).unwrap_or_else(|| {
            let kind = kinds.iter().map(GroupKind::kind).collect::<Vec<_>>().join(" or ");
            let cause = Cause::new(Code::NoMatch, format!("no {kind} that could work refers to it"));
            (if self.files.is_some() { Prospect::Fatal } else { Prospect::Passing }, vec![cause])
        })
    }
}

struct Search<'s, 'a> {
    rollout: &'s Rollout<'a>,
    kinds: &'s [GroupKind],
    view: &'s Reader<'s>,
    /// The cluster's objects of those kinds, if they are searched too.
    stored: Option<Vec<Arc<Object>>>,
}

impl Search<'_, '_> {
    fn from(&self, start: &Id) -> Option<Weighed> {
        let (mut seen, mut pending) = (HashSet::from_iter([start.clone()]), vec![start.clone()]);
        let mut best: Option<Weighed> = None;
        while let Some(id) = pending.pop() {
            for referrer in self.referrers(&id).into_iter().filter(|referrer| seen.insert(referrer.clone())) {
                let is_waiting_too = matches!(self.view.get(&referrer), Lookup::Found(object)
                    if self.view.catalog().status_errors(&object).iter().any(|error| error.awaits_referrer));
                let item = self.rollout.positions.get(&referrer).map(|&index| &self.rollout.items[index]);
                let about = |code, words| vec![Cause::about(code, &referrer, words)];
                match item.map(|item| item.phase) {
                    _ if is_waiting_too && item.is_none_or(|it| it.is_written || it.manifest.is_none()) => {
                        pending.push(referrer);
                    }
                    Some(Phase::Failed | Phase::Doomed) => {
                        best.get_or_insert((
                            Prospect::Fatal,
                            about(Code::Failed, "refers to it, and has failed"),
                        ));
                    }
                    Some(Phase::Tolerated) => {
                        best = Some((
                            Prospect::External,
                            about(Code::NotReady, "refers to it, and is tolerated"),
                        ));
                    }
                    Some(Phase::Ready) | None => return Some((Prospect::Passing, Vec::new())),
                    Some(_) => {
                        return Some((
                            Prospect::Passing,
                            about(Code::NotReady, "refers to it, and is not ready"),
                        ));
                    }
                }
            }
        }
        best
    }

    fn referrers(&self, id: &Id) -> Vec<Id> {
        let Rollout { items, positions, files, .. } = self.rollout;
        let dependants = positions.get(id).into_iter().flat_map(|&index| &items[index].dependants);
        let written = dependants.map(|&other| &items[other]).filter(|other| {
            self.kinds.contains(other.id.kind())
                && other.dependencies().iter().any(|it| it.need.target.ids().contains(id))
        });
        let refers = |other: &&Arc<Object>| {
            other.json().contains(id.name())
                && files.is_none_or(|files| files.manifest(other.id()).is_none())
                && self.view.catalog().references(other).iter().any(|it| it.need.target.ids().contains(id))
        };
        let stored = self.stored.iter().flatten().filter(refers).map(|other| other.id());
        written.map(|other| &other.id).chain(stored).cloned().collect()
    }
}
