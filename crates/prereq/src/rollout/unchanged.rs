//! Whether a write can be skipped.

use std::sync::Arc;

use foldhash::HashMap;
use prereq_core::{GroupKind, Object, manifest::Manifest};
use serde_json::Value;

use super::bundle::version;
use crate::{
    fields::{self, is_built_in, remove},
    secret::fold_string_data,
};

/// The `spec.versions` of each custom kind's CRD, and the revision that they were read from.
#[derive(Default)]
pub(super) struct Schemas(HashMap<GroupKind, (Arc<Object>, Value)>);

/// What is sent for `manifest`.
pub(crate) fn body(manifest: &Manifest) -> Value {
    let mut body = manifest.value();
    if *manifest.id().kind() == GroupKind::SECRET {
        fold_string_data(&mut body);
    }
    body
}

/// Whether kubectl owns fields of `stored` that an apply of ours would not remove.
pub(super) fn has_leftovers(stored: &Object) -> bool {
    stored.is_client_side_applied()
        || (*stored.id().kind() == GroupKind::SECRET
            && stored.owned_fields().is_some_and(|fields| fields.contains("\"f:stringData\"")))
}

impl Schemas {
    pub(super) fn is_unchanged(
        &mut self,
        manifest: &Manifest,
        stored: &Object,
        crd: Option<Arc<Object>>,
    ) -> bool {
        if manifest.object().api_version() != stored.api_version() || has_leftovers(stored) {
            return false;
        }
        let kind = stored.id().kind();
        let served = crd.and_then(|crd| self.version(kind, crd, version(stored))).unwrap_or(&Value::Null);
        let mut desired = body(manifest);
        // The server passes over these, and records no owner for them.
        if (is_built_in(kind) && stored.status_json().is_some())
            || served["subresources"]["status"].is_object()
        {
            remove(&mut desired, "status");
        }
        remove(&mut desired["metadata"], "creationTimestamp");
        fields::is_applied_under(&served["schema"]["openAPIV3Schema"], desired, stored)
    }

    fn version(&mut self, kind: &GroupKind, crd: Arc<Object>, name: &str) -> Option<&Value> {
        if self.0.get(kind).is_none_or(|(known, _)| !Arc::ptr_eq(known, &crd)) {
            let versions = crd.value().pointer_mut("/spec/versions")?.take();
            self.0.insert(kind.clone(), (crd, versions));
        }
        self.0[kind].1.as_array()?.iter().find(|one| one["name"] == name)
    }
}
