//! The contestant written on kube's `Controller`. `bench/README.md` has the protocol that it speaks with the driver.

mod widgets;

use std::{
    future::ready,
    mem::replace,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use futures::StreamExt;
use tokio::task::spawn_blocking;

/// A `Controller` does not show its queue. It is taken to be empty when no reconcile has run for this long.
const QUIET: Duration = Duration::from_millis(2);

static BEGUN: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let config = kube::Config::from_kubeconfig(&kube::config::KubeConfigOptions::default()).await?;
    let (controller, context) = widgets::controller(config.try_into()?);
    let store = controller.store();
    let counted = |widget, context| async {
        BEGUN.fetch_add(1, Relaxed);
        let result = widgets::reconcile(widget, context).await;
        ENDED.fetch_add(1, Relaxed);
        result
    };
    tokio::spawn(controller.run(counted, widgets::retry, context).for_each(|_| ready(())));

    let mut answered = 0;
    while spawn_blocking(|| std::io::stdin().read_line(&mut String::new())).await?? > 0 {
        loop {
            let runs = ENDED.load(Relaxed);
            tokio::time::sleep(QUIET).await;
            if runs >= store.len().max(1) && BEGUN.load(Relaxed) == runs {
                println!("{}", runs - replace(&mut answered, runs));
                break;
            }
        }
    }
    Ok(())
}
