//! What the benchmarks of `cargo xtask bench` share.
//!
//! A benchmark [builds](Options::build) its binary, generates input from a [seed](Options::rng), runs its
//! contestants [interleaved](Options::interleave), each as a [measured](measure) process, and prints a
//! [`Report`] of medians and of ratios beside their targets. The ratios against peers are saved for
//! [one chart](draw_chart).

mod build;
mod chart;
pub mod probe;
mod process;
mod report;
mod samples;
mod saved;

use anyhow::Result;
pub use fastrand::Rng;

pub use self::{
    build::{build, build_go, cargo, or_left_out, workspace},
    chart::draw_chart,
    process::{Daemon, METER_COMMAND, Usage, measure, measure_within, meter, own_cpu_seconds},
    report::{Report, Target, Unit},
    samples::Samples,
};

/// A run with fewer rounds is a trial.
const ROUNDS: usize = 5;

/// The flags of every benchmark.
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// How many objects [default: the sizes that the benchmark's targets name]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = at_least_one)]
    pub size: Vec<usize>,
    /// How often each contestant runs
    #[arg(long, value_name = "N", default_value_t = ROUNDS, value_parser = at_least_one)]
    pub rounds: usize,
    /// The seed of the generated input
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Measure debug builds, to work on a benchmark
    #[arg(long)]
    pub debug: bool,
}

fn at_least_one(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.parse().map(std::num::NonZero::get)
}

impl Options {
    /// The sizes that were asked for, or else `defaults`.
    pub fn sizes(&self, defaults: &[usize]) -> Vec<usize> {
        if self.size.is_empty() { defaults.to_vec() } else { self.size.clone() }
    }

    /// The flags that give a benchmark in another process these options.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = vec![format!("--rounds={}", self.rounds), format!("--seed={}", self.seed)];
        flags.extend(self.size.iter().map(|size| format!("--size={size}")));
        flags.extend(self.debug.then(|| "--debug".to_owned()));
        flags
    }

    /// A new generator, which gives the same numbers for the same seed.
    pub fn rng(&self) -> Rng {
        Rng::with_seed(self.seed)
    }

    /// Builds a binary of the workspace, and returns its path.
    pub fn build(&self, binary: &str) -> Result<std::path::PathBuf> {
        build(binary, !self.debug)
    }

    /// Runs every contestant once per round, and returns the results of each, in the order given.
    /// Each round begins with the next contestant, so that a drift of the machine favours none.
    pub fn interleave<C, T>(
        &self,
        contestants: &[C],
        mut run: impl FnMut(&C) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let mut results: Vec<Vec<T>> = contestants.iter().map(|_| Vec::new()).collect();
        for round in 0..self.rounds {
            for turn in 0..contestants.len() {
                let index = (round + turn) % contestants.len();
                results[index].push(run(&contestants[index])?);
            }
        }
        Ok(results)
    }

    /// Starts a report, with a heading that says how its figures were taken.
    pub fn report(&self, title: &str) -> Report {
        let cores = std::thread::available_parallelism().map_or(1, std::num::NonZero::get);
        let warning = if self.debug || self.rounds < ROUNDS { "; a trial, not a result" } else { "" };
        println!(
            "\n{title}\nmedian of {} (least to most); seed {}; {cores} cores{warning}",
            self.rounds, self.seed
        );
        Report::new(title, (!self.debug).then_some(self.rounds))
    }
}

#[cfg(test)]
mod tests {
    use super::Options;

    #[test]
    fn each_round_begins_with_the_next_contestant() {
        let options = Options { size: Vec::new(), rounds: 3, seed: 1, debug: false };
        let mut order = String::new();
        let results = options.interleave(&['a', 'b'], |name| {
            order.push(*name);
            Ok(order.len())
        });
        assert_eq!(results.unwrap(), [[1, 4, 5], [2, 3, 6]]);
        assert_eq!(order, "abbaab");
    }
}
