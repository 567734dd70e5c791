//! Runs the binary as a user would.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use serde_json::Value;

/// The binary, with no kubeconfig, no colour settings, and the testkit's kubectl as the only program in reach.
pub fn prereq() -> Command {
    let kubectl =
        prereq_testkit::Binaries::find().unwrap().kubectl.expect("the test binaries include no kubectl");
    let mut command = Command::new(env!("CARGO_BIN_EXE_prereq"));
    command.env_clear().env("PATH", kubectl.parent().unwrap()).env("HOME", "/nonexistent");
    command
}

/// How a run ended.
#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Runs `command` to its end, with `stdin` as its input.
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = thread::scope(|scope| {
            // A run that ends early need not read its input.
            scope.spawn(move || pipe.write_all(stdin.as_bytes()).is_ok());
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.holds(text), "no {text:?} in\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that neither stream holds `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.holds(text), "{text:?} in\n{}{}", self.stdout, self.stderr);
        self
    }

    fn holds(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

/// Runs the binary with these arguments and this standard input.
pub fn run(args: &[&str], stdin: &str) -> Outcome {
    Outcome::of(prereq().args(args), stdin)
}

/// A scratch repository.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        for (name, text) in [(".git/HEAD", "")].iter().chain(files) {
            scratch.write(name, text);
        }
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Runs the binary in its root.
    pub fn run(&self, args: &[&str]) -> Outcome {
        Outcome::of(prereq().current_dir(self.path("")).args(args), "")
    }
}

/// A path in the third-party corpus.
pub fn corpus(path: &str) -> PathBuf {
    Path::new(&env::var_os("PREREQ_CORPUS").expect("PREREQ_CORPUS is not set")).join(path)
}
