//! `prereq man`, and the help that shares its text.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::support::{Outcome, Scratch};

#[test]
fn every_verb_gets_a_page_with_its_flags_and_examples() {
    let scratch = Scratch::with(&[]);
    scratch.run(&["man", "share/man1"]).exits(0);
    let page = |name: &str| fs::read_to_string(scratch.path(&format!("share/man1/{name}.1"))).unwrap();
    let program = page("prereq");
    assert!(program.contains(".TH prereq 1 \"\" \"prereq "), "{program}");
    assert!(program.contains(".SH \"EXIT STATUS\"\n.nf\n"), "{program}");
    for verb in ["check", "why", "graph", "wait", "apply", "serve", "rules", "explain", "completions", "man"]
    {
        assert!(program.contains(&format!("prereq\\-{verb}(1)")), "{program}");
        assert!(page(&format!("prereq-{verb}")).contains("\\-\\-color"), "{verb}");
    }
    assert!(page("prereq-check").contains(".SH EXAMPLES\n.nf\nprereq check"));
}

#[test]
fn a_directory_that_cannot_be_made_exits_2() {
    Scratch::with(&[("file", "")]).run(&["man", "file/man1"]).exits(2).says("cannot write to file/man1");
}

#[test]
fn the_plugin_gives_examples_that_its_user_can_type() {
    let scratch = Scratch::with(&[]);
    let plugin = scratch.path("kubectl-prereq");
    symlink(env!("CARGO_BIN_EXE_prereq"), &plugin).unwrap();
    Outcome::of(Command::new(plugin).args(["check", "--help"]), "")
        .exits(0)
        .says("| kubectl prereq check -")
        .never_says("  prereq ");
}
