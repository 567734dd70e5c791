//! Drives the engine against a real API server.

mod apply;
mod calls;
#[cfg(feature = "rustls")]
mod client;
mod crds;
mod discovery;
mod driver;
mod election;
mod events;
mod leases;
#[cfg(feature = "server")]
mod listeners;
mod openapi;
mod page;
mod poll;
mod refusal;
mod rollout;
mod server;
mod snapshot;
mod takeover;
mod term;
mod watch;
mod write;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::Client;
use tokio::{
    sync::{mpsc, oneshot, watch as latest},
    task::{JoinHandle, JoinSet},
};

#[cfg(feature = "rustls")]
pub use self::client::connect;
#[cfg(feature = "server")]
pub use self::listeners::Inspector;
#[cfg(feature = "server")]
pub(crate) use self::listeners::Listeners;
pub use self::snapshot::{Resource, Snapshot};
pub(crate) use self::snapshot::{can_exist, is_segment};
use self::{
    driver::Driver,
    server::Server,
    term::{Term, Terms},
};
use crate::{
    Operator, Stats,
    engine::{Engine, Input},
};

/// Inputs that may wait for the engine. Beyond that, watches stop reading, which slows the server down.
const BACKLOG: usize = 256;
/// The engine hands over its effects, and lets other tasks have the thread, after this many runs.
const RUNS_PER_SLICE: usize = 32;
/// The longest that an input is held back while writes queue up.
const GATHERING: Duration = Duration::from_millis(4);
/// How long a shutdown waits for the writes in flight.
const GRACE: Duration = Duration::from_secs(10);

impl Operator {
    /// Starts the operator on the current Tokio runtime. It never gives up: whatever cannot be reached is
    /// retried, and reported on the resources that need it.
    pub fn start(self, client: Client) -> Running {
        let (stats, watched_stats) = latest::channel(Stats::default());
        let (stop, stopped) = oneshot::channel();
        Running {
            task: tokio::spawn(drive(self, client, stats, stopped)),
            stop: Some(stop),
            stats: watched_stats,
        }
    }
}

/// An operator at work. Dropping it stops the operator at once, as a crash would.
#[must_use = "the operator stops when this is dropped"]
pub struct Running {
    task: JoinHandle<()>,
    stop: Option<oneshot::Sender<()>>,
    stats: latest::Receiver<Stats>,
}

impl Running {
    /// The counts as they were when the engine last ran out of work.
    pub fn stats(&self) -> Stats {
        *self.stats.borrow()
    }

    /// Waits until the counts pass `test`, and returns them.
    ///
    /// # Panics
    ///
    /// If the engine has panicked. A panic in a reconciler does not count.
    pub async fn wait_for(&self, test: impl FnMut(&Stats) -> bool) -> Stats {
        *self.stats.clone().wait_for(test).await.expect("the engine has panicked")
    }

    /// Lets it work until `signal` ends, and then [shuts it down](Self::shutdown).
    ///
    /// # Panics
    ///
    /// If the engine panics, so that the process ends and is restarted.
    pub async fn run_until(self, signal: impl Future<Output = ()>) {
        tokio::select! {
            () = signal => tracing::info!("stopping"),
            _ = self.wait_for(|_| false) => {}
        }
        self.shutdown().await;
    }

    /// Starts no more writes, waits up to ten seconds for those in flight, and releases its Leases.
    pub async fn shutdown(mut self) {
        drop(self.stop.take());
        if let Err(error) = (&mut self.task).await {
            tracing::error!(%error, "the engine failed");
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Something to find out from the engine, between two of its runs.
type Question = Box<dyn FnOnce(&Engine) + Send>;
#[cfg(feature = "server")]
type Questions = mpsc::Sender<Question>;

async fn drive(
    operator: Operator,
    client: Client,
    stats: latest::Sender<Stats>,
    stop: oneshot::Receiver<()>,
) {
    let server = Arc::new(Server::new(client, &operator.name));
    let (elected, terms) = latest::channel(match &operator.election {
        Some(election) => vec![None; election.shards],
        None => vec![Some(Term::endless())],
    });
    let (leave, left) = oneshot::channel();
    let mut elector = JoinSet::new();
    if let Some(election) = operator.election.clone() {
        elector.spawn(election::run(Arc::clone(&server), election, elected.clone(), left));
    }
    let mut writes = work(operator, server, terms, &stats, stop).await;
    drop(tokio::time::timeout(GRACE, async { while writes.join_next().await.is_some() {} }).await);
    writes.shutdown().await;
    drop(leave);
    drop(tokio::time::timeout(GRACE / 2, elector.join_all()).await);
}

/// Runs the engine until `stop`, and returns the writes that are still in flight.
async fn work(
    operator: Operator,
    server: Arc<Server>,
    mut terms: latest::Receiver<Terms>,
    stats: &latest::Sender<Stats>,
    mut stop: oneshot::Receiver<()>,
) -> JoinSet<()> {
    let (inputs, mut inbox) = mpsc::channel(BACKLOG);
    #[cfg_attr(not(feature = "server"), expect(unused_variables, reason = "only listeners ask"))]
    let (questions, mut asked) = mpsc::channel::<Question>(BACKLOG);
    let mut driver = Driver::new(&operator, server, terms.clone(), inputs);
    #[cfg(feature = "server")]
    listeners::start(&operator, &questions, &mut driver.tasks);
    let mut engine = Engine::new(operator, Timestamp::now());
    let mut batch = Vec::new();
    loop {
        // No input is taken until the queue is empty, so a parent always gets its turn after its parts.
        let mut has_work = true;
        while has_work {
            driver.follow_terms(&mut engine);
            engine.set_time(Timestamp::now());
            batch.drain(..).for_each(|input| engine.handle(input));
            has_work = (0..RUNS_PER_SLICE).all(|_| engine.step());
            engine.take_effects().into_iter().for_each(|effect| driver.carry_out(effect));
            (0..asked.len()).filter_map(|_| asked.try_recv().ok()).for_each(|question| question(&engine));
            if has_work {
                tokio::task::yield_now().await;
            }
        }
        stats.send_replace(engine.stats());
        driver.reap();
        loop {
            tokio::select! {
                biased;
                _ = &mut stop => return driver.writes,
                _ = inbox.recv_many(&mut batch, BACKLOG) => break,
                Some(question) = asked.recv() => question(&engine),
                Ok(()) = terms.changed() => break,
                () = until(engine.next_alarm()) => break,
            }
        }
        gather(engine.answers_to_gather(), &mut inbox, &mut batch).await;
    }
}

/// Waits briefly until `batch` has this many answers to writes. Each costs less CPU among others than alone.
async fn gather(answers: usize, inbox: &mut mpsc::Receiver<Input>, batch: &mut Vec<Input>) {
    let receive = async {
        while batch.iter().filter(|input| matches!(input, Input::Written(..))).count() < answers {
            inbox.recv_many(batch, BACKLOG).await;
        }
    };
    if answers > 0 {
        drop(tokio::time::timeout(GATHERING, receive).await);
    }
}

/// It ends early for a distant moment, since the wall clock can be set and a timer does not follow it.
async fn until(moment: Option<Timestamp>) {
    let Some(moment) = moment else { return std::future::pending().await };
    let wait = Duration::try_from(moment.duration_since(Timestamp::now())).unwrap_or_default();
    tokio::time::sleep(wait.min(Duration::from_mins(1))).await;
}

/// Spreads retries that failed together.
pub(crate) fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(0.75 + fastrand::f64() / 2.0)
}
