//! A proxy that records requests and makes them fail.

mod fault;
mod forward;
mod request;
mod server;
mod state;
mod watch;

pub use fault::{Fault, FaultGuard};
pub use request::{Match, Request, Verb};

use crate::{
    Error, Result,
    connect::{self, KubeconfigFile},
    random,
};
use forward::Forwarder;
use kube::{Client, Config};
use server::{Server, Thread};
use state::Shared;
use std::{fmt, ops::Range, path::Path, time::Duration};

/// A proxy on loopback between the code under test and a real API server. Make one for each test.
///
/// It forwards as the identity that it was started with, and only for clients that have its own token.
/// Its waits give up after 60 seconds, and then show the latest requests.
#[must_use = "the proxy stops when it is dropped"]
pub struct FaultProxy {
    server: Server,
    shared: Shared,
    config: Config,
    kubeconfig: KubeconfigFile,
}

impl FaultProxy {
    /// Starts a proxy to the server of `upstream`. It runs on its own thread and needs no async runtime.
    pub fn start(upstream: &Config) -> Result<Self> {
        let thread = Thread::start().map_err(Error::io("start the proxy's thread"))?;
        let client = {
            let _context = thread.handle.enter();
            connect::client(upstream)?
        };
        let (token, shared) = (random::token(), Shared::default());
        let forwarder = Forwarder { upstream: client, token: token.clone(), shared: shared.clone() };
        let server = Server::start(thread, forwarder).map_err(Error::io("listen on loopback"))?;

        let config_at = |path: &str| {
            let url = format!("http://{}{path}", server.address).parse().expect("a loopback URL is valid");
            let mut config = connect::with_token(Config::new(url), &token);
            config.default_namespace.clone_from(&upstream.default_namespace);
            config.default_retry = upstream.default_retry;
            // Spares each client from loading the system's certificates.
            config.root_cert = Some(Vec::new());
            config
        };
        let kubeconfig = KubeconfigFile::new(&config_at(&format!("/{token}")), &token)?;
        Ok(Self { config: config_at(""), kubeconfig, server, shared })
    }

    /// Changes the time limit of its waits.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.shared.update(|state| state.timeout = Some(timeout));
        self
    }

    /// A configuration that leads through the proxy.
    pub fn config(&self) -> Config {
        self.config.clone()
    }

    /// A new client through the proxy, tied to the current Tokio runtime. It never retries a request,
    /// whereas one that kube builds from [`config`](Self::config) retries 429, 503 and 504.
    pub fn client(&self) -> Client {
        connect::client(&self.config).expect("a token and a plain HTTP address make a valid client")
    }

    /// A kubeconfig that leads through the proxy, for kubectl or another child process.
    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    /// Strikes every matching request with `fault`, until the guard is dropped.
    ///
    /// # Panics
    /// If the fault is a status outside 400 to 599.
    #[track_caller]
    pub fn inject(&self, matcher: Match, fault: Fault) -> FaultGuard {
        self.inject_times(matcher, fault, usize::MAX)
    }

    /// Like [`inject`](Self::inject), but strikes no more than `times` requests.
    #[track_caller]
    pub fn inject_times(&self, matcher: Match, fault: Fault, times: usize) -> FaultGuard {
        self.inject_range(matcher, fault, 0..times)
    }

    /// Like [`inject`](Self::inject), but spares the first `spared` requests. With [`Fault::Hold`] on writes,
    /// it stops a process at a chosen write, for the test to kill it there.
    #[track_caller]
    pub fn inject_after(&self, matcher: Match, fault: Fault, spared: usize) -> FaultGuard {
        self.inject_range(matcher, fault, spared..usize::MAX)
    }

    #[track_caller]
    fn inject_range(&self, matcher: Match, fault: Fault, struck: Range<usize>) -> FaultGuard {
        if let Fault::Status(code) = fault {
            assert!((400..600).contains(&code), "Fault::Status({code}) is not an HTTP error");
        }
        FaultGuard::new(self.shared.clone(), self.shared.update(|state| state.inject(matcher, fault, struck)))
    }

    /// Breaks the matching watches that are open now, and tells how many there were.
    pub fn cut_watches(&self, matcher: Match) -> usize {
        self.strike_open_watches(matcher, Fault::CutWatch)
    }

    /// Ends the matching watches that are open now with 410 Gone, and tells how many there were.
    pub fn expire_watches(&self, matcher: Match) -> usize {
        self.strike_open_watches(matcher, Fault::ExpireWatch)
    }

    /// One step, so that a client that reconnects at once is not struck again.
    fn strike_open_watches(&self, matcher: Match, fault: Fault) -> usize {
        self.shared.update(|state| {
            let id = state.inject(matcher, fault, 0..usize::MAX);
            let hits = state.hits(id);
            state.release(id);
            hits
        })
    }

    /// Closes every connection and refuses new ones, until the guard is dropped. A connection is refused
    /// before it has a request to match; to choose among requests, use [`Fault::Disconnect`].
    pub fn refuse_connections(&self) -> Outage<'_> {
        self.server.begin_outage();
        Outage { proxy: self }
    }

    /// The matching requests so far, in order of arrival.
    pub fn requests(&self, matcher: &Match) -> Vec<Request> {
        self.shared.read(|state| state.requests.values().filter(|r| matcher.matches(r)).cloned().collect())
    }

    /// The writes so far, in order of arrival, whether or not they succeeded.
    pub fn writes(&self) -> Vec<Request> {
        self.requests(&Match::any().writes())
    }

    /// Forgets the requests so far.
    pub fn clear_requests(&self) {
        self.shared.update(|state| state.requests.clear());
    }

    /// Waits for a request, past or future, for which `predicate` holds. A request is tested when it
    /// arrives and again when it has its code. The predicate must not call the proxy.
    pub async fn wait_for_request(&self, mut predicate: impl FnMut(&Request) -> bool) -> Result<Request> {
        self.shared.wait("a request", |state| state.requests.values().find(|r| predicate(r)).cloned()).await
    }

    /// How many matching watches are open.
    pub fn open_watches(&self, matcher: &Match) -> usize {
        self.shared.read(|state| state.open_watches(matcher))
    }

    /// Waits until exactly `count` matching watches are open.
    pub async fn wait_for_watches(&self, matcher: &Match, count: usize) -> Result {
        let waiting_for = format!("{count} matching watches to be open");
        self.shared.wait(&waiting_for, |state| (state.open_watches(matcher) == count).then_some(())).await
    }
}

impl fmt::Debug for FaultProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultProxy").field("address", &self.server.address).finish_non_exhaustive()
    }
}

/// While this lives, a [`FaultProxy`] refuses connections.
#[derive(Debug)]
#[must_use = "the outage ends when its guard is dropped"]
pub struct Outage<'a> {
    proxy: &'a FaultProxy,
}

impl Outage<'_> {
    /// Accepts connections again.
    pub fn release(self) {}
}

impl Drop for Outage<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.proxy.server.end_outage() {
            assert!(std::thread::panicking(), "the proxy cannot listen again: {error}");
        }
    }
}
