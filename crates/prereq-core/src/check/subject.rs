//! Which objects are checked, and what they ask not to hear about.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::{Finding, Report, Severity};
use crate::{
    Catalog, Code, GroupKind, Object,
    field::{Shape, items},
    suggest,
};

/// The annotation that lists the codes to silence on an object.
pub const IGNORE: &str = "prereq/ignore";

const JOB: GroupKind = GroupKind::of("batch", "Job");

static OWNERS: LazyLock<Shape> = LazyLock::new(|| Shape::default().with(&["metadata.ownerReferences"]));

/// An object to check, and its index among those that were given.
#[derive(Clone, Copy)]
pub(super) struct Subject<'o> {
    pub position: usize,
    pub object: &'o Object,
}

/// Leaves out the stored objects that need nothing any more, and those made from a template that is checked itself:
/// an old ReplicaSet may well name a ConfigMap that is gone.
pub(super) fn worth_checking<'o>(catalog: &Catalog, objects: &[&'o Object]) -> Vec<Subject<'o>> {
    let stored = objects.iter().filter(|object| !object.uid().is_empty());
    let kinds: HashMap<&str, &GroupKind> = stored.map(|object| (object.uid(), object.id().kind())).collect();
    let is_copy = |object: &Object| {
        let owner = object.controller().and_then(|uid| kinds.get(uid));
        owner.is_some_and(|owner| catalog.children(owner).contains(object.id().kind()))
    };
    let all = objects.iter().enumerate().map(|(position, object)| Subject { position, object });
    all.filter(|Subject { object, .. }| !(needs_nothing(object) || is_copy(object))).collect()
}

/// Whether a controller has made `object` from something that `catalog` judges itself, by its owner reference alone.
pub fn is_copy(catalog: &Catalog, object: &Object) -> bool {
    let makes_it = |owner: &serde_json::Value| {
        let text = |field: &str| owner[field].as_str().unwrap_or_default();
        let kind = GroupKind::from_api_version(text("apiVersion"), text("kind"));
        owner["controller"] == true && catalog.children(&kind).contains(object.id().kind())
    };
    object.controller().is_some()
        && items(&OWNERS.read(object.json())["metadata"]["ownerReferences"]).iter().any(makes_it)
}

/// Whether `object` is being deleted, or is a stored Pod or Job that has ended.
pub fn needs_nothing(object: &Object) -> bool {
    if object.is_terminating() {
        return true;
    }
    if object.uid().is_empty() || ![GroupKind::POD, JOB].contains(object.id().kind()) {
        return false;
    }
    let status = object.status();
    let is_final = |condition: &serde_json::Value| {
        matches!(condition["type"].as_str(), Some("Complete" | "Failed")) && condition["status"] == "True"
    };
    matches!(status["phase"].as_str(), Some("Succeeded" | "Failed"))
        || items(&status["conditions"]).iter().any(is_final)
}

impl Subject<'_> {
    /// What there is to report of its `findings`.
    pub fn report(self, findings: Vec<Finding>) -> Report {
        let mut report = without_ignored(self.object, findings);
        for finding in &mut report.findings {
            finding.position = self.position;
        }
        report
    }
}

/// The words in the [`IGNORE`] annotation of `object`.
pub fn ignored(object: &Object) -> Vec<String> {
    let list = object.annotation(IGNORE).unwrap_or_default();
    list.split(',').map(str::trim).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The `findings` of `object` that it does not ignore, and one for each word in that list that is no code.
fn without_ignored(object: &Object, mut findings: Vec<Finding>) -> Report {
    if findings.is_empty() {
        return Report::default();
    }
    let words = ignored(object);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let before = findings.len();
    findings.retain(|finding| !words.contains(&finding.code.as_str()));
    let ignored = before - findings.len();
    let codes = || Code::ALL.iter().map(|code| code.as_str());
    for word in words.into_iter().filter(|word| !codes().any(|code| code == *word)) {
        let field = format!("metadata.annotations[\"{IGNORE}\"]");
        findings.push(Finding {
            detail: Some(word.into()),
            help: suggest::nearest(word, codes()).map(|code| format!("did you mean `{code}`?")),
            ..Finding::new(
                Code::Invalid,
                Severity::Warning,
                object.id(),
                &field,
                format!("{word:?} is no code to ignore"),
            )
        });
    }
    Report { findings, external: Vec::new(), ignored }
}
