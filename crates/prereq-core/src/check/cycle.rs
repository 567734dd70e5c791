//! Cycles that no order and no waiting can resolve.
//!
//! Objects that merely name each other are no cycle. So each object has two events, being written and being ready,
//! and a cycle is one of events that each have to come before the next.

use foldhash::HashMap;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Checker, Finding, Severity, subject::Subject};
use crate::{
    Check, Code, Id, Lookup, Need, Strength, Target, View,
    catalog::{Forecast, Impact, Reference},
    cycle::{shortest_cycles, wording},
    outlook::is_prerequisite,
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Event {
    Written(Id),
    Ready(Id),
}

impl Event {
    fn id(&self) -> &Id {
        let (Self::Written(id) | Self::Ready(id)) = self;
        id
    }
}

/// Events, each with edges to those that must come first. An edge that is a reference has its field.
type Graph = DiGraph<Event, Option<String>>;

/// The event that meets a reference without which its object cannot work.
fn meeting(reference: &Reference) -> Option<Event> {
    let Target::Object(id) = &reference.need.target else { return None };
    let event = if reference.need.check == Check::Ready { Event::Ready } else { Event::Written };
    (reference.impact == Impact::Breaks && !reference.guessed).then(|| event(id.clone()))
}

/// The same, if the search has to start from it. Every cycle has a wait for readiness, a wait before a write that is
/// not for a Namespace or a CRD, or a provider; the search starts from those, and so never sees most objects.
pub(super) fn awaited(reference: &Reference) -> Option<Event> {
    let need = &reference.need;
    (!is_prerequisite(reference) && (need.check == Check::Ready || need.strength == Strength::Before))
        .then(|| meeting(reference))?
}

/// A finding for each of `subjects` on one cycle of each knot.
pub(super) fn find<'o, V: View + ?Sized>(
    checker: &Checker<'_, V>,
    forecast: &Forecast<'_, V>,
    subjects: &[Subject<'o>],
    mut starts: Vec<Event>,
) -> Vec<(Subject<'o>, Finding)> {
    starts.extend(forecast.provided().cloned().map(Event::Written));
    if starts.is_empty() {
        return Vec::new();
    }
    starts.sort();
    let graph = Search { checker, forecast }.from(starts);
    let mut findings: HashMap<Id, Vec<Finding>> = HashMap::default();
    for cycle in shortest_cycles(&graph, |node| graph[node].id()) {
        for finding in describe(&graph, &cycle) {
            findings.entry(finding.object.clone()).or_default().push(finding);
        }
    }
    let of = |&subject: &Subject<'o>| {
        findings.remove(subject.object.id()).into_iter().flatten().map(move |finding| (subject, finding))
    };
    // Of several definitions, the last is the one in view.
    let mut found: Vec<_> = subjects.iter().rev().flat_map(of).collect();
    found.reverse();
    found
}

struct Search<'a, V: ?Sized> {
    checker: &'a Checker<'a, V>,
    forecast: &'a Forecast<'a, V>,
}

impl<V: View + ?Sized> Search<'_, V> {
    fn from(&self, starts: Vec<Event>) -> Graph {
        let mut graph = Graph::new();
        let mut nodes: HashMap<Event, NodeIndex> = HashMap::default();
        let mut node = |graph: &mut Graph, event: Event| {
            *nodes.entry(event.clone()).or_insert_with(|| graph.add_node(event))
        };
        for event in starts {
            node(&mut graph, event);
        }
        let mut next = 0;
        while next < graph.node_count() {
            let own = NodeIndex::new(next);
            for (earlier, field) in self.before(&graph[own]) {
                let earlier = node(&mut graph, earlier);
                graph.add_edge(own, earlier, field);
            }
            next += 1;
        }
        graph
    }

    /// The events that must come before `event`.
    fn before(&self, event: &Event) -> Vec<(Event, Option<String>)> {
        let id = event.id();
        let Lookup::Found(object) = self.checker.view.get(id) else {
            return self.maker(id).map(|maker| (Event::Ready(maker.clone()), None)).into_iter().collect();
        };
        let (strength, own) = match event {
            Event::Written(_) => (Strength::Before, None),
            Event::Ready(_) => (Strength::Required, Some((Event::Written(id.clone()), None))),
        };
        let references = self.checker.catalog.references(&object).into_iter();
        let edges =
            references.filter(|reference| reference.need.strength == strength).filter_map(|reference| {
                let earlier = meeting(&reference).filter(|earlier| {
                    self.maker(earlier.id()) != Some(id)
                        && !self.is_met_already(&reference.need, earlier.id())
                })?;
                Some((earlier, reference.need.field))
            });
        edges.chain(own).collect()
    }

    /// The one object that will make `id` once it works.
    fn maker(&self, id: &Id) -> Option<&Id> {
        let [(maker, _)] = self.forecast.providers(id)[..] else { return None };
        (!self.forecast.is_made_early(id)).then_some(maker)
    }

    /// A need that a stored object meets holds nothing up.
    fn is_met_already(&self, need: &Need, target: &Id) -> bool {
        match self.checker.cluster {
            Some(cluster) => need.judge(cluster).is_empty(),
            None => matches!(self.checker.view.get(target), Lookup::Found(object)
                if !object.uid().is_empty() && need.check.judge_by(self.checker.catalog, &object).is_empty()),
        }
    }
}

fn describe(graph: &Graph, cycle: &[NodeIndex]) -> Vec<Finding> {
    let mut path: Vec<&Id> = cycle.iter().map(|node| graph[*node].id()).collect();
    path.dedup();
    if path.len() > 1 && path.first() == path.last() {
        path.pop();
    }
    let message = format!("these wait for each other: {}", wording(&path));
    let finding = |(&from, &to): (&NodeIndex, &NodeIndex)| {
        let (own, target, field) =
            (&graph[from], graph[to].id(), graph[graph.find_edge(from, to)?].as_ref()?);
        let wait = if matches!(own, Event::Written(_)) { "is not written" } else { "cannot work" };
        let state = if matches!(graph[to], Event::Ready(_)) { "is ready" } else { "exists" };
        Some(Finding {
            target: Some(target.clone()),
            consequence: format!("{wait} until {target} {state}").into(),
            help: Some(
                "remove one of these dependencies, or create one of the targets by other means".into(),
            ),
            ..Finding::new(Code::Cycle, Severity::Error, own.id(), field, message.clone())
        })
    };
    cycle.iter().zip(cycle.iter().cycle().skip(1)).filter_map(finding).collect()
}
