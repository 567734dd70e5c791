//! Sorts the documents of a file into objects, other YAML and errors.

use rayon::prelude::*;

use super::{
    Document, Error, Location, Manifest, Node, Problem, Source,
    error::Fault,
    limits,
    stream::{self, Extent, Item, PARALLEL_BYTES},
};

/// What was found in some files, each list in the order of the input. One bad document does not hide the rest.
#[derive(Clone, Debug, Default)]
pub struct Loaded {
    /// The objects, with lists unwrapped.
    pub manifests: Vec<Manifest>,
    /// The documents that are no objects.
    pub skipped: Vec<Skipped>,
    /// What could not be read.
    pub errors: Vec<Error>,
}

/// A document that is no Kubernetes object. The caller decides whether to pass over it or refuse it.
#[derive(Clone, Debug)]
pub struct Skipped {
    /// Where it starts.
    pub location: Location,
    /// Why it is none.
    pub reason: Reason,
    /// The document, unless it is [`Reason::AfterEnd`].
    pub document: Option<Document>,
}

/// Why a document is no Kubernetes object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    /// It is some other YAML.
    #[error("not a Kubernetes object: it has no `apiVersion` and no `kind`")]
    Untyped,
    /// It has only `kind`.
    #[error("the document has a `kind` but no `apiVersion`")]
    NoApiVersion,
    /// It has only `apiVersion`.
    #[error("the document has an `apiVersion` but no `kind`")]
    NoKind,
    /// It has both but no name, like the configuration files of kustomize and kind.
    #[error("the document has no `metadata.name`")]
    NoName,
    /// It follows `...`, or is indented less than the document before it. kubectl drops it without a word.
    #[error("this follows the end of a document, so kubectl would drop it; put `---` before it or indent it")]
    AfterEnd,
}

impl Loaded {
    /// The objects, provided that there was nothing else: no error, and no document that is no object.
    pub fn into_manifests(self) -> Result<Vec<Manifest>, Error> {
        let refusal = |skipped: Skipped| Error {
            location: skipped.location,
            problem: Problem::NotAnObject(skipped.reason),
        };
        match self.errors.into_iter().chain(self.skipped.into_iter().map(refusal)).next() {
            Some(error) => Err(error),
            None => Ok(self.manifests),
        }
    }
}

impl From<Error> for Loaded {
    fn from(error: Error) -> Self {
        Self { errors: vec![error], ..Self::default() }
    }
}

impl FromIterator<Self> for Loaded {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.manifests.extend(part.manifests);
            all.skipped.extend(part.skipped);
            all.errors.extend(part.errors);
        }
        all
    }
}

/// The rare variants are boxed, as there is one of these for every object.
enum Outcome {
    Manifest(Manifest),
    Skipped(Box<Skipped>),
    Error(Box<Error>),
}

/// Reads the Kubernetes objects in a YAML or JSON file. The documents of a big file are parsed in parallel.
pub fn load(source: &Source) -> Loaded {
    load_keeping(source, false)
}

/// `documents` is for a caller that will ask for the whole of each manifest, which would then be parsed again.
pub(super) fn load_keeping(source: &Source, documents: bool) -> Loaded {
    let outcomes = stream::read(source, |item| match item {
        Item::Document(document, extent) => unwrap_list(document, (!documents).then_some(extent)),
        Item::Trailing(location) => {
            vec![Outcome::Skipped(Skipped { location, reason: Reason::AfterEnd, document: None }.into())]
        }
        Item::Error(error) => vec![Outcome::Error(error.into())],
    });
    let outcomes = match outcomes {
        Ok(outcomes) if outcomes.len() <= limits::OBJECTS => outcomes,
        Ok(_) => return too_many(source).into(),
        Err(error) => return error.into(),
    };
    let mut loaded = Loaded { manifests: Vec::with_capacity(outcomes.len()), ..Loaded::default() };
    for outcome in outcomes {
        match outcome {
            Outcome::Manifest(manifest) => loaded.manifests.push(manifest),
            Outcome::Skipped(skipped) => loaded.skipped.push(*skipped),
            Outcome::Error(error) => loaded.errors.push(*error),
        }
    }
    loaded
}

fn too_many(source: &Source) -> Error {
    source.error(Fault { offset: 0, problem: Problem::TooMany })
}

/// For kubectl, anything with a kind and `items` is a list.
fn list_items(root: Node<'_>) -> Option<Node<'_>> {
    root.get("items").filter(|items| (items.is_list() || items.json() == "null") && has_text(root, "kind"))
}

fn has_text(node: Node<'_>, key: &str) -> bool {
    node.get(key).and_then(Node::as_str).is_some_and(|text| !text.is_empty())
}

fn unwrap_list(document: Document, extent: Option<Extent>) -> Vec<Outcome> {
    let root = document.root();
    let Some(items) = list_items(root) else { return vec![classify(document, extent)] };
    if items.children().nth(limits::OBJECTS).is_some() {
        return vec![Outcome::Error(too_many(document.source()).into())];
    }
    let (api_version, kind) = (root.text("apiVersion"), root.text("kind").unwrap_or_default());
    let kind = kind.strip_suffix("List").unwrap_or(&kind);
    let unwrap = |item: Node<'_>| {
        if list_items(item).is_some() {
            let problem = Problem::Syntax("kubectl does not read a list inside a list".into());
            return Outcome::Error(Error { location: item.location(), problem }.into());
        }
        let own = document.narrowed_to(item);
        // The API server leaves the type out of the items of a typed list.
        let inherits =
            item.is_map() && !kind.is_empty() && !has_text(item, "kind") && !has_text(item, "apiVersion");
        let typed = || own.with(&["apiVersion"], api_version.as_deref()).with(&["kind"], Some(kind));
        classify(if inherits { typed() } else { own }, None)
    };
    if items.json().len() < PARALLEL_BYTES {
        items.children().map(unwrap).collect()
    } else {
        items.children().collect::<Vec<_>>().into_par_iter().map(unwrap).collect()
    }
}

fn classify(document: Document, extent: Option<Extent>) -> Outcome {
    let root = document.root();
    // A name of the wrong type counts here, to be refused as such.
    let is_named = |metadata: Node<'_>| {
        metadata.get("name").is_some_and(|name| !matches!(name.json(), "null" | "\"\""))
            || has_text(metadata, "generateName")
    };
    let reason = match (has_text(root, "apiVersion"), has_text(root, "kind")) {
        (false, false) => Reason::Untyped,
        (false, true) => Reason::NoApiVersion,
        (true, false) => Reason::NoKind,
        (true, true) if !root.get("metadata").is_some_and(is_named) => Reason::NoName,
        (true, true) => {
            return Manifest::new(document, extent)
                .map_or_else(|error| Outcome::Error(error.into()), Outcome::Manifest);
        }
    };
    Outcome::Skipped(Skipped { location: root.location(), reason, document: Some(document) }.into())
}
