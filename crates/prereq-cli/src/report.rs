//! Findings and notices with their places, and a renderer for each format.

mod github;
mod identity;
mod json;
mod sarif;
mod text;

use std::{
    io::{self, Write},
    sync::OnceLock,
};

use foldhash::HashMap;
use prereq_core::{
    Cause, Code, Id,
    check::{Finding, Severity},
    manifest::{Location, Manifest, Source},
};
use rayon::prelude::*;

pub use self::identity::Identity;
use crate::{
    input::{Notice, Set},
    terminal::count,
};

/// How to print a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people, with source lines
    #[default]
    Text,
    /// One JSON document
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

/// One thing to report. Its text comes from the input, so each renderer escapes it.
#[derive(Clone, Debug)]
pub struct Diagnostic<'a> {
    /// Its code, which `prereq explain` knows.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What is the matter.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// Finding it costs a parse of the document, and most notes are never listed.
    location: OnceLock<Option<Location>>,
    /// Who suffers; none for a notice about the input as such.
    pub subject: Option<Subject<'a>>,
}

/// The object that a diagnostic is about. The fields are those of its [`Finding`].
#[derive(Clone, Debug)]
pub struct Subject<'a> {
    object: Id,
    field: String,
    target: Option<Id>,
    detail: Option<String>,
    consequence: String,
    manifest: Option<&'a Manifest>,
    /// The overlay or cluster directory that it was checked in.
    set: Option<&'a str>,
    /// The earlier definitions of a duplicate.
    earlier: Vec<Location>,
}

impl<'a> Diagnostic<'a> {
    /// Places a finding of [`check_files`](prereq_core::check::Checker::check_files) on `set`, or one about a cluster.
    pub fn of(finding: Finding, set: Option<&'a Set>) -> Self {
        let manifest = set.map(|set| &set.files.definitions()[finding.position]);
        let help = match (&finding.suggestion, finding.help) {
            (Some(suggestion), _) => {
                let place = set.and_then(|set| set.manifest(suggestion.id())).map(Manifest::location);
                let place = place.map(|place| format!("{}:{}", place.file(), place.line()));
                Some(suggestion.advice(place.as_deref()))
            }
            (None, help) => help,
        };
        let duplicates =
            set.filter(|_| finding.code == Code::Duplicate).map_or(&[][..], |set| set.files.duplicates());
        let earlier = duplicates.binary_search_by(|duplicate| duplicate.id.cmp(&finding.object)).ok();
        let earlier = earlier
            .and_then(|index| duplicates[index].manifests.split_last())
            .map_or(&[][..], |(_, rest)| rest);
        Self {
            code: finding.code.as_str(),
            severity: finding.severity,
            message: finding.message,
            help,
            location: OnceLock::new(),
            subject: Some(Subject {
                object: finding.object,
                field: finding.field,
                target: finding.target,
                detail: finding.detail.map(Into::into),
                consequence: finding.consequence.into(),
                manifest,
                set: set.and_then(|set| set.name.as_deref()),
                earlier: earlier.iter().map(Manifest::location).collect(),
            }),
        }
    }

    /// A part of a cluster that could not be listed, and so was not checked.
    pub fn unchecked(cause: &Cause) -> Self {
        let message = format!("not checked: {cause}");
        Self {
            code: cause.code.as_str(),
            severity: Severity::Warning,
            message,
            help: None,
            location: None.into(),
            subject: None,
        }
    }

    /// Where it is, unless that is in a cluster.
    pub fn location(&self) -> Option<&Location> {
        let locate = |subject: &Subject<'_>| Some(subject.manifest?.locate(&subject.field));
        self.location.get_or_init(|| self.subject.as_ref().and_then(locate)).as_ref()
    }

    /// What tells it from other diagnostics, and stays as files are edited and messages reworded.
    pub fn identity(&self) -> Identity {
        let subject = self.subject.as_ref();
        let place = || self.location().map_or(&*self.message, Location::file).to_owned();
        Identity {
            code: self.code.into(),
            object: subject.map(|subject| subject.object.clone()),
            target: subject.and_then(|subject| subject.target.clone()),
            detail: subject.map_or_else(|| Some(place()), |subject| subject.detail.clone()),
            set: subject.and_then(|subject| subject.set.map(Into::into)),
        }
    }

    /// All that it has to say, as plain sentences.
    fn prose(&self) -> String {
        let effect = self.subject.as_ref().map(|subject| match subject.set {
            Some(set) => format!("{} (in {set})", subject.effect()),
            None => subject.effect(),
        });
        let earlier = self
            .subject
            .iter()
            .flat_map(|subject| &subject.earlier)
            .map(|place| format!("Also defined at {place}"));
        let help = self.help.as_ref().map(|help| format!("Help: {help}"));
        [self.message.clone()]
            .into_iter()
            .chain(effect)
            .chain(earlier)
            .chain(help)
            .collect::<Vec<_>>()
            .join(". ")
    }
}

impl From<&Notice> for Diagnostic<'_> {
    fn from(notice: &Notice) -> Self {
        Self {
            code: notice.code.as_str(),
            severity: notice.severity,
            message: notice.message.clone(),
            help: notice.help.clone(),
            location: Some(notice.location.clone()).into(),
            subject: None,
        }
    }
}

impl Subject<'_> {
    /// `Deployment shop/web cannot start without it`.
    fn effect(&self) -> String {
        match &*self.consequence {
            "" => format!("in {}", self.object),
            consequence => format!("{} {consequence}", self.object),
        }
    }
}

