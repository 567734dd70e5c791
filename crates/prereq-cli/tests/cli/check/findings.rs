//! What is found, and how much it matters.

use super::{NONE, brief, check, deployment, found, mounting, object, reading, secret};

fn service(name: &str, spec: &str) -> String {
    object("Service", name, &format!("spec: {{{spec}}}"))
}

fn ingress(spec: &str) -> String {
    object("networking.k8s.io/v1 Ingress", "edge", &format!("spec: {{{spec}}}"))
}

#[test]
fn volumes_env_from_and_keys_are_all_checked_with_suggestions() {
    let env_from = deployment("b", "containers: [{envFrom: [{configMapRef: {name: db-creds}}]}]");
    let all = [
        secret("db-creds"),
        secret("api, namespace: other"),
        mounting("a", "db-cerds"),
        env_from,
        reading("c", "db-creds", "pasword"),
        reading("d", "db-creds", "token"),
        mounting("e", "api"),
    ];
    let json = check(&all, &["-o", "json"]).exits(1).json();
    let help: Vec<_> =
        json["findings"].as_array().unwrap().iter().map(|one| one["help"].as_str().unwrap()).collect();
    let expected = [
        "did you mean `db-creds` (<stdin>:2)?",
        "a Secret of that name exists (<stdin>:2)",
        "did you mean `password`?",
        "its keys: password",
        "one of that name is in namespace other (<stdin>:4)",
    ];
    assert_eq!(help, expected);
    assert_eq!(
        json["findings"][2]["field"],
        "spec.template.spec.containers[0].env[0].valueFrom.secretKeyRef.key"
    );
}

#[test]
fn optional_built_in_and_promised_targets_are_no_findings() {
    let all = [
        mounting("a", "nowhere, optional: true"),
        deployment("b", "serviceAccountName: default, priorityClassName: system-node-critical"),
        object("cert-manager.io/v1 Issuer", "own", "spec: {selfSigned: {}}"),
        object(
            "cert-manager.io/v1 Certificate",
            "tls",
            "spec: {secretName: web-tls, issuerRef: {name: own}}",
        ),
        reading("c", "web-tls", "tls.crt"),
        mounting("d, annotations: {prereq/provides: Secret/made}", "made"),
    ];
    assert_eq!(found(&all), NONE);
    check(&[&all[..], &[mounting("e", "web-tsl")]].concat(), &[]).exits(1).says("did you mean `web-tls`?");
}

#[test]
fn pod_templates_in_custom_resources_count() {
    let template = "spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c}]}}}";
    for kind in ["argoproj.io/v1alpha1 Rollout", "example.com/v1 Fleet"] {
        assert_eq!(found(&[object(kind, "web", template), service("web", "selector: {app: web}")]), NONE);
        let misspelt = [object(kind, "web", template), service("web", "selector: {app: wbe}")];
        check(&misspelt, &[]).exits(0).says("warning[no-match]").says("did you mean `app=web`?");
        check(&misspelt, &["--strict"]).exits(1);
    }
}

#[test]
fn an_external_name_service_needs_no_pods() {
    assert_eq!(
        found(&[service("db", "type: ExternalName, externalName: db.example, selector: {app: db}")]),
        NONE
    );
}

#[test]
fn an_implicit_class_needs_no_object_and_another_is_a_note() {
    let notes = |class: &str| {
        brief(&check(&[ingress(&format!("ingressClassName: {class}"))], &["-vojson", "--strict"]))
    };
    assert_eq!(notes("gce"), NONE);
    assert_eq!(notes("nginx"), ["note not-found IngressClass nginx"]);
    check(&[ingress("ingressClassName: nginx")], &["--strict"]).exits(0).says("1 note").never_says("nginx");
}

