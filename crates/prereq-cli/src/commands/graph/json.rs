//! `graph -o json`.

use std::io::{self, Write};

use prereq_core::{
    Cause, Id,
    graph::{Edge, Graph, Presence},
};
use serde::Serialize;

use crate::{question::Reply, terminal};

#[derive(Default, Serialize)]
struct Document<'a> {
    nodes: Vec<Node<'a>>,
    edges: Vec<Edge>,
    unverified: Vec<&'a Cause>,
}

#[derive(Serialize)]
struct Node<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<&'a Id>,
    label: &'a str,
    presence: Presence,
    selected: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<&'a str>,
}

pub(super) fn write(out: &mut impl Write, replies: &[Reply<Graph>]) -> io::Result<()> {
    let mut document = Document::default();
    for reply in replies {
        let (graph, first) = (&reply.answer, document.nodes.len());
        document.nodes.extend(graph.nodes.iter().enumerate().map(|(at, node)| Node {
            object: node.id.as_ref(),
            label: &node.label,
            presence: node.presence,
            selected: at < graph.subjects,
            set: reply.set_name(),
        }));
        let moved = |edge: &Edge| Edge { from: first + edge.from, to: first + edge.to, ..edge.clone() };
        document.edges.extend(graph.edges.iter().map(moved));
        document.unverified.extend(reply.gaps_and(&graph.unverified));
    }
    terminal::write_json(out, &document)
}
