//! The generator: every object of the benchmark, by name or number.

use bench_harness::Rng;
use serde_json::{Value, json};

use crate::api::{CONFIG_MAPS, Collection, POOLS, ROWS, SECRETS, TABLES, WIDGETS};

pub const POOL_COUNT: usize = 100;

fn object(collection: Collection, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = collection.api_version.into();
    fields["kind"] = collection.kind.into();
    fields["metadata"]["name"] = name.into();
    fields
}

pub fn text(rng: &mut Rng, length: usize) -> String {
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

/// A Widget, which shares its name with its Secret and its ConfigMap.
#[derive(Clone)]
pub struct Widget {
    pub name: String,
    pub pool: String,
}

impl Widget {
    /// `count` Widgets, spread evenly over the Pools.
    pub fn many(prefix: &str, count: usize) -> Vec<Self> {
        let widget = |index| Self { name: format!("{prefix}-{index}"), pool: pool_name(index % POOL_COUNT) };
        (0..count).map(widget).collect()
    }

    pub fn manifest(&self) -> Value {
        object(WIDGETS, &self.name, json!({"spec": self.data()}))
    }

    /// Its spec, which is also what its ConfigMap must hold.
    pub fn data(&self) -> Value {
        json!({"secret": self.name, "pool": self.pool})
    }

    pub fn config_map(&self) -> Value {
        object(CONFIG_MAPS, &self.name, json!({"data": self.data()}))
    }

    pub fn secret(&self, rng: &mut Rng) -> Value {
        object(SECRETS, &self.name, json!({"stringData": {"token": text(rng, 32)}}))
    }
}

pub fn names(widgets: &[Widget]) -> impl Iterator<Item = String> {
    widgets.iter().map(|widget| widget.name.clone())
}

pub fn unrelated_secret(index: usize, rng: &mut Rng) -> Value {
    object(SECRETS, &format!("unrelated-{index}"), json!({"stringData": {"blob": text(rng, 8192)}}))
}

pub fn pool_name(index: usize) -> String {
    format!("pool-{index}")
}

pub fn pool(index: usize) -> Value {
    object(POOLS, &pool_name(index), json!({"spec": {}}))
}

/// The status of a resource in its first generation.
pub fn readiness(collection: Collection, name: &str, status: &str) -> Value {
    let ready = json!({
        "type": "Ready", "status": status, "reason": "Set", "message": "",
        "observedGeneration": 1, "lastTransitionTime": "2000-01-01T00:00:00Z",
    });
    object(collection, name, json!({"status": {"conditions": [ready]}}))
}

pub fn table() -> Value {
    object(TABLES, "table", json!({"spec": {}}))
}

pub fn row_name(index: usize) -> String {
    format!("row-{index}")
}

pub fn row(index: usize, rng: &mut Rng) -> Value {
    object(ROWS, &row_name(index), json!({"spec": {"table": "table", "value": text(rng, 32)}}))
}
