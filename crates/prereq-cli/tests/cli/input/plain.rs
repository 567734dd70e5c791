use prereq_cli::input::{self, Config, Options};

use super::{Repository, first, id, object, read};

#[test]
fn a_walk_honours_ignores_and_passes_over_other_yaml() {
    let repository = Repository::with(&[
        (".gitignore", "out/\n"),
        (
            ".prereq.yaml",
            "version: 1\nignore: [./old, '*.draft.yaml']\nrules: [rules]\nexternal: [Secret/pull-*]",
        ),
        ("rules/own.yaml", "kind: Widget"),
        ("out/a.yaml", &object("Pod", "built")),
        ("old/a.yaml", &object("Pod", "old")),
        ("apps/b.draft.yaml", &object("Pod", "draft")),
        ("apps/deep/a.yml", &object("Pod", "web")),
        (".deploy/a.json", r#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}}"#),
        ("compose.yaml", "services: {}\n---\n- a list\n"),
        ("pipeline.yml", "kind: pipeline\n"),
        ("cluster.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n"),
    ]);
    let mut options = repository.options();
    assert!(options.config.external[0].matches(&id("Secret", "shop", "pull-key")));
    options.namespace = "shop".into();
    options.paths.extend([repository.path("apps"), repository.path("out/a.yaml")]);
    let input = read(&options);
    assert_eq!(repository.sets(&input), [": Pod shop/built, Pod shop/web, Secret shop/db"]);
    assert_eq!((input.passed_over, input.notices.len()), (4, 0));
}

#[test]
fn what_cannot_be_read_is_reported_and_hides_nothing() {
    let pod = object("Pod", "web");
    let repository = Repository::with(&[
        ("a.yaml", &format!("{pod}spec: @\n---\n{pod}...\n{pod}")),
        ("b.yaml", "kind: Secret\nmetadata: {name: db}\n"),
        ("tsconfig.json", "{\"a\": [1 // comment\n}"),
    ]);
    let mut options = repository.options();
    options.paths.push(repository.path("missing.yaml"));
    let input = read(&options);
    let expected = [
        "Error unparsable a.yaml:5",
        "Warning dropped-document a.yaml:12",
        "Warning incomplete b.yaml:1",
        "Error unreadable missing.yaml:1",
        "Note unparsable tsconfig.json:1",
    ];
    assert_eq!(repository.notices(&input), expected);
    assert!(input.has_errors() && input.objects() == 1);
}

#[test]
fn standard_input_joins_the_plain_files() {
    let repository = Repository::with(&[("a.yaml", &object("Pod", "web"))]);
    let options = Options { paths: vec![repository.path(""), "-".into()], ..Options::default() };
    let input = input::read(&options, object("Pod", "web").as_bytes(), |_| None);
    assert_eq!(input.sets[0].files.duplicates()[0].manifests[1].location().to_string(), "<stdin>:4:9");
}

#[test]
fn a_helm_chart_gets_one_message() {
    let template = "apiVersion: v1\n{{- if .Values.x }}\n";
    let repository = Repository::with(&[
        ("my shop/Chart.yaml", "apiVersion: v2\nname: shop\n"),
        ("my shop/templates/a.yaml", template),
        ("my shop/templates/tests/b.yaml", template),
        ("my shop/charts/db/Chart.yaml", "apiVersion: v2\nname: db\n"),
        ("my shop/charts/db/templates/a.yaml", template),
        ("templates/a.yaml", &object("Pod", "web")),
    ]);
    let input = repository.read();
    assert_eq!(repository.notices(&input), ["Warning helm-chart my shop/Chart.yaml:1"]);
    assert_eq!(
        repository.relative(input.notices[0].help.as_ref().unwrap()),
        "helm template 'my shop' | prereq check -"
    );
    assert_eq!(input.objects(), 1);
}

#[test]
fn an_encrypted_secret_counts_with_its_keys_unless_its_name_is_hidden() {
    let tail =
        "stringData:\n  token: ENC[AES256_GCM,data:AA==,type:str]\nsops:\n  mac: ENC[AES256_GCM,data:AA==]\n";
    let repository = Repository::with(&[
        ("a.sops.yaml", &(object("Secret", "db") + tail)),
        ("b.sops.yaml", &(object("ENC[AES256_GCM,data:AA==]", "ENC[AES256_GCM,data:BB==]") + tail)),
    ]);
    let input = repository.read();
    assert_eq!(first(&input.sets[0], "Secret").object().keys()[0].name, "token");
    assert_eq!(repository.notices(&input), ["Warning encrypted b.sops.yaml:4"]);
    assert_eq!((input.objects(), input.sets[0].gaps.len()), (1, 1));
}

#[test]
fn a_bad_configuration_is_refused_with_its_position() {
    for (text, expected) in [
        ("later: true\nversion: 2", "2:10: this release of prereq reads version 1 only"),
        ("ignored: [a]", "1:1: unknown field `ignored`"),
        ("external:\n- Secret/a\n- Secret\n- Secret/b", "3:3: \"Secret\" is not KIND/NAME"),
        ("ignore: ['a/{b']", "1:10: "),
    ] {
        let repository = Repository::with(&[(".prereq.yaml", text), ("apps/a.yaml", "")]);
        let message = repository.relative(&Config::find(&repository.path("apps")).unwrap_err());
        assert!(message.starts_with(&format!(".prereq.yaml:{expected}")), "{message}");
    }
}
