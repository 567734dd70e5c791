//! The compact form in which every object is held.

mod outline;
mod parse;

use std::{borrow::Cow, fmt, num::NonZeroI64, sync::OnceLock};

use serde_json::Value;
use smol_str::SmolStr;

pub use self::{
    outline::Outline,
    parse::{Identity, LAST_APPLIED, ObjectError, is_manifest_copy},
};
use crate::{Digest, GroupKind, Id, Labels};

/// The label that holds an owner's UID where an owner reference cannot: across namespaces.
pub const OWNER_LABEL: &str = "prereq/owner-uid";

/// A Kubernetes object: its JSON text, and the few fields that indexes need.
///
/// It never holds a Secret's values, the last-applied annotation (which can repeat them), or the managed
/// fields of other writers. The text is laid out so that the parts below are slices of one allocation:
///
/// ```text
/// {…,"metadata":{…  ,"resourceVersion":"7"}  ,"status":{…}  }  {owned}  {owned status}  {patched}
/// └─── intent ───┘
/// ```
#[derive(Clone)]
pub struct Object {
    id: Id,
    text: Box<str>,
    intent_end: u32,
    /// Where the JSON ends, and then the owned, the owned status and the patched fields.
    ends: [u32; 4],
    status: Span,
    api_version: Span,
    uid: Span,
    resource_version: Span,
    created: Span,
    annotations: Span,
    /// The API server counts from 1.
    generation: Option<NonZeroI64>,
    terminating: bool,
    keyed_conditions: bool,
    client_side_applied: bool,
    /// Set once the built-in catalog has found it ready, since one object may have thousands of dependants.
    pub(crate) found_ready: OnceLock<()>,
    labels: Labels,
    owners: Box<[Owner]>,
    /// A Secret's are set from the start, and a ConfigMap's when they are first asked for.
    keys: OnceLock<Box<[Key]>>,
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
}

/// An owner of an object, from an owner reference or from [`OWNER_LABEL`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    uid: Box<str>,
    controller: bool,
}

impl Owner {
    /// The owner's UID.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// Whether the owner has this UID.
    pub fn is(&self, uid: &str) -> bool {
        *self.uid == *uid
    }
}

/// What is known about one key of a Secret or ConfigMap without holding its value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// The key.
    pub name: SmolStr,
    /// Whether the value has no bytes.
    pub is_empty: bool,
    /// The digest of the value as the API stores it: base64 text, in a Secret.
    pub digest: Digest,
}

impl Key {
    /// Describes the key `name`, whose value is stored as the text `stored`.
    pub fn new(name: &str, stored: &str) -> Self {
        Self { name: name.into(), is_empty: stored.is_empty(), digest: Digest::of_bytes(stored.as_bytes()) }
    }
}

impl Object {
    fn slice(&self, span: Span) -> &str {
        &self.text[span.start as usize..span.end as usize]
    }

    fn optional(&self, span: Span) -> Option<&str> {
        Some(self.slice(span)).filter(|text| !text.is_empty())
    }

    fn intent(&self) -> &str {
        &self.text[..self.intent_end as usize]
    }

    fn fields(&self, index: usize) -> Option<&str> {
        self.optional(Span { start: self.ends[index], end: self.ends[index + 1] })
    }

    /// The object's identity.
    pub fn id(&self) -> &Id {
        &self.id
    }

    /// Shares the id of an `earlier` revision, which indexes still hold, and frees its own copy.
    pub fn share_id(&mut self, earlier: &Self) {
        if self.id == earlier.id {
            self.id = earlier.id.clone();
        }
    }

    /// The `apiVersion` that it was read in.
    pub fn api_version(&self) -> &str {
        self.slice(self.api_version)
    }

    /// The UID; empty for a manifest that was never stored.
    pub fn uid(&self) -> &str {
        self.slice(self.uid)
    }

    /// The resource version; empty for a manifest that was never stored.
    pub fn resource_version(&self) -> &str {
        self.slice(self.resource_version)
    }

