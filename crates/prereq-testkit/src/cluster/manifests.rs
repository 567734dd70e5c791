//! Objects from text or from values.

use crate::{Error, Result};
use prereq_core::manifest::{self, Manifest, Source};
use serde::Serialize;
use serde_json::Value;

/// Objects to write: YAML or JSON text of any number of documents, read as kubectl reads it; a [`Value`];
/// or a slice, array or `Vec` of anything that serializes to an object.
pub trait Manifests {
    /// The objects, in order.
    fn objects(&self) -> Result<Vec<Value>>;
}

impl Manifests for str {
    fn objects(&self) -> Result<Vec<Value>> {
        let source = Source::from_text("<manifest>", self)?;
        Ok(manifest::load(&source).into_manifests()?.iter().map(Manifest::value).collect())
    }
}

impl Manifests for Value {
    fn objects(&self) -> Result<Vec<Value>> {
        match self {
            Self::Array(objects) => objects.objects(),
            object if object["apiVersion"].is_string() && object["kind"].is_string() => {
                Ok(vec![object.clone()])
            }
            _ => Err(Error::Invalid("a manifest needs an apiVersion and a kind".to_owned())),
        }
    }
}

impl<T: Serialize> Manifests for [T] {
    fn objects(&self) -> Result<Vec<Value>> {
        let mut objects = Vec::new();
        for item in self {
            objects.extend(to_value(item)?.objects()?);
        }
        Ok(objects)
    }
}

impl<T: Serialize, const N: usize> Manifests for [T; N] {
    fn objects(&self) -> Result<Vec<Value>> {
        self.as_slice().objects()
    }
}

impl<T: Serialize> Manifests for Vec<T> {
    fn objects(&self) -> Result<Vec<Value>> {
        self.as_slice().objects()
    }
}

impl Manifests for String {
    fn objects(&self) -> Result<Vec<Value>> {
        self.as_str().objects()
    }
}

impl<T: Manifests + ?Sized> Manifests for &T {
    fn objects(&self) -> Result<Vec<Value>> {
        T::objects(self)
    }
}

pub(super) fn to_value(item: &impl Serialize) -> Result<Value> {
    serde_json::to_value(item).map_err(|error| Error::Invalid(format!("cannot serialize to JSON: {error}")))
}
