//! etcd, kube-apiserver and kube-controller-manager as child processes.

use crate::{
    Binaries, Cluster, Error, Result, connect, random,
    scratch::{Process, Scratch},
};
use kube::{Client, Config};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair},
};
use std::{
    fmt, fs, io,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

/// Generous, because several control planes may start at once on a machine that is also compiling.
const START_TIMEOUT: Duration = Duration::from_mins(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_INTERVAL: Duration = Duration::from_millis(50);
const PORT_ATTEMPTS: usize = 10;

/// etcd has no authentication, so it listens on Unix sockets in the private folder. It insists on names
/// of the form `host:port`. Being relative, they fit a socket address however long the folder's path is.
const ETCD_CLIENTS: &str = "unix://etcd-clients:0";
const ETCD_PEERS: &str = "unix://etcd-peers:0";
const DATA: &str = "etcd";
const SAVED_DATA: &str = "etcd-saved";
const CERTIFICATE: &str = "certs/apiserver.crt";
const CONTROLLERS: &str = "namespace,garbagecollector,serviceaccount,serviceaccount-token,\
                           root-ca-cert-publisher,clusterrole-aggregation";

/// A real Kubernetes control plane on loopback. There is no kubelet: Pods are stored but never run.
///
/// Its processes and files go when it is dropped or when this process ends, however it ends.
#[must_use = "the control plane stops when it is dropped"]
pub struct ControlPlane {
    // Dropped in this order: the folder waits for the processes.
    controller_manager: Option<Process>,
    api_server: Option<Process>,
    etcd: Option<Process>,
    folder: Scratch,
    binaries: Binaries,
    port: u16,
    config: Config,
    kubeconfig: PathBuf,
}

impl ControlPlane {
    /// The control plane that all tests of this process share. The first call blocks while it starts.
    ///
    /// # Panics
    /// If it cannot start, with the reason and what to do.
    #[track_caller]
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Result<ControlPlane>> = OnceLock::new();
        match SHARED.get_or_init(Self::start) {
            Ok(plane) => plane,
            Err(error) => panic!("{error}"),
        }
    }

    /// Starts a private control plane, and blocks until it is ready. It needs no async runtime.
    pub fn start() -> Result<Self> {
        Self::start_with(Binaries::find()?)
    }

    /// Starts a private control plane from the given programs.
    pub fn start_with(binaries: Binaries) -> Result<Self> {
        let folder = Scratch::new()?;
        let token = random::token();
        folder.write("tokens.csv", &format!("{token},admin,admin,system:masters\n"))?;
        write_service_account_keys(&folder)?;
        let mut plane = Self {
            controller_manager: None,
            api_server: None,
            etcd: Some(spawn_etcd(&folder, &binaries)?),
            folder,
            binaries,
            port: 0,
            config: connect::with_token(Config::new(http::Uri::default()), &token),
            kubeconfig: PathBuf::new(),
        };
        plane.start_api_server_on_a_free_port()?;
        plane.kubeconfig = connect::write_kubeconfig(&plane.folder, &plane.config, &token)?;
        plane.start_controller_manager()?;
        Ok(plane)
    }

    /// The administrator's configuration.
    pub fn config(&self) -> Config {
        self.config.clone()
    }

    /// A new administrator's client, tied to the current Tokio runtime. It never retries a request.
    pub fn client(&self) -> Client {
        self.cluster().client()
    }

    /// Test helpers acting as the administrator, tied to the current Tokio runtime.
    pub fn cluster(&self) -> Cluster {
        Cluster::connect(self.config()).expect("this configuration worked when the server started")
    }

    /// The administrator's kubeconfig, to pass to a child process as `KUBECONFIG`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Where kubectl is, if it came with the other programs.
    pub fn kubectl_path(&self) -> Option<&Path> {
        self.binaries.kubectl.as_deref()
    }

    /// kubectl as the administrator, kept away from the user's kubeconfig, preferences and cache.
    pub fn kubectl(&self) -> Option<Command> {
        let mut kubectl = Command::new(self.kubectl_path()?);
        kubectl.env("KUBECONFIG", &self.kubeconfig).env("KUBERC", "off");
        kubectl.env("KUBECACHEDIR", self.folder.join("kubectl-cache"));
        Some(kubectl)
    }

    /// Whether owned objects are garbage-collected and deleted namespaces go away.
    pub fn has_controller_manager(&self) -> bool {
        self.controller_manager.is_some()
    }

    /// Kills the API server, and blocks until a new one is ready at the same address with the same data.
    pub fn restart_api_server(&mut self) -> Result {
        self.api_server = None;
        self.start_api_server()
    }

    /// Keeps a copy of all that is stored, for [`restore`](Self::restore). Every process restarts.
    pub fn save(&mut self) -> Result {
        self.restart_after_copying(DATA, SAVED_DATA)
    }

    /// Goes back to what was last [saved](Self::save), in seconds however much has changed. Every process
    /// restarts. Resource versions go back too, so no watch or cache from before may be used again.
    pub fn restore(&mut self) -> Result {
        self.restart_after_copying(SAVED_DATA, DATA)
    }

    fn restart_after_copying(&mut self, from: &str, to: &str) -> Result {
        let (source, target) = (self.folder.join(from), self.folder.join(to));
        if !source.exists() {
            return Err(Error::Invalid("the control plane has not been saved".to_owned()));
        }
        (self.controller_manager, self.api_server, self.etcd) = (None, None, None);
        replace_folder(&source, &target).map_err(Error::io("copy etcd's data"))?;
        // A killed etcd leaves its sockets behind, and the next one would find them in use.
        for url in [ETCD_CLIENTS, ETCD_PEERS] {
            let socket = self.folder.join(url.trim_start_matches("unix://"));
            fs::remove_file(socket).map_err(Error::io("remove etcd's socket"))?;
        }
        self.etcd = Some(spawn_etcd(&self.folder, &self.binaries)?);
        self.start_api_server()?;
        self.start_controller_manager()
    }

    fn start_api_server_on_a_free_port(&mut self) -> Result {
        let mut attempts = 1;
        loop {
            self.port = free_port()?;
            let url = format!("https://127.0.0.1:{}", self.port);
            self.config.cluster_url = url.parse().expect("a loopback URL is valid");
            match self.start_api_server() {
                // Another process took the port between our look and the server's bind.
                Err(Error::Exited { log, .. })
                    if log.contains("address already in use") && attempts < PORT_ATTEMPTS =>
                {
                    attempts += 1;
                }
                result => return result,
            }
        }
    }

    fn start_api_server(&mut self) -> Result {
        self.api_server = Some(self.folder.spawn(&self.binaries.api_server, |command| {
            command
                .env_clear()
                .args(["--secure-port", &self.port.to_string(), "--etcd-servers", ETCD_CLIENTS])
                .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--cert-dir=certs"])
                // These keep the server from dialling the ClusterIP of a webhook or APIService that a
                // test registers: with no endpoints, the call fails before any connection is made.
                .args(["--enable-aggregator-routing", "--service-cluster-ip-range=127.96.0.0/16"])
                .args(["--endpoint-reconciler-type=none", "--allow-privileged"])
                .args(["--token-auth-file=tokens.csv", "--authorization-mode=RBAC"])
                .arg("--service-account-issuer=https://kubernetes.default.svc")
                .args(["--service-account-key-file=sa.pub", "--service-account-signing-key-file=sa.key"])
        })?);
        self.wait_until_served("/readyz")?;
        self.wait_until_served("/api/v1/namespaces/default")
    }

    fn start_controller_manager(&mut self) -> Result {
        let Some(program) = &self.binaries.controller_manager else { return Ok(()) };
        self.controller_manager = Some(self.folder.spawn(program, |command| {
            command
                .env_clear()
                .args(["--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false"])
                .args(["--service-account-private-key-file=sa.key", "--root-ca-file", CERTIFICATE])
                .args(["--controllers", CONTROLLERS, "--kube-api-qps=500", "--kube-api-burst=1000"])
        })?);
        self.wait_until_served("/api/v1/namespaces/default/serviceaccounts/default")
    }

    /// Polls on a thread of its own, because the caller's thread may belong to an async runtime.
    fn wait_until_served(&mut self, path: &str) -> Result {
        let poll = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(Error::io("start a runtime"))?;
            let started = Instant::now();
            loop {
                self.processes().try_for_each(Process::check_running)?;
                let Err(error) = runtime.block_on(self.probe(path)) else { return Ok(()) };
                if started.elapsed() > START_TIMEOUT {
                    let log = self.processes().last().map(|newest| newest.log_tail()).unwrap_or_default();
                    return Err(Error::timeout(
                        "the control plane",
                        START_TIMEOUT,
                        format!("{error}\n{log}"),
                    ));
                }
                thread::sleep(PROBE_INTERVAL);
            }
        };
        thread::scope(|scope| scope.spawn(poll).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Trusts only the certificate in our folder, so another server on our port cannot pass for ours.
    async fn probe(&mut self, path: &str) -> Result {
        let bundle = fs::read(self.folder.join(CERTIFICATE)).map_err(Error::io("read the certificate"))?;
        let roots = pem::parse_many(bundle).map_err(|error| Error::Invalid(error.to_string()))?;
        self.config.root_cert = Some(roots.into_iter().map(pem::Pem::into_contents).collect());
        Cluster::connect(self.config())?.with_timeout(PROBE_TIMEOUT).probe(path).await
    }

    fn processes(&mut self) -> impl Iterator<Item = &mut Process> {
        self.etcd.iter_mut().chain(&mut self.api_server).chain(&mut self.controller_manager)
    }
}

impl fmt::Debug for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlPlane").field("kubeconfig", &self.kubeconfig).finish_non_exhaustive()
    }
}

