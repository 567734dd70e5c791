//! Findings that a repository has accepted for now.

mod file;

use std::collections::BTreeMap;

use prereq_core::check::Severity;

pub use self::file::Baseline;
use crate::report::Report;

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
