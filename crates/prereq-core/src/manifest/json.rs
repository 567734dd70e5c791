//! JSON documents. `serde_json` validates and unescapes; this module only finds where the tokens are.

use std::{borrow::Cow, ops::Range};

use serde::de::IgnoredAny;

use super::{
    builder::{Builder, Span, Tree},
    error::Fault,
    limits,
    scalar::Scalar,
};

/// The valid JSON values at the start of `text`, and what ended them if the text goes on.
pub(super) fn split(text: &str) -> (Vec<Range<usize>>, Option<Fault>) {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut values = Vec::new();
    while values.len() <= limits::OBJECTS {
        let start = stream.byte_offset();
        match stream.next() {
            None => break,
            Some(Ok(IgnoredAny)) => values.push(start..stream.byte_offset()),
            Some(Err(error)) => {
                let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
                let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
                return (values, Some(Fault::syntax(offset, format!("invalid JSON: {}", message(&error)))));
            }
        }
    }
    (values, None)
}

/// An error's message without its position.
pub(super) fn message(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.strip_suffix(&format!(" at line {} column {}", error.line(), error.column())).unwrap_or(&text).into()
}

/// The text of a JSON string, given with its quotes.
pub(super) fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let inside = json.strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') { serde_json::from_str(json).ok().map(Cow::Owned) } else { Some(inside.into()) }
}

/// Reads one of the values that [`split`] found.
pub(super) fn parse(file: &str, range: Range<usize>, builder: &mut Builder) -> Result<Tree, Fault> {
    builder.clear();
    let bytes = &file.as_bytes()[..range.end];
    let mut at = range.start;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' => {}
            b'{' | b'[' => builder.begin(byte == b'{', Span::new(start..at))?,
            b'}' | b']' => _ = builder.end(at),
            b'"' => {
                while let Some(distance) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
                    at += distance + 1;
                    if bytes[at - 1] == b'"' {
                        break;
                    }
                    at += 1;
                }
                let text = unquote(&file[start..at])
                    .ok_or_else(|| Fault::syntax(start, "invalid JSON: half of a surrogate pair"))?;
                builder.scalar(&Scalar::Text(text), Span::new(start..at))?;
            }
            _ => {
                at += bytes[at..].iter().take_while(|byte| !b" \t\r\n,]}".contains(byte)).count();
                match Scalar::plain(file[start..at].into()) {
                    Scalar::Text(_) => return Err(Fault::syntax(start, "invalid JSON: number out of range")),
                    scalar => builder.scalar(&scalar, Span::new(start..at))?,
                }
            }
        }
    }
    Ok(builder.finish())
}
