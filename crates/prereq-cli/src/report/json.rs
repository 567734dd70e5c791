//! The report as one JSON document.

use std::io::{self, Write};

use prereq_core::{Id, check::Severity, manifest::Location};
use serde::Serialize;

use super::{Diagnostic, Omitted, Report, Totals};
use crate::terminal::write_json;

#[derive(Serialize)]
struct Document<'a> {
    objects: usize,
    findings: Vec<Finding<'a>>,
    summary: Summary,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    totals: Totals,
    #[serde(flatten)]
    omitted: Omitted,
}

#[derive(Serialize)]
struct Finding<'a> {
    code: &'a str,
    severity: Severity,
    object: Option<&'a Id>,
    field: Option<&'a str>,
    target: Option<&'a Id>,
    message: &'a str,
    help: Option<&'a str>,
    location: Option<Place<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    consequence: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    related: Vec<Place<'a>>,
}

#[derive(Serialize)]
struct Place<'a> {
    file: &'a str,
    line: usize,
    column: usize,
}

fn place(location: &Location) -> Place<'_> {
    Place { file: location.file(), line: location.line(), column: location.column() }
}

fn finding<'a>(diagnostic: &'a Diagnostic<'_>) -> Finding<'a> {
    let subject = diagnostic.subject.as_ref();
    Finding {
        code: diagnostic.code,
        severity: diagnostic.severity,
        object: subject.map(|subject| &subject.object),
        field: subject.map(|subject| &*subject.field),
        target: subject.and_then(|subject| subject.target.as_ref()),
        message: &diagnostic.message,
        help: diagnostic.help.as_deref(),
        location: diagnostic.location().map(place),
        consequence: subject.map(|subject| &*subject.consequence).filter(|words| !words.is_empty()),
        set: subject.and_then(|subject| subject.set),
        related: subject.iter().flat_map(|subject| &subject.earlier).map(place).collect(),
    }
}

pub(super) fn write(report: &Report<'_>, out: &mut impl Write) -> io::Result<()> {
    let summary = Summary { totals: Totals::of(&report.groups()), omitted: report.omitted };
    write_json(
        out,
        &Document { objects: report.objects, findings: report.listed().map(finding).collect(), summary },
    )
}
