//! What each part has contributed to each parent, and what became of it.

use std::{
    any::{Any, TypeId},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::{HashMap, HashSet};
use prereq_core::{Cause, Code, Digest, Id, Object};
use smol_str::SmolStr;

use super::{Engine, Key};
use crate::{cx::Run, parts::record::PartMark, read::any_loading};

/// The entries that one run yielded for one parent.
pub(crate) struct Contribution {
    pub(crate) parent: Id,
    /// The type of entry.
    pub(crate) sort: TypeId,
    pub(crate) content: Digest,
    /// A `Vec` of that type.
    pub(crate) entries: Arc<dyn Any + Send + Sync>,
}

impl Contribution {
    pub(crate) fn is_for(&self, parent: &Id, sort: TypeId) -> bool {
        (&self.parent, self.sort) == (parent, sort)
    }
}

/// Orders a parent's shares by type of entry, and then oldest part first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ShareKey {
    pub(crate) sort: TypeId,
    created: SmolStr,
    part: Id,
}

impl ShareKey {
    fn new(part: &Object, sort: TypeId) -> Self {
        Self { sort, created: part.created().into(), part: part.id().clone() }
    }
}

/// A part's latest contribution to a parent.
pub(crate) struct Share {
    pub(crate) key: ShareKey,
    pub(crate) mark: PartMark,
    pub(crate) content: Digest,
    entries: Arc<dyn Any + Send + Sync>,
    /// It is from an earlier run, because the latest could not tell.
    pub(crate) is_kept: bool,
    /// Why the entries are not all in the stored output; `None` until the parent has said.
    pub(crate) delivery: Option<Vec<Cause>>,
}

impl Share {
    pub(crate) fn part(&self) -> &Id {
        &self.key.part
    }

    pub(crate) fn entries<E: 'static>(&self) -> &[E] {
        self.entries.downcast_ref::<Vec<E>>().expect("shares are filed by the type of their entries")
    }
}

pub(crate) struct Delivery {
    pub(crate) share: ShareKey,
    pub(crate) causes: Vec<Cause>,
}

/// A resource of a kind that contributes.
pub(crate) struct Member {
    pub(crate) part: Id,
    /// Why it cannot be said what the part contributes, if it cannot.
    undecided: Option<Cause>,
    shares: Vec<(Id, TypeId)>,
}

impl Member {
    pub(crate) fn why_undecided(&self) -> Option<Cause> {
        let cause = self.undecided.clone()?;
        Some(
            Cause::about(cause.code, &self.part, "is in the output but cannot be evaluated").because([cause]),
        )
    }
}

#[derive(Default)]
pub(crate) struct Parts {
    shares: HashMap<Id, BTreeMap<ShareKey, Share>>,
    members: HashMap<PartMark, Member>,
    /// Members that are still loading for the first time.
    newcomers: HashSet<PartMark>,
    /// The parents whose merge depends on some member being undecided.
    waiting: BTreeSet<Key>,
}

impl Parts {
    pub(crate) fn shares(&self, parent: &Id, sort: TypeId) -> impl Iterator<Item = &Share> {
        self.shares
            .get(parent)
            .into_iter()
            .flat_map(BTreeMap::values)
            .filter(move |share| share.key.sort == sort)
    }

    fn share(&self, part: &Object, contribution: &Contribution) -> Option<&Share> {
        let share = self.shares.get(&contribution.parent)?.get(&ShareKey::new(part, contribution.sort))?;
        (share.content == contribution.content).then_some(share)
    }

    /// What became of these very entries, if the parent has said.
    pub(crate) fn delivery(&self, part: &Object, contribution: &Contribution) -> Option<&Vec<Cause>> {
        self.share(part, contribution)?.delivery.as_ref()
    }

    pub(crate) fn member(&self, mark: PartMark) -> Option<&Member> {
        self.members.get(&mark)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (&PartMark, &Member)> {
        self.members.iter()
    }

    pub(crate) fn has_newcomers(&self) -> bool {
        !self.newcomers.is_empty()
    }

    pub(super) fn add_member(&mut self, part: &Id) {
        let (mark, undecided) = (PartMark::of(part), Some(evaluating(part)));
        self.members.insert(mark, Member { part: part.clone(), undecided, shares: Vec::new() });
        self.newcomers.insert(mark);
    }

    fn remove_share(&mut self, parent: &Id, key: &ShareKey) {
        if let Some(shares) = self.shares.get_mut(parent)
            && shares.remove(key).is_some()
            && shares.is_empty()
        {
            self.shares.remove(parent);
        }
    }
}

fn evaluating(part: &Id) -> Cause {
    Cause::about(Code::Loading, part, "is being evaluated")
}

impl Engine {
    /// Takes over what a part's run contributed. Returns false if an absence has to be confirmed first.
    pub(super) fn commit_contributions(&mut self, key: Key, run: &mut Run) -> bool {
        let part = Arc::clone(&self.resources[&key].object);
        if self.operator.reconcilers[self.resources[&key].reconciler].parents.is_empty() {
            return true;
        }
        let mark = PartMark::of(part.id());
        let Some(member) = self.parts.members.get(&mark) else { return true };
        let is_as_before = member.undecided.is_none()
            && member.shares.len() == run.contributions.len()
            && run.contributions.iter().all(|contribution| self.parts.share(&part, contribution).is_some());
        let is_confirmed = is_as_before || !self.confirm_absences(key);
        let (contributions, undecided) = match std::mem::take(&mut run.contributions) {
            contributions if is_confirmed => (contributions, run.undecided.clone()),
            _ => (Vec::new(), Some(evaluating(part.id()))),
        };
        self.replace_shares(&part, mark, contributions, undecided);
        is_confirmed
    }

