//! Helm values: which sources an App has, and what they merge to.

use std::io::Cursor;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use prereq::{Cause, Code, Cx, GroupKind, Id, Needs, Read, SecretValue};
use prereq_core::manifest::{self, Document, Problem, Source};
use serde_json::{Value, json};

use crate::api::{AppSpec, CatalogSpec, Reference, SourceKind};

/// The halves of a `Config`, with their fields.
pub const HALVES: [(SourceKind, &str); 2] =
    [(SourceKind::ConfigMap, "configMap"), (SourceKind::Secret, "secret")];
/// What a ConfigMap or Secret can hold.
const OUTPUT_LIMIT: usize = 1 << 20;
/// The size of a source as JSON, with its aliases expanded.
const SOURCE_LIMIT: usize = 4 << 20;

/// The text for the output `namespace/name`, or `None` if the App has no source of this kind.
pub fn merged(
    cx: &Cx,
    spec: &AppSpec,
    catalog: Read<(Id, CatalogSpec)>,
    kind: SourceKind,
    namespace: &str,
    name: &str,
) -> Read<Option<String>> {
    let base = catalog.and_then(|(id, catalog)| {
        let base =
            catalog.config.as_ref().and_then(|config| config.get(kind)).map(|from| source(cx, kind, from));
        base.read().explain(|causes| Cause::about(Code::Unsatisfied, &id, "lacks its values").because(causes))
    });
    let own: Vec<_> = layers(spec, kind).map(|from| source(cx, kind, from)).collect();
    (base, own).read().and_then(|(base, own)| {
        (base.is_some() || !own.is_empty()).then(|| {
            let output = id(kind, namespace, name);
            let text = render(base.into_iter().chain(own).flatten())
                .ok_or_else(|| Cause::about(Code::Unsatisfied, &output, "would be larger than 1 MiB"));
            cx.dynamic(output.kind(), name).in_namespace(namespace).available().and_then(|()| text)
        })
    })
}

/// The App's own sources of one kind, in the order of the merge.
fn layers(spec: &AppSpec, kind: SourceKind) -> impl Iterator<Item = &Reference> {
    let extras =
        spec.extra_configs.iter().flatten().filter(|extra| extra.kind == kind && extra.reference.is_set());
    let mut layers: Vec<_> = extras.map(|extra| (extra.priority, &extra.reference)).collect();
    for (priority, config) in [(50, &spec.config), (100, &spec.user_config)] {
        layers.extend(config.as_ref().and_then(|config| Some((priority, config.get(kind)?))));
    }
    // The sort is stable, so ties keep the order above.
    layers.sort_by_key(|(priority, _)| *priority);
    layers.into_iter().map(|(_, reference)| reference)
}

fn id(kind: SourceKind, namespace: &str, name: &str) -> Id {
    let kind = if kind == SourceKind::Secret { GroupKind::SECRET } else { GroupKind::CONFIG_MAP };
    Id::new(kind, Some(namespace), name)
}

fn source(cx: &Cx, kind: SourceKind, Reference { name, namespace }: &Reference) -> Read<Vec<Document>> {
    let parsed = match kind {
        SourceKind::ConfigMap => {
            let data = cx.object::<ConfigMap>(name).in_namespace(namespace).project(|map| -> Vec<_> {
                let binary = map.binary_data.into_iter().flatten().map(|(_, bytes)| bytes.0);
                map.data.into_iter().flatten().map(|(_, text)| text.into_bytes()).chain(binary).collect()
            });
            data.map(|data| parse(data.iter().map(Vec::as_slice)))
        }
        SourceKind::Secret => {
            let data = cx.object::<Secret>(name).in_namespace(namespace).values();
            data.map(|data| parse(data.iter().map(|(_, value)| SecretValue::expose(value))))
        }
    };
    let blame = |fault| Cause::about(Code::Unsatisfied, &id(kind, namespace, name), fault);
    parsed.and_then(|parsed| parsed.map_err(blame))
}

/// The maps in a source's only key. A fault is fixed text, since a parser's message may quote a Secret.
fn parse<'a>(mut keys: impl Iterator<Item = &'a [u8]>) -> Result<Vec<Document>, &'static str> {
    let (bytes, None) = (keys.next().unwrap_or_default(), keys.next()) else {
        return Err("has more than one key");
    };
    let size = |documents: &[Document]| documents.iter().map(|each| each.root().json().len()).sum::<usize>();
    let documents = Source::from_reader("values", bytes).and_then(|source| manifest::documents(&source));
    match documents.map_err(|error| error.problem) {
        Err(Problem::TooDeep) => Err("is nested too deeply"),
        Err(Problem::TooManyAliases) => Err("has aliases that expand too far"),
        Ok(documents) if size(&documents) > SOURCE_LIMIT => Err("expands to more than 4 MiB"),
        Ok(documents) if documents.iter().all(|document| document.root().is_map()) => Ok(documents),
        _ => Err("is not a YAML map"),
    }
}

/// The merge as YAML, unless it is too large to be stored.
fn render(layers: impl Iterator<Item = Document>) -> Option<String> {
    let mut values = json!({});
    layers.for_each(|layer| merge(&mut values, layer.root().value()));
    let mut text = Cursor::new(vec![0; OUTPUT_LIMIT].into_boxed_slice());
    // Helm refuses some block scalars that YAML allows, such as one that starts with a tab.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_io_writer_with_options(&mut text, &values, options).ok()?;
    str::from_utf8(&text.get_ref()[..text.position().try_into().ok()?]).ok().map(str::to_owned)
}

fn merge(values: &mut Value, layer: Value) {
    match (values, layer) {
        (Value::Object(values), Value::Object(layer)) => {
            layer.into_iter().for_each(|(key, value)| merge(values.entry(key).or_insert(Value::Null), value));
        }
        (values, layer) => *values = layer,
    }
}
