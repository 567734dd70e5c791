//! The command line of an operator binary: `run`, `plan` and `crds`.
//!
//! ```no_run
//! # fn operator() -> prereq::Operator { prereq::Operator::new("example") }
//! fn main() -> std::process::ExitCode {
//!     prereq::cli::main(operator(), Vec::new)
//! }
//! ```

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Args, Parser};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{Operator, Plan, connect};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[derive(Parser)]
#[command(about = "A Kubernetes operator", long_about = None)]
enum Command {
    /// Run in the cluster of the kubeconfig, or in the one that this Pod is in
    Run(Run),
    /// Show what would be written for some manifests, and who is held and why; needs no cluster
    Plan {
        /// Files, directories, or - for standard input
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Read directories recursively
        #[arg(short = 'R', long)]
        recursive: bool,
        /// The namespace of manifests that name none
        #[arg(short, long, default_value = "default")]
        namespace: String,
    },
    /// Print the CRDs, for `kubectl apply -f -`
    Crds,
}

#[derive(Args)]
struct Run {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long)]
    context: Option<String>,
    /// Work in these namespaces only [default: all]
    #[arg(short, long = "namespace", value_name = "NAMESPACE", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// How many resources may have a write in flight at once [default: 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<usize>,
    /// Publish no Events
    #[arg(long)]
    no_events: bool,
    /// What to log, such as `warn` or `info,prereq=debug`
    #[arg(long, value_name = "FILTER", default_value = "info")]
    log: Targets,
}

/// Runs the command that the process was given. The exit code is 0, or 2 if it could not run.
pub fn main(operator: Operator, crds: impl FnOnce() -> Vec<CustomResourceDefinition>) -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(flags) => run(operator, &flags),
        Command::Plan { paths, recursive, namespace } => plan(operator, &paths, recursive, &namespace),
        Command::Crds => {
            crds().iter().try_for_each(|crd| print(format_args!("---\n{}", serde_saphyr::to_string(crd)?)))
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {}", crate::plan::Line(error));
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn print(text: impl std::fmt::Display) -> Outcome {
    match io::stdout().lock().write_all(text.to_string().as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn plan(operator: Operator, paths: &[PathBuf], recursive: bool, namespace: &str) -> Outcome {
    let mut plan = Plan::new(operator).in_namespace(namespace);
    if plan.apply_paths(paths, recursive)?.ids().next().is_none() {
        return Err("the input holds no objects".into());
    }
    print(plan.settle()?)
}

fn run(mut operator: Operator, flags: &Run) -> Outcome {
    let logs = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    tracing_subscriber::registry().with(logs).with(flags.log.clone()).try_init()?;
    if !flags.namespaces.is_empty() {
        operator = operator.namespaces(&flags.namespaces);
    }
    if let Some(resources) = flags.concurrency {
        operator = operator.concurrency(resources);
    }
    operator.events &= !flags.no_events;

    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let terminated = terminated()?;
        let config = config(flags).await?;
        tracing::info!(server = %config.cluster_url, "starting");
        let running = operator.start(connect(config)?);
        tokio::select! {
            () = terminated => tracing::info!("stopping"),
            // It ends only by passing on a panic of the engine, and then the process should be restarted.
            _ = running.wait_for(|_| false) => {}
        }
        running.shutdown().await;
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

#[cfg(unix)]
fn terminated() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn terminated() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
