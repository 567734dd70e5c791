//! `cargo xtask demo`: the router operator holds one resource for a missing Secret, and then releases it.

mod screen;

use std::time::Instant;

use anyhow::Result;
use prereq_testkit::{Cluster, ControlPlane, Kind, Manifests};
use serde_json::{Value, json};

const SITE_FILE: &str = "examples/router/site.yaml";
const NAMESPACE: &str = "west";
const SECRET: &str = "site-tls";
const HELD: (Kind, &str) = (Kind::new("skupper.io/v2alpha1", "RouterAccess"), "peers");

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    screen::step(1, "Start a throwaway control plane, and the router operator");
    screen::say("A real etcd and kube-apiserver, on loopback. The first run downloads them.");
    screen::say("Your kubeconfig is not read.");
    let plane = ControlPlane::start()?;
    let cluster = &plane.cluster();
    cluster.install_crds(router::crds()).await?;
    let _operator = router::operator().start(plane.client());

    screen::step(2, &format!("Apply {SITE_FILE}"));
    screen::say("Four resources feed one router configuration. One names a Secret that does not exist.\n");
    let mut resources = include_str!("../../examples/router/site.yaml").objects()?;
    cluster.apply(NAMESPACE, &resources).await?;
    resources.retain(|resource| Kind::of(resource) != Kind::NAMESPACE);
    screen::resources(&settled(cluster, &resources, Some(HELD)).await?);
    let before = configuration(cluster).await?;
    screen::say("That one is held, and says why. The router has everything else:\n");
    screen::entities(&before, &before);

    screen::step(3, &format!("Create the Secret {NAMESPACE}/{SECRET}"));
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": SECRET},
        "stringData": {"ca.crt": "demo", "tls.crt": "demo", "tls.key": "demo"},
    });
    let started = Instant::now();
    cluster.apply(NAMESPACE, secret).await?;
    cluster.wait_for_condition(HELD.0, NAMESPACE, HELD.1, "Ready", "True").await?;
    let took = started.elapsed();
    screen::resources(&settled(cluster, &resources, None).await?);
    screen::entities(&configuration(cluster).await?, &before);
    screen::headline(&format!(
        "Released in {} ms, from the request for the Secret to Ready, in a debug build.",
        took.as_millis()
    ));
    screen::say("Nothing was edited and no timer fired. The reconciler had asked for the Secret, so");
    screen::say("prereq woke it when the Secret came. The operator has no watch, index or requeue code.");

    screen::step(4, "Go on from here");
    screen::say("Read the operator:    examples/router/src/lib.rs");
    screen::say(&format!("Run it on files:      cargo run -p router -- plan {SITE_FILE}"));
    screen::say("The control plane and its files are removed now.\n");
    Ok(())
}

/// The resources as they are stored, once all but the `held` one are ready.
async fn settled(
    cluster: &Cluster,
    resources: &[Value],
    held: Option<(Kind<'_>, &str)>,
) -> Result<Vec<Value>> {
    let mut stored = Vec::new();
    for resource in resources {
        let (kind, name) = (Kind::of(resource), resource["metadata"]["name"].as_str().unwrap_or_default());
        let is_settled = |resource: &Value| {
            let status = &resource["status"];
            if held == Some((kind, name)) {
                status["message"] == format!("Secret {NAMESPACE}/{SECRET} not found")
            } else {
                status["status"] == "Ready"
            }
        };
        stored.push(cluster.wait_for(kind, NAMESPACE, name, is_settled).await?);
    }
    Ok(stored)
}

/// The type and the name of each entity in the router's file.
async fn configuration(cluster: &Cluster) -> Result<Vec<(String, String)>> {
    let stored = cluster.wait_until_exists(Kind::CONFIG_MAP, NAMESPACE, "skupper-router").await?;
    let entities: Vec<(String, Value)> =
        serde_json::from_str(stored["data"]["skrouterd.json"].as_str().unwrap_or_default())?;
    let name = |attributes: &Value| {
        attributes["name"].as_str().or(attributes["id"].as_str()).unwrap_or_default().to_owned()
    };
    Ok(entities.into_iter().map(|(sort, attributes)| (sort, name(&attributes))).collect())
}
