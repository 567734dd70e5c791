//! An operator in a process of its own.

use std::{
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use bench_harness::{Daemon, Options, Usage};

pub struct Contestant {
    pub name: &'static str,
    program: PathBuf,
}

/// prereq, and then its peers.
pub fn build_all(options: &Options) -> Result<Vec<Contestant>> {
    Ok(vec![Contestant { name: "prereq", program: options.build("library-prereq")? }])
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
