//! Repositories as they are.

use super::{NONE, brief, check, deployment, mounting, object, secret};
use crate::support::Scratch;

#[test]
fn all_inputs_are_one_set() {
    let scratch =
        Scratch::with(&[("apps/web.yaml", &mounting("web", "db")), ("secrets/db.yaml", &secret("db"))]);
    for paths in [&[][..], &["apps", "secrets"], &["-f", "apps", "-f", "secrets/db.yaml"]] {
        scratch.run(&[&["check"], paths].concat()).exits(0).says("2 objects checked: no errors.");
    }
    scratch.run(&["check", "apps"]).exits(1);
    scratch.write(".prereq.yaml", "external: [Secret/db]");
    scratch.run(&["check", "apps"]).exits(0).says("1 reference declared external");
}

#[test]
fn an_unparsable_deployment_is_a_parse_error_and_no_dangling_service() {
    let all = [deployment("web", "volumes: ["), object("Service", "web", "spec: {selector: {app: web}}")];
    check(&all, &[]).exits(2).says("error[unparsable]").says("<stdin>:").never_says("no-match");
    assert_eq!(check(&all, &["-ojson"]).exits(2).json()["summary"]["withheld"], 1);
}

#[test]
fn nothing_to_check_is_no_success() {
    let scratch = Scratch::with(&[("values.yaml", "replicas: 1")]);
    scratch.run(&["check"]).exits(2).says("found no Kubernetes objects to check in ., only 1 document");
    scratch.run(&["check", "missing.yaml"]).exits(2).says("error[unreadable]").says("missing.yaml");
    check(&[], &[]).exits(2).says("standard input");
    scratch.write("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    scratch.write("templates/a.yaml", "kind: {{ .Values.kind }}");
    scratch.run(&["check"]).exits(2).says("helm template");
    scratch.run(&["check", "--context", "prod"]).exits(2).says("need --cluster");
}

#[test]
fn overlays_are_checked_apart_and_a_shared_fault_is_told_once() {
    let certificate = object("cert-manager.io/v1 Certificate", "c", "spec: {secretName: tls}");
    let scratch = Scratch::with(&[
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", &[mounting("a", "db"), mounting("b", "gone"), mounting("c", "tls")].concat()),
        ("dev/kustomization.yaml", "resources: [../base, db.yaml]"),
        ("dev/db.yaml", &secret("db")),
        ("prod/kustomization.yaml", "resources: [../base]"),
        ("infra/tls.yaml", &certificate),
    ]);
    let outcome = scratch.run(&["check"]);
    outcome.exits(1).says("as deployed by dev, prod").says("as deployed by prod").says(": 2 errors");
    outcome.says("--> base/web.yaml:").never_says("duplicate").never_says("tls");
    assert_eq!(
        brief(&scratch.run(&["check", "-k", "dev", "infra", "-ojson", "--external", "Secret/gone"])),
        NONE
    );
}

#[test]
fn what_a_remote_base_may_hold_is_unknown() {
    let scratch = Scratch::with(&[
        ("kustomization.yaml", "resources: [web.yaml, 'https://base.invalid/all.yaml']"),
        ("web.yaml", &mounting("web", "db")),
    ]);
    scratch
        .run(&["check"])
        .exits(0)
        .says("warning[not-found]")
        .says("could not be read at kustomization.yaml:1");
}

#[test]
fn rules_of_ones_own_are_used_and_never_read_as_manifests() {
    let rules =
        "version: 1\ngroup: example.com\nkinds:\n  Db:\n    references: [{path: spec.auth, to: Secret}]\n";
    let scratch = Scratch::with(&[
        ("db.yaml", &object("example.com/v1 Db", "main", "spec: {auth: gone}")),
        ("r/db.yaml", rules),
    ]);
    scratch.run(&["check"]).exits(0);
    scratch.run(&["check", "--rules", "r"]).exits(1).says("Secret default/gone").never_says("other YAML");
    scratch.write("r/db.yaml", rules.replace("to:", "too:"));
    scratch.run(&["check", "--rules", "r"]).exits(2).says("r/db.yaml:5:");
}
