//! Reduces an object's JSON to an [`Object`] without building a tree.

use std::{borrow::Cow, num::NonZeroI64, sync::OnceLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    Key, OWNER_LABEL, Object, Owner, Span,
    outline::{Members, Outline, Text, decode},
};
use crate::{GroupKind, Id, Labels};

/// The annotation in which kubectl's client-side apply keeps the manifest.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Annotations in which tools keep a copy of the whole manifest, Secret values included.
const MANIFEST_COPIES: [&str; 3] = [LAST_APPLIED, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied"];

/// Whether an annotation is one in which a tool keeps a copy of the whole manifest.
pub fn is_manifest_copy(annotation: &str) -> bool {
    MANIFEST_COPIES.contains(&annotation)
}

/// What the source of an object knows about it. It wins over the object's own type fields, which the items
/// of a list do not have.
#[derive(Clone, Copy, Debug)]
pub struct Identity<'a> {
    /// The object's kind.
    pub kind: &'a GroupKind,
    /// The version that it is written in, with the group.
    pub api_version: &'a str,
    /// The field manager whose managed fields are kept.
    pub manager: Option<&'a str>,
}

/// JSON that is no Kubernetes object. It names the field and never quotes a value, which might be secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ObjectError {
    /// A field that every object has is missing or empty.
    #[error("`{0}` is missing")]
    Missing(&'static str),
    /// A field has the wrong type.
    #[error("`{field}` is not {expected}")]
    Type {
        /// The path of the field.
        field: String,
        /// What it should be.
        expected: &'static str,
    },
    /// The text is longer than a span can address.
    #[error("the object is larger than 1 GiB")]
    TooLarge,
}

impl Object {
    /// Reads an object that carries its own `apiVersion` and `kind`.
    pub fn from_value(value: &Value) -> Result<Self, ObjectError> {
        let field =
            |name| value[name].as_str().filter(|text| !text.is_empty()).ok_or(ObjectError::Missing(name));
        let api_version = field("apiVersion")?;
        let kind = &GroupKind::from_api_version(api_version, field("kind")?);
        Self::parse(&value.to_string(), Identity { kind, api_version, manager: None })
    }

    /// Reads the JSON text of one object.
    pub fn parse(json: &str, identity: Identity<'_>) -> Result<Self, ObjectError> {
        Self::from_outline(&decode(json, "the object", "a map with a map of metadata")?, identity)
    }

