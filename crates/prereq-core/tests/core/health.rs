//! Readiness against the expectations that Argo CD publishes for its health checks.

use std::collections::BTreeSet;

use prereq_core::{
    Catalog, Object,
    manifest::{self, Source},
    readiness::State,
};

use crate::support::folder;

/// Where we answer otherwise on the merits, and why.
const DISAGREEMENTS: &[(&str, &str)] = &[
    ("CustomResourceDefinition/crd-v1-non-structual-degraded", "it is established, and so serves its kind"),
    ("KafkaBridge/healthy", "it is being deleted, and its status is for an older generation"),
    ("KafkaConnect/healthy", "it is being deleted"),
    ("KafkaConnector/healthy", "it is being deleted, and its status is for an older generation"),
    ("HTTPProxy/parent_child", "its controller calls it invalid"),
    ("Pod/pod-running-restart-never", "its Ready condition is true, though it has not run to its end"),
    (
        "Pod/pod-running-restart-never-hook-with-ignore-annotation",
        "the same, and Argo CD's hooks mean nothing here",
    ),
    (
        "HTTPRoute/healthy_multiple_generations",
        "the only parent that its spec names has a stale, negative entry",
    ),
    ("Cluster/progressing_provisioning", "its Ready condition is true, and that outranks a phase"),
    (
        "MachineHealthCheck/degraded_expectedMachines",
        "the check works; it is the machines that are unhealthy",
    ),
];

struct Case {
    name: String,
    object: Object,
    is_healthy: bool,
}

fn cases() -> Vec<Case> {
    let pattern = folder("PREREQ_CORPUS").join("health/*/*/health_test.yaml");
    let first = |path: &_| manifest::documents(&Source::open(path).unwrap()).unwrap()[0].root().value();
    let mut cases = Vec::new();
    for index in glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap) {
        for test in first(&index)["tests"].as_array().unwrap() {
            let path = index.with_file_name(test["inputPath"].as_str().unwrap());
            let mut value = first(&path);
            // Upstream's samples are cut down by hand; all stand for stored objects.
            value["metadata"]["name"] = "sample".into();
            value["metadata"]["uid"] = "stored".into();
            let object =
                Object::from_value(&value).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            let name = format!("{}/{}", object.id().kind().kind(), path.file_stem().unwrap().display());
            cases.push(Case { name, object, is_healthy: test["healthStatus"]["status"] == "Healthy" });
        }
    }
    assert_eq!(cases.len(), 266);
    cases
}

/// The mean of the shares that are right among the healthy and among the others, and the cases that are wrong.
fn balanced_accuracy<'a>(catalog: &Catalog, cases: &'a [Case]) -> (f64, BTreeSet<&'a str>) {
    let (mut right, mut all, mut wrong) = ([0.0; 2], [0.0; 2], BTreeSet::new());
    for case in cases {
        let readiness = catalog.assess(&case.object);
        all[usize::from(case.is_healthy)] += 1.0;
        if (readiness.state == State::Ready) == case.is_healthy {
            right[usize::from(case.is_healthy)] += 1.0;
        } else {
            println!("{}: {readiness:?}", case.name);
            wrong.insert(case.name.as_str());
        }
        assert!(!(case.is_healthy && readiness.state == State::Failed), "{} has not failed", case.name);
    }
    let accuracy = f64::midpoint(right[0] / all[0], right[1] / all[1]);
    println!("{} of {} right, balanced accuracy {accuracy:.3}", cases.len() - wrong.len(), cases.len());
    (accuracy, wrong)
}

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn the_catalog_tells_ready_from_not_ready() {
    let cases = cases();
    let (accuracy, wrong) = balanced_accuracy(Catalog::builtin(), &cases);
    assert!(accuracy >= 0.95);
    assert_eq!(wrong, DISAGREEMENTS.iter().map(|(name, _why)| *name).collect());
}

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn the_generic_rule_alone_does_for_custom_kinds() {
    let mut cases = cases();
    cases.retain(|case| !Catalog::builtin().is_native(case.object.id().kind()));
    // In a group of their own, the kinds have no rules.
    for case in &mut cases {
        let mut value = case.object.value();
        value["apiVersion"] = "unheard-of.example/v1".into();
        case.object = Object::from_value(&value).unwrap();
    }
    assert!(balanced_accuracy(Catalog::builtin(), &cases).0 >= 0.85);
}
