//! The fields of Skupper's API that this operator uses.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A site of a network, with one router. The oldest Site in a namespace is the active one.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "skupper.io", version = "v2alpha1", kind = "Site", namespaced, status = "Status")]
#[kube(printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.status"}"#)]
#[kube(printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message"}"#)]
pub struct SiteSpec {
    /// Whether the router only connects out, to interior routers.
    pub edge: Option<bool>,
    /// `network-id` names the network, for links to other networks.
    pub settings: Option<BTreeMap<String, String>>,
}

/// Ports on which the router accepts links from other sites.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "skupper.io", version = "v2alpha1", kind = "RouterAccess", namespaced, status = "Status")]
#[kube(printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.status"}"#)]
#[kube(printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message"}"#)]
#[serde(rename_all = "camelCase")]
pub struct RouterAccessSpec {
    /// The sorts of link that are accepted.
    pub roles: Vec<Role>,
    /// The Secret with the router's certificate.
    pub tls_credentials: String,
    /// Has no effect: the Secret is waited for either way.
    pub generate_tls_credentials: Option<bool>,
    /// The address to listen on.
    pub bind_host: Option<String>,
    /// `local`, or by default `loadbalancer`.
    pub access_type: Option<String>,
    /// `routing-keys` lists, with commas, what is exposed to another network.
    pub settings: Option<BTreeMap<String, String>>,
}

/// One sort of link that is accepted.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Role {
    /// `inter-router`, `edge` or `inter-network`.
    pub name: String,
    /// By default 45671 for `edge`, and otherwise 55671.
    pub port: Option<i64>,
}

/// A link to another site.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "skupper.io", version = "v2alpha1", kind = "Link", namespaced, status = "Status")]
#[kube(printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.status"}"#)]
#[kube(printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message"}"#)]
#[serde(rename_all = "camelCase")]
pub struct LinkSpec {
    /// Where the other site listens, by role.
    pub endpoints: Vec<Endpoint>,
    /// The Secret with the client certificate.
    pub tls_credentials: Option<String>,
    /// The weight of this link in routing; 1 by default.
    pub cost: Option<i64>,
    /// `proxy-configuration` names a Secret; `routing-keys` lists what is exposed to another network.
    pub settings: Option<BTreeMap<String, String>>,
}

/// Where a router listens for one role.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Endpoint {
    /// The role.
    pub name: String,
    /// A name or an address.
    pub host: String,
    /// The port, as text.
    pub port: String,
}

/// Accepts connections in this site for a routing key.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "skupper.io", version = "v2alpha1", kind = "Listener", namespaced, status = "Status")]
#[kube(printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.status"}"#)]
#[kube(printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message"}"#)]
#[serde(rename_all = "camelCase")]
pub struct ListenerSpec {
    /// The address in the network.
    pub routing_key: String,
    /// The name under which clients reach it.
    pub host: String,
    /// The port on which clients reach it.
    pub port: i64,
    /// The Secret with the server certificate.
    pub tls_credentials: Option<String>,
}

/// Delivers the connections for a routing key to a host, or to Pods.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "skupper.io", version = "v2alpha1", kind = "Connector", namespaced, status = "Status")]
#[kube(printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.status"}"#)]
#[kube(printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message"}"#)]
#[serde(rename_all = "camelCase")]
pub struct ConnectorSpec {
    /// The address in the network.
    pub routing_key: String,
    /// The port of the target.
    pub port: i64,
    /// The target, unless there is a selector.
    pub host: Option<String>,
    /// A label selector for the target Pods.
    pub selector: Option<String>,
    /// The Secret with the target's CA, and perhaps a client certificate.
    pub tls_credentials: Option<String>,
    /// Whether to present a client certificate.
    pub use_client_cert: Option<bool>,
    /// Whether the target's certificate must name the host.
    pub verify_hostname: Option<bool>,
}

/// The status of every kind.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Status {
    /// The reason of the `Ready` condition: `Ready`, `Pending` or `Error`.
    pub status: Option<String>,
    /// The message of the `Ready` condition.
    pub message: Option<String>,
    /// `Configured`, `Resolved` on a RouterAccess, and `Ready`.
    pub conditions: Option<Vec<Condition>>,
    /// On a RouterAccess, where other sites reach it.
    pub endpoints: Option<Vec<Endpoint>>,
}
