//! The calls of tasks: who reads each, and what it last gave.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use prereq_core::{Cause, Digest};

use super::{Effect, Engine, Key};
use crate::task::{Answer, Call};

#[derive(Default)]
pub(crate) struct Calls(HashMap<Digest, Started>);

struct Started {
    call: Arc<Call>,
    readers: BTreeSet<Key>,
    results: Results,
}

#[derive(Default)]
pub(crate) struct Results {
    last_good: Option<Answer>,
    /// Why the latest attempt failed, if it did.
    pub(crate) failure: Option<Cause>,
}

impl Results {
    pub(crate) fn value<O: Clone + 'static>(&self) -> Option<O> {
        self.last_good.as_ref()?.downcast_ref().cloned()
    }
}

impl Calls {
    pub(crate) fn results(&self, call: Digest) -> Option<&Results> {
        self.0.get(&call).map(|started| &started.results)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }
}

impl Engine {
    /// Makes `calls` the ones that a resource reads. A run that stopped short, because something was still
    /// loading, `keeps` the others too: they would lose their results, and be needed again in a moment.
    pub(super) fn replace_calls(&mut self, key: Key, calls: Vec<Call>, keeps: bool) {
        let resource = self.resources.get_mut(&key).expect("only a resource makes calls");
        let mut ids: Vec<Digest> = calls.iter().map(|call| call.id).collect();
        ids.extend(resource.calls.iter().filter(|_| keeps));
        ids.sort_unstable();
        ids.dedup();
        for call in calls {
            let started = self.calls.0.entry(call.id).or_insert_with(|| {
                let call = Arc::new(call);
                self.effects.push(Effect::StartCall(Arc::clone(&call)));
                Started { call, readers: BTreeSet::new(), results: Results::default() }
            });
            started.readers.insert(key);
        }
        for id in std::mem::replace(&mut resource.calls, ids.into()) {
            if resource.calls.binary_search(&id).is_err()
                && let Some(started) = self.calls.0.get_mut(&id)
                && started.readers.remove(&key)
                && started.readers.is_empty()
            {
                self.calls.0.remove(&id);
                self.effects.push(Effect::StopCall(id));
            }
        }
    }

    pub(super) fn on_answer(&mut self, call: &Arc<Call>, result: Result<Answer, Cause>) {
        // The answer may be from an earlier call with the same input, which was stopped.
        let started = self.calls.0.get_mut(&call.id).filter(|started| Arc::ptr_eq(&started.call, call));
        let Some(Started { results, readers, .. }) = started else { return };
        let is_news = match result {
            Ok(answer) => {
                let is_same = results.last_good.as_ref().is_some_and(|last| (call.is_same)(last, &answer));
                results.last_good = Some(answer);
                results.failure.take().is_some() || !is_same
            }
            Err(cause) => results.failure.replace(cause.clone()) != Some(cause),
        };
        if is_news {
            for key in readers.clone() {
                self.wake(key, call.name);
            }
        }
    }
}