#[test]
fn ports_listeners_and_grants_are_checked() {
    let gateway = "gateway.networking.k8s.io/v1";
    let route = "spec: {parentRefs: [{name: edge, sectionName: htps}], rules: [{backendRefs: \
                 [{name: web, port: 8080}, {name: api, namespace: back, port: 80}]}]}";
    let all = [
        object(&format!("{gateway} Gateway"), "edge", "spec: {listeners: [{name: https, port: 443}]}"),
        object(&format!("{gateway} HTTPRoute"), "web", route),
        service("web", "ports: [{name: http, port: 80, targetPort: 8080}]"),
        service("api, namespace: back", "ports: [{port: 80}]"),
    ];
    let expected = [
        "error missing-section Gateway edge",
        "error missing-port Service web",
        "error not-permitted Service api",
    ];
    assert_eq!(found(&all), expected);
    (check(&all, &[]).says("did you mean `https`?").says("its ports: TCP 80 (http)"))
        .says("allow it with a ReferenceGrant in namespace back");
    assert_eq!(
        brief(&check(&all, &["-ojson", "--external=Service/*", "--external=Gateway/*"])),
        expected,
        "these targets are there"
    );
}

#[test]
fn guesses_and_variables_are_never_errors() {
    let guessed = object("example.com/v1 Thing", "t", "spec: {auth: {secretKeyRef: {name: gone, key: k}}}");
    assert_eq!(found(&[guessed]), ["warning not-found Secret gone"]);
    let unresolved = [mounting("web", "'${ENV}-db'")];
    check(&unresolved, &[]).exits(0).says("warning[unresolved]: could not verify Secret default/${ENV}-db");
    check(&unresolved, &["--strict", "--external", "Secret/*-db"]).exits(0);
}

#[test]
fn only_a_role_of_a_workload_in_the_input_may_supply_a_secret() {
    let rbac = |kind: &str, verb: &str| {
        let rules = format!("rules: [{{apiGroups: [''], resources: [secrets], verbs: [{verb}]}}]");
        let binding =
            format!("roleRef: {{kind: {kind}, name: r}}, subjects: [{{kind: ServiceAccount, name: maker}}]");
        object(&format!("rbac.authorization.k8s.io/v1 {kind}"), "r", &rules)
            + &object("rbac.authorization.k8s.io/v1 RoleBinding", "r", &binding)
            + &object("ServiceAccount", "maker", "")
    };
    let (maker, web) = (deployment("maker", "serviceAccountName: maker"), mounting("web", "db-cert"));
    let with = |more: &[&String]| found(&[more.iter().map(|text| text.as_str()).collect(), web.clone()]);
    assert_eq!(with(&[&rbac("Role", "create"), &maker]), ["warning not-found Secret db-cert"]);
    let error = ["error not-found Secret db-cert"];
    assert_eq!(with(&[&rbac("Role", "create")]), error);
    assert_eq!(with(&[&rbac("Role", "get"), &maker]), error);
    assert_eq!(with(&[&rbac("ClusterRole", "create"), &maker]), error);
    assert_eq!(with(&[&rbac("Role", "create"), &maker, &secret("db-certs")]), error, "a near name");

    let placeholder = [object("Secret", "empty", ""), reading("web", "empty", "key")];
    assert_eq!(found(&placeholder), ["error missing-key Secret empty"]);
    assert_eq!(
        found(&[placeholder.concat(), rbac("Role", "update"), maker]),
        ["warning missing-key Secret empty"]
    );
}

#[test]
fn something_opaque_may_supply_what_begins_with_its_name_in_its_namespace() {
    let severity = |kind: &str, metadata: &str, spec: &str| {
        let mut findings = found(&[object(kind, metadata, spec), mounting("web", "redis-auth")]);
        findings.pop().unwrap().replace(" not-found Secret redis-auth", "")
    };
    let release = "helm.toolkit.fluxcd.io/v2 HelmRelease";
    assert_eq!(severity(release, "redis", ""), "warning");
    assert_eq!(severity(release, "redis, namespace: flux", "spec: {targetNamespace: default}"), "warning");
    assert_eq!(severity("example.com/v1 Redis", "redis", ""), "warning");
    assert_eq!(severity(release, "redis, namespace: other", ""), "error");
    assert_eq!(severity(release, "cache", ""), "error");
    assert_eq!(severity("cert-manager.io/v1 Issuer", "redis", ""), "error");
}

