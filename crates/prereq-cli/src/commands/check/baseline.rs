//! Findings that a repository has accepted for now.

use std::{collections::BTreeMap, fs, io::Write, path::Path};

use anyhow::Context;
use prereq_core::{
    check::Severity,
    manifest::{self, Error, Problem, Source},
};
use serde::{Deserialize, Serialize};

use crate::{
    report::{Identity, Report},
    terminal::write_json,
};

/// The version of the format that this release reads and writes.
const VERSION: &str = "1";

#[derive(Serialize, Deserialize)]
struct Entry {
    severity: Severity,
    #[serde(flatten)]
    identity: Identity,
}

#[derive(Deserialize)]
struct File {
    findings: Vec<Entry>,
}

/// Each accepted finding, with the worst severity that it is accepted at.
pub struct Baseline(BTreeMap<Identity, Severity>);

impl Baseline {
    /// Accepts the errors and warnings of `report`.
    pub fn of(report: &Report<'_>) -> Self {
        let mut accepted = BTreeMap::new();
        for diagnostic in report.diagnostics.iter().filter(|diagnostic| diagnostic.severity != Severity::Note)
        {
            let severity = accepted.entry(diagnostic.identity()).or_insert(diagnostic.severity);
            *severity = diagnostic.severity.max(*severity);
        }
        Self(accepted)
    }

    pub fn load(path: &Path) -> anyhow::Result<Self> {
        anyhow::ensure!(
            path.exists(),
            "there is no baseline {}; --update-baseline writes one",
            path.display()
        );
        let documents = manifest::documents(&Source::open(path)?)?;
        let root =
            documents.first().map(manifest::Document::root).filter(|root| root.get("findings").is_some());
        let root = root.with_context(|| format!("{} is no baseline of prereq", path.display()))?;
        if root.get("version").is_none_or(|version| version.json() != VERSION) {
            let problem =
                Problem::Shape(format!("this release of prereq reads baselines of version {VERSION} only"));
            return Err(Error { location: root.locate("version"), problem }.into());
        }
        let file: File = root.deserialize()?;
        Ok(Self(file.findings.into_iter().map(|entry| (entry.identity, entry.severity)).collect()))
    }

    /// Writes one finding to a line, in order, so that changes to the file are easy to review and to merge.
    pub fn save(&self, path: &Path) -> anyhow::Result<()> {
        let mut text = Vec::new();
        write!(text, "{{\"version\": {VERSION}, \"findings\": [")?;
        for (index, (identity, &severity)) in self.0.iter().enumerate() {
            write!(text, "{}\n  ", if index == 0 { "" } else { "," })?;
            write_json(&mut text, &Entry { severity, identity: identity.clone() })?;
            text.pop();
        }
        writeln!(text, "\n]}}")?;
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Takes what it accepts out of `report`. Input that could not be read is never accepted.
    pub fn apply(&self, report: &mut Report<'_>) {
        let (before, mut seen) = (report.diagnostics.len(), foldhash::HashSet::default());
        report.diagnostics.retain(|diagnostic| {
            let Some((identity, &accepted)) = self.0.get_key_value(&diagnostic.identity()) else {
                return true;
            };
            seen.insert(identity);
            diagnostic.severity > accepted
                || (diagnostic.subject.is_none() && diagnostic.severity == Severity::Error)
        });
        report.omitted.baselined = before - report.diagnostics.len();
        if report.omitted.withheld == 0 {
            report.omitted.fixed = self.0.len() - seen.len();
        }
    }
}
