//! What objects need, or what needs them, with missing targets included.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::{
    Cause, Code, Id, Lookup, Object, Strength, Target, Verdict, View, World,
    catalog::{Impact, Reference},
    outlook::{Outlook, is_prerequisite, is_replica},
};

/// Objects and their dependencies. An edge always points from the object that depends to its target.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The subjects, and then the others in the order in which they were reached.
    pub nodes: Vec<Node>,
    /// The number of subjects.
    pub subjects: usize,
    /// The edges, with positions in `nodes`.
    pub edges: Vec<Edge>,
    /// What could not be looked at, in order and without repeats.
    pub unverified: Vec<Cause>,
}

/// An object, or a selector that leads to none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The object, if it is one.
    pub id: Option<Id>,
    /// `Secret shop/db`, or `Pod matching app=db`.
    pub label: String,
    /// Whether it is there.
    pub presence: Presence,
}

/// Whether a node is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Presence {
    /// It is.
    Present,
    /// It is not, and something in view is to make it.
    Promised,
    /// It is not in view, and is not expected to be: it is built in, declared external, or from another install.
    External,
    /// It is not, and nothing in view will make it.
    Missing,
    /// We could not look.
    Unknown,
}

/// One dependency.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Edge {
    /// The node that depends.
    pub from: usize,
    /// The node that it depends on.
    pub to: usize,
    /// How.
    pub relation: Relation,
    /// How badly.
    pub strength: Strength,
    /// The first field that says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// What the target lacks although it is there, such as a key.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Cause>,
}

/// How one node depends on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    /// It refers to it.
    Needs,
    /// Its selector matches it, or the Pods that it makes.
    Selects,
    /// It is made by it.
    MadeBy,
}

impl Graph {
    /// What `subjects` need, and what that needs in turn. An object's Namespace and CRD show only if they are missing.
    pub fn needs(world: World<'_>, subjects: impl IntoIterator<Item = Id>) -> Self {
        Builder::new(world, HashSet::default()).finish(subjects)
    }

    /// What depends on `subjects`, directly or not, among `candidates` and all that those need.
    pub fn dependants(world: World<'_>, subjects: &[Id], candidates: &[Arc<Object>]) -> Self {
        let candidates = Self::principals(candidates);
        let distinct: HashSet<Id> = subjects.iter().cloned().collect();
        let count = distinct.len();
        Builder::new(world, distinct).finish(subjects.iter().chain(candidates).cloned()).above(count)
    }

    /// The objects among `objects` that say more than their controllers do.
    pub fn principals(objects: &[Arc<Object>]) -> impl Iterator<Item = &Id> {
        objects.iter().filter(|one| !is_replica(one)).map(|one| one.id())
    }

    /// For each node, the edges that leave it or, in `reverse`, those that arrive at it.
    pub fn adjacent(&self, reverse: bool) -> Vec<Vec<&Edge>> {
        let mut lists = vec![Vec::new(); self.nodes.len()];
        for edge in &self.edges {
            lists[if reverse { edge.to } else { edge.from }].push(edge);
        }
        lists
    }

    /// The part from which the first `subjects` nodes can be reached.
    fn above(self, subjects: usize) -> Self {
        let arriving = self.adjacent(true);
        let mut order: Vec<usize> = (0..subjects).collect();
        let mut places: HashMap<usize, usize> = order.iter().map(|&at| (at, at)).collect();
        let (mut edges, mut to) = (Vec::new(), 0);
        while let Some(&at) = order.get(to) {
            for &edge in &arriving[at] {
                let from = *places.entry(edge.from).or_insert_with(|| {
                    order.push(edge.from);
                    order.len() - 1
                });
                edges.push(Edge { from, to, ..edge.clone() });
            }
            to += 1;
        }
        let nodes = order.into_iter().map(|at| self.nodes[at].clone()).collect();
        Self { nodes, subjects, edges, unverified: self.unverified }
    }
}

struct Builder<'a> {
    outlook: Outlook<'a>,
    graph: Graph,
    numbers: HashMap<Target, usize>,
    edges: HashMap<(usize, usize, Relation), usize>,
    /// Namespaces and CRDs that show although they are there.
    asked_about: HashSet<Id>,
}

impl<'a> Builder<'a> {
    fn new(world: World<'a>, asked_about: HashSet<Id>) -> Self {
        let (graph, numbers, edges) = Default::default();
        Self { outlook: Outlook::new(world), graph, numbers, edges, asked_about }
    }

    fn finish(mut self, subjects: impl IntoIterator<Item = Id>) -> Graph {
        for id in subjects {
            self.object(&id);
        }
        self.graph.subjects = self.graph.nodes.len();
        let mut at = 0;
        while let Some(node) = self.graph.nodes.get(at) {
            if let Some(id) = node.id.clone() {
                self.expand(at, &id);
            }
            at += 1;
        }
        self.graph.unverified.extend(self.outlook.gaps);
        self.graph.unverified.sort();
        self.graph.unverified.dedup();
        self.graph
    }

