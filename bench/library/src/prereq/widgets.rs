//! The operator that every contestant implements.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{CustomResource, core::ObjectMeta};
use prereq::{Cx, Operator, READY, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Widget", namespaced, schema = "disabled")]
pub struct WidgetSpec {
    secret: String,
    pool: String,
}

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Pool", namespaced, schema = "disabled")]
pub struct PoolSpec {}

pub fn operator() -> Operator {
    Operator::new("widgets").owns::<ConfigMap>().reconcile(widget)
}

fn widget(cx: &Cx, widget: &Widget) -> Result {
    let WidgetSpec { secret, pool } = &widget.spec;
    cx.require(READY, (cx.secret(secret).has_keys(["token"]), cx.object::<Pool>(pool).ready()))?;
    cx.apply(ConfigMap {
        metadata: ObjectMeta { name: widget.metadata.name.clone(), ..ObjectMeta::default() },
        data: Some([("secret".into(), secret.clone()), ("pool".into(), pool.clone())].into()),
        ..ConfigMap::default()
    });
    Ok(())
}
