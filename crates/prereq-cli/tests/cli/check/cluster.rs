//! `--cluster`, against a real API server.

use std::{fs, path::Path};

use prereq_testkit::{ControlPlane, FaultProxy, Match, Result, Rule, Scope};

use super::{NONE, brief, deployment, mounting, object, reading, secret};
use crate::support::{Outcome, Scratch, run};

/// Checks `documents` over the cluster, or the cluster itself if there are none.
fn live(kubeconfig: &Path, namespace: &str, documents: &[String]) -> Outcome {
    let mut args =
        vec!["check", "--cluster", "--kubeconfig", kubeconfig.to_str().unwrap(), "-n", namespace, "-ojson"];
    args.extend(documents.first().map(|_| "-"));
    run(&args, &documents.concat())
}

#[tokio::test]
async fn a_target_in_the_cluster_counts_for_an_admin_and_for_a_reader_of_one_namespace() -> Result {
    let plane = ControlPlane::shared();
    let (cluster, ns) = (plane.cluster(), plane.cluster().namespace().await?);
    cluster.apply(&ns, &*(secret("db-creds") + &deployment("api", ""))).await?;
    let reader = cluster.identity(Scope::Namespace(&ns), &[Rule::read("*", &["*"])]).await?;
    let sound =
        [reading("web", "db-creds", "password"), object("Service", "api", "spec: {selector: {app: api}}")];
    let broken = [reading("web", "db-creds", "pasword"), mounting("other", "db-cerds")];
    for kubeconfig in [plane.kubeconfig(), reader.kubeconfig()] {
        assert_eq!(brief(live(kubeconfig, &ns, &sound).exits(0)), NONE);
        let outcome = live(kubeconfig, &ns, &broken);
        assert_eq!(
            brief(outcome.exits(1)),
            ["error missing-key Secret db-creds", "error not-found Secret db-cerds"]
        );
        outcome
            .says("did you mean `password`?")
            .says("did you mean `db-creds`?")
            .never_says("canary")
            .never_says("Y2FuYXJ5");
    }
    Ok(())
}

#[tokio::test]
async fn forbidden_is_could_not_verify_and_never_absent() -> Result {
    let plane = ControlPlane::shared();
    let (cluster, ns) = (plane.cluster(), plane.cluster().namespace().await?);
    cluster.apply(&ns, &*(secret("db") + &mounting("stored", "db"))).await?;
    let rules = [Rule::read("apps", &["deployments"]), Rule::read("", &["serviceaccounts"])];
    let user = cluster.identity(Scope::Namespace(&ns), &rules).await?;
    let outcome =
        live(user.kubeconfig(), &ns, &[mounting("web", "db"), deployment("api", "serviceAccountName: gone")]);
    assert_eq!(
        brief(outcome.exits(1)),
        ["warning forbidden Secret db", "error not-found ServiceAccount gone"]
    );
    outcome.says("could not verify Secret");
    live(user.kubeconfig(), &ns, &[]).exits(0).says("could not verify Secret").says("not checked: ");
    Ok(())
}

#[tokio::test]
async fn what_other_installs_bring_has_to_be_in_the_cluster() -> Result {
    let plane = ControlPlane::shared();
    let ns = plane.cluster().namespace().await?;
    let all = [
        secret("a, namespace: never-made"),
        deployment("b", "priorityClassName: gold"),
        object("none.example/v1 Thing", "c", ""),
    ];
    let found = brief(live(plane.kubeconfig(), &ns, &all).exits(1));
    assert_eq!(found[..2], ["error not-found Namespace never-made", "error not-found PriorityClass gold"]);
    assert!(found.len() == 3 && found[2].starts_with("error kind-not-installed"), "{found:?}");

    let crd = "spec: {group: none.example, scope: Namespaced, names: {kind: Thing, plural: things}}";
    let brought = [
        all.concat(),
        object("Namespace", "never-made", ""),
        object("scheduling.k8s.io/v1 PriorityClass", "gold", ""),
        object("apiextensions.k8s.io/v1 CustomResourceDefinition", "things.none.example", crd),
    ];
    assert_eq!(brief(live(plane.kubeconfig(), &ns, &brought).exits(0)), NONE);
    Ok(())
}

#[tokio::test]
async fn the_cluster_alone_is_checked_and_its_rbac_excuses_nothing() -> Result {
    let plane = ControlPlane::shared();
    let (cluster, ns) = (plane.cluster(), plane.cluster().namespace().await?);
    let binding = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}, \
                   subjects: [{kind: ServiceAccount, name: default}]";
    let stored = [
        object(
            "rbac.authorization.k8s.io/v1 Role",
            "r",
            "rules: [{apiGroups: [''], resources: [secrets], verbs: [create]}]",
        ),
        object("rbac.authorization.k8s.io/v1 RoleBinding", "r", binding),
        mounting("web", "gone"),
    ];
    cluster.apply(&ns, &*stored.concat()).await?;
    let outcome = live(plane.kubeconfig(), &ns, &[]);
    assert!(brief(outcome.exits(1)).contains(&"error not-found Secret gone".into()), "{outcome:?}");
    assert_eq!(outcome.json()["summary"]["errors"], 1);
    Ok(())
}

#[tokio::test]
async fn a_dead_api_service_leaves_the_rest_checked() -> Result {
    let plane = ControlPlane::start()?;
    let (cluster, ns) = (plane.cluster(), plane.cluster().namespace().await?);
    let spec = "spec: {group: dead.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1, \
                insecureSkipTLSVerify: true, service: {namespace: default, name: nothing}}";
    cluster.apply(&ns, &*object("apiregistration.k8s.io/v1 APIService", "v1.dead.example", spec)).await?;
    let kind = prereq_testkit::Kind::new("apiregistration.k8s.io/v1", "APIService");
    cluster.wait_for_condition(kind, "", "v1.dead.example", "Available", "False").await?;
    let reader = cluster.identity(Scope::Namespace(&ns), &[Rule::read("*", &["*"])]).await?;
    for kubeconfig in [plane.kubeconfig(), reader.kubeconfig()] {
        assert_eq!(
            brief(live(kubeconfig, &ns, &[mounting("web", "gone")]).exits(1)),
            ["error not-found Secret gone"]
        );
    }
    Ok(())
}

#[tokio::test]
async fn an_unreachable_cluster_exits_2_and_offline_nothing_is_asked() -> Result {
    let proxy = FaultProxy::start(&ControlPlane::shared().config())?;
    let scratch = Scratch::with(&[("db.yaml", &secret("db"))]);
    fs::copy(proxy.kubeconfig(), scratch.path("config")).unwrap();
    let mut offline = crate::support::prereq();
    offline.env("KUBECONFIG", scratch.path("config")).arg("check").arg(scratch.path("db.yaml"));
    Outcome::of(&mut offline, "").exits(0);
    assert!(proxy.requests(&Match::any()).is_empty());

    let _closed = proxy.refuse_connections();
    live(&scratch.path("config"), "default", &[secret("db")]).exits(2).says("cannot read the cluster");
    scratch.run(&["check", "--cluster"]).exits(2).says("kubeconfig");
    Ok(())
}
