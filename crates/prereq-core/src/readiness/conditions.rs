//! Reading `conditions` lists.

use serde_json::Value;

use crate::field::items;

/// One entry of a `conditions` list.
#[derive(Clone, Copy)]
pub(super) struct Condition<'a>(pub(super) &'a Value);

/// The conditions of a status, or of an entry in it.
pub(super) fn all(holder: &Value) -> impl Iterator<Item = Condition<'_>> + Clone {
    items(&holder["conditions"]).iter().map(Condition)
}

/// The condition of one type.
pub(super) fn find<'a>(holder: &'a Value, name: &str) -> Option<Condition<'a>> {
    all(holder).find(|condition| condition.name() == name)
}

/// The condition of one type, if it is true.
pub(super) fn raised<'a>(holder: &'a Value, name: &str) -> Option<Condition<'a>> {
    all(holder).find(|condition| condition.name() == name && condition.is_true())
}

/// `reason: message` of a condition, a status or a container's state, as far as it has them.
pub(super) fn words(report: &Value) -> String {
    let part = |key| report[key].as_str().map(str::trim).filter(|text| !text.is_empty());
    match (part("reason"), part("message")) {
        (Some(reason), Some(message)) if !message.starts_with(reason) => format!("{reason}: {message}"),
        (reason, message) => message.or(reason).unwrap_or_default().to_owned(),
    }
}

/// `head: tail`, or `head` if there is no tail.
pub(super) fn joined(head: &str, tail: &str) -> String {
    if tail.is_empty() { head.to_owned() } else { format!("{head}: {tail}") }
}

impl<'a> Condition<'a> {
    pub(super) fn name(self) -> &'a str {
        self.0["type"].as_str().unwrap_or_default()
    }

    pub(super) fn reason(self) -> &'a str {
        self.0["reason"].as_str().unwrap_or_default()
    }

    fn status(self) -> &'a str {
        match &self.0["status"] {
            Value::Bool(true) => "True",
            Value::Bool(false) => "False",
            other => other.as_str().unwrap_or("Unknown"),
        }
    }

    pub(super) fn is_true(self) -> bool {
        self.status().eq_ignore_ascii_case("true")
    }

    pub(super) fn is_false(self) -> bool {
        self.status().eq_ignore_ascii_case("false")
    }

    /// Its reason and message or, if it has neither, `Type=Status`.
    pub(super) fn words(self) -> String {
        let words = words(self.0);
        if words.is_empty() { format!("{}={}", self.name(), self.status()) } else { words }
    }
}
