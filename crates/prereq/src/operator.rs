//! The description of an operator: its reconcilers, its output kinds, and where it works.

use std::sync::Arc;

use prereq_core::{GroupKind, Object};
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::{
    Condition, Cx, Held, Kind, READY, Report, Result,
    kind::{Api, decode},
};

type Reconcile = dyn Fn(&Cx<'_>, &Object) -> Result<()> + Send + Sync;
type Status = dyn Fn(&Report) -> Value + Send + Sync;

/// The function that reconciles one kind, and the shape of that kind's status.
#[derive(Clone)]
#[must_use]
pub struct Reconciler {
    pub(crate) api: Api,
    pub(crate) reconcile: Arc<Reconcile>,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) ready: Condition,
    pub(crate) status: Arc<Status>,
    pub(crate) parents: Vec<GroupKind>,
}

impl Reconciler {
    /// `reconcile` gets the resource without its status and resource version. It must do no I/O and depend
    /// on nothing but the resource and its reads, because it runs whenever the engine finds that useful.
    pub fn new<K: Kind>(reconcile: impl Fn(&Cx<'_>, &K) -> Result<()> + Send + Sync + 'static) -> Self {
        let reconcile = move |cx: &Cx<'_>, object: &Object| match decode(object.id(), &object.intent_json()) {
            Ok(resource) => reconcile(cx, &resource),
            Err(cause) => Err(Held::because(cause)),
        };
        Self {
            api: Api::of::<K>(),
            reconcile: Arc::new(reconcile),
            conditions: Vec::new(),
            ready: READY,
            status: Arc::new(|report| json!({"conditions": report.standard_conditions()})),
            parents: Vec::new(),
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

    pub(crate) fn owns_condition(&self, name: &str) -> bool {
        name == self.ready.name || self.conditions.iter().any(|condition| condition.name == name)
    }
}

/// An operator: run it with [`start`](Self::start), or preview it with a [`Plan`](crate::Plan).
#[derive(Clone)]
#[must_use]
pub struct Operator {
    pub(crate) name: SmolStr,
    pub(crate) reconcilers: Vec<Reconciler>,
    pub(crate) outputs: Vec<Api>,
    pub(crate) namespaces: Vec<SmolStr>,
    pub(crate) concurrency: usize,
    pub(crate) events: bool,
}

impl Operator {
    /// `name` is the field manager, the source of Events and part of the finalizer, so it is stored in the
    /// cluster and should never change. Use lower-case letters, digits and dashes.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            reconcilers: Vec::new(),
            outputs: Vec::new(),
            namespaces: Vec::new(),
            concurrency: 16,
            events: true,
        }
    }

    /// Reconciles the kind `K` with a function that reports only [`READY`].
    pub fn reconcile<K: Kind>(
        self,
        reconcile: impl Fn(&Cx<'_>, &K) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.reconciler(Reconciler::new(reconcile))
    }

    /// Adds a reconciler.
    ///
    /// # Panics
    ///
    /// If its kind has one already.
    pub fn reconciler(mut self, reconciler: Reconciler) -> Self {
        let kind = &reconciler.api.kind;
        assert!(self.reconciler_of(kind).is_none(), "{kind} has two reconcilers");
        self.reconcilers.push(reconciler);
        self
    }

    /// Declares an output kind. It is watched from the start, so that outputs which are no longer wanted are
    /// found after a restart.
    pub fn owns<K: Kind>(mut self) -> Self {
        if !self.is_output(&K::group_kind()) {
            self.outputs.push(Api::of::<K>());
        }
        self
    }

    /// Works in these namespaces only, with one watch per kind and namespace, so that Roles are enough.
    /// A read in another namespace starts a watch there; an output there is refused. The default, and the
    /// meaning of an empty list, is the whole cluster.
    pub fn namespaces(mut self, namespaces: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.namespaces = namespaces.into_iter().map(SmolStr::new).collect();
        self.namespaces.sort();
        self.namespaces.dedup();
        self
    }

    /// How many resources may have a write in flight at once. The default is 16.
    pub fn concurrency(self, resources: usize) -> Self {
        Self { concurrency: resources.max(1), ..self }
    }

    /// Whether an Event is published when a resource's summary changes. The default is to publish.
    pub fn events(self, events: bool) -> Self {
        Self { events, ..self }
    }

    pub(crate) fn reconciler_of(&self, kind: &GroupKind) -> Option<usize> {
        self.reconcilers.iter().position(|reconciler| reconciler.api.kind == *kind)
    }

    pub(crate) fn is_output(&self, kind: &GroupKind) -> bool {
        self.outputs.iter().any(|api| api.kind == *kind)
    }

    pub(crate) fn finalizer(&self) -> String {
        format!("prereq/{}", self.name)
    }
}
