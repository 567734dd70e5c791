//! Objects from text or from values.

use crate::{Error, Result};
use serde::Serialize;
use serde_json::Value;

/// Objects to write: YAML or JSON text of any number of documents, a [`Value`], or a slice, array or
/// `Vec` of anything that serializes to an object.
pub trait Manifests {
    /// The objects, in order.
    fn objects(&self) -> Result<Vec<Value>>;
}

impl Manifests for str {
    fn objects(&self) -> Result<Vec<Value>> {
        // A snippet could show a Secret. The budget is for untrusted input, and large CRDs exceed it.
        let options =
            serde_saphyr::options! { with_snippet: false, budget: None, legacy_octal_numbers: true };
        let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(self, options)
            .map_err(|error| Error::Invalid(format!("invalid YAML: {error}")))?;
        documents.objects()
    }
}

impl Manifests for Value {
    fn objects(&self) -> Result<Vec<Value>> {
        match self {
            Self::Null => Ok(Vec::new()),
            Self::Array(objects) => objects.objects(),
            list if list["items"].is_array() => list["items"].objects(),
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
