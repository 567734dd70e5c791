//! The description of how one kind is reconciled.

use std::{any::Any, sync::Arc, time::Duration};

use prereq_core::{Cause, Code, GroupKind, Object};
use serde_json::{Value, json};

use crate::{
    Condition, Cx, Held, Kind, READY, Read, Report, Result,
    kind::{Api, decode},
};

pub(crate) type Reconcile = dyn Fn(&Cx<'_>, &Object) -> Result + Send + Sync;
type Status = dyn Fn(&Report) -> Value + Send + Sync;
type Validate = dyn Fn(&Object, Option<&Object>) -> Result<Vec<String>, Cause> + Send + Sync;
/// Is told what each run came to, in place of any write; and `None` when the resource is gone.
pub(crate) type Observer = dyn Fn(&Object, Option<Result<Box<dyn Any>, Vec<Cause>>>) + Send + Sync;

/// The function that reconciles one kind, and the shape of that kind's status.
#[derive(Clone)]
#[must_use]
pub struct Reconciler {
    /// For a monitor it is a guess, which only its rights rest on.
    pub(crate) api: Api,
    reconcile: Arc<Reconcile>,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) ready: Condition,
    pub(crate) status: Arc<Status>,
    pub(crate) parents: Vec<GroupKind>,
    pub(crate) validate: Option<Arc<Validate>>,
    pub(crate) cleanup: Option<(Duration, Arc<Reconcile>)>,
    pub(crate) patches_resource: bool,
    pub(crate) observer: Option<Arc<Observer>>,
    /// The grace period, if this is a monitor.
    pub(crate) grace: Option<Duration>,
}

fn intent<K: Kind>(object: &Object) -> Result<K, Cause> {
    decode(object.id(), &object.intent_json())
}

fn untyped<K: Kind>(function: impl Fn(&Cx<'_>, &K) -> Result + Send + Sync + 'static) -> Arc<Reconcile> {
    Arc::new(move |cx, object| function(cx, &intent(object).map_err(Held::because)?))
}

impl Reconciler {
    /// `reconcile` gets the resource without its status and resource version. It must do no I/O and depend
    /// on nothing but the resource and its reads, because it runs whenever the engine finds that useful.
    pub fn new<K: Kind>(reconcile: impl Fn(&Cx<'_>, &K) -> Result + Send + Sync + 'static) -> Self {
        Self::of(Api::of::<K>(), untyped(reconcile))
    }

    pub(crate) fn of(api: Api, reconcile: Arc<Reconcile>) -> Self {
        Self {
            api,
            reconcile,
            conditions: Vec::new(),
            ready: READY,
            status: Arc::new(|report| json!({"conditions": report.standard_conditions()})),
            parents: Vec::new(),
            validate: None,
            cleanup: None,
            patches_resource: false,
            observer: None,
            grace: None,
        }
    }

    /// Declares the conditions that the function reports, besides [`READY`]. They are declared so that one
    /// which a run does not reach can be removed, while other writers' conditions are left alone. A condition
    /// named `Ready` sets the reasons of the summary.
    pub fn conditions(mut self, conditions: impl IntoIterator<Item = Condition>) -> Self {
        for condition in conditions {
            if condition.name == READY.name {
                self.ready = condition;
            } else {
                self.conditions.push(condition);
            }
        }
        self
    }

    /// Replaces the default status, which is `{"conditions": report.standard_conditions()}`. The function
    /// returns only the fields that this operator owns; null writes no status.
    pub fn status(self, status: impl Fn(&Report) -> Value + Send + Sync + 'static) -> Self {
        Self { status: Arc::new(status), ..self }
    }

    /// Declares that these resources [contribute](Cx::contribute) to resources of kind `P`, so that a `P`
    /// merges nothing until all its possible parts are known.
    pub fn part_of<P: Kind>(mut self) -> Self {
        self.parents.push(P::group_kind());
        self
    }

    /// Says what no waiting can fix. `faults` gets the resource and, in the webhook on an update, its previous
    /// revision; it returns one message for each fault.
    ///
    /// The webhook denies a resource that has any. One that is stored all the same is reported as invalid, is
    /// not reconciled, and keeps its outputs.
    ///
    /// # Panics
    ///
    /// If `K` is not the reconciled kind.
    pub fn validate<K: Kind>(
        self,
        faults: impl Fn(&K, Option<&K>) -> Vec<String> + Send + Sync + 'static,
    ) -> Self {
        self.assert_reconciles::<K>();
        // A previous revision that cannot be decoded must not stand in the way of its repair.
        let validate = move |new: &Object, old: Option<&Object>| {
            Ok(faults(&intent(new)?, old.and_then(|old| intent(old).ok()).as_ref()))
        };
        Self { validate: Some(Arc::new(validate)), ..self }
    }

    /// Undoes what [tasks](crate::Task) did outside the cluster. Each resource gets the operator's finalizer
    /// before any of its tasks starts, and once it is deleted `cleanup` runs in place of the reconciler. It
    /// reads and gates in the same way, and its outputs are ignored.
    ///
    /// The finalizer is released when `cleanup` returns `Ok`. It is also released, with a Warning Event, when a
    /// task still fails `deadline` after the deletion was asked for, and at once if an object that `cleanup`
    /// needs is gone. Each task gets at least one attempt.
    ///
    /// # Panics
    ///
    /// If `K` is not the reconciled kind.
    pub fn cleanup<K: Kind>(
        self,
        deadline: Duration,
        cleanup: impl Fn(&Cx<'_>, &K) -> Result + Send + Sync + 'static,
    ) -> Self {
        self.assert_reconciles::<K>();
        Self { cleanup: Some((deadline, untyped(cleanup))), ..self.patches_resource() }
    }

    /// Adds the right to patch the resource itself to [`Operator::rules`](crate::Operator::rules). It is
    /// needed for [`Cx::set_spec`], and for the finalizer that an output in another namespace brings.
    pub fn patches_resource(self) -> Self {
        Self { patches_resource: true, ..self }
    }

    pub(crate) fn is_monitor(&self) -> bool {
        self.grace.is_some()
    }

    fn assert_reconciles<K: Kind>(&self) {
        assert!(K::group_kind() == self.api.kind, "{} is not {}", K::group_kind(), self.api.kind);
    }

    pub(crate) fn run(&self, cx: &Cx<'_>, object: &Object) -> Result {
        if let Some(validate) = &self.validate {
            let faults = validate(object, None).map_err(Held::because)?;
            let invalid = faults.into_iter().map(|fault| Cause::new(Code::Invalid, fault));
            cx.require(READY, Read::unless(invalid.collect()))?;
        }
        (self.reconcile)(cx, object)
    }

    pub(crate) fn owns_condition(&self, name: &str) -> bool {
        name == self.ready.name || self.conditions.iter().any(|condition| condition.name == name)
    }
}
