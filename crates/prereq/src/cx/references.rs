//! The read of everything that the catalog says an object refers to.

use std::sync::Arc;

use prereq_core::{Catalog, Cause, Check, Code, GroupKind, Id, Lookup, Object, Query, View, catalog::Impact};
use serde::Serialize;

use super::{Cx, Ref, object::Relation};
use crate::{Kind, Read, kind::Wanted};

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
            let needs = references.iter().map(|reference| &reference.need);
            Read::unless(
                needs.flat_map(|need| need.judge(&Tracked { cx: self, check: &need.check })).collect(),
            )
        };
        Read::from(self.as_object(object)).and_then(judge)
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

/// The cache as a view whose reads wake the reconciler when the verdict of one check changes.
struct Tracked<'a> {
    cx: &'a Cx<'a>,
    check: &'a Check,
}

impl Tracked<'_> {
    fn judge(&self) -> impl Fn(&Object) -> Vec<Cause> + Send + Sync + 'static {
        let (check, catalog) = (self.check.clone(), self.cx.world.operator.catalog.clone());
        move |object| check.judge_by(catalog.as_deref().unwrap_or(Catalog::builtin()), object)
    }

    fn wanted(&self, kind: &GroupKind) -> Wanted {
        self.cx.world.operator.declared(kind).map_or_else(|| Wanted::Dynamic(kind.clone()), Wanted::Typed)
    }
}

impl View for Tracked<'_> {
    fn get(&self, id: &Id) -> Lookup {
        let target: Ref<'_, ()> = self.cx.reference(self.wanted(id.kind()), id.name(), Relation::Any);
        let target = target.in_namespace(id.namespace().unwrap_or_default());
        let judge = self.judge();
        target.id().map_or_else(Lookup::Unavailable, |id| {
            match target.track(move |object| Read::unless(judge(object))).0 {
                Err(mut causes) if causes[0].is_unknown() => Lookup::Unavailable(causes.remove(0)),
                _ => self.cx.world.cache.get(&id),
            }
        })
    }

    fn select(&self, query: &Query) -> Result<Vec<Arc<Object>>, Cause> {
        let judge = self.judge();
        let set = self.cx.set::<()>(self.wanted(&query.kind)).of(query.clone());
        let members = set.track(move |object| Some(Read::met((object.id().clone(), judge(object)))));
        let cached = |(id, _): (Id, _)| self.cx.world.cache.get(&id).object(&id).cloned();
        members.0.map_err(|mut causes| causes.remove(0))?.into_iter().map(cached).collect()
    }

    fn catalog(&self) -> &Catalog {
        self.cx.world.operator.rule_catalog()
    }
}
