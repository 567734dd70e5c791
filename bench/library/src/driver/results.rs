//! The figures of the Widget workload, beside their targets.

use bench_harness::{Report, Samples, Target, Unit};

use crate::{
    contestant::Contestant,
    widgets::{Round, Times},
};

/// The size that the goal for memory is set for, and that goal.
const MEMORY_GOAL: (usize, f64) = (10_000, 60.0);

type Time = fn(&Times) -> f64;
type Count = fn(&Round) -> u32;

/// Each time, and how many times the bare client's it may be.
const TIMES: [(&str, Time, f64); 4] = [
    ("Secret created until Ready, p50", |times| times.releases.percentile(50), 1.5),
    ("Secret created until Ready, p99", |times| times.releases.percentile(99), 1.5),
    ("Pool ready until all its Widgets are", |times| times.shared_release, 1.5),
    ("restart until settled", |times| times.restart, 1.2),
];
const COUNTS: [(&str, Count); 3] = [
    ("writes on restart", |round| round.restart_writes),
    ("reconciles after changes that nobody read", |round| round.unread_reconciles),
    ("writes after changes that nobody read", |round| round.unread_writes),
];

/// prereq's medians at one size.
#[derive(Clone, Copy)]
pub struct Cost {
    size: usize,
    cpu: f64,
    memory: f64,
}

pub fn print(report: &mut Report, size: usize, contestants: &[Contestant], rounds: &[Vec<Round>]) -> Cost {
    // Prints a figure of each contestant, judges prereq's against the best of its peers, and returns it.
    let compare = |report: &mut Report, name: &str, unit, share: f64, figure: &dyn Fn(&Round) -> f64| {
        let print = |(contestant, rounds): (&Contestant, _)| {
            report.figure(&format!("{name}: {}", contestant.name), &Samples::of(rounds, figure), unit)
        };
        let medians: Vec<f64> = contestants.iter().zip(rounds).map(print).collect();
        if let Some(best) = medians[1..].iter().copied().reduce(f64::min) {
            report.judge("  against the best peer", medians[0] / best, Unit::Times, Target::AtMost(share));
        }
        medians[0]
    };
    let memory = compare(report, "peak RSS", Unit::Megabytes, 1.0 / 3.0, &|round| round.peak_megabytes);
    if size == MEMORY_GOAL.0 {
        report.judge("  against the goal", memory, Unit::Megabytes, Target::AtMost(MEMORY_GOAL.1));
    }
    let cpu = compare(report, "CPU to converge", Unit::Seconds, 0.5, &|round| round.converged.cpu_seconds());
    compare(report, "time to converge", Unit::Seconds, 1.0, &|round| round.converged.wall_seconds());

    for (name, time, limit) in TIMES {
        let ours = compare(report, name, Unit::Seconds, 1.0, &|round| time(&round.times));
        let bare = Samples::of(&rounds[0], |round| time(&round.bare));
        let bare = report.figure(&format!("{name}: bare client"), &bare, Unit::Seconds);
        report.judge("  against the bare client", ours / bare, Unit::Times, Target::AtMost(limit));
    }
    for (name, count) in COUNTS {
        let worst = |rounds: &Vec<Round>| f64::from(rounds.iter().map(count).max().unwrap_or_default());
        report.judge(&format!("{name}, at worst"), worst(&rounds[0]), Unit::Count, Target::AtMost(0.0));
        for (peer, rounds) in contestants.iter().zip(rounds).skip(1) {
            report.figure(
                &format!("  {}", peer.name),
                &Samples::of(rounds, |round| count(round).into()),
                Unit::Count,
            );
        }
    }
    Cost { size, cpu, memory }
}

/// Judges each pair of sizes of which one is ten times the other.
pub fn print_growth(report: &mut Report, costs: &[Cost]) {
    for small in costs {
        for large in costs.iter().filter(|large| large.size == 10 * small.size) {
            report.section(&format!("From {} to {} Widgets", small.size, large.size));
            report.judge("CPU to converge", large.cpu / small.cpu, Unit::Times, Target::AtMost(12.0));
            report.judge("peak RSS", large.memory / small.memory, Unit::Times, Target::AtMost(12.0));
        }
    }
}
