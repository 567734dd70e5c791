//! The model behind prereq. No network, no async, no Kubernetes client.
//!
//! An [`Object`] is named by an [`Id`]. What one object asks of another is a [`Need`], which is judged
//! against a [`View`] of the world. The answer is a [`Verdict`], and every verdict other than "met" carries
//! the [`Cause`]s that status conditions, Events and diagnostics are rendered from.

mod advice;
pub mod catalog;
mod cause;
pub mod check;
mod collection;
mod cycle;
mod digest;
mod field;
mod files;
pub mod graph;
mod id;
pub mod manifest;
mod memo;
mod need;
mod object;
mod outlook;
mod overlay;
mod query;
pub mod readiness;
mod selector;
pub mod suggest;
pub mod text;
mod view;
pub mod why;

pub use catalog::Catalog;
pub use cause::{Cause, Code, Verdict};
pub use collection::{Collection, release_room};
pub use cycle::way_back;
pub use digest::Digest;
pub use files::{Duplicate, Files, Scope};
pub use id::{GroupKind, Id};
pub use memo::Memo;
pub use need::{Attachment, Check, Grant, Need, Port, Strength, Target};
pub use object::{
    Identity, Key, LAST_APPLIED, OWNER_LABEL, Object, ObjectError, Outline, Owner, is_manifest_copy,
};
pub use outlook::{World, is_stored};
pub use overlay::Overlay;
pub use query::{Anchor, Query};
pub use selector::{Labels, Selector, SelectorError};
pub use view::{Index, Lookup, View};
