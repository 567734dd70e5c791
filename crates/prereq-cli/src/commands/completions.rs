//! `prereq completions`.

use std::io::Write;

use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use crate::{Exit, cli::Cli, terminal};

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(prereq completions bash)
  prereq completions zsh > \"${fpath[1]}/_prereq\"
  prereq completions fish > ~/.config/fish/completions/prereq.fish")]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let mut command = Cli::command().bin_name("prereq");
    command.build();
    let mut out = terminal::stdout();
    args.shell.try_generate(&command, &mut out)?;
    out.flush()?;
    Ok(Exit::Fine)
}
