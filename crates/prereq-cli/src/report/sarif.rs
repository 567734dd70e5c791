//! SARIF 2.1.0.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::Path,
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prereq_core::manifest::Location;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Diagnostic, Report};
use crate::{pages, terminal::write_json};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const NOT_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    tool: Value,
    column_kind: &'static str,
    #[serde(serialize_with = "results")]
    results: &'a Report<'a>,
}

pub(super) fn write(report: &Report<'_>, out: &mut impl Write) -> io::Result<()> {
    let codes: BTreeSet<&str> = report.listed().map(|diagnostic| diagnostic.code).collect();
    let rule = |page: pages::Page| json!({"id": page.code, "shortDescription": {"text": page.summary}, "help": {"text": page.body, "markdown": page.body}});
    let rules: Vec<Value> = codes.into_iter().filter_map(pages::find).map(rule).collect();
    let tool = json!({"driver": {"name": "prereq", "version": env!("CARGO_PKG_VERSION"), "rules": rules}});
    let run = Run { tool, column_kind: "unicodeCodePoints", results: report };
    write_json(out, &Log { schema: SCHEMA, version: "2.1.0", runs: [run] })
}

/// One at a time, as a tree of all of them would be many times the size of the input.
fn results<S: Serializer>(report: &Report<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(report.listed().map(result))
}

fn result(diagnostic: &Diagnostic<'_>) -> Value {
    let mut location = diagnostic.location().map_or_else(|| json!({}), physical);
    if let Some(subject) = &diagnostic.subject {
        location["logicalLocations"] =
            json!([{"fullyQualifiedName": subject.object.to_string(), "kind": "resource"}]);
    }
    json!({
        "ruleId": diagnostic.code,
        "level": diagnostic.severity,
        "message": {"text": literal(&diagnostic.prose())},
        "locations": [location],
    })
}

fn physical(place: &Location) -> Value {
    let scheme = if Path::new(place.file()).is_absolute() { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&super::slashed(place), NOT_IN_PATH));
    let mut region = json!({"startLine": place.line(), "startColumn": place.column()});
    if !place.range().is_empty() && !place.source().text()[place.range()].contains(['\n', '\r']) {
        region["endColumn"] = (place.column() + place.length()).into();
    }
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}})
}

/// In a message, brackets make a link and braces a placeholder.
fn literal(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}")
}
