//! Finds cycles and words them. What counts as waiting is for the caller to say.

use std::{collections::VecDeque, fmt::Display, hash::Hash};

use foldhash::{HashMap, HashSet};
use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
};

use crate::advice::abridged;

/// The nodes on the shortest way from `start` back to itself, `start` first. The search follows `limit` edges at most.
pub fn way_back<N: Copy + Eq + Hash, I: IntoIterator<Item = N>>(
    start: N,
    onward: impl Fn(N) -> I,
    mut limit: usize,
) -> Option<Vec<N>> {
    let mut came_from: HashMap<N, N> = HashMap::default();
    let mut frontier = VecDeque::from([start]);
    while let Some(from) = frontier.pop_front() {
        for to in onward(from) {
            limit = limit.checked_sub(1)?;
            if to == start {
                let mut way: Vec<N> =
                    std::iter::successors(Some(from), |at| came_from.get(at).copied()).collect();
                way.reverse();
                return Some(way);
            }
            came_from.entry(to).or_insert_with(|| {
                frontier.push_back(to);
                from
            });
        }
    }
    None
}

/// One cycle of each knot: the shortest through its node of the least `rank`.
pub(crate) fn shortest_cycles<N, E, R: Ord>(
    graph: &DiGraph<N, E>,
    rank: impl Fn(NodeIndex) -> R,
) -> Vec<Vec<NodeIndex>> {
    let cycle = |knot: Vec<NodeIndex>| {
        let first = knot.iter().copied().min_by_key(|node| rank(*node))?;
        let knot: HashSet<NodeIndex> = knot.into_iter().collect();
        way_back(first, |node| graph.neighbors(node).filter(|next| knot.contains(next)), usize::MAX)
    };
    kosaraju_scc(graph).into_iter().filter_map(cycle).collect()
}

/// `a -> b -> a`, cut short if it is long. There must be a member.
pub(crate) fn wording(members: &[impl Display]) -> String {
    format!("{} -> {}", abridged(members.iter(), " -> "), members[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_knot_gives_its_shortest_cycle() {
        let graph = DiGraph::<(), ()>::from_edges([(0, 1), (1, 2), (2, 0), (1, 0), (2, 3), (4, 4)]);
        let mut cycles = shortest_cycles(&graph, NodeIndex::index);
        cycles.sort();
        assert_eq!(cycles, [vec![0.into(), 1.into()], vec![4.into()]]);
    }

    #[test]
    fn a_search_ends_at_its_limit() {
        let ring = |node: u32| [(node + 1) % 5];
        assert_eq!(way_back(3, ring, 5), Some(vec![3, 4, 0, 1, 2]));
        assert_eq!(way_back(3, ring, 4), None);
    }
}
