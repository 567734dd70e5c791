//! The operator of the soak, and its objects.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{CustomResource, core::ObjectMeta};
use prereq::{Cx, Operator, READY, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::subject::Kind;

pub const WIDGET: Kind = Kind::new("soak.example.com/v1", "Widget", "widgets");
/// The value that makes the reconciler panic, with anything after it.
pub const PANIC: &str = "panic";

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "soak.example.com", version = "v1", kind = "Widget", namespaced, schema = "disabled")]
pub struct WidgetSpec {
    secret: String,
    value: String,
}

/// Each Widget needs a value of a Secret, and makes a ConfigMap.
pub fn operator() -> Operator {
    Operator::new(super::ROLE).owns::<ConfigMap>().reconcile(reconcile)
}

fn reconcile(cx: &Cx, widget: &Widget) -> Result {
    assert!(!widget.spec.value.starts_with(PANIC), "as asked");
    cx.require_or_withdraw(READY, cx.secret(&widget.spec.secret).value("token"))?;
    cx.apply(ConfigMap {
        metadata: ObjectMeta { name: widget.metadata.name.clone(), ..ObjectMeta::default() },
        data: Some([("value".into(), widget.spec.value.clone())].into()),
        ..ConfigMap::default()
    });
    Ok(())
}

/// A `value` that is no string makes it undecodable.
pub fn widget(name: &str, secret: usize, value: impl Into<Value>) -> Value {
    let spec = json!({"secret": format!("s{secret}"), "value": value.into()});
    json!({"apiVersion": WIDGET.api_version, "kind": WIDGET.name, "metadata": {"name": name}, "spec": spec})
}

pub fn secret(index: usize, token: u32) -> Value {
    let metadata = json!({"name": format!("s{index}")});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": token.to_string()}})
}
