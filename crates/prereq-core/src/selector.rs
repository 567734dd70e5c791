//! Labels and label selectors.

use std::{fmt, str::FromStr};

use serde_json::Value;
use smol_str::SmolStr;

/// An object's labels, sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Box<[(SmolStr, SmolStr)]>);

impl Labels {
    /// The value of one label.
    pub fn get(&self, key: &str) -> Option<&str> {
        let index = self.0.binary_search_by(|(other, _)| other.as_str().cmp(key)).ok()?;
        Some(&self.0[index].1)
    }

    /// Every label, by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(labels: I) -> Self {
        let mut labels: Box<[_]> =
            labels.into_iter().map(|(k, v)| (SmolStr::new(k), SmolStr::new(v))).collect();
        labels.sort();
        Self(labels)
    }
}

/// A label selector. The default one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub(crate) Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Requirement {
    pub(crate) key: SmolStr,
    pub(crate) test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Test {
    In(Vec<SmolStr>),
    NotIn(Vec<SmolStr>),
    Exists,
    DoesNotExist,
}

/// A selector that Kubernetes would not accept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a valid label requirement")]
pub struct SelectorError(String);

impl Selector {
    /// Matches objects that have all these labels.
    pub fn labels<K: AsRef<str>, V: AsRef<str>>(labels: impl IntoIterator<Item = (K, V)>) -> Self {
        let equals =
            |(key, value)| Requirement { key: SmolStr::new(key), test: Test::In(vec![SmolStr::new(value)]) };
        Self(labels.into_iter().map(equals).collect())
    }

    /// Reads a `LabelSelector`: `matchLabels` and `matchExpressions`.
    pub fn from_label_selector(selector: &Value) -> Result<Self, SelectorError> {
        let text =
            |value: &Value| value.as_str().map(SmolStr::new).ok_or_else(|| SelectorError(value.to_string()));
        let mut requirements = Vec::new();
        for (key, value) in selector["matchLabels"].as_object().into_iter().flatten() {
            requirements.push(Requirement { key: key.into(), test: Test::In(vec![text(value)?]) });
        }
        for expression in selector["matchExpressions"].as_array().into_iter().flatten() {
            let values = expression["values"].as_array().into_iter().flatten().map(text);
            let values = values.collect::<Result<Vec<_>, _>>()?;
            let test = match (expression["operator"].as_str(), values.is_empty()) {
                (Some("In"), false) => Test::In(values),
                (Some("NotIn"), false) => Test::NotIn(values),
                (Some("Exists"), true) => Test::Exists,
                (Some("DoesNotExist"), true) => Test::DoesNotExist,
                _ => return Err(SelectorError(expression.to_string())),
            };
            requirements.push(Requirement { key: text(&expression["key"])?, test });
        }
        Ok(Self(requirements))
    }

    /// Whether this selector has no requirement, and so matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `labels` meet every requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|Requirement { key, test }| {
            let value = labels.get(key);
            let among = |values: &[SmolStr]| values.iter().any(|other| Some(other.as_str()) == value);
            match test {
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Exists => value.is_some(),
                Test::DoesNotExist => value.is_none(),
            }
        })
    }
}

/// The syntax of `kubectl -l`: `app=db,tier in (a,b),!canary`.
impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let ends_requirement = move |c: char| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        };
        let parse =
            |part: &str| requirement(part.trim()).ok_or_else(|| SelectorError(part.trim().to_owned()));
        text.split(ends_requirement).map(parse).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(text: &str) -> Option<Requirement> {
    let value = |text: &str| {
        let text = text.trim();
        (text.is_empty() || is_label_word(text)).then(|| SmolStr::new(text))
    };
    let (key, test) = if let Some((head, set)) = text.split_once('(') {
        let values = set.strip_suffix(')')?.split(',').map(value).collect::<Option<_>>()?;
        match head.trim_end().rsplit_once(char::is_whitespace)? {
            (key, "in") => (key, Test::In(values)),
            (key, "notin") => (key, Test::NotIn(values)),
            _ => return None,
        }
    } else if let Some((key, rest)) = text.split_once("!=") {
        (key, Test::NotIn(vec![value(rest)?]))
    } else if let Some((key, rest)) = text.split_once("==").or_else(|| text.split_once('=')) {
        (key, Test::In(vec![value(rest)?]))
    } else if let Some(key) = text.strip_prefix('!') {
        (key, Test::DoesNotExist)
    } else {
        (text, Test::Exists)
    };
    let key = key.trim();
    let valid = match key.split_once('/') {
        Some((prefix, name)) => prefix.split('.').all(is_label_word) && is_label_word(name),
        None => is_label_word(key),
    };
    valid.then(|| Requirement { key: key.into(), test })
}

fn is_label_word(word: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    word.len() <= 63
        && word.starts_with(alphanumeric)
        && word.ends_with(alphanumeric)
        && word.chars().all(|c| alphanumeric(c) || matches!(c, '-' | '_' | '.'))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, test }) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match test {
                Test::In(values) if values.len() == 1 => write!(f, "{key}={}", values[0]),
                Test::NotIn(values) if values.len() == 1 => write!(f, "{key}!={}", values[0]),
                Test::In(values) => write!(f, "{key} in ({})", values.join(",")),
                Test::NotIn(values) => write!(f, "{key} notin ({})", values.join(",")),
                Test::Exists => write!(f, "{key}"),
                Test::DoesNotExist => write!(f, "!{key}"),
            }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_operator_matches_as_in_kubernetes() {
        let labels = Labels::from_iter([("tier", "back"), ("app", "db"), ("example.test/empty", "")]);
        for (text, expected) in [
            ("", true),
            ("app=db", true),
            (" app == db , tier in ( front, back ) ", true),
            ("app=db,tier=front", false),
            ("zone!=a", true),
            ("tier notin (back,x)", false),
            ("example.test/empty=", true),
            ("app,!zone", true),
            ("!app", false),
        ] {
            let selector: Selector = text.parse().unwrap();
            assert_eq!(selector.matches(&labels), expected, "{text}");
            assert_eq!(selector.to_string().parse(), Ok(selector));
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in ["=db", "app=d b", "app in db", "app in (a", "app within (a)", "a=b,", "a/b/c", "app: db"]
        {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_structured_form_equals_the_text_form() {
        let expression = json!({"key": "tier", "operator": "NotIn", "values": ["a", "b"]});
        let selector = json!({"matchLabels": {"app": "db"}, "matchExpressions": [expression]});
        assert_eq!(Selector::from_label_selector(&selector), "app=db,tier notin (a,b)".parse());
    }
}
