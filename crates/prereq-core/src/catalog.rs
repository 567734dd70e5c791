//! What is known about each kind: what it refers to, what it provides, and when it is ready.
//!
//! The rules are data, one YAML file per API group in this crate's `rules` folder, and users add their own in
//! the same format. [`Catalog::references`] turns an object into needs, and [`Need::judge`](crate::Need::judge)
//! judges each against a view. To ask whether waiting would help, judge against a [`Forecast`] of that view.
//!
//! ```
//! use prereq_core::{Catalog, Object};
//!
//! let pod = Object::from_value(&serde_json::json!({
//!     "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "web"},
//!     "spec": {"volumes": [{"name": "tls", "secret": {"secretName": "web-tls"}}]},
//! }))?;
//! let secret = Catalog::builtin().references(&pod).pop().unwrap();
//! assert_eq!(secret.need.target.to_string(), "Secret shop/web-tls");
//! assert_eq!(secret.need.field.unwrap(), "spec.volumes[0].secret.secretName");
//! assert_eq!(secret.consequence, "cannot start without it");
//! # Ok::<(), prereq_core::ObjectError>(())
//! ```

mod annotations;
mod definition;
#[cfg(test)]
mod fixtures;
mod forecast;
pub(crate) mod format;
mod kind;
mod listing;
mod load;
mod provision;
mod reference;
mod verify;

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use smol_str::SmolStr;

pub use self::{
    annotations::{DEPENDS_ON, PROVIDES},
    forecast::Forecast,
    listing::{KindSummary, ReferenceSummary},
    provision::{PodTemplate, Provision},
    reference::{Impact, Reference},
    verify::{Mismatch, Verification},
};
use self::{definition::Definition, kind::Kind, load::Group};
use crate::{
    GroupKind, Id, Object, Scope, View,
    need::Permits,
    readiness::{self, Readiness, Reporting, State, StatusError},
};

/// The name and text of each file in `rules`.
const EMBEDDED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// The group of the fragments that any file may use, and the kind in it that holds the conventions.
const COMMON: &str = "*";

/// Rules for kinds. The default one has the built-in rules, each group of which is parsed on first use.
#[derive(Clone, Debug)]
pub struct Catalog {
    groups: HashMap<SmolStr, Slot>,
    definitions: HashMap<GroupKind, Definition>,
}

#[derive(Clone, Debug, Default)]
struct Slot {
    embedded: Option<(&'static str, &'static str)>,
    group: OnceLock<Group>,
}

impl Default for Catalog {
    fn default() -> Self {
        let slot = |&(name, text): &(&'static str, &'static str)| {
            let group = match name {
                "core" => "",
                "common" => COMMON,
                group => group,
            };
            (SmolStr::new_static(group), Slot { embedded: Some((name, text)), group: OnceLock::new() })
        };
        Self { groups: EMBEDDED.iter().map(slot).collect(), definitions: HashMap::default() }
    }
}

