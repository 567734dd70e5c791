//! `prereq explain`.

use std::io::Write;

use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::{
    Exit, pages,
    terminal::{self, styles::BOLD},
};

/// Tell what a code means, and what to do about it
#[derive(clap::Args)]
pub struct Args {
    /// A code such as `not-found`; without one, all are listed
    #[arg(value_parser = codes(), hide_possible_values = true)]
    code: Option<String>,
}

fn codes() -> PossibleValuesParser {
    PossibleValuesParser::new(pages::all().map(|page| PossibleValue::new(page.code).help(page.summary)))
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let mut out = terminal::stdout();
    if let Some(page) = args.code.as_deref().and_then(pages::find) {
        writeln!(out, "{BOLD}{}{BOLD:#}\n\n{}", page.code, page.body)?;
    } else {
        let width = pages::all().map(|page| page.code.len()).max().unwrap_or_default();
        for page in pages::all() {
            writeln!(out, "{BOLD}{:width$}{BOLD:#}  {}", page.code, page.summary)?;
        }
    }
    out.flush()?;
    Ok(Exit::Fine)
}
