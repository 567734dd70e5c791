//! A baseline as a file.

use std::{collections::BTreeMap, fs, io::Write, path::Path};

use anyhow::Context;
use prereq_core::{
    check::Severity,
    manifest::{self, Error, Problem, Source},
};
use serde::{Deserialize, Serialize};

use crate::{report::Identity, terminal::write_json};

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
pub struct Baseline(pub(super) BTreeMap<Identity, Severity>);

impl Baseline {
    /// Reads a file.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        anyhow::ensure!(
            path.exists(),
            "there is no baseline {}; --update-baseline writes one",
            path.display()
        );
        Self::parse(&Source::open(path)?)
    }

    /// Reads the text of a file.
    pub fn parse(source: &Source) -> anyhow::Result<Self> {
        let documents = manifest::documents(source)?;
        let root =
            documents.first().map(manifest::Document::root).filter(|root| root.get("findings").is_some());
        let root = root.with_context(|| format!("{} is no baseline of prereq", source.name()))?;
        if root.get("version").is_none_or(|version| version.json() != VERSION) {
            let problem =
                Problem::Shape(format!("this release of prereq reads baselines of version {VERSION} only"));
            return Err(Error { location: root.locate("version"), problem }.into());
        }
        let file: File = root.deserialize()?;
        Ok(Self(file.findings.into_iter().map(|entry| (entry.identity, entry.severity)).collect()))
    }

    /// Writes a file.
    pub fn save(&self, path: &Path) -> anyhow::Result<()> {
        fs::write(path, self.to_json()?).with_context(|| format!("cannot write {}", path.display()))
    }

    /// One finding to a line, in order, so that changes to the file are easy to review and to merge.
    pub fn to_json(&self) -> std::io::Result<Vec<u8>> {
        let mut text = Vec::new();
        write!(text, "{{\"version\": {VERSION}, \"findings\": [")?;
        for (index, (identity, &severity)) in self.0.iter().enumerate() {
            write!(text, "{}\n  ", if index == 0 { "" } else { "," })?;
            write_json(&mut text, &Entry { severity, identity: identity.clone() })?;
            text.pop();
        }
        writeln!(text, "\n]}}")?;
        Ok(text)
    }
}
