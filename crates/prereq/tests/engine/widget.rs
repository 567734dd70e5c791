//! A kind whose spec chooses among the library's reads, gates and outputs.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{CustomResource, ResourceExt};
use prereq::{Condition, Cx, GroupKind, Operator, Reconciler, Result, Selector, Timestamp, named};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const WIDGET: prereq_testkit::Kind = prereq_testkit::Kind::new("test.prereq.dev/v1", "Widget");
pub const CONFIGURED: Condition = Condition::new("Configured");

#[derive(CustomResource, Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[kube(group = "test.prereq.dev", version = "v1", kind = "Widget", namespaced, status = "Status")]
#[serde(default, rename_all = "camelCase")]
pub struct WidgetSpec {
    /// Must hold `token`.
    pub secret: Option<String>,
    /// Whether the token is copied to the Secret `<name>-copy`.
    pub copy: bool,
    /// A ConfigMap whose key `value` goes into the output.
    pub config: Option<String>,
    /// The names of the ConfigMaps with this label `team` go into the output.
    pub team: Option<String>,
    /// Widgets that must be ready.
    pub after: Vec<String>,
    /// A group whose Gadget `gadget` must exist.
    pub gadget_group: Option<String>,
    /// In RFC 3339.
    pub not_before: Option<String>,
    pub withdraw: bool,
    /// How many more ConfigMaps are written, as `<name>-0` and so on.
    pub extras: u8,
    /// Where the output `<name>-out` goes.
    pub target: Option<String>,
    pub value: String,
    pub panic: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
pub struct Status {
    #[serde(default)]
    pub conditions: Vec<k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition>,
    pub note: Option<String>,
}

pub fn operator() -> Operator {
    with(reconciler())
}

pub fn with(reconciler: Reconciler) -> Operator {
    Operator::new("widgets").owns::<ConfigMap>().owns::<Secret>().reconciler(reconciler.patches_resource())
}

pub fn reconciler() -> Reconciler {
    Reconciler::new(reconcile).conditions([CONFIGURED])
}

fn reconcile(cx: &Cx, widget: &Widget) -> Result {
    let (name, spec) = (widget.name_any(), &widget.spec);
    assert!(!spec.panic, "as asked");
    let secret = spec.secret.as_ref().map(|secret| cx.secret(secret));
    let needs = (
        secret.as_ref().map(|secret| secret.has_keys(["token"])),
        secret.as_ref().filter(|_| spec.copy).map(|secret| secret.value("token")),
        spec.config
            .as_ref()
            .map(|name| cx.object(name).project(|config: ConfigMap| config.data?.remove("value"))),
        spec.team
            .as_ref()
            .map(|team| cx.list::<ConfigMap>().matching(Selector::labels([("team", team.as_str())])).ids()),
        spec.after.iter().map(|other| cx.object::<Widget>(other).ready()).collect::<Vec<_>>(),
        (
            spec.gadget_group.as_ref().map(|group| cx.dynamic(&GroupKind::new(group, "Gadget"), "gadget")),
            spec.not_before
                .as_deref()
                .map(str::parse::<Timestamp>)
                .transpose()?
                .map(|moment| cx.after(moment)),
        ),
    );
    let (_, token, config, team, ..) = if spec.withdraw {
        cx.require_or_withdraw(CONFIGURED, needs)?
    } else {
        cx.require(CONFIGURED, needs)?
    };

    if let Some(token) = token {
        let data = [("token".to_owned(), k8s_openapi::ByteString(token.expose().to_vec()))];
        cx.apply(Secret {
            metadata: named(format!("{name}-copy")),
            data: Some(data.into()),
            ..Secret::default()
        });
    }
    let team: Vec<&str> = team.iter().flatten().map(prereq::Id::name).collect();
    let mut output = config_map(
        format!("{name}-out"),
        &[&spec.value, &config.flatten().unwrap_or_default(), &*team.join(",")].concat(),
    );
    output.metadata.namespace.clone_from(&spec.target);
    cx.apply(output);
    for index in 0..spec.extras {
        cx.apply(config_map(format!("{name}-{index}"), ""));
    }
    Ok(())
}

pub fn config_map(name: String, value: &str) -> ConfigMap {
    let data = BTreeMap::from([("value".to_owned(), value.to_owned())]);
    ConfigMap { metadata: named(name), data: Some(data), ..ConfigMap::default() }
}

pub fn widget(name: &str, spec: Value) -> Value {
    let mut widget =
        json!({"apiVersion": WIDGET.api_version, "kind": WIDGET.kind, "metadata": {"name": name}});
    widget["spec"] = spec;
    widget
}

pub fn secret(name: &str, token: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"token": token}})
}

pub fn config(name: &str, value: &str) -> Value {
    json!(config_map(name.to_owned(), value))
}
