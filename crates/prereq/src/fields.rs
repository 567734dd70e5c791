//! Decides whether applying an object would change anything, from the stored object and the fields that our
//! manager owns. It needs no memory, so it holds across restarts. When unsure it answers "yes, write".

mod normal;

use foldhash::HashMap;
use prereq_core::{GroupKind, Key, Object};
use serde_json::{Map, Value};

pub(crate) use self::normal::is_built_in;

/// Whether `live` is what applying `desired` would leave, with exactly those fields ours.
pub(crate) fn is_applied(desired: &Value, live: &Object) -> bool {
    is_applied_under(&Value::Null, desired.clone(), live)
}

/// The same where the OpenAPI `schema` of a custom kind is known, and with it the defaults that the server adds.
pub(crate) fn is_applied_under(schema: &Value, mut desired: Value, live: &Object) -> bool {
    remove_identity(&mut desired);
    if *live.id().kind() == GroupKind::SECRET {
        for (name, value) in desired.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
            *value = stand_in(&Key::new(name, value.as_str().unwrap_or_default()));
        }
    }
    Comparison::of(live.id().kind()).members(
        &desired,
        &tree(live),
        &parse(live.owned_fields()),
        At::root("", schema),
    )
}

/// Removes the fields that name an object, which no manager owns.
pub(crate) fn remove_identity(object: &mut Value) {
    remove(object, "apiVersion");
    remove(object, "kind");
    remove(&mut object["metadata"], "name");
    remove(&mut object["metadata"], "namespace");
    if is_empty(&object["metadata"]) {
        remove(object, "metadata");
    }
}

/// As [`is_applied`], for `status` and its own managed fields, in the form that [`status_fields`] gives.
pub(crate) fn is_status_applied(kind: &GroupKind, desired: &Value, stored: &Value, fields: &Value) -> bool {
    Comparison::of(kind).members(desired, stored, fields, At::root("status", &Value::Null))
}

/// Our managed fields under `status`.
pub(crate) fn status_fields(object: &Object) -> Value {
    parse(object.owned_status_fields())["f:status"].take()
}

/// The fields that we have set by a merge patch.
pub(crate) fn patched_fields(object: &Object) -> Value {
    parse(object.patched_fields())
}

/// Whether two revisions of an output agree in all that decides whether it needs a write: its identity, its
/// owner, and our fields.
pub(crate) fn is_same_to_owner(a: &Object, b: &Object) -> bool {
    let is_untouched = a.has_intent_of(b) && a.owned_fields() == b.owned_fields();
    is_untouched || ((a.uid(), a.controller()) == (b.uid(), b.controller()) && owned_part(a) == owned_part(b))
}

/// The fields of `object` that are ours, with their values.
fn owned_part(object: &Object) -> Value {
    object.owned_fields().map_or(Value::Null, |fields| extract(&tree(object), &parse(Some(fields))))
}

/// The part of `value` that `fields` names.
pub(crate) fn extract(value: &Value, fields: &Value) -> Value {
    match value {
        _ if is_empty(fields) => value.clone(),
        Value::Object(map) => {
            let member = |(name, fields): (&str, _)| Some((name.to_owned(), extract(map.get(name)?, fields)));
            Value::Object(owned_members(fields).filter_map(member).collect())
        }
        Value::Array(items) => {
            owned_items(items, fields).into_iter().map(|(item, f)| extract(item, f)).collect()
        }
        _ => value.clone(),
    }
}

/// The names of the members that `fields` covers, each with its own fields.
pub(crate) fn owned_members(fields: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let children = fields.as_object().into_iter().flatten();
    children.filter_map(|(key, fields)| Some((key.strip_prefix("f:")?, fields)))
}

/// The items of a merged list that are ours, in stored order. `k:` names an item by its keys, `v:` by value.
fn owned_items<'a>(items: &'a [Value], fields: &'a Value) -> Vec<(&'a Value, &'a Value)> {
    let mut key_names: Vec<String> = Vec::new();
    let mut owned: HashMap<Value, &Value> = HashMap::default();
    for (key, fields) in fields.as_object().into_iter().flatten() {
        let Some((sort @ ("k" | "v"), json)) = key.split_once(':') else { continue };
        let identity: Value = serde_json::from_str(json).unwrap_or_default();
        for name in identity.as_object().filter(|_| sort == "k").into_iter().flat_map(Map::keys) {
            if !key_names.contains(name) {
                key_names.push(name.clone());
            }
        }
        owned.insert(identity, fields);
    }
    let identity = |item: &Value| {
        let keys = key_names.iter().filter_map(|name| Some((name.clone(), item.get(name)?.clone())));
        if key_names.is_empty() { item.clone() } else { Value::Object(keys.collect()) }
    };
    items.iter().filter_map(|item| Some((item, *owned.get(&identity(item))?))).collect()
}

struct Comparison {
    /// Only built-in kinds have quantities respelled, defaults known to us, and zero values dropped.
    is_built_in: bool,
}

impl Comparison {
    fn of(kind: &GroupKind) -> Self {
        Self { is_built_in: normal::is_built_in(kind) }
    }

