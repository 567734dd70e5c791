//! A value in a document, with its position.

use std::{borrow::Cow, fmt};

use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::{Error, Location, Problem, Source, builder::Branch, json};

/// A value in a document. `Debug` shows only where it is.
///
/// A *field path* leads from a node to one below it: `spec.volumes[0].secret.secretName`. A key that holds
/// dots may be written as it is, or in brackets: `labels.app.kubernetes.io/name`, `data["tls.crt"]`.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) source: &'a Source,
    pub(super) branch: Branch<'a>,
}

impl<'a> Branch<'a> {
    fn name(self) -> Option<Cow<'a, str>> {
        json::unquote(self.key.strip_suffix(':')?)
    }

    pub(super) fn has_key(self, key: &str) -> bool {
        self.name().is_some_and(|name| name == key)
    }
}

impl<'a> Node<'a> {
    /// The value as compact JSON text, with aliases and merge keys resolved.
    pub fn json(self) -> &'a str {
        self.branch.json
    }

    /// The value as a tree.
    pub fn value(self) -> Value {
        serde_json::from_str(self.json()).expect("the builder writes valid JSON within the depth limit")
    }

    /// The value as a `T`, or an error at the field that does not fit.
    ///
    /// The message is serde's and may quote that field: this is for rule and configuration files, not Secrets.
    pub fn deserialize<T: Deserialize<'a>>(self) -> Result<T, Error> {
        let mut deserializer = serde_json::Deserializer::from_str(self.json());
        serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
            let node = error.path().iter().fold(self, |node, segment| {
                let child = match segment {
                    Segment::Seq { index } => node.children().nth(*index),
                    Segment::Map { key } | Segment::Enum { variant: key } => node.get(key),
                    Segment::Unknown => None,
                };
                child.unwrap_or(node)
            });
            let message = json::message(error.inner());
            let key = node.key_location().filter(|_| message.starts_with("unknown field"));
            Error { location: key.unwrap_or_else(|| node.focus()), problem: Problem::Shape(message) }
        })
    }

    /// The text, if this is a string.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        json::unquote(self.json())
    }

    /// Whether this is a map.
    pub fn is_map(self) -> bool {
        self.branch.is_map()
    }

    /// Whether this is a list.
    pub fn is_list(self) -> bool {
        self.branch.is_list()
    }

    /// Its key, if it is a member of a map.
    pub fn key(self) -> Option<Cow<'a, str>> {
        self.branch.name()
    }

    /// The members of a map or the items of a list, in order.
    pub fn children(self) -> impl Iterator<Item = Node<'a>> {
        self.branch.children().map(move |branch| Node { branch, ..self })
    }

    /// The member of a map that has exactly this key.
    pub fn get(self, key: &str) -> Option<Self> {
        self.children().find(|member| member.branch.has_key(key))
    }

    /// The value at a field path.
    pub fn at(self, field: &str) -> Option<Self> {
        let (node, rest) = self.trail(field).last()?;
        rest.is_empty().then_some(node)
    }

    /// The string at a field path.
    pub fn text(self, field: &str) -> Option<Cow<'a, str>> {
        self.at(field)?.as_str()
    }

    /// Where to point for a field path: at the value if it is a scalar, at the key if it is a map or a list, and
    /// at the nearest field above it if it is not there.
    pub fn locate(self, field: &str) -> Location {
        self.trail(field).last().map_or(self, |(node, _)| node).focus()
    }

    /// Where the value is written. Below an alias, that is at the anchor.
    pub fn location(self) -> Location {
        self.source.locate(self.branch.entries[0].value.range())
    }

    /// Where its key is written, if it is a member of a map.
    pub fn key_location(self) -> Option<Location> {
        (!self.branch.key.is_empty()).then(|| self.source.locate(self.branch.entries[0].key.range()))
    }

    pub(super) fn focus(self) -> Location {
        let value = self.location();
        let is_visible_scalar = !self.is_map() && !self.is_list() && !value.range().is_empty();
        self.key_location().filter(|_| !is_visible_scalar).unwrap_or(value)
    }

    /// This node and those along a field path for as far as it leads, each with the rest of the path.
    pub(super) fn trail(self, field: &str) -> impl Iterator<Item = (Self, &str)> {
        std::iter::successors(Some((self, field)), |(node, rest)| node.step(rest))
    }

    fn step(self, field: &str) -> Option<(Self, &str)> {
        let field = field.strip_prefix('.').unwrap_or(field);
        if field.is_empty() {
            return None;
        }
        if let Some((inside, rest)) = field.strip_prefix('[').and_then(|field| field.split_once(']')) {
            let child = match inside.parse() {
                Ok(index) if self.is_list() => self.children().nth(index),
                _ => self.get(inside.trim_matches(['"', '\''])),
            };
            return Some((child?, rest));
        }
        let matches = self.children().filter_map(|member| {
            let rest = field.strip_prefix(&*member.key().filter(|key| !key.is_empty())?)?;
            (rest.is_empty() || rest.starts_with(['.', '['])).then_some((member, rest))
        });
        matches.min_by_key(|(_, rest)| rest.len())
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({})", self.location())
    }
}
