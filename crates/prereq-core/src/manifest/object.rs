//! A document that is a Kubernetes object.

use std::{fmt, sync::Arc};

use serde_json::Value;

use super::{Document, Error, Location, Node, Problem, Snippet};
use crate::{GroupKind, Id, Identity, Object, ObjectError};

/// A Kubernetes object as it is written in a file. Cheap to clone. `Debug` shows only its id and place.
#[derive(Clone)]
pub struct Manifest {
    document: Document,
    object: Arc<Object>,
    has_generated_name: bool,
}

impl Manifest {
    /// `document` must have an `apiVersion`, a `kind`, and a name or `generateName`.
    pub(super) fn new(document: Document) -> Result<Self, Error> {
        let root = document.root();
        let api_version = root.text("apiVersion").unwrap_or_default();
        let kind = GroupKind::from_api_version(&api_version, &root.text("kind").unwrap_or_default());
        let identity = Identity { kind: &kind, api_version: &api_version, manager: None };
        let parsed = Object::parse(root.json(), identity);
        let has_generated_name = matches!(parsed, Err(ObjectError::Missing(_)));
        let parsed = parsed.or_else(|error| match root.text("metadata.generateName") {
            Some(prefix) if has_generated_name => {
                Object::parse(document.with(&["metadata", "name"], Some(&prefix)).root().json(), identity)
            }
            _ => Err(error),
        });
        match parsed {
            Ok(object) => Ok(Self { object: Arc::new(object), has_generated_name, document }),
            Err(error) => {
                let field = if let ObjectError::Type { field, .. } = &error { field } else { "metadata" };
                Err(Error { location: root.locate(field), problem: Problem::Object(error) })
            }
        }
    }

    /// Its identity. The namespace is as written, until [`Files`](crate::Files) has placed it.
    pub fn id(&self) -> &Id {
        self.object.id()
    }

    /// The object without its Secret values.
    pub fn object(&self) -> &Arc<Object> {
        &self.object
    }

    /// The whole manifest as compact JSON, **Secret values included**: what kubectl would send.
    pub fn json(&self) -> &str {
        self.root().json()
    }

    /// The same as a tree.
    pub fn value(&self) -> Value {
        self.root().value()
    }

    /// Its top map, **Secret values included**.
    pub fn root(&self) -> Node<'_> {
        self.document.root()
    }

    /// Whether it has only `generateName`, which then stands in for the name in its id.
    pub fn has_generated_name(&self) -> bool {
        self.has_generated_name
    }

    /// Whether SOPS has encrypted it, so that its keys are true and its values are not.
    pub fn is_encrypted(&self) -> bool {
        self.root().at("sops.mac").is_some()
    }

    /// Where its name is written.
    pub fn location(&self) -> Location {
        self.locate("metadata.name")
    }

    /// Where to point for a field path; see [`Node::locate`].
    pub fn locate(&self, field: &str) -> Location {
        self.root().locate(field)
    }

    /// The line that [`Self::locate`] points at, if it can be shown without showing a Secret's value.
    ///
    /// It holds nothing of other objects on the same line and, of a Secret, only a key or the field itself.
    pub fn snippet(&self, field: &str) -> Option<Snippet<'_>> {
        let root = self.root();
        let trail: Vec<Node<'_>> = root.trail(field).map(|(node, _)| node).collect();
        let node = *trail.last()?;
        let location = node.focus();
        let within = if *self.id().kind() == GroupKind::SECRET {
            let is_public = |node: &Node<'_>| {
                node.key().is_some_and(|key| matches!(&*key, "metadata" | "name" | "namespace" | "type"))
            };
            let key = node.key_location()?;
            let shows_value = key != location;
            if shows_value && !trail[1..].iter().all(is_public) {
                return None;
            }
            key.range().start..location.range().end
        } else {
            root.location().range()
        };
        location.snippet(root.source.text(), within)
    }

    /// A copy in another namespace, or in none.
    #[must_use]
    pub fn in_namespace(&self, namespace: Option<&str>) -> Self {
        let document = self.document.with(&["metadata", "namespace"], namespace);
        Self::new(document).expect("any string will do for a namespace")
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({} at {})", self.id(), self.location())
    }
}
