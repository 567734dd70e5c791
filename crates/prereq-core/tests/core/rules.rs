//! Users' rule files, and questions about kinds.

use prereq_core::{Catalog, GroupKind, Scope, manifest::Source};

use crate::support::{files, unmet};

fn with_rules(yaml: &str) -> Result<Catalog, String> {
    let mut catalog = Catalog::default();
    catalog.add_rules(&Source::from_text("rules.yaml", yaml).unwrap()).map_err(|error| error.to_string())?;
    Ok(catalog)
}

fn messages(rules: &str, yaml: &str) -> Vec<String> {
    unmet(&with_rules(rules).unwrap(), &files(yaml)).into_iter().map(|(_, cause)| cause.message).collect()
}

#[test]
fn a_later_rule_adds_overrides_or_replaces() {
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, labels: {c: c}}, imagePullSecrets: [{name: p}]}";
    let rules = |rule: &str| format!("version: 1\ngroup: ''\nkinds: {{ServiceAccount: {{{rule}}}}}");
    let added = "references: [{path: metadata.labels.c, to: ConfigMap}]";
    assert_eq!(
        messages(&rules(added), account),
        ["Secret default/p not found", "ConfigMap default/c not found"]
    );
    assert_eq!(
        messages(&rules(&format!("replace: true, {added}")), account),
        ["ConfigMap default/c not found"]
    );
    let overridden = "references: [{path: 'imagePullSecrets[].name', to: ConfigMap}]";
    assert_eq!(messages(&rules(overridden), account), ["ConfigMap default/p not found"]);
}

#[test]
fn a_rule_added_to_a_kind_that_is_mostly_passed_over_applies() {
    let rules =
        "version: 1\ngroup: ''\nkinds: {Secret: {references: [{path: metadata.labels.c, to: ConfigMap}]}}";
    assert_eq!(
        messages(rules, "{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {c: c}}}"),
        ["ConfigMap default/c not found"]
    );
}

#[test]
fn the_example_in_the_manual_works() {
    let manual = include_str!("../../../../docs/rules.md");
    let rules = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let database = "{apiVersion: example.com/v1, kind: Database, metadata: {name: db}, spec: {tlsSecret: tls, issuerRef: {name: ca}}}";
    assert_eq!(messages(rules, database), ["Secret default/tls not found", "Issuer default/ca not found"]);
}

#[test]
fn a_bad_rule_file_is_refused_at_the_place_of_the_fault() {
    let reference =
        |rule: &str| format!("version: 1\ngroup: a.io\nkinds:\n  A:\n    references:\n    - {rule}");
    for (yaml, expected) in [
        (String::new(), "1:1: there are no rules"),
        ("group: a.io\nversion: 2\nnovelty: 1".into(), "2:10: a rule file needs `version: 1`"),
        ("version: 1\ngroup: a.io/v1".into(), "2:8: this is not an API group"),
        ("version: 1\ngroup: a.io\nkinds:\n  widgets: {}".into(), "4:3: \"widgets\" is not a kind"),
        (reference("{path: a, too: Secret}"), "6:17: unknown field `too`"),
        (reference("{path: a..b, to: Secret}"), "6:14: \"a..b\" is not a path"),
        (reference("{to: secrets, path: a}"), "6:12: \"secrets\" is not a kind"),
        (reference("{to: Secret, path: a..b}"), "6:26: \"a..b\" is not a path"),
        (reference("{path: a, to: Secret, when: [b, c = d]}"), "6:39: \"=\" is none of"),
        (reference("{path: a}"), "6:7: a reference needs either `to` or `use`"),
        (reference("{path: a, to: [Secret, ConfigMap]}"), "6:17: choosing among kinds needs `kindFrom`"),
        (reference("{path: a, use: podSpek}"), "6:22: there is no fragment \"podSpek\""),
        (
            "version: 1\ngroup: a.io\nfragments:\n  f: [{path: a, use: f}]".into(),
            "4:22: fragments use themselves",
        ),
    ] {
        let error = with_rules(&yaml).unwrap_err();
        assert!(error.starts_with(&format!("rules.yaml:{expected}")), "{error}, not {expected}");
    }
}

#[test]
fn fragments_that_unfold_without_bound_are_refused() {
    let fragment =
        |level: usize| format!("  f{level}: [{}]\n", format!("{{path: a, use: f{}}},", level + 1).repeat(20));
    let fragments: String = (0..7).map(fragment).collect();
    let error = with_rules(&format!("version: 1\ngroup: a.io\nfragments:\n{fragments}  f7: []")).unwrap_err();
    assert!(error.contains("past the limit"), "{error}");
}

#[test]
fn verification_names_what_the_schema_lacks() {
    let catalog = with_rules(
        "version: 1\ngroup: a.io\nkinds: {A: {references: [{path: 'spec.{ref,reff}.name', to: Secret, keysFrom: kee}]}}",
    );
    let crd = files("
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: as.a.io}
spec:
  {group: a.io, scope: Cluster, names: {kind: A},
   versions: [{schema: {openAPIV3Schema: {properties: {spec: {properties: {ref: {properties: {name: {}, key: {}}}}}}}}}]}");
    let outcome = catalog.unwrap().verify(crd.objects().map(AsRef::as_ref));
    let messages: Vec<_> =
        outcome.mismatches.iter().map(|one| one.message.replace("the schema has no field ", "")).collect();
    assert_eq!(messages, ["the CRD's scope is Cluster", "spec.ref.kee", "spec.reff.kee", "spec.reff.name"]);
}

#[test]
fn kinds_know_their_relatives() {
    let catalog = Catalog::builtin();
    let kind = |name| catalog.kinds_named(name).remove(0);
    assert_eq!(kind("service"), GroupKind::of("", "Service"));
    assert_eq!(catalog.kinds_named("Gateway").len(), 2);
    assert_eq!(catalog.scope(&kind("ClusterIssuer")), Some(Scope::Cluster));
    assert_eq!(catalog.scope(&GroupKind::of("coordination.k8s.io", "Lease")), Some(Scope::Namespaced));
    assert_eq!(catalog.scope(&GroupKind::of("example.com", "Widget")), None);
    assert_eq!(catalog.siblings(&kind("Issuer")), [kind("ClusterIssuer")]);
    assert_eq!(catalog.children(&kind("Deployment")), [kind("ReplicaSet")]);
    assert!(catalog.targets_of(&kind("HTTPRoute")).contains(&kind("ReferenceGrant")));
    assert!(catalog.referrers_of(&kind("PriorityClass")).contains(&kind("CronJob")));
    assert!(!catalog.referrers_of(&kind("PriorityClass")).contains(&kind("RoleBinding")));
    assert!(catalog.providers_of(&GroupKind::SECRET).contains(&kind("Certificate")));
    assert!(catalog.providers_of(&GroupKind::POD).contains(&kind("Rollout")));
    let summary = catalog.summary(&kind("Deployment")).unwrap();
    assert!(
        summary.references.iter().any(|one| one.path == "spec.template.spec.volumes[].secret.secretName")
    );
}

#[test]
fn every_kind_that_a_rule_names_has_a_known_scope() {
    let catalog = Catalog::builtin();
    let listed = catalog.kinds();
    for kind in &listed {
        let provided = catalog.summary(kind).unwrap().provides.into_iter().map(|(kind, _)| kind);
        for named in provided
            .chain(catalog.targets_of(kind))
            .chain(catalog.siblings(kind))
            .chain(catalog.children(kind))
        {
            assert!(listed.contains(&named), "{kind} names {named}, which no rule file lists");
        }
    }
}
