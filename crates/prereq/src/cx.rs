//! What a reconciler is handed: gates and scopes here; reads, outputs and parts in the submodules.

mod object;
mod output;
mod own;
mod parts;
mod references;
mod run;
mod secret;
mod set;
mod task;
mod time;
mod view;

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
};

use prereq_core::{Cause, Code, Id, Object};

pub use self::{
    object::{Ref, valid_namespace},
    output::{Output, named},
    set::Set,
    view::Tracked,
};
pub(crate) use self::{
    output::scope_of,
    run::{Gate, Run},
};
use crate::{
    Condition, Needs, Operator, READY, Read, Reconciler,
    engine::{Cache, Calls, Fetches, Parts, Resource},
    read::any_unknown,
};

/// What a reconciler returns.
pub type Result<T = (), E = Held> = std::result::Result<T, E>;

/// Why a scope ended early: a gate closed, or the reconciler met an error of its own.
///
/// An error converts into it with `?`. That keeps the scope's outputs and makes the summary unknown.
#[derive(Debug)]
pub struct Held(Option<Box<Cause>>);

impl<E: std::error::Error> From<E> for Held {
    fn from(error: E) -> Self {
        Self::because(Cause::new(Code::ReconcilerFailed, error.to_string()))
    }
}

impl Held {
    pub(crate) fn because(cause: Cause) -> Self {
        Self(Some(Box::new(cause)))
    }
}

/// The engine's state as one run sees it. Nothing changes it while the run lasts.
#[derive(Clone, Copy)]
pub(crate) struct World<'a> {
    pub(crate) operator: &'a Operator,
    pub(crate) cache: &'a Cache,
    pub(crate) fetches: &'a Fetches,
    pub(crate) parts: &'a Parts,
    pub(crate) calls: &'a Calls,
    pub(crate) now: jiff::Timestamp,
    pub(crate) resource: &'a Resource,
}

/// A reconciler's access to the cluster. Every read is tracked, and nothing is written until it returns.
pub struct Cx<'a> {
    world: World<'a>,
    run: RefCell<Run>,
}

impl<'a> Cx<'a> {
    /// Runs `body` as the outermost scope, and returns all that it read and declared.
    pub(crate) fn record(world: World<'a>, body: impl FnOnce(&Self) -> Result) -> Run {
        let cx = Self { world, run: RefCell::new(Run::new()) };
        let outcome = catch_unwind(AssertUnwindSafe(|| drop(cx.finish_scope(body(&cx)))));
        let mut run = cx.run.into_inner();
        if let Err(panic) = outcome {
            run.void(panicked(&*panic));
        } else if let Some(mistake) = run.mistake.take() {
            run.void(Cause::new(Code::ReconcilerFailed, mistake));
        }
        run
    }

