//! The `run` command.

use std::{io, path::PathBuf, time::Duration};

use clap::Args;
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::{Endpoints, Logs, Outcome};
use crate::{Election, Operator, connect};

/// The flags that also decide which rights the operator needs.
#[derive(Args)]
pub(super) struct Reach {
    /// Work in these namespaces only [default: all]
    #[arg(short, long = "namespace", value_name = "NAMESPACE", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// Publish no Events
    #[arg(long)]
    no_events: bool,
    /// Elect a leader on a Lease, so that several replicas can run
    #[arg(long)]
    leader_elect: bool,
    /// Split the namespaces among the replicas, with this many Leases; implies --leader-elect
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    shards: Option<u8>,
    /// Where the Leases are [default: the operator's own namespace]
    #[arg(long, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
    /// How long a crashed replica keeps its Leases
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u64).range(1..=3600))]
    lease_duration: u64,
}

impl Reach {
    pub(super) fn apply(&self, mut operator: Operator, own_namespace: &str) -> Operator {
        if !self.namespaces.is_empty() {
            operator = operator.namespaces(&self.namespaces);
        }
        operator.events &= !self.no_events;
        if !self.leader_elect && self.shards.is_none() {
            return operator;
        }
        let election = Election::new(self.lease_namespace.as_deref().unwrap_or(own_namespace))
            .shards(self.shards.unwrap_or(1).into())
            .lease_duration(Duration::from_secs(self.lease_duration));
        operator.leader_election(election)
    }
}

#[derive(Args)]
#[group(skip)]
pub(super) struct Run {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long)]
    context: Option<String>,
    #[command(flatten)]
    reach: Reach,
    /// How many resources may have a write in flight at once [default: 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<usize>,
    #[command(flatten)]
    endpoints: Endpoints,
    #[command(flatten)]
    logs: Logs,
}

pub(super) fn run(mut operator: Operator, flags: &Run) -> Outcome {
    flags.logs.start()?;
    if let Some(resources) = flags.concurrency {
        operator = operator.concurrency(resources);
    }
    operator = flags.endpoints.apply(operator, Operator::webhook)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let terminated = terminated()?;
        let config = config(flags).await?;
        tracing::info!(server = %config.cluster_url, "starting");
        let running = flags.reach.apply(operator, &config.default_namespace).start(connect(config)?);
        running.run_until(terminated).await;
        Ok(())
    })
}

async fn config(flags: &Run) -> Result<Config, Box<dyn std::error::Error>> {
    let options = KubeConfigOptions { context: flags.context.clone(), ..KubeConfigOptions::default() };
    Ok(match (&flags.kubeconfig, &flags.context) {
        (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
        (None, Some(_)) => Config::from_kubeconfig(&options).await?,
        (None, None) => Config::infer().await?,
    })
}

/// Ends on SIGTERM or Ctrl-C. Call it inside a Tokio runtime.
#[cfg(unix)]
pub fn terminated() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Ends on Ctrl-C. Call it inside a Tokio runtime.
#[cfg(windows)]
pub fn terminated() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
