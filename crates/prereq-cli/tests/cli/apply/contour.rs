//! A stand-in that writes the status of HTTPProxies and Deployments.

mod verdict;

use prereq_testkit::{Cluster, Kind, Result};
use serde_json::Value;
use tokio::{sync::OnceCell, task::JoinSet};

pub use self::verdict::status;
use self::verdict::{World, name};
use super::rig::{ANY_SPEC, Rig, available, crd};

pub const PROXY: Kind = Kind::new("projectcontour.io/v1", "HTTPProxy");
const KINDS: [Kind; 4] = [PROXY, Kind::SERVICE, Kind::SECRET, Kind::DEPLOYMENT];

pub async fn install(cluster: &Cluster) -> Result {
    static INSTALLED: OnceCell<()> = OnceCell::const_new();
    let status = "status: {type: object, default: {currentStatus: NotReconciled}, x-kubernetes-preserve-unknown-fields: true, \
                  properties: {currentStatus: {type: string}}}";
    let definition = crd("projectcontour.io", "HTTPProxy", &format!("{ANY_SPEC}, {status}"));
    INSTALLED.get_or_try_init(|| cluster.install_crds(definition)).await.copied()
}

/// Judges what is there now, and returns that.
pub async fn reconcile(cluster: &Cluster, ns: &str) -> Result<Vec<Vec<Value>>> {
    let mut lists = Vec::new();
    for kind in KINDS {
        lists.push(cluster.list(kind, ns).await?);
    }
    let verdicts = World { proxies: &lists[0], services: &lists[1], secrets: &lists[2] }.verdicts();
    let proxies =
        lists[0].iter().map(|it| (PROXY, it, status(&it["metadata"]["generation"], &verdicts[name(it)])));
    let deployments = lists[3].iter().map(|it| (Kind::DEPLOYMENT, it, available(it)));
    for (kind, object, status) in proxies.chain(deployments).collect::<Vec<_>>() {
        cluster.patch_status(kind, ns, name(object), status).await?;
    }
    Ok(lists)
}

/// Reconciles after every change, until the result is dropped.
pub fn start(rig: &Rig) -> JoinSet<Result> {
    let (cluster, ns) = (rig.cluster.clone(), rig.ns.clone());
    let mut tasks = JoinSet::new();
    tasks.spawn(async move {
        loop {
            let seen = reconcile(&cluster, &ns).await?;
            let change = |index: usize| {
                let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
                let seen: Vec<Value> = seen[index].iter().map(version).collect();
                cluster.wait_for_list(KINDS[index], &ns, move |now| {
                    now.len() != seen.len() || now.iter().any(|object| !seen.contains(&version(object)))
                })
            };
            drop(tokio::select! { a = change(0) => a, b = change(1) => b, c = change(2) => c, d = change(3) => d });
        }
    });
    tasks
}
