//! `cargo xtask contour`: the gateway example against the real Contour, and the tests' stand-in against it too.

#[path = "../../crates/prereq-cli/tests/cli/apply/contour/verdict.rs"]
mod verdict;

use std::{
    fs::File,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use bench_harness::{Daemon, workspace};
use prereq_testkit::{Cluster, ControlPlane, Kind, condition};
use serde_json::{Value, json};

use self::verdict::{World, name};

const MODULE: &str = "github.com/projectcontour/contour";
const VERSION: &str = "v1.33.8";
const PROXY: Kind = Kind::new("projectcontour.io/v1", "HTTPProxy");

/// Proxies that show each verdict that the stand-in can give. `web` has the TCP port 80, and `bad` holds no PEM.
const SPECIMENS: &str = "
valid: {virtualhost: {fqdn: a.test}, includes: [{name: child}, {name: sick, conditions: [{prefix: /s}]}]}
child: {routes: [{services: [{name: web, port: 80}]}]}
sick: {routes: [{services: [{name: web, port: 81}]}]}
stray: {routes: [{services: [{name: web, port: 80}]}]}
udp: {virtualhost: {fqdn: b.test}, routes: [{services: [{name: web, port: 53}]}]}
both: {virtualhost: {fqdn: c.test}, includes: [{name: valid, conditions: [{prefix: /v}]}], routes: [{services: [{name: gone, port: 80}]}]}
lost: {virtualhost: {fqdn: d.test}, includes: [{name: gone}]}
hiding: {virtualhost: {fqdn: e.test, tls: {passthrough: true}}, tcpproxy: {services: [{name: gone, port: 80}]}, includes: [{name: hidden}], routes: [{}]}
hidden: {routes: [{services: [{name: web, port: 80}]}]}
idle: {virtualhost: {fqdn: f.test}, routes: [{conditions: [{prefix: /a}]}]}
plain: {virtualhost: {fqdn: g.test}, tcpproxy: {services: [{name: web, port: 80}]}}
torn: {virtualhost: {fqdn: h.test, tls: {passthrough: true, secretName: bad}}, routes: [{services: [{name: web, port: 80}]}]}
keyless: {virtualhost: {fqdn: i.test, tls: {secretName: gone}}, routes: [{services: [{name: web, port: 80}]}]}
garbled: {virtualhost: {fqdn: j.test, tls: {secretName: bad}}, routes: [{services: [{name: web, port: 80}]}]}
twin-a: {virtualhost: {fqdn: k.test}, routes: [{services: [{name: web, port: 80}]}]}
twin-b: {virtualhost: {fqdn: k.test}, routes: [{services: [{name: web, port: 80}]}]}
looping: {virtualhost: {fqdn: l.test}, includes: [{name: loop}]}
loop: {includes: [{name: loop}]}";
const BACKENDS: &str = "---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: a, port: 80}, {name: b, port: 53, protocol: UDP}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: bad}, type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: b}}";

pub fn run() -> Result<()> {
    let (contour, source) = install()?;
    let prereq = bench_harness::build("prereq", true)?;
    let plane = ControlPlane::start()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let cluster = runtime.block_on(async { plane.cluster() });
    let prereq = |arguments: &[&str], path: &Path, code: i32| {
        println!("\n$ prereq {} {}", arguments.join(" "), path.file_name().unwrap_or_default().display());
        let status =
            Command::new(&prereq).args(arguments).arg(path).env("KUBECONFIG", plane.kubeconfig()).status()?;
        ensure!(status.code() == Some(code), "expected the exit status {code}, and got {status}");
        Ok(())
    };
    prereq(&["apply", "-f"], &source.join("examples/contour/01-crds.yaml"), 0)?;
    let _contour = serve(&contour, plane.kubeconfig())?;

    // There is no kubelet, so the Deployment's status is ours to write.
    let workload = cluster.clone();
    runtime.spawn(async move {
        workload.wait_until_exists(Kind::DEPLOYMENT, "shop", "front").await?;
        let status = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
        workload.patch_status(Kind::DEPLOYMENT, "shop", "front", status).await
    });
    let example = workspace().join("examples/gateway/gateway.yaml");
    prereq(&["apply", "--timeout", "2m", "-f"], &example, 0)?;
    prereq(&["apply", "--timeout", "2m", "-f"], &example, 0)?;

    let variant = tempfile::Builder::new().suffix(".yaml").tempfile()?;
    let text = std::fs::read_to_string(&example)?;
    std::fs::write(&variant, text.replacen("[{name: front, port: 443}]", "[{name: other, port: 443}]", 1))?;
    prereq(&["apply", "--timeout", "2m", "--external", "Service/other", "-f"], variant.path(), 0)?;
    std::fs::write(&variant, text.replace("    tls: {passthrough: true}\n", ""))?;
    prereq(&["apply", "--timeout", "2m", "-f"], variant.path(), 1)?;
    runtime.block_on(compare(&cluster))
}

/// The program, and the folder of its source.
fn install() -> Result<(PathBuf, PathBuf)> {
    let folder = workspace().join(format!("target/contour-{VERSION}"));
    let mut install = Command::new("go");
    install.args(["install", &format!("{MODULE}/cmd/contour@{VERSION}")]).env("GOBIN", &folder);
    ensure!(install.status().context("cannot run go")?.success(), "cannot install Contour {VERSION}");
    let module =
        Command::new("go").args(["mod", "download", "-json", &format!("{MODULE}@{VERSION}")]).output()?;
    let module: Value = serde_json::from_slice(&module.stdout)?;
    Ok((folder.join("contour"), module["Dir"].as_str().context("go has not downloaded Contour")?.into()))
}

/// It listens on loopback only, and logs beside its program.
fn serve(contour: &Path, kubeconfig: &Path) -> Result<Daemon> {
    let mut command = Command::new(contour);
    command.args(["serve", "--insecure", "--disable-leader-election", "--kubeconfig"]).arg(kubeconfig);
    let mut reserved = Vec::new();
    for listener in ["xds", "http", "health", "debug-http"] {
        let socket = reserved.push_mut(TcpListener::bind("127.0.0.1:0")?);
        command.arg(format!("--{listener}-address=127.0.0.1"));
        command.arg(format!("--{listener}-port={}", socket.local_addr()?.port()));
    }
    drop(reserved);
    let log = File::create(contour.with_extension("log"))?;
    Daemon::start(command.stdout(log.try_clone()?).stderr(log))
}

async fn compare(cluster: &Cluster) -> Result<()> {
    let ns = cluster.namespace().await?;
    let backends = cluster.apply(&ns, BACKENDS).await?;
    let specimen = |(name, spec)| {
        format!(
            "---\n{{apiVersion: projectcontour.io/v1, kind: HTTPProxy, metadata: {{name: {name}}}, spec: {spec}}}\n"
        )
    };
    let text: String = SPECIMENS.lines().filter_map(|line| line.split_once(": ")).map(specimen).collect();
    let proxies = cluster.apply(&ns, text).await?;
    println!("\nContour {VERSION} and the stand-in agree on:");
    for (proxy, expected) in
        (World { proxies: &proxies, services: &backends[..1], secrets: &backends[1..] }).verdicts()
    {
        let status = verdict::status(&1.into(), &expected);
        let gist = |status: &Value| {
            let valid = &status["conditions"][0];
            let errors =
                valid["errors"].as_array().into_iter().flatten().map(|it| json!([it["type"], it["reason"]]));
            json!([
                status["currentStatus"],
                valid["type"],
                valid["status"],
                valid["reason"],
                errors.collect::<Value>()
            ])
        };
        let agrees =
            |stored: &Value| condition(stored, "Valid").is_some() && gist(&stored["status"]) == gist(&status);
        let stored = cluster.wait_for(PROXY, &ns, &proxy, agrees).await.context(gist(&status))?;
        println!("  {:<8} {}", name(&stored), gist(&status));
    }
    Ok(())
}
