use std::{
    fs,
    io::{BufRead, BufReader, ErrorKind, Write},
    net::TcpListener,
    thread,
};

use prereq_cli::input::{Kustomize, Options};
use prereq_core::{GroupKind, Query, View};

use super::{Repository, first, id, object, read};

const WEB: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - name: app
      envFrom:
        - secretRef: {name: db}
";

const SIDECAR: &str = "\
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: sidecar
      envFrom:
        - secretRef: {name: token}
";

fn overlays() -> Repository {
    Repository::with(&[
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", WEB),
        ("base/forgotten.yaml", &object("Secret", "forgotten")),
        (
            "extra/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [a.yaml]",
        ),
        ("extra/a.yaml", &object("Service", "extra")),
        (
            "dev/kustomization.yaml",
            "resources: [../base]\nsecretGenerator:\n- {name: db, literals: [k=canary], options: {disableNameSuffixHash: true}}",
        ),
        (
            "prod/kustomization.yaml",
            "namePrefix: p-\nresources: [../base]\ncomponents: [../extra]\npatches: [{path: patches/a.yaml}]",
        ),
        ("prod/patches/a.yaml", SIDECAR),
        ("infra/kustomization.yaml", "resources: [a.yaml]"),
        ("infra/a.yaml", &object("ServiceAccount", "runner")),
        ("loose.yaml", &object("Secret", "token")),
    ])
}

#[test]
fn sibling_overlays_see_what_is_shared_and_not_each_other() {
    let repository = overlays();
    let input = repository.read();
    let expected = [
        ": Secret default/token, ServiceAccount default/runner",
        "dev: Pod default/web, Secret default/db",
        "prod: Pod default/p-web, Service default/p-extra",
    ];
    assert_eq!(repository.sets(&input), expected);
    assert_eq!(repository.notices(&input), ["Note unlisted base/forgotten.yaml:1"]);

    let prod = &input.sets[2];
    assert!(prod.manifest(&id("ServiceAccount", "default", "runner")).is_some());
    assert!(prod.manifest(&id("Secret", "default", "db")).is_none());
    let secrets = prod.select(&Query::new(GroupKind::SECRET, None)).unwrap();
    assert_eq!(secrets.iter().map(|secret| secret.id().name()).collect::<Vec<_>>(), ["token"]);
    assert_eq!(prod.surroundings().count(), 2);
}

#[test]
fn rendered_fields_point_at_the_file_that_set_them() {
    let repository = overlays();
    let input = repository.read();
    let pod = first(&input.sets[2], "Pod");
    assert_eq!(pod.value()["metadata"], serde_json::json!({"name": "p-web", "namespace": "default"}));
    assert_eq!(repository.relative(&pod.location()), "base/web.yaml:4:9");
    let field = |container| format!("spec.containers[{container}].envFrom[0].secretRef.name");
    assert_eq!(repository.relative(&pod.locate(&field(0))), "prod/patches/a.yaml:8:29");
    assert_eq!(repository.relative(&pod.locate(&field(1))), "base/web.yaml:9:29");
    assert_eq!(pod.snippet(&field(1)).unwrap().text, "        - secretRef: {name: db}");

    let generated = first(&input.sets[1], "Secret");
    assert_eq!(repository.relative(&generated.locate("data.k")), "dev/kustomization.yaml:3:10");
    assert_eq!(generated.snippet("data.k"), None);
}

#[test]
fn a_named_kustomization_is_all_that_is_read() {
    let repository = overlays();
    let named = |name| Options {
        paths: Vec::new(),
        kustomizations: vec![repository.path(name)],
        ..repository.options()
    };
    assert_eq!(repository.sets(&read(&named("base"))), [": Pod default/web"]);
    assert_eq!(repository.notices(&read(&named("prod/patches"))), ["Error unreadable prod/patches:1"]);
}

#[test]
fn a_failure_names_its_cause_and_no_secret_value() {
    let secret = object("Secret", "db") + "stringData: {k: canary}\n";
    let repository = Repository::with(&[
        ("a/kustomization.yaml", "resources:\n- absent.yaml"),
        ("b/kustomization.yaml", "resources: [a.yaml]"),
        ("b/a.yaml", &(secret.clone() + "data: @\n")),
        ("c/kustomization.yaml", "secretGenerator: [{name: db, literals: [canary]}]"),
        ("d/kustomization.yaml", "resources: [../e]"),
        ("e/kustomization.yaml", "resources: [../d]"),
        ("f/kustomization.yaml", "resorces: []"),
    ]);
    let input = repository.read();
    let expected = [
        "Error render-failed a/kustomization.yaml:2",
        "Error unparsable b/a.yaml:6",
        "Error render-failed c/kustomization.yaml:1",
        "Error render-failed d/kustomization.yaml:1",
        "Error render-failed f/kustomization.yaml:1",
    ];
    assert_eq!(repository.notices(&input), expected);
    assert!(input.notices[3].message.contains("cycle") && input.notices[4].message.contains("resorces"));
    assert!(!format!("{input:?}").contains("canary"));
}

