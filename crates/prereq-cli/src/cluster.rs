//! Reaches a cluster as kubectl would.

mod kubeconfig;

use std::{path::PathBuf, time::Instant};

use anyhow::{Context, anyhow};
use kube::{Client, client::AuthError};
use prereq::Snapshot;
use prereq_core::Catalog;
use tokio::runtime::{Builder, Runtime};

/// Which cluster, which namespace, and as whom.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ClusterFlags {
    /// The namespace: by default the context's on a cluster, and `default` without one
    #[arg(short, long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,
    /// The kubeconfig file, in place of those of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context, in place of the current one
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// A user or service account to impersonate
    #[arg(long = "as", value_name = "USER")]
    pub user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long = "as-group", value_name = "GROUP", requires = "user")]
    pub groups: Vec<String>,
}

impl ClusterFlags {
    /// The namespace when no cluster is asked, whatever the kubeconfig says.
    pub fn offline_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    /// Reads the kubeconfig and runs its credential plugin. Nothing is dialled yet.
    pub fn connect(&self) -> anyhow::Result<Connection> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let mut config =
            runtime.block_on(kubeconfig::load(self.kubeconfig.as_deref(), self.context.clone()))?;
        if let Some(user) = &self.user {
            config.auth_info.impersonate = Some(user.clone());
            config.auth_info.impersonate_groups = Some(self.groups.clone());
            config.auth_info.impersonate_uid = None;
        }
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let address = format!("{}{port}", url.host().unwrap_or_default());
        let client = runtime.block_on(async { prereq::connect(config) }).map_err(without_credentials);
        let client =
            client.with_context(|| format!("cannot set up a client for the cluster at {address}"))?;
        Ok(Connection { namespace, client, runtime, address })
    }
}

/// kube quotes what a credential plugin printed, which may be a token.
fn without_credentials(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Auth(AuthError::AuthExecRun { out, .. }) => {
            let said = String::from_utf8_lossy(&out.stderr);
            anyhow!("the credential plugin failed ({}) {}", out.status, said.trim())
        }
        kube::Error::Auth(AuthError::AuthExecParse(_)) => {
            anyhow!("the credential plugin printed no ExecCredential")
        }
        other => anyhow!("{other}"),
    }
}

/// A client for one cluster.
pub struct Connection {
    /// The namespace of `-n`, or else of the context.
    pub namespace: String,
    /// The client. It belongs to [`runtime`](Self::runtime).
    pub client: Client,
    /// A runtime on the calling thread.
    pub runtime: Runtime,
    address: String,
}

impl Connection {
    /// Starts reading the cluster, whose objects are judged by `catalog`. It fails if the cluster cannot be reached.
    pub fn open(&self, catalog: Catalog) -> anyhow::Result<Cluster<'_>> {
        let snapshot = (self.runtime.block_on(Snapshot::open(self.client.clone(), catalog)))
            .map_err(|cause| anyhow!("cannot read the cluster at {}: {cause}", self.address))?;
        Ok(Cluster { runtime: &self.runtime, snapshot })
    }
}

/// A cluster that is being read.
pub struct Cluster<'a> {
    runtime: &'a Runtime,
    snapshot: Snapshot,
}

impl Cluster<'_> {
    /// Runs `question` until all that it reads is loaded: see [`Snapshot::settle`].
    pub fn settle<T>(&mut self, question: impl FnMut(&Snapshot) -> T) -> T {
        self.runtime.block_on(self.snapshot.settle(question))
    }

    /// The same, unless `deadline` passes first.
    pub fn settle_before<T>(&mut self, deadline: Instant, question: impl FnMut(&Snapshot) -> T) -> Option<T> {
        self.runtime.block_on(async {
            tokio::time::timeout_at(deadline.into(), self.snapshot.settle(question)).await.ok()
        })
    }

    /// What has been read so far.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }
}