    fn members(&self, desired: &Value, live: &Value, fields: &Value, at: At<'_>) -> bool {
        let owned: HashMap<&str, &Value> = owned_members(fields).collect();
        let same = |(member, wanted): (&String, &Value)| match (owned.get(member.as_str()), live.get(member))
        {
            (Some(fields), Some(stored)) => self.value(wanted, stored, fields, at.member(member)),
            (Some(_), None) if wanted.is_null() => self.drops_null(at.member(member)),
            (Some(_), None) => self.is_built_in && normal::is_zero(wanted),
            // The server records no owner for an empty merged list.
            (None, Some(stored)) => is_empty_list(wanted) && wanted == stored,
            (None, None) => self.is_built_in && is_empty_list(wanted),
        };
        owned.keys().all(|member| desired.get(member).is_some())
            && desired.as_object().into_iter().flatten().all(same)
    }

    fn value(&self, desired: &Value, live: &Value, fields: &Value, at: At<'_>) -> bool {
        match (desired, live) {
            // Of such a map we own that it is there, and none of what others or defaults put in it.
            (_, Value::Object(_)) if is_empty(fields) && self.is_merged(at) => {
                desired.is_null() || is_empty(desired)
            }
            _ if is_empty(fields) => self.whole(desired, live, at),
            (Value::Object(_), Value::Object(_)) => self.members(desired, live, fields, at),
            (Value::Array(wanted), Value::Array(stored)) => {
                let owned = owned_items(stored, fields);
                let same = |(wanted, (stored, fields))| self.value(wanted, stored, fields, at.item());
                owned.len() == wanted.len() && wanted.iter().zip(owned).all(same)
            }
            _ => false,
        }
    }

    /// Compares values that are owned as a whole.
    fn whole(&self, desired: &Value, live: &Value, at: At<'_>) -> bool {
        match (desired, live) {
            (Value::Object(wanted), Value::Object(stored)) => {
                let kept = |(member, wanted): (&String, &Value)| match stored.get(member) {
                    Some(stored) => self.whole(wanted, stored, at.member(member)),
                    None if wanted.is_null() => self.drops_null(at.member(member)),
                    None => self.is_built_in && normal::is_dropped(at.name, member, wanted),
                };
                let expected = |(member, stored): (&String, &Value)| {
                    wanted.contains_key(member) || self.is_default(stored, at.member(member))
                };
                wanted.iter().all(kept) && stored.iter().all(expected)
            }
            (Value::Array(wanted), Value::Array(stored)) => {
                wanted.len() == stored.len()
                    && wanted.iter().zip(stored).all(|(a, b)| self.whole(a, b, at.item()))
            }
            _ if desired == live => true,
            // The server writes 1.0 as 1.
            (Value::Number(a), Value::Number(b)) if a.is_f64() != b.is_f64() => a.as_f64() == b.as_f64(),
            _ => self.is_built_in && normal::is_same_quantity(at.parent, at.name, desired, live),
        }
    }

    fn is_default(&self, stored: &Value, at: At<'_>) -> bool {
        match at.schema.get("default") {
            Some(default) => self.whole(default, stored, at),
            None => self.is_built_in && normal::is_default(at.parent, at.name, stored),
        }
    }

    fn drops_null(&self, at: At<'_>) -> bool {
        if self.is_built_in {
            !normal::keeps_null(at.parent)
        } else {
            at.schema.is_object() && at.schema["nullable"] != true
        }
    }

    /// Whether a map is known to be merged member by member, and not replaced whole.
    fn is_merged(&self, at: At<'_>) -> bool {
        if self.is_built_in {
            normal::is_merged(at.name)
        } else {
            at.schema["properties"].is_object() && at.schema["x-kubernetes-map-type"] != "atomic"
        }
    }
}

/// The place of a value. The items of a list go by its name.
#[derive(Clone, Copy)]
struct At<'a> {
    parent: &'a str,
    name: &'a str,
    /// Null if it is not known.
    schema: &'a Value,
}

impl<'a> At<'a> {
    fn root(name: &'a str, schema: &'a Value) -> Self {
        Self { parent: "", name, schema }
    }

    fn member(self, name: &'a str) -> Self {
        let schema = self.schema["properties"].get(name).unwrap_or(&self.schema["additionalProperties"]);
        Self { parent: self.name, name, schema }
    }

    fn item(self) -> Self {
        Self { schema: &self.schema["items"], ..self }
    }
}

fn is_empty_list(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty)
}

/// The object as a tree in which a digest stands in for each value of a Secret.
fn tree(object: &Object) -> Value {
    let mut tree = object.value();
    if *object.id().kind() == GroupKind::SECRET {
        for key in object.keys().iter() {
            tree["data"][key.name.as_str()] = stand_in(key);
        }
    }
    tree
}

fn stand_in(key: &Key) -> Value {
    key.digest.to_hex().into()
}

fn parse(fields: Option<&str>) -> Value {
    fields.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| Map::new().into())
}

pub(crate) fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || is_empty_list(value)
}

pub(crate) fn remove(value: &mut Value, member: &str) -> Option<Value> {
    value.as_object_mut()?.remove(member)
}

/// Removes the members that are null, which is how a Rust `None` arrives unless the author skips it.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, member| !member.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
