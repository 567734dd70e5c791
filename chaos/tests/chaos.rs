//! The short campaign.

use std::{fs, process::Command};

/// Returns whether it succeeded, and what it printed.
fn chaos(flags: &[&str]) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_chaos")).arg("chaos").args(flags).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn passes(flags: &[&str], reached: &[&str]) {
    let (has_passed, report) = chaos(flags);
    assert!(has_passed, "{report}");
    for expected in reached {
        assert!(report.contains(expected), "no {expected:?} in:\n{report}");
    }
}

#[test]
fn histories_in_memory_break_no_invariant() {
    passes(
        &["--memory=200", "--real=0", "--jobs=1"],
        &["200 histories in memory", "removals justified", "kills"],
    );
}

#[test]
fn histories_against_the_server_break_no_invariant() {
    let reached = ["10 histories against", "CRD removals", "server restarts", "kills at a chosen write"];
    passes(&["--memory=0", "--real=10"], &reached);
}

#[test]
fn a_history_is_replayed_from_a_file_and_a_failure_is_shrunk() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let replay = |events: &str| {
        fs::write(file.path(), format!("seed 0\n{events}")).unwrap();
        chaos(&["--real=0", "--replay", file.path().to_str().unwrap()])
    };
    let site = r#"{"change":["Site/west",{"apply":{"spec":{}}}]}"#;
    let (has_passed, report) = replay(&format!("{site}\n\"rest\"\n"));
    assert!(has_passed && report.contains("1 histories in memory"), "{report}");

    // To the judge, a canary anywhere but in a Secret's data is a leak.
    let leak = r#"{"change":["Pod/db",{"apply":{"spec":{"hostname":"canary"}}}]}"#;
    let (has_passed, report) = replay(&format!("{site}\n\"rest\"\n{leak}\n\"heal\"\n"));
    assert!(!has_passed && report.contains("NoSecretShown: Pod/db shows canary"), "{report}");
    assert!(report.contains(&format!("For --replay:\nseed 0\n{leak}\n\n")), "{report}");
}
