//! Calls to things outside the cluster.

use std::{any::Any, fmt, hash::Hash, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use prereq_core::{Cause, Code, Digest};
use tokio::sync::Semaphore;

type Function<I, O> = dyn Fn(I) -> BoxFuture<'static, Result<O, String>> + Send + Sync;
type Test<I, O> = dyn Fn(&I, &O) -> Result<(), String> + Send + Sync;
pub(crate) type Answer = Arc<dyn Any + Send + Sync>;

/// An async call that a reconciler reads with [`Cx::task`](crate::Cx::task).
///
/// There is one call for each input, shared by all resources that ask with it. It runs only on the leader and
/// only while some resource reads it. It can run twice, as after a restart, so it must be idempotent.
#[must_use]
pub struct Task<I, O> {
    name: &'static str,
    function: Arc<Function<I, O>>,
    test: Option<Arc<Test<I, O>>>,
    timing: Timing,
    permits: Arc<Semaphore>,
}

#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) timeout: Duration,
    pub(crate) refresh: Option<Duration>,
    first_retry: Duration,
    longest_retry: Duration,
}

impl Timing {
    /// How long to wait after this many failures in a row.
    pub(crate) fn retry(&self, failures: u32) -> Duration {
        let doubled = self.first_retry.saturating_mul(1 << failures.saturating_sub(1).min(20));
        doubled.min(self.longest_retry).min(self.refresh.unwrap_or(Duration::MAX))
    }
}

impl<I, O> Clone for Task<I, O> {
    fn clone(&self) -> Self {
        Self {
            function: Arc::clone(&self.function),
            test: self.test.clone(),
            permits: Arc::clone(&self.permits),
            ..*self
        }
    }
}

impl<I, O> Task<I, O>
where
    I: Clone + Hash + Send + Sync + 'static,
    O: Clone + PartialEq + Send + Sync + 'static,
{
    /// `name` tells this task from the operator's others, and opens the message of a failure, as in
    /// `registry login: status 503`. An error's text goes into status, with any URL taken out.
    pub fn new<F, E>(name: &'static str, call: impl Fn(I) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<O, E>> + Send + 'static,
        E: fmt::Display,
    {
        let function = move |input| call(input).map(|result| result.map_err(|why| why.to_string())).boxed();
        let timing = Timing {
            timeout: Duration::from_secs(30),
            refresh: None,
            first_retry: Duration::from_millis(500),
            longest_retry: Duration::from_mins(1),
        };
        Self { name, function: Arc::new(function), test: None, timing, permits: Arc::new(Semaphore::new(64)) }
    }

    /// Polls until the answer passes `test`, which otherwise gives a whole statement, such as `cluster c-1 is
    /// not active yet`. Such an answer is retried like a failure and is never the last good value, but its code
    /// is [`Unsatisfied`](Code::Unsatisfied): we were told no, which is not the same as being unable to ask.
    pub fn until(self, test: impl Fn(&I, &O) -> Result<(), String> + Send + Sync + 'static) -> Self {
        Self { test: Some(Arc::new(test)), ..self }
    }

    /// An attempt that takes longer than this has failed. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timing: Timing { timeout, ..self.timing }, ..self }
    }

    /// Repeats a call this long after it succeeded. Readers wake only if the result differs. The default is
    /// not to repeat.
    pub fn refresh(self, interval: Duration) -> Self {
        Self { timing: Timing { refresh: Some(interval), ..self.timing }, ..self }
    }

    /// The pause after a failure doubles from `first` to `longest`, and never exceeds the refresh interval.
    /// The default is from half a second to a minute.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { timing: Timing { first_retry: first, longest_retry: longest, ..self.timing }, ..self }
    }

    /// How many inputs may have an attempt under way at once. The default is 64.
    pub fn concurrency(self, attempts: usize) -> Self {
        Self { permits: Arc::new(Semaphore::new(attempts.clamp(1, Semaphore::MAX_PERMITS))), ..self }
    }

    pub(crate) fn call_id(&self, input: &I) -> Digest {
        Digest::of(&(self.name, std::any::TypeId::of::<O>(), input))
    }

    pub(crate) fn pending(&self) -> Cause {
        Cause::new(Code::Pending, format!("{}: no answer yet", self.name))
    }

    pub(crate) fn call(&self, input: I) -> Call {
        let (id, task) = (self.call_id(&input), self.clone());
        let attempt = move || {
            let (task, input) = (task.clone(), input.clone());
            async move { task.judge(&input, (task.function)(input.clone()).await) }.boxed()
        };
        Call {
            id,
            name: self.name,
            timing: self.timing,
            permits: Arc::clone(&self.permits),
            attempt: Box::new(attempt),
            is_same: |a, b| a.downcast_ref::<O>() == b.downcast_ref::<O>(),
        }
    }

    /// What one attempt comes to.
    pub(crate) fn judge(&self, input: &I, result: Result<O, String>) -> Result<Answer, Cause> {
        let value = result.map_err(|error| failure(self.name, &error))?;
        if let Some(test) = &self.test {
            test(input, &value).map_err(|statement| Cause::new(Code::Unsatisfied, statement))?;
        }
        Ok(Arc::new(value))
    }
}

/// A task with its input.
pub(crate) struct Call {
    pub(crate) id: Digest,
    pub(crate) name: &'static str,
    pub(crate) timing: Timing,
    pub(crate) permits: Arc<Semaphore>,
    attempt: Box<dyn Fn() -> BoxFuture<'static, Result<Answer, Cause>> + Send + Sync>,
    pub(crate) is_same: fn(&Answer, &Answer) -> bool,
}

impl Call {
    pub(crate) async fn attempt(&self) -> Result<Answer, Cause> {
        let attempt = AssertUnwindSafe((self.attempt)()).catch_unwind();
        match tokio::time::timeout(self.timing.timeout, attempt).await {
            Ok(Ok(result)) => result,
            // The message of a panic may quote anything that the task had in hand.
            Ok(Err(_)) => Err(failure(self.name, "panicked")),
            Err(_) => Err(failure(self.name, "timed out")),
        }
    }
}

/// The input is left out, since it may be a credential.
impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// URLs can hold tokens, and HTTP clients put them in their errors.
pub(crate) fn failure(name: &str, error: &str) -> Cause {
    let words = error.split_whitespace().map(|word| if word.contains("://") { "<url>" } else { word });
    Cause::new(Code::TaskFailed, format!("{name}: {}", words.collect::<Vec<_>>().join(" ")))
}
