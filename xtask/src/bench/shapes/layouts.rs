//! The ways in which manifests lie in repositories and clusters.

use std::{fs, path::Path};

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::bench::check::input::OBJECTS_PER_APPLICATION;

const NAMESPACES: usize = 1_000;
const OVERLAYS: usize = 100;
const CRDS: usize = 300;

pub struct Layout {
    pub title: &'static str,
    /// Lays the documents of the applications out in a folder, and returns how many objects that makes.
    pub write: fn(&Path, &[&str]) -> Result<usize>,
    /// A cluster shows no difference between the others.
    pub is_applied: bool,
}

pub const LAYOUTS: [Layout; 6] = [
    Layout { title: "one file, one namespace", write: one_file, is_applied: true },
    Layout { title: "one file, 1,000 namespaces", write: many_namespaces, is_applied: true },
    Layout { title: "300 CRDs", write: many_crds, is_applied: true },
    Layout { title: "a file for each object", write: many_files, is_applied: false },
    Layout { title: "one kustomization of 100 overlays", write: one_kustomization, is_applied: false },
    Layout { title: "100 separate overlays", write: overlays, is_applied: false },
];

fn write(file: &Path, documents: &[impl AsRef<str>]) -> Result<usize> {
    fs::create_dir_all(file.with_file_name(""))?;
    fs::write(file, documents.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("\n---\n"))?;
    Ok(documents.len())
}

fn namespace(name: &str) -> String {
    format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {name}")
}

fn one_file(folder: &Path, documents: &[&str]) -> Result<usize> {
    write(&folder.join("all.yaml"), &[&[namespace("shop").as_str()], documents].concat())
}

fn many_namespaces(folder: &Path, documents: &[&str]) -> Result<usize> {
    let team = |index: usize| format!("team-{}", index % NAMESPACES);
    let moved = documents.iter().enumerate().map(|(index, document)| {
        document.replace("namespace: shop", &format!("namespace: {}", team(index / OBJECTS_PER_APPLICATION)))
    });
    let all: Vec<String> = (0..NAMESPACES).map(|index| namespace(&team(index))).chain(moved).collect();
    write(&folder.join("all.yaml"), &all)
}

fn many_files(folder: &Path, documents: &[&str]) -> Result<usize> {
    let file = |index: usize| folder.join(format!("{}/{index}.yaml", index / OBJECTS_PER_APPLICATION));
    documents.iter().enumerate().map(|(index, document)| write(&file(index), &[document])).sum()
}

/// Each has one application as its base.
fn overlays(folder: &Path, documents: &[&str]) -> Result<usize> {
    let overlay = |(index, documents): (usize, &[&str])| {
        write(&folder.join(format!("{index}/base/kustomization.yaml")), &["resources: [all.yaml]"])?;
        write(
            &folder.join(format!("{index}/prod/kustomization.yaml")),
            &["resources: [../base]\nnamespace: prod"],
        )?;
        write(&folder.join(format!("{index}/base/all.yaml")), documents)
    };
    documents.chunks(OBJECTS_PER_APPLICATION).take(OVERLAYS).enumerate().map(overlay).sum()
}

fn one_kustomization(folder: &Path, documents: &[&str]) -> Result<usize> {
    let objects = overlays(folder, documents)?;
    let parts: Vec<String> =
        (0..objects / OBJECTS_PER_APPLICATION).map(|index| format!("{index}/prod")).collect();
    write(&folder.join("kustomization.yaml"), &[json!({"resources": parts}).to_string()])?;
    Ok(objects)
}

/// Ten kinds to a group, each with 100 described fields, and with five objects that name a key of one Secret.
fn many_crds(folder: &Path, _: &[&str]) -> Result<usize> {
    let setting = json!({"type": "string", "description": "A setting of the thing. ".repeat(8)});
    let mut fields: Map<String, Value> =
        (0..100).map(|index| (format!("field{index}"), setting.clone())).collect();
    fields
        .insert("secretKeyRef".into(), json!({"type": "object", "additionalProperties": {"type": "string"}}));
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});

    let mut all = vec![
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}, "stringData": {"token": "x"}}),
    ];
    for index in 0..CRDS {
        let (group, kind) = (format!("group{}.example.com", index / 10), format!("Thing{index}"));
        let plural = format!("thing{index}s");
        all.push(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            },
        }));
        all.extend((0..5).map(|number| {
            json!({
                "apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": format!("thing-{number}")},
                "spec": {"secretKeyRef": {"name": "token", "key": "token"}},
            })
        }));
    }
    write(&folder.join("all.yaml"), &all.iter().map(|object| format!("{object:#}")).collect::<Vec<_>>())
}
