//! Attempts, retries and refreshes one call of a task.

use std::sync::Arc;

use prereq_core::Code;
use tokio::sync::{mpsc, watch};

use super::{jittered, term::Terms};
use crate::{engine::Input, task::Call};

pub(super) async fn run(call: Arc<Call>, mut terms: watch::Receiver<Terms>, inputs: mpsc::Sender<Input>) {
    let mut failures = 0;
    loop {
        let permit = call.permits.acquire().await;
        // The engine stops a deposed leader's calls, but after a pause this timer may be the first to fire.
        let is_leading = |terms: &Terms| terms.iter().flatten().any(|term| term.is_open());
        if terms.wait_for(is_leading).await.is_err() {
            return;
        }
        let result = call.attempt().await;
        drop(permit);
        let pause = match &result {
            Ok(_) => {
                failures = 0;
                call.timing.refresh
            }
            Err(cause) => {
                failures += 1;
                if cause.code == Code::TaskFailed {
                    tracing::warn!(%cause, failures, "a task failed");
                }
                Some(call.timing.retry(failures))
            }
        };
        drop(inputs.send(Input::Answered(Arc::clone(&call), result)).await);
        let Some(pause) = pause else { return };
        tokio::time::sleep(jittered(pause)).await;
    }
}
