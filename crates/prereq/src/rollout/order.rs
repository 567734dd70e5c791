//! One order of all writes, in which cycles are broken at their weakest bonds.

use foldhash::HashMap;
use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
};

use super::item::Bond;

/// For each object, those that it would follow.
pub(super) type Bonds = Vec<Vec<(usize, Bond)>>;

/// The positions of the objects, each after those that it follows, as far as that is possible.
pub(super) fn arrange(bonds: &Bonds) -> Vec<usize> {
    let mut order = Vec::with_capacity(bonds.len());
    let all: Vec<usize> = (0..bonds.len()).collect();
    untangle(bonds, &all, &[Bond::Soft, Bond::Admission, Bond::Exists], &mut order);
    order
}

/// Orders `members` by the bonds down to the first of `weakest`, and each knot among them by the rest.
fn untangle(bonds: &Bonds, members: &[usize], weakest: &[Bond], order: &mut Vec<usize>) {
    let Some((limit, firmer)) = weakest.split_first().filter(|_| members.len() > 1) else {
        return order.extend(members);
    };
    let mut graph = DiGraph::<usize, ()>::new();
    // Added last to first, unrelated objects come out in the order of the input.
    let nodes: HashMap<usize, NodeIndex> =
        members.iter().rev().map(|&own| (own, graph.add_node(own))).collect();
    for own in members {
        let earlier = bonds[*own].iter().filter(|(_, bond)| bond <= limit);
        for other in earlier.filter_map(|(other, _)| nodes.get(other)) {
            graph.add_edge(nodes[own], *other, ());
        }
    }
    for knot in kosaraju_scc(&graph) {
        let mut knot: Vec<usize> = knot.into_iter().map(|node| graph[node]).collect();
        knot.sort_unstable();
        untangle(bonds, &knot, firmer, order);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unrelated_objects_keep_their_order() {
        assert_eq!(arrange(&vec![Vec::new(); 4]), [0, 1, 2, 3]);
    }

    #[test]
    fn a_cycle_is_broken_at_its_soft_bond() {
        let bonds = vec![
            vec![(1, Bond::Ready)],
            vec![(2, Bond::Admission)],
            vec![(0, Bond::Soft)],
            vec![(0, Bond::Soft)],
        ];
        assert_eq!(arrange(&bonds), [2, 1, 0, 3]);
    }
}
