//! What controllers have reported: causes stored in conditions, and Warning Events.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smol_str::SmolStr;

use crate::{
    Catalog, Cause, Check, Code, GroupKind, Id, Need, Object, Query, Strength, Target,
    catalog::{Impact, Reference},
    field::items,
    outlook::Outlook,
};

/// An object's latest Events of this many reasons are shown.
const REASONS: usize = 3;

#[derive(Default)]
pub(super) struct Reports {
    /// By namespace, and then by the UID of the object that they are about.
    warnings: HashMap<SmolStr, HashMap<String, Vec<Warning>>>,
    kinds: HashMap<SmolStr, Vec<GroupKind>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Warning {
    time: String,
    reason: String,
    message: String,
}

impl Reports {
    /// The latest Warning of each reason, the newest first.
    pub(super) fn warnings(&mut self, outlook: &mut Outlook<'_>, object: &Object) -> Vec<Cause> {
        // Events about cluster-scoped objects are kept in `default`.
        let namespace = object.id().namespace().unwrap_or("default");
        let read = || by_object(&outlook.list(&Query::new(GroupKind::EVENT, Some(namespace))));
        let all = self.warnings.entry(namespace.into()).or_insert_with(read).get(object.uid());
        let mut reasons = HashSet::default();
        let latest = all.into_iter().flatten().rev().filter(|one| reasons.insert(&one.reason)).take(REASONS);
        latest.map(|one| Cause::new(Code::NotReady, format!("{}: {}", one.reason, one.message))).collect()
    }

    /// The needs that the conditions of `object` name in the words of a [`Cause`], and that are not among `known`.
    /// They are judged afresh, since a status can be stale.
    pub(super) fn stored_needs(
        &mut self,
        catalog: &Catalog,
        object: &Object,
        known: &[Reference],
    ) -> Vec<Reference> {
        if catalog.is_native(object.id().kind()) {
            return Vec::new();
        }
        let known: HashSet<&Id> = known.iter().flat_map(|one| one.need.target.ids()).collect();
        let (status, mut found) = (object.status(), Vec::new());
        for (index, condition) in items(&status["conditions"]).iter().enumerate() {
            let message = condition["message"].as_str().filter(|_| condition["status"] == "False");
            for (id, check) in
                message.unwrap_or_default().split("; ").filter_map(|one| self.parse(catalog, one))
            {
                if !known.contains(&id) && id != *object.id() {
                    let field = Some(format!("status.conditions[{index}].message"));
                    found.push(Reference {
                        need: Need { target: Target::Object(id), check, strength: Strength::Required, field },
                        impact: Impact::Breaks,
                        consequence: "reports that it needs it".into(),
                        guessed: false,
                        other_install: false,
                        details: Vec::new(),
                    });
                }
            }
        }
        found
    }

    /// Reads `Secret shop/db lacks key user` and the like. A kind's name must be unambiguous.
    fn parse(&mut self, catalog: &Catalog, statement: &str) -> Option<(Id, Check)> {
        let (kind, rest) = statement.split_once(' ')?;
        let (path, predicate) = rest.split_once(' ')?;
        let key =
            predicate.strip_prefix("lacks key ").or_else(|| predicate.strip_prefix("has an empty key "));
        let check = match key {
            Some(key) => Check::FilledKeys(vec![key.into()]),
            None if predicate == "not found" => Check::Exists,
            None if predicate.starts_with("is not ready") || predicate.starts_with("has failed") => {
                Check::Ready
            }
            None => return None,
        };
        let kinds = self.kinds.entry(kind.into()).or_insert_with(|| catalog.kinds_named(kind));
        let kind = kinds.first().filter(|first| kinds.len() == 1 || catalog.is_native(first))?;
        let (namespace, name) =
            path.split_once('/').map_or((None, path), |(namespace, name)| (Some(namespace), name));
        let fits = (catalog.scope(kind) == Some(crate::Scope::Namespaced)) == namespace.is_some();
        fits.then(|| (Id::new(kind.clone(), namespace, name), check))
    }
}

/// The Warnings among `events`, the oldest first.
fn by_object(events: &[Arc<Object>]) -> HashMap<String, Vec<Warning>> {
    let mut index: HashMap<String, Vec<Warning>> = HashMap::default();
    for event in events.iter().map(|event| event.value()).filter(|event| event["type"] == "Warning") {
        let text = |pointer: &str| event.pointer(pointer)?.as_str();
        let times =
            ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"];
        if let Some(uid) = text("/involvedObject/uid").filter(|uid| !uid.is_empty()) {
            index.entry(uid.into()).or_default().push(Warning {
                time: times.into_iter().find_map(text).unwrap_or_default().into(),
                reason: text("/reason").unwrap_or("Warning").into(),
                message: text("/message").unwrap_or_default().trim().into(),
            });
        }
    }
    for warnings in index.values_mut() {
        warnings.sort();
    }
    index
}