fn spawn_etcd(folder: &Scratch, binaries: &Binaries) -> Result<Process> {
    folder.spawn(&binaries.etcd, |command| {
        command
            .env_clear()
            // etcd 3.4 refuses to start on Arm without this.
            .env("ETCD_UNSUPPORTED_ARCH", "arm64")
            .args(["--data-dir", DATA, "--unsafe-no-fsync", "--logger=zap", "--log-level=error"])
            .args(["--listen-client-urls", ETCD_CLIENTS, "--advertise-client-urls", ETCD_CLIENTS])
            .args(["--listen-peer-urls", ETCD_PEERS, "--initial-advertise-peer-urls", ETCD_PEERS])
            .args(["--initial-cluster", &format!("default={ETCD_PEERS}"), "--enable-grpc-gateway=false"])
            // A lone member still waits for an election before it serves.
            .args(["--heartbeat-interval=20", "--election-timeout=200"])
    })
}

fn replace_folder(source: &Path, target: &Path) -> io::Result<()> {
    if target.exists() {
        fs::remove_dir_all(target)?;
    }
    fs::create_dir(target)?;
    fs::read_dir(source)?.try_for_each(|entry| {
        let entry = entry?;
        let (from, to) = (entry.path(), target.join(entry.file_name()));
        if from.is_dir() { replace_folder(&from, &to) } else { fs::copy(from, to).map(drop) }
    })
}

