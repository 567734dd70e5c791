//! Drives the engine against a real API server.

#[cfg(feature = "rustls")]
mod client;
mod crds;
mod discovery;
mod events;
mod refusal;
mod server;
mod snapshot;
mod watch;
mod write;

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use kube::Client;
use prereq_core::GroupKind;
use tokio::{
    sync::{Semaphore, mpsc, oneshot, watch as latest},
    task::{AbortHandle, JoinHandle, JoinSet},
};

#[cfg(feature = "rustls")]
pub use self::client::connect;
pub use self::snapshot::{Resource, Snapshot};
use self::{crds::Crds, events::Publisher, server::Server};
use crate::{
    Operator, Stats,
    engine::{Effect, Engine, Input, WatchId},
};

/// Inputs that may wait for the engine. Beyond that, watches stop reading, which slows the server down.
const BACKLOG: usize = 256;
/// The engine hands over its effects, and lets other tasks have the thread, after this many runs.
const RUNS_PER_SLICE: usize = 32;
/// How long a shutdown waits for the writes in flight.
const GRACE: Duration = Duration::from_secs(10);

impl Operator {
    /// Starts the operator on the current Tokio runtime. It never gives up: whatever cannot be reached is
    /// retried, and reported on the resources that need it.
    ///
    /// Run one replica. Two would both write.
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

    /// Starts no more writes, and waits up to ten seconds for those in flight.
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

async fn drive(
    operator: Operator,
    client: Client,
    stats: latest::Sender<Stats>,
    mut stop: oneshot::Receiver<()>,
) {
    let (inputs, mut inbox) = mpsc::channel(BACKLOG);
    let mut driver = Driver::new(&operator, client, inputs);
    let mut engine = Engine::new(operator, || jiff::Timestamp::now().strftime("%FT%TZ").to_string());
    let mut batch = Vec::new();
    loop {
        // No input is taken until the queue is empty, so a parent always gets its turn after its parts.
        let mut has_work = true;
        while has_work {
            has_work = (0..RUNS_PER_SLICE).all(|_| engine.step());
            engine.take_effects().into_iter().for_each(|effect| driver.carry_out(effect));
            if has_work {
                tokio::task::yield_now().await;
            }
        }
        stats.send_replace(engine.stats());
        driver.reap();
        tokio::select! {
            biased;
            _ = &mut stop => break,
            _ = inbox.recv_many(&mut batch, BACKLOG) => batch.drain(..).for_each(|input| engine.handle(input)),
        }
    }
    drop(inbox);
    driver.tasks.abort_all();
    drop(tokio::time::timeout(GRACE, driver.writes.join_all()).await);
}

/// Turns effects into tasks. They all end with it.
struct Driver {
    server: Arc<Server>,
    inputs: mpsc::Sender<Input>,
    tasks: JoinSet<()>,
    writes: JoinSet<()>,
    watches: HashMap<WatchId, AbortHandle>,
    discoveries: HashMap<GroupKind, AbortHandle>,
    fetch_permits: Arc<Semaphore>,
    crds: Crds,
    publisher: Publisher,
}

impl Driver {
    fn new(operator: &Operator, client: Client, inputs: mpsc::Sender<Input>) -> Self {
        let server = Arc::new(Server::new(client, &operator.name));
        let mut tasks = JoinSet::new();
        Self {
            publisher: Publisher::start(&server, &mut tasks),
            server,
            inputs,
            tasks,
            writes: JoinSet::new(),
            watches: HashMap::default(),
            discoveries: HashMap::default(),
            fetch_permits: Arc::new(Semaphore::new(operator.concurrency)),
            crds: Crds::default(),
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        let (server, inputs) = (Arc::clone(&self.server), self.inputs.clone());
        match effect {
            Effect::StartWatch(watch) => {
                let news = self.crds.subscribe(&watch.api.kind, &server, &mut self.tasks);
                self.watches.insert(watch.id, self.tasks.spawn(watch::run(server, watch, news, inputs)));
            }
            Effect::StopWatch(watch) => self.watches.remove(&watch).iter().for_each(AbortHandle::abort),
            Effect::Discover(kind) => {
                let news = self.crds.subscribe(&kind, &server, &mut self.tasks);
                self.discoveries
                    .insert(kind.clone(), self.tasks.spawn(discovery::run(server, kind, news, inputs)));
            }
            Effect::StopDiscovery(kind) => self.discoveries.remove(&kind).iter().for_each(AbortHandle::abort),
            Effect::Fetch(api, subject) => {
                let permits = Arc::clone(&self.fetch_permits);
                self.tasks.spawn(async move {
                    let _permit = permits.acquire().await;
                    // Boxed, so that thousands waiting for a permit take up little.
                    let result = Box::pin(server.fetch(&api, &subject)).await;
                    drop(inputs.send(Input::Fetched(subject, result)).await);
                });
            }
            Effect::Write(key, writes) => {
                self.writes.spawn(async move {
                    let results = write::in_order(&server, writes).await;
                    drop(inputs.send(Input::Written(key, results)).await);
                });
            }
            Effect::Publish(transition) => self.publisher.publish(transition),
            Effect::After(delay, timer) => {
                self.tasks.spawn(async move {
                    tokio::time::sleep(jittered(delay)).await;
                    drop(inputs.send(Input::Timer(timer)).await);
                });
            }
        }
    }

    /// Frees the tasks that have ended. One that panicked would leave the engine waiting for it for ever.
    fn reap(&mut self) {
        while let Some(ended) = self.writes.try_join_next().or_else(|| self.tasks.try_join_next()) {
            if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
                std::panic::resume_unwind(panic);
            }
        }
    }
}

/// Spreads retries that failed together.
fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(0.75 + fastrand::f64() / 2.0)
}
