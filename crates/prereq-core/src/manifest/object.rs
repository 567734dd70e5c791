//! A document that is a Kubernetes object.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use super::{Document, Error, Location, Node, Origin, Problem, Snippet, Source, stream::Extent};
use crate::{GroupKind, Id, Identity, Object, ObjectError};

/// A Kubernetes object as it is written in a file. Cheap to clone. `Debug` shows only its id and place.
///
/// Most objects are never asked for more than [`object`](Self::object), so their documents are not kept. The first
/// call that needs a position or the whole text parses that one document again.
#[derive(Clone)]
pub struct Manifest {
    written: Arc<Written>,
    object: Arc<Object>,
    origin: Option<Arc<Origin>>,
    has_generated_name: bool,
}

struct Written {
    original: Original,
    /// The original, in the namespace of the object.
    placed: OnceLock<Box<Document>>,
}

#[derive(Clone)]
enum Original {
    InSource(Source, Extent),
    /// An item of a list, an edited copy, or a document that is sure to be asked for.
    Kept(Box<Document>),
}

impl Written {
    fn new(original: Original) -> Arc<Self> {
        Arc::new(Self { original, placed: OnceLock::new() })
    }

    fn place(&self, namespace: Option<&str>) -> Document {
        let document = match &self.original {
            Original::InSource(source, extent) => extent.read_again(source),
            Original::Kept(document) => Document::clone(document),
        };
        let stated = document.root().get("metadata").and_then(|metadata| metadata.get("namespace")?.as_str());
        if stated.as_deref().filter(|stated| !stated.is_empty()) == namespace {
            document
        } else {
            document.with(&["metadata", "namespace"], namespace)
        }
    }
}

impl Manifest {
    /// `document` must have an `apiVersion`, a `kind`, and a name or `generateName`. It is kept only if there is no
    /// `extent` from which to read it again.
    pub(super) fn new(document: Document, extent: Option<Extent>) -> Result<Self, Error> {
        let root = document.root();
        let api_version = root.text("apiVersion").unwrap_or_default();
        let kind = GroupKind::from_api_version(&api_version, &root.text("kind").unwrap_or_default());
        let identity = Identity { kind: &kind, api_version: &api_version, manager: None };
        let members = root.children().filter_map(|member| Some((member.key()?, member.json())));
        let parsed = Object::from_members(members, identity);
        let has_generated_name = matches!(parsed, Err(ObjectError::Missing(_)));
        let parsed = parsed.or_else(|error| match root.text("metadata.generateName") {
            Some(prefix) if has_generated_name => {
                Object::parse(document.with(&["metadata", "name"], Some(&prefix)).root().json(), identity)
            }
            _ => Err(error),
        });
        match parsed {
            Ok(object) => {
                let written = Written::new(match extent {
                    Some(extent) => Original::InSource(document.source().clone(), extent),
                    None => Original::Kept(document.into()),
                });
                Ok(Self { written, object: Arc::new(object), origin: None, has_generated_name })
            }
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
        self.document().root()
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

    /// Where to point for a field path; see [`Node::locate`]. With an [`Origin`], that is in its sources.
    pub fn locate(&self, field: &str) -> Location {
        self.trail(field).last().copied().unwrap_or(self.root()).focus()
    }

    /// The nodes along a field path where a person wrote it, from the top of that document down.
    fn trail(&self, field: &str) -> Vec<Node<'_>> {
        let trail: Vec<Node<'_>> = self.root().trail(field).map(|(node, _)| node).collect();
        match &self.origin {
            Some(origin) => origin.trace(&trail),
            None => trail,
        }
    }

    /// The line that [`Self::locate`] points at, if it can be shown without showing a Secret's value.
    ///
    /// It holds nothing of other objects on the same line and, of a Secret, only a key or the field itself.
    pub fn snippet(&self, field: &str) -> Option<Snippet<'_>> {
        let trail = self.trail(field);
        let root = *trail.first()?;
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
        Self {
            written: Written::new(self.written.original.clone()),
            object: Arc::new(self.object.in_namespace(namespace)),
            origin: self.origin.clone(),
            has_generated_name: self.has_generated_name,
        }
    }

    /// A copy without an annotation, and without `annotations` if that was the only one.
    #[must_use]
    pub fn without_annotation(&self, key: &str) -> Self {
        match self.root().at("metadata.annotations").filter(|all| all.get(key).is_some()) {
            Some(all) if all.children().count() == 1 => self.without(&["metadata", "annotations"]),
            Some(_) => self.without(&["metadata", "annotations", key]),
            None => self.clone(),
        }
    }

    fn without(&self, keys: &[&str]) -> Self {
        let edited =
            Self::new(self.document().with(keys, None), None).expect("no edit touches a required field");
        Self { origin: self.origin.clone(), ..edited }
    }

    /// Marks it as the output of a tool, so that its locations are those of the tool's input.
    #[must_use]
    pub fn with_origin(self, origin: Option<Arc<Origin>>) -> Self {
        Self { origin, ..self }
    }

    /// What it was rendered from, if it was.
    pub fn origin(&self) -> Option<&Arc<Origin>> {
        self.origin.as_ref()
    }

    /// Its document, **Secret values included**.
    pub fn document(&self) -> &Document {
        self.written.placed.get_or_init(|| self.written.place(self.id().namespace()).into())
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({} at {})", self.id(), self.location())
    }
}
