//! Dependency-aware reconciliation for Kubernetes operators.
//!
//! A reconciler is a plain function. It reads through a [`Cx`], gates on what it needs, and declares outputs.
//! The engine watches whatever was read, writes what changed, keeps the status true, and runs the function
//! again when something that it saw is different.
//!
//! - [`Cx`] has the reads ([`Ref`], [`Set`]), which give a [`Read`]; the gates, which open reads; and the
//!   outputs.
//! - [`Entry`] lets many resources feed one output, each held or admitted by itself.
//! - [`Condition`], [`Report`] and [`Status`] shape the status.
//! - [`Operator`] collects reconcilers, and [`Operator::start`] runs them in a cluster.
//! - [`Task`] reaches outside the cluster, and [`Election`] lets several replicas run.
//! - [`Tracker`] gives the reads and wake-ups alone to an operator that is built on something else.
//! - [`Reconciler::monitor`] tells, in Events and metrics alone, what holds the resources of another operator.
//! - [`Plan`] runs the same reconcilers over manifests with no cluster, for previews and unit tests.
//! - [`Snapshot`] reads a cluster once, for tools that ask a question and end.
//! - [`rollout`] applies a set of manifests in the order that they need, and waits until objects are ready.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `rustls` | `connect`, a client tuned for operators |
//! | `server` | `admission`, the webhook; and `Operator::probes`, for health and metrics |
//! | `cli` | Both, and `cli::main`: the `run`, `plan`, `crds` and `rbac` commands of an operator binary |

#![cfg_attr(
    not(feature = "server"),
    allow(dead_code, reason = "only the listeners ask for metrics and health")
)]

#[cfg(feature = "server")]
pub mod admission;
#[cfg(feature = "cli")]
pub mod cli;
mod condition;
mod cx;
mod election;
mod engine;
mod fields;
#[cfg(feature = "server")]
mod http;
mod kind;
mod line;
mod live;
mod monitor;
mod operator;
mod parts;
mod plan;
mod rbac;
mod read;
mod reconciler;
pub mod rollout;
mod secret;
mod status;
mod task;
mod tracker;

pub use condition::{Condition, Judged, READY, Report};
pub use cx::{Cx, Held, Output, Ref, Result, Scoped, Set, Tracked, named, valid_namespace};
pub use election::Election;
pub use engine::Stats;
pub use jiff::Timestamp;
pub use kind::Kind;
#[cfg(feature = "rustls")]
pub use live::connect;
pub use live::{Resource, Running, Snapshot};
pub use monitor::Diagnosis;
pub use operator::Operator;
pub use parts::Entry;
pub use plan::{Plan, PlanError};
pub use prereq_core::{Catalog, Cause, Code, Digest, GroupKind, Id, Selector, Verdict};
pub use read::{Needs, Read};
pub use reconciler::Reconciler;
pub use secret::SecretValue;
pub use status::Status;
pub use task::Task;
pub use tracker::Tracker;
