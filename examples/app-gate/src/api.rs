//! The fields of Giant Swarm's API that this operator uses.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A Helm chart to install, and where its values come from.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "application.giantswarm.io", version = "v1alpha1", kind = "App")]
#[kube(namespaced, status = "AppStatus")]
#[kube(printcolumn = r#"{"name": "Version", "type": "string", "jsonPath": ".status.version"}"#)]
#[kube(printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.release.status"}"#)]
#[kube(printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.release.reason"}"#)]
#[serde(rename_all = "camelCase")]
pub struct AppSpec {
    /// The chart's name in its repository.
    pub name: String,
    /// Where it is installed. This cannot be changed.
    pub namespace: String,
    /// The chart's version.
    pub version: String,
    /// The Catalog that has the chart.
    pub catalog: String,
    /// Where that Catalog is. By default it is looked for in `default`, then in `giantswarm`.
    pub catalog_namespace: Option<String>,
    /// The cluster to install in.
    pub kube_config: KubeConfig,
    /// Values from the platform, merged at priority 50.
    pub config: Option<Config>,
    /// Values from the App's user, merged at priority 100.
    pub user_config: Option<Config>,
    /// Further values. Each is merged before `config` or `userConfig` if it has the same priority.
    #[schemars(extend("x-kubernetes-list-type" = "map"))]
    #[schemars(extend("x-kubernetes-list-map-keys" = ["kind", "name", "namespace"]))]
    pub extra_configs: Option<Vec<ExtraConfig>>,
}

/// The cluster to install in.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeConfig {
    /// Whether it is this one. No other is supported.
    pub in_cluster: bool,
    /// The kubeconfig of another cluster.
    pub secret: Option<Reference>,
}

/// One layer of values.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// Its plain values.
    pub config_map: Option<Reference>,
    /// Its secret values.
    pub secret: Option<Reference>,
}

impl Config {
    /// The half of this kind, if it is set.
    pub fn get(&self, kind: SourceKind) -> Option<&Reference> {
        let half = if kind == SourceKind::Secret { &self.secret } else { &self.config_map };
        half.as_ref().filter(|reference| reference.is_set())
    }
}

/// An object in any namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Reference {
    /// Its name. An empty one leaves the reference unset.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
}

impl Reference {
    /// Whether it names anything.
    pub fn is_set(&self) -> bool {
        !self.name.is_empty()
    }
}

/// A source of values with a priority of its own.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct ExtraConfig {
    /// What holds the values.
    #[serde(default)]
    pub kind: SourceKind,
    /// Where it is.
    #[serde(flatten)]
    pub reference: Reference,
    /// Higher priorities are merged later, and so win.
    #[serde(default = "default_priority")]
    #[schemars(range(min = 1, max = 150))]
    pub priority: i64,
}

fn default_priority() -> i64 {
    25
}

/// What holds values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SourceKind {
    /// A ConfigMap.
    #[default]
    ConfigMap,
    /// A Secret.
    Secret,
}

/// What has become of an App. It has no conditions.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppStatus {
    /// The chart version that was last installed; empty until there is one.
    pub version: String,
    /// The version of the software in that chart.
    pub app_version: String,
    /// The state of the release, or why the App is held.
    pub release: AppRelease,
}

/// The state of an App's release.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppRelease {
    /// One word, such as `deployed` or `resource-not-found`.
    pub status: String,
    /// Every cause of that.
    pub reason: Option<String>,
    /// When it was last installed or upgraded.
    pub last_deployed: Option<String>,
}

/// A repository of charts, and the values that all its Apps start from.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "application.giantswarm.io", version = "v1alpha1", kind = "Catalog", namespaced)]
pub struct CatalogSpec {
    /// Where the charts are. The first is used.
    #[schemars(length(min = 1))]
    pub repositories: Vec<Repository>,
    /// The lowest layer of values.
    pub config: Option<Config>,
    /// Not used. Giant Swarm's CRD requires it.
    pub title: Option<String>,
    /// Not used. Giant Swarm's CRD requires it.
    pub description: Option<String>,
    /// Not used. Giant Swarm's CRD requires it.
    #[serde(rename = "logoURL")]
    pub logo_url: Option<String>,
    /// Not used. Giant Swarm's CRD requires it.
    pub storage: Option<Repository>,
}

/// A place that serves charts.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Repository {
    /// Its address.
    #[serde(rename = "URL")]
    pub url: String,
    /// Not used. Giant Swarm's CRD requires it.
    pub r#type: Option<String>,
}

/// A Helm release, for the chart operator to install.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "application.giantswarm.io", version = "v1alpha1", kind = "Chart")]
#[kube(namespaced, status = "ChartStatus")]
pub struct ChartSpec {
    /// The release's name.
    pub name: String,
    /// Where it is installed.
    pub namespace: String,
    /// The chart's version.
    pub version: String,
    /// The chart's archive.
    #[serde(rename = "tarballURL")]
    pub tarball_url: String,
    /// The merged values, if there are any.
    pub config: Option<ChartConfig>,
}

/// The merged values of a Chart.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartConfig {
    /// The plain ones.
    pub config_map: Option<Revision>,
    /// The secret ones.
    pub secret: Option<Revision>,
}

/// One revision of an object.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// A change of this makes the chart operator upgrade the release.
    pub resource_version: String,
}

/// What the chart operator reports.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartStatus {
    /// The chart version that is installed.
    pub version: String,
    /// The version of the software in that chart.
    pub app_version: String,
    /// Why the release has failed, if it has.
    pub reason: Option<String>,
    /// The release.
    pub release: ChartRelease,
}

/// The state of a Chart's release.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartRelease {
    /// Helm's word for it, such as `deployed` or `failed`.
    pub status: String,
    /// When it was last installed or upgraded.
    pub last_deployed: Option<String>,
}
