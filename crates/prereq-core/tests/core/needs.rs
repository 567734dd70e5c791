//! References, and how they are judged.

use prereq_core::{
    Catalog, Check, Code, GroupKind, Id, Strength,
    catalog::{Forecast, Impact},
    readiness::State,
};

use crate::support::{files, messages, unmet};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: default
      containers: [{name: web, ports: [{name: http, containerPort: 8080}]}]
      volumes:
        - {name: ca, configMap: {name: kube-root-ca.crt, items: [{key: ca.crt}]}}
        - {name: tls, secret: {secretName: web-tls, items: [{key: tls.crt}]}}
";

#[test]
fn a_reference_points_at_its_field_and_says_what_will_happen() {
    let files = files(WEB);
    let [(reference, cause)] = &unmet(Catalog::builtin(), &files)[..] else { panic!("one is expected") };
    assert_eq!((cause.code, cause.message.as_str()), (Code::NotFound, "Secret default/web-tls not found"));
    assert_eq!((reference.need.strength, reference.impact), (Strength::Required, Impact::Breaks));
    assert_eq!(reference.consequence, "cannot start without it");
    let manifest = files.manifests().next().unwrap();
    assert_eq!(manifest.locate(cause.field.as_ref().unwrap()).to_string(), "test.yaml:13:44");
    assert_eq!(manifest.locate(&reference.details[0].1).to_string(), "test.yaml:13:67");
}

#[test]
fn only_a_pod_itself_is_rejected_for_its_account() {
    let strength = |yaml: &str| unmet(Catalog::builtin(), &files(yaml))[0].0.need.strength;
    assert_eq!(
        strength("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: x}}"),
        Strength::Before
    );
    assert_eq!(strength(&WEB.replace("Name: default", "Name: x")), Strength::Required);
    let optional =
        unmet(Catalog::builtin(), &files(&WEB.replace("secretName:", "optional: true, secretName:")));
    assert_eq!((optional[0].0.need.strength, optional[0].0.impact), (Strength::Optional, Impact::None));
}

#[test]
fn a_provided_target_is_promised_with_the_keys_that_it_will_have() {
    let yaml = format!(
        "{WEB}---\n{{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {{name: c}}, spec: {{secretName: web-tls}}}}"
    );
    assert_eq!(messages(&yaml), [""; 0]);
    assert_eq!(messages(&yaml.replace("tls.crt", "tls.cert")), ["Secret default/web-tls lacks key tls.cert"]);
    let placeholder = format!("{yaml}\n---\n{{apiVersion: v1, kind: Secret, metadata: {{name: web-tls}}}}");
    assert_eq!(messages(&placeholder), [""; 0]);

    let files = files(&yaml);
    let forecast = Forecast::new(Catalog::builtin(), &files, files.objects().map(AsRef::as_ref));
    let providers = forecast.providers(&Id::new(GroupKind::SECRET, Some("default"), "web-tls"));
    assert_eq!(providers[0].0.to_string(), "Certificate default/c");
}

#[test]
fn a_stateful_set_provides_a_claim_for_every_ordinal() {
    let yaml = "
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {volumes: [{persistentVolumeClaim: {claimName: data-db-2}}]}}";
    assert_eq!(messages(&format!("---{yaml}")), [""; 0]);
}

#[test]
fn selectors_match_pod_templates_in_custom_resources_too() {
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: s}\nspec: {selector: {app: web}, ports: [{targetPort: http}]}\n---";
    let web = WEB.replace("secretName: web-tls, ", "");
    for kind in
        ["apps/v1\nkind: Deployment", "argoproj.io/v1alpha1\nkind: Rollout", "example.com/v1\nkind: Widget"]
    {
        assert_eq!(
            messages(&format!("{service}{}", web.replace("apps/v1\nkind: Deployment", kind))),
            [""; 0]
        );
    }
    assert_eq!(
        messages(&format!("{service}{}", web.replace("name: http", "name: www"))),
        ["no Pod matching app=web has port http"]
    );
    assert_eq!(
        messages(&format!("{service}{}", web.replace("app: web", "app: api"))),
        ["no Pod matches app=web"]
    );
}

#[test]
fn a_guess_is_marked_and_made_once() {
    let yaml = "
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
spec: {template: {spec: {containers: [{env: [{valueFrom: {secretKeyRef: {name: s, key: k}}}]}]}}}";
    let [(reference, _)] = &unmet(Catalog::builtin(), &files(yaml))[..] else { panic!("one is expected") };
    assert!(reference.guessed);
}

#[test]
fn a_name_that_holds_a_variable_is_unknown() {
    let found = unmet(Catalog::builtin(), &files(&WEB.replace("web-tls", "'${APP}-tls'")));
    assert!(found[0].1.is_unknown());
    assert_eq!(found[0].1.message, "Secret default/${APP}-tls still holds a variable");
}

