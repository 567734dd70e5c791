//! Reads YAML and JSON as kubectl does, and remembers where every field was written.
//!
//! A [`Source`] is the text of one file. [`load`] turns it into [`Manifest`]s, and [`read_paths`] does so for
//! the arguments of `kubectl -f`. [`documents`] reads plain YAML, such as rule files. Either way a document is
//! compact JSON text beside a flat table of positions, walked through [`Node`]s.
//!
//! ```
//! use prereq_core::manifest::{self, Source};
//!
//! let yaml = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  volumes:\n  - name: tls\n";
//! let pods = manifest::load(&Source::from_text("web.yaml", yaml)?).into_manifests()?;
//! assert_eq!(pods[0].id().name(), "web");
//! assert_eq!(pods[0].locate("spec.volumes[0].name").to_string(), "web.yaml:6:11");
//! # Ok::<(), manifest::Error>(())
//! ```

mod builder;
mod document;
mod error;
mod json;
pub mod limits;
mod load;
mod node;
mod object;
mod origin;
mod paths;
mod scalar;
mod source;
mod stream;
#[cfg(test)]
mod tests;
mod yaml;

pub use self::{
    document::Document,
    error::{Error, Problem},
    load::{Loaded, Reason, Skipped, load},
    node::Node,
    object::Manifest,
    origin::Origin,
    paths::{has_manifest_extension, read_paths},
    source::{Location, Snippet, Source},
    stream::documents,
};
