//! What the tests of the example operators share.
//!
//! A [`Rig`] runs an operator inside the test, and a [`Program`] runs its binary. Either way it talks to a
//! real API server through a fault proxy, with just the roles that its `rbac` command prints.

mod program;
mod rig;
mod roles;
mod why;

use std::{collections::BTreeSet, path::Path};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use prereq::Operator;
use prereq_core::manifest::{self, Manifest};
use prereq_testkit::{Cluster, Manifests, Result};
use serde_json::Value;
use tokio::sync::Mutex;

pub use self::{
    program::{Ended, Process, Program},
    rig::{Reaction, Rig},
    why::Explanation,
};

/// Gives a test's fixture the methods of the [`Rig`] in one of its fields.
#[macro_export]
macro_rules! deref_to_rig {
    ($fixture:ident . $field:tt) => {
        impl std::ops::Deref for $fixture {
            type Target = $crate::Rig;

            fn deref(&self) -> &Self::Target {
                &self.$field
            }
        }

        impl std::ops::DerefMut for $fixture {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.$field
            }
        }
    };
}

/// An example operator, and what it needs of a cluster.
#[derive(Clone, Copy)]
pub struct Example {
    /// The operator.
    pub operator: fn() -> Operator,
    /// Its own CRDs.
    pub crds: fn() -> Vec<CustomResourceDefinition>,
    /// The folders under `PREREQ_CRDS` whose CRDs are installed in place of its own when that is set.
    pub upstream: &'static [&'static str],
}

impl Example {
    /// The CRDs that this run of the tests uses.
    fn definitions(&self) -> Result<Vec<Value>> {
        let Some(root) = std::env::var_os("PREREQ_CRDS") else { return (self.crds)().objects() };
        let folders: Vec<_> = self.upstream.iter().map(|folder| Path::new(&root).join(folder)).collect();
        Ok(manifest::read_paths(&folders, true).into_manifests()?.iter().map(Manifest::value).collect())
    }

    /// Installs the CRDs in the shared control plane, once for all tests.
    async fn install_shared_crds(&self, cluster: &Cluster) -> Result {
        static INSTALLED: Mutex<BTreeSet<&[&str]>> = Mutex::const_new(BTreeSet::new());
        let mut installed = INSTALLED.lock().await;
        if !installed.contains(self.upstream) {
            cluster.install_crds(self.definitions()?).await?;
            installed.insert(self.upstream);
        }
        Ok(())
    }
}
