//! The rules against upstream schemas and published installs.

use std::collections::BTreeSet;

use prereq_core::{Catalog, catalog::Impact};

use crate::support::{folder, place, read, unmet};

#[test]
#[ignore = "needs PREREQ_CRDS and PREREQ_CORPUS"]
fn every_path_is_in_the_upstream_schema() {
    let corpus = folder("PREREQ_CORPUS");
    let crds = [folder("PREREQ_CRDS"), corpus.join("schemas"), corpus.join("manifests")]
        .map(|path| read(&path))
        .concat();
    let outcome = Catalog::builtin().verify(crds.iter().map(|crd| crd.object().as_ref()));
    let unverified: Vec<_> = outcome.unverified.iter().map(ToString::to_string).collect();
    println!("{} paths of {} kinds; no schema for {unverified:?}", outcome.paths, outcome.verified.len());
    assert_eq!(outcome.mismatches.iter().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
    assert!(outcome.verified.len() >= 90);
}

/// What is unmet in a set and matters, unless another install would bring it.
fn findings(set: &str, namespace: &str) -> BTreeSet<String> {
    let manifests = read(&folder("PREREQ_CORPUS").join("manifests").join(set));
    let mut catalog = Catalog::default();
    for manifest in &manifests {
        catalog.learn(manifest.object());
    }
    let unmet = unmet(&catalog, &place(&catalog, manifests, namespace));
    let matters = unmet
        .into_iter()
        .filter(|(reference, _)| reference.impact <= Impact::Degrades && !reference.other_install);
    matters.map(|(_, cause)| cause.message).collect()
}

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn working_installs_lack_only_what_their_own_code_makes() {
    let expected: [(&str, &[&str]); 11] = [
        ("argo-cd", &["Secret argocd/argocd-redis not found"]),
        (
            "contour/render",
            &["Secret projectcontour/contourcert not found", "Secret projectcontour/envoycert not found"],
        ),
        ("flux-example", &[]),
        ("ingress-nginx", &["Secret ingress-nginx/ingress-nginx-admission not found"]),
        ("istio-bookinfo", &[]),
        ("keda-rabbitmq", &[]),
        ("kube-prometheus", &[]),
        (
            "longhorn",
            &[
                "no Pod matches longhorn.io/admission-webhook=longhorn-admission-webhook",
                "no Pod matches longhorn.io/recovery-backend=longhorn-recovery-backend",
            ],
        ),
        ("metallb", &["Secret metallb-system/memberlist not found"]),
        ("online-boutique", &[]),
        ("tekton", &[]),
    ];
    for (set, expected) in expected {
        let namespace = if set == "argo-cd" { "argocd" } else { "default" };
        assert_eq!(Vec::from_iter(findings(set, namespace)), expected, "{set}");
    }
}

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn the_placeholders_of_documentation_examples_are_found() {
    let contour = "Service default/blog, Service default/chat-app, Service default/httpbin, \
        Service default/otherservice, Service default/service, Service default/tcpservice, Service example-com/s1, \
        Secret default/secret, Secret default/testsecret, Secret www-admin/example-com-wildcard, \
        Secret default/my-certificate-authority, Service default/s3";
    let gateway_api = "Service default/auth, Service default/dev, Service default/bar-svc, \
        Service default/bar-svc-canary, Service default/example-svc, Service default/foo-svc, Service site-ns/home, \
        Service site-ns/login-v1, Service site-ns/login-v2, Service store-ns/store, Secret infra-ns/foo-example-com, \
        Secret gateway-api-example-ns2/wildcard-example-com-cert, Secret team-1-ns/first-workload-cert, \
        Secret team-2-ns/second-workload-cert, ConfigMap default/auth-cert";
    for (set, targets) in [("contour/example-workload", contour), ("gateway-api", gateway_api)] {
        let expected: BTreeSet<_> = targets.split(", ").map(|target| format!("{target} not found")).collect();
        assert_eq!(findings(set, "default"), expected, "{set}");
    }
}
