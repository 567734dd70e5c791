//! Published installs and examples.

use std::collections::BTreeSet;

use prereq_core::{
    Catalog, Files, GroupKind, Id,
    catalog::Impact,
    check::{Checker, Severity},
    manifest::{self, Manifest},
};
use serde_json::Value;

use crate::support::{corpus, run};

pub const INSTALLS: [&str; 11] = [
    "argo-cd",
    "contour/render",
    "flux-example",
    "ingress-nginx",
    "istio-bookinfo",
    "keda-rabbitmq",
    "kube-prometheus",
    "longhorn",
    "metallb",
    "online-boutique",
    "tekton",
];

pub fn namespace(set: &str) -> &'static str {
    if set == "argo-cd" { "argocd" } else { "default" }
}

/// The targets of the findings of one severity, or their messages if they have none.
fn targets(set: &str, severity: &str) -> BTreeSet<String> {
    let path = corpus("manifests").join(set);
    let report = run(&["check", path.to_str().unwrap(), "-n", namespace(set), "-o", "json"], "").json();
    let target = |finding: &Value| {
        serde_json::from_value::<Id>(finding["target"].clone())
            .map_or(finding["message"].to_string(), |id| id.to_string())
    };
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|one| one["severity"] == severity)
        .map(target)
        .collect()
}

fn listed(text: &str) -> BTreeSet<String> {
    text.split(", ").map(Into::into).collect()
}

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn working_installs_have_no_errors_and_few_warnings() {
    let mut warned = BTreeSet::new();
    for set in INSTALLS {
        assert_eq!(targets(set, "error"), BTreeSet::new(), "{set}");
        warned.extend(targets(set, "warning"));
    }
    assert!(warned.len() <= 20, "{warned:#?}");
}

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn deleting_any_required_object_is_noticed() {
    let mut deleted = Vec::new();
    // The sources of the Flux example are no objects until they are rendered, and it has none of these kinds.
    for set in INSTALLS.into_iter().filter(|set| *set != "flux-example") {
        let manifests = manifest::read_paths(&[corpus("manifests").join(set)], true).manifests;
        let mut catalog = Catalog::default();
        for manifest in &manifests {
            catalog.learn(manifest.object());
        }
        let place =
            |manifests: Vec<Manifest>| Files::new(manifests, namespace(set), |kind| catalog.scope(kind));
        // CRDs are most of the bytes, and matter here only for the scopes just learnt.
        let whole = place(manifests.into_iter().filter(|own| *own.id().kind() != GroupKind::CRD).collect());
        let references = whole.objects().flat_map(|object| catalog.references(object));
        let required: BTreeSet<Id> = references
            .filter(|reference| reference.impact == Impact::Breaks)
            .flat_map(|reference| reference.need.target.ids().to_vec())
            .filter(|id| whole.manifest(id).is_some())
            .collect();
        for id in required {
            let least = match id.kind().kind() {
                "ServiceAccount" | "ConfigMap" | "Service" | "Role" | "ClusterRole" => Severity::Error,
                "Secret" => Severity::Warning,
                _ => continue,
            };
            let rest = place(whole.definitions().iter().filter(|own| *own.id() != id).cloned().collect());
            let findings = Checker::new(&catalog, &rest).check_files(&rest).findings;
            let is_named =
                findings.iter().any(|one| one.target.as_ref() == Some(&id) && one.severity >= least);
            deleted.push((format!("{set}: {id}"), is_named));
        }
    }
    println!("{} deletions", deleted.len());
    assert!(deleted.len() > 100);
    deleted.retain(|(_, is_named)| !is_named);
    assert_eq!(deleted, []);
}

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn everything_broken_in_the_documentation_examples_is_found() {
    let contour = "Service default/blog, Service default/chat-app, Service default/httpbin, \
        Service default/otherservice, Service default/s3, Service default/service, Service default/tcpservice, \
        Service example-com/s1, Secret default/secret, Secret default/testsecret, \
        Secret www-admin/example-com-wildcard, Secret default/my-certificate-authority, HTTPProxy default/example, \
        HTTPProxy default/multiple-paths";
    assert_eq!(targets("contour", "error"), listed(contour));
    let outcome = run(&["check", "-v", corpus("manifests/contour").to_str().unwrap()], "");
    outcome.says("Namespace example-com does not exist").says("Namespace www-admin does not exist");

    let gateway_api = "Service default/auth, Service default/dev, Service default/bar-svc, \
        Service default/bar-svc-canary, Service default/example-svc, Service default/foo-svc, Service site-ns/home, \
        Service site-ns/login-v1, Service site-ns/login-v2, Service store-ns/store, Secret infra-ns/foo-example-com, \
        Secret gateway-api-example-ns2/wildcard-example-com-cert, Secret team-1-ns/first-workload-cert, \
        Secret team-2-ns/second-workload-cert, ConfigMap default/auth-cert";
    assert_eq!(targets("gateway-api", "error"), listed(gateway_api));
}

/// The list is model-labelled: each was looked for in the selection, and is absent from it or defined twice.
#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn every_error_in_a_part_of_a_real_repository_is_true() {
    let errors = "Kustomization democratic-csi/democratic-csi, Kustomization kube-system/snapshot-controller, \
        HelmRelease network-system/dex, ConfigMap flux-system/cluster-config, Secret flux-system/cluster-secrets, \
        GrafanaDashboard network-system/cloudflare-tunnels";
    assert_eq!(targets("home-cluster", "error"), listed(errors));
    assert!(targets("home-cluster", "warning").len() <= 10);
}
