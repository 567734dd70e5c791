//! Flux's `postBuild` substitution. A variable whose value cannot be known stays as it is written.

use foldhash::HashMap;
use prereq_core::{
    GroupKind, Id,
    manifest::{self, Manifest, Node, Source, limits},
};

use crate::input::{Code, Notice, kustomize::ORIGIN, part::Part};

/// The label or annotation that exempts an object.
const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// Defaults nest no deeper than this.
const DEPTH: usize = 8;

/// The ConfigMaps and Secrets that variables may come from. One that has two different definitions is unknown.
#[derive(Default)]
pub(in crate::input) struct Settings(HashMap<Id, Option<Manifest>>);

impl Settings {
    pub fn extend<'a>(&mut self, manifests: impl Iterator<Item = &'a Manifest>, default_namespace: &str) {
        for manifest in
            manifests.filter(|own| [GroupKind::CONFIG_MAP, GroupKind::SECRET].contains(own.id().kind()))
        {
            let id = manifest.id();
            let id = Id::new(id.kind().clone(), id.namespace().or(Some(default_namespace)), id.name());
            let known = self.0.entry(id).or_insert_with(|| Some(manifest.clone()));
            known.take_if(|known| known.object().keys() != manifest.object().keys());
        }
    }

    pub fn get(&self, id: &Id) -> Option<&Manifest> {
        self.0.get(id)?.as_ref()
    }
}

#[derive(Default)]
struct Variables {
    /// `None` is set, but not for us to see.
    values: HashMap<String, Option<String>>,
    /// Whether a source is out of sight, so that any other variable may be set too.
    is_open: bool,
}

/// Substitutes the variables of `kustomization` in what was rendered for it. `find` looks in its namespace.
pub(super) fn apply<'a>(
    kustomization: &Manifest,
    find: impl Fn(GroupKind, &str) -> Option<&'a Manifest>,
    part: &mut Part,
) {
    let Some(post_build) = kustomization.root().at("spec.postBuild") else { return };
    let variables = Variables::of(post_build, find);
    if variables.values.is_empty() && !variables.is_open {
        return;
    }
    for manifest in &mut part.manifests {
        match variables.substituted(manifest) {
            Ok(Some(substituted)) => *manifest = substituted.with_origin(manifest.origin().cloned()),
            Ok(None) => {}
            Err(error) => {
                let message =
                    format!("after the substitutions of Flux {}: {}", kustomization.id(), error.problem);
                part.notices.push(Notice::new(Code::RenderFailed, manifest.location(), message));
            }
        }
    }
}

impl Variables {
    fn of<'a>(post_build: Node<'_>, find: impl Fn(GroupKind, &str) -> Option<&'a Manifest>) -> Self {
        let mut variables = Self::default();
        for reference in post_build.get("substituteFrom").into_iter().flat_map(Node::children) {
            let kind = GroupKind::new("", &reference.text("kind").unwrap_or_default());
            match find(kind, &reference.text("name").unwrap_or_default()) {
                // A Secret's value would end up in names, and so in our output.
                Some(source) if *source.id().kind() == GroupKind::SECRET || source.is_encrypted() => {
                    variables
                        .values
                        .extend(source.object().keys().iter().map(|key| (key.name.to_string(), None)));
                }
                Some(source) => variables.set(source.root().get("data")),
                None => variables.is_open = true,
            }
        }
        variables.set(post_build.get("substitute"));
        variables
    }

    fn set(&mut self, map: Option<Node<'_>>) {
        for entry in map.into_iter().flat_map(Node::children) {
            let value = entry.as_str().unwrap_or(entry.json().into()).replace('\n', "");
            self.values.insert(entry.key().unwrap_or_default().into(), Some(value));
        }
    }

    /// Flux substitutes in the YAML text, so a value can change its type.
    fn substituted(&self, manifest: &Manifest) -> Result<Option<Manifest>, manifest::Error> {
        let root = manifest.root();
        let is_exempt = ["labels", "annotations"].iter().any(|map| {
            root.text(&format!("metadata.{map}[{SWITCH}]")).is_some_and(|value| value == "disabled")
        });
        if is_exempt || !manifest.json().contains("${") {
            return Ok(None);
        }
        let place = root.location();
        let text = self.expand(&place.source().text()[place.range()], DEPTH);
        let substituted = manifest::load(&Source::from_text(place.file(), text)?).into_manifests()?.pop();
        Ok(substituted.map(|own| own.without_annotation(ORIGIN)))
    }

    fn expand(&self, mut text: &str, depth: usize) -> String {
        let mut expanded = String::with_capacity(text.len());
        // Past the limit the result is refused, so it need not be finished.
        while let Some((before, after)) = text.split_once('$')
            && expanded.len() <= limits::FILE_BYTES
        {
            expanded.push_str(before);
            text = after;
            if let Some(rest) = after.strip_prefix('$') {
                text = rest;
            } else if after.starts_with('{') {
                let Some(end) = closing_brace(after) else {
                    expanded.push('$');
                    break;
                };
                expanded +=
                    &self.evaluate(&after[1..end], depth).unwrap_or_else(|| format!("${}", &after[..=end]));
                text = &after[end + 1..];
                continue;
            }
            expanded.push('$');
        }
        expanded + text
    }

    /// `NAME`, or `NAME` with a default. Flux's string functions are left unknown.
    fn evaluate(&self, expression: &str, depth: usize) -> Option<String> {
        let operation = expression.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let value = match self.values.get(&expression[..expression.len() - operation.len()]) {
            Some(value) => value.clone()?,
            None if self.is_open => return None,
            None => String::new(),
        };
        match [":=", ":-", "="].iter().find_map(|operator| operation.strip_prefix(operator)) {
            Some(default) if value.is_empty() => Some(self.expand(default, depth.checked_sub(1)?)),
            Some(_) => Some(value),
            None => operation.is_empty().then_some(value),
        }
    }
}

/// Where the brace that opens `text` is closed.
fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 0;
    text.bytes().position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open == 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_known_stays_as_it_is_written() {
        let values = [("A".into(), Some("a".into())), ("HIDDEN".into(), None)].into_iter().collect();
        let mut variables = Variables { values, is_open: false };
        let text = "${A} $A $${A} [${B}] ${B:=${A}-b} ${A:-c} ${HIDDEN:=d} ${A^^} ${A";
        assert_eq!(variables.expand(text, DEPTH), "a $A ${A} [] a-b a ${HIDDEN:=d} ${A^^} ${A");
        variables.is_open = true;
        assert_eq!(variables.expand("${A} ${B} ${B:=b}", DEPTH), "a ${B} ${B:=b}");
    }
}
