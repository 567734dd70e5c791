//! Reads rule files, and checks what their types cannot.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::json;
use smol_str::SmolStr;

use super::{
    COMMON, Catalog,
    format::{File, KindName, KindRule, ReferenceRule, is_group, parse_kind},
    kind::Kind,
};
use crate::{
    field::{Path, Step},
    manifest::{self, Error, Node, Problem, Source},
};

/// The version of the format.
const VERSION: u32 = 1;
/// The size of one file: many times that of all the built-in rules together.
const MAX_BYTES: usize = 1 << 20;
/// Fragments nest no deeper than this, which also ends a cycle of them.
const MAX_NESTING: usize = 8;
/// One file unfolds to no more references than this.
const MAX_REFERENCES: usize = 100_000;

/// The rules of one API group.
#[derive(Clone, Debug, Default)]
pub(super) struct Group {
    pub(super) native: bool,
    pub(super) kinds: HashMap<SmolStr, Kind>,
    /// What other files may use; only the common group has any.
    fragments: HashMap<String, Arc<[ReferenceRule]>>,
}

/// A file whose fragments are linked in, and in which nothing is wrong.
struct Linked {
    file: File,
    template_references: BTreeMap<String, Vec<ReferenceRule>>,
    fragments: HashMap<String, Arc<[ReferenceRule]>>,
}

impl Group {
    fn merge(&mut self, file: File, mut template_references: BTreeMap<String, Vec<ReferenceRule>>) {
        self.native |= file.native;
        for (name, mut rule) in file.kinds {
            if file.status.is_some() {
                let readiness = rule.readiness.get_or_insert_default();
                readiness.status = readiness.status.or(file.status);
            }
            let templates = template_references.remove(&name).unwrap_or_default();
            self.kinds.entry(name.into()).or_default().merge(rule, templates);
        }
    }
}

impl Catalog {
    /// Adds the rules in `source`, one API group to a document, over those already here. After an error, nothing
    /// has been added.
    pub fn add_rules(&mut self, source: &Source) -> Result<(), Error> {
        let refusal = |message: String| Error {
            location: manifest::Location::of_file(source.name()),
            problem: Problem::Shape(message),
        };
        if source.text().len() > MAX_BYTES {
            return Err(refusal(format!("a rule file may have up to {} MiB; split it", MAX_BYTES >> 20)));
        }
        let documents = manifest::documents(source)?;
        if documents.is_empty() {
            return Err(refusal("there are no rules in this file".into()));
        }
        let common = self.group(COMMON);
        let files =
            documents.iter().map(|document| link(document.root(), common)).collect::<Result<Vec<_>, _>>()?;
        for Linked { file, template_references, .. } in files {
            let mut group = self.group(&file.group).cloned().unwrap_or_default();
            let slot = self.groups.entry(SmolStr::new(&file.group)).or_default();
            group.merge(file, template_references);
            slot.group = group.into();
        }
        Ok(())
    }

    pub(super) fn load_embedded(&self, (name, text): (&str, &str)) -> Group {
        // Most files use no fragment, and need not wait for the common ones to be parsed.
        let is_user = name != "common" && (text.contains("use:") || text.contains("podTemplates:"));
        let common = is_user.then(|| self.group(COMMON)).flatten();
        let read = || {
            link(manifest::documents(&Source::from_text(format!("{name}.yaml"), text)?)?[0].root(), common)
        };
        let linked = read().unwrap_or_else(|error| panic!("a built-in rule file is broken: {error}"));
        let mut group = Group { fragments: linked.fragments, ..Group::default() };
        group.merge(linked.file, linked.template_references);
        group
    }
}

fn link(root: Node<'_>, common: Option<&Group>) -> Result<Linked, Error> {
    if root.get("version").is_none_or(|version| version.value() != VERSION) {
        return Err(fault(
            root,
            "version",
            format!("a rule file needs `version: {VERSION}`, the one that this prereq reads"),
        ));
    }
    let mut file: File = root.deserialize()?;
    if !is_group(&file.group) && file.group != COMMON {
        return Err(fault(root, "group", "this is not an API group such as `apps`; leave the version out"));
    }
    let written = std::mem::take(&mut file.fragments);
    let mut linker = Linker { root, common, written: &written, linked: HashMap::default(), unfolded: 0 };
    for name in written.keys() {
        linker.fragment(name, "fragments", 0)?;
    }
    let mut template_references = BTreeMap::new();
    for (name, rule) in &mut file.kinds {
        template_references.insert(name.clone(), linker.kind(name, rule)?);
    }
    Ok(Linked { file, template_references, fragments: linker.linked })
}

fn fault(root: Node<'_>, field: &str, message: impl Into<String>) -> Error {
    Error { location: root.locate(field), problem: Problem::Shape(message.into()) }
}

struct Linker<'a> {
    root: Node<'a>,
    common: Option<&'a Group>,
    written: &'a BTreeMap<String, Vec<ReferenceRule>>,
    linked: HashMap<String, Arc<[ReferenceRule]>>,
    unfolded: usize,
}

