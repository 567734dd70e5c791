//! A namespace with the operator in it, another with Rancher's admin Secret, and the checks of every case.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use cluster_manifest::{Rancher, rancher::Client};
use example_support::{Example, Rig};
use prereq_testkit::{Kind, Manifests, Recorder, Result, condition};
use serde_json::{Value, json};

use crate::stub::{CANARY, PASSWORD, Step, Stub};

pub const EXAMPLE: Example = Example {
    operator: || cluster_manifest::operator(None),
    crds: cluster_manifest::crds,
    upstream: &["verrazzano"],
};
pub const VMC: Kind = Kind::new("clusters.verrazzano.io/v1alpha1", "VerrazzanoManagedCluster");
pub const NAME: &str = "edge1";
pub const AGENT: &str = "verrazzano-cluster-edge1-agent";
pub const REGISTRATION: &str = "verrazzano-cluster-edge1-registration";
pub const MANIFEST: &str = "verrazzano-cluster-edge1-manifest";
pub const CA_SECRET: &str = "ca-secret-edge1";
pub const KUBECONFIG: &str = "canary-kubeconfig";

pub const WITHOUT_PART: &str = "Ready, without the Rancher part";
pub const WAITING: &str = "waiting for status.rancherRegistration.clusterID";
pub const HAS_CA: &str = "CA is in Secret ca-secret-edge1";
/// The names of the documents in a whole bundle.
pub const WHOLE: [&str; 3] =
    ["verrazzano-cluster-agent", "verrazzano-cluster-registration", "cattle-credentials"];
/// The calls that a healthy operator repeats.
pub const POLLS: &[Step] = &[Step::Manifest, Step::State, Step::Ca];

pub fn vmc(name: &str) -> Value {
    json!({"apiVersion": VMC.api_version, "kind": VMC.kind, "metadata": {"name": name}, "spec": {"description": "ours"}})
}

/// One that mirrors a cluster which Rancher has.
pub fn mirror() -> Value {
    let mut vmc = vmc(NAME);
    vmc["metadata"]["labels"] = json!({"app.kubernetes.io/created-by": "verrazzano"});
    vmc
}

