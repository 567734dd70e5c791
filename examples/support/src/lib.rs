//! What the tests of the example operators share.
//!
//! A [`Rig`] runs an operator inside the test, and a [`Program`] runs its binary. Either way it talks to a
//! real API server through a fault proxy, with no more rights than its [`Example`] lists.

mod program;
mod rig;

use std::{collections::BTreeSet, path::Path};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use prereq::Operator;
use prereq_testkit::{Cluster, Result, Rule};
use tokio::sync::Mutex;

pub use self::{
    program::{Ended, Process, Program},
    rig::{Reaction, Rig},
};

/// An example operator, and what it needs of a cluster.
#[derive(Clone, Copy)]
pub struct Example {
    /// The operator.
    pub operator: fn() -> Operator,
    /// Its own CRDs.
    pub crds: fn() -> Vec<CustomResourceDefinition>,
    /// The folders under `PREREQ_CRDS` whose CRDs are installed in place of its own when that is set.
    pub upstream: &'static [&'static str],
    /// Its rights in each namespace that it works in.
    pub rules: fn() -> Vec<Rule>,
}

impl Example {
    /// Installs the CRDs in the shared control plane, once for all tests.
    async fn install_crds(&self, cluster: &Cluster) -> Result {
        static INSTALLED: Mutex<BTreeSet<&[&str]>> = Mutex::const_new(BTreeSet::new());
        let mut installed = INSTALLED.lock().await;
        if installed.contains(self.upstream) {
            return Ok(());
        }
        if let Some(root) = std::env::var_os("PREREQ_CRDS") {
            for folder in self.upstream {
                cluster.install_crds_from(Path::new(&root).join(folder)).await?;
            }
        } else {
            cluster.install_crds((self.crds)()).await?;
        }
        installed.insert(self.upstream);
        Ok(())
    }
}
