//! A namespace, a proxy that records and disturbs, and runs of the binary that can be watched.

use std::{
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use prereq_core::manifest::{self, Source};
use prereq_testkit::{Cluster, ControlPlane, FaultProxy, Kind, Match, Result, Rule, Scope, Verb};
use serde_json::{Value, json};

use crate::support::{Outcome, prereq};

pub const JOB: Kind = Kind::new("batch/v1", "Job");
/// A run that ought to end by itself is given this long.
const PATIENCE: Duration = Duration::from_secs(100);

pub struct Rig {
    pub cluster: Cluster,
    pub ns: String,
    pub proxy: FaultProxy,
}

impl Rig {
    pub async fn admin() -> Result<Self> {
        Self::on(ControlPlane::shared()).await
    }

    pub async fn on(plane: &ControlPlane) -> Result<Self> {
        let cluster = plane.cluster();
        Ok(Self { ns: cluster.namespace().await?, proxy: FaultProxy::start(&plane.config())?, cluster })
    }

    /// One that may use these verbs in its namespace, and nothing outside it.
    pub async fn limited(verbs: &[&str]) -> Result<Self> {
        let rig = Self::admin().await?;
        let identity =
            rig.cluster.identity(Scope::Namespace(&rig.ns), &[Rule::new("*", &["*"], verbs)]).await?;
        Ok(Self { proxy: FaultProxy::start(&identity.config())?, ..rig })
    }

    pub async fn tenant() -> Result<Self> {
        Self::limited(&["get", "list", "watch", "create", "patch"]).await
    }

    pub async fn both() -> Result<[Self; 2]> {
        Ok([Self::admin().await?, Self::tenant().await?])
    }

    /// `$NS` stands for the namespace.
    pub fn fill(&self, text: &str) -> String {
        text.replace("$NS", &self.ns)
    }

    /// Starts a command line, with `yaml` as its `-f` unless that is empty.
    pub fn start(&self, line: &str, yaml: &str) -> Running {
        Running::start(self.proxy.kubeconfig(), &self.fill(&format!("{line} -n $NS")), &self.fill(yaml))
    }

    pub fn run(&self, line: &str, yaml: &str) -> Outcome {
        self.start(line, yaml).end()
    }

    /// Writes as the administrator.
    pub async fn put(&self, yaml: &str) -> Result {
        self.cluster.apply(&self.ns, self.fill(yaml)).await.map(drop)
    }

    pub async fn get(&self, kind: Kind<'_>, name: &str) -> Result<Value> {
        Ok(self.cluster.get(kind, &self.ns, name).await?.unwrap_or_default())
    }

    /// Each `resource/name` that was applied with success, in order.
    pub fn applied(&self) -> Vec<String> {
        let requests = self.proxy.requests(&Match::any().verb(Verb::Apply)).into_iter();
        requests
            .filter(|it| matches!(it.code, Some(200 | 201)))
            .map(|it| format!("{}/{}", it.resource, it.name))
            .collect()
    }

    #[track_caller]
    pub fn wrote_in_order(&self, wanted: &[&str]) {
        let wanted: Vec<String> = wanted.iter().map(|one| self.fill(one)).collect();
        assert_eq!(self.applied().into_iter().filter(|one| wanted.contains(one)).collect::<Vec<_>>(), wanted);
    }

    #[track_caller]
    pub fn wrote_nothing(&self) {
        assert_eq!(self.proxy.writes(), []);
    }

    /// Plays the controller of a Deployment of one replica.
    pub async fn make_available(&self, name: &str) -> Result {
        let stored = self.cluster.wait_until_exists(Kind::DEPLOYMENT, &self.ns, name).await?;
        self.cluster.patch_status(Kind::DEPLOYMENT, &self.ns, name, available(&stored)).await.map(drop)
    }

    /// Plays the controller of a Job.
    pub async fn fail_job(&self, name: &str) -> Result {
        let condition = |sort| json!({"type": sort, "status": "True", "reason": "BackoffLimitExceeded", "message": "too many tries"});
        let status = json!({"startTime": "2020-01-01T00:00:00Z", "conditions": [condition("FailureTarget"), condition("Failed")]});
        self.cluster.patch_status(JOB, &self.ns, name, status).await.map(drop)
    }
}

pub fn available(deployment: &Value) -> Value {
    let generation = &deployment["metadata"]["generation"];
    json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1})
}

/// A run of the binary. It is killed when this is dropped.
pub struct Running {
    child: Child,
    lines: mpsc::Receiver<(bool, String)>,
    outcome: Outcome,
}