    /// The resource being reconciled.
    pub fn id(&self) -> &'a Id {
        self.owner().id()
    }

    /// A gate: gives the values of `needs` if all are met, and reports them under `condition` either way.
    ///
    /// While it is closed, the outputs declared after it in this scope are **kept**: neither written nor
    /// pruned. A part's entries are left out instead, unless a need is unknown.
    pub fn require<N: Needs>(&self, condition: Condition, needs: N) -> Result<N::Value> {
        self.gate(condition, needs.read(), Gate::Kept)
    }

    /// A gate like [`require`](Self::require), but the outputs behind it are **withdrawn** while it is closed.
    /// If any need is unknown, they are kept.
    pub fn require_or_withdraw<N: Needs>(&self, condition: Condition, needs: N) -> Result<N::Value> {
        self.gate(condition, needs.read(), Gate::Withdrawn)
    }

    /// Gives `None` if `needs` are unmet. If they are unknown or invalid, it is a closed gate that keeps.
    pub fn optional<N: Needs>(&self, needs: N) -> Result<Option<N::Value>> {
        self.gate(READY, needs.read().optional(), Gate::Kept)
    }

    /// Reports `needs` under `condition` without holding anything back.
    pub fn report(&self, condition: Condition, needs: impl Needs) {
        self.find(condition, needs.read().0.err().unwrap_or_default());
    }

    /// Why `needs` are not met, for a reconciler that words or counts causes itself; nothing if they are met.
    /// Unknown causes are among them. This neither gates nor reports, but no status is written while one of
    /// the needs is still loading.
    pub fn causes(&self, needs: impl Needs) -> Vec<Cause> {
        let causes = needs.read().0.err().unwrap_or_default();
        self.run.borrow_mut().saw(&causes);
        causes
    }

    /// Adds words to the message of `condition`, in front of its causes and in place of `OK`.
    pub fn note(&self, condition: Condition, note: impl Into<String>) {
        self.find(condition, Vec::new());
        self.run.borrow_mut().finding(condition.name).notes.push(note.into());
    }

    /// Runs `body` in a scope of its own: a gate in it governs only the outputs declared in it.
    ///
    /// `name` is stored on those outputs, so that a restarted operator knows which gate keeps them. Renaming
    /// a scope while its gate is closed therefore prunes them.
    pub fn scope<T>(&self, name: &str, body: impl FnOnce() -> Result<T>) -> Scoped<T> {
        let outer = self.run.borrow_mut().enter(name);
        let read = self.finish_scope(body());
        self.run.borrow_mut().leave(outer);
        Scoped(read)
    }

    /// Runs `body` in a scope of its own, and gives the causes that held it, be it by a panic.
    pub(crate) fn attempt(&self, body: impl FnOnce() -> Result) -> Vec<Cause> {
        let guarded = || {
            catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(Held::because(panicked(&*panic))))
        };
        let causes = self.scope("", guarded).0.0.err().unwrap_or_default();
        let mistake = self.run.borrow_mut().mistake.take();
        mistake.map_or(causes, |mistake| vec![Cause::new(Code::ReconcilerFailed, mistake)])
    }

    /// Makes `read` what the run comes to, for an observer or a monitor.
    pub(crate) fn answer<T: 'static>(&self, read: Read<T>) -> Result {
        let value = self.require(READY, read)?;
        self.run.borrow_mut().answer = Some(Box::new(value));
        Ok(())
    }

    fn finish_scope<T>(&self, result: Result<T>) -> Read<T> {
        if let Err(Held(Some(cause))) = &result {
            drop(self.gate(READY, Read::<()>::held((**cause).clone()), Gate::Kept));
        }
        let causes = self.run.borrow().scope().causes.clone();
        match result {
            Ok(value) => Read::unless(causes).map(|()| value),
            Err(_) if causes.is_empty() => {
                self.mistake("a scope returned the result of another scope's gate".to_owned());
                Read::held(Cause::new(Code::ReconcilerFailed, "the scope failed"))
            }
            Err(_) => Read(Err(causes)),
        }
    }

    fn gate<T>(&self, condition: Condition, read: Read<T>, on_loss: Gate) -> Result<T> {
        let causes = match read.0 {
            Ok(value) => {
                self.find(condition, Vec::new());
                return Ok(value);
            }
            Err(causes) => causes,
        };
        let gate = if any_unknown(&causes) { Gate::Kept } else { on_loss };
        self.run.borrow_mut().close(gate, condition.name, &causes);
        self.find(condition, causes);
        Err(Held(None))
    }

    fn find(&self, condition: Condition, causes: Vec<Cause>) {
        if !self.reconciler().owns_condition(condition.name) {
            self.mistake(format!("condition {} is not declared in Reconciler::conditions", condition.name));
        }
        let mut run = self.run.borrow_mut();
        if condition.is_ordered {
            run.finding(condition.name).notes.extend(causes.iter().map(Cause::to_string));
        }
        run.find(condition.name, causes);
    }

    /// Records a misuse of the library. The run then counts as failed, like one that panicked.
    fn mistake(&self, message: String) {
        self.run.borrow_mut().mistake.get_or_insert(message);
    }

    fn owner(&self) -> &'a Object {
        &self.world.resource.object
    }

    fn reconciler(&self) -> &'a Reconciler {
        &self.world.operator.reconcilers[self.world.resource.reconciler]
    }
}

/// The outcome of [`Cx::scope`]. It may be ignored; as a need, it gives the scope's value, or the causes that
/// closed its gate.
#[derive(Debug)]
pub struct Scoped<T>(Read<T>);

impl<T> Needs for Scoped<T> {
    type Value = T;

    fn read(self) -> Read<T> {
        self.0
    }
}

pub(crate) fn panicked(panic: &(dyn std::any::Any + Send)) -> Cause {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Cause::new(Code::ReconcilerFailed, format!("the reconciler panicked: {}", text.unwrap_or("no message")))
}