#[test]
fn a_program_that_does_not_start_is_an_error() {
    let repository = Repository::with(&[("kustomization.yaml", "resources: []")]);
    let input = read(&Options {
        kustomize: Some(Kustomize::Standalone(repository.path("absent"))),
        ..repository.options()
    });
    assert_eq!(repository.notices(&input), ["Error render-failed kustomization.yaml:1"]);
}

#[test]
fn nothing_remote_is_fetched_unless_that_is_allowed() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/a.yaml?token=canary", server.local_addr().unwrap());
    let repository = Repository::with(&[
        ("app/kustomization.yaml", "namespace: shop\nresources: [../base]"),
        ("base/kustomization.yaml", &format!("Resources:\n- web.yaml\n- {url}")),
        ("base/web.yaml", WEB),
        ("generated/kustomization.yaml", &format!("configMapGenerator: [{{name: a, files: ['k={url}']}}]")),
        ("patched/kustomization.yaml", "transformers: [a.yaml]"),
        (
            "patched/a.yaml",
            &format!("apiVersion: builtin\nkind: PatchTransformer\nmetadata: {{name: a}}\npath: {url}"),
        ),
    ]);
    let input = repository.read();
    let expected = [
        "Warning not-rendered base/kustomization.yaml:3",
        "Warning not-rendered generated/kustomization.yaml:1",
        "Warning not-rendered patched/a.yaml:4",
    ];
    assert_eq!(repository.notices(&input), expected);
    assert_eq!(repository.sets(&input), [": Pod shop/web"]);
    assert_eq!(repository.relative(&first(&input.sets[0], "Pod").location()), "base/web.yaml:4:9");
    assert_eq!(input.sets[0].gaps[0].namespace.as_deref(), Some("shop"));
    assert!(!format!("{input:?}").contains("canary"));
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    server.set_nonblocking(false).unwrap();
    thread::spawn(move || {
        let (mut stream, _) = server.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", object("Secret", "db")).unwrap();
    });
    let input =
        read(&Options { paths: vec![repository.path("app")], allow_remote: true, ..repository.options() });
    assert_eq!(repository.sets(&input), [": Pod shop/web, Secret shop/db"]);
}

#[test]
fn charts_and_plugins_are_left_out_and_the_rest_is_rendered() {
    let repository = Repository::with(&[
        ("kustomization.yaml", "resources: [web.yaml]\ngenerators: [own.yaml]\nhelmCharts: [{name: db}]"),
        ("web.yaml", WEB),
        ("own.yaml", "apiVersion: example.com/v1\nkind: Decrypter\nmetadata: {name: a}\nfiles: [db.yaml]"),
        ("db.yaml", &object("Secret", "db")),
    ]);
    let input = repository.read();
    assert_eq!(repository.sets(&input), [": Pod default/web"]);
    assert_eq!(
        repository.notices(&input),
        ["Warning not-rendered kustomization.yaml:2", "Warning not-rendered kustomization.yaml:3"]
    );
}

#[test]
fn an_address_that_only_a_rendered_plugin_holds_is_not_fetched() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}/patch.yaml", server.local_addr().unwrap());
    let plugin = "apiVersion: builtin\nkind: PatchTransformer\npath: patch.yaml\nmetadata:\n  name: a\n";
    let patched = format!(
        "resources: [a.yaml]\npatches:\n- target: {{name: a}}\n  patch: |\n    - {{op: replace, path: /path, value: '{url}'}}\n"
    );
    for annotations in ["", "  annotations: {config.kubernetes.io/local-config: 'true'}\n"] {
        let repository = Repository::with(&[
            ("app/kustomization.yaml", "resources: [web.yaml]\ntransformers: [../plugins]"),
            ("app/web.yaml", &object("Secret", "a")),
            ("app/patch.yaml", &object("Secret", "a")),
            ("plugins/kustomization.yaml", "resources: [a.yaml]"),
            ("plugins/a.yaml", &format!("{plugin}{annotations}")),
        ]);
        assert_eq!(repository.sets(&repository.read()), [": Secret default/a"]);
        fs::write(repository.path("plugins/kustomization.yaml"), &patched).unwrap();
        assert_eq!(
            repository.notices(&repository.read()),
            ["Warning not-rendered plugins/kustomization.yaml:1"]
        );
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}
