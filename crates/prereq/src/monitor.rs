//! Reconcilers that only tell what holds a resource, for kinds that somebody else operates.

use std::{sync::Arc, time::Duration};

use prereq_core::{Cause, GroupKind, Object};

use crate::{Cx, Read, Reconciler, kind::Api};

/// What holds one resource. While a list has unknown causes and no others, what it last said stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnosis {
    /// Every cause, each with its root causes below it. The metrics count these.
    pub causes: Vec<Cause>,
    /// The causes that may be told to whoever can read the resource's Events.
    pub public: Vec<Cause>,
}

impl Reconciler {
    /// Watches a kind that is known only at run time, from whenever the cluster serves it, and writes nothing
    /// but Events. `diagnose` is a plain function under the same terms as [any reconciler](Self::new); it
    /// usually reads through [`Cx::view`].
    ///
    /// A resource that has had public causes for `grace` gets a Warning with the reason `Held`, and another when
    /// they change or the first is about to expire. When they are gone it gets a Normal Event, `Released`, if it
    /// had a Warning. A replica that begins to lead reads the stored Events first, and so repeats none.
    ///
    /// [`Operator::rules`](crate::Operator::rules) takes the kind's resource to be its usual plural.
    pub fn monitor(
        kind: GroupKind,
        grace: Duration,
        diagnose: impl Fn(&Cx<'_>, &Object) -> Diagnosis + Send + Sync + 'static,
    ) -> Self {
        let reconcile = move |cx: &Cx<'_>, object: &Object| cx.answer(Read::met(diagnose(cx, object)));
        let mut monitor = Self::of(Api::guessed(kind), Arc::new(reconcile));
        monitor.grace = Some(grace);
        monitor
    }
}
