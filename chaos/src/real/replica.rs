//! One process behind a fault proxy of its own, restarted whenever it is killed.

use std::time::Duration;

use anyhow::Result;
use kube::Config;
use nix::sys::signal::Signal;
use prereq_testkit::{Fault as Wire, FaultGuard, FaultProxy, Match, Request, Verb};

use crate::{history::Fault, judge::check_shown, process::Process, subject::Cast};

const DELAY: Duration = Duration::from_millis(250);

pub struct Replica {
    /// First, so that it is gone before its faults let go of what they hold.
    pub process: Process,
    pub proxy: FaultProxy,
    pub arguments: Vec<String>,
    role: &'static str,
    faults: Vec<FaultGuard>,
    /// Stops the process at a write. It is killed once that has struck.
    trap: Option<FaultGuard>,
    is_paused: bool,
}

impl Replica {
    pub fn start(role: &'static str, arguments: Vec<String>, identity: &Config) -> Result<Self> {
        let proxy = FaultProxy::start(identity)?;
        let process = Process::start(role, &arguments, proxy.kubeconfig())?;
        Ok(Self { process, proxy, arguments, role, faults: Vec::new(), trap: None, is_paused: false })
    }

    /// Kills the process, checks what it has printed, and starts the next.
    pub fn restart(&mut self) -> Result<()> {
        check_shown(self.role, &self.process.kill()?)?;
        self.is_paused = false;
        self.trap.take_if(|trap| trap.hits() > 0);
        self.process = Process::start(self.role, &self.arguments, self.proxy.kubeconfig())?;
        Ok(())
    }

    pub fn is_trapped(&self) -> bool {
        self.trap.as_ref().is_some_and(|trap| trap.hits() > 0)
    }

    pub fn disarm(&mut self) {
        self.trap = None;
    }

    /// Does the part of a fault that is the proxy's.
    pub fn strike(&mut self, fault: &Fault, cast: &Cast) {
        let of = |kind: &str| Match::resource(cast.kind(kind).plural);
        match fault {
            Fault::Stall(kind) => self.inject(of(kind), Wire::StallWatch),
            Fault::Hide(kind) => self.inject(of(kind), Wire::HideEvents),
            Fault::Cut(kind) => _ = self.proxy.cut_watches(of(kind)),
            Fault::Expire(kind) => _ = self.proxy.expire_watches(of(kind)),
            Fault::Delay(kind) => {
                self.inject(of(kind), Wire::Delay(DELAY));
                self.inject(of(kind).verbs([Verb::Get, Verb::List]), Wire::HoldResponse);
            }
            Fault::Answer { kind, code, cuts } => {
                self.inject(of(kind), Wire::Status(*code));
                if *cuts {
                    self.proxy.cut_watches(of(kind));
                }
            }
            Fault::LoseResponses(count) => {
                self.faults.push(self.proxy.inject_times(Match::any(), Wire::LoseResponse, *count));
            }
            Fault::Partition => {
                self.inject(Match::any(), Wire::Disconnect);
                self.proxy.cut_watches(Match::any());
            }
            // A watch outlives the right to start it.
            Fault::Revoke => _ = self.proxy.cut_watches(Match::any()),
            Fault::Crash { after, lands } if self.trap.is_none() => {
                let wire = if *lands { Wire::HoldResponse } else { Wire::Hold };
                self.trap = Some(self.proxy.inject_after(Match::any().writes(), wire, *after));
            }
            Fault::Crash { .. } | Fault::ServiceDown | Fault::Kill | Fault::Depose { .. } => {}
        }
    }

    pub fn inject(&mut self, requests: Match, fault: Wire) {
        self.faults.push(self.proxy.inject(requests, fault));
    }

    pub fn pause(&mut self) -> Result<()> {
        self.is_paused = true;
        self.process.signal(Signal::SIGSTOP)
    }

    pub fn heal(&mut self) -> Result<()> {
        self.faults.clear();
        if std::mem::take(&mut self.is_paused) { self.process.signal(Signal::SIGCONT) } else { Ok(()) }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.proxy.requests(&Match::any())
    }

    /// Whether an operator has every watch open and nothing in its queue.
    pub async fn is_idle(&mut self) -> Result<bool> {
        let Some(metrics) = self.process.metrics().await else { return Ok(false) };
        check_shown("the metrics", &metrics.0)?;
        let watches = metrics.sum("prereq_watches", "");
        let open = self.proxy.open_watches(&Match::any())
            - self.proxy.open_watches(&Match::resource("customresourcedefinitions"));
        let is_watching = metrics.sum("prereq_watches", "\"live\"") == watches && open >= watches;
        Ok(is_watching && metrics.sum("prereq_queue_depth", "") == 0)
    }
}
