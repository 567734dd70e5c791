//! The operator library under load. The driver and the contestants are in `bench/library`.

use anyhow::Result;
use bench_harness::Options;

pub fn run(options: &Options) -> Result<()> {
    super::run_driver(options, "library-driver")
}
