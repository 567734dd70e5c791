//! The listeners of Gateways.

use std::sync::LazyLock;

use serde_json::Value;
use smol_str::SmolStr;

use crate::{
    Cause, Code, Object,
    field::{Shape, items},
};

static SHAPE: LazyLock<Shape> = LazyLock::new(|| {
    Shape::default().with(&["spec.listeners.name", "spec.listeners.port", "spec.listeners.allowedRoutes"])
});

/// The listener that a route or policy asks for. What is not given matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attachment {
    /// Its name.
    pub section: Option<SmolStr>,
    /// Its port.
    pub port: Option<u64>,
    /// The namespace whose routes it must allow. A listener that selects namespaces by label is taken to.
    pub namespace: Option<SmolStr>,
}

impl Attachment {
    /// The names of a Gateway's listeners.
    pub fn sections_of(gateway: &Object) -> Vec<SmolStr> {
        let tree = SHAPE.read(gateway.json());
        items(&tree["spec"]["listeners"])
            .iter()
            .filter_map(|listener| listener["name"].as_str())
            .map(SmolStr::new)
            .collect()
    }

    pub(super) fn judge(&self, gateway: &Object) -> Option<Cause> {
        let (id, tree) = (gateway.id(), SHAPE.read(gateway.json()));
        let mut listeners: Vec<&Value> = items(&tree["spec"]["listeners"]).iter().collect();
        let named = self.section.as_ref().map(|section| format!(" {section}")).unwrap_or_default();
        if let Some(section) = &self.section {
            listeners.retain(|listener| listener["name"] == section.as_str());
            if listeners.is_empty() {
                return Some(Cause::about(Code::MissingSection, id, format_args!("has no listener{named}")));
            }
        }
        if let Some(port) = self.port {
            listeners.retain(|listener| listener["port"] == port);
            if listeners.is_empty() {
                return Some(Cause::about(
                    Code::MissingPort,
                    id,
                    format_args!("has no listener{named} on port {port}"),
                ));
            }
        }
        let foreign = self.namespace.as_deref().filter(|namespace| Some(*namespace) != id.namespace())?;
        let is_closed = |listener: &&Value| {
            matches!(listener["allowedRoutes"]["namespaces"]["from"].as_str(), None | Some("Same" | "None"))
        };
        let predicate = format_args!("has no listener{named} that allows routes from namespace {foreign}");
        listeners.iter().all(is_closed).then(|| Cause::about(Code::NotPermitted, id, predicate))
    }
}
