//! One round of one contestant on the Widget workload.

use std::{
    collections::HashMap,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bench_harness::{Rng, Samples, Usage};
use serde_json::json;

use crate::{
    api::{Api, CONFIG_MAPS, POOLS, SECRETS, WIDGETS, for_each, name_of},
    contestant::{Contestant, Operator},
    objects::{LATE_LABEL, POOL_COUNT, Widget, names, pool_name, readiness, unrelated_secret},
};

/// How many releases are timed in a round.
const RELEASES: usize = 200;
/// Nothing shows that an operator has seen a change which it ignores, so it is given this long.
const TIME_TO_NOTICE: Duration = Duration::from_secs(2);

/// The times, in seconds, that a bare client is also measured for.
pub struct Times {
    pub releases: Samples,
    pub shared_release: f64,
    pub restart: f64,
}

pub struct Round {
    pub converged: Usage,
    /// The larger of the first process and the restarted one.
    pub peak_megabytes: f64,
    pub times: Times,
    pub bare: Times,
    pub unread_reconciles: u32,
    pub unread_writes: u32,
    pub restart_writes: u32,
}

pub struct Arena<'a> {
    pub api: &'a Api,
    pub kubeconfig: &'a Path,
    pub rng: &'a mut Rng,
    /// Their Secrets exist.
    pub widgets: &'a [Widget],
}

