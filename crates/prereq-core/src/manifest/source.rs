//! The text of a file, and places in it.

use std::{
    fmt,
    fs::File,
    io::Read,
    ops::Range,
    path::Path,
    sync::{Arc, OnceLock},
};

use super::{Error, Problem, error::Fault, limits};

/// Characters are counted from the nearest multiple of this, so a column is cheap even in a one-line file.
const STRIDE: usize = 1024;

/// A snippet shows at most this many bytes on each side of its mark, and of the mark.
const SNIPPET_REACH: usize = 120;

/// The name and text of one file or stream. Cheap to clone. `Debug` shows only the name.
#[derive(Clone)]
pub struct Source(Arc<Contents>);

struct Contents {
    name: String,
    text: String,
    index: OnceLock<Index>,
}

struct Index {
    line_starts: Vec<usize>,
    characters_before_stride: Vec<usize>,
}

impl Source {
    /// The name given to standard input.
    pub const STDIN: &str = "<stdin>";

    /// Text that is already in memory.
    pub fn from_text(name: impl Into<String>, text: impl Into<String>) -> Result<Self, Error> {
        let (name, text) = (name.into(), text.into());
        if text.len() > limits::FILE_BYTES {
            return Err(Error { location: Location::of_file(name), problem: Problem::TooLarge });
        }
        Ok(Self::new(name, text))
    }

    /// Reads to the end: UTF-8, or UTF-16 with a byte order mark. Malformed bytes become U+FFFD.
    pub fn from_reader(name: impl Into<String>, reader: impl Read) -> Result<Self, Error> {
        Self::read(name.into(), reader, 0)
    }

    /// Reads a file, which is named by `path` as given.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        match File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))) {
            Ok((size, file)) => Self::read(name, file, usize::try_from(size).unwrap_or(usize::MAX)),
            Err(error) => Err(Error::unreadable(name, &error)),
        }
    }

    fn read(name: String, reader: impl Read, size: usize) -> Result<Self, Error> {
        if size <= limits::FILE_BYTES {
            let mut bytes = Vec::with_capacity(size);
            if let Err(error) = reader.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes) {
                return Err(Error::unreadable(name, &error));
            }
            if bytes.len() <= limits::FILE_BYTES {
                return Self::from_text(name, decode(bytes));
            }
        }
        Err(Error { location: Location::of_file(name), problem: Problem::TooLarge })
    }

    fn new(name: String, text: String) -> Self {
        Self(Arc::new(Contents { name, text, index: OnceLock::new() }))
    }

    /// The file's name, as the user would write it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The whole text, Secret values included.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub(super) fn locate(&self, range: Range<usize>) -> Location {
        let text = self.text();
        let start = text.floor_char_boundary(range.start);
        let end = start + text[start..text.floor_char_boundary(range.end).max(start)].trim_end().len();
        Location { source: self.clone(), range: start..end }
    }

    pub(super) fn error(&self, fault: Fault) -> Error {
        Error { location: self.locate(fault.offset..fault.offset), problem: fault.problem }
    }

    fn index(&self) -> &Index {
        self.0.index.get_or_init(|| {
            let bytes = self.text().as_bytes();
            let breaks =
                memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
            let totals = bytes.chunks(STRIDE).scan(0, |total, chunk| {
                *total += count_characters(chunk);
                Some(*total)
            });
            Index {
                line_starts: [0].into_iter().chain(breaks.map(|at| at + 1)).collect(),
                characters_before_stride: [0].into_iter().chain(totals).collect(),
            }
        })
    }

    fn characters(&self, range: Range<usize>) -> usize {
        let before = |offset: usize| {
            let rest = &self.text().as_bytes()[offset - offset % STRIDE..offset];
            self.index().characters_before_stride[offset / STRIDE] + count_characters(rest)
        };
        before(range.end) - before(range.start)
    }
}

/// Bytes that are text already are not copied.
fn decode(bytes: Vec<u8>) -> String {
    let bytes = match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') => return text,
        Ok(text) => text.into_bytes(),
        Err(error) => error.into_bytes(),
    };
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

fn count_characters(utf8: &[u8]) -> usize {
    utf8.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source({:?})", self.name())
    }
}

impl Error {
    /// The error for a file or directory that could not be read.
    pub fn unreadable(name: impl Into<String>, cause: &impl fmt::Display) -> Self {
        Self { location: Location::of_file(name), problem: Problem::Unreadable(cause.to_string()) }
    }
}

/// A stretch of a source. Lines and columns count from 1, and columns and lengths count characters.
#[derive(Clone)]
pub struct Location {
    source: Source,
    range: Range<usize>,
}

/// Part of one line of a source, to show in a diagnostic. It may hold any character: escape it for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snippet<'a> {
    /// The line's number.
    pub line: usize,
    /// The column at which `text` starts.
    pub column: usize,
    /// The line, clipped to a few hundred bytes.
    pub text: &'a str,
    /// The bytes of `text` to underline.
    pub mark: Range<usize>,
}

impl Location {
    /// The start of a file whose text is not at hand.
    pub fn of_file(name: impl Into<String>) -> Self {
        Source::new(name.into(), String::new()).locate(0..0)
    }

    /// The file's name.
    pub fn file(&self) -> &str {
        self.source.name()
    }

    /// The line on which it starts.
    pub fn line(&self) -> usize {
        self.source.index().line_starts.partition_point(|&start| start <= self.range.start)
    }

    /// The column at which it starts.
    pub fn column(&self) -> usize {
        self.source.characters(self.line_start()..self.range.start) + 1
    }

    /// Its length, which may run over several lines.
    pub fn length(&self) -> usize {
        self.source.characters(self.range())
    }

    /// The source that it is in.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Its bytes in [`Source::text`].
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    fn line_start(&self) -> usize {
        self.source.index().line_starts[self.line() - 1]
    }

    /// Its first line, showing nothing but indentation from outside the bytes `within`.
    pub(super) fn snippet<'a>(&self, text: &'a str, within: Range<usize>) -> Option<Snippet<'a>> {
        let at = self.range.start;
        if !within.contains(&at) {
            return None;
        }
        let earliest = text.ceil_char_boundary(at.saturating_sub(SNIPPET_REACH)).max(self.line_start());
        let mut start = earliest.max(within.start);
        if text[earliest..start].trim_matches([' ', '-']).is_empty() {
            start = earliest;
        }
        let latest = self.range.end.min(at + SNIPPET_REACH) + SNIPPET_REACH;
        let rest = &text[at..text.floor_char_boundary(latest.min(within.end))];
        let end = at + rest.find(['\r', '\n']).unwrap_or(rest.len());
        Some(Snippet {
            line: self.line(),
            column: self.source.characters(self.line_start()..start) + 1,
            text: &text[start..end],
            mark: at - start..self.range.end.min(end) - start,
        })
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.file() == other.file() && self.range == other.range
    }
}

impl Eq for Location {}

/// `file:line:column`, with any control characters in the name replaced.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", printable(self.file()), self.line(), self.column())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