/// Picks below the range that the kernel hands out, where no outgoing connection can take the port
/// before the server binds it or while it restarts.
fn free_port() -> Result<u16> {
    let candidates = std::iter::repeat_with(|| 20_000 + u16::from_le_bytes(random::bytes()) % 10_000);
    let free = candidates.take(100).find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok());
    free.ok_or_else(|| Error::io("find a free port on loopback")(io::ErrorKind::AddrInUse.into()))
}

fn write_service_account_keys(folder: &Scratch) -> Result {
    /// What precedes the point in the DER `SubjectPublicKeyInfo` of any P-256 key.
    const P256_HEADER: &[u8] =
        b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
    let (algorithm, random) = (&ECDSA_P256_SHA256_ASN1_SIGNING, SystemRandom::new());
    let private = EcdsaKeyPair::generate_pkcs8(algorithm, &random).expect("the system has randomness");
    let pair = EcdsaKeyPair::from_pkcs8(algorithm, private.as_ref(), &random).expect("a new key is valid");
    let public = [P256_HEADER, pair.public_key().as_ref()].concat();
    folder.write("sa.key", &pem::encode(&pem::Pem::new("PRIVATE KEY", private.as_ref())))?;
    folder.write("sa.pub", &pem::encode(&pem::Pem::new("PUBLIC KEY", public)))?;
    Ok(())
}
