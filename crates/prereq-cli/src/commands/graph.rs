//! `prereq graph`.

mod diagram;
mod json;
mod outline;

use std::io::Write;

use anyhow::bail;
use prereq_core::{
    Lookup, Strength,
    graph::{Edge, Graph, Presence, Relation},
};

use super::why::text::write_unverified;
use crate::{
    Exit,
    question::{Question, QuestionFlags},
    terminal,
};

const EXAMPLES: &str = "Examples:
  prereq graph deploy/web                  what one object needs
  prereq graph secret/db --reverse         what breaks if it is deleted
  prereq graph -f manifests/ -o dot | dot -Tsvg > graph.svg";

/// Show what objects need, or what needs them, with missing targets included
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    question: QuestionFlags,
    /// Show what depends on the objects, and so breaks if they are deleted
    #[arg(long)]
    reverse: bool,
    /// The format of the answer
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// List all that could not be verified
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Tree,
    Json,
    Dot,
    Mermaid,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let replies = args.question.ask(|question| build(args, question))?;
    let is_void = |graph: &Graph| {
        graph.edges.is_empty() && graph.nodes.iter().all(|node| node.presence >= Presence::Missing)
    };
    if replies.iter().all(|reply| is_void(&reply.answer)) {
        match &replies[0].answer {
            Graph { unverified, .. } if !unverified.is_empty() => bail!("{}", unverified[0]),
            Graph { nodes, .. } if !nodes.is_empty() => bail!("{} not found", nodes[0].label),
            _ => bail!("no objects are selected"),
        }
    }
    let mut out = terminal::stdout();
    match args.output {
        Format::Json => json::write(&mut out, &replies)?,
        Format::Dot => diagram::write_dot(&mut out, &replies)?,
        Format::Mermaid => diagram::write_mermaid(&mut out, &replies)?,
        Format::Tree => {
            for (position, reply) in replies.iter().enumerate() {
                reply.write_heading(&mut out, position, replies.len())?;
                outline::write(&mut out, &reply.answer, args.reverse, !args.question.is_for_all())?;
            }
        }
    }
    out.flush()?;
    for reply in &replies {
        write_unverified(&mut terminal::stderr(), &reply.gaps_and(&reply.answer.unverified), args.verbose)?;
    }
    Ok(Exit::Fine)
}

fn build(args: &Args, question: &Question<'_>) -> Graph {
    let (world, subjects) = (question.world, question.subjects);
    if args.question.is_for_all() {
        let found = |id| if let Lookup::Found(object) = world.view.get(id) { Some(object) } else { None };
        let objects: Vec<_> = subjects.iter().filter_map(found).collect();
        return Graph::needs(world, Graph::principals(&objects).cloned());
    }
    if !args.reverse {
        return Graph::needs(world, subjects.iter().cloned());
    }
    let (candidates, gaps) = question.everything();
    let mut graph = Graph::dependants(world, subjects, &candidates);
    graph.unverified.extend(gaps);
    graph.unverified.sort();
    graph.unverified.dedup();
    graph
}

/// The word for a node that is not simply there.
fn absence(presence: Presence) -> Option<&'static str> {
    match presence {
        Presence::Present => None,
        Presence::Promised => Some("to be made"),
        Presence::External => Some("from elsewhere"),
        Presence::Missing => Some("missing"),
        Presence::Unknown => Some("could not verify"),
    }
}

/// What the target of `edge` lacks, such as `lacks key url`.
fn faults(edge: &Edge) -> Vec<&str> {
    fn lack(cause: &prereq_core::Cause) -> &str {
        cause
            .target
            .as_ref()
            .and_then(|id| cause.message.strip_prefix(&format!("{id} ")))
            .unwrap_or(&cause.message)
    }
    let mut all: Vec<_> = edge.faults.iter().map(lack).collect();
    all.sort_unstable();
    all.dedup();
    all
}

fn is_optional(edge: &Edge) -> bool {
    edge.strength == Strength::Optional && edge.relation != Relation::MadeBy
}
