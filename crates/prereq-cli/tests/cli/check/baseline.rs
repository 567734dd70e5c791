//! Accepted findings.

use std::fs;

use super::{brief, mounting, reading, secret};
use crate::support::Scratch;

const CHECK: [&str; 3] = ["check", "--baseline", "accepted.json"];
const UPDATE: [&str; 4] = ["check", "--baseline", "accepted.json", "--update-baseline"];

#[test]
fn a_baseline_accepts_what_was_there_wherever_it_moves() {
    let old = [secret("db"), mounting("web", "gone"), reading("api", "db", "user")].concat();
    let scratch = Scratch::with(&[("a.yaml", &old)]);
    scratch.run(&CHECK).exits(2).says("--update-baseline writes one");
    scratch.run(&UPDATE).exits(0).says("2 findings in the baseline");
    assert_eq!(fs::read_to_string(scratch.path("accepted.json")).unwrap().lines().count(), 4);

    scratch.write("a.yaml", "");
    scratch.write("moved/b.yaml", format!("\n\n{old}"));
    scratch.run(&CHECK).exits(0);
    scratch.write("moved/b.yaml", old.replace("user", "host") + &mounting("new", "gone"));
    let outcome = scratch.run(&[&CHECK[..], &["-ojson"]].concat());
    assert_eq!(brief(outcome.exits(1)), ["error missing-key Secret db", "error not-found Secret gone"]);
    assert_eq!(outcome.json()["summary"]["fixed"], 1);
}

#[test]
fn version_1_stays_readable_and_a_worse_severity_is_reported_again() {
    let stored = r#"{"version": 1, "findings": [{"severity": "error", "code": "not-found",
        "object": {"group": "apps", "kind": "Deployment", "namespace": "default", "name": "web"},
        "target": {"group": "", "kind": "Secret", "namespace": "default", "name": "gone"}}]}"#;
    let scratch = Scratch::with(&[("a.yaml", &mounting("web", "gone")), ("accepted.json", stored)]);
    scratch.run(&CHECK).exits(0);
    scratch.write("accepted.json", stored.replace("error", "warning"));
    scratch.run(&CHECK).exits(1);
    scratch.write("accepted.json", stored.replace(": 1,", ": 2,"));
    scratch.run(&CHECK).exits(2).says("version 1 only");
}

#[test]
fn an_update_overwrites_no_other_file_and_needs_readable_input() {
    let web = mounting("web", "gone");
    let scratch = Scratch::with(&[("a.yaml", &web), ("b.yaml", "apiVersion: [")]);
    scratch.run(&["check", "--update-baseline", "--baseline", "a.yaml"]).exits(2).says("is no baseline");
    assert_eq!(fs::read_to_string(scratch.path("a.yaml")).unwrap(), web);
    scratch.run(&UPDATE).exits(2);
    assert!(!scratch.path("accepted.json").exists());
}
