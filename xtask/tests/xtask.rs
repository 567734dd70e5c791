//! The tasks, from outside.

use std::process::Command;

#[test]
fn the_demo_shows_a_resource_held_and_then_released() {
    let output = Command::new(env!("CARGO_BIN_EXE_xtask")).arg("demo").env("NO_COLOR", "1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let text = String::from_utf8(output.stdout).unwrap();
    let mut lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    for expected in [
        "RouterAccess peers Pending Secret west/site-tls not found",
        "Listener orders Ready OK",
        "tcpListener listener/orders",
        "RouterAccess peers Ready OK",
        "+ listener peers-inter-router",
        "Released in",
    ] {
        assert!(lines.any(|line| line.starts_with(expected)), "{expected:?} is not next in:\n{text}");
    }
}
