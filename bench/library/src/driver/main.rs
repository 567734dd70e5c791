//! The driver of `cargo xtask bench library`. It is a program of its own because its bare client is a
//! baseline, and so has to be optimised as the contestants are.

mod api;
mod churn;
mod contestant;
mod objects;
mod results;
mod state;
mod tables;
mod widgets;

use std::time::Instant;

use anyhow::{Context, Result};
use bench_harness::{Options, Rng, Samples, Unit};
use clap::Parser;
use prereq_testkit::{Binaries, ControlPlane};

use crate::{
    api::{Api, POOLS, SECRETS, WIDGETS, for_each},
    objects::{POOL_COUNT, Widget, pool, pool_name, readiness, unrelated_secret},
    widgets::{Arena, bare_cpu_to_converge, drain_all},
};

const SIZES: [usize; 2] = [1_000, 10_000];
/// Trials below the smaller size get fewer, in proportion.
const UNRELATED_SECRETS: usize = 10_000;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
}

fn main() -> Result<()> {
    let options = Flags::parse().options;
    let mut sizes = options.sizes(&SIZES);
    sizes.sort_unstable();
    let largest = sizes[sizes.len() - 1];
    let unrelated = UNRELATED_SECRETS.min(largest * (UNRELATED_SECRETS / SIZES[0]));
    let contestants = contestant::build_all(&options)?;

    // The garbage collector would watch every object, on the cores that are being measured.
    let mut binaries = Binaries::find()?;
    binaries.controller_manager = None;
    let mut plane = ControlPlane::start_with(binaries)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _context = runtime.enter();
    let (kubeconfig, mut rng) = (&plane.kubeconfig().to_owned(), options.rng());
    let mut report = options.report("library");
    let started = Instant::now();
    let progress = |step: &str| eprintln!("[{:>4} s] {step}", started.elapsed().as_secs());
    // Undoes a turn. The first lists wait for the server's caches, which no contestant should have to.
    let restore = |plane: &mut ControlPlane| {
        plane.restore()?;
        let api = Api(plane.client());
        runtime.block_on(drain_all(&api)).map(|()| api)
    };

    progress(&format!("creating {unrelated} unrelated Secrets"));
    let mut api = Api(plane.client());
    runtime.block_on(plane.cluster().install_crds(include_str!("../../crds.yaml")))?;
    runtime.block_on(populate(&api, unrelated, &mut rng))?;

    let idle = options.interleave(&contestants[..1], |contestant| {
        let mut operator = contestant.start("widgets", kubeconfig)?;
        operator.settle()?;
        Ok(operator.usage()?.peak_megabytes())
    })?;
    report.section("No Widgets");
    report.figure("peak RSS: prereq", &Samples::of(&idle[0], |megabytes| *megabytes), Unit::Megabytes);

    let (widgets, mut created, mut costs) = (Widget::many("widget", largest), 0, Vec::new());
    for size in sizes {
        progress(&format!("creating {size} Widgets"));
        let new = widgets[created..size].iter().map(|widget| (widget.secret(&mut rng), widget.manifest()));
        runtime.block_on(for_each(new, async |(secret, widget)| {
            api.create(SECRETS, &secret).await?;
            api.create(WIDGETS, &widget).await
        }))?;
        created = size;
        plane.save()?;

        let (seed, mut turns, mut bare_cpu) = (rng.u64(..), 0, Vec::new());
        let rounds = options.interleave(&contestants, |contestant| {
            let round = turns / contestants.len() + 1;
            turns += 1;
            progress(&format!("{size} Widgets, round {round} of {}: {}", options.rounds, contestant.name));
            let has_bare = contestant.name == contestants[0].name;
            if has_bare {
                let api = restore(&mut plane)?;
                bare_cpu.push(runtime.block_on(bare_cpu_to_converge(&api, &widgets[..size]))?);
            }
            let api = &restore(&mut plane)?;
            let mut arena = Arena { api, kubeconfig, rng: Rng::with_seed(seed), widgets: &widgets[..size] };
            let round = arena.round(contestant, has_bare);
            runtime.block_on(round).with_context(|| format!("in the turn of {}", contestant.name))
        })?;
        report.section(&format!("{size} Widgets, beside {unrelated} unrelated Secrets of 8 KB"));
        costs.push(results::print(
            &mut report,
            size,
            &contestants,
            &rounds,
            &Samples::of(bare_cpu, |seconds| seconds),
        ));
        api = restore(&mut plane)?;
    }
    results::print_growth(&mut report, &costs);
    results::print_lines(&mut report, &contestants);
    progress("one part among many");
    runtime.block_on(tables::run(
        &api,
        kubeconfig,
        &contestants[0],
        largest.div_ceil(2),
        &mut rng,
        &mut report,
    ))?;
    report.finish();
    Ok(())
}

/// Creates what every size shares.
async fn populate(api: &Api, unrelated: usize, rng: &mut Rng) -> Result<()> {
    let secrets = (0..unrelated).map(|index| unrelated_secret(index, rng));
    for_each(secrets, async |secret| api.create(SECRETS, &secret).await).await?;
    for_each(0..POOL_COUNT, async |index| {
        api.apply(POOLS, &pool(index)).await?;
        api.apply(POOLS, &readiness(POOLS, &pool_name(index), "True")).await
    })
    .await
}
