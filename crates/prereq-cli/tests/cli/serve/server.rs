//! A running `prereq serve`, with exactly the rights and the webhook rules that it prints.

use std::{
    fmt::Debug,
    fs::{self, File},
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    path::Path,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use prereq_testkit::{Cluster, ControlPlane, Identity, Manifests, Result, Scope, WebhookSite};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{Outcome, prereq, run};

/// Looks until it sees `wanted`. A webhook's cache and a gauge have no watch to wait on.
#[track_caller]
pub fn eventually<T: PartialEq<W> + Debug, W: Debug>(mut look: impl FnMut() -> T, wanted: &W) {
    let deadline = Instant::now() + Duration::from_mins(2);
    loop {
        let seen = look();
        if seen == *wanted {
            return;
        }
        assert!(Instant::now() < deadline, "wanted {wanted:#?}\nlast saw {seen:#?}");
        thread::sleep(Duration::from_millis(100));
    }
}

pub fn access(flags: &[&str]) -> Value {
    run(&[&["serve", "--print-access"], flags].concat(), "").exits(0).json()
}

pub async fn account(cluster: &Cluster, flags: &[&str]) -> Result<Identity> {
    cluster.identity(Scope::Cluster, access(flags)["clusterRole"].as_array().unwrap()).await
}

pub struct Server {
    child: Child,
    log: NamedTempFile,
}

impl Server {
    /// Returns when it is ready.
    pub fn start(kubeconfig: &Path, flags: &[&str]) -> Self {
        let server = Self::spawn(kubeconfig, flags);
        eventually(|| server.get("/readyz"), &"ok\n");
        server
    }

    pub fn spawn(kubeconfig: &Path, flags: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let child = prereq()
            .args(["serve", "--metrics-listen=127.0.0.1:0", "--log-format=json", "--log=info,prereq=debug"])
            .args(flags)
            .env("KUBECONFIG", kubeconfig)
            .stderr(File::create(log.path()).unwrap())
            .spawn()
            .unwrap();
        Self { child, log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn address(&self, purpose: &str) -> SocketAddr {
        let find = || {
            let log = self.log();
            assert!(!log.starts_with("error"), "{log}");
            let line = log.lines().find(|line| line.contains(purpose))?;
            serde_json::from_str::<Value>(line).ok()?["address"].as_str()?.parse().ok()
        };
        eventually(|| find().is_some(), &true);
        find().unwrap()
    }

    pub fn get(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(self.address("probes and metrics")).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    /// The samples that begin with `prefix`, sorted.
    pub fn samples(&self, prefix: &str) -> Vec<String> {
        let mut samples: Vec<String> =
            self.get("/metrics").lines().filter(|line| line.starts_with(prefix)).map(Into::into).collect();
        samples.sort();
        samples
    }

    /// The sum of those samples.
    pub fn total(&self, prefix: &str) -> u64 {
        self.samples(prefix).iter().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    pub fn kill(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log();
            log.lines()
                .filter(|line| !line.contains("DEBUG"))
                .rev()
                .take(10)
                .for_each(|line| eprintln!("{line}"));
        }
    }
}

/// The flags for a webhook on loopback with these files.
pub fn webhook_flags([certificate, key, token]: [&Path; 3]) -> [String; 4] {
    let flag = |name, path: &Path| format!("--{name}={}", path.display());
    [
        "--listen=127.0.0.1:0".into(),
        flag("tls-cert", certificate),
        flag("tls-key", key),
        flag("token-file", token),
    ]
}

/// The real kubectl, in one namespace.
pub struct Kubectl<'a> {
    pub plane: &'a ControlPlane,
    pub kubeconfig: &'a Path,
    pub namespace: &'a str,
}

impl Kubectl<'_> {
    pub fn run(&self, arguments: &[&str], input: &str) -> Outcome {
        let mut command: Command = self.plane.kubectl().unwrap();
        command.arg("--kubeconfig").arg(self.kubeconfig).args(["-n", self.namespace]).args(arguments);
        Outcome::of(&mut command, input)
    }

    /// What a command that succeeds warns of, with `ns` for the namespace.
    #[track_caller]
    pub fn warnings(&self, arguments: &[&str], input: &str) -> Vec<String> {
        let outcome = self.run(arguments, input);
        let warnings = outcome.exits(0).stderr.lines().filter_map(|line| line.strip_prefix("Warning: "));
        warnings.map(|warning| warning.replace(self.namespace, "ns")).collect()
    }

    /// What applying `object` would warn of.
    #[track_caller]
    pub fn trying(&self, object: &Value) -> Vec<String> {
        let arguments =
            ["apply", "--server-side", "--force-conflicts", "--validate=false", "--dry-run=server", "-f-"];
        self.warnings(&arguments, &object.to_string())
    }

    /// What deleting `name` would warn of.
    #[track_caller]
    pub fn deleting(&self, name: &str) -> Vec<String> {
        self.warnings(&["delete", "--dry-run=server", name], "")
    }
}

/// A server that publishes nothing, and is asked about the writes in a new namespace and in a second one.
pub struct Hooked<'a> {
    pub plane: &'a ControlPlane,
    pub cluster: Cluster,
    pub ns: String,
    pub other: String,
    pub server: Server,
    pub site: WebhookSite,
    pub account: Identity,
    /// The API server's entry for it.
    pub webhook: Value,
}

impl<'a> Hooked<'a> {
    pub async fn on(plane: &'a ControlPlane, flags: &[&str]) -> Result<Self> {
        let (cluster, site) = (plane.cluster(), WebhookSite::new()?);
        let (ns, other) = (cluster.namespace().await?, cluster.namespace().await?);
        let flags = [flags, &["--no-events"]].concat();
        let account = account(&cluster, &flags).await?;
        let listen = webhook_flags([&site.certificate_file(), &site.key_file(), &site.token_file()]);
        let server = Server::start(
            account.kubeconfig(),
            &[&flags[..], &listen.each_ref().map(String::as_str)].concat(),
        );

        // Other tests share the cluster scope.
        let mut rules = access(&flags)["webhook"].take();
        rules.as_array_mut().unwrap().iter_mut().for_each(|rule| rule["scope"] = "Namespaced".into());
        let ours = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [ns, other]});
        let webhook = json!({
            "name": "serve.prereq.invalid", "rules": rules, "namespaceSelector": {"matchExpressions": [ours]},
            "clientConfig": site.client_config(server.address("admission reviews")),
            "failurePolicy": "Ignore", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        });
        cluster.register_webhook(&ns, webhook.clone()).await?;
        Ok(Self { plane, cluster, ns, other, server, site, account, webhook })
    }

    pub async fn apply(&self, manifests: impl Manifests) -> Result<Vec<Value>> {
        self.cluster.apply(&self.ns, manifests).await
    }

    pub fn admin(&self) -> Kubectl<'_> {
        Kubectl { plane: self.plane, kubeconfig: self.plane.kubeconfig(), namespace: &self.ns }
    }

    pub fn user<'u>(&'u self, user: &'u Identity) -> Kubectl<'u> {
        Kubectl { kubeconfig: user.kubeconfig(), ..self.admin() }
    }
}
