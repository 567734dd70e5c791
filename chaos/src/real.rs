//! Plays histories against a real API server, with real processes: a batch at a time, each history in
//! namespaces of its own.

mod commands;
mod observer;
mod operators;
mod player;
mod replica;
mod service;
mod stage;

use std::{cell::RefCell, collections::VecDeque, rc::Rc, time::Duration};

use anyhow::Result;
use futures::future::join_all;
use prereq_testkit::{Cluster, ControlPlane, Kind};
use serde_json::Value;
use tokio::sync::{mpsc, watch};

pub use self::commands::ROLE as COMMAND_ROLE;
use self::{observer::Observer, player::Player};
use crate::{
    history::{BATCH, History, Upheaval, removed_kind, upheavals},
    judge::{Judge, Tally},
    subject::{SUBJECTS, text},
};

/// Only a failing history waits this long. It allows for the longest backoff, on a machine that is overloaded.
const PATIENCE: Duration = Duration::from_mins(3);

/// A history's place in its batch's upheavals. Dropping it gives up the place, so nobody waits for it.
struct Seat {
    /// One for each upheaval to come. Dropping one says that the history is ready for it.
    tickets: VecDeque<mpsc::Sender<()>>,
    /// How many upheavals are still to come.
    left: watch::Receiver<usize>,
}

/// Plays histories whose seeds belong to one control plane, in order, and tells `report` how each has ended.
pub fn play(histories: &[History], report: &dyn Fn(&History, Result<Tally>)) -> Result<()> {
    let mut plane = ControlPlane::start()?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        plane.cluster().with_timeout(PATIENCE).install_crds(all_crds()).await?;
        for batch in histories.chunk_by(|a, b| a.seed / BATCH == b.seed / BATCH) {
            plane = play_batch(plane, batch, report).await?;
        }
        Ok(())
    })
}

fn all_crds() -> Vec<Value> {
    SUBJECTS.iter().flat_map(|subject| subject.crds()).collect()
}

async fn play_batch(
    plane: ControlPlane,
    histories: &[History],
    report: &dyn Fn(&History, Result<Tally>),
) -> Result<ControlPlane> {
    let (cluster, batch) = (plane.cluster().with_timeout(PATIENCE), histories[0].seed / BATCH);
    let steps = upheavals(SUBJECTS[0], batch);
    let (tickets, arrivals): (VecDeque<_>, Vec<_>) = steps.iter().map(|_| mpsc::channel(1)).unzip();
    let (left, watched_left) = watch::channel(steps.len());
    let observer = Observer::new(cluster.client(), watched_left.clone());

    let play = |history| {
        let seat = Seat { tickets: tickets.clone(), left: watched_left.clone() };
        let (cluster, observer) = (&cluster, &observer);
        let judge = Rc::new(RefCell::new(Judge::new(History::subject(history))));
        async move {
            let outcome = Player::play(history, cluster, observer, Rc::clone(&judge), seat).await;
            report(history, outcome.map(|()| std::mem::take(&mut judge.borrow_mut().tally)));
        }
    };
    let players = join_all(histories.iter().map(play));
    drop(tickets);
    let shake = async {
        let mut plane = plane;
        for (step, mut arrival) in steps.iter().zip(arrivals) {
            arrival.recv().await;
            plane = upheave(plane, &cluster, step, batch).await?;
            left.send_modify(|left| *left -= 1);
        }
        anyhow::Ok(plane)
    };
    tokio::select! {
        ended = futures::future::try_join(shake, async { Ok(players.await) }) => Ok(ended?.0),
        () = observer.run() => unreachable!("it watches for ever"),
    }
}

async fn upheave(
    mut plane: ControlPlane,
    cluster: &Cluster,
    step: &Upheaval,
    batch: u64,
) -> Result<ControlPlane> {
    let names: Vec<String> = SUBJECTS.iter().map(|it| removed_kind(*it, batch).crd_name()).collect();
    match step {
        Upheaval::RemoveCrd(_) => {
            for name in &names {
                cluster.delete(Kind::CRD, "", name).await?;
            }
            for name in &names {
                cluster.wait_until_gone(Kind::CRD, "", name).await?;
            }
        }
        Upheaval::InstallCrd(_) => {
            let mut crds = all_crds();
            crds.retain(|crd| names.iter().any(|name| name == text(&crd["metadata"]["name"])));
            cluster.install_crds(crds).await?;
        }
        Upheaval::RestartServer => {
            return Ok(
                tokio::task::spawn_blocking(move || plane.restart_api_server().map(|()| plane)).await??
            );
        }
    }
    Ok(plane)
}
