//! Finds the members of an object's JSON, and leaves their values as text.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::ObjectError;

/// The members of an object and of its metadata, for [`Object::from_outline`](super::Object::from_outline).
///
/// It deserializes from JSON text alone. As a field of a list or an event, it saves a pass over each object.
#[derive(Default)]
pub struct Outline<'a> {
    pub(super) top: Members<'a>,
    pub(super) metadata: Members<'a>,
}

impl<'a> Outline<'a> {
    pub(super) fn of(top: Members<'a>) -> Result<Self, ObjectError> {
        Ok(Self { metadata: top.decode("", "metadata", "a map")?, top })
    }

    /// About the length of its text.
    pub(super) fn length(&self) -> usize {
        let members = self.top.iter().filter(|(key, _)| *key != "metadata").chain(self.metadata.iter());
        members.map(|(key, value)| key.len() + value.len() + r#""":,"#.len()).sum()
    }
}

/// The text is left out, since it may be a Secret's.
impl fmt::Debug for Outline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Outline(..)")
    }
}

/// The string under `key` in the JSON text of a map.
pub(super) fn string_member<'a>(map: &'a str, key: &str) -> Option<Cow<'a, str>> {
    let members: Members<'a> = serde_json::from_str(map).ok()?;
    serde_json::from_str::<Text<'a>>(members.get(key)?).ok().map(|text| text.0)
}

pub(super) fn decode<'a, T: Deserialize<'a>>(
    json: &'a str,
    field: impl fmt::Display,
    expected: &'static str,
) -> Result<T, ObjectError> {
    serde_json::from_str(json).map_err(|_| ObjectError::Type { field: field.to_string(), expected })
}

/// A JSON string, borrowed unless it has escapes.
#[derive(Default, Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

/// The members of a JSON object, with their values left as text.
#[derive(Default)]
pub(super) struct Members<'a>(pub(super) Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Members<'a> {
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, value)| (&**key, *value))
    }

    /// Null counts as absent.
    pub(super) fn get(&self, key: &str) -> Option<&'a str> {
        self.iter().rfind(|(other, _)| *other == key).map(|(_, value)| value).filter(|value| *value != "null")
    }

    pub(super) fn decode<T: Deserialize<'a> + Default>(
        &self,
        parent: &str,
        key: &str,
        expected: &'static str,
    ) -> Result<T, ObjectError> {
        self.get(key)
            .map_or_else(|| Ok(T::default()), |json| decode(json, format_args!("{parent}{key}"), expected))
    }

    pub(super) fn strings(&self, parent: &str) -> Result<Vec<(&str, Cow<'a, str>)>, ObjectError> {
        let string = |(key, json): (_, &'a str)| {
            // The text is known to be JSON, and a Secret's values are long enough for a second pass to show.
            let inside = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            if let Some(plain) = inside.filter(|inside| memchr::memchr(b'\\', inside.as_bytes()).is_none()) {
                return Ok((key, plain.into()));
            }
            let text: Option<Text<'a>> = decode(json, format_args!("{parent}.{key}"), "a string")?;
            Ok((key, text.unwrap_or_default().0))
        };
        self.iter().map(string).collect()
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(deserializer.deserialize_map(Collect { opens_metadata: false })?.top)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Outline<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Collect { opens_metadata: true })
    }
}

struct Collect {
    opens_metadata: bool,
}

impl<'de> Visitor<'de> for Collect {
    type Value = Outline<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut outline = Outline { top: Members(Vec::with_capacity(10)), ..Outline::default() };
        while let Some(Text(key)) = map.next_key()? {
            if self.opens_metadata && key == "metadata" {
                outline.metadata = map.next_value::<Option<_>>()?.unwrap_or_default();
            } else {
                outline.top.0.push((key, map.next_value::<&RawValue>()?.get()));
            }
        }
        Ok(outline)
    }
}
