//! An operator inside a test, with a namespace of its own.

use std::time::Duration;

use prereq::{Operator, Running, Stats};
use prereq_testkit::{
    Cluster, ControlPlane, Error, FaultProxy, Identity, Kind, Manifests, Match, Request, Result, Scope, Verb,
};
use serde_json::{Value, json};

use crate::{Example, roles::Roles};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(1);

/// One test's operator, namespace, identity and proxy.
pub struct Rig {
    /// The administrator, whose requests do not pass the proxy.
    pub cluster: Cluster,
    /// The namespace that the shorthands use.
    pub namespace: String,
    /// Who the operator is.
    pub identity: Identity,
    /// What the operator talks through.
    pub proxy: FaultProxy,
    example: Example,
    operator: Operator,
    roles: Roles,
    running: Option<Running>,
    /// Last, so that it outlives what talks to it.
    private_plane: Option<Box<ControlPlane>>,
}

/// What an operator did about a change.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reaction {
    /// How often a reconciler ran.
    pub runs: u64,
    /// As [`Rig::writes`] gives them.
    pub writes: Vec<String>,
}

impl Rig {
    /// A namespace on the shared control plane, with the CRDs installed. The operator works in that namespace
    /// only, and is not started.
    pub async fn new(example: Example) -> Result<Self> {
        example.install_shared_crds(&ControlPlane::shared().cluster()).await?;
        Self::on(example, None).await
    }

    /// The same on a control plane of its own, which has no CRDs until [`install_crds`](Self::install_crds).
    /// It is also the place for an operator that works in all namespaces.
    pub async fn private(example: Example) -> Result<Self> {
        Self::on(example, Some(Box::new(ControlPlane::start()?))).await
    }

    async fn on(example: Example, private_plane: Option<Box<ControlPlane>>) -> Result<Self> {
        let plane = private_plane.as_deref().unwrap_or_else(|| ControlPlane::shared());
        let (cluster, namespace) = (plane.cluster(), new_namespace(plane).await?);
        let identity = cluster.identity(Scope::Namespace(&namespace), &[Value::Null; 0]).await?;
        let proxy = FaultProxy::start(&identity.config())?;
        let operator = (example.operator)().namespaces([&namespace]);
        let (roles, running) = (Roles::default(), None);
        let mut rig =
            Self { cluster, namespace, identity, proxy, example, operator, roles, running, private_plane };
        rig.configure(|operator| operator).await?;
        Ok(rig)
    }

    /// The control plane that it is on.
    pub fn plane(&self) -> &ControlPlane {
        self.private_plane.as_deref().unwrap_or_else(|| ControlPlane::shared())
    }

    /// Installs those of the example's CRDs whose name, like `issuers.cert-manager.io`, passes `is_wanted`.
    pub async fn install_crds(&self, is_wanted: impl Fn(&str) -> bool) -> Result {
        let mut crds = self.example.definitions()?;
        crds.retain(|crd| crd["metadata"]["name"].as_str().is_some_and(&is_wanted));
        self.cluster.install_crds(crds).await
    }

    /// Changes or replaces the operator that the next [`start`](Self::start) runs, and gives the identity just
    /// the roles which that one asks for. Give a replacement its [`namespaces`](Operator::namespaces).
    pub async fn configure(&mut self, change: impl FnOnce(Operator) -> Operator) -> Result {
        self.operator = change(self.operator.clone());
        self.grant(self.operator.rbac("default", "operator")).await
    }

    /// Makes one more namespace for the operator to work in from its next start, and returns its name.
    pub async fn add_namespace(&mut self) -> Result<String> {
        let added = new_namespace(self.plane()).await?;
        let all: Vec<String> = self.roles.namespaces().chain([added.clone()]).collect();
        self.configure(|operator| operator.namespaces(all)).await?;
        Ok(added)
    }

    /// Gives the identity just the roles among `manifests`, such as what a binary's `rbac` has printed.
    pub async fn grant(&mut self, manifests: impl Manifests) -> Result {
        self.roles.replace(&mut self.identity, &manifests.objects()?).await
    }

    /// Starts an operator that remembers nothing. One that is running ends as in a crash.
    pub fn start(&mut self) {
        self.running = Some(self.operator.clone().start(self.proxy.client()));
    }

    /// Lets the operator finish what it is doing, and stops it.
    pub async fn stop(&mut self) -> Result {
        self.settle().await?;
        self.running.take().expect("it has just settled").shutdown().await;
        Ok(())
    }

    /// Replaces the operator with a fresh one, and returns what that writes until it has settled.
    pub async fn restart(&mut self) -> Result<Vec<String>> {
        self.stop().await?;
        let before = self.writes().len();
        self.start();
        self.settle().await?;
        Ok(self.writes().split_off(before))
    }

    /// Waits until the operator has dealt with all that it has heard of. A change may still be on its way to
    /// it: wait for that change's effect first, or use [`reaction_to`](Self::reaction_to).
    pub async fn settle(&self) -> Result<Stats> {
        self.wait_for_stats("the operator to settle", |stats| stats.is_settled).await
    }

