//! `cargo xtask`: tasks for people who work on prereq.

mod bench;
mod breakages;
mod contour;
mod demo;
mod faults;
mod install;

use std::{ffi::OsString, path::PathBuf};

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Tasks for people who work on prereq")]
enum Task {
    /// Watch the router operator hold a resource and release it, on a throwaway control plane
    Demo,
    /// Apply the gateway example against the real Contour, which Go installs
    Contour,
    /// Run benchmarks, and compare the results with their targets
    Bench(bench::Flags),
    /// Play seeded histories of changes and faults, in memory and against a real API server
    Chaos(faults::Flags),
    /// Churn many resources for a long time, and check that nothing grows
    Soak(faults::Flags),
    /// Install the last commit in each supported way, outside the checkout, and try the results
    Install,
    /// Break engine rules in a copy of the source, one at a time, and check that chaos notices
    Breakages(breakages::Flags),
    #[command(name = bench_harness::METER_COMMAND, hide = true)]
    Meter { record: PathBuf, command_line: Vec<OsString> },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo => demo::run(),
        Task::Contour => contour::run(),
        Task::Bench(flags) => bench::run(&flags),
        Task::Chaos(flags) => faults::run("chaos", &flags),
        Task::Soak(flags) => faults::run("soak", &flags),
        Task::Breakages(flags) => breakages::run(&flags),
        Task::Install => install::run(),
        Task::Meter { record, command_line } => bench_harness::meter(&record, &command_line),
    }
}
