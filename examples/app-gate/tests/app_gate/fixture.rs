//! A team's namespace and a chart namespace, with the operator and its webhook. Tests play the chart operator.

use std::net::{SocketAddr, TcpListener};

use example_support::{Example, Rig};
use prereq::admission::Webhook;
use prereq_testkit::{Kind, Result, WebhookSite};
use serde_json::{Value, json};

use crate::objects::{APP, CHART, app, catalog};

pub const NOT_FOUND: &str = "resource-not-found";
pub const WAITING: &str = "waiting-for-dependency";

pub const APP_GATE: Example = Example {
    operator: || app_gate::operator("giantswarm"),
    crds: app_gate::crds,
    upstream: &["giantswarm"],
};

pub struct Fixture {
    rig: Rig,
    /// The chart namespace, which no other test shares.
    pub charts: String,
    site: WebhookSite,
}

impl Fixture {
    /// The Catalog `stable`, with the operator not started and no webhook.
    pub async fn idle() -> Result<Self> {
        let mut rig = Rig::new(APP_GATE).await?;
        let charts = rig.add_namespace().await?;
        let operator = app_gate::operator(&charts).namespaces([&rig.namespace, &charts]);
        rig.configure(|_| operator).await?;
        rig.apply(catalog("stable", "stable", &json!({}))).await?;
        Ok(Self { rig, charts, site: WebhookSite::new()? })
    }

    pub async fn running() -> Result<Self> {
        Self::with([]).await
    }

    /// A running operator that has seen these objects.
    pub async fn with(objects: impl IntoIterator<Item = Value>) -> Result<Self> {
        let team = Self::idle().await?;
        team.apply(objects.into_iter().collect::<Vec<_>>()).await?;
        team.serve(&[]).await
    }

    /// It also works in `default` and `giantswarm`. Tests share those, so what they put there is named after
    /// their own namespace.
    pub async fn with_fallback_namespaces() -> Result<Self> {
        let mut team = Self::idle().await?;
        team.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "giantswarm"}}))
            .await?;
        let all = [&team.namespace, &team.charts, "default", "giantswarm"].map(str::to_owned);
        team.configure(|operator| operator.namespaces(all)).await?;
        team.serve(&[]).await
    }

    /// The webhook is registered at a port that is ours, and that hangs up on every caller.
    pub async fn with_webhook_down() -> Result<Self> {
        let (mut team, listener) = (Self::idle().await?, TcpListener::bind("127.0.0.1:0").unwrap());
        team.register(listener.local_addr().unwrap(), &[]).await?;
        std::thread::spawn(move || listener.incoming().for_each(drop));
        team.start();
        Ok(team)
    }

    /// Starts the operator with its webhook, which is asked about the team's Apps and those in `others`.
    pub async fn serve(mut self, others: &[&str]) -> Result<Self> {
        let (listener, site) = (TcpListener::bind("127.0.0.1:0").unwrap(), &self.site);
        self.register(listener.local_addr().unwrap(), others).await?;
        let webhook = Webhook::new(listener, &site.certificate_file(), &site.key_file(), &site.token_file());
        self.configure(|operator| operator.webhook(webhook.unwrap())).await?;
        self.start();
        self.settle().await?;
        Ok(self)
    }

    async fn register(&self, address: SocketAddr, others: &[&str]) -> Result {
        let namespaces = [&[&*self.namespace], others].concat();
        self.site
            .register(&self.cluster, address, ("application.giantswarm.io", &["apps"]), &namespaces)
            .await
    }

    pub fn app(&self, name: &str, more: &Value) -> Value {
        app(name, &self.namespace, more)
    }

    /// A reference into the team's namespace.
    pub fn to(&self, name: &str) -> Value {
        json!({"name": name, "namespace": self.namespace})
    }

    /// A layer whose ConfigMap and Secret both have this name.
    pub fn both(&self, name: &str) -> Value {
        json!({"configMap": self.to(name), "secret": self.to(name)})
    }

    /// Applies an App, and returns the warnings that the client is sent.
    pub async fn submit(&self, app: Value) -> Result<Vec<String>> {
        self.cluster.apply_for_warnings(&self.namespace, app).await
    }

    /// Waits until the App's release is this, with `{ns}` and `{charts}` for the namespaces.
    pub async fn status(&self, name: &str, status: &str, reason: &str) -> Result<Value> {
        self.status_in(&self.namespace, name, status, reason).await
    }

    pub async fn status_in(&self, namespace: &str, name: &str, status: &str, reason: &str) -> Result<Value> {
        let reason = reason.replace("{ns}", &self.namespace).replace("{charts}", &self.charts);
        let is_so = |app: &Value| {
            let release = &app["status"]["release"];
            release["status"] == status && release["reason"] == reason
        };
        self.cluster.wait_for(APP, namespace, name, is_so).await
    }

    pub async fn pending(&self, name: &str) -> Result<Value> {
        self.status(name, "pending-install", &format!("Chart {{charts}}/{name} has no status yet")).await
    }

    /// Gives the App's Chart a status, and returns the App once that is copied up.
    pub async fn report(
        &self,
        name: &str,
        version: &str,
        status: &str,
        reason: Option<&str>,
    ) -> Result<Value> {
        let release = json!({"status": status, "lastDeployed": "2024-05-06T07:08:09Z"});
        let mut wanted = json!({"version": version, "appVersion": format!("v{version}"), "release": release});
        let mut of_chart = wanted.clone();
        of_chart["reason"] = reason.into();
        self.output(CHART, name, |_| true).await?;
        self.cluster.patch_status(CHART, &self.charts, name, of_chart).await?;
        if let Some(reason) = reason {
            wanted["release"]["reason"] = reason.into();
        }
        self.wait_for(APP, name, |app| app["status"] == wanted).await
    }

    pub async fn deploy(&self, name: &str, version: &str) -> Result<Value> {
        self.report(name, version, "deployed", None).await
    }

    pub async fn output(
        &self,
        kind: Kind<'_>,
        name: &str,
        test: impl FnMut(&Value) -> bool,
    ) -> Result<Value> {
        self.cluster.wait_for(kind, &self.charts, name, test).await
    }

    /// All that is in the chart namespace: ConfigMaps, then Secrets, then Charts.
    pub async fn outputs(&self) -> Result<Vec<Value>> {
        let mut outputs = Vec::new();
        for kind in [Kind::CONFIG_MAP, Kind::SECRET, CHART] {
            for mut output in self.cluster.list(kind, &self.charts).await? {
                (output["apiVersion"], output["kind"]) = (kind.api_version.into(), kind.kind.into());
                outputs.push(output);
            }
        }
        outputs.retain(|output| output["metadata"]["name"] != "kube-root-ca.crt");
        Ok(outputs)
    }

    /// Ends a case: the printed roles were enough, and a fresh operator finds nothing to write.
    pub async fn finish(mut self) -> Result {
        assert_eq!(self.restart().await?, [""; 0]);
        assert_eq!(self.forbidden(), [""; 0]);
        Ok(())
    }
}

example_support::deref_to_rig!(Fixture.rig);
