//! First installs of published manifests are quiet.

use std::collections::{BTreeMap, BTreeSet};

use prereq_core::{
    Catalog, Files, GroupKind, Id, Object,
    catalog::Impact,
    manifest,
    suggest::{Suggester, Suggestion},
};
use prereq_testkit::{ControlPlane, Kind, Result};
use serde_json::json;

use super::{
    crd, deployment, secret,
    server::{Hooked, access, eventually},
};
use crate::{
    check::corpus::{INSTALLS, namespace},
    support::corpus,
};

/// With no Pods behind them these would stop other writes, so they are only tried.
const TRIED: [&str; 3] = ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService"];

fn read(set: &str) -> (Files, Catalog) {
    let manifests = manifest::read_paths(&[corpus("manifests").join(set)], true).manifests;
    let mut catalog = Catalog::default();
    for manifest in &manifests {
        catalog.learn(manifest.object());
    }
    (Files::new(manifests, namespace(set), |kind| catalog.scope(kind)), catalog)
}

/// The webhook is not asked about CRDs, nor about custom kinds with no rules.
fn is_installed(catalog: &Catalog, id: &Id) -> bool {
    *id.kind() != GroupKind::CRD && (catalog.is_native(id.kind()) || catalog.summary(id.kind()).is_some())
}

/// The targets that something else in the install could be taken for, with those who need them. Only here can the
/// order of the files matter.
fn contested<'f>(files: &'f Files, catalog: &Catalog) -> BTreeMap<Id, Vec<&'f Object>> {
    let suggester = Suggester::new(files);
    let mut contested: BTreeMap<Id, Vec<&Object>> = BTreeMap::new();
    for object in files.objects().filter(|object| is_installed(catalog, object.id())) {
        let references = catalog.references(object).into_iter().filter(|one| one.impact <= Impact::Degrades);
        let targets: BTreeSet<Id> = references.flat_map(|one| one.need.target.ids().to_vec()).collect();
        for id in targets.into_iter().filter(|id| id.kind().kind() != "Namespace") {
            if matches!(suggester.suggest(&id), Some(Suggestion::NearName(_) | Suggestion::SiblingKind(_))) {
                contested.entry(id).or_default().push(object);
            }
        }
    }
    contested
}

#[tokio::test]
#[ignore = "needs PREREQ_CORPUS"]
async fn first_installs_print_no_warning_in_any_order() -> Result {
    let plane = ControlPlane::start()?;
    let mut rig = Hooked::on(&plane, &[]).await?;
    rig.webhook["rules"] = access(&[])["webhook"].take();
    rig.webhook["namespaceSelector"]["matchExpressions"][0] =
        json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]});
    rig.cluster.register_webhook(&rig.ns, rig.webhook.clone()).await?;
    rig.apply(secret("db-creds", &[])).await?;
    let is_answering =
        || eventually(|| rig.admin().trying(&deployment("web", &["Secret/db-cerds"])).len(), &1);
    let (cluster, mut warnings, mut created, mut orders) = (&rig.cluster, Vec::new(), 0, 0);
    let value = |files: &Files, id: &Id| {
        let mut value = files.manifest(id).unwrap().value();
        value["metadata"]["namespace"] = id.namespace().into();
        value
    };

    for set in INSTALLS.into_iter().filter(|set| *set != "flux-example") {
        let (files, catalog) = read(set);
        let mut ids: Vec<&Id> = files.objects().map(|object| object.id()).collect();
        let is_custom = |kind: &&GroupKind| catalog.summary(kind).is_some() && !catalog.is_native(kind);
        for kind in ids.iter().map(|id| id.kind()).filter(is_custom).collect::<BTreeSet<_>>() {
            cluster.install_crds(crd(kind)).await?;
        }
        for name in ids.iter().filter_map(|id| id.namespace()).collect::<BTreeSet<_>>() {
            cluster
                .apply("", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
                .await?;
        }
        is_answering();

        // Those who need come before what they need, as far as kinds tell.
        ids.retain(|id| is_installed(&catalog, id) && id.kind().kind() != "Namespace");
        ids.sort_by_key(|id| std::cmp::Reverse(catalog.targets_of(id.kind()).len()));
        for id in ids {
            if TRIED.contains(&id.kind().kind()) {
                warnings.extend(rig.admin().trying(&value(&files, id)));
                continue;
            }
            warnings.extend(cluster.apply_for_warnings("", value(&files, id)).await?);
            created += 1;
        }

        for (target, referrers) in contested(&files, &catalog) {
            let stored = files.manifest(&target).map(|_| value(&files, &target));
            let kind = format!("prereq_cached_objects{{kind=\"{}\"", target.kind());
            if let Some(stored) = &stored {
                let namespace = target.namespace().unwrap_or_default();
                cluster.delete(Kind::of(stored), namespace, target.name()).await?;
                let count = cluster.list(Kind::of(stored), "").await?.len() as u64;
                eventually(|| rig.server.total(&kind), &count);
            }
            for referrer in referrers {
                let mut again = value(&files, referrer.id());
                again["metadata"]["name"] = "again".into();
                let namespace = referrer.id().namespace().unwrap_or("default");
                warnings.extend(super::server::Kubectl { namespace, ..rig.admin() }.trying(&again));
                orders += 1;
            }
            cluster.apply("", Vec::from_iter(stored)).await?;
        }
    }
    is_answering();
    // The API server has warnings of its own.
    warnings.retain(|warning| {
        ["does not exist", " lacks ", " has no "].iter().any(|ours| warning.contains(ours))
    });
    println!("{created} objects, and {orders} more creates in the worst order");
    assert_eq!(warnings, [""; 0]);
    assert!(created > 350 && orders > 0);
    Ok(())
}