impl Running {
    pub fn start(kubeconfig: &Path, line: &str, yaml: &str) -> Self {
        let mut command = prereq();
        command.args(line.split(' ')).env("KUBECONFIG", kubeconfig).args((!yaml.is_empty()).then_some("-f-"));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let streams: [(bool, Box<dyn Read + Send>); 2] =
            [(true, Box::new(child.stdout.take().unwrap())), (false, Box::new(child.stderr.take().unwrap()))];
        for (is_stdout, stream) in streams {
            let sender = sender.clone();
            thread::spawn(move || {
                BufReader::new(stream).lines().try_for_each(|line| sender.send((is_stdout, line.unwrap())))
            });
        }
        // A run that ends early need not read its input.
        drop(child.stdin.take().unwrap().write_all(yaml.as_bytes()));
        Self { child, lines, outcome: Outcome { code: -1, stdout: String::new(), stderr: String::new() } }
    }

    #[track_caller]
    fn read_line(&mut self) -> bool {
        match self.lines.recv_timeout(PATIENCE) {
            Ok((is_stdout, line)) => {
                *if is_stdout { &mut self.outcome.stdout } else { &mut self.outcome.stderr } +=
                    &(line + "\n");
                true
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => false,
            Err(mpsc::RecvTimeoutError::Timeout) => {
                panic!("stuck after\n{}{}", self.outcome.stdout, self.outcome.stderr)
            }
        }
    }

    /// Waits until it has said `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> &mut Self {
        while !(self.outcome.stdout.contains(text) || self.outcome.stderr.contains(text)) && self.read_line()
        {
        }
        self.outcome.says(text);
        self
    }

    pub fn interrupt(&self) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -INT {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    #[track_caller]
    pub fn end(mut self) -> Outcome {
        while self.read_line() {}
        let code = self.child.wait().unwrap().code().unwrap();
        Outcome {
            code,
            stdout: std::mem::take(&mut self.outcome.stdout),
            stderr: std::mem::take(&mut self.outcome.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

/// One document. `name` may be followed by more metadata.
pub fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}, {rest}}}\n")
}

pub fn config_map(name: &str) -> String {
    object("v1", "ConfigMap", name, "data: {a: b}")
}

pub fn service(name: &str, port: u16) -> String {
    object("v1", "Service", name, &format!("spec: {{selector: {{app: {name}}}, ports: [{{port: {port}}}]}}"))
}

/// `pod` is more of its pod spec.
pub fn deployment(name: &str, pod: &str) -> String {
    let labels = format!("{{app: {}}}", name.split(',').next().unwrap());
    let template =
        format!("{{metadata: {{labels: {labels}}}, spec: {{containers: [{{name: c, image: i}}], {pod}}}}}");
    object(
        "apps/v1",
        "Deployment",
        name,
        &format!("spec: {{selector: {{matchLabels: {labels}}}, template: {template}}}"),
    )
}

pub fn job(name: &str) -> String {
    object(
        "batch/v1",
        "Job",
        name,
        "spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}",
    )
}

/// A name, with the annotation that makes its object wait for `targets`.
pub fn after(name: &str, targets: &str) -> String {
    format!("{name}, annotations: {{config.kubernetes.io/depends-on: '{targets}'}}")
}

/// The CRD of `kind` in `group`, with these properties.
pub fn crd(group: &str, kind: &str, properties: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase()).replace("xys", "xies");
    let schema = format!("{{openAPIV3Schema: {{type: object, properties: {{{properties}}}}}}}");
    let version = format!(
        "{{name: v1, served: true, storage: true, subresources: {{status: {{}}}}, schema: {schema}}}"
    );
    let spec = format!(
        "spec: {{group: {group}, scope: Namespaced, names: {{kind: {kind}, plural: {plural}}}, versions: [{version}]}}"
    );
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), &spec)
}

pub const ANY_SPEC: &str = "spec: {type: object, x-kubernetes-preserve-unknown-fields: true}";
pub const CONDITIONS: &str = "status: {type: object, properties: {conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}";

pub fn values(yaml: &str) -> Vec<Value> {
    let manifests = manifest::load(&Source::from_text("test", yaml).unwrap()).into_manifests().unwrap();
    manifests.iter().map(manifest::Manifest::value).collect()
}

pub fn documents(values: &[Value]) -> String {
    values
        .iter()
        .flat_map(|value| ["---\n".to_owned(), value.to_string(), "\n".to_owned()])
        .collect::<String>()
        .replacen("---", "# YAML\n---", 1)
}
