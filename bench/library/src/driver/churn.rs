//! Changes that matter. They come in waves, each awaited, so that no contestant saves work by lagging.

use anyhow::Result;
use bench_harness::Rng;
use serde_json::{Value, json};

use crate::{
    api::{Api, POOLS, SECRETS, WIDGETS, for_each},
    objects::{POOL_COUNT, pool_name, readiness, text},
    state::Expected,
};

/// How many specs are edited, and how many Secrets lose their key. Small trials get fewer.
const CHANGES: usize = 200;
const FLIPPED_POOLS: usize = 5;

/// Changes the cluster, whose Widgets are all ready, and `expected` with it.
pub async fn churn(api: &Api, expected: &mut [Expected], rng: &mut Rng) -> Result<()> {
    // The first Pool and its Widgets are left alone, for the bare client to be measured on.
    let mut widgets: Vec<_> = expected.iter_mut().filter(|one| one.widget.pool != pool_name(0)).collect();
    rng.shuffle(&mut widgets);
    let count = CHANGES.min(widgets.len() / 2);
    move_to_other_pools(api, &mut widgets[..count], rng).await?;

    let pools: Vec<String> = (1..=FLIPPED_POOLS).map(pool_name).collect();
    for status in ["False", "True"] {
        let flip = for_each(&pools, async |pool| api.apply(POOLS, &readiness(POOLS, pool, status)).await);
        let users = widgets.iter().filter(|one| pools.contains(&one.widget.pool));
        api.change(flip, status, users.map(|one| one.widget.name.clone())).await?;
    }

    let losers = &mut widgets[count..2 * count];
    let no_token = || json!({"data": {"token": if rng.bool() { Value::Null } else { "".into() }}});
    change_secrets(api, losers, no_token, "False").await?;
    // A few stay held, and their ConfigMaps must not follow an edit.
    let (held, released) = losers.split_at_mut(count / 10);
    change_secrets(api, released, || json!({"stringData": {"token": text(rng, 32)}}), "True").await?;
    move_to_other_pools(api, held, rng).await
}

fn names(widgets: &[&mut Expected]) -> Vec<String> {
    widgets.iter().map(|one| one.widget.name.clone()).collect()
}

/// The Widgets all have one status, which they keep.
async fn move_to_other_pools(api: &Api, widgets: &mut [&mut Expected], rng: &mut Rng) -> Result<()> {
    let Some(status) = widgets.first().map(|one| one.status) else { return Ok(()) };
    for one in &mut *widgets {
        let old = one.widget.pool.clone();
        while one.widget.pool == old {
            one.widget.pool = pool_name(rng.usize(1..POOL_COUNT));
        }
        if status == "True" {
            one.output = one.widget.data();
        }
    }
    let edits = widgets.iter().map(|one| (one.widget.name.clone(), one.widget.manifest()));
    let edit = for_each(edits, async |(name, manifest)| api.merge(WIDGETS, &name, &manifest).await);
    api.change(edit, status, names(widgets)).await
}

async fn change_secrets(
    api: &Api,
    widgets: &mut [&mut Expected],
    patch: impl FnMut() -> Value,
    status: &'static str,
) -> Result<()> {
    for one in &mut *widgets {
        one.status = status;
    }
    let patches = names(widgets).into_iter().zip(std::iter::repeat_with(patch));
    let change = for_each(patches, async |(name, patch)| api.merge(SECRETS, &name, &patch).await);
    api.change(change, status, names(widgets)).await
}