#[test]
fn a_route_needs_its_listener_its_port_and_permission() {
    let yaml = "
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: r}
spec:
  parentRefs: [{name: edge, namespace: kube-system, sectionName: https, port: 443}]
  rules: [{backendRefs: [{name: api, namespace: kube-public, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: kube-system}
spec: {listeners: [{name: https, port: 443, allowedRoutes: {namespaces: {from: All}}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: api, namespace: kube-public}, spec: {ports: [{port: 80}]}}
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata: {name: g, namespace: kube-public}
spec: {from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: default}], to: [{group: '', kind: Service, name: api}]}";
    assert_eq!(messages(yaml), [""; 0]);
    let refusal = "Service kube-public/api has no ReferenceGrant for HTTPRoute in namespace default";
    for (from, to, code, message) in [
        (
            "[{name: https",
            "[{name: tls",
            Code::MissingSection,
            "Gateway kube-system/edge has no listener https",
        ),
        (
            "443, allowed",
            "8443, allowed",
            Code::MissingPort,
            "Gateway kube-system/edge has no listener https on port 443",
        ),
        (
            "from: All",
            "from: Same",
            Code::NotPermitted,
            "Gateway kube-system/edge has no listener https that allows routes from namespace default",
        ),
        ("[{port: 80}]", "[{port: 81}]", Code::MissingPort, "Service kube-public/api has no port 80"),
        ("kind: HTTPRoute, ", "kind: GRPCRoute, ", Code::NotPermitted, refusal),
        ("namespace: default", "namespace: other", Code::NotPermitted, refusal),
        ("Service, name: api", "Service, name: web", Code::NotPermitted, refusal),
        ("g, namespace: kube-public", "g", Code::NotPermitted, refusal),
    ] {
        let found = unmet(Catalog::builtin(), &files(&yaml.replace(from, to)));
        assert_eq!(
            found.iter().map(|(_, cause)| (cause.code, cause.message.as_str())).collect::<Vec<_>>(),
            [(code, message)]
        );
    }
}

#[test]
fn a_port_of_another_protocol_does_not_count() {
    let yaml = "---
{apiVersion: projectcontour.io/v1, kind: HTTPProxy, metadata: {name: p}, spec: {routes: [{services: [{name: dns, port: 53}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {ports: [{port: 53, protocol: UDP}]}}";
    assert_eq!(messages(yaml), ["Service default/dns has no TCP port 53"]);
}

#[test]
fn annotations_declare_needs_and_provisions() {
    let yaml = "
apiVersion: batch/v1
kind: Job
metadata:
  name: j
  annotations:
    prereq/provides: secret/web-tls, Nonsense/x
    config.kubernetes.io/depends-on: apps/namespaces/shop/Deployment/db,rbac.authorization.k8s.io/ClusterRole/y,db";
    assert_eq!(
        messages(&format!("{yaml}\n---{WEB}")),
        ["Deployment shop/db not found", "ClusterRole y not found"]
    );
    let (catalog, files) = (Catalog::builtin(), files(yaml));
    let need = &unmet(catalog, &files)[0].0.need;
    assert_eq!((need.strength, &need.check), (Strength::Before, &Check::Ready));
    assert_eq!(files.manifests().next().unwrap().locate(need.field.as_ref().unwrap()).line(), 8);
    let malformed = catalog.malformed_annotations(files.objects().next().unwrap());
    assert_eq!(
        malformed.iter().map(|cause| cause.message.split(' ').next().unwrap()).collect::<Vec<_>>(),
        ["\"db\"", "\"Nonsense/x\""]
    );
}

#[test]
fn what_silence_means_depends_on_the_schema_and_on_who_asks() {
    let widget = files("{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, uid: u}}");
    let widget = widget.objects().next().unwrap();
    assert_eq!(Catalog::builtin().assess(widget).state, State::Unknown);
    assert_eq!(Check::Ready.judge(widget)[0].message, "Widget default/w is not ready: it has no status");
    for (properties, state, passes_check) in [
        ("status: {properties: {conditions: {type: array}}}", State::Progressing, false),
        ("status: {properties: {url: {type: string}}}", State::Ready, false),
        ("spec: {}", State::Ready, true),
    ] {
        let crd = files(&format!("
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.example.com}}
spec: {{group: example.com, scope: Namespaced, names: {{kind: Widget}}, versions: [{{schema: {{openAPIV3Schema: {{properties: {{{properties}}}}}}}}}]}}"));
        let mut catalog = Catalog::default();
        catalog.learn(crd.objects().next().unwrap());
        assert_eq!(
            (catalog.assess(widget).state, Check::Ready.judge_by(&catalog, widget).is_empty()),
            (state, passes_check)
        );
        assert_eq!(
            catalog.references(widget)[1].need.target.to_string(),
            "CustomResourceDefinition widgets.example.com"
        );
    }
    assert_eq!(Catalog::builtin().assess(files(WEB).objects().next().unwrap()).state, State::NotApplied);
}

#[test]
fn each_status_error_says_what_it_waits_for() {
    let files = files("
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: p}
status: {conditions: [{type: Valid, status: 'False', errors: [{reason: SecretNotValid}, {reason: DuplicateVhost}]}]}");
    let errors = Catalog::builtin().status_errors(files.objects().next().unwrap());
    let errors: Vec<_> = errors.iter().map(|error| (error.reason.as_str(), &error.passes_with[..])).collect();
    assert_eq!(errors, [("SecretNotValid", &[GroupKind::SECRET][..]), ("DuplicateVhost", &[])]);
}

#[test]
fn a_claim_that_waits_for_its_first_consumer_is_at_rest() {
    let yaml = "---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {storageClassName: late}, status: {phase: Pending}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late}, volumeBindingMode: WaitForFirstConsumer}";
    let state = |yaml: &str| {
        let files = files(yaml);
        Catalog::builtin().assess_in(files.objects().next().unwrap(), &files).state
    };
    assert_eq!(state(yaml), State::Suspended);
    assert_eq!(state(&yaml.replace("WaitForFirstConsumer", "Immediate")), State::Progressing);
    assert_eq!(
        state(&yaml.replace("name: c", "name: c, annotations: {volume.kubernetes.io/selected-node: a}")),
        State::Progressing
    );
}

#[test]
fn the_empty_status_of_a_generated_manifest_is_no_status() {
    for yaml in [
        "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, status: {loadBalancer: {}}}",
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, status: {replicas: 0}}",
    ] {
        assert_eq!(Catalog::builtin().assess(files(yaml).objects().next().unwrap()).state, State::NotApplied);
    }
}
