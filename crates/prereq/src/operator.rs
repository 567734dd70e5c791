//! The description of an operator: its reconcilers, the kinds it reads and writes, and how it runs.

use std::sync::Arc;

use prereq_core::{Catalog, GroupKind};
use smol_str::SmolStr;

use crate::{Cx, Election, Kind, Reconciler, Result, kind::Api};

/// An operator: run it with [`start`](Self::start), or preview it with a [`Plan`](crate::Plan).
#[derive(Clone)]
#[must_use]
pub struct Operator {
    pub(crate) name: SmolStr,
    pub(crate) reconcilers: Vec<Reconciler>,
    pub(crate) outputs: Vec<Api>,
    pub(crate) inputs: Vec<Api>,
    /// The kinds that are read in a namespace which the operator may not work in.
    pub(crate) outside_inputs: Vec<(SmolStr, Api)>,
    /// Each a group and a resource.
    pub(crate) dynamic_inputs: Vec<(SmolStr, SmolStr)>,
    pub(crate) catalog: Option<Arc<Catalog>>,
    pub(crate) namespaces: Vec<SmolStr>,
    pub(crate) concurrency: usize,
    pub(crate) events: bool,
    pub(crate) election: Option<Election>,
    /// Whether the inputs are watched from the start, and not from their first read.
    pub(crate) pins_inputs: bool,
    #[cfg(feature = "server")]
    pub(crate) listeners: crate::live::Listeners,
}

impl Operator {
    /// `name` is the field manager, the source of Events and part of the finalizer, so it is stored in the
    /// cluster and should never change. Use lower-case letters, digits and dashes.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            reconcilers: Vec::new(),
            outputs: Vec::new(),
            inputs: Vec::new(),
            outside_inputs: Vec::new(),
            dynamic_inputs: Vec::new(),
            catalog: None,
            namespaces: Vec::new(),
            concurrency: 16,
            events: true,
            election: None,
            pins_inputs: false,
            #[cfg(feature = "server")]
            listeners: crate::live::Listeners::default(),
        }
    }

    /// Reconciles the kind `K` with a function that reports only [`READY`](crate::READY).
    pub fn reconcile<K: Kind>(
        self,
        reconcile: impl Fn(&Cx<'_>, &K) -> Result + Send + Sync + 'static,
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

    /// Declares a kind that reconcilers read. Reading works without this, but [`rules`](Self::rules) grants
    /// only what is declared, and a webhook can warn about a declared kind before anything has read it.
    pub fn reads<K: Kind>(mut self) -> Self {
        self.inputs.push(Api::of::<K>());
        self
    }

    /// Declares a kind that reconcilers read in one given namespace. Where the operator does not work there,
    /// [`rbac`](Self::rbac) adds a Role that can read that kind and do nothing else.
    pub fn reads_in<K: Kind>(mut self, namespace: &str) -> Self {
        self.outside_inputs.push((namespace.into(), Api::of::<K>()));
        self
    }

    /// Adds a resource that is read with no Rust type, such as `("cert-manager.io", "issuers")`, to
    /// [`rules`](Self::rules).
    pub fn reads_dynamic(mut self, group: &str, resource: &str) -> Self {
        self.dynamic_inputs.push((group.into(), resource.into()));
        self
    }

    /// The rules by which [`Cx::references`] reads. The default is the built-in catalog.
    pub fn catalog(self, catalog: Catalog) -> Self {
        Self { catalog: Some(Arc::new(catalog)), ..self }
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

    /// Lets several replicas run. Without it, run one: two would both write.
    pub fn leader_election(self, election: Election) -> Self {
        Self { election: Some(election), ..self }
    }

    pub(crate) fn reconciler_of(&self, kind: &GroupKind) -> Option<usize> {
        self.reconcilers.iter().position(|reconciler| reconciler.api.kind == *kind)
    }

    pub(crate) fn is_output(&self, kind: &GroupKind) -> bool {
        self.outputs.iter().any(|api| api.kind == *kind)
    }

    /// The kinds that are discovered and then watched from the start.
    pub(crate) fn monitored(&self) -> impl Iterator<Item = &Api> {
        self.reconcilers.iter().filter(|one| one.is_monitor()).map(|monitor| &monitor.api)
    }

    /// The kinds with a Rust type that are watched from the start.
    pub(crate) fn pinned(&self) -> impl Iterator<Item = &Api> {
        let inputs = self.inputs.iter().filter(|_| self.pins_inputs);
        let reconciled = self.reconcilers.iter().filter(|one| !one.is_monitor()).map(|one| &one.api);
        reconciled.chain(&self.outputs).chain(inputs)
    }

    /// How `kind` is served, if the operator has a type for it.
    pub(crate) fn declared(&self, kind: &GroupKind) -> Option<Api> {
        self.pinned().chain(&self.inputs).find(|api| api.kind == *kind).cloned()
    }

    pub(crate) fn rule_catalog(&self) -> &Catalog {
        self.catalog.as_deref().unwrap_or(Catalog::builtin())
    }

    pub(crate) fn finalizer(&self) -> String {
        format!("prereq/{}", self.name)
    }
}
