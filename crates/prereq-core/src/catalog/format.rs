//! The format of rule files. The comments on these types are the descriptions in its JSON Schema.

use std::{collections::BTreeMap, fmt, marker::PhantomData, ops::Deref, sync::Arc};

use serde::{
    Deserialize, Deserializer,
    de::{self, IntoDeserializer, Visitor},
};
use smol_str::SmolStr;

use super::Scope;
use crate::{
    GroupKind,
    field::{Path, Template, Test},
    need::Permits,
    readiness,
};

/// Rules for the kinds of one API group.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(title = "prereq rules"))]
#[serde(deny_unknown_fields)]
pub(crate) struct File {
    /// The version of this format.
    #[cfg_attr(test, schemars(extend("const" = 1)))]
    #[expect(dead_code, reason = "it is read before the rest, which it decides the meaning of")]
    version: u32,
    /// The API group; empty for the core group.
    pub(crate) group: String,
    /// Whether every cluster serves the group. Its unlisted kinds are namespaced, and ready once they exist.
    #[serde(default)]
    pub(crate) native: bool,
    /// Whether controllers write status for the kinds in this file, unless their `readiness` says so.
    pub(crate) status: Option<readiness::Reporting>,
    /// Named lists of references, for `use`.
    #[serde(default)]
    pub(crate) fragments: BTreeMap<String, Vec<ReferenceRule>>,
    /// The rules, by kind.
    #[serde(default)]
    pub(crate) kinds: BTreeMap<String, KindRule>,
}

/// What is known about one kind.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct KindRule {
    /// Whether to discard earlier rules for this kind instead of adding to them.
    pub(crate) replace: bool,
    /// `Namespaced` unless stated.
    pub(crate) scope: Option<Scope>,
    /// What it refers to. Without this and `podTemplates`, references are guessed by convention.
    pub(crate) references: Option<Vec<ReferenceRule>>,
    /// What its controller makes.
    pub(crate) provides: Vec<ProvisionRule>,
    /// Its pod templates: maps with `metadata` and `spec`.
    pub(crate) pod_templates: Many<Path>,
    /// Labels that its controller gives its Pods.
    pub(crate) pod_labels: BTreeMap<String, Template>,
    /// A map of further labels for its Pods.
    pub(crate) pod_labels_from: Option<Path>,
    /// When it is ready.
    pub(crate) readiness: Option<readiness::Rule>,
    /// How it allows references from other namespaces.
    pub(crate) permits: Option<Permits>,
    /// Kinds that are easily mistaken for it.
    pub(crate) siblings: Many<KindName>,
    /// Kinds of the objects that it owns and that explain its state.
    pub(crate) children: Many<KindName>,
    /// Objects that every cluster has, as `[NAMESPACE/]NAME` with `*`, and their keys if those are known.
    pub(crate) built_in: BTreeMap<String, Vec<Word>>,
    /// Names that work with no object behind them.
    pub(crate) implicit: Many<String>,
    /// Objects that normally come from another install.
    pub(crate) other_install: Many<String>,
    /// Words of which an object must hold one for its references, provisions and pod templates to be looked for.
    pub(crate) mentions: Many<String>,
}

/// A field that refers to another object. Other paths start at the map that holds this field.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ReferenceRule {
    /// The field that holds the name or the selector; with `use`, the field that the fragment describes.
    pub(crate) path: Path,
    /// A fragment to apply inside `path`. It inherits `strength` as a limit, `namespaces`, `guessed` and `consequence`.
    #[serde(rename = "use")]
    pub(crate) fragment: Option<String>,
    #[serde(skip)]
    pub(crate) rules: Arc<[ReferenceRule]>,
    /// The target's kind. With `kindFrom`, the kinds allowed, the default first; `*` allows any other.
    #[serde(default)]
    pub(crate) to: Many<KindName>,
    /// The field that holds the kind.
    pub(crate) kind_from: Option<Path>,
    /// The field that holds the group, or an `apiVersion`.
    pub(crate) group_from: Option<Path>,
    /// The field that holds the namespace.
    pub(crate) namespace_from: Option<Path>,
    /// Where to look, in order, if no namespace is given; `*` is anywhere. By default, the object's own.
    #[serde(default)]
    pub(crate) namespaces: Many<String>,
    /// The name, if it is not the field's value: the first of these whose fields are all set.
    #[serde(default)]
    pub(crate) name: Many<Template>,
    /// How to read the field.
    #[serde(default)]
    pub(crate) syntax: Syntax,
    /// Keys that the target must hold, not empty. With `keysFrom`, the default for that.
    #[serde(default)]
    pub(crate) keys: Many<Word>,
    /// The fields that name keys which the target must hold.
    pub(crate) keys_from: Option<Path>,
    /// The port that the target must have, if `portFrom` gives none.
    pub(crate) port: Option<u16>,
    /// The fields that hold ports, by name or number.
    pub(crate) port_from: Option<Path>,
    /// The protocol of those ports.
    pub(crate) protocol: Option<Word>,
    /// The field that names a Gateway's listener or a Service's port.
    pub(crate) section_from: Option<Path>,
    /// Whether that listener must allow routes from the object's namespace.
    #[serde(default)]
    pub(crate) attaches: bool,
    /// Whether the target must be ready.
    #[serde(default)]
    pub(crate) ready: bool,
    /// The kind that must permit the reference when it crosses namespaces.
    pub(crate) grant: Option<KindName>,
    /// Tests that must all hold for this to be a reference.
    #[serde(default)]
    pub(crate) when: Many<Test>,
    /// Tests of which any one makes the reference optional.
    #[serde(default)]
    pub(crate) optional_if: Many<Test>,
    /// `required` unless stated.
    pub(crate) strength: Option<Level>,
    /// Whether this is only a guess, and so never an error.
    #[serde(default)]
    pub(crate) guessed: bool,
    /// What happens without the target, worded to follow the object's name: `cannot start without it`.
    pub(crate) consequence: Option<Word>,
}

