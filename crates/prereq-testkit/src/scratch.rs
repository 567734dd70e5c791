//! A folder and processes that cannot outlive this process.
//!
//! `Drop` does not run for a static, on Ctrl-C or on SIGKILL, but the kernel always closes pipes. So each
//! folder and each process has a shell that cleans up when its pipe from us ends. The shells have their
//! own process groups, out of reach of a signal sent to ours.

use crate::{Error, Result, random};
use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::{fd::AsFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, Command, ExitStatus, Stdio},
};

/// The shell makes the folder itself, so that it never exists unguarded.
const GUARD_FOLDER: &str =
    r#"trap '' HUP INT PIPE TERM; mkdir -m 700 "$1" || exit; echo; read -r _; rm -rf "$1""#;

/// Becomes the program, after forking a guard that kills the whole process group. Descriptor 4 keeps
/// the folder's pipe open, so the folder is removed only once nothing can write to it.
const GUARD_PROCESS: &str = r#"exec 3<&0 4>&1 1>&2 </dev/null
(trap '' HUP INT TERM; read -r _ <&3; kill -9 0) &
exec "$@" 3<&-"#;

const LOG_LINES_SHOWN: usize = 15;

/// A folder that only this user can read, removed on drop or when this process ends.
///
/// Drop its [`Process`]es first: dropping it waits for them.
#[derive(Debug)]
pub(crate) struct Scratch {
    path: PathBuf,
    guard: Child,
}

impl Scratch {
    pub(crate) fn new() -> Result<Self> {
        Self::inside(&std::env::temp_dir())
    }

    pub(crate) fn inside(parent: &Path) -> Result<Self> {
        let create = || -> io::Result<Self> {
            let path = std::path::absolute(parent.join(random::name("prereq-testkit")))?;
            let mut guard = shell(GUARD_FOLDER)
                .arg(&path)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()?;
            let mut created = guard.stdout.take().expect("stdout is piped");
            let scratch = Self { path, guard };
            created.read_exact(&mut [0]).map_err(|_| io::Error::other("mkdir failed"))?;
            Ok(scratch)
        };
        create().map_err(Error::io(format!("create a folder in {}", parent.display())))
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub(crate) fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.join(name);
        fs::write(&path, content).map_err(Error::io(format!("write {}", path.display())))?;
        Ok(path)
    }

    /// Starts `program` in this folder, after `configure` has added its arguments.
    pub(crate) fn spawn(
        &self,
        program: impl AsRef<OsStr>,
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Process> {
        let program = Path::new(&program);
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let log = self.join(&format!("{name}.log"));
        let folder_pipe = self.guard.stdin.as_ref().expect("stdin is open until drop");
        let spawn = || -> io::Result<Child> {
            configure(shell(GUARD_PROCESS).arg(program))
                .current_dir(&self.path)
                .stdin(Stdio::piped())
                .stdout(folder_pipe.as_fd().try_clone_to_owned()?)
                .stderr(File::create(&log)?)
                .spawn()
        };
        let mut child = spawn().map_err(Error::io(format!("start {name}")))?;
        Ok(Process { name, log, lifeline: child.stdin.take(), child })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // `wait` closes stdin first, which is the guard's signal.
        let _ = self.guard.wait();
    }
}

/// A program that is killed, with its children, on drop or when this process ends.
#[derive(Debug)]
pub(crate) struct Process {
    name: String,
    log: PathBuf,
    lifeline: Option<ChildStdin>,
    child: Child,
}

impl Process {
    /// Fails if the program has ended.
    pub(crate) fn check_running(&mut self) -> Result {
        match self.child.try_wait().map_err(Error::io(format!("check on {}", self.name)))? {
            Some(status) => Err(self.exited(status)),
            None => Ok(()),
        }
    }

    /// Waits for the program to end, and fails unless it succeeded.
    pub(crate) fn finish(mut self) -> Result {
        let status = self.child.wait().map_err(Error::io(format!("wait for {}", self.name)))?;
        if status.success() { Ok(()) } else { Err(self.exited(status)) }
    }

    pub(crate) fn log_tail(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
    }

    fn exited(&self, status: ExitStatus) -> Error {
        Error::Exited { program: self.name.clone(), status, log: self.log_tail() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.lifeline = None;
        let _ = self.child.wait();
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "prereq-testkit"]).process_group(0);
    command
}
