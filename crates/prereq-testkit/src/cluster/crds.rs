//! Installing CustomResourceDefinitions.

use super::{Cluster, Kind, Manifests, items, text};
use crate::{Error, Result};
use prereq_core::manifest::{self, Manifest};
use serde_json::Value;
use std::path::Path;

impl Cluster {
    /// Installs the CRDs among `manifests`, and waits until every served version accepts objects.
    /// Tests that share a control plane may all install the same ones.
    pub async fn install_crds(&self, manifests: impl Manifests) -> Result {
        let mut crds = manifests.objects()?;
        crds.retain(|object| Kind::of(object) == Kind::CRD);
        if crds.is_empty() {
            return Err(Error::Invalid("the manifests hold no CustomResourceDefinition".to_owned()));
        }
        let mut installed = Vec::new();
        for crd in &crds {
            installed.push(self.apply_object("", crd).await?);
        }
        for crd in &installed {
            self.wait_until_served(crd).await?;
        }
        Ok(())
    }

    /// Installs the CRDs in a file, or in the `.yaml`, `.yml` and `.json` files under a folder.
    pub async fn install_crds_from(&self, path: impl AsRef<Path>) -> Result {
        let loaded = manifest::read_paths(&[path], true);
        if let Some(error) = loaded.errors.into_iter().next() {
            return Err(error.into());
        }
        let objects: Vec<Value> = loaded.manifests.iter().map(Manifest::value).collect();
        self.install_crds(objects).await
    }

    pub(super) async fn wait_until_served(&self, crd: &Value) -> Result {
        self.wait_for_condition(Kind::CRD, "", text(crd, "/metadata/name"), "Established", "True").await?;
        for version in items(crd, "/spec/versions") {
            if version["served"] != true {
                continue;
            }
            let api_version = format!("{}/{}", text(crd, "/spec/group"), text(version, "/name"));
            let kind = Kind::new(&api_version, text(crd, "/spec/names/kind"));
            // Discovery and the kind's handler each learn of the CRD a little after it is established.
            self.poll(&format!("{kind} to be served"), || async {
                self.discover(kind).await?;
                self.probe(&format!("{}?limit=1", self.collection_path(kind, "default").await?)).await
            })
            .await?;
        }
        Ok(())
    }
}
