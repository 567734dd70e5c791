//! The state in which every contestant has to leave the cluster.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{
    api::{Api, CONFIG_MAPS, WIDGETS, name_of},
    objects::Widget,
};

pub struct Expected {
    pub widget: Widget,
    /// The status of its `Ready` condition.
    pub status: &'static str,
    /// The data of its ConfigMap, which is that of its spec when it was last ready.
    pub output: Value,
}

impl Expected {
    pub fn ready(widget: &Widget) -> Self {
        Self { widget: widget.clone(), status: "True", output: widget.data() }
    }
}

/// Checks every condition and every ConfigMap.
pub async fn verify(api: &Api, expected: &[Expected]) -> Result<()> {
    let (widgets, outputs) = tokio::try_join!(api.list(WIDGETS), api.list(CONFIG_MAPS))?;
    ensure!(outputs.len() == expected.len(), "{} ConfigMaps were written", outputs.len());
    let [widgets, outputs] = [&widgets, &outputs]
        .map(|objects| objects.iter().map(|object| (name_of(object), object)).collect::<HashMap<_, _>>());
    for Expected { widget: Widget { name, .. }, status, output: data } in expected {
        let [widget, output] =
            [&widgets, &outputs].map(|stored| stored.get(name.as_str()).copied().unwrap_or(&Value::Null));
        let mut conditions = widget["status"]["conditions"].as_array().into_iter().flatten();
        let is_current = conditions.find(|condition| condition["type"] == "Ready").is_some_and(|ready| {
            ready["status"] == *status && ready["observedGeneration"] == widget["metadata"]["generation"]
        });
        ensure!(is_current, "{name} should have Ready={status}, and has {}", widget["status"]);
        let is_owned = output["metadata"]["ownerReferences"][0]["uid"] == widget["metadata"]["uid"];
        ensure!(is_owned && output["data"] == *data, "the ConfigMap of {name} is wrong: {output}");
    }
    Ok(())
}
