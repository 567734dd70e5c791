//! Tests against a real Kubernetes API server: a control plane that starts itself, assertions that wait
//! on watches, and a proxy that injects faults. It works with any operator or client, on Unix.
//!
//! # A control plane and its objects
//!
//! [`ControlPlane::shared`] starts etcd, kube-apiserver and kube-controller-manager once for all tests of
//! a binary, from [programs that it finds or installs](Sources). Tests keep apart by namespace.
//! [`Cluster`] writes, reads and waits for objects as [`serde_json::Value`]s, and [`Recorder`] keeps every
//! revision of one, to assert what never happened.
//!
//! ```
//! use prereq_testkit::{ControlPlane, Kind};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> prereq_testkit::Result {
//! let cluster = ControlPlane::shared().cluster();
//! let ns = cluster.namespace().await?;
//!
//! let recorder = cluster.record(Kind::CONFIG_MAP, &ns, "app").await?;
//! cluster.apply(&ns, "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}").await?;
//! cluster.patch(Kind::CONFIG_MAP, &ns, "app", json!({ "data": { "mode": "fast" } })).await?;
//!
//! cluster.wait_for(Kind::CONFIG_MAP, &ns, "app", |app| app["data"]["mode"] == "fast").await?;
//! assert_eq!(recorder.revisions().await?.len(), 2);
//! # Ok(())
//! # }
//! ```
//!
//! # Limited rights and faults
//!
//! Run the code under test as an [`Identity`] with the RBAC rules that it ships with, and through a
//! [`FaultProxy`]. The proxy records each [`Request`], and strikes those that a [`Match`] chooses with a
//! [`Fault`]. The test's own helpers go straight to the server, untouched.
//!
//! ```
//! use k8s_openapi::api::core::v1::Secret;
//! use prereq_testkit::{ControlPlane, Fault, FaultProxy, Match, Rule, Scope, Verb};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> prereq_testkit::Result {
//! let cluster = ControlPlane::shared().cluster();
//! let ns = cluster.namespace().await?;
//! let operator = cluster.identity(Scope::Namespace(&ns), &[Rule::read("", &["secrets"])]).await?;
//! let proxy = FaultProxy::start(&operator.config())?;
//! let secrets = kube::Api::<Secret>::namespaced(proxy.client(), &ns);
//!
//! let fault = proxy.inject(Match::resource("secrets").verb(Verb::Get), Fault::Status(500));
//! assert!(secrets.get_opt("tls").await.is_err());
//! fault.release();
//! assert!(secrets.get_opt("tls").await.is_ok());
//!
//! operator.revoke().await?;
//! assert!(secrets.get_opt("tls").await.is_err());
//! assert_eq!(proxy.writes(), []);
//! # Ok(())
//! # }
//! ```
//!
//! Like any library on kube, this crate leaves it to your tests to enable a version feature of
//! `k8s-openapi`, such as `latest`.

mod binaries;
mod cluster;
mod connect;
mod control_plane;
mod error;
mod proxy;
mod random;
mod scratch;

pub use binaries::{Archive, Binaries, Sources};
pub use cluster::{
    Cluster, Identity, Kind, Manifests, Recorder, Revision, Rule, Scope, WebhookSite, condition,
};
pub use control_plane::ControlPlane;
pub use error::{Error, Result};
pub use proxy::{Fault, FaultGuard, FaultProxy, Match, Outage, Request, Verb};