    fn replace_shares(
        &mut self,
        part: &Object,
        mark: PartMark,
        new: Vec<Contribution>,
        undecided: Option<Cause>,
    ) {
        let Some(member) = self.parts.members.get_mut(&mark) else { return };
        let is_loading = undecided.as_ref().is_some_and(|cause| cause.code == Code::Loading);
        let mut has_news = member.undecided != undecided;
        has_news |= (!is_loading || !new.is_empty()) && self.parts.newcomers.remove(&mark);
        let is_undecided = undecided.is_some();
        member.undecided = undecided;
        let mut parents: Vec<Id> = Vec::new();

        let mut old = std::mem::take(&mut member.shares);
        old.retain(|(parent, sort)| !new.iter().any(|contribution| contribution.is_for(parent, *sort)));
        let mut current = Vec::new();
        for (parent, sort) in old {
            let key = ShareKey::new(part, sort);
            if !is_undecided {
                self.parts.remove_share(&parent, &key);
                parents.push(parent);
            } else if let Some(share) =
                self.parts.shares.get_mut(&parent).and_then(|shares| shares.get_mut(&key))
            {
                share.is_kept = true;
                current.push((parent, sort));
            }
        }
        for Contribution { parent, sort, content, entries } in new {
            let key = ShareKey::new(part, sort);
            let shares = self.parts.shares.entry(parent.clone()).or_default();
            if let Some(share) = shares.get_mut(&key).filter(|share| share.content == content) {
                has_news |= std::mem::take(&mut share.is_kept);
            } else {
                shares.insert(
                    key.clone(),
                    Share { key, mark, content, entries, is_kept: false, delivery: None },
                );
                parents.push(parent.clone());
            }
            current.push((parent, sort));
        }
        self.parts.members.entry(mark).and_modify(|member| member.shares = current);

        let mut woken: Vec<Key> =
            parents.iter().filter_map(|parent| self.keys.get(parent).copied()).collect();
        if has_news {
            woken.extend(std::mem::take(&mut self.parts.waiting));
        }
        for parent in woken {
            self.wake(parent, part.id());
        }
    }

    /// Passes on to the parts what a parent's run did with their entries.
    pub(super) fn deliver(&mut self, key: Key, run: &mut Run) {
        if run.waits_for_parts {
            self.parts.waiting.insert(key);
        }
        let parent = self.resources[&key].object.id().clone();
        let Some(shares) = self.parts.shares.get_mut(&parent) else { return };
        let mut deliveries = std::mem::take(&mut run.deliveries);

        let gates: Vec<Cause> = run.gate_causes().cloned().collect();
        if !any_loading(&gates) {
            let code =
                gates.iter().find(|cause| cause.is_unknown()).map_or(Code::NotReady, |cause| cause.code);
            let causes = vec![Cause::about(code, &parent, "has not merged its parts").because(gates)];
            let unmerged = shares.values().filter(|share| !run.merged_sorts.contains(&share.key.sort));
            let news = unmerged.filter(|share| share.delivery.as_ref() != Some(&causes));
            deliveries
                .extend(news.map(|share| Delivery { share: share.key.clone(), causes: causes.clone() }));
        }
        let mut woken = Vec::new();
        for Delivery { share, causes } in deliveries {
            if let Some(known) = shares.get_mut(&share) {
                known.delivery = Some(causes);
                woken.extend(self.keys.get(&share.part).copied());
            }
        }
        for part in woken {
            self.wake(part, &parent);
        }
    }

    pub(super) fn remove_from_parts(&mut self, key: Key, resource: &Object) {
        self.parts.waiting.remove(&key);
        // A new parent of the same name has said nothing yet.
        for share in self.parts.shares.get_mut(resource.id()).into_iter().flat_map(BTreeMap::values_mut) {
            share.delivery = None;
        }
        let mark = PartMark::of(resource.id());
        self.replace_shares(resource, mark, Vec::new(), None);
        self.parts.members.remove(&mark);
    }
}
