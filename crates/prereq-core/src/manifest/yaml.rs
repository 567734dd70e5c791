//! One YAML document, from libyaml's events.

use std::{
    borrow::Cow,
    io::{BufRead, BufReader, Read},
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
};

use foldhash::HashMap;
use libyaml_safer::{Encoding, Event, EventData, Mark, Parser, ScalarStyle};

use super::{
    Problem,
    builder::{Branch, Builder, Span, Tree},
    error::Fault,
    limits,
    scalar::Scalar,
};

/// The memory that the anchors and aliases of one file may still take.
pub(super) struct AliasBudget(AtomicUsize);

impl AliasBudget {
    pub fn for_file(size: usize) -> Self {
        Self(size.saturating_mul(limits::ALIAS_RATIO).min(limits::ALIAS_BYTES).into())
    }

    fn spend(&self, bytes: usize, offset: usize) -> Result<(), Fault> {
        match self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes)) {
            Ok(_) => Ok(()),
            Err(_) => Err(Fault { offset, problem: Problem::TooManyAliases }),
        }
    }
}

/// What stood between two `---` lines.
#[derive(Default)]
pub(super) struct Parsed {
    pub tree: Option<Tree>,
    /// The offset of any content after the end of the document, which kubectl drops.
    pub trailing: Option<usize>,
}

/// Parses the document in the bytes `range` of `file`.
pub(super) fn parse(
    file: &str,
    range: Range<usize>,
    builder: &mut Builder,
    budget: &AliasBudget,
) -> Result<Parsed, Fault> {
    let base = range.start;
    let mut text = Cow::Borrowed(&file[range]);
    for repairs in 0.. {
        builder.clear();
        let mut composer = Composer {
            text: &text,
            base,
            builder,
            budget,
            anchors: HashMap::default(),
            open: Vec::new(),
            merge_is_due: false,
            last_end: base,
        };
        let outcome = match find_tag_before_comma(&text) {
            Some(at) => return Err(Fault::syntax(base + at, "a tag must be followed by a space")),
            None => composer.document(),
        };
        match outcome {
            Ok(parsed) => return Ok(parsed),
            Err(Stop::Fault(fault)) => return Err(fault),
            Err(Stop::Parser(error)) => match (error.context_mark(), error.problem_mark()) {
                (Some(string), Some(escape))
                    if error.problem() == "found unknown escape character"
                        && text[index(escape)..].starts_with("\\'") =>
                {
                    if repairs == limits::QUOTE_ESCAPES {
                        break;
                    }
                    unescape_single_quotes(text.to_mut(), index(string));
                }
                _ => return Err(describe(&error, &text, base)),
            },
        }
    }
    let limit = limits::QUOTE_ESCAPES;
    Err(Fault::syntax(
        base,
        format!("more than the limit of {limit} strings use the escape \\'; write ' alone"),
    ))
}

fn parser(text: &str) -> Parser<impl BufRead> {
    // kubectl ends every line, and libyaml-safer panics on a block scalar whose last line is open.
    let ending: &[u8] = if text.ends_with('\n') { b"" } else { b"\n" };
    let mut parser = Parser::new();
    parser.set_encoding(Encoding::Utf8);
    // The parser widens all that it is offered to four bytes a character, so offer it little at a time.
    parser.set_input(BufReader::with_capacity(1000, text.as_bytes().chain(ending)));
    parser
}

fn index(mark: Mark) -> usize {
    usize::try_from(mark.index).unwrap_or(usize::MAX)
}

/// libyaml-safer panics on `[!tag, …]`. Only the parser can tell a tag from text, so suspects are tried on a
/// copy with `@` for `!`: that is as good in text, and an error where a tag would start.
fn find_tag_before_comma(text: &str) -> Option<usize> {
    let mut probe = Cow::Borrowed(text);
    let mut word_end = 0;
    for at in memchr::memchr_iter(b'!', text.as_bytes()) {
        if at >= word_end {
            let word = text[at..].split([' ', '\t', '\r', '\n']).next().unwrap_or_default();
            word_end = at + word.len();
            let is_lone_verbatim_tag = word.starts_with("!<") && word.find('>') == Some(word.len() - 1);
            if word.contains(',') && (!is_lone_verbatim_tag || word[1..].contains('!')) {
                probe.to_mut().replace_range(at..word_end, &word.replace('!', "@"));
            }
        }
    }
    let Cow::Owned(probe) = probe else { return None };
    let mut parser = parser(&probe);
    let mut depth = 0;
    while depth <= limits::DEPTH {
        match parser.parse().map(|event| event.data) {
            Ok(EventData::StreamEnd) => break,
            Ok(EventData::MappingStart { .. } | EventData::SequenceStart { .. }) => depth += 1,
            Ok(EventData::MappingEnd | EventData::SequenceEnd) => depth -= 1,
            Ok(_) => {}
            Err(error) => {
                return error.problem_mark().map(index).filter(|&at| text.as_bytes().get(at) == Some(&b'!'));
            }
        }
    }
    None
}

