//! Objects as kubectl's arguments name them.

use anyhow::bail;
use prereq_core::{GroupKind, Id, Scope};

use super::Kinds;

/// `TYPE/NAME...` or `TYPE[,TYPE] [NAME...]`, with the types still as they were written.
#[derive(Clone, Debug)]
pub struct Selection<'a>(Vec<(&'a str, Option<&'a str>)>);

/// One object, or all of a kind.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// The kind.
    pub kind: GroupKind,
    /// Its scope.
    pub scope: Scope,
    /// The name, if one was given.
    pub name: Option<String>,
}

impl<'a> Selection<'a> {
    /// Reads the arguments. None select everything.
    pub fn parse(arguments: &'a [String]) -> anyhow::Result<Self> {
        let Some((first, rest)) = arguments.split_first() else { return Ok(Self(Vec::new())) };
        let mut pairs = Vec::new();
        for argument in if first.contains('/') { arguments } else { rest } {
            match argument.split('/').collect::<Vec<_>>()[..] {
                [kind, name] if first.contains('/') && !kind.is_empty() && !name.is_empty() => {
                    pairs.push((kind, Some(name)));
                }
                [name] if !first.contains('/') && !name.is_empty() => {
                    pairs.extend(first.split(',').map(|kind| (kind, Some(name))));
                }
                _ => bail!(
                    "{argument:?} does not fit: write TYPE/NAME..., or TYPE NAME...; a namespace goes after -n, and a path after -f"
                ),
            }
        }
        if pairs.is_empty() {
            pairs.extend(first.split(',').map(|kind| (kind, None)));
        }
        Ok(Self(pairs))
    }

    /// Whether it names single objects.
    pub fn has_names(&self) -> bool {
        self.0.iter().any(|(_, name)| name.is_some())
    }

    /// Looks the types up.
    pub fn resolve(&self, kinds: &Kinds) -> anyhow::Result<Vec<Wanted>> {
        let mut all = Vec::new();
        for &(written, name) in &self.0 {
            let wanted = |(kind, scope)| Wanted { kind, scope, name: name.map(str::to_owned) };
            all.extend(kinds.find(written, name.is_none())?.into_iter().map(wanted));
        }
        Ok(all)
    }
}

impl Wanted {
    /// Whether the kind lives in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.scope == Scope::Namespaced
    }

    /// `namespace`, unless the kind has none.
    pub fn namespace<'n>(&self, namespace: Option<&'n str>) -> Option<&'n str> {
        namespace.filter(|_| self.is_namespaced())
    }

    /// Whether `id` has this kind and name, in whatever namespace.
    pub fn matches(&self, id: &Id) -> bool {
        *id.kind() == self.kind && self.name.as_ref().is_none_or(|name| name == id.name())
    }
}
