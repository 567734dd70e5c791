//! Users' text in our output.

use std::{
    borrow::Cow,
    fmt::Write as _,
    io::{self, Write},
};

use serde::Serialize;

/// Text from an object, a file name or a server, as one line that neither a terminal nor a CI runner acts on.
///
/// Do not start a line with it: there, `::` would begin a workflow command.
pub fn safe(text: &str) -> Cow<'_, str> {
    escape(text, |character, out| match character {
        '\n' | '\r' | '\t' => out.extend(character.escape_default()),
        _ => out.extend(character.escape_unicode()),
    })
}

/// Rewrites the characters that move the cursor, reorder or hide text, or begin a command in a CI log.
fn escape(text: &str, write: impl Fn(char, &mut String)) -> Cow<'_, str> {
    let is_active = |&(at, character): &(usize, char)| match character {
        '[' => text[..at].ends_with("##") || text[..at].ends_with("##vso"),
        '\u{61c}'
        | '\u{200b}'
        | '\u{200e}'
        | '\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}' => true,
        _ => character.is_control(),
    };
    let (mut out, mut copied) = (String::new(), 0);
    for (at, character) in text.char_indices().filter(is_active) {
        out.push_str(&text[copied..at]);
        write(character, &mut out);
        copied = at + character.len_utf8();
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(out + &text[copied..]) }
}

/// Writes `value` as one line of JSON, in which all that [`safe`] would change is escaped.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, SafeJson))?;
    writeln!(out)
}

struct SafeJson;

impl serde_json::ser::Formatter for SafeJson {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        let escaped = escape(fragment, |character, out| {
            let _ = write!(out, "\\u{:04x}", u32::from(character));
        });
        writer.write_all(escaped.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\x1b[2J\n::error::b\u{9b}\u{202e}##[error]数";

    #[test]
    fn text_is_left_with_nothing_that_acts() {
        assert_eq!(safe(HOSTILE), r"a\u{1b}[2J\n::error::b\u{9b}\u{202e}##\u{5b}error]数");
    }

    #[test]
    fn json_is_as_safe_and_keeps_its_meaning() {
        let mut out = Vec::new();
        write_json(&mut out, &HOSTILE).unwrap();
        let line = str::from_utf8(&out).unwrap().trim_end();
        assert_eq!(safe(line), line);
        assert_eq!(serde_json::from_str::<String>(line).unwrap(), HOSTILE);
    }
}
