//! The driver of `cargo xtask bench serve`. It is a program of its own because its client and its webhook that admits
//! everything have to be optimised as `prereq` is.

mod objects;

use std::{
    net::{SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bench_harness::{Daemon, Options, Report, Rng, Samples, Target, Unit, Usage, probe};
use clap::Parser;
use futures::{StreamExt, TryStreamExt};
use http::{HeaderMap, Request, header};
use kube::{Client, Config, config::Kubeconfig};
use prereq::admission::{Answer, Webhook};
use prereq_testkit::{Binaries, ControlPlane, WebhookSite};
use serde_json::{Value, json};

use crate::objects::{HELD, Write};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const WARM_UP: usize = 20;
const REQUESTS: usize = 1000;
const PATIENCE: Duration = Duration::from_mins(10);

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
    /// Be the webhook that admits everything: its address, certificate, key and token
    #[arg(long, hide = true, num_args = 4)]
    admit_all: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Contestant {
    Prereq,
    AdmitAll,
}

struct Round {
    through_server: Samples,
    direct: Samples,
    /// When it had judged everything, and at the end.
    started: Usage,
    ended: Usage,
}

struct Arena<'a> {
    plane: &'a ControlPlane,
    site: WebhookSite,
    prereq: PathBuf,
    size: usize,
    rng: Rng,
}

fn main() -> Result<()> {
    let Flags { options, admit_all } = Flags::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if let [address, certificate, key, token] = &admit_all[..] {
        let webhook =
            Webhook::new(TcpListener::bind(address)?, certificate.as_ref(), key.as_ref(), token.as_ref())?;
        runtime.block_on(webhook.serve(|_| async { Answer::default() }));
        return Ok(());
    }
    let prereq = options.build("prereq")?;
    let mut report = options.report("serve");
    for size in options.sizes(&[10_000]) {
        // The garbage collector would watch every object, on the cores that are being measured.
        let plane = ControlPlane::start_with(Binaries { controller_manager: None, ..Binaries::find()? })?;
        let mut arena = Arena {
            plane: &plane,
            site: WebhookSite::new()?,
            prereq: prereq.clone(),
            size,
            rng: options.rng(),
        };
        runtime.block_on(arena.populate())?;
        let contestants = [Contestant::Prereq, Contestant::AdmitAll];
        let rounds =
            options.interleave(&contestants, |contestant| runtime.block_on(arena.round(*contestant)))?;
        print(&mut report, size, &rounds[0], &rounds[1]);
    }
    report.finish();
    Ok(())
}

fn print(report: &mut Report, size: usize, ours: &[Round], bare: &[Round]) {
    report.section(&format!("{size} Deployments, one in {HELD} of them held, and {size} Secrets of 8 KB"));
    report.figure(
        "start until all are judged",
        &Samples::of(ours, |one| one.started.wall_seconds()),
        Unit::Seconds,
    );
    report.figure("CPU until then", &Samples::of(ours, |one| one.started.cpu_seconds()), Unit::Seconds);
    let peak =
        report.figure("peak RSS", &Samples::of(ours, |one| one.ended.peak_megabytes()), Unit::Megabytes);
    report.judge("peak RSS", peak, Unit::Megabytes, Target::AtMost(100.0));
    for (way, is_direct) in [("a create through the API server", false), ("a review sent directly", true)] {
        report.section(way);
        for percent in [50, 99] {
            let [ours, bare] = [("prereq", ours), ("admit-all", bare)].map(|(name, rounds)| {
                let latency = |one: &Round| {
                    if is_direct { &one.direct } else { &one.through_server }.percentile(percent)
                };
                let samples = Samples::of(rounds, latency);
                report.figure(&format!("{name}, p{percent}"), &samples, Unit::Seconds);
                samples
            });
            if percent == 99 {
                report.judge_ratio("p99 against admit-all", &ours, &bare, Target::AtMost(2.0));
            }
        }
    }
}

/// Returns the answer, and the seconds that it took.
async fn post(client: &Client, path: &str, body: &Value) -> Result<(HeaderMap, Value, f64)> {
    let request = Request::post(path).header(header::CONTENT_TYPE, "application/json");
    let request = request.body(body.to_string().into_bytes().into())?;
    let started = Instant::now();
    let (head, body) = client.send(request).await?.into_parts();
    let body = body.collect_bytes().await?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(head.status.is_success(), "{}: {}", head.status, String::from_utf8_lossy(&body));
    Ok((head.headers, serde_json::from_slice(&body)?, seconds))
}

impl Arena<'_> {
    async fn populate(&mut self) -> Result<()> {
        let shared = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n---\n\
                      {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}";
        self.plane.cluster().apply("default", format!("---\n{shared}")).await?;
        let (client, rng) = (self.plane.client(), &mut self.rng);
        let objects = (0..self.size).flat_map(|index| {
            [
                ("/api/v1/namespaces/default/secrets", objects::secret(index, rng)),
                (DEPLOYMENTS, objects::workload(index)),
            ]
        });
        let create = async |(path, object)| post(&client, path, &object).await.map(drop);
        futures::stream::iter(objects).map(Ok).try_for_each_concurrent(16, create).await
    }

    /// Returns when it answers in full.
    fn start(&self, contestant: Contestant, address: SocketAddr) -> Result<Daemon> {
        let files = [self.site.certificate_file(), self.site.key_file(), self.site.token_file()];
        let metrics = probe::free_address()?;
        let mut command;
        if contestant == Contestant::Prereq {
            command = Command::new(&self.prereq);
            command.args(["serve", "--grace=1h", "--log=error", "--kubeconfig"]).arg(self.plane.kubeconfig());
            command.args([format!("--listen={address}"), format!("--metrics-listen={metrics}")]);
            for (flag, file) in ["--tls-cert", "--tls-key", "--token-file"].into_iter().zip(&files) {
                command.arg(flag).arg(file);
            }
        } else {
            command = Command::new(std::env::current_exe()?);
            command.arg("--admit-all").arg(address.to_string()).args(files);
        }
        let (mut daemon, started) = (Daemon::start(command.stdin(Stdio::null()))?, Instant::now());
        let held = format!("{{kind=\"Deployment.apps\",code=\"not-found\"}} {}\n", self.size.div_ceil(HELD));
        let is_judged =
            |metrics: String| metrics.contains(&held) && metrics.contains("prereq_queue_depth 0\n");
        while !match contestant {
            Contestant::Prereq => {
                probe::is_ready(metrics) && probe::get(metrics, "/metrics").is_ok_and(is_judged)
            }
            Contestant::AdmitAll => TcpStream::connect(address).is_ok(),
        } {
            ensure!(
                daemon.child().try_wait()?.is_none() && started.elapsed() < PATIENCE,
                "it did not get ready"
            );
            thread::sleep(Duration::from_millis(100));
        }
        Ok(daemon)
    }

    async fn round(&mut self, contestant: Contestant) -> Result<Round> {
        let address = probe::free_address()?;
        let daemon = self.start(contestant, address)?;
        let started = daemon.usage()?;
        self.site.register(&self.plane.cluster(), address, ("apps", &["deployments"]), &["default"]).await?;
        let (server, webhook) = (self.plane.client(), client(address, &self.site.certificate_file()).await?);
        let writes: Vec<Write> =
            (0..WARM_UP + REQUESTS).map(|at| Write::new(at, self.size, &mut self.rng)).collect();
        let check = |write: &Write, told: Option<&str>| {
            let deserved = write.warning.as_deref().filter(|_| contestant == Contestant::Prereq);
            ensure!(told == deserved, "the warning was {told:?}, not {deserved:?}");
            Ok(())
        };

        let (mut through_server, mut reviews) = (Vec::new(), Vec::new());
        for write in &writes {
            let (headers, stored, seconds) =
                post(&server, &format!("{DEPLOYMENTS}?dryRun=All"), &write.object).await?;
            check(
                write,
                headers.get(header::WARNING).and_then(|told| told.to_str().ok()?.split('"').nth(1)),
            )?;
            through_server.push(seconds);
            let kind = json!({"group": "apps", "version": "v1", "kind": "Deployment"});
            let user = json!({"username": "driver", "groups": ["system:masters"]});
            let request = json!({"uid": "1", "kind": kind, "userInfo": user, "object": stored});
            reviews.push(json!({"apiVersion": "admission.k8s.io/v1", "request": request}));
        }
        let (mut direct, path) = (Vec::new(), self.site.path());
        for (write, review) in writes.iter().zip(&reviews) {
            let (_, answer, seconds) = post(&webhook, &path, review).await?;
            check(write, answer["response"]["warnings"][0].as_str())?;
            direct.push(seconds);
        }
        let [through_server, direct] =
            [through_server, direct].map(|all| Samples::of(&all[WARM_UP..], |one| *one));
        Ok(Round { through_server, direct, started, ended: daemon.usage()? })
    }
}

/// A client that trusts the webhook at `address`.
async fn client(address: SocketAddr, certificate: &Path) -> Result<Client> {
    let cluster = json!({"server": format!("https://{address}"), "certificate-authority": certificate});
    let kubeconfig: Kubeconfig = serde_json::from_value(json!({
        "current-context": "webhook",
        "clusters": [{"name": "webhook", "cluster": cluster}],
        "contexts": [{"name": "webhook", "context": {"cluster": "webhook"}}],
    }))?;
    let config =
        Config::from_custom_kubeconfig(kubeconfig, &kube::config::KubeConfigOptions::default()).await?;
    prereq::connect(config).context("cannot make a client for the webhook")
}
