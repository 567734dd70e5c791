//! The figures of the Widget workload, beside their targets.

use bench_harness::{Report, Samples, Target, Unit};

use crate::{
    contestant::{Contestant, PLAIN},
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

/// prereq's figures at one size.
pub struct Cost {
    size: usize,
    cpu: Samples,
    memory: Samples,
}

/// Prints a figure of each contestant, and judges prereq's as a share of the best peer's.
fn compare(
    report: &mut Report,
    contestants: &[Contestant],
    name: &str,
    unit: Unit,
    share: f64,
    samples: &[Samples],
) {
    let named = contestants.iter().map(|contestant| contestant.name).zip(samples);
    for (contestant, samples) in named.clone() {
        report.figure(&format!("{name}: {contestant}"), samples, unit);
    }
    report.judge_against_best(name, &samples[0], named.skip(1), Target::AtMost(share));
}

pub fn print(
    report: &mut Report,
    size: usize,
    contestants: &[Contestant],
    rounds: &[Vec<Round>],
    bare_cpu: &Samples,
) -> Cost {
    let measure = |report: &mut Report, name: &str, unit, share: f64, figure: &dyn Fn(&Round) -> f64| {
        let samples: Vec<Samples> = rounds.iter().map(|rounds| Samples::of(rounds, figure)).collect();
        compare(report, contestants, name, unit, share, &samples);
        samples
    };
    let memory = measure(report, "peak RSS", Unit::Megabytes, 1.0 / 3.0, &|round| round.peak_megabytes);
    if let Some(plain) = contestants.iter().position(|contestant| contestant.name == PLAIN) {
        let name = format!("peak RSS against {PLAIN}");
        report.judge_ratio(&name, &memory[0], &memory[plain], Target::AtMost(1.0 / 8.0));
    }
    if size == MEMORY_GOAL.0 {
        let goal = Target::AtMost(MEMORY_GOAL.1);
        report.judge("peak RSS against the goal", memory[0].median(), Unit::Megabytes, goal);
    }
    let cpu = measure(report, "CPU to converge", Unit::Seconds, 0.5, &|round| round.converged.cpu_seconds());
    report.figure("CPU to converge: bare client", bare_cpu, Unit::Seconds);
    measure(report, "CPU under churn", Unit::Seconds, 0.5, &|round| round.churn_cpu_seconds);
    measure(report, "time to converge", Unit::Seconds, 1.0, &|round| round.converged.wall_seconds());

    for (name, time, limit) in TIMES {
        let times = measure(report, name, Unit::Seconds, 1.0, &|round| time(&round.times));
        let bare = Samples::of(rounds[0].iter().filter_map(|round| round.bare.as_ref()), time);
        report.figure(&format!("{name}: bare client"), &bare, Unit::Seconds);
        report.judge_ratio(
            &format!("{name} against the bare client"),
            &times[0],
            &bare,
            Target::AtMost(limit),
        );
    }
    for (name, count) in COUNTS {
        let worst = rounds[0].iter().map(count).max().unwrap_or_default();
        report.judge(&format!("{name}, at worst"), worst.into(), Unit::Count, Target::AtMost(0.0));
        for (peer, rounds) in contestants.iter().zip(rounds).skip(1) {
            report.figure(
                &format!("  {}", peer.name),
                &Samples::of(rounds, |round| count(round).into()),
                Unit::Count,
            );
        }
    }
    Cost { size, cpu: cpu[0].clone(), memory: memory[0].clone() }
}

/// Judges each pair of sizes of which one is ten times the other.
pub fn print_growth(report: &mut Report, costs: &[Cost]) {
    for small in costs {
        for large in costs.iter().filter(|large| large.size == 10 * small.size) {
            report.section(&format!("From {} to {} Widgets", small.size, large.size));
            report.judge_ratio("CPU to converge", &large.cpu, &small.cpu, Target::AtMost(12.0));
            report.judge_ratio("peak RSS", &large.memory, &small.memory, Target::AtMost(12.0));
        }
    }
}

pub fn print_lines(report: &mut Report, contestants: &[Contestant]) {
    report.section("The operator's source");
    let lines: Vec<Samples> =
        contestants.iter().map(|contestant| Samples::of([contestant.lines], f64::from)).collect();
    compare(report, contestants, "the author's lines", Unit::Count, 1.0 / 3.0, &lines);
}
