//! An operator in a namespace of its own, with exactly its own rules, behind a fault proxy.

use std::time::Duration;

use kube::CustomResourceExt;
use prereq::{Operator, Running, Stats};
use prereq_testkit::{
    Cluster, ControlPlane, FaultProxy, Identity, Kind, Manifests, Result, Scope, condition,
};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::widget::{WIDGET, Widget, widget};

pub struct Rig {
    pub cluster: Cluster,
    pub ns: String,
    pub identity: Identity,
    pub proxy: FaultProxy,
    pub operator: Operator,
    pub running: Option<Running>,
}

/// The shared cluster, with the Widget CRD, and a new namespace in it.
pub async fn namespace() -> Result<(Cluster, String)> {
    static INSTALLED: OnceCell<()> = OnceCell::const_new();
    let cluster = ControlPlane::shared().cluster();
    INSTALLED.get_or_try_init(|| cluster.install_crds([Widget::crd()])).await?;
    let ns = cluster.namespace().await?;
    Ok((cluster, ns))
}

/// Gives up on what a test waits for, so that it fails and does not hang.
pub async fn eventually<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_mins(1), future).await.expect("it should have happened by now")
}

impl Rig {
    pub async fn idle(operator: Operator) -> Result<Self> {
        let (cluster, ns) = namespace().await?;
        let operator = operator.namespaces([&ns]);
        let identity = cluster.identity(Scope::Cluster, &operator.rules()).await?;
        let proxy = FaultProxy::start(&identity.config())?;
        Ok(Self { cluster, ns, identity, proxy, operator, running: None })
    }

    pub async fn running(operator: Operator) -> Result<Self> {
        let mut rig = Self::idle(operator).await?;
        rig.start();
        rig.settle().await;
        Ok(rig)
    }

    /// One that is running ends as in a crash.
    pub fn start(&mut self) {
        self.running = Some(self.operator.clone().start(self.proxy.client()));
    }

    pub async fn stats(&self, test: impl FnMut(&Stats) -> bool) -> Stats {
        eventually(self.running.as_ref().unwrap().wait_for(test)).await
    }

    pub async fn settle(&self) -> Stats {
        self.stats(|stats| stats.is_settled).await
    }

    /// Returns what a fresh operator writes.
    pub async fn restart(&mut self) -> Vec<String> {
        self.settle().await;
        self.running.take().unwrap().shutdown().await;
        self.proxy.clear_requests();
        self.start();
        self.settle().await;
        self.writes()
    }

    /// All but Events, each like `apply configmaps/web`.
    pub fn writes(&self) -> Vec<String> {
        let writes = self.proxy.writes().into_iter().filter(|write| write.resource != "events");
        let lines = writes
            .map(|write| format!("{} {}/{}/{}", write.verb, write.resource, write.name, write.subresource));
        lines.map(|line| line.trim_end_matches('/').to_owned()).collect()
    }

    pub async fn apply(&self, manifests: impl Manifests) -> Result {
        self.cluster.apply(&self.ns, manifests).await.map(drop)
    }

    pub async fn delete(&self, kind: Kind<'_>, name: &str) -> Result {
        assert!(self.cluster.delete(kind, &self.ns, name).await?, "there is no {name}");
        Ok(())
    }

    pub async fn get(&self, kind: Kind<'_>, name: &str) -> Result<Option<Value>> {
        self.cluster.get(kind, &self.ns, name).await
    }

    /// Waits until a Widget's current summary has this status and message, with `{ns}` for the namespace.
    pub async fn summary(&self, name: &str, status: &str, message: &str) -> Result<Value> {
        let message = message.replace("{ns}", &self.ns);
        let is_so = |widget: &Value| {
            condition(widget, "Ready").is_some_and(|ready| {
                ready["status"] == status
                    && ready["message"] == *message
                    && ready["observedGeneration"] == widget["metadata"]["generation"]
            })
        };
        self.cluster.wait_for(WIDGET, &self.ns, name, is_so).await
    }

    pub async fn ready(&self, name: &str) -> Result<Value> {
        self.summary(name, "True", "OK").await
    }

    /// Waits until a Widget's output holds `value`.
    pub async fn output(&self, name: &str, value: &str) -> Result<Value> {
        let name = format!("{name}-out");
        self.cluster
            .wait_for(Kind::CONFIG_MAP, &self.ns, &name, |output| output["data"]["value"] == value)
            .await
    }

    /// Waits until the operator has seen every change so far to Secrets and ConfigMaps. A watch keeps its
    /// order, so it has when a Widget that needs a new one of each is ready. Its writes name `sentinel`.
    pub async fn catch_up(&self) -> Result {
        let name = format!("sentinel-{}", fastrand::u32(..));
        let spec = json!({"secret": name, "config": name});
        self.apply([
            crate::widget::secret(&name, "x"),
            crate::widget::config(&name, ""),
            widget(&name, spec),
        ])
        .await?;
        self.ready(&name).await?;
        self.settle().await;
        Ok(())
    }

    /// The writes since the proxy was last cleared, once the operator has caught up.
    pub async fn final_writes(&self) -> Result<Vec<String>> {
        self.catch_up().await?;
        Ok(self.writes().into_iter().filter(|write| !write.contains("sentinel")).collect())
    }
}
