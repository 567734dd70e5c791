//! `cargo xtask`: tasks for people who work on prereq.

mod bench;
mod demo;

use std::{ffi::OsString, path::PathBuf};

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Tasks for people who work on prereq")]
enum Task {
    /// Watch the router operator hold a resource and release it, on a throwaway control plane
    Demo,
    /// Run benchmarks, and compare the results with their targets
    Bench(bench::Flags),
    #[command(name = bench_harness::METER_COMMAND, hide = true)]
    Meter { record: PathBuf, command_line: Vec<OsString> },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo => demo::run(),
        Task::Bench(flags) => bench::run(&flags),
        Task::Meter { record, command_line } => bench_harness::meter(&record, &command_line),
    }
}
