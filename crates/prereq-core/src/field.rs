//! The small language in which rules name fields: paths, tests on them, and text with fields filled in.

mod path;
mod shape;
mod template;
mod test;

pub(crate) use self::{
    path::{Path, Place, Step},
    shape::Shape,
    template::Template,
    test::{Test, all_hold},
};

/// A string, number or boolean as text.
pub(crate) fn text(value: &serde_json::Value) -> Option<std::borrow::Cow<'_, str>> {
    use serde_json::Value;
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}

/// The items of a list; none for any other value.
pub(crate) fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