#[test]
fn every_definition_of_a_duplicate_is_checked() {
    let all = [mounting("web", "gone"), secret("db"), secret("db"), mounting("web", "db")];
    let outcome = check(&all, &["-vojson"]);
    let expected =
        ["error not-found Secret gone", "note duplicate Secret db", "error duplicate Deployment web"];
    assert_eq!(brief(&outcome), expected);
    assert_eq!(outcome.json()["findings"][0]["location"]["line"], 2);
    check(&all, &[]).says("also defined at <stdin>:2:");
}

fn after(name: &str, target: &str) -> String {
    format!("{name}, annotations: {{config.kubernetes.io/depends-on: {target}}}")
}

#[test]
fn only_cycles_that_cannot_resolve_are_reported() {
    let web = "apps/namespaces/default/Deployment/web";
    let stuck = [secret(&after("db", web)), mounting("web", "db")];
    assert_eq!(found(&stuck), ["error cycle Deployment web", "error cycle Secret db"]);
    check(&stuck, &[])
        .says("Secret default/db -> Deployment default/web -> Secret default/db")
        .says("1 error");

    let gateway = "networking.k8s.io/namespaces/default/Ingress/edge";
    let mutual = [
        deployment(&after("web", gateway), ""),
        service("web", "selector: {app: web}, ports: [{port: 80}]"),
        ingress("defaultBackend: {service: {name: web, port: {number: 80}}}"),
    ];
    assert_eq!(found(&mutual), NONE);

    let bootstrap = [
        object("cert-manager.io/v1 Issuer", "ca", "spec: {ca: {secretName: ca-key}}"),
        object("cert-manager.io/v1 Certificate", "ca", "spec: {secretName: ca-key, issuerRef: {name: ca}}"),
    ];
    assert_eq!(found(&bootstrap), ["error cycle Secret ca-key", "error cycle Issuer ca"]);
    assert_eq!(found(&[bootstrap.concat(), object("Secret", "ca-key", "")]), NONE);
    check(&[secret(&after("db", "Deployment/web"))], &[]).exits(1).says("error[invalid]");
}

#[test]
fn a_very_long_cycle_is_one_short_finding() {
    let link = |n: usize| {
        secret(&after(&format!("s{n}"), &format!("/namespaces/default/Secret/s{}", (n + 1) % 5000)))
    };
    let json = check(&(0..5000).map(link).collect::<Vec<_>>(), &["-ojson"]).exits(1).json();
    assert_eq!(json["summary"]["errors"], 1);
    assert!(json["findings"][0]["message"].as_str().unwrap().ends_with("4992 more -> Secret default/s0"));
}

#[test]
fn ignores_externals_and_selectors_narrow_the_report() {
    let ignoring = |codes: &str| [mounting(&format!("web, annotations: {{prereq/ignore: '{codes}'}}"), "db")];
    check(&ignoring("cycle, not-found"), &[]).exits(0).says("1 finding ignored");
    check(&ignoring("notfound"), &[]).exits(1).says("did you mean `not-found`?");
    let all = [mounting("web, labels: {team: a}", "db"), mounting("api", "token")];
    assert_eq!(
        brief(&check(&all, &["-ojson", "--external", "secret/default/d*"])),
        ["error not-found Secret token"]
    );
    assert_eq!(brief(&check(&all, &["-ojson", "-l", "team=a"])), ["error not-found Secret db"]);
    check(&all, &["--external", "Secret"]).exits(2).says("is not KIND/NAME");
}

#[test]
fn a_dump_is_judged_by_its_templates_and_not_by_their_old_copies() {
    let owned = "old, uid: r, ownerReferences: [{uid: d, controller: true}]";
    let old = mounting(owned, "gone").replace("Deployment", "ReplicaSet");
    let done = object("Pod", "done, uid: p", "spec: {serviceAccountName: gone}, status: {phase: Succeeded}");
    assert_eq!(found(&[mounting("web, uid: d", "db"), old, done]), ["error not-found Secret db"]);
}
