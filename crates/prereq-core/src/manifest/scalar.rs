//! The values of scalars: YAML 1.1 as Go reads it, written as Go writes JSON.

use std::{borrow::Cow, fmt::Write};

use base64::{Engine, prelude::BASE64_STANDARD};

#[derive(Clone, Debug)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    /// The value of an unquoted scalar.
    pub fn plain(text: Cow<'a, str>) -> Self {
        match &*text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
                Self::Bool(false)
            }
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            other => Self::number(other).unwrap_or(Self::Text(text)),
        }
    }

    /// The value of a scalar with a tag. One that YAML does not define leaves the text as it is.
    pub fn tagged(tag: &str, text: Cow<'a, str>) -> Result<Self, &'static str> {
        match tag.strip_prefix("tag:yaml.org,2002:") {
            Some("binary") => match BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")) {
                Ok(bytes) => Ok(Self::Text(String::from_utf8_lossy(&bytes).into_owned().into())),
                Err(_) => Err("a !!binary value is not base64"),
            },
            Some(name @ ("null" | "bool" | "int" | "float")) => match (name, Self::plain(text)) {
                ("null", value @ Self::Null)
                | ("bool", value @ Self::Bool(_))
                | ("int" | "float", value @ Self::Integer(_))
                | ("float", value @ Self::Float(_)) => Ok(value),
                _ => Err("the value is not of the type that its tag names"),
            },
            _ => Ok(Self::Text(text)),
        }
    }

    pub fn number(text: &str) -> Option<Self> {
        if !matches!(text.as_bytes().first()?, b'0'..=b'9' | b'+' | b'-' | b'.') {
            return None;
        }
        let text = if text.contains('_') { Cow::Owned(text.replace('_', "")) } else { Cow::Borrowed(text) };
        let float = || text.parse().ok().filter(|float: &f64| float.is_finite());
        integer(&text).map(Self::Integer).or_else(|| float().map(Self::Float))
    }

    pub fn into_owned(self) -> Scalar<'static> {
        match self {
            Self::Null => Scalar::Null,
            Self::Bool(value) => Scalar::Bool(value),
            Self::Integer(value) => Scalar::Integer(value),
            Self::Float(value) => Scalar::Float(value),
            Self::Text(text) => Scalar::Text(text.into_owned().into()),
        }
    }

    pub fn write_value(&self, json: &mut String) -> Result<(), &'static str> {
        // Writing to a String cannot fail.
        let _ = match *self {
            Self::Null => json.write_str("null"),
            Self::Bool(value) => write!(json, "{value}"),
            Self::Integer(value) => write!(json, "{value}"),
            Self::Float(value) if !value.is_finite() => {
                return Err("JSON has no infinity or NaN; quote the value");
            }
            Self::Float(0.0) => json.write_str("0"),
            Self::Float(value) if (1e-6..1e21).contains(&value.abs()) => write!(json, "{value}"),
            Self::Float(value) => write!(json, "{value:e}"),
            Self::Text(ref text) => {
                write_string(text, json);
                Ok(())
            }
        };
        Ok(())
    }

    /// Equal keys are always written alike, so they can be compared as JSON text.
    pub fn write_key(&self, json: &mut String) -> Result<(), &'static str> {
        match self {
            Self::Null => return Err("a key is null; quote it"),
            Self::Bool(value) => write_string(&value.to_string(), json),
            Self::Integer(value) => write_string(&value.to_string(), json),
            Self::Float(value) => write_string(&float_key(*value), json),
            Self::Text(text) => write_string(text, json),
        }
        Ok(())
    }
}

/// An integer in Go's syntax that fits 64 bits, signed or not.
fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    let value = if text.starts_with('-') { -magnitude } else { magnitude };
    (unsigned.len() == text.len() || i64::try_from(value).is_ok()).then_some(value)
}

/// Go's shortest `%g` of a 32-bit float.
#[expect(clippy::cast_possible_truncation, reason = "kubectl rounds such keys to 32 bits")]
fn float_key(value: f64) -> String {
    let value = value as f32;
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => value.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}

fn write_string(text: &str, json: &mut String) {
    // A fold has no early exit, so it is vectorised.
    if text.bytes().fold(false, |found, byte| found | matches!(byte, ..b' ' | b'"' | b'\\')) {
        json.push_str(&serde_json::to_string(text).unwrap_or_default());
    } else {
        json.push('"');
        json.push_str(text);
        json.push('"');
    }
}
