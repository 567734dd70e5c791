//! What holds for any input to a parser. Each takes plain bytes, so that a fuzzer can call it too.

use prereq_cli::{
    Baseline,
    input::{Config, External},
};
use prereq_core::{
    Catalog, Code, Files, GroupKind, Id, Object, Selector, World,
    catalog::{DEPENDS_ON, PROVIDES},
    check::{Checker, IGNORE, Report},
    graph::Graph,
    manifest::{self, Error, Source},
    why::Why,
};
use serde_json::{Value, json};

fn source(input: &[u8]) -> Source {
    Source::from_reader("input", input).unwrap()
}

/// A refusal has a place in the input, and cannot act on a terminal.
fn is_clear(error: &Error, input: &[u8]) {
    assert!(error.location.line() <= input.len() + 1);
    assert!(!error.to_string().contains(char::is_control), "{error:?}");
}

/// Runs `check`, `why` and `graph`, whose answers must hang together.
fn judge(files: &Files) -> Report {
    let report = Checker::new(Catalog::builtin(), files).check_files(files);
    for finding in &report.findings {
        let manifest = &files.definitions()[finding.position];
        assert_eq!(*manifest.id(), finding.object);
        let snippet = manifest.snippet(&finding.field);
        assert!(snippet.is_none_or(|snippet| snippet.text.get(snippet.mark).is_some()));
    }
    let objects: Vec<_> = files.objects().cloned().collect();
    let (world, ids) = (World::offline(files, &objects), objects.iter().map(|object| object.id().clone()));
    let why = Why::ask(world, ids.clone());
    assert!(why.subjects().all(|id| why.answer(id).is_some_and(|answer| answer.exists)));
    for group in why.groups() {
        assert!(group.holders.iter().enumerate().all(|(at, holder)| holder.parent < Some(at)));
    }
    let graph = Graph::needs(world, ids);
    assert!(graph.edges.iter().all(|edge| edge.from.max(edge.to) < graph.nodes.len()));
    report
}

fn placed(manifests: Vec<manifest::Manifest>) -> Files {
    Files::new(manifests, "shop", |kind| Catalog::builtin().scope(kind))
}

/// What is read is valid JSON, reads back the same, and can be judged.
pub fn loader(input: &[u8]) {
    let loaded = manifest::load(&source(input));
    loaded.errors.iter().for_each(|error| is_clear(error, input));
    for manifest in &loaded.manifests {
        let value: Value = serde_json::from_str(manifest.json()).unwrap();
        let again = manifest::documents(&source(manifest.json().as_bytes())).unwrap();
        assert_eq!(again[0].root().value(), value);
    }
    judge(&placed(loaded.manifests));
}

/// A bad file adds nothing, and a good one can be applied.
pub fn rules(input: &[u8]) {
    let login = json!({"type": "a", "user": {"name": "db", "key": "url", "port": 80}});
    let database = json!({
        "apiVersion": "example.com/v1", "kind": "Database",
        "metadata": {"namespace": "shop", "name": "db", "annotations": {"a.io/b": "c"}},
        "spec": {"logins": [login], "issuer": {"name": "ca"}, "a": {"template": {"spec": {"containers": [{}]}}}},
        "status": {"phase": "Lost"},
    });
    let (database, mut catalog) = (Object::from_value(&database).unwrap(), Catalog::default());
    let outcome = catalog.add_rules(&source(input));
    if let Err(error) = outcome {
        is_clear(&error, input);
        return assert!(catalog.summary(database.id().kind()).is_none());
    }
    drop((catalog.references(&database), catalog.provisions(&database), catalog.pod_templates(&database)));
    drop((catalog.assess(&database), catalog.summary(database.id().kind())));
}

/// No entry is passed over in silence, and only a code silences a finding.
pub fn annotations(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let entries = || text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    for annotation in [DEPENDS_ON, PROVIDES, IGNORE] {
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "spec": {"serviceAccountName": "absent"},
            "metadata": {"name": "web", "annotations": {annotation: text}},
        });
        let files = placed(manifest::load(&source(pod.to_string().as_bytes())).into_manifests().unwrap());
        let (report, catalog, pod) = (judge(&files), Catalog::builtin(), files.objects().next().unwrap());
        let refused = report.findings.iter().filter(|finding| finding.code == Code::Invalid).count();
        let read = match annotation {
            DEPENDS_ON => {
                let fields = catalog.references(pod).into_iter().filter_map(|reference| reference.need.field);
                fields.filter(|field| field.contains(DEPENDS_ON)).count()
            }
            PROVIDES => catalog.provisions(pod).len(),
            _ => {
                assert_eq!(report.ignored > 0, entries().any(|entry| entry == "not-found"));
                entries().filter(|entry| Code::ALL.iter().any(|code| code.as_str() == *entry)).count()
            }
        };
        assert_eq!(read + refused, entries().count(), "{annotation}");
    }
}

/// A selector reads back as it prints, and the structured form is read or refused.
pub fn selector(input: &[u8]) {
    if let Ok(selector) = String::from_utf8_lossy(input).parse::<Selector>() {
        assert_eq!(selector.to_string().parse(), Ok(selector));
    }
    if let Ok(Ok(selector)) = serde_json::from_slice(input).map(|it| Selector::from_label_selector(&it)) {
        assert!(!selector.is_empty() || selector.matches(&[("a", "b")].into_iter().collect()));
    }
}

/// A pattern without wildcards covers the object that it spells, and no other.
pub fn external(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Ok(external) = text.parse::<External>() else { return };
    let parts: Vec<&str> = text.split('/').collect();
    let id = |name: &str| Id::new(GroupKind::new("", parts[0]), Some(parts[1]), name);
    let name = parts[parts.len() - 1];
    let covered = [name, &format!("{name}-other")].map(|name| external.matches(&id(name)));
    assert!(covered == [true, false] || text.contains(['*', '?', '[']));
}

/// A baseline is written as it reads back.
pub fn baseline(input: &[u8]) {
    let Ok(baseline) = Baseline::parse(&source(input)) else { return };
    let text = baseline.to_json().unwrap();
    assert_eq!(Baseline::parse(&source(&text)).unwrap().to_json().unwrap(), text);
}

/// `.prereq.yaml` gives absolute paths, or a clear refusal.
pub fn config(input: &[u8]) {
    match Config::parse(&source(input), "/nonexistent/.prereq.yaml".into()) {
        Ok(config) => assert!(config.rules.iter().all(|path| path.is_absolute())),
        Err(error) => is_clear(&error, input),
    }
}
