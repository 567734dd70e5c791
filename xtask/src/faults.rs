//! `cargo xtask chaos` and `cargo xtask soak`, which are in the package `chaos`.

use std::{ffi::OsString, process::Command};

use anyhow::{Result, ensure};
use bench_harness::build;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Flags {
    /// Use a debug build; this comes before the other flags
    #[arg(long)]
    debug: bool,
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    rest: Vec<OsString>,
}

pub fn run(task: &str, flags: &Flags) -> Result<()> {
    let is_release = !flags.debug && !flags.rest.iter().any(|flag| flag == "--help" || flag == "-h");
    let status = Command::new(build("chaos", is_release)?).arg(task).args(&flags.rest).status()?;
    ensure!(status.success(), "{task} ended with {status}");
    Ok(())
}
