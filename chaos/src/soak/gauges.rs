//! What an operator's process holds at one moment. This needs Linux.

use std::{alloc::System, fmt, fs, thread, time::Duration};

use anyhow::{Context, Result};
use cap::Cap;

use crate::process::Process;

/// Counts the bytes in use. The resident set cannot show that they were freed, since an allocator keeps pages.
#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);
const HEAP_LINE: &str = "heap in KiB: ";

/// Has this process print the size of its heap from now on.
pub fn publish_heap() {
    thread::spawn(|| {
        loop {
            println!("{HEAP_LINE}{}", HEAP.allocated() / 1024);
            thread::sleep(Duration::from_millis(500));
        }
    });
}

#[derive(Clone, Copy)]
pub struct Gauges {
    pub resident_kib: usize,
    pub heap_kib: usize,
    pub edges: usize,
    pub watches: usize,
    pub descriptors: usize,
    pub secrets: usize,
    pub cached: usize,
    pub resources: usize,
    pub queued: usize,
}

pub type Gauge = fn(&Gauges) -> usize;

impl Gauges {
    pub async fn of(process: &mut Process) -> Result<Self> {
        let metrics = process.metrics().await.context("the operator does not answer")?;
        let status =
            fs::read_to_string(format!("/proc/{}/status", process.id())).context("this needs Linux")?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
        let output = process.output()?;
        let heap = output.lines().rev().find_map(|line| line.strip_prefix(HEAP_LINE)?.parse().ok());
        let sum = |name: &str| metrics.sum(&format!("prereq_{name}"), "");
        Ok(Self {
            resident_kib: resident.context("the operator has ended")?.parse()?,
            heap_kib: heap.context("the operator has not told the size of its heap")?,
            descriptors: fs::read_dir(format!("/proc/{}/fd", process.id()))?.count(),
            edges: sum("edges"),
            watches: sum("watches"),
            secrets: sum("secrets_held"),
            cached: sum("cached_objects"),
            resources: sum("resources"),
            queued: sum("queue_depth"),
        })
    }
}

impl fmt::Display for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { resident_kib, heap_kib, edges, watches, descriptors, secrets, cached, resources, .. } =
            self;
        write!(
            f,
            "{resources:>6} resources {resident_kib:>7} KiB resident {heap_kib:>6} KiB heap {edges:>6} edges {watches} watches "
        )?;
        write!(f, "{descriptors:>3} descriptors {secrets:>4} Secrets held {cached:>6} cached")
    }
}
