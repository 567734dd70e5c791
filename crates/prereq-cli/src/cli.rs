//! The verbs, and what they share: colour, errors and the program's name.

use std::{env, io::Write, path::Path};

use clap::{ColorChoice, Command, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{
    Exit, commands,
    terminal::{self, styles::ERROR},
};

const EXIT_CODES: &str = "Exit status:
  0  fine
  1  errors were found, or something failed
  2  could not run: bad usage, unreadable input, no objects, no cluster
  3  timed out";

/// Finds what Kubernetes objects need and do not have, in manifests and in clusters.
#[derive(Parser)]
#[command(name = "prereq", version, after_help = EXIT_CODES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    verb: Verb,
    /// When to use colour; `auto` honours NO_COLOR, and uses none in a pipe
    #[arg(long, global = true, value_name = "WHEN", default_value_t, display_order = 900)]
    color: ColorChoice,
}

#[derive(Subcommand)]
enum Verb {
    Check(Box<commands::check::Args>),
    Why(Box<commands::why::Args>),
    Graph(Box<commands::graph::Args>),
    Wait(Box<commands::wait::Args>),
    Apply(Box<commands::apply::Args>),
    Serve(Box<commands::serve::Args>),
    Rules(commands::rules::Args),
    Explain(commands::explain::Args),
    Completions(commands::completions::Args),
    Man(commands::man::Args),
}

impl Verb {
    fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Check(args) => commands::check::run(*args),
            Self::Wait(args) => commands::wait::run(&args),
            Self::Apply(args) => commands::apply::run(&args),
            Self::Rules(args) => commands::rules::run(&args),
            Self::Explain(args) => commands::explain::run(&args),
            Self::Why(args) => commands::why::run(&args),
            Self::Graph(args) => commands::graph::run(&args),
            Self::Serve(args) => commands::serve::run(&args),
            Self::Completions(args) => commands::completions::run(&args),
            Self::Man(args) => commands::man::run(&args),
        }
    }
}

/// Whoever has only the plugin has no `prereq` to type, so the examples change along with the usage.
fn plugin() -> Command {
    Cli::command().bin_name("kubectl prereq").mut_subcommands(|verb| match verb.get_after_help() {
        Some(examples) => {
            let examples = examples.to_string().replace("prereq ", "kubectl prereq ");
            verb.after_help(examples)
        }
        None => verb,
    })
}

/// Runs the command that the process's arguments give.
pub fn run() -> Exit {
    let is_plugin = env::args_os()
        .next()
        .is_some_and(|program| Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-prereq"));
    let matches = if is_plugin { plugin() } else { Cli::command().bin_name("prereq") }.get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match cli.color {
        ColorChoice::Auto => {}
        ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
    cli.verb.run().unwrap_or_else(|error| {
        // There is nowhere left to report a failure of this.
        let _ =
            writeln!(terminal::stderr(), "{ERROR}error{ERROR:#}: {}", terminal::safe(&format!("{error:#}")));
        Exit::CouldNotRun
    })
}