impl Linker<'_> {
    /// Links the references of a kind, and returns those for its pod templates.
    fn kind(&mut self, name: &str, rule: &mut KindRule) -> Result<Vec<ReferenceRule>, Error> {
        let at = format!("kinds[\"{name}\"]");
        if name != COMMON && parse_kind(name).is_none_or(|kind| !kind.group().is_empty()) {
            return Err(fault(self.root, &at, format!("{name:?} is not a kind such as `Certificate`")));
        }
        for (index, provision) in rule.provides.iter().enumerate() {
            if provision.kind.kind().is_none() || !provision.path.is_plain() {
                return Err(fault(
                    self.root,
                    &format!("{at}.provides[{index}]"),
                    "`kind` must be one kind, and `path` start with a key",
                ));
            }
        }
        self.rules(rule.references.as_deref_mut().unwrap_or_default(), &format!("{at}.references"), 0)?;
        let template = |path: &Path| {
            // A path that searches finds more than templates.
            let when = path.steps.contains(&Step::Deep).then_some(".spec.containers");
            let rule = json!({"path": path.to_string(), "use": "podTemplate", "guessed": name == COMMON, "when": Vec::from_iter(when)});
            ReferenceRule::deserialize(rule).expect("a path reads back as it prints")
        };
        let mut templates: Vec<_> = rule.pod_templates.iter().map(template).collect();
        self.rules(&mut templates, &format!("{at}.podTemplates"), 0)?;
        Ok(templates)
    }

    fn rules(&mut self, rules: &mut [ReferenceRule], list: &str, depth: usize) -> Result<(), Error> {
        for (index, rule) in rules.iter_mut().enumerate() {
            let at = format!("{list}[{index}]");
            if let Some((key, message)) = flaw(rule) {
                return Err(fault(self.root, &format!("{at}.{key}"), message));
            }
            if let Some(name) = &rule.fragment {
                rule.rules = self.fragment(name, &format!("{at}.use"), depth + 1)?;
            }
            if !self.count(rule, 0) {
                return Err(fault(
                    self.root,
                    &at,
                    format!(
                        "fragments unfold past the limit of {MAX_REFERENCES} references or {MAX_NESTING} levels"
                    ),
                ));
            }
        }
        Ok(())
    }

    /// Whether the file stays within the limits with `rule` unfolded.
    fn count(&mut self, rule: &ReferenceRule, depth: usize) -> bool {
        self.unfolded += 1;
        self.unfolded <= MAX_REFERENCES
            && depth <= MAX_NESTING
            && rule.rules.iter().all(|inner| self.count(inner, depth + 1))
    }

    fn fragment(&mut self, name: &str, at: &str, depth: usize) -> Result<Arc<[ReferenceRule]>, Error> {
        if let Some(rules) = self.linked.get(name) {
            return Ok(Arc::clone(rules));
        }
        let Some(rules) = self.written.get(name) else {
            let shared = self.common.and_then(|common| common.fragments.get(name));
            return shared
                .cloned()
                .ok_or_else(|| fault(self.root, at, format!("there is no fragment {name:?}")));
        };
        if depth > MAX_NESTING {
            return Err(fault(
                self.root,
                at,
                format!("fragments use themselves, or nest deeper than {MAX_NESTING} levels"),
            ));
        }
        let mut rules = rules.clone();
        self.rules(&mut rules, &format!("fragments[\"{name}\"]"), depth)?;
        Ok(Arc::clone(self.linked.entry(name.to_owned()).or_insert(rules.into())))
    }
}

/// The key at which a reference makes no sense, and why.
fn flaw(rule: &ReferenceRule) -> Option<(&'static str, &'static str)> {
    let has_kind = rule.to.first().and_then(KindName::kind).is_some();
    let asks_content =
        !rule.keys.is_empty() || rule.keys_from.is_some() || rule.port.is_some() || rule.port_from.is_some();
    [
        (!rule.path.is_plain(), "path", "this path must start with a key"),
        (rule.fragment.is_some() != rule.to.is_empty(), "to", "a reference needs either `to` or `use`"),
        (
            rule.fragment.is_some() && (asks_content || rule.ready),
            "use",
            "keys, ports and `ready` belong in the fragment",
        ),
        (
            rule.kind_from.is_none() && (rule.to.len() > 1 || !(has_kind || rule.to.is_empty())),
            "to",
            "choosing among kinds needs `kindFrom`",
        ),
        (rule.kind_from.is_none() && rule.group_from.is_some(), "groupFrom", "`groupFrom` needs `kindFrom`"),
        (
            rule.ready && asks_content,
            "ready",
            "ask for readiness and for keys or ports in separate references",
        ),
    ]
    .into_iter()
    .find_map(|(is_flawed, key, message)| is_flawed.then_some((key, message)))
}