/// What was left out of a report, and why.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Omitted {
    /// Documents that are no Kubernetes objects.
    pub passed_over: usize,
    /// Findings that an annotation silences.
    pub ignored: usize,
    /// Findings whose targets are declared external.
    pub external: usize,
    /// Findings that the baseline accepts.
    pub baselined: usize,
    /// Entries of the baseline that were not found again.
    pub fixed: usize,
    /// Findings of absence, which mean little while some input cannot be read.
    pub withheld: usize,
}

/// All that a check has to say.
#[derive(Debug, Default)]
pub struct Report<'a> {
    /// The number of objects that were checked.
    pub objects: usize,
    /// The diagnostics, in the order of the input.
    pub diagnostics: Vec<Diagnostic<'a>>,
    /// What is not among them.
    pub omitted: Omitted,
    /// Whether notes are listed, and not only counted.
    pub lists_notes: bool,
}

/// The diagnostics about one thing, the worst first.
type Group<'r, 'a> = Vec<&'r Diagnostic<'a>>;

/// The number of groups of each severity.
#[derive(Clone, Copy, serde::Serialize)]
struct Totals {
    errors: usize,
    warnings: usize,
    notes: usize,
}

impl Totals {
    fn of(groups: &[Group<'_, '_>]) -> Self {
        let of = |severity| groups.iter().filter(|group| group[0].severity == severity).count();
        Self { errors: of(Severity::Error), warnings: of(Severity::Warning), notes: of(Severity::Note) }
    }
}

impl<'a> Report<'a> {
    /// The severity of the worst diagnostic.
    pub fn worst(&self) -> Option<Severity> {
        self.diagnostics.iter().map(|diagnostic| diagnostic.severity).max()
    }

    /// Prints it, with a summary.
    pub fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        self.locate_listed();
        match format {
            Format::Text => text::write(self, out),
            Format::Json => json::write(self, out),
            Format::Sarif => sarif::write(self, out),
            Format::Github => github::write(self, out),
        }?;
        out.flush()
    }

    /// Prints the diagnostics as text, without a summary.
    pub fn write_diagnostics(&self, out: &mut impl Write) -> io::Result<()> {
        self.locate_listed();
        text::write_groups(self, &self.groups(), out)?;
        out.flush()
    }

    /// Does on every core what the renderers would do on one.
    fn locate_listed(&self) {
        let listed = self.diagnostics.par_iter().with_min_len(64).filter(|one| self.is_listed(one));
        listed.for_each(|diagnostic| _ = diagnostic.location());
    }

    fn is_listed(&self, diagnostic: &Diagnostic<'_>) -> bool {
        self.lists_notes || diagnostic.severity != Severity::Note
    }

    fn listed(&self) -> impl Iterator<Item = &Diagnostic<'a>> {
        self.diagnostics.iter().filter(|diagnostic| self.is_listed(diagnostic))
    }

    /// One missing target is one group, with all who need it. The worst come last, next to the summary.
    fn groups(&self) -> Vec<Group<'_, 'a>> {
        let mut groups: Vec<Group<'_, 'a>> = Vec::new();
        let mut positions = HashMap::default();
        for (index, diagnostic) in self.diagnostics.iter().enumerate() {
            let target = diagnostic.subject.as_ref().map(|subject| subject.target.as_ref().map(Id::kind));
            // Notices in the same words are about different files.
            let key = (
                diagnostic.code,
                &diagnostic.message,
                target.ok_or(index).map(|kind| kind.filter(|_| diagnostic.code != "cycle")),
            );
            let position = *positions.entry(key).or_insert(groups.len());
            if position == groups.len() {
                groups.push(Vec::new());
            }
            groups[position].push(diagnostic);
        }
        for group in &mut groups {
            group.sort_by_key(|diagnostic| std::cmp::Reverse(diagnostic.severity));
        }
        groups.sort_by_key(|group| group[0].severity);
        groups
    }

    /// `131 objects checked: 2 errors, 1 note (-v lists notes).`
    fn summary(&self, totals: Totals) -> String {
        let some = |numbers: &[(usize, &str, &str)]| -> String {
            let parts = numbers.iter().filter(|(number, ..)| *number > 0);
            parts.map(|(number, noun, rest)| count(*number, noun) + rest).collect::<Vec<_>>().join(", ")
        };
        let hint = if self.lists_notes { "" } else { " (-v lists notes)" };
        let errors = match totals.errors {
            0 => "no errors".into(),
            errors => count(errors, "error"),
        };
        let milder = some(&[(totals.warnings, "warning", ""), (totals.notes, "note", hint)]);
        let Omitted { passed_over, ignored, external, baselined, fixed, withheld } = self.omitted;
        let omitted = some(&[
            (withheld, "finding", " of absence until all input can be read"),
            (baselined, "finding", " in the baseline"),
            (ignored, "finding", " ignored by annotation"),
            (external, "reference", " declared external"),
            (passed_over, "document", " of other YAML"),
        ]);
        let after = |lead: &str, text: &str, end: &str| {
            if text.is_empty() { String::new() } else { [lead, text, end].concat() }
        };
        format!(
            "{} checked: {errors}{}.{}{}",
            count(self.objects, "object"),
            after(", ", &milder, ""),
            after(" Left out: ", &omitted, "."),
            after(" Gone since the baseline: ", &some(&[(fixed, "finding", "")]), "."),
        )
    }
}

/// Whether another program could open the place: standard input has no path.
fn is_file(place: &Location) -> bool {
    place.file() != Source::STDIN
}

/// Its file, with the separator that URIs and GitHub use.
fn slashed(place: &Location) -> String {
    place.file().replace(std::path::MAIN_SEPARATOR, "/")
}