/// Go reads `"\'"` and libyaml does not. Drops those backslashes from the string that opens at `start`, and
/// pads after it so that later offsets hold.
fn unescape_single_quotes(text: &mut String, start: usize) {
    let mut repaired = String::from('"');
    let mut characters = text[start + 1..].chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('\'') => repaired.push('\''),
                escaped => repaired.extend(['\\'].into_iter().chain(escaped)),
            },
            _ => repaired.push(character),
        }
        if character == '"' {
            break;
        }
    }
    let end = text.len() - characters.as_str().len();
    repaired += &" ".repeat(end - start - repaired.len());
    text.replace_range(start..end, &repaired);
}

/// libyaml's messages are constants, so they quote nothing.
fn describe(error: &libyaml_safer::Error, text: &str, base: usize) -> Fault {
    let Some(mark) = error.problem_mark() else {
        let is_refused =
            |c: char| matches!(c, '\u{fffe}' | '\u{ffff}') || c.is_control() && !"\t\r\n\u{85}".contains(c);
        let at = text.find(is_refused).unwrap_or(0);
        let hint =
            if text[at..].starts_with('\0') { "; if this is UTF-16, it needs a byte order mark" } else { "" };
        return Fault::syntax(base + at, format!("{}{hint}", error.problem()));
    };
    // These two are noticed far from the key or the quote that causes them.
    let is_late =
        ["could not find expected ':'", "found unexpected end of stream"].contains(&error.problem());
    let at = index(error.context_mark().filter(|_| is_late).unwrap_or(mark)).min(text.len());
    let message = match (text.as_bytes().get(at), error.context()) {
        (Some(b'\t'), _) => "found a tab; YAML indents with spaces".to_owned(),
        (_, Some(context)) => format!("{} {context}", error.problem()),
        (_, None) => error.problem().to_owned(),
    };
    Fault::syntax(base + at, message)
}

enum Stop {
    Parser(libyaml_safer::Error),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

enum Anchor {
    Scalar(Scalar<'static>),
    Collection(Tree),
    /// An alias to it would make it contain itself.
    Unfinished,
}

/// A map or list that has begun and not ended.
struct Open {
    anchor: Option<String>,
    is_merged: bool,
}

struct Composer<'a> {
    text: &'a str,
    /// The offset of `text` in its file.
    base: usize,
    builder: &'a mut Builder,
    budget: &'a AliasBudget,
    anchors: HashMap<String, Anchor>,
    open: Vec<Open>,
    /// Whether the last event was the key `<<`.
    merge_is_due: bool,
    /// Where the last content ended. The end event of a block comes only at the next token.
    last_end: usize,
}

impl Composer<'_> {
    fn document(&mut self) -> Result<Parsed, Stop> {
        let mut parser = parser(self.text);
        loop {
            // Events are large, so they are read where the parser put them.
            let parsed = parser.parse();
            let event = match parsed {
                Ok(ref event) => event,
                Err(error) => return Err(Stop::Parser(error)),
            };
            match event.data {
                EventData::StreamEnd => return Ok(Parsed::default()),
                EventData::DocumentEnd { .. } => {
                    let trailing = match parser.parse() {
                        Ok(next) if next.data == EventData::StreamEnd => None,
                        Ok(next) => Some(next.start_mark),
                        Err(error) => Some(error.problem_mark().unwrap_or(event.end_mark)),
                    };
                    let trailing = trailing.map(|mark| self.offset(mark));
                    return Ok(Parsed { tree: Some(self.builder.finish()), trailing });
                }
                _ => self.event(event)?,
            }
        }
    }

    fn offset(&self, mark: Mark) -> usize {
        self.base + index(mark).min(self.text.len())
    }