    fn presence(&mut self, cause: &Cause) -> Presence {
        if !cause.is_unknown() {
            return Presence::Missing;
        }
        self.outlook.gaps.insert(Cause::new(cause.code, &cause.message));
        Presence::Unknown
    }

    fn add(&mut self, target: Target, presence: Presence) -> usize {
        *self.numbers.entry(target).or_insert_with_key(|target| {
            let node = Node { id: target.ids().first().cloned(), label: target.to_string(), presence };
            self.graph.nodes.push(node);
            self.graph.nodes.len() - 1
        })
    }

    fn object(&mut self, id: &Id) -> usize {
        let target = Target::Object(id.clone());
        if let Some(&known) = self.numbers.get(&target) {
            return known;
        }
        let world = self.outlook.world;
        let presence = match world.view.get(id).object(id) {
            Ok(_) => Presence::Present,
            Err(cause) if cause.is_unknown() && world.is_live => self.presence(&cause),
            Err(_) if !self.outlook.providers(id).is_empty() => Presence::Promised,
            Err(_) if self.outlook.catalog.is_built_in(id) || (world.is_external)(id) => Presence::External,
            Err(cause) => self.presence(&cause),
        };
        self.add(target, presence)
    }

    fn expand(&mut self, from: usize, id: &Id) {
        for provider in self.outlook.providers(id) {
            let to = self.object(provider.id());
            self.join(Edge {
                from,
                to,
                relation: Relation::MadeBy,
                strength: Strength::Required,
                field: None,
                faults: Vec::new(),
            });
        }
        let Some(object) = self.outlook.get(id) else { return };
        for reference in self.outlook.catalog.references(&object) {
            if self.is_shown(&object, &reference) {
                self.refer(from, &reference);
            }
        }
    }

    fn is_shown(&self, holder: &Object, reference: &Reference) -> bool {
        let is_missing = |id: &Id| {
            !crate::is_stored(holder)
                && !self.outlook.is_supplied_elsewhere(holder, reference)
                && matches!(self.outlook.forecast.get(id), Lookup::Absent)
        };
        !is_prerequisite(reference)
            || reference.need.target.ids().iter().any(|id| self.asked_about.contains(id) || is_missing(id))
    }

    fn refer(&mut self, from: usize, reference: &Reference) {
        let need = &reference.need;
        let is_set = matches!(need.target, Target::Set(_));
        let targets = self.targets(reference);
        let lacks = |cause: &Cause| {
            let is_said = matches!(cause.code, Code::NotFound | Code::NoMatch | Code::KindNotInstalled);
            cause.code.verdict() >= Verdict::Unmet && !is_said && reference.impact != Impact::None
        };
        let faults: Vec<_> = self.outlook.forecast.judge(need).into_iter().filter(lacks).collect();
        for to in targets {
            let relation = if is_set { Relation::Selects } else { Relation::Needs };
            // A selector that finds nothing leaves its object idle, although the object is valid.
            let strength = if is_set && reference.impact == Impact::Degrades {
                Strength::Required
            } else {
                need.strength
            };
            self.join(Edge {
                from,
                to,
                relation,
                strength,
                field: need.field.clone(),
                faults: faults.clone(),
            });
        }
    }

    fn targets(&mut self, reference: &Reference) -> Vec<usize> {
        let target = &reference.need.target;
        let members = if let Target::Set(query) = target { self.outlook.members(query) } else { Vec::new() };
        if !members.is_empty() {
            return members.iter().map(|id| self.object(id)).collect();
        }
        match (target.resolve(&self.outlook.forecast), target.ids().first()) {
            (Ok(objects), _) => objects.iter().map(|object| self.object(object.id())).collect(),
            (Err(_), Some(id)) if reference.other_install && !self.outlook.world.is_live => {
                vec![self.add(Target::Object(id.clone()), Presence::External)]
            }
            (Err(_), Some(id)) => vec![self.object(id)],
            (Err(cause), None) => {
                let presence = self.presence(&cause);
                vec![self.add(target.clone(), presence)]
            }
        }
    }

    /// Several references to one target are one edge, as strong as the strongest.
    fn join(&mut self, edge: Edge) {
        let count = self.graph.edges.len();
        match *self.edges.entry((edge.from, edge.to, edge.relation)).or_insert(count) {
            position if position == count => self.graph.edges.push(edge),
            position => {
                let first = &mut self.graph.edges[position];
                first.strength = first.strength.min(edge.strength);
                first.faults.extend(edge.faults);
            }
        }
    }
}
