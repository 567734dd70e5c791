//! An operator in a process of its own.

use std::{
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use bench_harness::{Daemon, Options, Usage, build_go, or_left_out, workspace};

/// The peer that has a target for memory of its own.
pub const PLAIN: &str = "controller-runtime";

pub struct Contestant {
    pub name: &'static str,
    program: PathBuf,
    /// The author's lines: types, wiring and logic, without the protocol.
    pub lines: u32,
}

/// prereq, and then those of its peers that can be built.
pub fn build_all(options: &Options) -> Result<Vec<Contestant>> {
    let rust = |name, folder: &str| {
        let program = options.build(&format!("library-{folder}"))?;
        anyhow::Ok(Contestant { name, program, lines: lines(&format!("library/src/{folder}/widgets.rs"))? })
    };
    let go = |name, folder: &str| {
        let program =
            build_go(&format!("controller-runtime-{folder}"), "controller-runtime", &format!("./{folder}"))?;
        let logic = lines(&format!("controller-runtime/{folder}/widgets.go"))?;
        Ok(Contestant { name, program, lines: logic + lines("controller-runtime/api/types.go")? })
    };
    let mut all = vec![rust("prereq", "prereq")?, rust("kube", "kube")?];
    for (name, folder) in [(PLAIN, "plain"), ("tuned controller-runtime", "tuned")] {
        all.extend(or_left_out(name, go(name, folder)));
    }
    Ok(all)
}

/// The lines of a file under `bench` that are neither blank nor a comment.
fn lines(file: &str) -> Result<u32> {
    let text = std::fs::read_to_string(workspace().join("bench").join(file))?;
    let code = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
    Ok(code.count().try_into()?)
}

impl Contestant {
    pub fn start(&self, workload: &str, kubeconfig: &Path) -> Result<Operator> {
        let mut command = Command::new(&self.program);
        command.arg(workload).env_clear().env("KUBECONFIG", kubeconfig);
        Daemon::start(command.stdin(Stdio::piped()).stdout(Stdio::piped())).map(Operator)
    }
}

pub struct Operator(Daemon);

impl Operator {
    /// Blocks until it has nothing to do, and returns how often it has reconciled since the last call.
    pub fn settle(&mut self) -> Result<u32> {
        let child = self.0.child();
        writeln!(child.stdin.as_mut().expect("it is piped")).context("the contestant has ended")?;
        let mut answer = String::new();
        BufReader::new(child.stdout.as_mut().expect("it is piped")).read_line(&mut answer)?;
        answer.trim().parse().with_context(|| format!("the contestant answered {answer:?}"))
    }

    pub fn usage(&self) -> Result<Usage> {
        self.0.usage()
    }
}
