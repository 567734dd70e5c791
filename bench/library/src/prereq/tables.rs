//! An operator with many parts in one output: each Row is a line in its Table's ConfigMap.

use std::{collections::BTreeSet, sync::Mutex};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{CustomResource, ResourceExt};
use prereq::{Cx, Entry, Id, Operator, READY, Reconciler, Result};
use serde::{Deserialize, Serialize};

/// The Rows that have been evaluated since this was last emptied.
pub static EVALUATED: Mutex<BTreeSet<Id>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Table", namespaced, schema = "disabled")]
pub struct TableSpec {}

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Row", namespaced, schema = "disabled")]
pub struct RowSpec {
    table: String,
    value: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Line {
    name: String,
    value: String,
}

impl Entry for Line {
    type Key = String;

    fn key(&self) -> String {
        self.name.clone()
    }
}

pub fn operator() -> Operator {
    Operator::new("tables")
        .owns::<ConfigMap>()
        .reconcile(table)
        .reconciler(Reconciler::new(row).part_of::<Table>())
}

fn row(cx: &Cx, row: &Row) -> Result {
    EVALUATED.lock().expect("no holder panics").insert(cx.id().clone());
    let line = Line { name: row.name_any(), value: row.spec.value.clone() };
    cx.require(READY, cx.contribute(&cx.object::<Table>(&row.spec.table), [line]))
}

fn table(cx: &Cx, table: &Table) -> Result {
    let render = |lines: Vec<Line>, _: Option<&ConfigMap>| {
        let lines: Vec<_> = lines.iter().map(|Line { name, value }| format!("{name}={value}")).collect();
        ConfigMap { data: Some([("rows".into(), lines.join("\n"))].into()), ..ConfigMap::default() }
    };
    cx.require(READY, cx.merge(&table.name_any(), [], render).exists())
}
