//! Drives the engine over manifests, with no cluster.

mod cluster;
mod faults;
mod render;

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
    sync::Arc,
};

use foldhash::HashMap;
use jiff::Timestamp;
use prereq_core::{
    Cause, Digest, Files, Id,
    manifest::{self, Loaded, Source},
};
use serde_json::Value;

use self::{cluster::Cluster, faults::Faults};
use crate::{
    Operator, Report, Stats, Task,
    engine::{Effect, Engine, Failure, Input, Op, Timer, Watch, WatchEvent, WatchId, Write},
    task::{self, Answer, Call},
};

/// One object written this often while settling is taken for a loop.
const WRITE_LIMIT: usize = 1000;

/// Why a plan could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The input cannot be read, or holds something that is no object.
    #[error(transparent)]
    Input(#[from] manifest::Error),
    /// The input defines one object in two ways.
    #[error("{0} is defined twice, with different content")]
    Duplicate(Id),
    /// There is no such object to patch.
    #[error("{0} not found")]
    NotFound(Id),
    /// The reconcilers keep changing an object.
    #[error("the reconcilers do not settle: {0} was written {WRITE_LIMIT} times")]
    Unsettled(Id),
}

/// An operator run over manifests in memory, by the same engine as in a cluster. Its `Display` is the
/// preview: the outputs that would be written, and who is held and why.
///
/// The cluster is a simple one. It has UIDs, generations, finalizers, garbage collection and server-side apply
/// with lists owned as a whole. It has no defaults, validation or controllers, so a Deployment becomes ready
/// only when the test [patches](Self::patch) its status. Its clock stands still, and tasks never run: they are
/// pending until the test [answers](Self::answer) them.
pub struct Plan {
    operator: Operator,
    engine: Engine,
    cluster: Cluster,
    default_namespace: String,
    /// Each watch with the events that it has yet to deliver.
    watches: BTreeMap<WatchId, (Arc<Watch>, VecDeque<WatchEvent>)>,
    requests: VecDeque<Effect>,
    responses: VecDeque<Input>,
    timers: Vec<Timer>,
    calls: BTreeMap<Digest, Arc<Call>>,
    answers: HashMap<Digest, Result<Answer, Cause>>,
    /// By the name of the task, for inputs that have no answer of their own.
    blanket_answers: HashMap<String, Result<Answer, Cause>>,
    faults: Faults,
    log: Vec<(Op, Id)>,
    log_taken: usize,
}

fn start(operator: &Operator, now: Timestamp) -> Engine {
    Engine::new(Operator { election: None, ..operator.clone() }, now).keeping_reports()
}

impl Plan {
    /// An operator over an empty cluster, in which manifests that name no namespace go to `default`.
    pub fn new(operator: Operator) -> Self {
        let now = Timestamp::constant(Timestamp::now().as_second(), 0);
        Self {
            engine: start(&operator, now),
            cluster: Cluster::new(&operator.name, now),
            calls: BTreeMap::new(),
            answers: HashMap::default(),
            operator,
            default_namespace: "default".to_owned(),
            watches: BTreeMap::new(),
            requests: VecDeque::new(),
            responses: VecDeque::new(),
            timers: Vec::new(),
            blanket_answers: HashMap::default(),
            faults: Faults::default(),
            log: Vec::new(),
            log_taken: 0,
        }
    }

