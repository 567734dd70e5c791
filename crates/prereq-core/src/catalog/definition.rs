//! What a CRD says about its kind.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Scope;
use crate::{
    GroupKind, Id, Object,
    field::{Shape, items},
};

static SHAPE: LazyLock<Shape> = LazyLock::new(|| {
    Shape::default().with(&[
        "spec.group",
        "spec.names.kind",
        "spec.scope",
        "spec.versions.schema.openAPIV3Schema.x-kubernetes-preserve-unknown-fields",
        "spec.versions.schema.openAPIV3Schema.properties.status.properties.conditions.type",
    ])
});

#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub(super) crd: Id,
    pub(super) scope: Scope,
    /// Whether an object of the kind can hold a status at all.
    pub(super) has_status: bool,
    pub(super) has_conditions: bool,
}

impl Definition {
    pub(super) fn read(crd: &Object) -> Option<(GroupKind, Self)> {
        let tree = (*crd.id().kind() == GroupKind::CRD).then(|| SHAPE.read(crd.json()))?;
        let spec = &tree["spec"];
        let mut schemas =
            items(&spec["versions"]).iter().map(|version| &version["schema"]["openAPIV3Schema"]);
        let definition = Self {
            crd: crd.id().clone(),
            scope: Scope::deserialize(&spec["scope"]).ok()?,
            has_status: schemas.clone().any(|schema| {
                schema["properties"]["status"].is_object()
                    || schema["x-kubernetes-preserve-unknown-fields"] == true
            }),
            has_conditions: schemas
                .any(|schema| schema["properties"]["status"]["properties"]["conditions"].is_object()),
        };
        Some((GroupKind::new(spec["group"].as_str()?, spec["names"]["kind"].as_str()?), definition))
    }
}
