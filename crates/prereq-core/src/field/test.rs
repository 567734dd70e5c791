//! Tests such as `spec.type == LoadBalancer`.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::{Path, Place, text};

/// `PATH`, `no PATH`, or `PATH OPERATOR OPERAND` with one of `==`, `!=`, `<`, `contains` and `lacks`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String")]
pub(crate) struct Test {
    pub(crate) path: Path,
    comparison: Option<(Operator, Operand)>,
    negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equals,
    Below,
    Contains,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Operand {
    /// `a|b`.
    Words(Vec<String>),
    /// `$.a.b`.
    Field(Path),
}

impl TryFrom<String> for Test {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let (path, operator, operand) = match source.splitn(3, ' ').collect::<Vec<_>>()[..] {
            [path] => return Ok(Self { path: Path::parse(path)?, comparison: None, negated: false }),
            ["no", path] => return Ok(Self { path: Path::parse(path)?, comparison: None, negated: true }),
            [path, operator, operand] => (path, operator, operand),
            _ => return Err(format!("{source:?} is not a test such as `spec.type == LoadBalancer`")),
        };
        let (operator, negated) = match operator {
            "==" => (Operator::Equals, false),
            "!=" => (Operator::Equals, true),
            "<" => (Operator::Below, false),
            "contains" => (Operator::Contains, false),
            "lacks" => (Operator::Contains, true),
            _ => return Err(format!("{operator:?} is none of `==`, `!=`, `<`, `contains` and `lacks`")),
        };
        let operand = if operand.starts_with("$.") {
            Operand::Field(Path::parse(operand)?)
        } else {
            Operand::Words(operand.split('|').map(|word| word.trim().to_owned()).collect())
        };
        Ok(Self { path: Path::parse(path)?, comparison: Some((operator, operand)), negated })
    }
}

/// Whether every test holds for the rule that matched `place`.
pub(crate) fn all_hold(tests: &[Test], place: &Place<'_, '_>) -> bool {
    tests.iter().all(|test| test.holds(place))
}

impl Test {
    /// The paths that the test reads.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        let other = match &self.comparison {
            Some((_, Operand::Field(path))) => Some(path),
            _ => None,
        };
        [&self.path].into_iter().chain(other)
    }

    pub(crate) fn holds(&self, place: &Place<'_, '_>) -> bool {
        let mut any = false;
        place.each(&self.path, &mut |found| any = any || self.accepts(found.value, place));
        // Kubernetes leaves out a count that is zero.
        if matches!(self.comparison, Some((Operator::Below, _))) && place.first(&self.path).is_none() {
            any = self.accepts(&Value::from(0), place);
        }
        any != self.negated
    }

    fn accepts(&self, value: &Value, place: &Place<'_, '_>) -> bool {
        let Some((operator, operand)) = &self.comparison else { return is_set(value) };
        let Some(left) = text(value) else { return false };
        let compare = |right: Cow<'_, str>| match operator {
            Operator::Equals => left == right,
            Operator::Contains => left.contains(&*right),
            Operator::Below => matches!((left.parse::<f64>(), right.parse()), (Ok(a), Ok(b)) if a < b),
        };
        match operand {
            Operand::Words(words) => words.iter().any(|word| compare(word.into())),
            Operand::Field(path) => {
                let mut any = false;
                place.each(path, &mut |other| any = any || text(other.value).is_some_and(compare));
                any
            }
        }
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn operators_hold_for_any_match_and_their_negations_for_none() {
        let object = json!({"on": true, "off": false, "n": 2, "m": "10", "l": ["a b", "c@d"], "e": []});
        let holds = |source: &str| Test::try_from(source.to_owned()).unwrap().holds(&Place::root(&object));
        for source in
            ["on", "no off", "no e", "l[] == x|a b", "gone != x", "n < $.m", "gone < 1", "l[] contains @"]
        {
            assert!(holds(source), "{source}");
        }
        for source in ["gone", "l[] != a b", "m < $.n", "n < $.gone", "l[] lacks @", "n == $.m", "l[] < 1"] {
            assert!(!holds(source), "{source}");
        }
        assert!(Test::try_from("a = b".to_owned()).is_err());
    }
}