    /// Puts manifests that name no namespace in this one.
    #[must_use]
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { default_namespace: namespace.to_owned(), ..self }
    }

    /// Creates or replaces the objects in some YAML or JSON. A stored status stays unless another is given.
    /// Like every change, it reaches the operator only in [`settle`](Self::settle) or [`step`](Self::step).
    pub fn apply(&mut self, manifests: &str) -> Result<&mut Self, PlanError> {
        self.load(manifest::load(&Source::from_text("manifests", manifests)?))
    }

    /// The same for the files, directories or `-` that `kubectl apply -f` would read.
    pub fn apply_paths(
        &mut self,
        paths: &[impl AsRef<Path>],
        recursive: bool,
    ) -> Result<&mut Self, PlanError> {
        self.load(manifest::read_paths(paths, recursive))
    }

    fn load(&mut self, loaded: Loaded) -> Result<&mut Self, PlanError> {
        let files =
            Files::new(loaded.into_manifests()?, &self.default_namespace, |kind| self.cluster.scope(kind));
        if let Some(duplicate) = files.duplicates().iter().find(|duplicate| duplicate.is_conflict) {
            return Err(PlanError::Duplicate(duplicate.id.clone()));
        }
        for manifest in files.manifests() {
            self.cluster.learn_scope(manifest.id().kind(), files.scope(manifest.id().kind()));
            self.cluster.replace(manifest.id(), manifest.value());
        }
        Ok(self.broadcast())
    }

    /// Changes an object, its status included, by JSON merge patch.
    pub fn patch(&mut self, id: &Id, patch: &Value) -> Result<&mut Self, PlanError> {
        self.cluster.patch(id, patch).ok_or_else(|| PlanError::NotFound(id.clone()))?;
        Ok(self.broadcast())
    }

    /// Deletes an object, if it exists, and then what it owns.
    pub fn delete(&mut self, id: &Id) -> &mut Self {
        self.cluster.delete(id);
        self.broadcast()
    }

    /// The time, which starts as the real one.
    pub fn time(&self) -> Timestamp {
        self.cluster.now
    }

    /// Moves the clock.
    pub fn set_time(&mut self, now: Timestamp) -> &mut Self {
        self.cluster.now = now;
        self.engine.set_time(now);
        self
    }

    /// Gives the result of `task` for `input`: now if it is being read, and whenever it comes to be.
    pub fn answer<I, O>(&mut self, task: &Task<I, O>, input: &I, result: Result<O, &str>) -> &mut Self
    where
        I: Clone + std::hash::Hash + Send + Sync + 'static,
        O: Clone + PartialEq + Send + Sync + 'static,
    {
        let id = task.call_id(input);
        self.answers.insert(id, task.judge(input, result.map_err(str::to_owned)));
        self.deliver_answer(id);
        self
    }

    /// Gives the result of the task called `name` for every input that has no [`answer`](Self::answer), such
    /// as one that holds a [`SecretValue`](crate::SecretValue). It stands for the service outside, so it
    /// outlasts a restart. `O` must be the task's output, and [`Task::until`] is not applied to it.
    pub fn answer_all<O: Send + Sync + 'static>(&mut self, name: &str, result: Result<O, &str>) -> &mut Self {
        let result = result.map(|value| Arc::new(value) as Answer).map_err(|why| task::failure(name, why));
        self.blanket_answers.insert(name.to_owned(), result);
        let calls = self.calls.values().filter(|call| call.name == name);
        for id in calls.map(|call| call.id).collect::<Vec<_>>() {
            self.deliver_answer(id);
        }
        self
    }

    fn deliver_answer(&mut self, id: Digest) {
        let Some(call) = self.calls.get(&id).filter(|_| !self.faults.are_tasks_stalled) else { return };
        if let Some(result) = self.answers.get(&id).or_else(|| self.blanket_answers.get(call.name)) {
            // An earlier answer must not overtake this one.
            self.responses.retain(|other| !matches!(other, Input::Answered(other, _) if other.id == id));
            self.responses.push_back(Input::Answered(Arc::clone(call), result.clone()));
        }
    }

    /// Runs the operator until it has nothing more to do.
    pub fn settle(&mut self) -> Result<&mut Self, PlanError> {
        let mut writes: HashMap<Id, usize> = HashMap::default();
        let (mut counted, mut timers_fired_at) = (self.log.len(), None);
        loop {
            while self.step(0) {
                for (_, id) in &self.log[std::mem::replace(&mut counted, self.log.len())..] {
                    if *writes.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1) >= WRITE_LIMIT {
                        return Err(PlanError::Unsettled(id.clone()));
                    }
                }
            }
            // Retries that changed nothing would change nothing the next time either.
            if timers_fired_at.replace(self.cluster.version()) == Some(self.cluster.version()) {
                return Ok(self);
            }
            self.end_backoffs();
        }
    }

    /// Lets every retry that is waiting come due, for the next steps to take. `settle` does so by itself.
    pub fn end_backoffs(&mut self) -> &mut Self {
        self.responses.extend(self.timers.drain(..).map(Input::Timer));
        self
    }

    /// Lets one thing happen: a watch delivers an event, a request takes effect, or a response arrives.
    /// `choice` picks among those that are possible, so that a seeded test can explore races; 0 is a cluster
    /// without lag. Returns false if nothing was possible.
    pub fn step(&mut self, choice: usize) -> bool {
        self.run_engine();
        let flowing = self.watches.values().filter(|(watch, _)| !self.faults.is_stalled(&watch.api.kind));
        let ready: Vec<WatchId> =
            flowing.filter(|(_, events)| !events.is_empty()).map(|(watch, _)| watch.id).collect();
        let possible = ready.len() + self.responses.len() + self.requests.len();
        let Some(choice) = choice.checked_rem(possible) else { return false };
        if let Some((watch, events)) = ready.get(choice).and_then(|id| self.watches.get_mut(id)) {
            let event = events.pop_front().expect("it was ready");
            self.engine.handle(Input::Watch(Arc::clone(watch), event));
        } else if let Some(response) = self.responses.remove(choice - ready.len()) {
            self.engine.handle(response);
        } else if let Some(request) = self.requests.remove(choice - ready.len() - self.responses.len()) {
            self.serve(request);
        }
        true
    }

    /// Replaces the operator with a fresh one that remembers nothing. Requests in flight and the answers
    /// to tasks are lost.
    pub fn restart(&mut self) -> &mut Self {
        self.engine = start(&self.operator, self.cluster.now);
        self.calls.clear();
        self.answers.clear();
        self.watches.clear();
        self.requests.clear();
        self.responses.clear();
        self.timers.clear();
        self
    }

    /// An object as it is stored, **Secret values included**.
    pub fn object(&self, id: &Id) -> Option<&Value> {
        self.cluster.get(id)
    }

    /// The ids of all stored objects, in order.
    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.cluster.ids()
    }

    /// What the reconciler last found about a resource.
    pub fn report(&self, id: &Id) -> Option<&Report> {
        self.engine.report(id)
    }

    /// The writes since the last call, in order, each like `create ConfigMap shop/web`. The verbs are `create`,
    /// `update`, `delete`, `spec`, `status` and `finalizers`.
    pub fn take_writes(&mut self) -> Vec<String> {
        let new = &self.log[std::mem::replace(&mut self.log_taken, self.log.len())..];
        new.iter().map(|(op, id)| format!("{} {id}", op.verb())).collect()
    }

    /// The engine's counts since it last started.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }

    fn run_engine(&mut self) {
        while self.engine.step() {}
        for effect in self.engine.take_effects() {
            match effect {
                Effect::StartWatch(watch) => self.list(watch),
                Effect::StopWatch(id) => drop(self.watches.remove(&id)),
                Effect::After(_, timer) => self.timers.push(timer),
                Effect::StartCall(call) => {
                    let id = call.id;
                    self.calls.insert(id, call);
                    self.deliver_answer(id);
                }
                Effect::StopCall(id) => drop(self.calls.remove(&id)),
                Effect::Publish(_) | Effect::Recall(_) | Effect::StopDiscovery(_) => {}
                request => self.requests.push_back(request),
            }
        }
    }

    fn list(&mut self, watch: Arc<Watch>) {
        self.cluster.serve(&watch.api);
        let event = match self.faults.refusal(&watch.api.kind, "list") {
            Ok(()) => {
                let objects = self.cluster.list(&watch.api.kind, watch.namespace.as_deref());
                WatchEvent::Listed(objects.collect(), self.cluster.version().to_string())
            }
            Err(cause) => WatchEvent::Failed(cause),
        };
        self.watches.insert(watch.id, (watch, VecDeque::from([event])));
    }

    fn serve(&mut self, request: Effect) {
        let response = match request {
            Effect::Discover(kind) => Input::Discovered(kind.clone(), Ok(self.cluster.discover(&kind))),
            Effect::Fetch(api, subject) => {
                let fetched = self.faults.refusal(&api.kind, "get").map(|()| self.cluster.fetch(&subject));
                Input::Fetched(subject, fetched)
            }
            Effect::Write(key, _, writes) => {
                let write = |write: Write| {
                    self.faults.refusal(write.id.kind(), "write").map_err(Failure::Refused)?;
                    self.log.push((write.op, write.id.clone()));
                    let written = self.cluster.write(write)?;
                    self.faults.lose_response().map_err(Failure::Refused).map(|()| written)
                };
                Input::Written(key, writes.into_iter().map(write).collect())
            }
            _ => return,
        };
        self.responses.push_back(response);
        self.broadcast();
    }

    /// Queues the cluster's changes on the watches that cover them.
    fn broadcast(&mut self) -> &mut Self {
        for (object, is_deleted) in self.cluster.take_changes() {
            let id = object.id();
            let covers = |watch: &Watch| {
                watch.api.kind == *id.kind()
                    && watch.namespace.as_deref().is_none_or(|namespace| id.namespace() == Some(namespace))
                    && !self.faults.is_refused(id.kind())
            };
            for (_, events) in self.watches.values_mut().filter(|(watch, _)| covers(watch)) {
                let object = Arc::clone(&object);
                events.push_back(if is_deleted {
                    WatchEvent::Deleted(object)
                } else {
                    WatchEvent::Changed(object)
                });
            }
        }
        self
    }
}
