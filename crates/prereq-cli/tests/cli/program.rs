//! What all verbs share.

use std::{io, process::Command};

use crate::support::{Outcome, Scratch, prereq, run};

#[test]
fn bad_usage_exits_2_with_a_suggestion() {
    run(&["completion"], "").exits(2).says("completions");
    Scratch::with(&[]).run(&[]).exits(2).says("Usage: prereq");
}

#[test]
#[cfg(unix)]
fn it_calls_itself_a_plugin_when_linked_as_one() {
    let scratch = Scratch::with(&[]);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_prereq"), scratch.path("kubectl-prereq")).unwrap();
    let mut kubectl = Command::new(prereq_testkit::Binaries::find().unwrap().kubectl.unwrap());
    kubectl.env_clear().env("PATH", scratch.path("")).args(["prereq", "--help"]);
    Outcome::of(&mut kubectl, "").exits(0).says("Usage: kubectl prereq");
}

#[test]
fn every_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        run(&["completions", shell], "").exits(0).says("color").never_says("\x1b");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (_, closed) = io::pipe().unwrap();
    let output = prereq().args(["completions", "bash"]).stdout(closed).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
