//! The graph as trees. A node is opened once.

use std::io::{self, Write};

use prereq_core::{
    Id,
    graph::{Edge, Graph, Presence, Relation},
};

use super::{absence, faults, is_optional};
use crate::{
    question::short_name,
    terminal::{
        safe,
        styles::{BOLD, DIM, ERROR, WARNING},
    },
    tree::{self, Row},
};

/// Trees start at the subjects if those were `chosen`, and otherwise at the nodes that nothing leads to.
pub(super) fn write(out: &mut impl Write, graph: &Graph, reverse: bool, chosen: bool) -> io::Result<()> {
    let (onward, back) = (graph.adjacent(reverse), graph.adjacent(!reverse));
    let mut tops: Vec<usize> = (0..if chosen { graph.subjects } else { graph.nodes.len() }).collect();
    tops.sort_by_key(|&at| !chosen && !back[at].is_empty());
    let (mut is_open, mut rows) = (vec![false; graph.nodes.len()], Vec::new());
    for top in tops {
        if is_open[top] && !chosen {
            continue;
        }
        let mut pending = vec![(top, None, 0)];
        while let Some((at, edge, depth)) = pending.pop() {
            let is_repeat = std::mem::replace(&mut is_open[at], true) && !onward[at].is_empty();
            let mark = if is_repeat { format!(" {DIM}(see above){DIM:#}") } else { String::new() };
            rows.push(Row::new(depth, line(graph, at, edge, reverse) + &mark));
            let step = |edge: &&'_ Edge| if reverse { edge.from } else { edge.to };
            pending.extend(
                onward[at]
                    .iter()
                    .rev()
                    .filter(|_| !is_repeat)
                    .map(|edge| (step(edge), Some(*edge), depth + 1)),
            );
        }
    }
    tree::draw(out, &rows)
}

fn line(graph: &Graph, at: usize, edge: Option<&Edge>, reverse: bool) -> String {
    let node = &graph.nodes[at];
    let above = edge.and_then(|edge| graph.nodes[if reverse { edge.to } else { edge.from }].id.as_ref());
    let name = node
        .id
        .as_ref()
        .map_or_else(|| node.label.clone(), |id| short_name(id, above.and_then(Id::namespace)));
    let style = match node.presence {
        Presence::Missing if !edge.is_some_and(is_optional) => ERROR,
        Presence::Missing | Presence::Unknown => WARNING,
        _ => DIM,
    };
    let absence = absence(node.presence).map(|word| format!(": {style}{word}{style:#}")).unwrap_or_default();
    let Some(edge) = edge else {
        // No line may begin with an object's own words.
        let lead = if name.starts_with(char::is_alphanumeric) { "" } else { "object " };
        return format!("{lead}{BOLD}{}{BOLD:#}{absence}", safe(&name));
    };
    let lead = match (edge.relation, reverse) {
        (Relation::Needs, _) => "",
        (Relation::Selects, false) => "selects ",
        (Relation::Selects, true) => "selected by ",
        (Relation::MadeBy, false) => "made by ",
        (Relation::MadeBy, true) => "makes ",
    };
    let faults = match faults(edge).join(", ") {
        none if none.is_empty() => none,
        some => format!(": {}{ERROR}{}{ERROR:#}", if reverse { "its target " } else { "" }, safe(&some)),
    };
    let optional = if is_optional(edge) { format!(" {DIM}(optional){DIM:#}") } else { String::new() };
    format!("{lead}{}{absence}{faults}{optional}", safe(&name))
}
