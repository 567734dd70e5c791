//! Workflow commands that annotate a pull request.

use std::io::{self, Write};

use prereq_core::check::Severity;

use super::{Report, Totals};
use crate::terminal::safe;

pub(super) fn write(report: &Report<'_>, out: &mut impl Write) -> io::Result<()> {
    for diagnostic in report.listed() {
        let command = match diagnostic.severity {
            Severity::Note => "notice",
            severity => severity.as_str(),
        };
        write!(out, "::{command} ")?;
        if let Some(place) = diagnostic.location().filter(|place| super::is_file(place)) {
            write!(
                out,
                "file={},line={},col={},",
                property(&super::slashed(place)),
                place.line(),
                place.column()
            )?;
        }
        writeln!(out, "title=prereq {}::{}", diagnostic.code, data(&diagnostic.prose()))?;
    }
    writeln!(out, "{}", report.summary(Totals::of(&report.groups())))
}

/// `safe` leaves no line break, and the runner would decode one from `%0A`.
fn data(text: &str) -> String {
    safe(text).replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