    fn event(&mut self, event: &Event) -> Result<(), Fault> {
        let (start, end) = (self.offset(event.start_mark), self.offset(event.end_mark));
        let span = Span::new(start..end);
        let is_merged = std::mem::take(&mut self.merge_is_due);
        let is_map = matches!(event.data, EventData::MappingStart { .. });
        match &event.data {
            EventData::Scalar { .. } if is_merged => return Err(unmergeable(start)),
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let scalar = self.scalar(tag.as_deref(), value, *style, start..end)?;
                self.builder.scalar(&scalar, span)?;
                if let Some(name) = anchor {
                    self.anchors.insert(name.clone(), Anchor::Scalar(scalar.into_owned()));
                }
            }
            EventData::Alias { anchor } => self.alias(anchor, is_merged, span)?,
            EventData::MappingStart { anchor, .. } | EventData::SequenceStart { anchor, .. } => {
                self.builder.begin(is_map, span)?;
                if let Some(name) = anchor {
                    self.anchors.insert(name.clone(), Anchor::Unfinished);
                }
                self.open.push(Open { anchor: anchor.clone(), is_merged });
            }
            EventData::MappingEnd | EventData::SequenceEnd => {
                let is_bracket =
                    end > start && matches!(self.text.as_bytes()[start - self.base], b'}' | b']');
                return self.end(if is_bracket { end } else { self.last_end });
            }
            _ => {}
        }
        self.last_end = end;
        Ok(())
    }

    fn scalar<'v>(
        &mut self,
        tag: Option<&str>,
        value: &'v str,
        style: ScalarStyle,
        range: Range<usize>,
    ) -> Result<Scalar<'v>, Fault> {
        if style == ScalarStyle::DoubleQuoted {
            let written = &self.text[range.start - self.base..range.end - self.base];
            if written.contains("\\/") && written.replace("\\\\", "").contains("\\/") {
                return Err(Fault::syntax(
                    range.start,
                    "kubectl does not read the escape \\/ in YAML; write / alone",
                ));
            }
        }
        self.merge_is_due = value == "<<"
            && self.builder.wants_key()
            && tag.map_or(style == ScalarStyle::Plain, |tag| tag == "tag:yaml.org,2002:merge");
        match tag {
            Some(tag) => {
                Scalar::tagged(tag, value.into()).map_err(|message| Fault::syntax(range.start, message))
            }
            None if style == ScalarStyle::Plain => Ok(Scalar::plain(value.into())),
            None => Ok(Scalar::Text(value.into())),
        }
    }

    fn alias(&mut self, name: &str, is_merged: bool, span: Span) -> Result<(), Fault> {
        let offset = span.range().start;
        match self.anchors.get(name) {
            None => Err(Fault::syntax(
                offset,
                "an alias has no anchor in its document; quote a value that starts with *",
            )),
            Some(Anchor::Unfinished) => Err(Fault::syntax(offset, "an anchor contains itself")),
            Some(Anchor::Collection(tree)) if !is_merged || tree.root().is_map() => {
                self.budget.spend(tree.root().size(), offset)?;
                let copy = self.builder.copy_value(tree.root(), span)?;
                if is_merged {
                    let copy = copy.to_tree();
                    merge(self.builder, &copy)?;
                }
                Ok(())
            }
            Some(Anchor::Scalar(scalar)) if !is_merged => {
                self.budget.spend(if let Scalar::Text(text) = scalar { text.len() } else { 0 }, offset)?;
                self.builder.scalar(scalar, span)
            }
            Some(_) => Err(unmergeable(offset)),
        }
    }

    fn end(&mut self, end: usize) -> Result<(), Fault> {
        self.last_end = end;
        let value = self.builder.end(end);
        let Some(Open { anchor, is_merged }) = self.open.pop() else { return Ok(()) };
        if let Some(name) = anchor {
            self.budget.spend(value.size(), end)?;
            // An anchor of the same name inside this one is the later of the two, and stays.
            if let Some(slot @ Anchor::Unfinished) = self.anchors.get_mut(&name) {
                *slot = Anchor::Collection(value.to_tree());
            }
        }
        if is_merged {
            let value = value.to_tree();
            merge(self.builder, &value)?;
        }
        Ok(())
    }
}

/// Replaces the member `<<: value`, which was written last, by the members of `value`.
fn merge(builder: &mut Builder, value: &Tree) -> Result<(), Fault> {
    builder.remove_last(value);
    let root = value.root();
    let maps: Vec<Branch<'_>> = if root.is_list() { root.children().collect() } else { vec![root] };
    // The last of equal keys wins, and among merged maps the first must.
    for map in maps.into_iter().rev() {
        if !map.is_map() {
            return Err(unmergeable(map.entries[0].value.range().start));
        }
        map.children().for_each(|member| builder.copy_member(member));
    }
    Ok(())
}

fn unmergeable(offset: usize) -> Fault {
    Fault::syntax(offset, "`<<` needs a map or a list of maps")
}