impl Arena<'_> {
    pub async fn round(&mut self, contestant: &Contestant) -> Result<Round> {
        let api = self.api;
        for_each(self.widgets, async |widget| api.create(WIDGETS, &widget.manifest()).await).await?;

        let mut follower = api.follow(WIDGETS).await?;
        let mut operator = contestant.start("widgets", self.kubeconfig)?;
        follower.until("True", names(self.widgets)).await?;
        drop(follower);
        operator.settle()?;
        let converged = operator.usage()?;

        let late = Widget::many("late", RELEASES);
        let mut follower = api.follow(WIDGETS).await?;
        let create = for_each(&late, async |widget| api.create(WIDGETS, &widget.manifest()).await);
        tokio::try_join!(create, follower.until("False", names(&late)))?;
        drop(follower);
        self.verify_outputs().await?;
        let releases = self.time_releases(&late, async |_| Ok(())).await?;
        let shared_release = self.time_shared_release(&late, async |_, _| Ok(())).await?;
        let (unread_reconciles, unread_writes) = self.change_what_nobody_read(&mut operator).await?;
        let first = operator.usage()?;
        drop(operator);

        let writes = self.writes().await?;
        let mut operator = contestant.start("widgets", self.kubeconfig)?;
        operator.settle()?;
        let restarted = operator.usage()?;
        drop(operator);
        Ok(Round {
            converged,
            peak_megabytes: first.peak_megabytes().max(restarted.peak_megabytes()),
            times: Times { releases, shared_release, restart: restarted.wall_seconds() },
            unread_reconciles,
            unread_writes,
            restart_writes: self.writes().await? - writes,
            bare: self.bare(&late).await?,
        })
    }

    /// Removes what a round made.
    pub async fn clear(&self) -> Result<()> {
        let api = self.api;
        tokio::try_join!(api.clear(WIDGETS, ""), api.clear(CONFIG_MAPS, ""), api.clear(SECRETS, LATE_LABEL))?;
        Ok(())
    }

    /// With no operator running, the driver makes the requests that any operator has to.
    async fn bare(&mut self, late: &[Widget]) -> Result<Times> {
        let api = self.api;
        let started = Instant::now();
        for_each([WIDGETS, POOLS, SECRETS, CONFIG_MAPS], async |collection| api.drain(collection).await)
            .await?;
        let restart = started.elapsed().as_secs_f64();

        let report = async |widget: &Widget, status: &str| {
            api.apply(WIDGETS, &readiness(WIDGETS, &widget.name, status)).await
        };
        let shared_release = self.time_shared_release(late, report).await?;
        let own = Widget::many("bare", RELEASES);
        for_each(&own, async |widget| {
            api.create(WIDGETS, &widget.manifest()).await?;
            report(widget, "False").await
        })
        .await?;
        let release = async |widget: &Widget| {
            api.apply(CONFIG_MAPS, &widget.config_map()).await?;
            report(widget, "True").await
        };
        Ok(Times { releases: self.time_releases(&own, release).await?, shared_release, restart })
    }

    /// Each Widget that has its Secret has the right ConfigMap, and no other has one.
    async fn verify_outputs(&self) -> Result<()> {
        let stored = self.api.list(CONFIG_MAPS).await?;
        let stored: HashMap<_, _> = stored.iter().map(|output| (name_of(output), output)).collect();
        ensure!(stored.len() == self.widgets.len(), "{} ConfigMaps were written", stored.len());
        for widget in self.widgets {
            let is_right = stored.get(widget.name.as_str()).is_some_and(|output| {
                output["data"] == widget.data()
                    && output["metadata"]["ownerReferences"][0]["name"] == widget.name
            });
            ensure!(is_right, "the ConfigMap of {} is wrong", widget.name);
        }
        Ok(())
    }

    /// For one held Widget after another: from the request that creates its Secret until it is seen ready.
    async fn time_releases(
        &mut self,
        held: &[Widget],
        release: impl AsyncFn(&Widget) -> Result<()>,
    ) -> Result<Samples> {
        let mut follower = self.api.follow(WIDGETS).await?;
        let mut times = Vec::new();
        for widget in held {
            let (secret, started) = (widget.late_secret(self.rng), Instant::now());
            let write = async {
                self.api.create(SECRETS, &secret).await?;
                release(widget).await
            };
            let see =
                async { follower.until("True", [widget.name.clone()]).await.map(|()| started.elapsed()) };
            times.push(tokio::try_join!(write, see)?.1);
        }
        Ok(Samples::of(times, |time| time.as_secs_f64()))
    }

    /// From the request that makes a Pool ready again until all its Widgets are seen ready.
    async fn time_shared_release(
        &self,
        late: &[Widget],
        report: impl AsyncFn(&Widget, &str) -> Result<()>,
    ) -> Result<f64> {
        let pool = pool_name(0);
        let users: Vec<Widget> =
            self.widgets.iter().chain(late).filter(|widget| widget.pool == pool).cloned().collect();
        let turn = async |status: &str| {
            let mut follower = self.api.follow(WIDGETS).await?;
            let started = Instant::now();
            let write = async {
                self.api.apply(POOLS, &readiness(POOLS, &pool, status)).await?;
                for_each(&users, async |widget| report(widget, status).await).await
            };
            tokio::try_join!(write, follower.until(status, names(&users)))?;
            anyhow::Ok(started.elapsed().as_secs_f64())
        };
        turn("False").await?;
        turn("True").await
    }

    /// Labels Secrets and Pools that are in use, and rewrites unrelated Secrets. Returns the reconciles and the
    /// writes that follow.
    async fn change_what_nobody_read(&mut self, operator: &mut Operator) -> Result<(u32, u32)> {
        operator.settle()?;
        let writes = self.writes().await?;
        let label = json!({"metadata": {"labels": {"touched": self.rng.u64(..).to_string()}}});
        for (index, widget) in self.widgets.iter().take(POOL_COUNT).enumerate() {
            self.api.merge(SECRETS, &widget.name, &label).await?;
            self.api.merge(POOLS, &widget.pool, &label).await?;
            let unrelated = unrelated_secret(index, self.rng);
            self.api.merge(SECRETS, name_of(&unrelated), &unrelated).await?;
        }
        tokio::time::sleep(TIME_TO_NOTICE).await;
        Ok((operator.settle()?, self.writes().await? - writes))
    }

    async fn writes(&self) -> Result<u32> {
        let api = self.api;
        Ok(api.writes(CONFIG_MAPS, "").await?
            + api.writes(WIDGETS, "").await?
            + api.writes(WIDGETS, "status").await?)
    }
}
