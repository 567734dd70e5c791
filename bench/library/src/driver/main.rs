//! The driver of `cargo xtask bench library`. It is a program of its own because its bare client is a
//! baseline, and so has to be optimised as the contestants are.

mod api;
mod contestant;
mod objects;
mod results;
mod tables;
mod widgets;

use anyhow::Result;
use bench_harness::{Options, Rng};
use clap::Parser;
use prereq_testkit::{Binaries, ControlPlane};

use crate::{
    api::{Api, POOLS, SECRETS, for_each},
    objects::{POOL_COUNT, Widget, pool, pool_name, readiness, unrelated_secret},
    widgets::Arena,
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
    let plane = ControlPlane::start_with(binaries)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _context = runtime.enter();
    let (api, kubeconfig, mut rng) = (Api(plane.client()), plane.kubeconfig(), options.rng());
    let mut report = options.report("library");
    runtime.block_on(plane.cluster().install_crds(include_str!("../../crds.yaml")))?;
    runtime.block_on(populate(&api, unrelated, &mut rng))?;

    let (widgets, mut with_secrets, mut costs) = (Widget::many("widget", largest), 0, Vec::new());
    for size in sizes {
        report.section(&format!(
            "{size} Widgets with a Secret each, beside {unrelated} unrelated Secrets of 8 KB"
        ));
        let secrets = widgets[with_secrets..size].iter().map(|widget| widget.secret(&mut rng));
        runtime.block_on(for_each(secrets, async |secret| api.create(SECRETS, &secret).await))?;
        with_secrets = size;

        let mut arena = Arena { api: &api, kubeconfig, rng: &mut rng, widgets: &widgets[..size] };
        let rounds = options.interleave(&contestants, |contestant| {
            let round = runtime.block_on(arena.round(contestant))?;
            runtime.block_on(arena.clear())?;
            Ok(round)
        })?;
        costs.push(results::print(&mut report, size, &contestants, &rounds));
    }
    results::print_growth(&mut report, &costs);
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
