//! `prereq rules` and `prereq explain`.

use crate::support::{Scratch, corpus, run};

#[test]
fn kinds_are_listed_and_described() {
    run(&["rules"], "").exits(0).says("KIND").says("cert-manager.io");
    run(&["rules", "certificate"], "")
        .exits(0)
        .says("spec.issuerRef.name (ready)")
        .says("Secret  spec.secretName");
    run(&["rules", "Certifcate"], "").exits(2).says("did you mean Certificate?");
    assert_eq!(run(&["rules", "Gateway", "-o", "json"], "").json()["kinds"].as_array().unwrap().len(), 2);
}

#[test]
fn a_path_that_the_schema_lacks_fails_verification() {
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dbs.example.com},
        spec: {group: example.com, scope: Namespaced, names: {kind: Db}, versions: [{name: v1,
        schema: {openAPIV3Schema: {properties: {spec: {properties: {auth: {type: string}}}}}}}]}}";
    let rules =
        "{version: 1, group: example.com, kinds: {Db: {references: [{path: spec.auth, to: Secret}]}}}";
    let scratch = Scratch::with(&[("crds/db.yaml", crd), ("rules.yaml", rules)]);
    let verify = ["rules", "--verify", "crds", "--rules", "rules.yaml"];
    scratch.run(&verify).exits(0).says("1 path of 1 kind verified");
    scratch.run(&verify[..3]).exits(2).says("found no CRD");
    scratch.write("rules.yaml", rules.replace("auth", "auht"));
    scratch.run(&verify).exits(1).says("Db.example.com: the schema has no field spec.auht");
}

#[test]
#[ignore = "needs PREREQ_CRDS and PREREQ_CORPUS"]
fn the_built_in_rules_agree_with_upstream() {
    let (crds, schemas) = (std::env::var("PREREQ_CRDS").unwrap(), corpus("schemas"));
    run(&["rules", "--verify", &crds, "--verify", schemas.to_str().unwrap()], "").exits(0).says("0 errors");
}

#[test]
fn codes_are_listed_and_explained() {
    run(&["explain"], "").exits(0).says("missing-key").says("helm-chart");
    run(&["explain", "not-found"], "").exits(0).says("prereq/provides");
    run(&["explain", "notfound"], "").exits(2).says("not-found");
}
