//! The formats, and what none of them may hold.

use serde_json::json;

use super::{check, mounting, object, reading, secret};
use crate::support::{Outcome, Scratch, prereq};

const FORMATS: [&str; 4] = ["text", "json", "sarif", "github"];

const WEB: &str = "apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  volumes:
    - name: db
      secret:
        secretName: db-cerds
";

fn shop() -> Scratch {
    let others = secret("db-creds, namespace: shop") + &object("Namespace", "shop", "");
    Scratch::with(&[
        ("apps/a web.yaml", WEB),
        ("apps/api.yaml", &WEB.replace("web", "api")),
        ("db.yaml", &others),
    ])
}

#[test]
fn text_tells_of_one_target_once_with_all_who_need_it() {
    let expected = "error[not-found]: Secret shop/db-cerds does not exist
 --> apps/a web.yaml:8:21
  |
8 |         secretName: db-cerds
  |                     ^^^^^^^^ Pod shop/web cannot start without it
  |
  = note: Pod shop/api cannot start without it (apps/api.yaml:8:21)
  = help: did you mean `db-creds` (db.yaml:2)?

4 objects checked: 1 error.
";
    assert_eq!(shop().run(&["check"]).exits(1).stdout, expected);
}

#[test]
fn json_has_the_promised_fields() {
    let report = shop().run(&["check", "-o", "json"]).exits(1).json();
    let expected = json!({
        "code": "not-found", "severity": "error",
        "object": {"group": "", "kind": "Pod", "namespace": "shop", "name": "web"},
        "field": "spec.volumes[0].secret.secretName",
        "target": {"group": "", "kind": "Secret", "namespace": "shop", "name": "db-cerds"},
        "message": "Secret shop/db-cerds does not exist", "consequence": "cannot start without it",
        "help": "did you mean `db-creds` (db.yaml:2)?",
        "location": {"file": "apps/a web.yaml", "line": 8, "column": 21},
    });
    assert_eq!((&report["objects"], &report["findings"][0]), (&json!(4), &expected));
}

#[test]
fn sarif_and_github_point_at_the_field() {
    let log = shop().run(&["check", "-o", "sarif"]).exits(1).json();
    let (run, region) = (&log["runs"][0], json!({"startLine": 8, "startColumn": 21, "endColumn": 29}));
    assert_eq!((&log["version"], &run["results"][0]["level"]), (&json!("2.1.0"), &json!("error")));
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], run["results"][0]["ruleId"]);
    let place = json!({"artifactLocation": {"uri": "apps/a%20web.yaml"}, "region": region});
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"], place);
    let command =
        "::error file=apps/a web.yaml,line=8,col=21,title=prereq not-found::Secret shop/db-cerds does not";
    shop().run(&["check", "-o", "github"]).exits(1).says(command);
}

#[test]
fn a_long_line_is_clipped_and_keeps_its_column() {
    let line = mounting(&format!("web, annotations: {{a: {}}}", "数".repeat(100_000)), "gone");
    let column = line[4..line.find("gone").unwrap()].chars().count() + 1;
    let outcome = check(&[line], &[]);
    outcome.says(&format!("<stdin>:2:{column}\n")).says("secretName: gone");
    assert!(outcome.stdout.len() < 1000);
}

#[test]
fn colour_is_for_terminals_and_for_those_who_ask() {
    let has_colour = |variables: &[(&str, &str)], flags: &[&str]| {
        let mut command = prereq();
        command.args(["check", "-"]).args(flags).envs(variables.iter().copied());
        Outcome::of(&mut command, WEB).exits(1).stdout.contains('\x1b')
    };
    assert!(!has_colour(&[], &[]));
    assert!(has_colour(&[], &["--color", "always"]));
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")], &[]));
    assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")], &[]));
}

#[test]
fn a_closed_pipe_does_not_change_the_verdict() {
    let (scratch, (_, closed)) = (shop(), std::io::pipe().unwrap());
    let output = prereq().arg("check").arg(scratch.path("")).stdout(closed).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), &b""[..]));
}

#[test]
fn no_format_shows_a_secrets_value() {
    let token = "token, namespace: nowhere, annotations: {kubernetes.io/service-account.name: gone, \
                 config.kubernetes.io/depends-on: bad, kubectl.kubernetes.io/last-applied-configuration: canary}";
    let item = |document: String| document[4..].trim().to_owned();
    let list = format!(
        "---\n{{apiVersion: v1, kind: List, items: [{}, {}, {}]}}\n",
        item(secret("a")),
        item(mounting("l", "x")),
        item(secret("b"))
    );
    let sound = [
        secret("db"),
        object("Secret", "db", "data: {password: Y2FuYXJ5}"),
        object("Secret", token, "type: kubernetes.io/service-account-token, stringData: {token: canary}"),
        reading("web", "db", "user"),
        list,
    ];
    let broken = [
        object("Secret", "c", "stringData: canary"),
        object("Secret", "d", "stringData: {k: \"canary}"),
        object("Secret", "e", "stringData: {k: *canary}"),
        "---\n{kind: Secret, stringData: {k: canary}}\n".into(),
    ];
    for format in FORMATS {
        for (documents, code) in [(&sound[..], 1), (&broken[..], 2)] {
            check(documents, &["-v", "-o", format]).exits(code).never_says("canary").never_says("Y2FuYXJ5");
        }
    }
}

#[test]
#[cfg(unix)]
fn names_cannot_act_on_a_terminal_or_a_runner() {
    let name = r#""x\e[2J\r\n::stop-commands::y%0A::error::z\u009b\u202e ##[error] [a](b)""#;
    let literal = "a\u{202e} ##[error]";
    let documents = [
        mounting("web", name),
        secret(&format!("db, namespace: {name}")),
        object("Secret", "keys", &format!("stringData: {{{name}: v}}")),
        reading("api", "keys", &format!("'{literal}'")),
        object(&format!("example.com/v1 {}", name.replace(' ', "")), name, ""),
    ];
    let scratch = Scratch::with(&[("a\x1b[2J\n::warning::b,c.yaml", &documents.concat())]);
    for format in FORMATS {
        let outcome = scratch.run(&["check", "-v", "-o", format, "--color", "always"]);
        for active in ["\x1b[2J", "\r", "\u{9b}", "\u{202e}", "##["] {
            outcome.exits(1).never_says(active);
        }
        let commands = outcome.stdout.lines().filter(|line| line.trim_start().starts_with("::"));
        for command in commands {
            let properties = command.split("::").nth(1).unwrap();
            assert!(
                format == "github" && properties.split(',').count() == 4 && !command.contains("%0A"),
                "{command}"
            );
        }
    }
    scratch.run(&["check", "-o", "sarif"]).says(r"\\[a\\](b)");
    scratch.run(&["check", "--rules", "\x1b[2J", "--color", "always"]).exits(2).never_says("\x1b[2J");
}
