//! Paths such as `spec.volumes[].secret.secretName`, and the places that they lead to.

use std::fmt::{self, Write};

use foldhash::HashSet;
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::{items, text};
use crate::manifest::limits::DEPTH;

/// A pattern for the fields of an object.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String")]
pub(crate) struct Path {
    start: Start,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Start {
    /// `$`: the object.
    Root,
    /// `.`: the field that the rule matched.
    Here,
    /// The map that holds that field or, with each `^`, the next map out.
    Holder(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// `a`, `{a,b}` or `["a.b"]`.
    Key(Vec<SmolStr>),
    /// `*`.
    AnyKey,
    /// `[]`.
    Each,
    /// `[type=Ready]`.
    Where(SmolStr, SmolStr),
    /// `**`: any number of steps.
    Deep,
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        Self::parse(&source)
    }
}

impl Path {
    /// The object itself.
    pub(crate) const ROOT: Self = Self { start: Start::Holder(0), steps: Vec::new() };

    /// Whether the path starts with none of `$.`, `^.` and `.`.
    pub(crate) fn is_plain(&self) -> bool {
        self.start == Start::Holder(0)
    }

    pub(crate) fn parse(source: &str) -> Result<Self, String> {
        match Self::read(source) {
            // No object nests deeper, and paths are followed by recursion.
            Some(path) if path.steps.len() > DEPTH => Err(format!("a path may have up to {DEPTH} steps")),
            path => path.ok_or_else(|| format!("{source:?} is not a path such as `spec.items[].name`")),
        }
    }

    fn read(source: &str) -> Option<Self> {
        if source == "." {
            return Some(Self { start: Start::Here, steps: Vec::new() });
        }
        let (start, mut rest) = if let Some(rest) = source.strip_prefix("$.") {
            (Start::Root, rest)
        } else if let Some(rest) = source.strip_prefix('.') {
            (Start::Here, rest)
        } else {
            let rest = source.trim_start_matches("^.");
            (Start::Holder((source.len() - rest.len()) / 2), rest)
        };
        let word = |word: &str| {
            let plain = !word.is_empty() && word.chars().all(is_plain);
            plain.then(|| SmolStr::new(word))
        };
        let mut steps = Vec::new();
        loop {
            let (head, tail) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            steps.push(match head {
                "*" => Step::AnyKey,
                "**" if tail.starts_with('.') && !steps.contains(&Step::Deep) => Step::Deep,
                _ => match head.strip_prefix('{') {
                    Some(list) => {
                        // A key that is named twice would double the work at each such step.
                        let mut seen = HashSet::default();
                        let keys = list.strip_suffix('}')?.split(',').filter(|key| seen.insert(*key));
                        Step::Key(keys.map(word).collect::<Option<_>>()?)
                    }
                    None => Step::Key(vec![word(head)?]),
                },
            });
            rest = tail;
            while let Some(open) = rest.strip_prefix('[') {
                let (inside, tail) = open.split_once(']')?;
                steps.push(if inside.is_empty() {
                    Step::Each
                } else if let Some(quoted) = inside.strip_prefix('"') {
                    Step::Key(vec![quoted.strip_suffix('"')?.into()])
                } else {
                    let (key, value) = inside.split_once('=')?;
                    Step::Where(word(key)?, value.into())
                });
                rest = tail;
            }
            if rest.is_empty() {
                return Some(Self { start, steps });
            }
            rest = rest.strip_prefix('.')?;
        }
    }

    /// This path continued by `rest`.
    pub(crate) fn join(&self, rest: &Self) -> Self {
        Self { start: self.start, steps: [&self.steps[..], &rest.steps].concat() }
    }

