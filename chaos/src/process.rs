//! This binary as a child process, in the role of an operator or of the `prereq` command.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// The flags that make an operator tell where its metrics are.
pub const WITH_METRICS: [&str; 3] = ["run", "--metrics-listen", "127.0.0.1:0"];
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Killed with SIGKILL when dropped.
pub struct Process {
    child: Child,
    log: NamedTempFile,
    metrics_address: Option<String>,
}

/// What an operator answers at `/metrics`.
pub struct Metrics(pub String);

impl Metrics {
    /// The sum of the series that have this name and whose line holds `label`.
    pub fn sum(&self, name: &str, label: &str) -> usize {
        let is_wanted = |line: &&str| line.split(['{', ' ']).next() == Some(name) && line.contains(label);
        self.0
            .lines()
            .filter(is_wanted)
            .filter_map(|line| line.rsplit(' ').next()?.parse::<usize>().ok())
            .sum()
    }
}

/// Ends this process when its parent does, however that happens.
pub fn follow_parent() {
    std::thread::spawn(|| {
        drop(std::io::stdin().read(&mut [0]));
        std::process::exit(1);
    });
}

impl Process {
    /// `role` becomes the child's name for itself. It can reach no cluster but that of `kubeconfig`.
    pub fn start(role: &str, arguments: &[String], kubeconfig: &Path) -> Result<Self> {
        let log = NamedTempFile::new()?;
        let output = File::options().append(true).open(log.path())?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg0(role).args(arguments).env_clear().env("KUBECONFIG", kubeconfig);
        let child = command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output).spawn();
        Ok(Self { child: child.with_context(|| format!("cannot start {role}"))?, log, metrics_address: None })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill(Pid::from_raw(self.id().cast_signed()), signal)?)
    }

    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// All that it has printed.
    pub fn output(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.log.path())?).into_owned())
    }

    /// Kills it, and returns all that it has printed.
    pub fn kill(&mut self) -> Result<String> {
        self.child.kill()?;
        self.child.wait()?;
        self.output()
    }

    /// `None` until it answers.
    pub async fn metrics(&mut self) -> Option<Metrics> {
        if self.metrics_address.is_none() {
            let output = self.output().ok()?;
            let (address, _) = output.split_once("listening address=")?.1.split_once(' ')?;
            self.metrics_address = Some(address.to_owned());
        }
        let ask = async {
            let mut stream = TcpStream::connect(self.metrics_address.as_ref()?).await.ok()?;
            stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.ok()?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer).await.ok()?;
            answer.contains("# EOF").then_some(Metrics(answer))
        };
        tokio::time::timeout(PROBE_TIMEOUT, ask).await.ok()?
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
