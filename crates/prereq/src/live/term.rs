//! The fence around writes: one unbroken time of leading a shard.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant, SystemTime},
};

/// For each shard, its term if this replica leads it.
pub(super) type Terms = Vec<Option<Arc<Term>>>;

/// A write holds the term in which it was decided, so a later term cannot let it through. Once a term is over
/// it stays over, and when nobody holds it any more, nothing of it is under way.
pub(super) struct Term(Mutex<End>);

#[derive(Clone, Copy)]
enum End {
    Never,
    At(Deadline),
    Over,
}

/// By both clocks, since the monotonic one stands still while a machine is suspended.
#[derive(Clone, Copy)]
pub(super) struct Deadline(Instant, SystemTime);

impl Deadline {
    pub(super) fn after(duration: Duration) -> Self {
        Self(Instant::now() + duration, SystemTime::now() + duration)
    }

    pub(super) fn has_passed(self) -> bool {
        Instant::now() >= self.0 || SystemTime::now() >= self.1
    }
}

impl Term {
    pub(super) fn endless() -> Arc<Self> {
        Arc::new(Self(Mutex::new(End::Never)))
    }

    pub(super) fn until(deadline: Deadline) -> Arc<Self> {
        Arc::new(Self(Mutex::new(End::At(deadline))))
    }

    fn end(&self) -> MutexGuard<'_, End> {
        let mut end = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(*end, End::At(deadline) if deadline.has_passed()) {
            *end = End::Over;
        }
        end
    }

    pub(super) fn is_open(&self) -> bool {
        !matches!(*self.end(), End::Over)
    }

    pub(super) fn extend(&self, deadline: Deadline) {
        if let End::At(old) = &mut *self.end() {
            *old = deadline;
        }
    }

    pub(super) fn close(&self) {
        *self.end() = End::Over;
    }

    /// Runs `request` if the term is open, and drops it when the term runs out. The check comes before each
    /// poll, since a request may still be connecting when the process is paused.
    ///
    /// A request that has begun goes on after [`close`](Self::close), while the Lease is still ours.
    pub(super) async fn fence<T>(&self, request: impl Future<Output = T>) -> Option<T> {
        let mut last = match *self.end() {
            End::Over => return None,
            end => end,
        };
        let mut request = std::pin::pin!(request);
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        std::future::poll_fn(|cx| {
            if let end @ End::At(_) = *self.end() {
                last = end;
            }
            if let End::At(deadline) = last {
                timer.as_mut().reset(deadline.0.into());
                if deadline.has_passed() || timer.as_mut().poll(cx).is_ready() {
                    return std::task::Poll::Ready(None);
                }
            }
            request.as_mut().poll(cx).map(Some)
        })
        .await
    }
}