    /// The same for one who has found the keys of the top map already, each with the JSON text of its value.
    pub(crate) fn from_members<'a>(
        members: impl Iterator<Item = (Cow<'a, str>, &'a str)>,
        identity: Identity<'_>,
    ) -> Result<Self, ObjectError> {
        Self::from_outline(&Outline::of(Members(members.collect()))?, identity)
    }

    /// Reads an object whose members have been found.
    pub fn from_outline(outline: &Outline<'_>, identity: Identity<'_>) -> Result<Self, ObjectError> {
        let (Outline { top, metadata }, length) = (outline, outline.length());
        if length > 1 << 30 {
            return Err(ObjectError::TooLarge);
        }
        let name: Text<'_> = metadata.decode("metadata.", "name", "a string")?;
        if name.0.is_empty() {
            return Err(ObjectError::Missing("metadata.name"));
        }
        let namespace: Text<'_> = metadata.decode("metadata.", "namespace", "a string")?;
        let labels: Members<'_> = metadata.decode("metadata.", "labels", "a map")?;
        let labels: Labels = labels.strings("metadata.labels")?.into_iter().collect();
        let is_secret = *identity.kind == GroupKind::SECRET;

        let mut object = Self {
            id: Id::new(identity.kind.clone(), Some(&*namespace.0).filter(|text| !text.is_empty()), &name.0),
            text: Box::default(),
            intent_end: 0,
            ends: [0; 4],
            status: Span::default(),
            api_version: Span::default(),
            uid: Span::default(),
            resource_version: Span::default(),
            created: Span::default(),
            annotations: Span::default(),
            generation: NonZeroI64::new(metadata.decode("metadata.", "generation", "an integer")?),
            terminating: metadata.get("deletionTimestamp").is_some(),
            keyed_conditions: false,
            client_side_applied: false,
            found_ready: OnceLock::new(),
            owners: owners(metadata, &labels)?,
            labels,
            keys: if is_secret { secret_keys(top)?.into() } else { OnceLock::new() },
        };
        let mut text = Layout(String::with_capacity(if is_secret { 512 } else { length + 96 }));
        object.lay_out_json(&mut text, top, metadata, identity)?;
        if let Some(manager) = identity.manager {
            object.lay_out_managed_fields(&mut text, metadata, manager)?;
        }
        // A copy, since shrinking in place would leave a hole behind every long-lived object.
        object.text = text.0.as_str().into();
        Ok(object)
    }

    /// A copy of a manifest's object, which has no managed fields, in another namespace or in none.
    pub(crate) fn in_namespace(&self, namespace: Option<&str>) -> Self {
        let written = namespace.map(quoted);
        let lay_out = || {
            let top: Members<'_> = decode(self.json(), "the object", "a map")?;
            let api_version: Text<'_> = top.decode("", "apiVersion", "a string")?;
            let mut metadata: Members<'_> = top.decode("", "metadata", "a map")?;
            metadata.0.retain(|(key, _)| key != "namespace");
            metadata.0.extend(written.as_deref().map(|value| ("namespace".into(), value)));
            let kind = self.id.kind();
            let mut moved = Self { id: Id::new(kind.clone(), namespace, self.id.name()), ..self.clone() };
            let mut text = Layout(String::with_capacity(self.text.len() + 96));
            let identity = Identity { kind, api_version: &api_version.0, manager: None };
            moved.lay_out_json(&mut text, &top, &metadata, identity)?;
            moved.text = text.0.as_str().into();
            Ok::<_, ObjectError>(moved)
        };
        lay_out().expect("an object can read its own text")
    }

    fn lay_out_json(
        &mut self,
        text: &mut Layout,
        top: &Members<'_>,
        metadata: &Members<'_>,
        identity: Identity<'_>,
    ) -> Result<(), ObjectError> {
        let is_secret = *identity.kind == GroupKind::SECRET;
        text.push("{");
        self.api_version = text.member("apiVersion", &quoted(identity.api_version)).unquoted(&text.0);
        text.member("kind", &quoted(identity.kind.kind()));
        for (key, value) in top.iter() {
            let secret = is_secret && matches!(key, "data" | "stringData");
            if !secret && !matches!(key, "apiVersion" | "kind" | "metadata" | "status") {
                text.member(key, value);
            }
        }
        text.member("metadata", "{");
        for (key, value) in metadata.iter() {
            match key {
                "managedFields" | "resourceVersion" => {}
                "annotations" => {
                    self.annotations = text.annotations(&metadata.decode("metadata.", key, "a map")?);
                }
                "uid" => self.uid = text.member(key, value).unquoted(&text.0),
                "creationTimestamp" => self.created = text.member(key, value).unquoted(&text.0),
                _ => drop(text.member(key, value)),
            }
        }
        self.intent_end = text.end();
        if let Some(version) = metadata.get("resourceVersion") {
            self.resource_version = text.member("resourceVersion", version).unquoted(&text.0);
        }
        text.push("}");
        if let Some(status) = top.get("status") {
            self.status = text.member("status", status);
        }
        text.push("}");
        self.ends = [text.end(); 4];
        Ok(())
    }

    fn lay_out_managed_fields(
        &mut self,
        text: &mut Layout,
        metadata: &Members<'_>,
        manager: &str,
    ) -> Result<(), ObjectError> {
        let entries: Vec<ManagedFields<'_>> = metadata.decode("metadata.", "managedFields", "a list")?;
        let [mut owned, mut owned_status, mut patched] = [""; 3];
        for entry in entries {
            let fields = entry.fields.map_or("", RawValue::get);
            let keyed = |(_, rest): (&str, &str)| rest.starts_with("\"k:") || rest.starts_with("\".\"");
            let on_status = entry.subresource.0 == "status";
            self.keyed_conditions |= on_status && fields.split_once("\"f:conditions\":{").is_some_and(keyed);
            self.client_side_applied |= entry.operation.0 == "Update" && fields.contains(LAST_APPLIED);
            if entry.manager.0 == manager && entry.operation.0 == "Apply" {
                if on_status {
                    owned_status = fields;
                } else if entry.subresource.0.is_empty() {
                    owned = fields;
                }
            } else if entry.manager.0 == manager && entry.subresource.0.is_empty() {
                patched = fields;
            }
        }
        self.ends[1..].copy_from_slice(&[owned, owned_status, patched].map(|fields| text.push(fields).end));
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedFields<'a> {
    #[serde(borrow)]
    manager: Text<'a>,
    #[serde(borrow)]
    operation: Text<'a>,
    #[serde(borrow)]
    subresource: Text<'a>,
    #[serde(borrow, rename = "fieldsV1")]
    fields: Option<&'a RawValue>,
}

