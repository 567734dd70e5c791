//! Holds rules against the schemas of CRDs.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::{Catalog, Scope, definition::Definition, kind::Kind};
use crate::{
    GroupKind, Object,
    field::{Path, Step, items},
};

/// The outcome of [`Catalog::verify`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verification {
    /// The kinds that have both rules and a CRD.
    pub verified: Vec<GroupKind>,
    /// The custom kinds that have rules but no CRD among those given.
    pub unverified: Vec<GroupKind>,
    /// The number of paths that were looked up.
    pub paths: usize,
    /// Where rules and schemas disagree.
    pub mismatches: Vec<Mismatch>,
}

/// One disagreement between a rule and a schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Mismatch {
    /// The kind.
    pub kind: GroupKind,
    /// What is wrong.
    pub message: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)
    }
}

impl Catalog {
    /// Checks the scope and every path of each kind that a CRD among `objects` defines. A path has to be in the
    /// schema of one version. Fragments for pod specs are not followed, since kinds embed subsets of those.
    pub fn verify<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) -> Verification {
        let mut outcome = Verification::default();
        for crd in objects {
            let Some((kind, definition)) = Definition::read(crd) else { continue };
            let Some(rules) = self.kind(&kind) else { continue };
            let mut report = |message| outcome.mismatches.push(Mismatch { kind: kind.clone(), message });
            if rules.rule.scope.unwrap_or(Scope::Namespaced) != definition.scope {
                report(format!("the CRD's scope is {:?}", definition.scope));
            }
            let tree = crd.value();
            let versions = items(&tree["spec"]["versions"]);
            for path in paths(rules).iter().flat_map(alternatives) {
                outcome.paths += 1;
                let is_standard =
                    matches!(path.steps.first(), Some(Step::Key(keys)) if keys[0] == "metadata");
                if !is_standard
                    && !versions.iter().any(|version| has(&version["schema"]["openAPIV3Schema"], &path.steps))
                {
                    report(format!("the schema has no field {path}"));
                }
            }
            outcome.verified.push(kind);
        }
        outcome.verified.sort();
        outcome.verified.dedup();
        outcome.mismatches.sort();
        outcome.mismatches.dedup();
        outcome.unverified = self.kinds();
        outcome
            .unverified
            .retain(|kind| !self.is_native(kind) && outcome.verified.binary_search(kind).is_err());
        outcome
    }
}

fn paths(kind: &Kind) -> Vec<Path> {
    let mut paths = kind.provision_paths();
    for one in kind.unfolded() {
        let mut fragments = one.users.iter().filter_map(|user| user.fragment.as_deref());
        if !fragments.any(|name| matches!(name, "podTemplate" | "podSpec")) {
            // The tests of a rule that searches rule out fields which this kind need not have.
            let searches = one.path.steps.contains(&Step::Deep);
            paths.extend(one.field_paths().chain(one.test_paths().filter(|_| !searches)));
            paths.push(one.path.clone());
        }
    }
    paths.extend(kind.pod_label_paths().cloned());
    paths.extend(kind.rule.readiness.iter().flat_map(crate::readiness::Rule::paths));
    paths.extend(
        kind.rule.permits.iter().flat_map(|permits| [permits.from.clone(), permits.to.beside(&permits.from)]),
    );
    paths
}

/// One path for each alternative of each `{a,b}`, so that a misspelt one cannot hide behind the others.
fn alternatives(path: &Path) -> Vec<Path> {
    let mut all = Vec::new();
    for (index, step) in path.steps.iter().enumerate() {
        let Step::Key(keys) = step else { continue };
        for key in keys.iter().filter(|_| keys.len() > 1) {
            let mut one = path.clone();
            one.steps[index] = Step::Key(vec![key.clone()]);
            all.push(one);
        }
    }
    if all.is_empty() { vec![path.clone()] } else { all }
}

fn has(schema: &Value, steps: &[Step]) -> bool {
    let Some((step, rest)) = steps.split_first() else { return schema.is_object() };
    let is_free_form =
        schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true;
    let members = || {
        schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.values())
            .chain(schema.get("additionalProperties"))
    };
    match step {
        // A free-form field somewhere below would vouch for any path at all.
        Step::Deep => {
            (!is_free_form && has(schema, rest))
                || members().chain(schema.get("items")).any(|inner| has(inner, steps))
        }
        _ if is_free_form => true,
        Step::Key(keys) => keys.iter().any(|key| {
            schema["properties"]
                .get(key.as_str())
                .or(schema.get("additionalProperties"))
                .is_some_and(|inner| has(inner, rest))
        }),
        Step::AnyKey => members().any(|inner| has(inner, rest)),
        Step::Each => has(&schema["items"], rest),
        Step::Where(key, _) => {
            has(&schema["items"], &[Step::Key(vec![key.clone()])]) && has(&schema["items"], rest)
        }
    }
}
