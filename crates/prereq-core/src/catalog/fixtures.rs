//! Runs the cases in `rules/fixtures`, and requires one for every rule. Their format is in `docs/rules.md`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Catalog, Provision, Scope};
use crate::{
    Cause, GroupKind, Id, Lookup, Object, Query, View,
    field::{Place, all_hold},
    manifest::{self, Source},
    readiness::State,
};

/// An object without its `apiVersion`, and what the catalog should make of it.
#[derive(Deserialize)]
struct Case {
    #[serde(default)]
    needs: Vec<Value>,
    #[serde(default)]
    provides: Vec<String>,
    #[serde(default)]
    pods: Vec<String>,
    is: Option<State>,
    says: Option<String>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

/// Every case, with where it is written and its object.
fn cases() -> Vec<(String, Case, Object)> {
    let mut cases = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("rules/fixtures").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let group = path.file_stem().unwrap().to_str().unwrap();
        let group = if group == "core" { "" } else { group };
        let source = Source::open(&path).unwrap();
        for node in
            manifest::documents(&source).unwrap_or_else(|error| panic!("{error}"))[0].root().children()
        {
            let case: Case = node.deserialize().unwrap_or_else(|error| panic!("{error}"));
            let kind = GroupKind::new(group, case.fields["kind"].as_str().unwrap());
            let object = object(&kind, "it", Value::Object(case.fields.clone()));
            cases.push((node.location().to_string(), case, object));
        }
    }
    cases
}

/// A stored object named `[NAMESPACE/]NAME`, in `ns` unless that or its scope say otherwise.
fn object(kind: &GroupKind, name: &str, mut fields: Value) -> Object {
    let (namespace, name) = name.split_once('/').unwrap_or(("ns", name));
    fields["apiVersion"] = format!("{}/v1", kind.group()).into();
    fields["kind"] = kind.kind().into();
    fields["metadata"]["name"] = name.into();
    fields["metadata"]["uid"] = "stored".into();
    if Catalog::builtin().scope(kind) != Some(Scope::Cluster) {
        fields["metadata"]["namespace"] = namespace.into();
    }
    Object::from_value(&fields).unwrap()
}

