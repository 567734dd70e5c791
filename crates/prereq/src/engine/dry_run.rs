//! A run over an object that is not stored yet. It leaves no edge, starts no call and writes nothing.

use std::sync::Arc;

use prereq_core::{Cause, Code, Object};

use super::{Engine, Resource};
use crate::Cx;

impl Engine {
    /// What `object` would wait for, as far as the cache can tell.
    pub(crate) fn dry_run(&self, object: Arc<Object>) -> Vec<Cause> {
        let index = self.operator.reconciler_of(object.id().kind());
        let Some(index) = index.filter(|_| self.cache.works_in(object.id().namespace())) else {
            return Vec::new();
        };
        let resource = Resource::new(object, index);
        let run = Cx::record(self.world(&resource), |cx| {
            self.operator.reconcilers[index].run(cx, &resource.object)
        });
        // That its own outputs are not ready is no news to whoever is changing the resource.
        let is_about_output = |cause: &Cause| {
            cause.code != Code::Conflict
                && cause.target.as_ref().is_some_and(|id| run.outputs.contains_key(id))
        };
        let mut causes = run.causes();
        causes.retain(|cause| !cause.is_unknown() && !is_about_output(cause));
        causes
    }
}