    /// The creation time in RFC 3339, which sorts by age; empty for a manifest that was never stored.
    pub fn created(&self) -> &str {
        self.slice(self.created)
    }

    /// `metadata.generation`.
    pub fn generation(&self) -> Option<i64> {
        self.generation.map(NonZeroI64::get)
    }

    /// Whether deletion has been requested.
    pub fn is_terminating(&self) -> bool {
        self.terminating
    }

    /// The labels.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// The value of one annotation, if that is a string.
    pub fn annotation(&self, key: &str) -> Option<Cow<'_, str>> {
        outline::string_member(self.optional(self.annotations)?, key)
    }

    /// The owners.
    pub fn owners(&self) -> &[Owner] {
        &self.owners
    }

    /// The UID of the controlling owner.
    pub fn controller(&self) -> Option<&str> {
        self.owners.iter().find(|owner| owner.controller).map(Owner::uid)
    }

    /// The keys of a Secret or ConfigMap, by name.
    pub fn keys(&self) -> Cow<'_, [Key]> {
        Cow::Borrowed(self.keys.get_or_init(|| self.config_map_keys()))
    }

    fn config_map_keys(&self) -> Box<[Key]> {
        if *self.id.kind() != GroupKind::CONFIG_MAP {
            return Box::default();
        }
        let value = self.value();
        let entries =
            ["data", "binaryData"].into_iter().filter_map(|field| value[field].as_object()).flatten();
        // A manifest may hold a number or a boolean here; only null counts as empty.
        let key = |(name, value): (&String, &Value)| match value {
            Value::String(text) => Key::new(name, text),
            Value::Null => Key::new(name, ""),
            other => Key::new(name, &other.to_string()),
        };
        let mut keys: Vec<Key> = entries.map(key).collect();
        keys.sort_by(|a, b| a.name.cmp(&b.name));
        keys.into()
    }

    /// The object as JSON text.
    pub fn json(&self) -> &str {
        &self.text[..self.ends[0] as usize]
    }

    /// The object as a tree; null if it nests deeper than `serde_json` reads.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    /// `metadata` as a tree, without the cost of building the rest.
    pub fn metadata(&self) -> Value {
        #[derive(serde::Deserialize)]
        struct Head {
            metadata: Value,
        }
        serde_json::from_str::<Head>(self.json()).map(|head| head.metadata).unwrap_or_default()
    }

    /// `status` as JSON text, if there is one.
    pub fn status_json(&self) -> Option<&str> {
        self.optional(self.status)
    }

    /// `status` as a tree; null if there is none.
    pub fn status(&self) -> Value {
        self.status_json().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// The object as JSON text without `status` and `resourceVersion`: what somebody asked for.
    pub fn intent_json(&self) -> String {
        [self.intent(), "}}"].concat()
    }

    /// Whether `other` differs from this object in nothing but `status` and `resourceVersion`.
    pub fn has_intent_of(&self, other: &Self) -> bool {
        self.intent() == other.intent() && (*self.id.kind() != GroupKind::SECRET || self.keys == other.keys)
    }

    /// The `FieldsV1` text of the fields that [`Identity::manager`] has applied.
    pub fn owned_fields(&self) -> Option<&str> {
        self.fields(0)
    }

    /// The same, for the status subresource.
    pub fn owned_status_fields(&self) -> Option<&str> {
        self.fields(1)
    }

    /// The `FieldsV1` text of the fields that [`Identity::manager`] has set by an update or a plain patch.
    pub fn patched_fields(&self) -> Option<&str> {
        self.fields(2)
    }

    /// Whether the managed fields show that `status.conditions` is merged by type, and not replaced whole.
    pub fn has_keyed_conditions(&self) -> bool {
        self.keyed_conditions
    }

    /// Whether the managed fields show that kubectl's client-side apply still owns some.
    pub fn is_client_side_applied(&self) -> bool {
        self.client_side_applied
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({} @{})", self.id, self.resource_version())
    }
}
