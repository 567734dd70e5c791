//! A real Kubernetes control plane for tests, and assertions that wait on watches.

mod binaries;
mod cluster;
mod connect;
mod control_plane;
mod error;
mod random;
mod scratch;

pub use binaries::{Archive, Binaries, Sources};
pub use cluster::{Cluster, Identity, Kind, Manifests, Recorder, Revision, Rule, Scope, condition};
pub use control_plane::ControlPlane;
pub use error::{Error, Result};
