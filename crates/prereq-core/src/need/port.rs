//! The ports of Services and Pods.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use serde_json::Value;
use smol_str::SmolStr;

use crate::{
    Cause, Code, GroupKind, Object, Target,
    field::{Shape, items},
};

static SHAPE: LazyLock<Shape> = LazyLock::new(|| {
    Shape::default().with(&["spec.type", "spec.ports", "spec.containers.ports", "spec.initContainers.ports"])
});

/// A port that a Service or Pod has, or that is asked of one. What is not given matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Port {
    /// Its name.
    pub name: Option<SmolStr>,
    /// Its number.
    pub number: Option<u64>,
    /// `TCP`, `UDP` or `SCTP`.
    pub protocol: Option<SmolStr>,
}

impl Port {
    /// The ports that a Service or Pod declares.
    pub fn all_of(object: &Object) -> Vec<Self> {
        Self::declared(&SHAPE.read(object.json())["spec"])
    }

    fn declared(spec: &Value) -> Vec<Self> {
        let containers = items(&spec["containers"]).iter().chain(items(&spec["initContainers"]));
        let port = |port: &Value| Self {
            name: port["name"].as_str().map(SmolStr::new),
            number: port["port"].as_u64().or(port["containerPort"].as_u64()),
            protocol: Some(port["protocol"].as_str().unwrap_or("TCP").into()),
        };
        containers.chain([spec]).flat_map(|holder| items(&holder["ports"])).map(port).collect()
    }

    fn is_met_by(&self, other: &Self) -> bool {
        (self.name.is_none() || self.name == other.name)
            && (self.number.is_none() || self.number == other.number)
            && (self.protocol.is_none() || self.protocol == other.protocol)
    }
}

/// `TCP port 8080`, `port http`, or `TCP port 80 (http)`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(protocol) = &self.protocol {
            write!(f, "{protocol} ")?;
        }
        match (self.number, &self.name) {
            (Some(number), Some(name)) => write!(f, "port {number} ({name})"),
            (Some(number), None) => write!(f, "port {number}"),
            (None, Some(name)) => write!(f, "port {name}"),
            (None, None) => f.write_str("port"),
        }
    }
}

fn retain_missing(object: &Object, wanted: &mut Vec<&Port>) {
    let spec = &SHAPE.read(object.json())["spec"];
    let declared = Port::declared(spec);
    // An alias passes any number through, and a Pod may listen on a number that it does not declare.
    let takes_any_number =
        *object.id().kind() == GroupKind::POD || (spec["type"] == "ExternalName" && declared.is_empty());
    wanted.retain(|port| {
        !(takes_any_number && port.name.is_none() || declared.iter().any(|other| port.is_met_by(other)))
    });
}

pub(super) fn missing(object: &Object, wanted: &[Port]) -> Vec<Cause> {
    let mut wanted = wanted.iter().collect();
    retain_missing(object, &mut wanted);
    wanted
        .iter()
        .map(|port| Cause::about(Code::MissingPort, object.id(), format_args!("has no {port}")))
        .collect()
}

pub(super) fn missing_from_all(set: &Target, objects: &[Arc<Object>], wanted: &[Port]) -> Vec<Cause> {
    let mut wanted = wanted.iter().collect();
    for object in objects {
        retain_missing(object, &mut wanted);
    }
    wanted.iter().map(|port| Cause::new(Code::MissingPort, format!("no {set} has {port}"))).collect()
}
