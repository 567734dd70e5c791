//! A warning tells nothing that its requester could not read.
//!
//! Each write also has a mistake about a ConfigMap, which all these users may hear of. That warning shows that the
//! webhook has answered in full.

use prereq_testkit::{ControlPlane, Identity, Result, Rule, Scope};
use serde_json::json;

use super::{
    config_map, deployment, object, secret,
    server::{Hooked, eventually},
};

const CONTROL: &str = "ConfigMap ns/setings does not exist; did you mean settings?";
const NEAR: &str = "Secret ns/db-cerds does not exist; did you mean db-creds?";
const ABSENT: &str = "Secret ns/db-cerds does not exist";
const KEY: &str = "Secret ns/db-creds lacks key host; its keys: password";
const SIBLING: &str = "ConfigMap ns/db-creds does not exist; a Secret of that name exists";
const NO_SIBLING: &str = "ConfigMap ns/db-creds does not exist";
const NEEDS: [&str; 4] =
    ["ConfigMap/setings", "Secret/db-cerds", "Secret/db-creds/host", "ConfigMap/db-creds"];

fn rules(more: &[Rule]) -> Vec<Rule> {
    let writes = Rule::new("apps", &["deployments"], &["get", "create", "patch"]);
    [&[writes, Rule::read("", &["configmaps"])], more].concat()
}

async fn user(rig: &Hooked<'_>, more: &[Rule]) -> Result<Identity> {
    rig.cluster.identity(Scope::Namespace(&rig.ns), &rules(more)).await
}

async fn shop(flags: &[&str]) -> Result<Hooked<'static>> {
    let rig = Hooked::on(ControlPlane::shared(), flags).await?;
    rig.apply([secret("db-creds", &["password"]), config_map("settings"), deployment("web", &[])]).await?;
    Ok(rig)
}

#[tokio::test]
async fn existence_keys_and_near_names_each_take_their_own_right() -> Result {
    let rig = shop(&[]).await?;
    let update = deployment("web", &NEEDS);
    eventually(|| rig.admin().trying(&update), &[SIBLING, CONTROL, NEAR, KEY]);

    let get = Rule::new("", &["secrets"], &["get"]);
    let cases: [(&[Rule], &[&str]); 5] = [
        (&[], &[NO_SIBLING, CONTROL]),
        (&[Rule::new("", &["secrets"], &["create", "update", "patch", "delete"])], &[NO_SIBLING, CONTROL]),
        (&[get.clone().names(&["db-creds"])], &[SIBLING, CONTROL, KEY]),
        (&[get.clone().names(&["db-cerds"])], &[NO_SIBLING, CONTROL, ABSENT]),
        (std::slice::from_ref(&get), &[SIBLING, CONTROL, ABSENT, KEY]),
    ];
    for (rules, told) in cases {
        let user = user(&rig, rules).await?;
        let look = || {
            let warnings = rig.user(&user).trying(&update);
            assert!(warnings.iter().all(|warning| told.contains(&warning.as_str())), "{warnings:#?}");
            warnings
        };
        eventually(look, &told);
    }

    let mut reader = user(&rig, &[]).await?;
    reader.set_rules(Scope::Namespace(&rig.other), &[Rule::read("", &["secrets"])]).await?;
    eventually(|| rig.user(&reader).trying(&update), &[NO_SIBLING, CONTROL]);

    // Answers are kept only briefly, either way.
    reader.set_rules(Scope::Namespace(&rig.ns), &rules(&[Rule::read("", &["secrets"])])).await?;
    eventually(|| rig.user(&reader).trying(&update), &[SIBLING, CONTROL, NEAR, KEY]);
    reader.set_rules(Scope::Namespace(&rig.ns), &rules(&[])).await?;
    eventually(|| rig.user(&reader).trying(&update), &[NO_SIBLING, CONTROL]);
    Ok(())
}

#[tokio::test]
async fn dependants_are_named_only_where_the_requester_may_list_them() -> Result {
    let rig = shop(&[]).await?;
    let dependant = |name: &str| {
        let mut dependant = deployment(name, &[]);
        let target = format!("/namespaces/{}/Secret/db-creds", rig.ns);
        dependant["metadata"]["annotations"] = json!({"config.kubernetes.io/depends-on": target});
        dependant
    };
    let spec = json!({"imagePullSecrets": [{"name": "db-creds"}]});
    rig.apply([dependant("near"), object("v1", "ServiceAccount", "puller", spec)]).await?;
    rig.cluster.apply(&rig.other, dependant("far")).await?;
    let by = |dependant: &str| format!("Secret ns/db-creds is needed by {dependant}");
    let (account, near) = (by("ServiceAccount ns/puller"), by("Deployment ns/near"));
    eventually(|| rig.admin().deleting("secret/db-creds").len(), &3);

    let base = [Rule::new("", &["secrets"], &["get", "delete"]), Rule::read("", &["serviceaccounts"])];
    let without_list = user(&rig, &base).await?;
    eventually(|| rig.user(&without_list).deleting("secret/db-creds"), &[&*account]);
    let with_list = user(&rig, &[&base[..], &[Rule::read("apps", &["deployments"])]].concat()).await?;
    eventually(|| rig.user(&with_list).deleting("secret/db-creds"), &[account, near]);
    Ok(())
}

#[tokio::test]
async fn nothing_is_told_when_rights_cannot_be_reviewed() -> Result {
    let mut rig = shop(&[]).await?;
    let update = deployment("web", &NEEDS);
    eventually(|| rig.admin().trying(&update).len(), &4);
    // Its watches stay open.
    rig.account.set_rules(Scope::Cluster, &[Rule::read("", &["configmaps"])]).await?;
    let reader = user(&rig, &[Rule::read("", &["secrets"])]).await?;
    let has_failed = || {
        assert_eq!(rig.user(&reader).trying(&update), [""; 0]);
        rig.server.log().contains("cannot tell what a requester may read")
    };
    eventually(has_failed, &true);
    Ok(())
}

#[tokio::test]
async fn without_secrets_it_needs_no_right_to_them_and_says_nothing_of_them() -> Result {
    let rig = shop(&["--no-secrets"]).await?;
    eventually(|| rig.admin().trying(&deployment("web", &NEEDS)), &[NO_SIBLING, CONTROL]);
    assert!(!rig.server.log().to_lowercase().contains("forbidden"));
    assert_eq!(rig.server.samples("prereq_watches{kind=\"Secret\""), [""; 0]);
    Ok(())
}
