use std::{fs, path::PathBuf};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const HEAD: &str = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n";

fn source(text: &str) -> Source {
    Source::from_text("f.yaml", text).unwrap()
}

fn value(text: &str) -> Value {
    documents(&source(text)).unwrap()[0].root().value()
}

fn error(text: &str) -> String {
    load(&source(text)).into_manifests().unwrap_err().to_string()
}

fn names(loaded: Loaded) -> Vec<String> {
    loaded.into_manifests().unwrap().iter().map(|manifest| manifest.id().name().into()).collect()
}

#[test]
#[ignore = "needs PREREQ_YAML_CASES"]
fn every_recorded_case_is_read_as_kubectl_reads_it() {
    let folder = PathBuf::from(std::env::var_os("PREREQ_YAML_CASES").expect("PREREQ_YAML_CASES is not set"));
    let cases: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(!cases.as_object().unwrap().is_empty());
    for (name, expected) in cases.as_object().unwrap() {
        let mut loaded = read_paths(&[folder.join(name)], false);
        loaded.skipped.retain(|skipped| skipped.reason != Reason::AfterEnd);
        let actual = match loaded.into_manifests() {
            Ok(all) => {
                json!({"accepted": true, "specs": all.iter().map(|m| m.value()["spec"].take()).collect::<Value>()})
            }
            Err(_) => json!({"accepted": false}),
        };
        assert_eq!(actual, *expected, "{name}");
    }
}

#[test]
fn scalars_have_the_values_that_kubectl_gives_them() {
    assert_eq!(
        value("[on, No, oFF, 'y', ~, 2024-05-01, 12:30]"),
        json!([true, false, "oFF", "y", null, "2024-05-01", "12:30"])
    );
    assert_eq!(value("[0400, 0xff, 1_024, 08, 2.50, 3e2, -0.0]"), json!([256, 255, 1024, 8, 2.5, 300, 0]));
    assert_eq!(value("[1.2.3, 9e999, +inf, 0x, 0x+1]"), json!(["1.2.3", "9e999", "+inf", "0x", "0x+1"]));
    assert_eq!(value("[!!str 7, !own 7, !!int '7', !!binary b2s=]"), json!(["7", "7", 7, "ok"]));
    assert_eq!(
        value("{off: a, 010: b, 2.0: c, 1e7: d}"),
        json!({"false": "a", "8": "b", "2": "c", "1e+07": "d"})
    );
    assert_eq!(
        value(r#"["it\'s", 'a\', "\\/", "\'\'", wow!,"!a,"]"#),
        json!(["it's", "a\\", "\\/", "''", "wow!", "!a,"])
    );
    assert_eq!(value("script: |\n  exit"), json!({"script": "exit\n"}));
}

#[test]
fn later_keys_win_and_merges_apply_in_document_order() {
    let merged =
        value("a: &a {p: 1, q: 1}\nb: {p: 0, <<: [*a, {q: 2, r: 2}], r: 3}\nc: {<<: *a}\nd: {<<: {}}\na: 4");
    assert_eq!(merged, json!({"a": 4, "b": {"p": 1, "q": 1, "r": 3}, "c": {"p": 1, "q": 1}, "d": {}}));
    let many: String = (0..40).map(|n| format!("k{}: {n}\n", n % 39)).collect::<Vec<_>>().concat();
    assert_eq!(documents(&source(&many)).unwrap()[0].root().children().count(), 39);
}

#[test]
fn positions_count_characters_in_yaml_and_json_alike() {
    let place = |location: Location| (location.line(), location.column(), location.length());
    let yaml = documents(&source("# é\r\n---\r\nlist:\r\n- {é: \"ü\", a.b/c: 12}\r\n\r\nnext:\r\n")).unwrap();
    let root = yaml[0].root();
    assert_eq!(place(root.locate("list[0].é")), (4, 7, 3));
    assert_eq!(place(root.at("list[0].a.b/c").unwrap().key_location().unwrap()), (4, 12, 5));
    assert_eq!(place(root.locate("list[0][\"a.b/c\"]")), (4, 19, 2));
    assert_eq!(place(root.at("list").unwrap().location()), (4, 1, 21));
    assert_eq!(place(root.locate("list[3].absent")), (3, 1, 4));
    assert_eq!(place(root.locate("next")), (6, 1, 4));

    let json = documents(&source("{\"é\\\"\": [1.0,\n\t\"\\ud83d\\ude00\"]}")).unwrap();
    assert_eq!(json[0].root().json(), "{\"é\\\"\":[1,\"😀\"]}");
    assert_eq!(place(json[0].root().locate("é\"[1]")), (2, 2, 14));
}

#[test]
fn lists_are_unwrapped_and_typed_lists_give_their_items_a_type() {
    let text = "apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- {apiVersion: v1, kind: Secret, metadata: {name: b}}";
    let all = load(&source(text)).into_manifests().unwrap();
    assert_eq!(all[0].value(), json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}));
    assert_eq!(format!("{all:?}"), "[Manifest(Pod a at f.yaml:4:20), Manifest(Secret b at f.yaml:5:51)]");
}

