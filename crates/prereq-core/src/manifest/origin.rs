//! The way back from a rendered object to what a person wrote.

use super::{Document, Node};

/// The documents that a tool such as kustomize made an object from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The document that defines it.
    pub base: Document,
    /// Documents of the same shape that may have been merged over it, the last applied first.
    pub patches: Vec<Document>,
}

impl Origin {
    /// The counterpart of a trail through the rendered object: in the document that has the same value at its
    /// end, or else in the base for as far as it leads.
    pub(super) fn trace(&self, rendered: &[Node<'_>]) -> Vec<Node<'_>> {
        let agrees = |trail: &Vec<Node<'_>>| {
            let ends = trail.last().zip(rendered.last());
            trail.len() == rendered.len()
                && ends
                    .is_some_and(|(own, other)| own.is_map() || own.is_list() || own.json() == other.json())
        };
        let mut trails =
            [&self.base].into_iter().chain(&self.patches).map(|document| follow(document, rendered));
        trails.find(agrees).unwrap_or_else(|| follow(&self.base, rendered))
    }
}

fn follow<'a>(document: &'a Document, rendered: &[Node<'_>]) -> Vec<Node<'a>> {
    let mut steps = rendered.windows(2);
    std::iter::successors(Some(document.root()), |&node| {
        let &[parent, child] = steps.next()? else { return None };
        match child.key() {
            Some(key) => node.get(&key),
            None if node.is_list() => matching_item(node, parent, child),
            None => None,
        }
    })
    .collect()
}

/// Merging reorders lists, so an item is found by its name. Without a namesake, its place counts as long as the
/// list has kept its length.
fn matching_item<'a>(list: Node<'a>, rendered_list: Node<'_>, item: Node<'_>) -> Option<Node<'a>> {
    let name = item.text("name");
    let namesake = list.children().find(|other| name.is_some() && other.text("name") == name);
    namesake.or_else(|| {
        let place = rendered_list.children().position(|other| std::ptr::eq(other.json(), item.json()))?;
        list.children().nth(place).filter(|_| list.children().count() == rendered_list.children().count())
    })
}
