//! Drives a rollout against a real API server.

use std::{pin::pin, sync::Arc, time::Duration};

use foldhash::HashMap;
use kube::Client;
use tokio::{
    sync::{Semaphore, mpsc},
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep_until, timeout},
};

use super::{BACKLOG, apply, crds::Crds, discovery, openapi, poll, server::Server, watch};
use crate::{
    engine::{Input, WatchId},
    rollout::{Applied, Effect, Ending, Mode, Rejection, Rollout, Update},
};

const CONCURRENT_POLLS: usize = 32;
/// How long an end that comes early waits for the answers to the writes in flight.
const GRACE: Duration = Duration::from_secs(1);
/// The observer is called at least this often.
const HEARTBEAT: Duration = Duration::from_millis(100);

type Answer = (usize, Result<Applied, Rejection>);

/// Turns effects into tasks. They all end with it.
struct Driver {
    server: Arc<Server>,
    inputs: mpsc::Sender<Input>,
    tasks: JoinSet<()>,
    writes: JoinSet<Answer>,
    reads: HashMap<WatchId, AbortHandle>,
    polls: Arc<Semaphore>,
    crds: Crds,
}

impl Driver {
    fn carry_out(&mut self, effect: Effect) {
        let (server, inputs) = (Arc::clone(&self.server), self.inputs.clone());
        let (watch, task) = match effect {
            Effect::Read(watch, Mode::Watch) => {
                let news = self.crds.subscribe(&watch.api.kind, &server, &mut self.tasks);
                (watch.id, self.tasks.spawn(watch::run(server, watch, news, inputs)))
            }
            Effect::Read(watch, mode) => {
                let permits = Arc::clone(&self.polls);
                (watch.id, self.tasks.spawn(poll::run(server, watch, mode == Mode::Poll, permits, inputs)))
            }
            Effect::Describe(watch, api) => {
                (watch.id, self.tasks.spawn(openapi::run(server, watch, api, inputs)))
            }
            Effect::Stop(watch) => return self.reads.remove(&watch).iter().for_each(AbortHandle::abort),
            Effect::Discover(kind) => {
                let news = self.crds.subscribe(&kind, &server, &mut self.tasks);
                return drop(self.tasks.spawn(discovery::run(server, kind, news, inputs)));
            }
            Effect::Write(order) => {
                return drop(
                    self.writes.spawn(async move { (order.item, apply::send(&server, &order).await) }),
                );
            }
        };
        self.reads.insert(watch, task).iter().for_each(AbortHandle::abort);
    }
}

impl Rollout<'_> {
    /// Runs until it is done, `deadline` has passed or `interruption` ends. `observe` is given each batch of changes,
    /// and an empty one now and then. It needs a Tokio runtime.
    pub async fn run(
        &mut self,
        client: Client,
        deadline: Instant,
        interruption: impl Future<Output = ()>,
        mut observe: impl FnMut(&Self, Vec<Update>),
    ) -> Ending {
        let (inputs, mut inbox) = mpsc::channel(BACKLOG);
        let mut driver = Driver {
            server: Arc::new(Server::new(client, self.manager())),
            inputs,
            tasks: JoinSet::new(),
            writes: JoinSet::new(),
            reads: HashMap::default(),
            polls: Arc::new(Semaphore::new(CONCURRENT_POLLS)),
            crds: Crds::default(),
        };
        let (start, mut interruption, mut batch) = (Instant::now(), pin!(interruption), Vec::new());
        let ending = loop {
            self.advance(start.elapsed()).into_iter().for_each(|effect| driver.carry_out(effect));
            if let Some(ending) = self.ending() {
                break ending;
            }
            let updates = self.take_updates();
            observe(self, updates);
            let heartbeat = Instant::now() + HEARTBEAT;
            let alarm = self.next_alarm().map_or(heartbeat, |alarm| heartbeat.min(start + alarm));
            tokio::select! {
                biased;
                () = &mut interruption => break Ending::Interrupted,
                () = sleep_until(deadline) => break Ending::TimedOut,
                Some(first) = driver.writes.join_next() => {
                    for answer in std::iter::once(first).chain(std::iter::from_fn(|| driver.writes.try_join_next())) {
                        let (item, answer) = answer.expect("a write has panicked");
                        self.on_written(item, answer, start.elapsed());
                    }
                    batch.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
                }
                _ = inbox.recv_many(&mut batch, BACKLOG) => {}
                Some(ended) = driver.tasks.join_next() => assert!(!ended.is_err_and(|it| it.is_panic()), "a read has panicked"),
                () = sleep_until(alarm) => {}
            }
            batch.drain(..).for_each(|input| self.handle(input));
        };
        let drain = async {
            while let Some(Ok((item, answer))) = driver.writes.join_next().await {
                self.on_written(item, answer, start.elapsed());
            }
        };
        drop(timeout(GRACE, drain).await);
        let updates = self.take_updates();
        observe(self, updates);
        ending
    }
}
