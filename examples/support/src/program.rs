//! An operator's binary, run as a user would.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

/// The path of a binary, from `env!("CARGO_BIN_EXE_name")`.
#[derive(Clone, Copy, Debug)]
pub struct Program(pub &'static str);

/// How a process ended, and what it printed.
#[derive(Debug)]
pub struct Ended {
    /// The exit code; `None` if a signal killed it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// A running binary, which is killed when this is dropped.
#[derive(Debug)]
#[must_use = "the process is killed when this is dropped"]
pub struct Process {
    child: Child,
    streams: TempDir,
}

impl Program {
    /// Runs it to its end with `input` on standard input, and with no cluster.
    pub fn run(self, arguments: &[&str], input: &str) -> Ended {
        self.spawn(arguments, input, None).wait()
    }

    /// Starts it with `KUBECONFIG` set.
    pub fn start(self, arguments: &[&str], kubeconfig: &Path) -> Process {
        self.spawn(arguments, "", Some(kubeconfig.to_owned()))
    }

    /// Files take the place of pipes, so that a process that logs much is never blocked.
    fn spawn(self, arguments: &[&str], input: &str, kubeconfig: Option<PathBuf>) -> Process {
        let spawn = || -> std::io::Result<Process> {
            let streams = TempDir::new()?;
            let path = |name| streams.path().join(name);
            fs::write(path("stdin"), input)?;
            let child = Command::new(self.0)
                .args(arguments)
                // Neither the user's own cluster nor the one that the tests run in can be reached.
                .env_clear()
                .env("KUBECONFIG", kubeconfig.unwrap_or_else(|| path("no-kubeconfig")))
                .stdin(File::open(path("stdin"))?)
                .stdout(File::create(path("stdout"))?)
                .stderr(File::create(path("stderr"))?)
                .spawn()?;
            Ok(Process { child, streams })
        };
        spawn().unwrap_or_else(|error| panic!("cannot run {}: {error}", self.0))
    }
}

impl Process {
    /// Sends SIGTERM, and waits for the end.
    pub fn terminate(self) -> Ended {
        kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGTERM).expect("it is our child");
        self.wait()
    }

    fn wait(mut self) -> Ended {
        let code = self.child.wait().expect("it is our child").code();
        let read = |name| fs::read_to_string(self.streams.path().join(name)).expect("it printed text");
        Ended { code, stdout: read("stdout"), stderr: read("stderr") }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
