//! `prereq serve`: admission warnings, Events and gauges for every kind in the catalog.

mod holds;
mod kinds;
mod rights;
mod visible;
mod warnings;

use std::{io::Write, path::PathBuf, sync::Arc, time::Duration};

use prereq::{
    Election, Operator, Reconciler,
    cli::{Endpoints, Logs, terminated},
};

use self::{kinds::Kinds, rights::Authorizer, warnings::Adviser};
use crate::{
    Exit, cluster::ClusterFlags, flags::RuleFlags, input::Config, rollout::parse_duration, terminal,
};

/// The source of its Events, and the name of its Lease.
const NAME: &str = "prereq";

/// Run in a cluster: warn those who apply, and publish Events and metrics about what is held
///
/// It watches every kind in the catalog that the cluster serves. It denies nothing, and writes nothing but Events and
/// its Lease. A warning tells only what the requester may read.
#[derive(Debug, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "independent flags")]
pub struct Args {
    #[command(flatten)]
    endpoints: Endpoints,
    /// How long a resource is held before it gets a Warning Event, such as 90s or 5m
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_duration)]
    grace: Duration,
    /// Publish no Events
    #[arg(long)]
    no_events: bool,
    /// Do not watch Secrets; references to them are then unknown
    #[arg(long)]
    no_secrets: bool,
    /// Elect the replica that publishes, on a Lease in the context's or the Pod's namespace
    #[arg(long)]
    leader_elect: bool,
    /// Print the RBAC rules and webhook rules that these flags call for, as JSON, and exit
    #[arg(long)]
    print_access: bool,
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context, in place of the current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    logs: Logs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let catalog = args.rules.catalog(&Config::default())?;
    let kinds = Arc::new(Kinds::of(&catalog, !args.no_secrets));
    let mut operator = Operator::new(NAME).events(!args.no_events).catalog(catalog);
    for kind in kinds.watched() {
        let kinds = Arc::clone(&kinds);
        operator = operator.reconciler(Reconciler::monitor(kind.clone(), args.grace, move |cx, object| {
            holds::diagnose(&cx.view(), &kinds, object)
        }));
    }
    if args.print_access {
        let mut out = terminal::stdout();
        writeln!(out, "{:#}", kinds.access(operator.rules()))?;
        out.flush()?;
        return Ok(Exit::Fine);
    }

    args.logs.start()?;
    let (kubeconfig, context) = (args.kubeconfig.clone(), args.context.clone());
    let connection = ClusterFlags { kubeconfig, context, ..ClusterFlags::default() }.connect()?;
    if args.leader_elect {
        operator = operator.leader_election(Election::new(&connection.namespace));
    }
    let operator = args.endpoints.apply(operator, |operator, webhook| {
        let adviser =
            Arc::new(Adviser { kinds, authorizer: Arc::new(Authorizer::new(connection.client.clone())) });
        operator
            .webhook_with(webhook, move |review, inspector| Arc::clone(&adviser).answer(review, inspector))
    })?;
    connection.runtime.block_on(async {
        let terminated = terminated()?;
        operator.start(connection.client.clone()).run_until(terminated).await;
        Ok(Exit::Fine)
    })
}
