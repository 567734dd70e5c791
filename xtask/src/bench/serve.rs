//! The webhook's latency and the memory of `prereq serve`. The driver is in `bench/serve`.

use anyhow::Result;
use bench_harness::Options;

pub fn run(options: &Options) -> Result<()> {
    super::run_driver(options, "serve-driver")
}
