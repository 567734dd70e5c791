//! `prereq why`.

mod json;
pub(crate) mod text;

use std::io::Write;

use anyhow::bail;
use prereq_core::{Cause, why::Why};

use crate::{
    Exit,
    question::{QuestionFlags, Reply},
    terminal,
};

const EXAMPLES: &str = "Examples:
  prereq why deploy/web          what holds one object, down to the root cause
  prereq why -A                  every root cause in the cluster, the one that holds most first
  prereq why -f manifests/       what would be held if these were applied
  prereq why -f dump.yaml        the same for the output of `kubectl get -o yaml`";

/// Follow objects that do not work down to their root causes
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    question: QuestionFlags,
    /// The format of the answer
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Cut no list short
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let replies =
        args.question.ask(|question| Why::ask(question.world, question.subjects.iter().cloned()))?;
    let mut answers =
        replies.iter().flat_map(|reply| reply.answer.subjects().filter_map(|id| reply.answer.answer(id)));
    let is_void = |answer: &prereq_core::why::Answer<'_>| !answer.exists && answer.causes.is_empty();
    if let Some(first) = answers.next().filter(|first| is_void(first) && answers.all(|other| is_void(&other)))
    {
        bail!("{}{}", first.message, first.help.map(|help| format!("; {help}")).unwrap_or_default());
    }
    let mut out = terminal::stdout();
    match args.output {
        Format::Json => json::write(&mut out, &replies)?,
        Format::Text => {
            for (position, reply) in replies.iter().enumerate() {
                reply.write_heading(&mut out, position, replies.len())?;
                let page =
                    text::Page { why: &reply.answer, set: reply.set.as_ref(), is_verbose: args.verbose };
                page.write(&mut out, args.question.names_objects(), &unverified(reply))?;
            }
        }
    }
    out.flush()?;
    Ok(Exit::Fine)
}

fn unverified(reply: &Reply<Why>) -> Vec<&Cause> {
    reply.gaps_and(reply.answer.unverified())
}
