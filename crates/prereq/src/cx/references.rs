//! The read of everything that the catalog says an object refers to.

use prereq_core::{Cause, Code, Digest, Need, Object, catalog::Impact};
use serde::Serialize;

use super::{Cx, Tracked};
use crate::{Kind, Read};

impl Cx<'_> {
    /// Everything that `object` cannot work without, by the rules of the
    /// [catalog](crate::Operator::catalog): the Secrets, ConfigMaps and ServiceAccount of a Deployment, say,
    /// with their keys. `object` may be this resource, or an output that is yet to be declared.
    ///
    /// It is judged by the same code as in `prereq check`.
    pub fn references<K: Kind + Serialize>(&self, object: &K) -> Read<()> {
        let catalog = self.world.operator.rule_catalog();
        let judge = |object: Object| {
            let mut references = catalog.references(&object);
            // To wait for the Namespace would take a right that few operators have.
            references.retain(|reference| {
                reference.impact == Impact::Breaks
                    && !reference.guessed
                    && reference.need.field.as_deref() != Some("metadata.namespace")
                    && !reference.need.target.ids().iter().any(|id| catalog.is_built_in(id))
            });
            Read::unless(references.iter().flat_map(|reference| self.judge(&reference.need)).collect())
        };
        Read::from(self.as_object(object)).and_then(judge)
    }

    /// Only a change of the need's own verdict wakes the reconciler.
    fn judge(&self, need: &Need) -> Vec<Cause> {
        let check = need.check.clone();
        need.judge(&Tracked::new(self, move |catalog, object| {
            Read::unless(check.judge_by(catalog, object)).map(|()| Digest::of(&()))
        }))
    }

    fn as_object<K: Kind + Serialize>(&self, object: &K) -> Result<Object, Cause> {
        let failed = |error: String| {
            Cause::new(
                Code::ReconcilerFailed,
                format!("cannot read the references of a {}: {error}", K::kind(&())),
            )
        };
        let mut value = serde_json::to_value(object).map_err(|error| failed(error.to_string()))?;
        if object.meta().namespace.is_none() && crate::kind::Api::of::<K>().namespaced {
            value["metadata"]["namespace"] = self.id().namespace().into();
        }
        Object::from_value(&value).map_err(|error| failed(error.to_string()))
    }
}
