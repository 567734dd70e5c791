//! `cargo xtask bench`: one module for each benchmark.

mod apply;
mod check;
mod library;
mod scale;
mod serve;
mod shapes;
mod wait;
mod why;

use std::process::Command;

use anyhow::{Result, ensure};
use bench_harness::{Options, draw_chart};
use clap::{Args, builder::PossibleValuesParser};

type Benchmark = fn(&Options) -> Result<()>;

#[rustfmt::skip]
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("apply", apply::on_loopback),
    ("apply-remote", apply::across_a_network),
    ("check", check::run),
    ("library", library::run),
    ("serve", serve::run),
    ("scale", scale::run),
    ("shapes", shapes::run),
    ("wait", wait::run),
    ("why", why::run),
];

#[derive(Args)]
pub struct Flags {
    /// The benchmark to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(BENCHMARKS.iter().map(|(name, _)| name)))]
    name: Option<String>,
    /// Run nothing, and draw docs/performance.svg from the saved results of at least --rounds rounds
    #[arg(long, conflicts_with = "name")]
    chart: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(flags: &Flags) -> Result<()> {
    if flags.chart {
        return draw_chart(flags.options.rounds, &bench_harness::workspace().join("docs/performance.svg"));
    }
    let mut chosen =
        BENCHMARKS.iter().filter(|(name, _)| flags.name.as_ref().is_none_or(|wanted| wanted == name));
    chosen.try_for_each(|(_, run)| run(&flags.options))
}

/// Runs a benchmark that is a program of its own.
fn run_driver(options: &Options, binary: &str) -> Result<()> {
    let status = Command::new(options.build(binary)?).args(options.flags()).status()?;
    ensure!(status.success(), "{binary} ended with {status}");
    Ok(())
}