#[test]
fn a_moved_manifest_agrees_with_its_object_and_keeps_its_positions() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: &name db, namespace: old, annotations: {a: *name}}\n\
                  stringData: {pin: 'it''s'}";
    let json = load(&source(secret)).into_manifests().unwrap()[0].value();
    let list = json!({"kind": "List", "items": [json]});
    for text in [format!("{HEAD}---\n{secret}"), format!("{json}\n{json}"), list.to_string()] {
        let original = load(&source(&text)).into_manifests().unwrap().pop().unwrap();
        for namespace in [Some("new"), None] {
            let moved = original.in_namespace(Some("between")).in_namespace(namespace);
            let parsed = crate::Object::from_value(&moved.value()).unwrap();
            assert_eq!((moved.id(), moved.id().namespace()), (parsed.id(), namespace));
            assert_eq!((moved.object().value(), moved.object().keys()), (parsed.value(), parsed.keys()));
            assert_eq!(moved.object().annotation("a").as_deref(), Some("db"));
            assert_eq!(moved.value()["stringData"]["pin"], "it's");
            assert_eq!(moved.locate("stringData.pin"), original.locate("stringData.pin"));
        }
    }
}

#[test]
fn what_is_no_object_is_told_apart_and_hides_nothing() {
    let text = format!(
        "a: 1\n---\nkind: A\n---\napiVersion: v1\n---\napiVersion: v1\nkind: A\n---\n[\n---\n{HEAD}...\n{HEAD}"
    );
    let loaded = load(&source(&text));
    let skipped: Vec<_> =
        loaded.skipped.iter().map(|skipped| (skipped.location.line(), skipped.reason)).collect();
    assert_eq!(
        skipped,
        [
            (1, Reason::Untyped),
            (3, Reason::NoApiVersion),
            (5, Reason::NoKind),
            (7, Reason::NoName),
            (17, Reason::AfterEnd)
        ]
    );
    assert_eq!((loaded.manifests.len(), loaded.errors.len()), (1, 1));
}

#[test]
fn errors_name_the_place_and_never_the_value() {
    let secret = HEAD.replace("Pod", "Secret");
    for (tail, expected) in [
        ("stringData:\n  pin: 4711", "6:8: `stringData.pin` is not a string"),
        ("stringData:\n  pin: *4711", "6:8: an alias has no anchor"),
        ("stringData:\n  pin: !!bool 4711", "6:8: the value is not of the type"),
        ("stringData:\n  pin: \"4711\n\n", "6:8: found unexpected end of stream"),
        ("stringData:\n  pin: 4711\u{1b}", "6:12: control characters"),
        ("stringData:\n\tpin: 4711", "6:1: found a tab"),
        ("stringData: [!4711, a]", "5:14: a tag must be followed by a space"),
        ("--- 4711", "5:1: only a comment"),
    ] {
        let message = error(&format!("{secret}{tail}"));
        assert!(message.starts_with(&format!("f.yaml:{expected}")) && !message.contains("4711"), "{message}");
    }
    assert_eq!(error("{\"a\": 1,\n \"b\" 4711}}}: ["), "f.yaml:2:6: invalid JSON: expected `:`");
}

