//! Standard output and error, and what may be written to them.

use std::io::{self, BufWriter, Write};

pub use prereq_core::text::{safe, write_json};

/// The colours of all verbs. Write them always, as in `{ERROR}text{ERROR:#}`: the streams drop them where unwanted.
pub mod styles {
    use anstyle::{AnsiColor, Style};

    /// Something cannot work.
    pub const ERROR: Style = AnsiColor::BrightRed.on_default().bold();
    /// Something is doubtful.
    pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
    /// Something is well.
    pub const GOOD: Style = AnsiColor::BrightGreen.on_default().bold();
    /// Advice.
    pub const HELP: Style = AnsiColor::BrightCyan.on_default().bold();
    /// Names and headings.
    pub const BOLD: Style = Style::new().bold();
    /// Detail.
    pub const DIM: Style = Style::new().dimmed();
}

/// Standard output, buffered: flush it. Once its reader has gone, writes are dropped, so that the run still ends
/// with its own status.
pub fn stdout() -> impl Write {
    BufWriter::with_capacity(64 << 10, Unbreakable(anstream::stdout()))
}

/// Standard error, unbuffered, and as quiet about a broken pipe.
pub fn stderr() -> impl Write {
    Unbreakable(anstream::stderr())
}

struct Unbreakable<W>(W);

fn unless_broken(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

impl<W: Write> Write for Unbreakable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_broken(self.0.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_broken(self.0.flush())
    }
}

/// `1 object`, `2 objects`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
