//! Installing CustomResourceDefinitions.

use super::{Cluster, Kind, Manifests, items, text};
use crate::{Error, Result};
use serde_json::Value;
use std::{
    fs, io,
    path::{Path, PathBuf},
};

impl Cluster {
    /// Installs the CRDs among `manifests`, and waits until every served version accepts objects.
    /// Tests that share a control plane may all install the same ones.
    pub async fn install_crds(&self, manifests: impl Manifests) -> Result {
        let mut installed = Vec::new();
        for crd in manifests.objects()?.iter().filter(|object| Kind::of(object) == Kind::CRD) {
            installed.push(self.apply_object("", crd).await?);
        }
        if installed.is_empty() {
            return Err(Error::Invalid("the manifests hold no CustomResourceDefinition".to_owned()));
        }
        for crd in &installed {
            self.wait_until_served(crd).await?;
        }
        Ok(())
    }

    /// Installs the CRDs in a file, or in the `.yaml`, `.yml` and `.json` files under a folder.
    pub async fn install_crds_from(&self, path: impl AsRef<Path>) -> Result {
        let path = path.as_ref();
        let unreadable = |path: &Path| Error::io(format!("read {}", path.display()));
        let located = |path: &Path, error: Error| match error {
            Error::Invalid(message) => Error::Invalid(format!("{}: {message}", path.display())),
            error => error,
        };
        let mut objects = Vec::new();
        for file in manifest_files(path).map_err(unreadable(path))? {
            let content = fs::read_to_string(&file).map_err(unreadable(&file))?;
            objects.extend(content.objects().map_err(|error| located(&file, error))?);
        }
        self.install_crds(objects).await.map_err(|error| located(path, error))
    }

    pub(super) async fn wait_until_served(&self, crd: &Value) -> Result {
        self.wait_for_condition(Kind::CRD, "", text(crd, "/metadata/name"), "Established", "True").await?;
        for version in items(crd, "/spec/versions").iter().filter(|version| version["served"] == true) {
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

fn manifest_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !fs::metadata(path)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?.path();
        if entry.is_dir()
            || entry.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
        {
            files.extend(manifest_files(&entry)?);
        }
    }
    files.sort();
    Ok(files)
}
