//! The fields of Verrazzano's API that this operator uses.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A cluster that joins this one by applying a bundle of YAML, which is kept in a Secret.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "clusters.verrazzano.io", version = "v1alpha1", kind = "VerrazzanoManagedCluster")]
#[kube(root = "Vmc", shortname = "vmc", namespaced, status = "Status")]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Words for people.
    pub description: Option<String>,
    /// The Secret with the bundle, under `yaml`. The operator sets it.
    pub managed_cluster_manifest_secret: Option<String>,
    /// The Secret with the cluster's CA, under `cacrt`. Unless it is given, the operator asks Rancher and sets it.
    pub ca_secret: Option<String>,
}

/// What this operator and other controllers have found.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// `Pending`, until another controller hears from the cluster.
    pub state: String,
    /// `Ready` and `ManagedCARetrieved`.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Option<Vec<Condition>>,
    /// How the cluster stands with Rancher.
    pub rancher_registration: Option<Registration>,
}

/// A condition, with no reason and no observed generation.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What it is about.
    pub r#type: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Why.
    pub message: Option<String>,
    /// When the status last changed.
    pub last_transition_time: Option<Time>,
}

/// How a cluster stands with Rancher.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Registration {
    /// `Completed` or `Failed`; or `Applied`, from the controller that delivers the bundle.
    pub status: String,
    /// The step that failed.
    pub message: Option<String>,
    /// Rancher's name for the cluster.
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<String>,
}
