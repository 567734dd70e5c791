//! How the demo looks. Colour is dropped when the output is not a terminal.

use anstream::println;
use clap::builder::styling::{AnsiColor, Style};
use serde_json::Value;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const WAITING: Style = AnsiColor::Yellow.on_default();

pub fn step(number: u8, title: &str) {
    println!("\n{BOLD}{number}. {title}{BOLD:#}\n");
}

pub fn say(line: &str) {
    println!("   {line}");
}

pub fn headline(line: &str) {
    println!("\n   {BOLD}{GOOD}{line}{GOOD:#}");
}

pub fn resources(resources: &[Value]) {
    println!("     {DIM}{:<14}{:<8}{:<9}MESSAGE{DIM:#}", "KIND", "NAME", "STATUS");
    for resource in resources {
        let [kind, name, status, message] = ["/kind", "/metadata/name", "/status/status", "/status/message"]
            .map(|pointer| resource.pointer(pointer).and_then(Value::as_str).unwrap_or_default());
        let style = if status == "Ready" { GOOD } else { WAITING };
        println!("     {kind:<14}{name:<8}{style}{status:<9}{message}{style:#}");
    }
    println!();
}

/// Marks the entities that are not among those `before`.
pub fn entities(entities: &[(String, String)], before: &[(String, String)]) {
    println!("     {DIM}{:<14}NAME{DIM:#}", "ENTITY");
    for entity @ (sort, name) in entities {
        let (mark, style) = if before.contains(entity) { (' ', Style::new()) } else { ('+', GOOD) };
        println!("   {style}{mark} {sort:<14}{name}{style:#}");
    }
}
