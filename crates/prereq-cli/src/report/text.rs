//! Diagnostics for people.

use std::io::{self, Write};

use annotate_snippets::{Annotation, AnnotationKind, Group as Block, Level, Origin, Renderer, Snippet};
use foldhash::HashMap;
use prereq_core::{check::Severity, manifest};
use rayon::prelude::*;

use super::{Diagnostic, Group, Report, Subject, Totals};
use crate::terminal::{
    safe,
    styles::{ERROR, GOOD, WARNING},
};

/// A note names this many objects and overlays at most: a Namespace is needed by everything in it.
const NAMED_IN_NOTE: usize = 4;

/// So many groups are rendered side by side, and then written.
const BATCH: usize = 1024;

pub(super) fn write(report: &Report<'_>, out: &mut impl Write) -> io::Result<()> {
    let groups = report.groups();
    write_groups(report, &groups, out)?;
    let style = match report.worst() {
        Some(Severity::Error) => ERROR,
        Some(Severity::Warning) => WARNING,
        Some(Severity::Note) | None => GOOD,
    };
    writeln!(out, "{style}{}{style:#}", report.summary(Totals::of(&groups)))
}

pub(super) fn write_groups(
    report: &Report<'_>,
    groups: &[Group<'_, '_>],
    out: &mut impl Write,
) -> io::Result<()> {
    let listed = &groups[groups.partition_point(|group| !report.is_listed(group[0]))..];
    for batch in listed.chunks(BATCH) {
        for text in batch.par_iter().with_min_len(16).map(|group| render(group)).collect::<Vec<_>>() {
            writeln!(out, "{text}\n")?;
        }
    }
    Ok(())
}

fn render(group: &[&Diagnostic<'_>]) -> String {
    let first = group[0];
    let level = match first.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut block = Block::with_title(level.primary_title(safe(&first.message)).id(first.code));
    let line = first
        .subject
        .as_ref()
        .and_then(|subject| Some((subject.manifest?.snippet(&subject.field)?, subject)));
    block = match (first.location(), &line) {
        (Some(place), Some((line, subject))) => {
            block.element(snippet(line, &subject.effect()).path(safe(place.file())))
        }
        (Some(place), None) => {
            block.element(Origin::path(safe(place.file())).line(place.line()).char_column(place.column()))
        }
        (None, _) => block,
    };
    let mut notes = Vec::new();
    if let Some(subject) = &first.subject {
        notes.extend(line.is_none().then(|| format!("{} ({})", subject.effect(), subject.field)));
        notes.extend(subject.earlier.iter().map(|place| format!("also defined at {place}")));
        notes.extend(others(group));
    }

    let notes = notes.iter().map(|note| Level::NOTE.message(safe(note)));
    let help = first.help.iter().map(|help| Level::HELP.message(safe(help)));
    let text = Renderer::styled().render(&[block.elements(notes.chain(help))]);
    match first.location() {
        Some(place) if line.is_some() => with_column(&text, place.column()).unwrap_or(text),
        _ => text,
    }
}

/// The renderer counts the column in the clipped and escaped line, and ends its second line with that.
fn with_column(text: &str, column: usize) -> Option<String> {
    let (end, _) = text.match_indices('\n').nth(1)?;
    Some(format!("{}:{column}{}", text[..end].rsplit_once(':')?.0, &text[end..]))
}

fn snippet<'a>(line: &manifest::Snippet<'_>, label: &str) -> Snippet<'a, Annotation<'a>> {
    let before = safe(&line.text[..line.mark.start]);
    let (marked, after) = (safe(&line.text[line.mark.clone()]), safe(&line.text[line.mark.end..]));
    let mark = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
    Snippet::source([before, marked, after].concat())
        .line_start(line.line)
        .annotation(mark.label(safe(label).into_owned()))
}

/// A line for each further object that needs the same thing, and one for the overlays in which that is so.
fn others(group: &[&Diagnostic<'_>]) -> Vec<String> {
    let limit = if group[0].severity == Severity::Note { NAMED_IN_NOTE } else { usize::MAX };
    let subjects =
        || group.iter().filter_map(|diagnostic| Some((diagnostic.subject.as_ref()?, diagnostic.location())));
    let mut places: Vec<(&Subject<'_>, Vec<String>)> = Vec::new();
    let mut positions = HashMap::default();
    let place_of = |subject: &Subject<'_>, location: Option<&manifest::Location>| {
        location.map_or_else(|| subject.field.clone(), ToString::to_string)
    };
    let mut seen = foldhash::HashSet::default();
    for (index, (subject, location)) in subjects().enumerate() {
        let place = place_of(subject, location);
        if !seen.insert((&subject.object, place.clone())) || index == 0 {
            continue;
        }
        let position = *positions.entry((&subject.object, &subject.consequence)).or_insert(places.len());
        if position == places.len() {
            places.push((subject, Vec::new()));
        }
        places[position].1.push(place);
    }
    let more = places
        .len()
        .checked_sub(limit)
        .filter(|more| *more > 0)
        .map(|more| format!("and so for {more} more"));
    let lines = places
        .iter()
        .take(limit)
        .map(|(subject, places)| format!("{} ({})", subject.effect(), places.join(", ")));
    let mut sets: Vec<&str> = subjects().filter_map(|(subject, _)| subject.set).take(limit).collect();
    sets.dedup();
    let sets = (!sets.is_empty()).then(|| format!("as deployed by {}", sets.join(", ")));
    lines.chain(more).chain(sets).collect()
}