impl Catalog {
    /// The shared catalog of the built-in rules alone.
    pub fn builtin() -> &'static Self {
        static BUILTIN: LazyLock<Catalog> = LazyLock::new(Catalog::default);
        &BUILTIN
    }

    /// Takes note of a CRD: its name, its kind's scope, and whether a status is to be expected. Any other
    /// object is passed over.
    pub fn learn(&mut self, object: &Object) {
        self.definitions.extend(Definition::read(object));
    }

    /// The learnt CRD that defines `kind`.
    pub fn definition(&self, kind: &GroupKind) -> Option<&Id> {
        self.definitions.get(kind).map(|definition| &definition.crd)
    }

    /// Whether `kind` is in a group of Kubernetes itself, and so needs no CRD.
    pub fn is_native(&self, kind: &GroupKind) -> bool {
        self.group(kind.group()).is_some_and(|group| group.native)
    }

    /// Whether a rule says what `kind` refers to. For any other kind that is guessed.
    pub fn has_rules(&self, kind: &GroupKind) -> bool {
        self.kind(kind).is_some_and(Kind::states_references) || self.is_native(kind)
    }

    /// Whether an object of `kind` can need anything but its Namespace, or be anything but ready.
    pub fn is_active(&self, kind: &GroupKind) -> bool {
        let has_rule = |kind: &Kind| kind.states_references() || kind.rule.readiness.is_some();
        !self.is_native(kind) || self.kind(kind).is_some_and(has_rule)
    }

    /// The scope of `kind`, by its CRD or its rules.
    pub fn scope(&self, kind: &GroupKind) -> Option<Scope> {
        self.definitions.get(kind).map(|definition| definition.scope).or_else(|| match self.kind(kind) {
            Some(kind) => kind.rule.scope.or(Some(Scope::Namespaced)),
            None => self.is_native(kind).then_some(Scope::Namespaced),
        })
    }

    /// Whether every cluster has this object, or every install of its kind's controller.
    pub fn is_built_in(&self, id: &Id) -> bool {
        self.built_in_keys(id).is_some()
    }

    /// Reads an object's readiness. Without a status, a custom object is pending if its rule or its CRD's
    /// `status.conditions` say that one will come, ready if they say otherwise, and unknown with neither.
    pub fn assess(&self, object: &Object) -> Readiness {
        self.assess_or(object, |definition| match definition {
            Definition { has_conditions: true, .. } => Some(Reporting::Always),
            Definition { .. } => Some(Reporting::Sometimes),
        })
    }

    /// The same, where other objects tell more: a claim that waits for its first consumer is suspended.
    pub fn assess_in(&self, object: &Object, view: &dyn View) -> Readiness {
        let readiness = self.assess(object);
        if readiness.state == State::Progressing && readiness::awaits_first_consumer(object, view) {
            return Readiness {
                state: State::Suspended,
                message: "it is waiting for its first consumer".into(),
            };
        }
        readiness
    }

    /// The same for someone who asked for readiness: only a rule, or a schema with no status, excuses silence.
    pub(crate) fn assess_strictly(&self, object: &Object) -> Readiness {
        self.assess_or(object, |definition| (!definition.has_status).then_some(Reporting::Sometimes))
    }

    /// The errors that an object's status lists for its current generation, and what each is waiting for.
    pub fn status_errors(&self, object: &Object) -> Vec<StatusError> {
        self.readiness_rule(object.id().kind()).0.errors(object)
    }

    fn assess_or(&self, object: &Object, by_schema: impl Fn(&Definition) -> Option<Reporting>) -> Readiness {
        let kind = object.id().kind();
        let (rule, reporting) = self.readiness_rule(kind);
        readiness::assess_by(object, rule, reporting.or_else(|| by_schema(self.definitions.get(kind)?)))
    }

    fn readiness_rule(&self, kind: &GroupKind) -> (&readiness::Rule, Option<Reporting>) {
        static GENERIC: LazyLock<readiness::Rule> = LazyLock::new(readiness::Rule::default);
        match self.kind(kind).and_then(|kind| kind.rule.readiness.as_ref()) {
            Some(rule) => (rule, rule.status.or(Some(Reporting::Always))),
            None => (&GENERIC, self.is_native(kind).then_some(Reporting::Never)),
        }
    }

    fn group(&self, name: &str) -> Option<&Group> {
        let slot = self.groups.get(name)?;
        Some(
            slot.group.get_or_init(|| slot.embedded.map(|file| self.load_embedded(file)).unwrap_or_default()),
        )
    }

    fn kind(&self, kind: &GroupKind) -> Option<&Kind> {
        self.group(kind.group())?.kinds.get(kind.kind())
    }

    /// The rules for the references of `kind`: its own, or else the conventions.
    fn describing_kind(&self, kind: &GroupKind) -> Option<&Kind> {
        match self.kind(kind) {
            own if own.is_some_and(Kind::states_references) || self.is_native(kind) => own,
            _ => self.group(COMMON)?.kinds.get(COMMON),
        }
    }

    /// The same, unless a glance at the text of `object` shows that they would find nothing.
    fn describing(&self, object: &Object) -> Option<&Kind> {
        self.describing_kind(object.id().kind()).filter(|kind| kind.may_apply(object))
    }

    pub(crate) fn permits(&self, kind: &GroupKind) -> Option<&Permits> {
        self.kind(kind)?.rule.permits.as_ref()
    }

    /// The keys of a built-in object; none if they are not known.
    fn built_in_keys(&self, id: &Id) -> Option<Vec<SmolStr>> {
        let (_, keys) =
            self.kind(id.kind())?.rule.built_in.iter().find(|(pattern, _)| matches(pattern, id))?;
        Some(keys.iter().map(|key| key.0.clone()).collect())
    }

    fn is_implicit(&self, id: &Id) -> bool {
        self.kind(id.kind()).is_some_and(|kind| kind.rule.implicit.iter().any(|pattern| matches(pattern, id)))
    }

    fn is_from_other_install(&self, id: &Id) -> bool {
        self.kind(id.kind())
            .is_some_and(|kind| kind.rule.other_install.iter().any(|pattern| matches(pattern, id)))
    }
}

/// `pattern` is `[NAMESPACE/]NAME`, and each part may hold one `*`.
fn matches(pattern: &str, id: &Id) -> bool {
    let fits = |pattern: &str, text: &str| match pattern.split_once('*') {
        Some((start, end)) => text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == text,
    };
    let (namespace, name) = pattern.split_once('/').unwrap_or(("*", pattern));
    fits(name, id.name()) && fits(namespace, id.namespace().unwrap_or_default())
}
