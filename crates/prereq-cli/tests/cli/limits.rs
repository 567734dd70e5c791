//! Each limit of docs/limits.md, under caps on memory and CPU time that unbounded work would break.

use std::{fs::File, process::Command};

use crate::support::{Outcome, Scratch};

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n";

/// The caps are on address space, in KiB, and on CPU seconds, which a busy machine does not use up. The allocator
/// reserves a gibibyte at the start.
fn capped(scratch: &Scratch, command_line: &str) -> Outcome {
    let script = format!("ulimit -v 2500000 && ulimit -t 60 && {command_line}");
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("PREREQ", env!("CARGO_BIN_EXE_prereq")).env("PATH", "/usr/bin:/bin");
    // Each thread reserves address space.
    shell.env("RAYON_NUM_THREADS", "2").current_dir(scratch.path(""));
    Outcome::of(shell.args(["-c", &script]), "")
}

#[track_caller]
fn refuses_manifest(text: &str, words: &str) {
    let scratch = Scratch::with(&[("in.yaml", text)]);
    for verb in ["check", "why"] {
        capped(&scratch, &format!("$PREREQ {verb} -f in.yaml")).exits(2).says("in.yaml").says(words);
    }
}

#[track_caller]
fn with_rules(rules: &str) -> Outcome {
    let rules = format!("version: 1\ngroup: example.com\n{rules}");
    let object = "{apiVersion: example.com/v1, kind: A, metadata: {name: a}, spec: {a: b}}";
    let scratch = Scratch::with(&[("rules.yaml", &rules), ("in.yaml", &format!("---\n{object}"))]);
    capped(&scratch, "$PREREQ check in.yaml --rules rules.yaml")
}

fn referring(path: &str) -> String {
    format!("kinds: {{A: {{references: [{{path: '{path}', to: Secret}}]}}}}")
}

#[test]
fn a_huge_file_and_an_endless_stream_are_refused() {
    let scratch = Scratch::with(&[("pod.yaml", POD)]);
    File::create(scratch.path("huge.yaml")).unwrap().set_len(4 << 30).unwrap();
    for command_line in [
        "$PREREQ check huge.yaml",
        "$PREREQ check pod.yaml --rules huge.yaml",
        "$PREREQ check pod.yaml --baseline huge.yaml",
        "yes | $PREREQ check -",
    ] {
        capped(&scratch, command_line).exits(2).says("larger than the limit of 256 MiB");
    }
}

#[test]
fn deep_nesting_is_refused() {
    let words = "nested deeper than the limit of 100 levels";
    refuses_manifest(&format!("{POD}spec: {}", "[".repeat(1_000_000)), words);
    refuses_manifest(&format!("{POD}spec:\n{}x", "- ".repeat(1_000_000)), words);
    refuses_manifest(&format!("{}1{}", "{\"a\":".repeat(1_000_000), "}".repeat(1_000_000)), words);
}

#[test]
fn aliases_that_multiply_are_refused() {
    let levels = |level: fn(usize) -> String| (1..64).map(level).collect::<String>();
    let lists = levels(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let merges = levels(|n| format!("a{n}: &a{n} {{x: {{<<: *a{0}}}, y: {{<<: *a{0}}}}}\n", n - 1));
    for bomb in [lists, merges] {
        refuses_manifest(&format!("{POD}a0: &a0 {{k: v}}\n{bomb}"), "aliases expand past the limit");
    }
}

#[test]
fn too_many_objects_are_refused() {
    let words = "more than the limit of 1000000 documents or objects";
    refuses_manifest(&"a: 1\n---\n".repeat(1_000_001), words);
    refuses_manifest(&format!("{{\"kind\":\"List\",\"items\":[{}0]}}", "0,".repeat(1_000_000)), words);
}

#[test]
fn rules_that_are_too_large_are_refused() {
    with_rules(&"# comment\n".repeat(110_000)).exits(2).says("a rule file may have up to 1 MiB");
    with_rules(&referring(&vec!["a"; 100_000].join("."))).exits(2).says("a path may have up to 100 steps");

    let uses = |n: usize| format!("  f{n}: [{}]\n", format!("{{path: a, use: f{}}},", n - 1).repeat(50));
    let fragments =
        format!("fragments:\n  f0: [{{path: a, to: Secret}}]\n{}", (1..8).map(uses).collect::<String>());
    with_rules(&fragments).exits(2).says("past the limit of 100000 references");
    with_rules("fragments: {f: [{path: a, use: f}]}").exits(2).says("fragments use themselves");
}

#[test]
fn alternatives_in_a_path_do_not_multiply() {
    with_rules(&referring(&["{a,b}"; 90].join("."))).exits(0);
    with_rules(&referring("spec.{a,a}")).exits(1).says("1 error").never_says("note:");
}

#[test]
fn a_long_chain_and_a_long_cycle_need_no_deep_stack() {
    let link = |own: usize, other: usize| {
        let annotations = format!("{{config.kubernetes.io/depends-on: /namespaces/default/Pod/p{other}}}");
        format!(
            "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: p{own}, annotations: {annotations}}}}}\n"
        )
    };
    for last in [5001, 0] {
        let text = (0..5000).map(|own| link(own, own + 1)).collect::<String>() + &link(5000, last);
        let scratch = Scratch::with(&[("in.yaml", &text)]);
        let run = |verb| {
            capped(&scratch, &format!("ulimit -s 512 && RUST_MIN_STACK=524288 $PREREQ {verb} -f in.yaml"))
        };
        run("check").exits(1).says("5001 objects checked");
        run("why").exits(0).says("1 root cause holds 5001 objects.");
        run("graph").exits(0).says("[depth 5001]");
    }
}
