//! The rights and webhook rules that come from the catalog.

use std::{collections::BTreeSet, env, path::PathBuf};

use prereq_core::{Catalog, GroupKind, manifest};
use prereq_testkit::ControlPlane;
use serde_json::Value;

use super::server::{Kubectl, access};
use crate::support::corpus;

/// Each like `deployments.apps list`.
pub fn grants(rules: &Value, verbs: &str) -> BTreeSet<String> {
    let words = |list: &Value| -> Vec<String> { serde_json::from_value(list.clone()).unwrap() };
    let mut all = BTreeSet::new();
    for rule in rules.as_array().unwrap() {
        let group = rule["apiGroups"][0].as_str().unwrap();
        for resource in words(&rule["resources"]) {
            all.extend(words(&rule[verbs]).iter().map(|verb| format!("{resource}.{group} {verb}")));
        }
    }
    all
}

#[test]
fn the_chart_has_what_the_catalog_calls_for() {
    let stored: Value =
        serde_json::from_str(include_str!("../../../../../charts/prereq/access.json")).unwrap();
    assert!(
        stored == access(&[]),
        "run: cargo run -q -p prereq-cli -- serve --print-access > charts/prereq/access.json"
    );
}

#[test]
fn it_only_lists_and_watches_and_is_sent_no_secret_that_is_written() {
    let access = access(&[]);
    let mut rights = grants(&access["clusterRole"], "verbs");
    rights.retain(|right| !right.ends_with(" list") && !right.ends_with(" watch"));
    let writes = ["events.events.k8s.io create", "subjectaccessreviews.authorization.k8s.io create"];
    assert_eq!(Vec::from_iter(rights), writes);
    let mut reviews = grants(&access["webhook"], "operations");
    reviews.retain(|review| review.starts_with("secrets. "));
    assert_eq!(Vec::from_iter(reviews), ["secrets. DELETE"]);
    assert!(!super::server::access(&["--no-secrets"]).to_string().contains("\"secrets\""));
}

/// A wrong plural would leave a kind that has references without its right.
fn assert_granted(served: impl Iterator<Item = (GroupKind, String)>, at_least: usize) {
    let rights = grants(&access(&[])["clusterRole"], "verbs");
    let refers =
        |kind: &GroupKind| Catalog::builtin().summary(kind).is_some_and(|one| !one.references.is_empty());
    let served: Vec<_> = served.filter(|(kind, _)| refers(kind)).collect();
    assert!(served.len() >= at_least, "{served:?}");
    for (kind, plural) in served {
        assert!(rights.contains(&format!("{plural}.{} watch", kind.group())), "{kind}");
    }
}

#[test]
fn the_plurals_are_those_of_the_api_server() {
    let plane = ControlPlane::shared();
    let kubectl = Kubectl { plane, kubeconfig: plane.kubeconfig(), namespace: "default" };
    let table = kubectl.run(&["api-resources", "--no-headers"], "").stdout;
    let served = table.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [plural, .., api_version, _, kind] => {
            Some((GroupKind::from_api_version(api_version, kind), plural.into()))
        }
        _ => None,
    });
    assert_granted(served.filter(|(kind, _)| Catalog::builtin().is_native(kind)), 25);
}

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn the_plurals_are_those_of_published_crds() {
    let folders =
        [corpus("schemas"), corpus("manifests"), PathBuf::from(env::var_os("PREREQ_CRDS").unwrap())];
    let manifests = manifest::read_paths(&folders, true).manifests;
    let served = manifests.iter().filter(|one| *one.id().kind() == GroupKind::CRD).filter_map(|crd| {
        let spec = crd.value()["spec"].take();
        let kind = GroupKind::new(spec["group"].as_str()?, spec["names"]["kind"].as_str()?);
        Some((kind, spec["names"]["plural"].as_str()?.into()))
    });
    assert_granted(served, 50);
}
