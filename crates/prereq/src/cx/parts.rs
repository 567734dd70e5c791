//! Contributing entries to a parent, and merging them into its output.

use std::{any::TypeId, marker::PhantomData, sync::Arc};

use foldhash::HashSet;
use prereq_core::{Cause, Code, Digest, Id, Lookup, Object, Verdict, View};
use serde::Serialize;

use super::{Cx, Output, output::annotation, run::Declared};
use crate::{
    Entry, Kind, Read,
    engine::{Contribution, Delivery, Edge, Share, Subject},
    kind::Api,
    parts::{
        merge::merge,
        record::{PARTS_ANNOTATION, Record},
    },
    read::any_loading,
};

impl Cx<'_> {
    /// Yields this resource's entries for the output that `parent` [merges](Self::merge). The reconciler must
    /// be declared with [`part_of`](crate::Reconciler::part_of), and calls this once per parent.
    ///
    /// The read is met once the parent's stored output holds all the entries. Otherwise it says which were
    /// dropped and why, or what holds the parent.
    pub fn contribute<P: Kind, E: Entry>(
        &self,
        parent: &super::Ref<'_, P>,
        entries: impl IntoIterator<Item = E>,
    ) -> Read<()> {
        if !self.reconciler().parents.contains(&P::group_kind()) {
            self.mistake(format!("{} is not declared with Reconciler::part_of", P::group_kind()));
        }
        let open = self.run.borrow().check_open();
        Read(open).and_then(|()| Read::from(parent.id())).and_then(|id| {
            let entries: Vec<E> = entries.into_iter().collect();
            let contribution = Contribution {
                parent: id,
                sort: TypeId::of::<E>(),
                content: Digest::of(&entries),
                entries: Arc::new(entries),
            };
            if self
                .run
                .borrow()
                .contributions
                .iter()
                .any(|other| other.is_for(&contribution.parent, contribution.sort))
            {
                self.mistake(format!("entries are contributed to {} twice", contribution.parent));
            }
            let delivery = self.world.parts.delivery(self.owner(), &contribution).cloned();
            let pending = || vec![Cause::about(Code::Loading, &contribution.parent, "is merging its parts")];
            let read = parent.exists().and_then(|()| Read::unless(delivery.unwrap_or_else(pending)));
            self.run.borrow_mut().contributions.push(contribution);
            read
        })
    }

    /// Declares the output `name` from this resource's `own` entries and those that its parts contributed.
    /// `render` gets the merged entries, ordered by key, and the output as it is stored or, if somebody has
    /// deleted it while the operator ran, as it last was.
    ///
    /// Held parts are left out. A part about which nothing can be known keeps its last entries. After a
    /// restart there are none, so if the stored output holds that part, it is frozen.
    pub fn merge<K: Kind + Serialize, E: Entry>(
        &self,
        name: &str,
        own: impl IntoIterator<Item = E>,
        render: impl FnOnce(Vec<E>, Option<&K>) -> K,
    ) -> Output<'_, K> {
        let shares: Vec<&Share> = self.world.parts.shares(self.id(), TypeId::of::<E>()).collect();
        let open = self.run.borrow().check_open();
        let stored = open
            .and_then(|()| self.stored_output::<K>(name).map_err(|cause| self.not_merged::<K>(name, cause)));
        let stored = match stored {
            Ok(stored) => stored,
            Err(causes) => {
                self.deliver(&shares, |_, _| (!any_loading(&causes)).then(|| causes.clone()));
                return Output { cx: self, stored: Err(causes), resource: PhantomData };
            }
        };
        let record = match &stored {
            Some(output) => annotation(output, PARTS_ANNOTATION).and_then(|text| Record::parse(&text)),
            None => Some(Record::default()),
        };
        let is_held = |share: &Share| record.as_ref().is_none_or(|record| record.holds(share.mark));
        let (shares, left_out): (Vec<&Share>, Vec<&Share>) =
            shares.into_iter().partition(|share| !share.is_kept || is_held(share));
        self.run.borrow_mut().waits_for_parts |= !left_out.is_empty();

        let own: Vec<E> = own.into_iter().collect();
        let parts = shares.iter().map(|share| (share.part(), share.entries::<E>()));
        let mut merged =
            merge(self.id(), &[(self.id(), own.as_slice())].into_iter().chain(parts).collect::<Vec<_>>());
        let own_drops = merged.drops.remove(0);

        let is_this_output =
            |last: &&Arc<Object>| *last.id().kind() == K::group_kind() && last.id().name() == name;
        let last = stored.as_ref().or_else(|| self.world.resource.merged_outputs.iter().find(is_this_output));
        self.run.borrow_mut().merged_outputs.extend(last.cloned());
        let decoded = last.map(|last| super::object::typed::<K>(last));
        let ready = self
            .check_parts_known(record.as_ref(), stored.is_some(), &shares)
            .and_then(|()| decoded.map(|read| read.0.map_err(|mut causes| causes.remove(0))).transpose());
        let output = match ready {
            Ok(previous) => {
                let mut output = render(merged.entries, previous.as_ref());
                let marks = shares.iter().map(|share| (share.part(), share.mark, share.content));
                let metadata = output.meta_mut();
                (metadata.name, metadata.namespace) = (Some(name.to_owned()), None);
                metadata
                    .annotations
                    .get_or_insert_default()
                    .insert(PARTS_ANNOTATION.to_owned(), Record::write(marks));
                self.apply(output)
            }
            Err(cause) => {
                Output { cx: self, stored: Err(self.not_merged::<K>(name, cause)), resource: PhantomData }
            }
        };

        self.deliver(&shares, |index, share| {
            let is_stored =
                record.as_ref().is_some_and(|record| record.holds_content(share.mark, share.content));
            match &output.stored {
                Err(causes) if any_loading(causes) && (!is_stored || share.delivery.is_some()) => None,
                Err(causes) if !is_stored => Some(causes.clone()),
                _ => Some(merged.drops[index].clone()),
            }
        });
        if own_drops.is_empty() || output.stored.is_err() {
            return output;
        }
        self.run.borrow_mut().find(crate::READY.name, own_drops.clone());
        Output { stored: Err(own_drops), ..output }
    }

    /// The output as it is stored. It needs no edge of its own: declaring the output makes one.
    fn stored_output<K: Kind>(&self, name: &str) -> Result<Option<Arc<Object>>, Cause> {
        let id = self.stored::<K>(name).id()?;
        match self.world.cache.get(&id) {
            Lookup::Found(output) => {
                Ok(Some(output).filter(|output| output.controller() == Some(self.owner().uid())))
            }
            Lookup::Absent => Ok(None),
            Lookup::Unavailable(cause) => Err(Cause { target: Some(id), ..cause }),
        }
    }

    /// Leaves the output as it is stored, and wakes this resource if it changes meanwhile.
    fn not_merged<K: Kind>(&self, name: &str, cause: Cause) -> Vec<Cause> {
        if let Ok(id) = self.stored::<K>(name).id() {
            let mut run = self.run.borrow_mut();
            run.edges.push(Edge::blind(Subject::Object(id.clone())));
            run.outputs.insert(id, Declared { content: Digest::of(&()), stored: Err(cause.clone()) });
        }
        self.run.borrow_mut().not_stored(cause)
    }

    /// Fails if a part that the output holds, or may hold, is one about which nothing is known.
    fn check_parts_known(
        &self,
        record: Option<&Record>,
        exists: bool,
        shares: &[&Share],
    ) -> Result<(), Cause> {
        let (cache, parts) = (self.world.cache, self.world.parts);
        let reconcilers = self.world.operator.reconcilers.iter();
        let part_kinds: Vec<&Api> = reconcilers
            .filter(|part| part.parents.contains(self.id().kind()))
            .map(|part| &part.api)
            .collect();
        self.run.borrow_mut().edges.extend(part_kinds.iter().map(|api| Edge::on_kind(api.kind.clone())));
        if let Some(loading) = part_kinds.iter().find_map(|api| cache.loading(&api.kind)) {
            return Err(loading);
        }

        let shared: HashSet<_> = shares.iter().map(|share| share.mark).collect();
        let unlisted = |kind, namespace| {
            cache.unavailable(kind, namespace).filter(|cause| cause.code.verdict() == Verdict::Unknown)
        };
        let mut unknown: Vec<Cause> = Vec::new();
        if let Some(record) = record {
            for group in &record.groups {
                for mark in group.parts.iter().filter(|mark| !shared.contains(mark)) {
                    match parts.member(*mark) {
                        Some(member) => unknown.extend(member.why_undecided()),
                        None => unknown.extend(unlisted(&group.kind, group.namespace.as_deref())),
                    }
                }
            }
        } else {
            // With its record gone, the output may hold any part near it.
            let near =
                |part: &Id| self.id().namespace().is_none_or(|namespace| part.namespace() == Some(namespace));
            let members =
                parts.members().filter(|(mark, member)| near(&member.part) && !shared.contains(mark));
            unknown.extend(members.filter_map(|(_, member)| member.why_undecided()));
            unknown.extend(part_kinds.iter().filter_map(|api| unlisted(&api.kind, self.id().namespace())));
        }
        // A first revision waits for parts that are about to be known, so that it is not partial.
        if !exists && parts.has_newcomers() {
            unknown.push(Cause::new(Code::Loading, "parts are being evaluated"));
        }
        self.run.borrow_mut().waits_for_parts |= !unknown.is_empty();
        unknown
            .into_iter()
            .min_by(|a, b| (a.code == Code::Loading, a).cmp(&(b.code == Code::Loading, b)))
            .map_or(Ok(()), Err)
    }

    /// Tells each part what became of its entries, where `outcome` has news.
    fn deliver(&self, shares: &[&Share], outcome: impl Fn(usize, &Share) -> Option<Vec<Cause>>) {
        let news = |(index, share): (usize, &&Share)| {
            let causes = outcome(index, share).filter(|causes| share.delivery.as_ref() != Some(causes))?;
            Some(Delivery { share: share.key.clone(), causes })
        };
        let mut run = self.run.borrow_mut();
        run.deliveries.extend(shares.iter().enumerate().filter_map(news));
        run.merged_sorts.extend(shares.first().map(|share| share.key.sort));
    }
}
