//! What a CRD says of its kind, for those who may not read CRDs: everybody may read the OpenAPI document.

use std::sync::Arc;

use prereq_core::Object;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::sleep};

use super::{
    jittered,
    refusal::Refusal,
    server::{Call, Server, group_path, parse, segment},
};
use crate::{
    engine::{Input, Watch, WatchEvent, backoff},
    kind::Api,
};

/// The document lags behind a new CRD.
const ATTEMPTS: u32 = 5;

/// Reports a stand-in for the CRD of `api` as the one object of `watch`.
pub(super) async fn run(server: Arc<Server>, watch: Arc<Watch>, api: Arc<Api>, inputs: mpsc::Sender<Input>) {
    let mut failures = 0;
    let event = loop {
        failures += 1;
        match definition(&server, &api).await {
            Ok(crd) => break WatchEvent::Listed(vec![Arc::new(crd)], "0".into()),
            Err(refusal) if failures < ATTEMPTS && refusal.code() != Some(403) => {
                sleep(jittered(backoff(failures))).await;
            }
            Err(_) => {
                let forbidden = Refusal::Status { code: 403, message: String::new() };
                break WatchEvent::Failed(forbidden.cause("get", &watch.api, None));
            }
        }
    };
    drop(inputs.send(Input::Watch(watch, event)).await);
}

async fn definition(server: &Server, api: &Api) -> Result<Object, Refusal> {
    let base = format!("{}/{}", group_path(&api.kind), segment(&api.version));
    let document: Value = parse(&server.call(Call::get(format!("/openapi/v3{base}"))).await?)?;
    let mut schemas = document["components"]["schemas"].as_object().into_iter().flat_map(|all| all.values());
    let own = json!([{"group": api.kind.group(), "kind": api.kind.kind(), "version": api.version}]);
    let schema =
        schemas.find(|schema| schema["x-kubernetes-group-version-kind"] == own).ok_or(Refusal::Garbled)?;
    let (scope, within) =
        if api.namespaced { ("Namespaced", "/namespaces/{namespace}") } else { ("Cluster", "") };
    let status =
        document["paths"].get(format!("{base}{within}/{}/{{name}}/status", api.plural)).map(|_| json!({}));
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": api.resource(), "resourceVersion": "0"},
        "spec": {
            "group": api.kind.group(),
            "names": {"kind": api.kind.kind(), "plural": api.plural},
            "scope": scope,
            "versions": [{"name": api.version, "schema": {"openAPIV3Schema": schema}, "subresources": {"status": status}}],
        },
        "status": {"conditions": [{"type": "Established", "status": "True"}]},
    });
    Object::from_value(&crd).map_err(|_| Refusal::Garbled)
}