fn owners(metadata: &Members<'_>, labels: &Labels) -> Result<Box<[Owner]>, ObjectError> {
    #[derive(Deserialize)]
    struct Reference {
        uid: Option<Box<str>>,
        controller: Option<bool>,
    }
    let references: Vec<Reference> = metadata.decode("metadata.", "ownerReferences", "a list of owners")?;
    let referenced = references
        .into_iter()
        .filter_map(|owner| Some(Owner { uid: owner.uid?, controller: owner.controller == Some(true) }));
    let labelled = labels.get(OWNER_LABEL).map(|uid| Owner { uid: uid.into(), controller: true });
    Ok(referenced.chain(labelled).collect())
}

/// `stringData` wins over `data`, as it does in the API server.
fn secret_keys(top: &Members<'_>) -> Result<Box<[Key]>, ObjectError> {
    let plain: Members<'_> = top.decode("", "stringData", "a map")?;
    let encoded: Members<'_> = top.decode("", "data", "a map")?;
    let plain =
        plain.strings("stringData")?.into_iter().map(|(k, v)| Key::new(k, &BASE64_STANDARD.encode(&*v)));
    let mut keys: Vec<Key> =
        plain.chain(encoded.strings("data")?.iter().map(|(k, v)| Key::new(k, v))).collect();
    keys.sort_by(|a, b| a.name.cmp(&b.name));
    keys.dedup_by(|a, b| a.name == b.name);
    Ok(keys.into())
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("a string is JSON")
}

/// The text of an object while it is being written.
struct Layout(String);

impl Layout {
    fn end(&self) -> u32 {
        u32::try_from(self.0.len()).expect("the input is limited to 1 GiB")
    }

    fn push(&mut self, text: &str) -> Span {
        let start = self.end();
        self.0.push_str(text);
        Span { start, end: self.end() }
    }

    /// Writes `"key":value`, and returns where the value is.
    fn member(&mut self, key: &str, value: &str) -> Span {
        if !self.0.ends_with('{') {
            self.0.push(',');
        }
        if key.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
            self.0.extend(["\"", key, "\":"]);
        } else {
            self.0.extend([&quoted(key), ":"]);
        }
        self.push(value)
    }

    /// Writes those that are kept, and returns where their map is.
    fn annotations(&mut self, annotations: &Members<'_>) -> Span {
        let mut kept = annotations.iter().filter(|(key, _)| !is_manifest_copy(key)).peekable();
        if kept.peek().is_none() {
            return Span::default();
        }
        let start = self.member("annotations", "{").start;
        for (key, value) in kept {
            self.member(key, value);
        }
        Span { start, end: self.push("}").end }
    }
}

impl Span {
    /// The inside of a JSON string; nothing, for any other value.
    fn unquoted(self, text: &str) -> Self {
        let is_string = text[self.start as usize..].starts_with('"');
        if is_string { Self { start: self.start + 1, end: self.end - 1 } } else { Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_keeps_its_key_names_and_none_of_its_values() {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "data": {"a": "Y2FuYXJ5", "b": "", "c": "b2xk"},
            "stringData": {"c": "canary"},
            "metadata": {"name": "db", "annotations": {MANIFEST_COPIES[0]: "canary", "team": "shop"}},
        });
        let object = Object::from_value(&secret).unwrap();
        assert!(!object.text.contains("canary") && !object.text.contains("Y2FuYXJ5"), "{}", object.text);
        assert_eq!(object.metadata()["annotations"], json!({"team": "shop"}));
        assert_eq!(*object.keys(), [Key::new("a", "Y2FuYXJ5"), Key::new("b", ""), Key::new("c", "Y2FuYXJ5")]);
    }

    #[test]
    fn an_error_names_the_field_and_not_its_value() {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"pin": 4711}});
        assert_eq!(Object::from_value(&secret).unwrap_err().to_string(), "`data.pin` is not a string");
    }

    #[test]
    fn identity_comes_from_the_source_and_only_our_managed_fields_stay() {
        let entry = |manager: &str, field: &str| json!({"manager": manager, "operation": "Apply", "fieldsV1": {field: {}}});
        let json = json!({"spec": {"a\"b": 1}, "status": {"ok": true}, "metadata": {
            "name": "web", "uid": "u1", "resourceVersion": "7",
            "managedFields": [entry("ours", "f:spec"), entry("theirs", "f:other")],
        }});
        let kind = &GroupKind::of("apps", "Deployment");
        let identity = Identity { kind, api_version: "apps/v1", manager: Some("ours") };
        let object = Object::parse(&json.to_string(), identity).unwrap();

        assert_eq!((object.api_version(), object.uid(), object.resource_version()), ("apps/v1", "u1", "7"));
        assert_eq!(object.owned_fields(), Some(r#"{"f:spec":{}}"#));
        assert_eq!(object.status(), json!({"ok": true}));
        assert_eq!(
            serde_json::from_str::<Value>(&object.intent_json()).unwrap(),
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"a\"b": 1},
                   "metadata": {"name": "web", "uid": "u1"}})
        );
    }
}
