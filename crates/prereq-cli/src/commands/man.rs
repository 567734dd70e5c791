//! `prereq man`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_mangen::{
    Man,
    roff::{Roff, roman},
};

use crate::{Exit, cli::Cli};

/// Write the manual pages into a directory
#[derive(clap::Args)]
#[command(after_help = "Examples:
  prereq man ~/.local/share/man/man1")]
pub struct Args {
    /// Where to put a page for the program and one for each command; made if it is missing
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn run(Args { directory }: &Args) -> anyhow::Result<Exit> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    write_pages(&program, directory).with_context(|| format!("cannot write to {}", directory.display()))?;
    Ok(Exit::Fine)
}

fn write_pages(program: &Command, directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    for command in program.get_subcommands().chain([program]) {
        // clap_mangen would run the examples together as one paragraph.
        let man = Man::new(command.clone().after_help(None))
            // Unquoted, an empty date would shift the fields after it.
            .date("\"\"")
            .source(concat!("prereq ", env!("CARGO_PKG_VERSION")))
            .manual("User Commands");
        let mut page = Vec::new();
        man.render(&mut page)?;
        sections(&command.get_after_help().map(ToString::to_string).unwrap_or_default())
            .to_writer(&mut page)?;
        fs::write(directory.join(man.get_filename()), page)?;
    }
    Ok(())
}

/// Lays out the text that ends `--help`: a line such as `Examples:` is a heading, and the rest keep their breaks.
fn sections(text: &str) -> Roff {
    let mut roff = Roff::new();
    roff.control("nf", []);
    for line in text.lines() {
        match line.strip_suffix(':').filter(|heading| !heading.starts_with(' ')) {
            Some(heading) => roff.control("SH", [heading.to_uppercase().as_str()]).control("nf", []),
            None => roff.text([roman(line.trim_start())]),
        };
    }
    roff.control("fi", []);
    roff
}