    /// This path from the root, for a rule that matches `anchor`.
    pub(crate) fn beside(&self, anchor: &Self) -> Self {
        let keys =
            anchor.steps.iter().enumerate().filter(|(_, step)| matches!(step, Step::Key(_) | Step::AnyKey));
        let shared = match self.start {
            Start::Root => 0,
            Start::Here => anchor.steps.len(),
            // What `**` stands for has no known length, so `^` is taken to stay inside it.
            Start::Holder(up) => {
                let deep = anchor.steps.iter().rposition(|step| *step == Step::Deep);
                keys.rev().nth(up).map_or(0, |(index, _)| index).max(deep.map_or(0, |index| index + 1))
            }
        };
        Self { start: Start::Holder(0), steps: [&anchor.steps[..shared], &self.steps].concat() }
    }

    /// The key that the path ends in, or the first of its alternatives.
    pub(crate) fn last_key(&self) -> Option<&str> {
        self.steps.iter().rev().find_map(|step| match step {
            Step::Key(keys) => keys.first().map(SmolStr::as_str),
            _ => None,
        })
    }
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-')
}

fn write_key(out: &mut impl Write, key: &str, is_first: bool) -> fmt::Result {
    if key.is_empty() || !key.chars().all(is_plain) {
        return write!(out, "[{}]", Value::from(key));
    }
    out.write_str(if is_first { "" } else { "." })?;
    out.write_str(key)
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.start {
            Start::Root => f.write_str("$."),
            Start::Here => f.write_str("."),
            Start::Holder(up) => f.write_str(&"^.".repeat(up)),
        }?;
        for (index, step) in self.steps.iter().enumerate() {
            let dot = if index == 0 { "" } else { "." };
            match step {
                Step::Key(keys) if keys.len() == 1 => write_key(f, &keys[0], index == 0),
                Step::Key(keys) => write!(f, "{dot}{{{}}}", keys.join(",")),
                Step::AnyKey => write!(f, "{dot}*"),
                Step::Deep => write!(f, "{dot}**"),
                Step::Each => f.write_str("[]"),
                Step::Where(key, value) => write!(f, "[{key}={value}]"),
            }?;
        }
        Ok(())
    }
}

/// One field of one object, with the way that leads there.
#[derive(Clone, Copy)]
pub(crate) struct Place<'p, 'v> {
    pub(crate) value: &'v Value,
    parent: Option<(&'p Place<'p, 'v>, Turn<'v>)>,
}

#[derive(Clone, Copy)]
enum Turn<'v> {
    Key(&'v str),
    Index(usize),
}

