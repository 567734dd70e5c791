//! What objects declare about themselves in annotations.

use super::{Catalog, Scope, format::parse_kind};
use crate::{Cause, Code, GroupKind, Id, Object};

/// The annotation that lists what must be ready before an object is written.
pub const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
/// The annotation that lists what an object will create.
pub const PROVIDES: &str = "prereq/provides";

pub(super) fn field(annotation: &str) -> String {
    format!("metadata.annotations[\"{annotation}\"]")
}

/// Each entry of a list in an annotation, or why it is not of the `expected` form.
fn entries(
    object: &Object,
    annotation: &str,
    expected: &str,
    parse: impl Fn(&[&str]) -> Option<Id>,
) -> Vec<Result<Id, Cause>> {
    let Some(list) = object.annotation(annotation) else { return Vec::new() };
    let entry = |entry: &str| {
        parse(&entry.split('/').collect::<Vec<_>>())
            .filter(|id| !(id.name().is_empty() || id.kind().kind().is_empty() || id.namespace() == Some("")))
            .ok_or_else(|| {
                Cause::new(Code::Invalid, format!("{entry:?} is not {expected}")).at(field(annotation))
            })
    };
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(entry).collect()
}

pub(super) fn depends_on(object: &Object) -> Vec<Result<Id, Cause>> {
    let expected = "GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME";
    entries(object, DEPENDS_ON, expected, |parts| match *parts {
        [group, kind, name] => Some(Id::new(GroupKind::new(group, kind), None, name)),
        [group, "namespaces", namespace, kind, name] => {
            Some(Id::new(GroupKind::new(group, kind), Some(namespace), name))
        }
        _ => None,
    })
}

pub(super) fn provides(catalog: &Catalog, object: &Object) -> Vec<Result<Id, Cause>> {
    entries(object, PROVIDES, "KIND[.GROUP]/[NAMESPACE/]NAME of a known kind", |parts| {
        let (kind, namespace, name) = match *parts {
            [kind, name] => (kind, object.id().namespace().unwrap_or("*"), name),
            [kind, namespace, name] => (kind, namespace, name),
            _ => return None,
        };
        let kind =
            if kind.contains('.') { parse_kind(kind) } else { catalog.kinds_named(kind).into_iter().next() }?;
        let is_namespaced = catalog.scope(&kind) != Some(Scope::Cluster);
        Some(Id::new(kind, is_namespaced.then_some(namespace), name))
    })
}

impl Catalog {
    /// The entries of [`DEPENDS_ON`] and [`PROVIDES`] that cannot be read, and are therefore left out.
    pub fn malformed_annotations(&self, object: &Object) -> Vec<Cause> {
        depends_on(object).into_iter().chain(provides(self, object)).filter_map(Result::err).collect()
    }
}
