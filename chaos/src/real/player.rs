//! Plays one history: its changes on the stage, and its faults on the processes.

use std::{
    cell::RefCell,
    fmt::Write,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use prereq_testkit::{Cluster, Identity};

use super::{
    PATIENCE, Seat, commands::Commands, observer::Observer, operators::Deposition, replica::Replica,
    service::Service, stage::Stage,
};
use crate::{
    history::{Event, Fault, History, Upheaval},
    judge::{Invariant, Judge, Violation, check_shown},
    subject::Place,
};

/// What one step of [`Event::Run`] lasts.
const STEP: Duration = Duration::from_millis(10);
pub(super) const POLL: Duration = Duration::from_millis(300);
const LINES_SHOWN: usize = 25;

pub(super) struct Player<'a> {
    pub(super) stage: Stage<'a>,
    pub(super) replicas: Vec<Replica>,
    pub(super) identity: Identity,
    /// Unless the subject is an operator.
    pub(super) commands: Option<Commands>,
    pub(super) depositions: Vec<Deposition>,
    service: Service,
    seat: Seat,
    is_revoked: bool,
}

impl<'a> Player<'a> {
    pub(super) async fn play(
        history: &History,
        cluster: &'a Cluster,
        observer: &'a Observer,
        judge: Rc<RefCell<Judge>>,
        seat: Seat,
    ) -> Result<()> {
        let (subject, service) = (history.subject(), Service::start().await?);
        let place = Place { service: service.url.clone(), ..Place::of(history.seed) };
        let stage = Stage { cluster, observer, judge, cast: subject.cast(), place, missing: None };
        stage.create_namespaces().await?;
        let (identity, replicas, commands) = if let Some(operator) = subject.operator(&stage.place) {
            let (identity, replicas) = super::operators::start(&stage, operator, history).await?;
            (identity, replicas, None)
        } else {
            let (identity, replicas, commands) = Commands::start(&stage).await?;
            (identity, replicas, Some(commands))
        };
        let depositions = Vec::new();
        let mut player =
            Self { stage, replicas, identity, commands, depositions, service, seat, is_revoked: false };
        let Err(error) = player.run(history).await else { return Ok(()) };
        let evidence = player.evidence();
        player.replicas.clear();
        player.stage.release_finalizers().await;
        Err(anyhow!("{error:#}\n{evidence}"))
    }

    async fn run(&mut self, history: &History) -> Result<()> {
        for event in &history.events {
            self.event(event).await?;
            self.tend()?;
        }
        if self.commands.is_some() {
            self.finish_commands().await?;
        } else {
            self.finish_operator().await?;
        }
        for replica in &mut self.replicas {
            check_shown("a process", &replica.process.kill()?)?;
        }
        Ok(self.stage.judge.borrow().verdict()?)
    }

    async fn event(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Change(key, change) => self.stage.change(key, change).await?,
            Event::Fault(fault) => self.strike(fault).await?,
            Event::Upheaval(upheaval) => self.undergo(upheaval).await?,
            Event::Run { steps, .. } => {
                for _ in 0..*steps {
                    tokio::time::sleep(STEP).await;
                    self.tend()?;
                }
            }
            Event::Heal => self.heal().await?,
            // The commands would end at the first rest, and the faults that follow would strike nothing.
            Event::Rest if self.commands.is_some() => self.heal().await?,
            Event::Rest => self.rest().await?,
        }
        Ok(())
    }

    pub(super) fn count(&self, what: &'static str) {
        self.stage.judge.borrow_mut().tally.add(what, 1);
    }

    /// Kills the processes that have reached their chosen write, deals with those that have ended, and fails
    /// if the judge has found anything.
    pub(super) fn tend(&mut self) -> Result<()> {
        for index in 0..self.replicas.len() {
            if self.replicas[index].is_trapped() {
                self.count("kills at a chosen write");
                self.replicas[index].restart()?;
            } else if let Some(status) = self.replicas[index].process.exit_status()? {
                Invariant::Settles
                    .holds(self.commands.is_some(), || format!("the operator has ended: {status}"))?;
                self.on_command_exit(index, status)?;
            }
        }
        Ok(self.stage.judge.borrow().verdict()?)
    }

    /// Pauses between two looks at something that has been awaited `since` then.
    pub(super) async fn bide(&mut self, since: Instant, lacking: Violation) -> Result<()> {
        if since.elapsed() > PATIENCE {
            return Err(lacking.into());
        }
        tokio::time::sleep(POLL).await;
        self.tend()
    }

    async fn strike(&mut self, fault: &Fault) -> Result<()> {
        self.count("faults");
        match fault {
            Fault::Revoke if !std::mem::replace(&mut self.is_revoked, true) => {
                self.count("rights revoked");
                self.identity.revoke().await?;
            }
            Fault::ServiceDown => self.service.set_down(true),
            Fault::Kill => {
                self.count("kills at any moment");
                self.replicas.iter_mut().try_for_each(Replica::restart)?;
            }
            Fault::Depose { pauses } => self.depose(*pauses).await?,
            _ => {}
        }
        self.replicas.iter_mut().for_each(|replica| replica.strike(fault, self.stage.cast));
        Ok(())
    }

    pub(super) async fn heal(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_revoked) {
            self.identity.restore().await?;
        }
        self.service.set_down(false);
        self.replicas.iter_mut().try_for_each(Replica::heal)
    }

    async fn undergo(&mut self, upheaval: &Upheaval) -> Result<()> {
        if let Upheaval::RemoveCrd(name) = upheaval {
            self.stage.judge.borrow_mut().expect_removal_of(self.stage.cast.kind(name));
            self.stage.missing = Some(name.clone());
        }
        self.seat.tickets.pop_front();
        while *self.seat.left.borrow() > self.seat.tickets.len() {
            tokio::time::sleep(POLL / 3).await;
            self.tend()?;
        }
        match upheaval {
            Upheaval::RemoveCrd(_) => self.count("CRD removals undergone"),
            Upheaval::InstallCrd(_) => {
                self.stage.missing = None;
                // `apply` is no operator: what it wrote and the CRD took away takes another run.
                if self.commands.is_some() {
                    self.replicas[0].restart()?;
                }
            }
            Upheaval::RestartServer => self.count("server restarts undergone"),
        }
        Ok(())
    }

    /// The last requests and lines of each process.
    fn evidence(&self) -> String {
        let mut evidence = String::new();
        for (index, replica) in self.replicas.iter().enumerate() {
            let requests = replica.requests().into_iter().filter(|request| request.resource != "leases");
            let output = replica.process.output().unwrap_or_default();
            let lines = output.lines().filter(|line| !line.contains("TRACE") && !line.contains("hyper_util"));
            for lines in
                [requests.map(|it| it.to_string()).collect::<Vec<_>>(), lines.map(str::to_owned).collect()]
            {
                for line in &lines[lines.len().saturating_sub(LINES_SHOWN)..] {
                    _ = writeln!(evidence, "  process {index}: {line}");
                }
            }
        }
        evidence
    }
}
