//! What is particular to a history of `prereq apply` and `prereq wait`.
//!
//! A command may give up under a fault, and is then run again. It may never succeed before the bundle has
//! been ready, and never hang once it is.

use std::{
    io::Write,
    process::ExitStatus,
    time::{Duration, Instant},
};

use anyhow::Result;
use prereq_testkit::{Identity, Rule, Scope};
use tempfile::NamedTempFile;

use super::{observer::version, player::Player, replica::Replica, stage::Stage};
use crate::{
    history::Change,
    judge::{Invariant, Violation},
    subject::{
        Subject,
        rollout::{self, BUNDLE, CONTROLLED, Rollout, SUPPLIED},
    },
};

pub const ROLE: &str = "prereq";
/// Between a command that has given up and its next run.
const PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Commands {
    _bundle: NamedTempFile,
    /// For each command, when it was found to have given up.
    gave_up: [Option<Instant>; 2],
}

impl Commands {
    pub(super) async fn start(stage: &Stage<'_>) -> Result<(Identity, Vec<Replica>, Self)> {
        let mut bundle = NamedTempFile::with_suffix(".yaml")?;
        bundle.write_all(format!("# The bundle\n{}", rollout::bundle(&stage.place)).as_bytes())?;
        let home = &stage.place.home;
        let mut identity =
            stage.cluster.identity(Scope::Namespace(home), &[Rule::new("*", &["*"], &["*"])]).await?;
        let cluster_wide = [
            Rule::read("", &["namespaces"]),
            Rule::read("apiextensions.k8s.io", &["customresourcedefinitions"]),
        ];
        identity.set_rules(Scope::Cluster, &cluster_wide).await?;

        let (path, external) = (bundle.path().to_string_lossy(), format!("Secret/{home}/supplied"));
        let start = |own: &[&str]| {
            let common = ["-f", &path, "-n", home, "--timeout", "30m"];
            Replica::start(
                ROLE,
                own.iter().chain(&common).map(ToString::to_string).collect(),
                &identity.config(),
            )
        };
        let replicas = vec![start(&["apply", "--external", &external])?, start(&["wait"])?];
        Ok((identity, replicas, Self { _bundle: bundle, gave_up: [None; 2] }))
    }
}

impl Player<'_> {
    pub(super) fn on_command_exit(&mut self, index: usize, status: ExitStatus) -> Result<()> {
        let verb = self.replicas[index].arguments[0].clone();
        if status.success() {
            let judge = self.stage.judge.borrow();
            let unready = CONTROLLED.iter().find(|key| !judge.was_reported(key, |it| Rollout.is_ready(it)));
            let fault =
                || format!("{verb} has succeeded, though {} has never been ready", unready.unwrap_or(&""));
            return Ok(Invariant::TrueAtRest.holds(unready.is_none(), fault)?);
        }
        Invariant::Settles
            .holds(matches!(status.code(), Some(1 | 2)), || format!("{verb} has ended: {status}"))?;
        let gave_up = &mut self.commands.as_mut().expect("they are commands").gave_up[index];
        if gave_up.get_or_insert_with(Instant::now).elapsed() > PAUSE {
            *gave_up = None;
            self.count("commands that gave up under a fault");
            self.replicas[index].restart()?;
        }
        Ok(())
    }

    /// Plays the controllers until both commands have succeeded.
    async fn await_commands(&mut self) -> Result<()> {
        let since = Instant::now();
        loop {
            for key in CONTROLLED {
                if self.stage.judge.borrow().objects.get(key).is_some_and(|object| !Rollout.is_ready(object))
                {
                    self.stage.change(key, &Change::Report(rollout::status(key, true))).await?;
                }
            }
            let mut has_succeeded = true;
            for replica in &mut self.replicas {
                has_succeeded &= replica.process.exit_status()?.is_some_and(|status| status.success());
            }
            if has_succeeded && BUNDLE.iter().all(|key| self.stage.judge.borrow().objects.contains_key(*key))
            {
                return self.tend();
            }
            let lacking = "the commands have not both succeeded, with the whole bundle stored";
            self.bide(since, Violation(Invariant::Settles, lacking.to_owned())).await?;
        }
    }

    pub(super) async fn finish_commands(&mut self) -> Result<()> {
        let supplied = Rollout.make(SUPPLIED, &mut fastrand::Rng::with_seed(0), &self.stage.place);
        self.stage.change(SUPPLIED, &Change::Apply(supplied)).await?;
        self.await_commands().await?;
        let writes = self.replicas[1].proxy.writes();
        Invariant::FreshStartWritesNothing
            .holds(writes.is_empty(), || format!("wait has sent {}", writes[0]))?;

        let versions = |player: &Self| BUNDLE.map(|key| version(&player.stage.judge.borrow().objects[key]));
        self.replicas[0].disarm();
        self.replicas[0].proxy.clear_requests();
        let before = versions(self);
        self.replicas[0].restart()?;
        self.await_commands().await?;
        let writes = self.replicas[0].proxy.writes();
        let is_silent = writes.iter().all(|write| write.dry_run) && before == versions(self);
        Ok(Invariant::FreshStartWritesNothing
            .holds(is_silent, || format!("a second apply has sent {writes:?}"))?)
    }
}
