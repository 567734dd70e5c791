//! Carries out the engine's effects.

use std::sync::Arc;

use foldhash::HashMap;
use prereq_core::{Digest, GroupKind};
use smol_str::SmolStr;
use tokio::{
    sync::{Semaphore, mpsc, watch as latest},
    task::{AbortHandle, JoinSet},
};

use super::{
    calls,
    crds::Crds,
    discovery,
    events::{self, Publisher},
    jittered,
    server::Server,
    term::Terms,
    watch, write,
};
use crate::{
    Operator,
    engine::{Effect, Engine, Input, WatchId},
};

/// Turns effects into tasks. They all end with it.
pub(super) struct Driver {
    server: Arc<Server>,
    inputs: mpsc::Sender<Input>,
    pub(super) tasks: JoinSet<()>,
    pub(super) writes: JoinSet<()>,
    elected: latest::Receiver<Terms>,
    /// The terms that the engine knows of.
    terms: Terms,
    calls: HashMap<Digest, AbortHandle>,
    watches: HashMap<WatchId, AbortHandle>,
    discoveries: HashMap<GroupKind, AbortHandle>,
    fetch_permits: Arc<Semaphore>,
    crds: Crds,
    publisher: Publisher,
    namespaces: Vec<SmolStr>,
}

impl Driver {
    pub(super) fn new(
        operator: &Operator,
        server: Arc<Server>,
        elected: latest::Receiver<Terms>,
        inputs: mpsc::Sender<Input>,
    ) -> Self {
        let terms = elected.borrow().clone();
        let mut tasks = JoinSet::new();
        Self {
            publisher: Publisher::start(&server, &mut tasks),
            server,
            inputs,
            tasks,
            writes: JoinSet::new(),
            elected,
            terms,
            calls: HashMap::default(),
            watches: HashMap::default(),
            discoveries: HashMap::default(),
            fetch_permits: Arc::new(Semaphore::new(operator.concurrency)),
            crds: Crds::default(),
            namespaces: operator.namespaces.clone(),
        }
    }

    /// Tells the engine of terms that have begun, and of those that have ended, be it only by the clock.
    pub(super) fn follow_terms(&mut self, engine: &mut Engine) {
        for (shard, (known, elected)) in self.terms.iter_mut().zip(self.elected.borrow().iter()).enumerate() {
            let elected = elected.as_ref().filter(|term| term.is_open());
            if known.as_ref().map(Arc::as_ptr) == elected.map(Arc::as_ptr) {
                continue;
            }
            tracing::info!(shard, "{}", if elected.is_some() { "leading" } else { "no longer leading" });
            *known = elected.cloned();
            engine.set_leading(shard, false);
            engine.set_leading(shard, elected.is_some());
        }
    }

    pub(super) fn carry_out(&mut self, effect: Effect) {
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
            Effect::Write(key, shard, writes) => {
                let term = self.terms[shard].clone().expect("the engine writes only where it leads");
                self.writes.spawn(async move {
                    // Boxed, since a task is over-aligned, and glibc seldom reuses large blocks of that sort.
                    let results = Box::pin(write::in_order(&server, &term, writes)).await;
                    drop(inputs.send(Input::Written(key, results)).await);
                });
            }
            Effect::StartCall(call) => {
                self.calls.insert(call.id, self.tasks.spawn(calls::run(call, self.elected.clone(), inputs)));
            }
            Effect::StopCall(call) => self.calls.remove(&call).iter().for_each(AbortHandle::abort),
            Effect::Publish(transition) => {
                if let Some(term) = self.terms[transition.shard].clone() {
                    self.publisher.publish(transition, term);
                }
            }
            Effect::Recall(shard) => {
                let namespaces = self.namespaces.clone();
                self.tasks.spawn(async move {
                    let warnings = events::standing_warnings(&server, &namespaces).await;
                    drop(inputs.send(Input::Recalled(shard, warnings)).await);
                });
            }
            Effect::After(delay, timer) => {
                self.tasks.spawn(async move {
                    tokio::time::sleep(jittered(delay)).await;
                    drop(inputs.send(Input::Timer(timer)).await);
                });
            }
        }
    }

    /// Frees the tasks that have ended. One that panicked would leave the engine waiting for it for ever.
    pub(super) fn reap(&mut self) {
        while let Some(ended) = self.writes.try_join_next().or_else(|| self.tasks.try_join_next()) {
            if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
                std::panic::resume_unwind(panic);
            }
        }
    }
}
