//! Chooses the seeds, shares them out among threads, and reports.

use std::{fs, num::NonZero, path::PathBuf, sync::Mutex, thread, time::Instant};

use anyhow::{Context, Result, ensure};

use crate::{
    history::{BATCH, BATCHES_PER_CLUSTER, History, subject_of},
    judge::Tally,
    memory, real,
    subject::Place,
};

/// A run in memory plays no more histories after this many have failed.
const MOST_FAILURES: usize = 5;

#[derive(clap::Args)]
pub struct Flags {
    /// How many histories to play in memory
    #[arg(long, value_name = "N", default_value_t = 2000)]
    memory: usize,
    /// How many histories to play against a real API server
    #[arg(long, value_name = "N", default_value_t = 40)]
    real: usize,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Play the history in this file, once for each of --memory and --real that is not 0
    #[arg(long, value_name = "FILE", conflicts_with = "seed")]
    replay: Option<PathBuf>,
    /// How many threads, or control planes, work at once
    #[arg(long, value_name = "N", default_value = "2")]
    jobs: NonZero<usize>,
}

#[derive(Default)]
struct Results {
    played: usize,
    failed: Vec<u64>,
    tally: Tally,
}

pub fn run(flags: &Flags) -> Result<()> {
    let read = |path: &PathBuf| {
        History::parse(&fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?)
    };
    let replay = flags.replay.as_ref().map(read).transpose()?;
    let history = |seed| replay.clone().unwrap_or_else(|| History::generate(seed));
    let seeds = || match &replay {
        Some(history) => history.seed..=history.seed,
        None => flags.seed.into()..=u64::MAX,
    };

    let is_operator = |seed: &u64| !subject_of(*seed).cast().outputs.is_empty();
    let in_memory = share_out(
        "in memory",
        flags.jobs,
        seeds().filter(is_operator).take(flags.memory),
        |seed, results| {
            play_in_memory(history(seed), results);
            Ok(())
        },
    )?;

    let real_seeds: Vec<u64> = seeds().take(flags.real).collect();
    let cluster_of = |seed: &u64| seed / BATCH / BATCHES_PER_CLUSTER;
    let clusters = real_seeds.chunk_by(|a, b| cluster_of(a) == cluster_of(b));
    let for_real = share_out("against the API server", flags.jobs, clusters, |seeds, results| {
        real::play(&seeds.iter().copied().map(history).collect::<Vec<_>>(), &|history, outcome| {
            let failure =
                |error| println!("\nFAILED against the API server: {}, {error:#}\n{history}", title(history));
            let played = record(results, history, outcome.map_err(failure).ok());
            if played.is_multiple_of(100) {
                eprintln!("{played} of {} played against the API server", real_seeds.len());
            }
        })
    })?;
    ensure!(in_memory + for_real == 0, "{} histories have failed", in_memory + for_real);
    Ok(())
}

fn title(history: &History) -> String {
    format!("seed {} ({}, in {})", history.seed, history.subject().cast().name, Place::of(history.seed).home)
}

fn play_in_memory(history: History, results: &Mutex<Results>) {
    if results.lock().expect("no holder panics").failed.len() >= MOST_FAILURES {
        return;
    }
    let outcome = memory::play(&history);
    let violation = outcome.as_ref().err().cloned();
    record(results, &history, outcome.ok());
    if let Some(violation) = violation {
        let (history, violation) = memory::shrink(history, violation);
        let story = memory::tell(&history);
        println!("\nFAILED in memory: {}, {violation}\n{story}\nFor --replay:\n{history}", title(&history));
    }
}

/// Returns how many have been played.
fn record(results: &Mutex<Results>, history: &History, tally: Option<Tally>) -> usize {
    let mut results = results.lock().expect("no holder panics");
    match tally {
        Some(tally) => results.tally.merge(&tally),
        None => results.failed.push(history.seed),
    }
    results.played += 1;
    results.played
}

/// Does all the work, prints the totals, and returns how many histories have failed.
fn share_out<T>(
    setting: &str,
    jobs: NonZero<usize>,
    work: impl Iterator<Item = T> + Send,
    play: impl Fn(T, &Mutex<Results>) -> Result<()> + Sync,
) -> Result<usize> {
    let (started, work, results) = (Instant::now(), Mutex::new(work), Mutex::default());
    let next = || work.lock().expect("no holder panics").next();
    thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| std::iter::from_fn(next).try_for_each(|item| play(item, &results)));
        let threads: Vec<_> = (0..jobs.get()).map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no player panics"))
    })?;
    let Results { played, mut failed, tally } = results.into_inner().expect("no holder panics");
    if played > 0 {
        println!(
            "\n{played} histories {setting} in {} s: {} failed",
            started.elapsed().as_secs(),
            failed.len()
        );
        tally.0.iter().for_each(|(what, count)| println!("{count:>10}  {what}"));
    }
    if !failed.is_empty() {
        failed.sort_unstable();
        println!("The first seeds that failed: {:?}", &failed[..failed.len().min(40)]);
    }
    Ok(failed.len())
}
