//! Turns an object's references into edges.

use foldhash::HashSet;

use super::{Edge, Link, advice::Roles, walk::Walk};
use crate::{
    Cause, Check, Code, GroupKind, Id, Object, Query, Target,
    advice::field_at_fault,
    catalog::{Impact, Reference},
    outlook::{is_prerequisite, is_stored},
    readiness::State,
};

impl Walk<'_> {
    pub(super) fn needs(&mut self, at: usize, object: &Object) -> Vec<Edge> {
        let mut references = self.outlook.catalog.references(object);
        // The API server would not hold an object without its Namespace and its CRD.
        references
            .retain(|one| one.impact <= Impact::Degrades && !(is_stored(object) && is_prerequisite(one)));
        if self.nodes[at].is_troubled() {
            let stored = self.reports.stored_needs(self.outlook.catalog, object, &references);
            references.extend(stored);
        }
        let (mut edges, mut seen, roles) = (Vec::new(), HashSet::default(), Roles::of(object));
        for reference in &references {
            let found = match &reference.need.target {
                Target::Set(query) if query.kind == GroupKind::POD => self.pods(object, reference, query),
                _ => self.targets(at, object, reference),
            };
            for mut edge in found {
                // A selector that finds no working Pod leaves its object with nothing to do.
                let holds =
                    reference.impact == Impact::Breaks || matches!(reference.need.target, Target::Set(_));
                if !holds || reference.guessed {
                    edge.weakness = Some(format!("{} {}", object.id().kind().kind(), reference.consequence));
                }
                if seen.insert((edge.cause.clone(), edge.is_strong())) {
                    edge.role = reference
                        .need
                        .field
                        .as_deref()
                        .filter(|_| edge.link == Link::Needs)
                        .and_then(|field| roles.at(field));
                    edge.cause.field = field_at_fault(reference, &edge.cause).map(str::to_owned);
                    edges.push(edge);
                }
            }
        }
        edges
    }

    fn targets(&mut self, at: usize, holder: &Object, reference: &Reference) -> Vec<Edge> {
        let (need, view) = (&reference.need, self.outlook.world.view);
        let causes = without_fields(self.verdicts.judge(need, view));
        let present = need.target.ids().first().and_then(|_| need.target.resolve(view).ok());
        let present = present.map(|objects| objects[0].id().clone());
        let is_followed = reference.impact == Impact::Breaks && need.check != Check::Ready;
        // Data has no state to pass on.
        let has_state =
            |id: &&Id| *id.kind() != GroupKind::SECRET && self.outlook.catalog.is_active(id.kind());
        let used = present.as_ref().filter(|_| is_followed).filter(has_state);
        let used = used.map(|id| self.onward(Link::Uses, id));
        let Some(first) = causes.first() else { return used.into_iter().collect() };
        if first.code == Code::Loading {
            return vec![Edge::new(Link::Needs, first.clone())];
        }
        if let Some(id) = present.as_ref().filter(|_| need.check == Check::Ready) {
            let edge = self.onward(Link::Needs, id);
            let target = &self.nodes[edge.next.expect("it leads onward")];
            let is_certain = target.is_stored() && target.state() != Some(State::NotApplied);
            return vec![if is_certain { Edge { cause: first.clone(), is_certain, ..edge } } else { edge }];
        }
        if present.is_none() && self.outlook.is_supplied_elsewhere(holder, reference) {
            return Vec::new();
        }
        let is_searched = need.target.ids().is_empty() || self.outlook.search(&need.target);
        let lasting = without_fields(self.outlook.forecast.judge(need));
        if lasting.is_empty() {
            return self.promised(at, reference, causes);
        }
        let leaf = |cause: Cause| {
            if !is_stored(holder)
                && let Some(doubt) = self.adviser.doubt(&self.outlook.forecast, &cause)
            {
                return Edge::new(Link::Needs, doubt);
            }
            let help =
                is_searched.then(|| self.adviser.advise(&self.outlook.forecast, holder, reference, &cause));
            Edge { help: help.flatten(), ..Edge::new(Link::Needs, cause) }
        };
        lasting.into_iter().map(leaf).chain(used).collect()
    }

    /// The edges for `causes` that time would remove, if the providers were to work.
    fn promised(&mut self, at: usize, reference: &Reference, causes: Vec<Cause>) -> Vec<Edge> {
        let mut candidates = reference.need.target.ids().iter();
        let promised = candidates
            .find_map(|id| Some((id, self.outlook.providers(id))).filter(|(_, all)| !all.is_empty()));
        // With no provider, it is an object that every cluster has.
        let Some((id, providers)) = promised else { return Vec::new() };
        let is_due = providers.iter().any(|provider| is_stored(provider));
        if !is_due && providers.iter().any(|provider| *provider.id() == self.nodes[at].id) {
            return Vec::new();
        }
        // A placeholder is there, so its cause continues at the provider without a step between.
        let next = if self.outlook.get(id).is_some() { providers[0].id() } else { id };
        let is_troubled = self.nodes[at].is_troubled();
        let edge = |cause: Cause| {
            // What may well exist says nothing about an object that works.
            let next = (is_troubled || !cause.is_unknown()).then(|| self.node(next));
            Edge { next, is_certain: is_due, ..Edge::new(Link::Needs, cause) }
        };
        causes.into_iter().map(edge).collect()
    }

    /// Pods are explained by the workloads that make them, which are there even when no Pod is.
    fn pods(&mut self, holder: &Object, reference: &Reference, query: &Query) -> Vec<Edge> {
        let (need, view, catalog) = (&reference.need, self.outlook.world.view, self.outlook.catalog);
        let leaf = |cause| Edge::new(Link::Needs, cause);
        let causes = without_fields(self.verdicts.judge(need, view));
        let has_ready_pod = || {
            view.spots(query, &|pod| catalog.assess(pod).state == State::Ready)
                || view
                    .select(query)
                    .is_ok_and(|pods| pods.iter().any(|pod| catalog.assess(pod).state == State::Ready))
        };
        if causes.is_empty() && *self.served.entry(query.clone()).or_insert_with(has_ready_pod) {
            return Vec::new();
        }
        let is_unknown = causes.iter().any(Cause::is_unknown);
        if causes.iter().any(|cause| cause.code == Code::Loading) {
            return causes.into_iter().map(leaf).collect();
        }
        let workloads = self.outlook.members(query);
        let lasting = without_fields(self.outlook.forecast.judge(need));
        if !lasting.is_empty() {
            let advised = |cause| Edge {
                help: self.adviser.advise(&self.outlook.forecast, holder, reference, &cause),
                ..leaf(cause)
            };
            return lasting.into_iter().map(advised).collect();
        }
        let selects = |id| {
            let edge = self.onward(Link::Selects, id);
            match &self.nodes[edge.next.expect("it leads onward")].found {
                Ok((workload, own)) if own.state == State::Ready && is_stored(workload) && !is_unknown => {
                    let (kind, selector) = (id.kind().kind(), &query.selector);
                    let help = format!("the {kind} may be scaled to zero, or have ended");
                    let cause = Cause::about(
                        Code::NoMatch,
                        id,
                        format_args!("has no ready Pod that matches {selector}"),
                    );
                    Edge { cause, help: Some(help), is_certain: true, ..edge }
                }
                _ => edge,
            }
        };
        workloads.iter().map(selects).collect()
    }
}

/// Causes that differ only in the field that asked are the same cause.
fn without_fields(causes: Vec<Cause>) -> Vec<Cause> {
    causes.into_iter().map(|cause| Cause { field: None, ..cause }).collect()
}
