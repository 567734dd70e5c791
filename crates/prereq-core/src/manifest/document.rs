//! One YAML or JSON document.

use std::{fmt, sync::Arc};

use super::{
    Node, Source,
    builder::{Branch, Builder, Entry, Tree},
    error::Fault,
    scalar::Scalar,
};

/// One document, or one item of a list. Cheap to clone. `Debug` shows only where it is.
#[derive(Clone)]
pub struct Document {
    source: Source,
    /// The items of a list share its tree.
    tree: Arc<Tree>,
    entry: usize,
    offset: usize,
}

impl Document {
    pub(super) fn new(source: Source, tree: Tree) -> Self {
        Self { source, tree: Arc::new(tree), entry: 0, offset: 0 }
    }

    /// Its top value.
    pub fn root(&self) -> Node<'_> {
        Node { source: &self.source, branch: self.tree.branch(self.entry, self.offset) }
    }

    /// The file that it is in.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The value at a field path, as a document of its own.
    pub fn part(&self, field: &str) -> Option<Self> {
        self.root().at(field).map(|node| self.narrowed_to(node))
    }

    /// `node` must be part of this document.
    pub(super) fn narrowed_to(&self, node: Node<'_>) -> Self {
        let entry_bytes = node.branch.entries.as_ptr().addr() - self.tree.entries.as_ptr().addr();
        let offset = node.branch.json.as_ptr().addr() - self.tree.json.as_ptr().addr();
        Self { entry: entry_bytes / size_of::<Entry>(), offset, ..self.clone() }
    }

    /// A copy with the string under `keys` set or removed. The maps above it must exist. Every other field
    /// keeps its position.
    pub(super) fn with(&self, keys: &[&str], value: Option<&str>) -> Self {
        let mut builder = Builder::default();
        match rewrite(&mut builder, self.root().branch, keys, value) {
            Ok(()) => Self::new(self.source.clone(), builder.finish()),
            Err(fault) => unreachable!("adding a string to a map cannot fail: {fault:?}"),
        }
    }
}

fn rewrite(builder: &mut Builder, map: Branch<'_>, keys: &[&str], value: Option<&str>) -> Result<(), Fault> {
    let [key, deeper @ ..] = keys else { return Ok(()) };
    let own = map.entries[0];
    builder.begin(true, own.value)?;
    let mut old = None;
    for member in map.children() {
        if !member.has_key(key) {
            builder.copy_member(member);
        } else if deeper.is_empty() {
            old = Some(member.entries[0]);
        } else {
            builder.scalar(&Scalar::Text((*key).into()), member.entries[0].key)?;
            rewrite(builder, member, deeper, value)?;
        }
    }
    if let (Some(value), []) = (value, deeper) {
        let (key_span, value_span) = old.map_or((own.key, own.key), |old| (old.key, old.value));
        builder.scalar(&Scalar::Text((*key).into()), key_span)?;
        builder.scalar(&Scalar::Text(value.into()), value_span)?;
    }
    builder.end(own.value.range().end);
    Ok(())
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document({})", self.root().location())
    }
}
