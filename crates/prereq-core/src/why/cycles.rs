//! Gives objects that wait for each other a cause that says so.

use super::{Edge, Link, Node, digraph};
use crate::{
    Cause, Code, Id,
    cycle::{shortest_cycles, wording},
};

pub(super) fn mark(nodes: &mut [Node], is_made_early: impl Fn(&Id) -> bool) {
    let waits = |node: &Node, edge: &Edge| match edge.link {
        Link::Needs => edge.is_strong(),
        // A missing object with several providers needs only one of them.
        Link::MadeBy => edge.is_strong() && node.edges.len() == 1 && !is_made_early(&node.id),
        _ => false,
    };
    for cycle in shortest_cycles(&digraph(nodes, waits), |node| node) {
        let members = || cycle.iter().map(|node| &nodes[node.index()]);
        // An object may refer to what it makes itself.
        if cycle.len() == 2 && members().any(|node| node.found.is_err()) {
            continue;
        }
        let ids: Vec<&Id> = members().map(|node| &node.id).collect();
        let cause = Cause::new(Code::Cycle, format!("a cycle: {}", wording(&ids)));
        let last = members().rposition(|node| node.found.is_ok()).expect("only what is present has needs");
        nodes[cycle[last].index()].edges.push(Edge::new(Link::Needs, cause));
    }
}
