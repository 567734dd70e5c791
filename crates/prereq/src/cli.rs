//! The command line of an operator binary: `run`, `plan`, `crds` and `rbac`.
//!
//! ```no_run
//! # fn operator() -> prereq::Operator { prereq::Operator::new("example") }
//! fn main() -> std::process::ExitCode {
//!     prereq::cli::main(|()| operator(), Vec::new)
//! }
//! ```

mod endpoints;
mod logs;
mod run;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Args, Parser};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use self::run::{Reach, Run};
pub use self::{endpoints::Endpoints, logs::Logs, run::terminated};
use crate::{Operator, Plan, line::Line};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[derive(Parser)]
#[command(about = "A Kubernetes operator", long_about = None)]
enum Command<A: Args> {
    /// Run in the cluster of the kubeconfig, or in the one that this Pod is in
    #[command(long_about = None)]
    Run {
        #[command(flatten)]
        own: A,
        #[command(flatten)]
        flags: Box<Run>,
    },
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
        #[command(flatten)]
        own: A,
    },
    /// Print the CRDs, for `kubectl apply -f -`
    Crds,
    /// Print the least roles that `run` needs with the same flags, and their bindings
    Rbac {
        /// The ServiceAccount to bind them to [default: the operator's name, in `default`]
        #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account)]
        service_account: Option<(String, String)>,
        #[command(flatten)]
        own: A,
        #[command(flatten)]
        reach: Reach,
    },
}

fn account(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('/').filter(|(namespace, name)| !namespace.is_empty() && !name.is_empty());
    parts.map(|(namespace, name)| (namespace.to_owned(), name.to_owned())).ok_or("expected NAMESPACE/NAME")
}

/// Runs the command that the process was given. The exit code is 0, or 2 if it could not run.
///
/// `operator` gets the operator's own flags, which are any `clap::Args`, or `()` for none.
pub fn main<A: Args>(
    operator: impl FnOnce(A) -> Operator,
    crds: impl FnOnce() -> Vec<CustomResourceDefinition>,
) -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run { own, flags } => run::run(operator(own), &flags),
        Command::Plan { paths, recursive, namespace, own } => {
            plan(operator(own), &paths, recursive, &namespace)
        }
        Command::Crds => print_documents(&crds()),
        Command::Rbac { service_account, own, reach } => {
            let operator = operator(own);
            let (namespace, name) =
                service_account.unwrap_or_else(|| ("default".to_owned(), operator.name.to_string()));
            print_documents(&reach.apply(operator, &namespace).rbac(&namespace, &name))
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {}", Line(error));
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn print_documents(documents: &[impl serde::Serialize]) -> Outcome {
    documents
        .iter()
        .try_for_each(|document| print(format_args!("---\n{}", serde_saphyr::to_string(document)?)))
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