impl<'v> Place<'_, 'v> {
    pub(crate) fn root(value: &'v Value) -> Self {
        Self { value, parent: None }
    }

    /// The nearest map around this field; the object itself has none, and is its own.
    pub(crate) fn holder(&self) -> &Self {
        match self.parent {
            None => self,
            Some((parent, Turn::Key(_))) => parent,
            Some((parent, Turn::Index(_))) => parent.holder(),
        }
    }

    /// Visits every field other than null that `path` leads to from here.
    pub(crate) fn each(&self, path: &Path, visit: &mut dyn FnMut(&Place<'_, 'v>)) {
        let mut start = self;
        match path.start {
            Start::Here => {}
            Start::Holder(up) => (0..=up).for_each(|_| start = start.holder()),
            Start::Root => {
                while let Some((parent, _)) = start.parent {
                    start = parent;
                }
            }
        }
        start.walk(&path.steps, visit);
    }

    /// Visits every field other than null that `path` leads to inside this one.
    pub(crate) fn each_inside(&self, path: &Path, visit: &mut dyn FnMut(&Place<'_, 'v>)) {
        self.walk(&path.steps, visit);
    }

    /// The first string that `path` leads to, unless it is empty.
    pub(crate) fn word(&self, path: Option<&Path>) -> Option<&'v str> {
        self.first(path?)?.as_str().filter(|word| !word.is_empty())
    }

    /// The first value that `path` leads to.
    pub(crate) fn first(&self, path: &Path) -> Option<&'v Value> {
        let mut first = None;
        self.each(path, &mut |place| first = first.or(Some(place.value)));
        first
    }

    fn walk(&self, steps: &[Step], visit: &mut dyn FnMut(&Place<'_, 'v>)) {
        let Some((step, rest)) = steps.split_first() else {
            if !self.value.is_null() {
                visit(self);
            }
            return;
        };
        if *step == Step::Deep {
            self.walk(rest, visit);
        }
        let mut go = |turn, value, steps| Place { value, parent: Some((self, turn)) }.walk(steps, visit);
        let members = self.value.as_object();
        let all_members = || members.into_iter().flatten().map(|(key, value)| (Turn::Key(key), value));
        let all_items =
            || items(self.value).iter().enumerate().map(|(index, item)| (Turn::Index(index), item));
        match step {
            Step::Key(keys) => {
                for (key, value) in keys.iter().filter_map(|key| members?.get_key_value(key.as_str())) {
                    go(Turn::Key(key), value, rest);
                }
            }
            Step::AnyKey => all_members().for_each(|(turn, value)| go(turn, value, rest)),
            Step::Each => all_items().for_each(|(turn, item)| go(turn, item, rest)),
            Step::Where(key, wanted) => all_items()
                .filter(|(_, item)| text(&item[key.as_str()]).is_some_and(|found| found == wanted.as_str()))
                .for_each(|(turn, item)| go(turn, item, rest)),
            Step::Deep => all_members().chain(all_items()).for_each(|(turn, value)| go(turn, value, steps)),
        }
    }

    /// The concrete path, such as `spec.volumes[0].secret.secretName`.
    pub(crate) fn field(&self) -> String {
        let mut field = String::with_capacity(80);
        self.write(&mut field).expect("a String takes any text");
        field
    }

    fn write(&self, out: &mut String) -> fmt::Result {
        let Some((parent, turn)) = self.parent else { return Ok(()) };
        parent.write(out)?;
        match turn {
            Turn::Key(key) => write_key(out, key, parent.parent.is_none()),
            Turn::Index(index) => write!(out, "[{index}]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_print_as_written_and_lead_to_concrete_fields() {
        let object =
            json!({"a": [{"t": "x", "n": 1}, {"t": "y", "n": 2}, {"n": null}], "m": {"p.q/r": {"n": 3}}});
        for (source, expected) in [
            ("a[].n", "a[0].n a[1].n"),
            ("a[t=y].{n,t}", "a[1].n a[1].t"),
            ("m[\"p.q/r\"].n", "m[\"p.q/r\"].n"),
            ("m.*.n", "m[\"p.q/r\"].n"),
            ("**.n", "a[0].n a[1].n m[\"p.q/r\"].n"),
            ("a.n", ""),
        ] {
            let (path, mut fields) = (Path::parse(source).unwrap(), Vec::new());
            Place::root(&object).each(&path, &mut |place| fields.push(place.field()));
            assert_eq!((path.to_string().as_str(), fields.join(" ").as_str()), (source, expected));
        }
    }

    #[test]
    fn relative_paths_mean_the_same_on_an_object_and_on_paper() {
        let object = json!({"k": 0, "a": [{"k": 1, "b": {"k": 2, "names": ["x"]}}]});
        let anchor = Path::parse("a[].b.names[]").unwrap();
        for (source, expected) in [("k", json!(2)), ("^.k", json!(1)), ("$.k", json!(0)), (".", json!("x"))] {
            let (path, root, mut found) = (Path::parse(source).unwrap(), Place::root(&object), None);
            root.each(&anchor, &mut |place| found = place.first(&path));
            assert_eq!((found, root.first(&path.beside(&anchor))), (Some(&expected), Some(&expected)));
        }
    }

    #[test]
    fn malformed_paths_are_refused() {
        for source in ["", "a..b", "a[", "a[0]", "a.{b", "a b", "a.**", "**.a.**.b", "a[]b", "a."] {
            assert!(Path::parse(source).is_err(), "{source}");
        }
    }
}
