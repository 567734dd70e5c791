//! Decides which edges are causes, and which root causes hold each object.

use foldhash::{HashMap, HashSet};
use petgraph::{algo::kosaraju_scc, graph::NodeIndex};

use super::{Edge, Link, Node, digraph};
use crate::{Cause, Code, readiness::State};

/// An object passes on this many root causes at most. Without a limit, many objects above one with many causes would
/// take quadratic time.
const KEPT: usize = 32;

/// A cause with nothing behind it.
pub(super) struct Root {
    pub(super) cause: Cause,
    /// The nodes whose own state it is. Children of one controller that say the same share a root.
    pub(super) objects: Vec<usize>,
    /// The edges that end in it, by node and position.
    pub(super) edges: Vec<(usize, usize)>,
}

#[derive(Default)]
struct Roots {
    all: Vec<Root>,
    /// By a cause that is stripped of what does not tell it apart, and by where it applies.
    numbers: HashMap<(Cause, String), usize>,
}

impl Roots {
    fn number(&mut self, key: (Cause, String), cause: Cause) -> usize {
        *self.numbers.entry(key).or_insert_with(|| {
            self.all.push(Root { cause, objects: Vec::new(), edges: Vec::new() });
            self.all.len() - 1
        })
    }

    fn of_edge(&mut self, holder: &Node, edge: &Edge) -> usize {
        let mut cause = Cause { field: None, ..edge.cause.clone() };
        if cause.code == Code::KindNotInstalled {
            cause.target = None;
        }
        let is_local = cause.target.is_none() && matches!(cause.code, Code::NoMatch | Code::MissingPort);
        let namespace = holder.id.namespace().filter(|_| is_local).unwrap_or_default();
        self.number((cause.clone(), namespace.into()), cause)
    }

    fn of_node(&mut self, at: usize, node: &Node) -> usize {
        let cause = node.cause();
        let key = match node.object().and_then(|object| object.controller()) {
            Some(controller) => {
                (Cause::new(cause.code, cause.message.replace(node.id.name(), "")), controller.into())
            }
            None => (cause.clone(), String::new()),
        };
        let number = self.number(key, cause);
        self.all[number].objects.push(at);
        number
    }
}

/// Gives each node its roots, and drops the edges that turn out to be no causes.
pub(super) fn settle(nodes: &mut [Node]) -> Vec<Root> {
    let mut roots = Roots::default();
    // Each component comes after all that it leads to.
    for component in kosaraju_scc(&digraph(nodes, |_, edge| edge.is_strong())) {
        let mut component: Vec<usize> = component.into_iter().map(NodeIndex::index).collect();
        component.sort_unstable();
        let held_by = roots_of(&component, nodes, &mut roots);
        for at in component {
            nodes[at].roots.clone_from(&held_by);
        }
    }
    for at in 0..nodes.len() {
        let edges = std::mem::take(&mut nodes[at].edges);
        nodes[at].edges = prune(edges, &nodes[at], nodes, &mut roots);
        for (position, edge) in nodes[at].edges.iter().enumerate() {
            if ends(edge, nodes) {
                let number = roots.of_edge(&nodes[at], edge);
                roots.all[number].edges.push((at, position));
            }
        }
    }
    // Within a loop with no way out, the edge that stands for it has a held node at its far end.
    for (at, node) in nodes.iter().enumerate() {
        for (position, edge) in node.edges.iter().enumerate().filter(|(_, edge)| is_last_resort(edge)) {
            let key = (Cause { field: None, ..edge.cause.clone() }, String::new());
            let unclaimed = roots.numbers.get(&key).map(|&number| &mut roots.all[number]);
            if let Some(root) = unclaimed.filter(|root| root.edges.is_empty() && root.objects.is_empty()) {
                root.edges.push((at, position));
            }
        }
    }
    roots.all
}

/// Whether `edge` is a root cause itself. That a provider has not delivered is only a remark on what is missing.
fn ends(edge: &Edge, nodes: &[Node]) -> bool {
    edge.is_certain
        && edge.link != Link::MadeBy
        && !edge.cause.is_unknown()
        && edge.next.is_none_or(|next| nodes[next].roots.is_empty())
}

fn is_last_resort(edge: &Edge) -> bool {
    edge.is_certain && edge.is_strong() && edge.link == Link::Needs && edge.next.is_some()
}

fn roots_of(component: &[usize], nodes: &[Node], roots: &mut Roots) -> Vec<usize> {
    let edges =
        || component.iter().flat_map(|&at| nodes[at].edges.iter().map(move |edge| (&nodes[at], edge)));
    let mut found = Vec::new();
    let mut add = |root: usize| {
        if found.len() < KEPT && !found.contains(&root) {
            found.push(root);
        }
    };
    for (holder, edge) in edges().filter(|(_, edge)| edge.is_strong()) {
        match edge.next {
            Some(next) if component.binary_search(&next).is_ok() => {}
            _ if ends(edge, nodes) => add(roots.of_edge(holder, edge)),
            next => next.iter().flat_map(|&next| &nodes[next].roots).for_each(|&root| add(root)),
        }
    }
    if found.is_empty() {
        let blamed = component.iter().filter(|&&at| is_to_blame(&nodes[at]));
        found.extend(blamed.map(|&at| roots.of_node(at, &nodes[at])));
        found.truncate(KEPT);
    }
    if found.is_empty() {
        let looping = edges().find(|(_, edge)| is_last_resort(edge));
        found.extend(looping.map(|(holder, edge)| roots.of_edge(holder, edge)));
    }
    found
}

/// Whether the node's own state is a cause, if nothing below it is.
fn is_to_blame(node: &Node) -> bool {
    match &node.found {
        Ok(_) => node.is_troubled(),
        // What only a manifest is to make is not late.
        Err(cause) => {
            !cause.is_unknown() && (node.edges.is_empty() || node.edges.iter().any(|edge| edge.is_certain))
        }
    }
}

/// Keeps the edges that are causes. A child is left out if it adds no root to those already named.
fn prune(edges: Vec<Edge>, holder: &Node, nodes: &[Node], all: &mut Roots) -> Vec<Edge> {
    let below = |edge: &Edge| edge.next.map_or(&[][..], |next| &nodes[next].roots);
    let (mut kept, mut named) = (Vec::<Edge>::new(), HashSet::<usize>::default());
    let mut children: HashMap<&[usize], usize> = HashMap::default();
    for mut edge in edges.into_iter().filter(|edge| edge.is_certain || !below(edge).is_empty()) {
        let roots = below(&edge);
        match (edge.link, edge.next) {
            (Link::Owns, _) if let Some(&first) = children.get(roots) => {
                kept[first].alike += 1;
                continue;
            }
            (Link::Owns, _) if roots.iter().all(|root| named.contains(root)) => continue,
            (Link::Owns, _) => drop(children.insert(roots, kept.len())),
            (Link::MadeBy, Some(next)) if roots.is_empty() && nodes[next].state() == Some(State::Ready) => {
                edge.cause =
                    Cause::about(Code::Unsatisfied, &nodes[next].id, "is ready, but has not made it");
            }
            _ => {}
        }
        if edge.is_strong() {
            named.extend(roots);
            named.extend(ends(&edge, nodes).then(|| all.of_edge(holder, &edge)));
        }
        kept.push(edge);
    }
    kept
}