#[test]
fn a_snippet_shows_no_secret_value_even_on_a_shared_line() {
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "data": {"name": "canary"}, "metadata": {"name": "db"}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}});
    let list = json!({"kind": "List", "items": [secret, pod, secret]});
    let all = load(&source(&list.to_string())).into_manifests().unwrap();
    assert_eq!(all[0].snippet("metadata.name").unwrap().text, r#""name":"db""#);
    assert_eq!(all[0].snippet("data.absent").unwrap().text, r#""data""#);
    assert_eq!((all[0].snippet("data.name"), all[0].snippet("")), (None, None));
    assert_eq!(all[1].snippet("kind").unwrap().text, pod.to_string());

    let block = load(&source(HEAD)).into_manifests().unwrap();
    assert_eq!(
        block[0].snippet("metadata.name"),
        Some(Snippet { line: 4, column: 1, text: "  name: web", mark: 8..11 })
    );
}

#[test]
fn a_typed_read_points_at_the_field_that_does_not_fit() {
    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Rule {
        #[serde(rename = "port")]
        _port: u16,
    }
    let refusal = |text| {
        documents(&source(text)).unwrap()[0].root().deserialize::<Vec<Rule>>().unwrap_err().to_string()
    };
    assert_eq!(refusal("- port: 1\n- prot: 2"), "f.yaml:2:3: unknown field `prot`, expected `port`");
    assert_eq!(refusal("- port: 1\n- port: x"), "f.yaml:2:9: invalid type: string \"x\", expected u16");
    assert_eq!(refusal("- port: 1\n- {}"), "f.yaml:2:3: missing field `port`");
}

#[test]
fn input_past_a_limit_is_refused() {
    let problem = |text: &str| documents(&source(text)).unwrap_err().problem;
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(value(&nested(limits::DEPTH)).is_array());
    assert_eq!(problem(&nested(100_000)), Problem::TooDeep);
    assert_eq!(problem(&format!("{{\"a\": {}}}", nested(100_000))), Problem::TooDeep);
    assert_eq!(problem(&format!("- &a {}\n- [*a]", nested(limits::DEPTH - 1))), Problem::TooDeep);
    let doubling: Vec<_> = (1..60).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert_eq!(problem(&format!("- &a0 x\n{}", doubling.concat())), Problem::TooManyAliases);
    assert_eq!(problem(&"1\n---\n".repeat(limits::OBJECTS + 1)), Problem::TooMany);
    let ordinary = format!("- &a [{}]\n{}", "word, ".repeat(50), "- *a\n".repeat(500));
    assert_eq!(value(&ordinary)[500][49], "word");

    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(limits::FILE_BYTES as u64 + 1).unwrap();
    assert_eq!(Source::open(huge.path()).unwrap_err().problem, Problem::TooLarge);
}

#[test]
fn a_big_file_keeps_its_order_however_it_was_saved() {
    let expected: Vec<String> = (0..3000).map(|n| format!("服务-{n}")).collect();
    let text = expected.iter().map(|name| HEAD.replace("web", name)).collect::<Vec<_>>().join("---\n");
    let utf16: Vec<u8> =
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(names(load(&Source::from_reader("f", &*utf16).unwrap())), expected);
}

#[test]
fn paths_are_read_as_kubectl_reads_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("b")).unwrap();
    for name in ["c.yml", "a.yaml", "b/d.json", "e.txt", ".f.yaml"] {
        fs::write(path(name), HEAD.replace("web", name)).unwrap();
    }
    assert_eq!(names(read_paths(&[path("")], false)), [".f.yaml", "a.yaml", "c.yml"]);
    assert_eq!(names(read_paths(&[path("")], true)), [".f.yaml", "a.yaml", "b/d.json", "c.yml"]);
    assert_eq!(names(read_paths(&[path("e.txt"), path("*.yml")], false)), ["e.txt", "c.yml"]);
    assert!(matches!(read_paths(&[path("absent")], false).errors[0].problem, Problem::Unreadable(_)));
}

/// Without U+2028 and U+2029, which are line breaks in YAML.
const TEXT: &str = r"[^\pC\u{2028}\u{2029}]{0,6}";

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        TEXT.prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((TEXT, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

fn yaml_soup() -> impl Strategy<Value = String> {
    let tokens = "\n|\n|\n  |\r| | |\t|- |: |: |? |, |,|[|]|{|}|a|é|1|\"|'|\\|\\'|&a |*a|<<: |!|!<|!!int |>|>-|#|%|---|...|\u{feff}|\u{85}|\u{2028}|{\"a\":1}|kind: A\n|items:";
    let tokens: Vec<&str> = tokens.split('|').chain(["|", HEAD]).collect();
    prop::collection::vec(prop::sample::select(tokens), 0..16).prop_map(|tokens| tokens.concat())
}

fn walk(node: Node<'_>, visit: &mut impl FnMut(Node<'_>)) {
    visit(node);
    node.children().for_each(|child| walk(child, visit));
}

proptest! {
    #[test]
    fn both_parsers_return_the_value_and_point_at_its_text(inner in any_value()) {
        let expected = json!({"k": inner});
        for prefix in ["", "# read as YAML\n"] {
            let text = format!("{prefix}{expected:#}");
            let all = documents(&source(&text)).unwrap();
            prop_assert_eq!(&all[0].root().value(), &expected);
            walk(all[0].root(), &mut |node| {
                assert_eq!(serde_json::from_str::<Value>(&text[node.location().range()]).unwrap(), node.value());
            });
        }
    }

    #[test]
    fn any_text_gives_valid_json_or_an_error_with_a_place(text in yaml_soup()) {
        let lines = text.matches(['\r', '\n']).count() + 1;
        let loaded = load(&source(&text));
        for error in &loaded.errors {
            prop_assert!(error.location.line() <= lines && error.location.column() >= 1);
        }
        let others = loaded.skipped.iter().filter_map(|skipped| skipped.document.as_ref());
        for root in others.map(Document::root).chain(loaded.manifests.iter().map(Manifest::root)) {
            walk(root, &mut |node| {
                assert_eq!(node.value().is_object(), node.is_map());
                assert!(node.location().line() <= lines && node.location().length() <= text.len());
            });
        }
    }
}