/// The object for `KIND NAME WORD...`, where a word is `ready`, a label, or a key, port or listener.
fn target(words: &[&str], mut fields: Value) -> Object {
    let named = || Catalog::builtin().kinds_named(words[0]).into_iter().next();
    let kind = words[0].contains('.').then(|| super::format::parse_kind(words[0])).flatten().or_else(named);
    let kind = kind.unwrap_or_else(|| panic!("{} needs its group", words[0]));
    let mut entries = Vec::new();
    for word in &words[2..] {
        if *word == "ready" {
            fields["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
        } else if let Some((key, value)) = word.split_once('=') {
            fields["metadata"]["labels"][key] = value.into();
        } else if [GroupKind::SECRET, GroupKind::CONFIG_MAP].contains(&kind) {
            fields["data"][word] = "eA==".into();
        } else {
            entries.push(
                word.parse::<u16>().map_or_else(|_| json!({"name": word}), |port| json!({"port": port})),
            );
        }
    }
    if !entries.is_empty() {
        fields["spec"] = json!({"ports": entries, "listeners": entries, "containers": [{"ports": entries}]});
    }
    object(&kind, words[1], fields)
}

/// An entry of `needs`: its words, alone or as the key of a map of further fields.
fn parts(need: &Value) -> (Vec<&str>, Value) {
    match need.as_object().and_then(|map| map.iter().next()) {
        Some((words, fields)) => (words.split(' ').collect(), fields.clone()),
        None => (need.as_str().unwrap().split(' ').collect(), json!({})),
    }
}

struct World(Vec<Arc<Object>>);

impl View for World {
    fn get(&self, id: &Id) -> Lookup {
        self.0.iter().find(|object| object.id() == id).cloned().map_or(Lookup::Absent, Lookup::Found)
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        Ok(self.0.iter().filter(|object| query.matches(object)).cloned().collect())
    }
}

#[test]
fn each_case_passes_with_all_that_it_needs_and_fails_without_any_part() {
    let mut faults = Vec::new();
    for (at, case, object) in cases().into_iter().filter(|(_, case, _)| case.is.is_none()) {
        let mut references = Catalog::builtin().references(&object);
        references.retain(|reference| reference.need.field.as_deref() != Some("metadata.namespace"));
        let causes =
            |world: &World| -> Vec<_> { references.iter().flat_map(|one| one.need.judge(world)).collect() };
        let needs: Vec<_> = case.needs.iter().map(parts).collect();
        let whole: Vec<_> =
            needs.iter().map(|(words, fields)| Arc::new(target(words, fields.clone()))).collect();
        faults.extend(causes(&World(whole.clone())).iter().map(|cause| format!("{at}: {cause}")));
        for (index, (words, fields)) in needs.iter().enumerate() {
            let mut without = whole.clone();
            without.remove(index);
            let lacking = (2..words.len()).map(|word| {
                let damaged = target(&[&words[..word], &words[word + 1..]].concat(), fields.clone());
                (words[word], [&without[..], &[Arc::new(damaged)]].concat())
            });
            for (part, world) in lacking.chain([("existence", without.clone())]) {
                if causes(&World(world)).is_empty() {
                    faults.push(format!("{at}: nothing asks for {part} of {} {}", words[0], words[1]));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_case_has_its_state_or_makes_what_it_lists() {
    let catalog = Catalog::builtin();
    let provided = |Provision { id, keys, .. }| {
        [id.to_string()]
            .into_iter()
            .chain(keys.into_iter().flatten().map(String::from))
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (at, case, object) in cases() {
        if let Some(state) = case.is {
            let readiness = catalog.assess(&object);
            assert_eq!(readiness.state, state, "{at}: {}", readiness.message);
            assert_eq!(case.says.as_ref().unwrap_or(&readiness.message), &readiness.message, "{at}");
            continue;
        }
        assert_eq!(
            catalog.provisions(&object).into_iter().map(provided).collect::<Vec<_>>(),
            case.provides,
            "{at}"
        );
        let labels =
            |template: super::PodTemplate| crate::Selector::labels(template.labels.iter()).to_string();
        assert_eq!(
            catalog.pod_templates(&object).into_iter().map(labels).collect::<Vec<_>>(),
            case.pods,
            "{at}"
        );
    }
}

/// Rules are told apart by their content, so one case serves a rule that several kinds share.
#[test]
fn every_rule_has_a_case() {
    let (catalog, cases) = (Catalog::builtin(), cases());
    let (mut wanted, mut covered) = (BTreeMap::new(), BTreeSet::new());
    // No rule names this kind, so that it stands for the conventions.
    for kind in catalog.kinds().into_iter().chain([GroupKind::of("example.com", "Widget")]) {
        let own = || cases.iter().filter(|(_, _, object)| *object.id().kind() == kind);
        let trees: Vec<_> = own()
            .filter(|(_, case, _)| case.is.is_none())
            .map(|(.., object)| (object.value(), object))
            .collect();
        let rules = catalog.kind(&kind).or(catalog.describing_kind(&kind)).unwrap();
        for one in rules.unfolded() {
            wanted.insert(format!("{:?}", one.rule), format!("{kind}: {}", one.path));
            for (tree, object) in trees.iter().filter(|_| one.rule.fragment.is_none()) {
                Place::root(tree).each(&one.path, &mut |place| {
                    let is_found = || {
                        catalog.references(object).iter().any(|found| found.need.field == Some(place.field()))
                    };
                    if all_hold(&one.rule.when, place) && is_found() {
                        covered.extend(one.users.iter().chain([&one.rule]).map(|rule| format!("{rule:?}")));
                    }
                });
            }
        }
        for rule in &rules.rule.provides {
            wanted.insert(format!("{rule:?}"), format!("{kind}: provides {}", rule.path));
            for (tree, _) in &trees {
                Place::root(tree).each(&rule.path, &mut |place| {
                    covered.extend(all_hold(&rule.when, place).then(|| format!("{rule:?}")));
                });
            }
        }
        if let Some(rule) = rules.rule.readiness.as_ref().filter(|rule| rule.has_clauses()) {
            let key = |is_ready| format!("{:?} {is_ready}", rule.paths());
            wanted.extend(
                [true, false].map(|is_ready| (key(is_ready), format!("{kind}: ready is {is_ready}"))),
            );
            covered.extend(own().filter_map(|(_, case, _)| Some(key(case.is? == State::Ready))));
        }
    }
    println!("{} rules, {} cases", wanted.len(), cases.len());
    let missing: Vec<_> =
        wanted.into_iter().filter(|(key, _)| !covered.contains(key)).map(|(_, name)| name).collect();
    assert!(missing.is_empty(), "no case for:\n{}", missing.join("\n"));
}
