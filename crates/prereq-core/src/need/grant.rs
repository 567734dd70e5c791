//! Permission to refer across namespaces.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    Catalog, Cause, Code, GroupKind, Id, Object,
    field::{Path, Place},
};

/// A reference that an object in the target's namespace has to allow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grant {
    /// The kind of object that can allow it, such as ReferenceGrant.
    pub by: GroupKind,
    /// The object that refers.
    pub from: Id,
    /// The object that it refers to.
    pub to: Id,
}

/// How a kind allows references into its namespace. An entry is a string, which may be `*`, or a map whose
/// `group`, `kind` and `namespace` or `name` must match as far as they are set.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Permits {
    /// The entries for the namespaces that may refer.
    pub(crate) from: Path,
    /// Beside each of those, the entries for the names that it may refer to.
    pub(crate) to: Path,
}

impl Grant {
    pub(super) fn judge(&self, catalog: &Catalog, object: &Object) -> Option<Cause> {
        let (tree, mut allowed) = (object.value(), false);
        if let Some(permits) = catalog.permits(object.id().kind()) {
            Place::root(&tree).each(&permits.from, &mut |from| {
                if covers(
                    from.value,
                    self.from.kind(),
                    "namespace",
                    self.from.namespace().unwrap_or_default(),
                ) {
                    from.each(&permits.to, &mut |to| {
                        allowed |= covers(to.value, self.to.kind(), "name", self.to.name());
                    });
                }
            });
        }
        (!allowed).then(|| self.refusal())
    }

    pub(super) fn refusal(&self) -> Cause {
        let (from, namespace) = (self.from.kind().kind(), self.from.namespace().unwrap_or_default());
        let predicate = format_args!("has no {} for {from} in namespace {namespace}", self.by.kind());
        Cause::about(Code::NotPermitted, &self.to, predicate)
    }
}

fn covers(entry: &Value, kind: &GroupKind, key: &str, wanted: &str) -> bool {
    if let Some(word) = entry.as_str() {
        return word == "*" || word == wanted;
    }
    let fits = |(key, wanted): (&str, &str)| entry[key].as_str().is_none_or(|found| found == wanted);
    entry.is_object() && [("group", kind.group()), ("kind", kind.kind()), (key, wanted)].into_iter().all(fits)
}
