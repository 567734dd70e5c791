//! One round of one contestant on the Widget workload.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bench_harness::{Rng, Samples, Usage, own_cpu_seconds};
use serde_json::json;

use crate::{
    api::{Api, CONFIG_MAPS, POOLS, SECRETS, WIDGETS, for_each, name_of},
    churn::churn,
    contestant::{Contestant, Operator},
    objects::{POOL_COUNT, Widget, names, pool_name, readiness, unrelated_secret},
    state::{Expected, verify},
};

/// How many releases are timed in a round.
const RELEASES: usize = 200;
/// Nothing shows that an operator has seen a change which it ignores, so it is given this long.
const TIME_TO_NOTICE: Duration = Duration::from_secs(1);

/// The times, in seconds, that a bare client is also measured for.
pub struct Times {
    pub releases: Samples,
    pub shared_release: f64,
    pub restart: f64,
}

pub struct Round {
    pub converged: Usage,
    pub churn_cpu_seconds: f64,
    /// The larger of the first process and the restarted one.
    pub peak_megabytes: f64,
    pub times: Times,
    /// Measured once in a round, after prereq's turn.
    pub bare: Option<Times>,
    pub unread_reconciles: u32,
    pub unread_writes: u32,
    pub restart_writes: u32,
}

/// Receives the lists that the operator needs.
pub async fn drain_all(api: &Api) -> Result<()> {
    for_each([WIDGETS, POOLS, SECRETS, CONFIG_MAPS], async |collection| api.drain(collection).await).await
}

/// The CPU time of the requests that any operator makes to converge, with no answer parsed and nothing kept.
pub async fn bare_cpu_to_converge(api: &Api, widgets: &[Widget]) -> Result<f64> {
    let bodies = |widget: &Widget| (widget.config_map(), readiness(WIDGETS, &widget.name, "True"));
    let bodies: Vec<_> = widgets.iter().map(bodies).collect();
    let before = own_cpu_seconds()?;
    drain_all(api).await?;
    let (outputs, resources) = (api.drain_changes(CONFIG_MAPS).await?, api.drain_changes(WIDGETS).await?);
    let write = for_each(&bodies, async |(output, status)| {
        api.apply(CONFIG_MAPS, output).await?;
        api.apply(WIDGETS, status).await
    });
    tokio::select! {
        failed = outputs => failed?,
        failed = resources => failed?,
        written = write => written?,
    }
    Ok(own_cpu_seconds()? - before)
}

pub struct Arena<'a> {
    pub api: &'a Api,
    pub kubeconfig: &'a Path,
    /// In the same state for every contestant.
    pub rng: Rng,
    /// They and their Secrets exist, and no operator has seen them.
    pub widgets: &'a [Widget],
}

impl Arena<'_> {
    pub async fn round(&mut self, contestant: &Contestant, has_bare: bool) -> Result<Round> {
        let api = self.api;
        let mut follower = api.follow(WIDGETS).await?;
        let mut operator = contestant.start("widgets", self.kubeconfig)?;
        follower.until("True", names(self.widgets)).await?;
        drop(follower);
        operator.settle()?;
        let converged = operator.usage()?;

        let late = Widget::many("late", RELEASES);
        let create = for_each(&late, async |widget| api.create(WIDGETS, &widget.manifest()).await);
        api.change(create, "False", names(&late)).await?;
        ensure!(api.count(CONFIG_MAPS).await? == self.widgets.len(), "a held Widget has a ConfigMap");
        let releases = self.time_releases(&late, async |_| Ok(())).await?;
        let shared_release = self.time_shared_release(&late, async |_, _| Ok(())).await?;
        let (unread_reconciles, unread_writes) = self.change_what_nobody_read(&mut operator).await?;

        let mut expected: Vec<Expected> = self.widgets.iter().chain(&late).map(Expected::ready).collect();
        let before = operator.usage()?;
        churn(api, &mut expected, &mut self.rng).await?;
        operator.settle()?;
        let first = operator.usage()?;
        drop(operator);

        let writes = self.writes().await?;
        let mut operator = contestant.start("widgets", self.kubeconfig)?;
        operator.settle()?;
        let restarted = operator.usage()?;
        drop(operator);
        verify(api, &expected).await?;
        Ok(Round {
            converged,
            churn_cpu_seconds: first.cpu_seconds() - before.cpu_seconds(),
            peak_megabytes: first.peak_megabytes().max(restarted.peak_megabytes()),
            times: Times { releases, shared_release, restart: restarted.wall_seconds() },
            unread_reconciles,
            unread_writes,
            restart_writes: self.writes().await? - writes,
            bare: if has_bare { Some(self.bare(&late).await?) } else { None },
        })
    }

    /// With no operator running, the driver makes the requests that any operator has to.
    async fn bare(&mut self, late: &[Widget]) -> Result<Times> {
        let api = self.api;
        let started = Instant::now();
        drain_all(api).await?;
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

    /// For one held Widget after another: from the request that creates its Secret until it is seen ready.
    async fn time_releases(
        &mut self,
        held: &[Widget],
        release: impl AsyncFn(&Widget) -> Result<()>,
    ) -> Result<Samples> {
        let mut follower = self.api.follow(WIDGETS).await?;
        let mut times = Vec::new();
        for widget in held {
            let (secret, started) = (widget.secret(&mut self.rng), Instant::now());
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
            let unrelated = unrelated_secret(index, &mut self.rng);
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