    /// Waits until the operator's counts pass `test`.
    pub async fn wait_for_stats(&self, goal: &str, test: impl FnMut(&Stats) -> bool) -> Result<Stats> {
        let running = self.running.as_ref().expect("the operator has been started");
        tokio::time::timeout(PATIENCE, running.wait_for(test)).await.map_err(|_| Error::Timeout {
            waiting_for: goal.to_owned(),
            after: PATIENCE,
            last_seen: format!("{:?}", running.stats()),
        })
    }

    /// Makes a change to Secrets, ConfigMaps or a custom kind whose spec may be empty, and returns all that the
    /// operator did about it, which may be nothing.
    /// The operator must be watching `kind`, and must not create or delete objects in answer.
    ///
    /// A watch keeps its order. So once a sentinel that was created after the change is in the operator's
    /// cache, the change has been seen.
    pub async fn reaction_to<T>(
        &self,
        kind: Kind<'_>,
        change: impl Future<Output = Result<T>>,
    ) -> Result<Reaction> {
        let count = async || Ok::<_, Error>(self.cluster.list(kind, &self.namespace).await?.len());
        let (before, writes, objects) = (self.settle().await?, self.writes().len(), count().await?);
        change.await?;
        let added = loop {
            let name = format!("sentinel-{}", self.cluster.list(kind, &self.namespace).await?.len());
            let mut sentinel =
                json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}});
            if kind.api_version != "v1" {
                sentinel["spec"] = json!({});
            }
            self.apply(sentinel).await?;
            if let added @ 1.. = count().await?.saturating_sub(objects) {
                break added;
            }
        };
        let has_seen = |now: &Stats| now.is_settled && now.cached_objects == before.cached_objects + added;
        let after = self.wait_for_stats("the operator to see a sentinel", has_seen).await?;
        Ok(Reaction { runs: after.runs - before.runs, writes: self.writes().split_off(writes) })
    }

    /// The operator's writes so far but for Events, each like `apply configmaps/web` or
    /// `apply links/east/status`.
    pub fn writes(&self) -> Vec<String> {
        let describe = |Request { verb, resource, name, subresource, .. }| {
            format!("{verb} {resource}/{name}/{subresource}").trim_end_matches('/').to_owned()
        };
        self.proxy.writes().into_iter().filter(|write| write.resource != "events").map(describe).collect()
    }

    /// The name of the Secret in each of the operator's GETs so far.
    pub fn secret_fetches(&self) -> Vec<String> {
        let fetches = self.proxy.requests(&Match::resource("secrets").verb(Verb::Get));
        fetches.into_iter().map(|fetch| fetch.name).collect()
    }

    /// The requests for which the operator lacked the right. Watching CRDs is optional, and not counted.
    pub fn forbidden(&self) -> Vec<String> {
        let mut requests = self.proxy.requests(&Match::any());
        requests
            .retain(|request| request.code == Some(403) && request.resource != "customresourcedefinitions");
        requests.iter().map(Request::to_string).collect()
    }

    /// [`Cluster::apply`] in the rig's namespace.
    pub async fn apply(&self, manifests: impl Manifests) -> Result<Vec<Value>> {
        self.cluster.apply(&self.namespace, manifests).await
    }

    /// [`Cluster::patch`] in the rig's namespace.
    pub async fn patch(&self, kind: Kind<'_>, name: &str, patch: Value) -> Result<Value> {
        self.cluster.patch(kind, &self.namespace, name, patch).await
    }

    /// [`Cluster::patch_status`] in the rig's namespace.
    pub async fn patch_status(&self, kind: Kind<'_>, name: &str, status: Value) -> Result<Value> {
        self.cluster.patch_status(kind, &self.namespace, name, status).await
    }

    /// Deletes an object in the rig's namespace, which must exist.
    pub async fn delete(&self, kind: Kind<'_>, name: &str) -> Result {
        let existed = self.cluster.delete(kind, &self.namespace, name).await?;
        existed.then_some(()).ok_or_else(|| Error::Invalid(format!("there is no {kind} {name} to delete")))
    }

    /// [`Cluster::wait_for`] in the rig's namespace.
    pub async fn wait_for(
        &self,
        kind: Kind<'_>,
        name: &str,
        test: impl FnMut(&Value) -> bool,
    ) -> Result<Value> {
        self.cluster.wait_for(kind, &self.namespace, name, test).await
    }
}

async fn new_namespace(plane: &ControlPlane) -> Result<String> {
    let cluster = plane.cluster();
    let namespace = cluster.namespace().await?;
    if plane.has_controller_manager() {
        // It would otherwise enter the operator's cache at any time, and pass for a sentinel.
        cluster.wait_until_exists(Kind::CONFIG_MAP, &namespace, "kube-root-ca.crt").await?;
    }
    Ok(namespace)
}
