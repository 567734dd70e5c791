//! DOT and Mermaid. Nodes are known by number, so names appear only inside quoted labels.

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use prereq_core::graph::{Edge, Graph, Node, Presence, Relation};

use super::{absence, faults, is_optional};
use crate::{question::Reply, terminal::safe};

const RED: &str = "#c62828";

/// A class name, and the colours of the fill and the border.
fn look(presence: Presence) -> (&'static str, &'static str, &'static str) {
    match presence {
        Presence::Present => ("present", "#eef3f8", "#546e7a"),
        Presence::Promised => ("promised", "#e8f5e9", "#2e7d32"),
        Presence::External => ("external", "#ffffff", "#9e9e9e"),
        Presence::Missing => ("missing", "#ffebee", RED),
        Presence::Unknown => ("unknown", "#fff8e1", "#f9a825"),
    }
}

/// The kind, the name, and what is the matter, each passed through `escape`.
fn node_lines(node: &Node, escape: fn(&str) -> String) -> Vec<String> {
    let (kind, name) = node.label.split_once(' ').unwrap_or((&node.label, ""));
    [kind, name].into_iter().chain(absence(node.presence)).map(escape).collect()
}

fn edge_lines(edge: &Edge, escape: fn(&str) -> String) -> Vec<String> {
    let relation = match edge.relation {
        Relation::Needs => None,
        Relation::Selects => Some("selects"),
        Relation::MadeBy => Some("made by"),
    };
    relation.into_iter().chain(faults(edge)).map(escape).collect()
}

/// Graphviz reads backslashes and HTML entities inside a quoted label.
fn dot_text(text: &str) -> String {
    safe(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// Mermaid reads HTML, Markdown, math and icon names (`fa:`) inside a quoted label, so only the plainest characters stay.
fn mermaid_text(text: &str) -> String {
    safe(text).chars().fold(String::new(), |mut out, character| {
        if character.is_alphanumeric() || matches!(character, ' ' | '-' | '.' | '/' | ',' | '=') {
            out.push(character);
        } else {
            let _ = write!(out, "#{};", u32::from(character));
        }
        out
    })
}

pub(super) fn write_dot(out: &mut impl Write, replies: &[Reply<Graph>]) -> io::Result<()> {
    writeln!(out, "digraph prereq {{\n  rankdir=LR;")?;
    writeln!(out, r#"  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11];"#)?;
    writeln!(out, r##"  edge [color="#546e7a", fontname="Helvetica", fontsize=9];"##)?;
    for (set, reply) in replies.iter().enumerate() {
        if let Some(name) = reply.set_name() {
            writeln!(out, "  subgraph cluster_{set} {{\n  label=\"{}\";", dot_text(name))?;
        }
        for (at, node) in reply.answer.nodes.iter().enumerate() {
            let (label, (_, fill, border)) = (node_lines(node, dot_text).join("\\n"), look(node.presence));
            let dashed =
                if node.presence == Presence::Present { "" } else { r#", style="rounded,filled,dashed""# };
            writeln!(
                out,
                r#"  n{set}_{at} [label="{label}", fillcolor="{fill}", color="{border}"{dashed}];"#
            )?;
        }
        for edge in &reply.answer.edges {
            let label = edge_lines(edge, dot_text).join("\\n");
            let dashed = if is_optional(edge) { ", style=dashed" } else { "" };
            let red = if edge.faults.is_empty() {
                String::new()
            } else {
                format!(r#", color="{RED}", fontcolor="{RED}""#)
            };
            writeln!(out, r#"  n{set}_{} -> n{set}_{} [label="{label}"{dashed}{red}];"#, edge.from, edge.to)?;
        }
        if reply.set_name().is_some() {
            writeln!(out, "  }}")?;
        }
    }
    writeln!(out, "}}")
}

pub(super) fn write_mermaid(out: &mut impl Write, replies: &[Reply<Graph>]) -> io::Result<()> {
    writeln!(out, "flowchart LR")?;
    for (set, reply) in replies.iter().enumerate() {
        if let Some(name) = reply.set_name() {
            writeln!(out, "  subgraph set{set} [\"{}\"]", mermaid_text(name))?;
        }
        for (at, node) in reply.answer.nodes.iter().enumerate() {
            let label = node_lines(node, mermaid_text).join("<br>");
            writeln!(out, r#"  n{set}_{at}["{label}"]:::{}"#, look(node.presence).0)?;
        }
        for edge in &reply.answer.edges {
            let label = edge_lines(edge, mermaid_text).join("<br>");
            let label = if label.is_empty() { label } else { format!("|\"{label}\"|") };
            let arrow = if is_optional(edge) { "-.->" } else { "-->" };
            writeln!(out, "  n{set}_{} {arrow}{label} n{set}_{}", edge.from, edge.to)?;
        }
        if reply.set_name().is_some() {
            writeln!(out, "  end")?;
        }
    }
    for presence in
        [Presence::Present, Presence::Promised, Presence::External, Presence::Missing, Presence::Unknown]
    {
        let (class, fill, border) = look(presence);
        writeln!(out, "  classDef {class} fill:{fill},stroke:{border},color:#000")?;
    }
    Ok(())
}