/// How a field names its target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Syntax {
    /// `NAME`.
    #[default]
    Name,
    /// `NAME` or `NAMESPACE/NAME`.
    Qualified,
    /// Names separated by commas. The object's own name is ignored.
    List,
    /// `NAME` or `NAME.NAMESPACE.svc[.DOMAIN]`. Other hosts are not references.
    Host,
    /// A map of labels.
    Labels,
    /// `matchLabels` and `matchExpressions`, or a string as for `kubectl -l`.
    Selector,
    /// Not at all: any object of the kind in the namespace will do.
    Any,
}

/// How badly the target is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Strength"))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Level {
    /// It must be there before the object is written.
    Before,
    /// The object cannot work without it.
    Required,
    /// The object works less well without it.
    Degraded,
    /// Nothing suffers without it, but its absence may be a slip.
    Harmless,
    /// It is meant to be optional.
    Optional,
}

/// An object that the controller makes. Other paths start at the map that holds `path`.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ProvisionRule {
    /// The field that holds its name.
    pub(crate) path: Path,
    /// Its kind.
    pub(crate) kind: KindName,
    /// The name, if it is not the field's value: the first whose fields are all set. A final `-*` is any ordinal.
    #[serde(default)]
    pub(crate) name: Many<Template>,
    /// Its namespace, if not the object's own; `*` is any.
    pub(crate) namespace: Option<Template>,
    /// Keys that it will hold. With none of the three sorts of keys, it may hold any.
    #[serde(default)]
    pub(crate) keys: Many<Word>,
    /// Fields whose values are further keys.
    pub(crate) keys_from: Option<Path>,
    /// Maps whose keys are further keys.
    pub(crate) keys_of: Option<Path>,
    /// Tests of which any one means that it may hold any key.
    #[serde(default)]
    pub(crate) any_keys_if: Many<Test>,
    /// Tests that must all hold for it to be made.
    #[serde(default)]
    pub(crate) when: Many<Test>,
}

/// A string.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String", inline))]
pub(crate) struct Word(pub(crate) SmolStr);

/// `Kind.group`, or `Kind` in the core group.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String", rename = "Kind"))]
#[serde(try_from = "String")]
pub(crate) struct KindName(Option<GroupKind>);

impl KindName {
    /// The kind, unless this is `*`.
    pub(crate) fn kind(&self) -> Option<&GroupKind> {
        self.0.as_ref()
    }
}

impl TryFrom<String> for KindName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match parse_kind(&text) {
            None if text != "*" => {
                Err(format!("{text:?} is not a kind such as `Secret` or `Deployment.apps`"))
            }
            kind => Ok(Self(kind)),
        }
    }
}

pub(super) fn parse_kind(text: &str) -> Option<GroupKind> {
    let (kind, group) = text.split_once('.').unwrap_or((text, ""));
    let is_kind =
        kind.starts_with(|c: char| c.is_ascii_uppercase()) && kind.chars().all(|c| c.is_ascii_alphanumeric());
    (is_kind && is_group(group)).then(|| GroupKind::new(group, kind))
}

pub(super) fn is_group(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '.' | '-'))
}

/// One string, or a list of them.
#[derive(Clone, Debug)]
pub(crate) struct Many<T>(pub(crate) Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// Not an untagged enum, which would hide what is wrong with an item and where.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMore<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMore<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                let alone = de::value::SeqDeserializer::new([serde_json::Value::from(text)].into_iter());
                Vec::deserialize(alone.into_deserializer()).map_err(E::custom)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }
        deserializer.deserialize_any(OneOrMore(PhantomData)).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

    use super::*;

    impl<T: JsonSchema> JsonSchema for Many<T> {
        fn schema_name() -> Cow<'static, str> {
            format!("Many{}", T::schema_name()).into()
        }

        fn inline_schema() -> bool {
            true
        }

        fn json_schema(generator: &mut SchemaGenerator) -> Schema {
            let one = generator.subschema_for::<T>();
            json_schema!({"anyOf": [one, {"type": "array", "items": one}]})
        }
    }

    #[test]
    fn the_published_schema_is_in_step_with_the_format() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.schema.json");
        let schema = serde_json::to_value(schemars::schema_for!(File)).unwrap();
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(path, format!("{schema:#}\n")).unwrap();
        }
        let published: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert!(published == schema, "the format has changed: run this test with UPDATE_SCHEMA=1");
    }
}
