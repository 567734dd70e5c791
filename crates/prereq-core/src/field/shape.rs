//! Reads only the parts of an object that some paths can reach.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use smol_str::SmolStr;

use super::{Path, Step};

/// The alternatives of one path multiply. Past this many branches, everything below is kept.
const BRANCHES: usize = 64;

/// The members to keep, level by level. A list has the shape of its items.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    whole: bool,
    members: Vec<(SmolStr, Shape)>,
}

impl Shape {
    /// Keeps what these paths, which start at the root, lead to.
    pub(crate) fn of<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut shape = Self::default();
        for path in paths {
            shape.keep(&path.steps, 1);
        }
        shape
    }

    /// Keeps the fields with these dotted names too.
    pub(crate) fn with(mut self, fields: &[&str]) -> Self {
        for field in fields {
            field.split('.').fold(&mut self, Self::member).whole = true;
        }
        self
    }

    fn member(&mut self, key: &str) -> &mut Self {
        let index = self.members.iter().position(|(other, _)| other == key).unwrap_or_else(|| {
            self.members.push((key.into(), Self::default()));
            self.members.len() - 1
        });
        &mut self.members[index].1
    }

    fn keep(&mut self, steps: &[Step], branches: usize) {
        match steps.split_first() {
            None | Some((Step::AnyKey | Step::Deep, _)) => self.whole = true,
            Some((Step::Key(keys), _)) if branches * keys.len() > BRANCHES => self.whole = true,
            Some((Step::Key(keys), rest)) => {
                for key in keys {
                    self.member(key).keep(rest, branches * keys.len());
                }
            }
            Some((Step::Each, rest)) => self.keep(rest, branches),
            Some((Step::Where(key, _), rest)) => {
                self.member(key).whole = true;
                self.keep(rest, branches);
            }
        }
    }

    /// The kept parts of `json`; null if they nest deeper than `serde_json` reads.
    pub(crate) fn read(&self, json: &str) -> Value {
        self.deserialize(&mut serde_json::Deserializer::from_str(json)).unwrap_or_default()
    }
}

impl<'de> DeserializeSeed<'de> for &Shape {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.whole { Value::deserialize(deserializer) } else { deserializer.deserialize_any(self) }
    }
}

/// A scalar where a path goes on leads nowhere, and so reads as null.
macro_rules! scalars_are_null {
    ($($method:ident($($type:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $type)?) -> Result<Value, E> { Ok(Value::Null) })*
    };
}

impl<'de> Visitor<'de> for &Shape {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    scalars_are_null!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(member) = members.next_key_seed(Member(self))? {
            match member {
                Some((key, shape)) => {
                    drop(kept.insert(key.as_str().to_owned(), members.next_value_seed(shape)?));
                }
                None => drop(members.next_value::<IgnoredAny>()?),
            }
        }
        Ok(Value::Object(kept))
    }
}

/// Looks a key up in a shape without copying it.
struct Member<'s>(&'s Shape);

impl<'de, 's> DeserializeSeed<'de> for Member<'s> {
    type Value = Option<&'s (SmolStr, Shape)>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'s> Visitor<'_> for Member<'s> {
    type Value = Option<&'s (SmolStr, Shape)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0.members.iter().find(|(other, _)| other == key))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_paths_reach_is_built_and_indexes_stay() {
        let shape = Shape::of(&[Path::parse("a[t=x].b").unwrap()]).with(&["m.n"]);
        let json =
            json!({"a": [7, {"t": "x", "b": {"c": 1}, "z": 2}], "m": {"n": 1, "o": 2}, "data": {"big": "…"}});
        assert_eq!(
            shape.read(&json.to_string()),
            json!({"a": [null, {"t": "x", "b": {"c": 1}}], "m": {"n": 1}})
        );
    }
}
