//! Values that are computed once, on whichever thread asks first.

use std::{
    hash::Hash,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use foldhash::HashMap;

/// A value for each key. Different keys are computed side by side.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    fn cell(&self, key: K) -> Arc<OnceLock<V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone()
    }

    /// `compute` must not use the thread pool: a waiting worker could take up a task that waits for it in turn.
    pub fn once(&self, key: K, compute: impl FnOnce() -> V) -> V {
        self.cell(key).get_or_init(compute).clone()
    }

    /// For a `compute` that may use the thread pool: threads that ask at the same moment each run it.
    pub fn racing(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let cell = self.cell(key);
        cell.get().cloned().unwrap_or_else(|| {
            let value = compute();
            cell.get_or_init(|| value).clone()
        })
    }
}
