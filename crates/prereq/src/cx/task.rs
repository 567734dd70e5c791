//! Reads of tasks.

use std::hash::Hash;

use super::Cx;
use crate::{Read, Task, engine::Results};

impl Cx<'_> {
    /// The latest result of `task` for `input`. It is unknown until the first one, so that what depends on it
    /// stays as stored, status included. A failure is unmet, and is retried.
    pub fn task<I, O>(&self, task: &Task<I, O>, input: I) -> Read<O>
    where
        I: Clone + Hash + Send + Sync + 'static,
        O: Clone + PartialEq + Send + Sync + 'static,
    {
        self.call(task, input, |results| results.failure.is_none())
    }

    /// The same, except that once the call has succeeded a later failure gives the last good value. That value
    /// is in memory only: what must survive a restart belongs in an output.
    pub fn last_good<I, O>(&self, task: &Task<I, O>, input: I) -> Read<O>
    where
        I: Clone + Hash + Send + Sync + 'static,
        O: Clone + PartialEq + Send + Sync + 'static,
    {
        self.call(task, input, |_| true)
    }

    fn call<I, O>(&self, task: &Task<I, O>, input: I, is_good_enough: fn(&Results) -> bool) -> Read<O>
    where
        I: Clone + Hash + Send + Sync + 'static,
        O: Clone + PartialEq + Send + Sync + 'static,
    {
        // A call has effects, so a closed gate governs it as it does an output.
        let open = self.run.borrow().check_open();
        Read(open).and_then(|()| {
            let call = task.call(input);
            let results = self.world.calls.results(call.id);
            self.run.borrow_mut().calls.push(call);
            let good = results.filter(|results| is_good_enough(results)).and_then(Results::value::<O>);
            let failure = || results.and_then(|results| results.failure.clone());
            Read::from(good.ok_or_else(|| failure().unwrap_or_else(|| task.pending())))
        })
    }
}