pub fn secret(name: &str, data: &[(&str, &str)]) -> Value {
    let data: Value = data.iter().map(|(key, value)| (*key, BASE64_STANDARD.encode(value))).collect();
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

pub fn agent(cluster: &str, kubeconfig: &str) -> Value {
    let data = [("admin-kubeconfig", kubeconfig), ("managed-cluster-name", cluster)];
    secret(&format!("verrazzano-cluster-{cluster}-agent"), &data)
}

pub fn inputs(cluster: &str) -> [Value; 2] {
    let name = format!("verrazzano-cluster-{cluster}-registration");
    [agent(cluster, KUBECONFIG), secret(&name, &[("managed-cluster-name", cluster)])]
}

pub fn value(secret: &Value, key: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok()
}

/// In the clear, or at any offset of base64.
pub fn holds_canary(text: &str) -> bool {
    [CANARY, "Y2FuYXJ5", "NhbmFye", "jYW5hcn"].iter().any(|spelling| text.contains(spelling))
}

/// The documents in a bundle's Secret, read as kubectl would.
pub fn documents(manifest: &Value) -> Vec<Value> {
    value(manifest, "yaml").expect("it has the key").objects().expect("it is YAML")
}

pub fn names(manifest: &Value) -> Vec<String> {
    documents(manifest)
        .iter()
        .map(|document| document["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

pub struct Fixture {
    rig: Rig,
    pub rancher: Stub,
    pub admin_namespace: String,
    timeout: Option<Duration>,
    manifests: Recorder,
    vmcs: Recorder,
}

impl Fixture {
    /// Only the admin's Secret exists. The operator is not started, and Rancher refuses connections.
    pub async fn idle() -> Result<Self> {
        let rig = Rig::new(EXAMPLE).await?;
        let mut fixture = Self {
            rancher: Stub::unreachable().expect("loopback has a port"),
            admin_namespace: rig.cluster.namespace().await?,
            manifests: rig.cluster.record(Kind::SECRET, &rig.namespace, MANIFEST).await?,
            vmcs: rig.cluster.record(VMC, &rig.namespace, NAME).await?,
            timeout: None,
            rig,
        };
        fixture.set_password(PASSWORD).await?;
        fixture.use_rancher(Some(Duration::from_hours(1))).await?;
        Ok(fixture)
    }

    /// The operator and a healthy Rancher run, and nothing else exists.
    pub async fn empty() -> Result<Self> {
        let mut fixture = Self::idle().await?;
        fixture.rancher.listen(None);
        fixture.start();
        Ok(fixture)
    }

    /// The same, with both input Secrets.
    pub async fn with_inputs() -> Result<Self> {
        let fixture = Self::empty().await?;
        fixture.apply(inputs(NAME)).await?;
        Ok(fixture)
    }

    /// The same, with a VMC whose every step is done.
    pub async fn complete() -> Result<Self> {
        let fixture = Self::with_inputs().await?;
        fixture.apply(vmc(NAME)).await?;
        fixture.all_done().await?;
        Ok(fixture)
    }

    /// From the next start, with this timeout. `None` turns Rancher off.
    pub async fn use_rancher(&mut self, timeout: Option<Duration>) -> Result {
        self.timeout = timeout;
        let client =
            Client::new(&format!("http://127.0.0.1:{}", self.rancher.port), None).expect("it is a URL");
        let refresh = Duration::from_millis(100);
        let rancher = timeout.map(|timeout| Rancher::new(client, &self.admin_namespace, refresh, timeout));
        let operator = cluster_manifest::operator(rancher).namespaces([&self.namespace]);
        self.configure(|_| operator).await
    }

    /// The next operator gets a client of its own, so that it inherits no login.
    pub async fn stop(&mut self) -> Result {
        self.rig.stop().await?;
        self.use_rancher(self.timeout).await
    }

    pub async fn set_password(&self, password: &str) -> Result {
        let admin = secret("rancher-admin-secret", &[("password", password)]);
        self.cluster.apply(&self.admin_namespace, admin).await.map(drop)
    }

    pub async fn all_done(&self) -> Result<Value> {
        self.ready("True", "Ready").await?;
        self.wait_for(VMC, NAME, |vmc| vmc["status"]["rancherRegistration"]["status"] != "Failed").await?;
        self.ca("True", HAS_CA).await
    }

    /// Waits until `Ready` is this, with `{ns}` for the namespace, and returns the VMC.
    pub async fn ready(&self, status: &str, message: &str) -> Result<Value> {
        self.condition(NAME, "Ready", status, message).await
    }

    pub async fn ca(&self, status: &str, message: &str) -> Result<Value> {
        self.condition(NAME, "ManagedCARetrieved", status, message).await
    }

    pub async fn condition(&self, name: &str, sort: &str, status: &str, message: &str) -> Result<Value> {
        let message = message.replace("{ns}", &self.namespace);
        let is_so = |found: &Value| found["status"] == status && found["message"] == *message;
        self.wait_for(VMC, name, |vmc| condition(vmc, sort).is_some_and(is_so)).await
    }

    pub async fn registration(&self, whole: Value) -> Result<Value> {
        self.wait_for(VMC, NAME, |vmc| vmc["status"]["rancherRegistration"] == whole).await
    }

    pub async fn completed(&self, id: &str) -> Result<Value> {
        self.registration(json!({"status": "Completed", "clusterID": id})).await
    }

    /// Waits until the registration has failed, with a message that starts with `step`.
    pub async fn failed(&self, id: Option<&str>, step: &str) -> Result<Value> {
        let is_so = |vmc: &Value| {
            let found = &vmc["status"]["rancherRegistration"];
            found["status"] == "Failed"
                && found["clusterID"].as_str() == id
                && found["message"].as_str().is_some_and(|message| message.starts_with(step))
        };
        self.wait_for(VMC, NAME, is_so).await
    }

    /// Waits until the bundle has just these documents, and this kubeconfig.
    pub async fn bundle(&self, expected: &[&str], kubeconfig: &str) -> Result<Value> {
        let is_so = |manifest: &Value| {
            names(manifest) == expected
                && value(&documents(manifest)[0], "admin-kubeconfig").as_deref() == Some(kubeconfig)
        };
        self.wait_for(Kind::SECRET, MANIFEST, is_so).await
    }

    pub async fn stored(&self, secret: &str) -> Result<Option<Value>> {
        self.cluster.get(Kind::SECRET, &self.namespace, secret).await
    }

    /// Waits until the operator has had answers to each of `steps`, and has dealt with them.
    pub async fn polls(&self, steps: &[Step]) -> Result {
        for step in steps {
            // A call is repeated only after its answer is delivered, and two calls can share a step.
            self.rancher.wait_for(3, *step).await;
        }
        self.settle().await.map(drop)
    }

    /// What a fresh operator writes, up to and with its answers to `steps`.
    pub async fn writes_on_restart(&mut self, steps: &[Step]) -> Result<Vec<String>> {
        self.polls(steps).await?;
        self.stop().await?;
        let before = self.writes().len();
        self.start();
        self.polls(steps).await?;
        Ok(self.writes().split_off(before))
    }

    /// No revision of the bundle lost the Rancher part, none of the VMC lost its ID or showed a secret, and the
    /// rights were enough.
    pub async fn check_history(&self) -> Result {
        for pair in self.manifests.revisions().await?.windows(2).filter(|pair| !pair[0].deleted) {
            assert!(names(&pair[1].object).len() >= names(&pair[0].object).len(), "{pair:?}");
        }
        let vmcs = self.vmcs.revisions().await?;
        let has_id = |vmc: &Value| vmc["status"]["rancherRegistration"]["clusterID"].is_string();
        assert!(vmcs.iter().map(|revision| has_id(&revision.object)).is_sorted(), "{vmcs:#?}");
        assert!(!holds_canary(&format!("{vmcs:?}")), "{vmcs:#?}");
        let events = self.cluster.list(Kind::new("events.k8s.io/v1", "Event"), &self.namespace).await?;
        assert!(!holds_canary(&format!("{events:?}")), "{events:#?}");
        assert_eq!(self.forbidden(), [""; 0]);
        Ok(())
    }

    /// Ends a case: the history was sound, and a fresh operator that repeats `steps` finds nothing to write.
    pub async fn finish(mut self, steps: &[Step]) -> Result {
        assert_eq!(self.writes_on_restart(steps).await?, [""; 0]);
        self.check_history().await
    }
}

example_support::deref_to_rig!(Fixture.rig);
