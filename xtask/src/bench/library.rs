//! The operator library under load. The driver and the contestants are in `bench/library`.

use std::process::Command;

use anyhow::{Result, ensure};
use bench_harness::Options;

pub fn run(options: &Options) -> Result<()> {
    let status =
        Command::new(options.build("bench-library", "library-driver")?).args(options.flags()).status()?;
    ensure!(status.success(), "the library benchmark ended with {status}");
    Ok(())
}
