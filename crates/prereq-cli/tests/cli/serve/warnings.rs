//! What kubectl prints.

use prereq_testkit::{ControlPlane, Fault, FaultProxy, Match, Result, Verb};
use serde_json::{Value, json};

use super::{
    config_map, deployment, object, secret,
    server::{Hooked, Kubectl, Server, eventually, webhook_flags},
};
use crate::support::{Scratch, run};

const TYPO: &str = "Secret ns/db-cerds does not exist; did you mean db-creds?";
const NOTHING: [&str; 0] = [];

fn ingress(port: u16) -> Value {
    let backend = json!({"service": {"name": "shop", "port": {"number": port}}});
    object("networking.k8s.io/v1", "Ingress", "shop", json!({"spec": {"defaultBackend": backend}}))
}

#[tokio::test]
async fn a_create_warns_only_of_mistakes_and_an_update_also_of_what_it_adds() -> Result {
    let rig = Hooked::on(ControlPlane::shared(), &[]).await?;
    let service = object("v1", "Service", "shop", json!({"spec": {"ports": [{"port": 80}]}}));
    let mut issued = ingress(80);
    issued["metadata"] = json!({"name": "issued", "annotations": {"cert-manager.io/issuer": "ca"}});
    issued["spec"]["tls"] = json!([{"secretName": "db-certs"}]);
    let stored = deployment("stored", &["Secret/long-gone"]);
    rig.apply([secret("placeholder", &[]), config_map("settings"), service, issued, stored]).await?;
    rig.apply(secret("db-creds", &["password", "user"])).await?;
    let kubectl = rig.admin();
    let creating = |needs: &[&str]| kubectl.trying(&deployment("web", needs));

    eventually(|| creating(&["Secret/db-cerds"]), &[TYPO]);
    let sibling = "Secret ns/settings does not exist; a ConfigMap of that name exists";
    eventually(|| creating(&["Secret/settings"]), &[sibling]);
    let keys = [
        "Secret ns/db-creds lacks key host; its keys: password, user",
        "Secret ns/db-creds lacks key pasword; did you mean password?",
    ];
    eventually(|| creating(&["Secret/db-creds/pasword/host"]), &keys);
    eventually(|| kubectl.trying(&ingress(8080)), &["Service ns/shop has no port 8080; its ports: TCP 80"]);
    // Absent, still to be filled, promised though near another name, and sound.
    let quiet = ["Secret/later", "Secret/placeholder/key", "Secret/db-certs/other", "Secret/db-creds/user"];
    eventually(|| creating(&[&quiet[..], &["Secret/db-cerds"]].concat()), &[TYPO]);

    let update = deployment("stored", &["Secret/long-gone", "Secret/later", "Secret/db-certs"]);
    eventually(|| kubectl.trying(&update), &["Secret ns/later does not exist"]);

    let mut ignoring = deployment("web", &["Secret/db-cerds", "Secret/db-creds/pasword"]);
    ignoring["metadata"]["annotations"] = json!({"prereq/ignore": "not-found"});
    eventually(|| kubectl.trying(&ignoring), &[keys[1]]);

    let mut copy = deployment("web-1", &["Secret/db-cerds"]);
    copy["kind"] = "ReplicaSet".into();
    eventually(|| kubectl.trying(&copy), &[TYPO]);
    copy["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": true}]);
    assert_eq!(kubectl.trying(&copy), NOTHING);

    let many: Vec<String> = (0..200).map(|number| format!("Secret/db-creds/key-{number}")).collect();
    let many: Vec<&str> = many.iter().map(String::as_str).collect();
    eventually(|| creating(&many).last().is_some_and(|last| last.starts_with("and ")), &true);

    // It is admitted, in the way that people apply.
    let typo = deployment("web", &["Secret/db-cerds"]).to_string();
    kubectl.run(&["apply", "-f-"], &typo).exits(0).says("deployment.apps/web created");
    let log = rig.server.log();
    assert!(!log.contains("canary") && !log.contains(rig.site.path().trim_start_matches("/validate/")));
    Ok(())
}

#[tokio::test]
async fn a_deletion_names_those_who_need_the_object() -> Result {
    let rig = Hooked::on(ControlPlane::shared(), &[]).await?;
    let mut optional = deployment("optional", &["Secret/db"]);
    optional["spec"]["template"]["spec"]["volumes"][0]["secret"]["optional"] = true.into();
    let mut maker = deployment("maker", &[]);
    maker["metadata"]["annotations"] = json!({"prereq/provides": "Secret/remade"});
    rig.apply([secret("db", &["user"]), secret("unused", &[]), secret("remade", &[]), config_map("all")])
        .await?;
    rig.apply([optional, maker, deployment("web", &["Secret/db", "Secret/remade"])]).await?;
    rig.apply(deployment("api", &["Secret/db/user"])).await?;
    let kubectl = rig.admin();

    let needed =
        ["Secret ns/db is needed by Deployment ns/api", "Secret ns/db is needed by Deployment ns/web"];
    eventually(|| kubectl.deleting("secret/db"), &needed);
    assert_eq!(kubectl.deleting("secret/unused"), NOTHING);
    assert_eq!(kubectl.deleting("secret/remade"), NOTHING);

    rig.apply(
        (0..12).map(|number| deployment(&format!("n{number}"), &["ConfigMap/all"])).collect::<Vec<_>>(),
    )
    .await?;
    eventually(
        || kubectl.deleting("configmap/all").into_iter().skip(8).collect::<Vec<_>>(),
        &["ConfigMap ns/all is needed by more"],
    );
    kubectl.run(&["delete", "secret/db"], "").exits(0).says("deleted");
    Ok(())
}

#[tokio::test]
async fn an_unsynced_server_says_nothing_and_a_dead_one_blocks_nothing() -> Result {
    let mut rig = Hooked::on(ControlPlane::shared(), &[]).await?;
    rig.apply(secret("db-creds", &[])).await?;
    let typo = deployment("web", &["Secret/db-cerds"]);
    eventually(|| rig.admin().trying(&typo), &[TYPO]);

    rig.server.kill();
    assert_eq!(rig.admin().trying(&typo), NOTHING);
    rig.apply(deployment("other", &["Secret/db-creds"])).await?;
    rig.admin().run(&["delete", "deployment/other"], "").exits(0);

    // An Ingress could promise the Secret.
    let proxy = FaultProxy::start(&rig.account.config())?;
    let slow = proxy.inject(Match::resource("ingresses").verb(Verb::List), Fault::Status(500));
    let listen = webhook_flags([&rig.site.certificate_file(), &rig.site.key_file(), &rig.site.token_file()]);
    let flags = [&listen.each_ref().map(String::as_str)[..], &["--no-events"]].concat();
    let server = Server::spawn(proxy.kubeconfig(), &flags);
    rig.webhook["clientConfig"] = rig.site.client_config(server.address("admission reviews"));
    rig.webhook["failurePolicy"] = "Fail".into();
    rig.cluster.register_webhook(&rig.ns, rig.webhook.clone()).await?;
    eventually(
        || server.get("/readyz"),
        &"cannot list ingresses.networking.k8s.io: the API server answered 500\n",
    );
    assert_eq!(rig.admin().trying(&typo), NOTHING);
    slow.release();
    eventually(|| rig.admin().trying(&typo), &[TYPO]);
    Ok(())
}

#[tokio::test]
async fn what_is_no_review_or_lacks_the_token_is_refused() -> Result {
    let rig = Hooked::on(ControlPlane::shared(), &[]).await?;
    let address = rig.server.address("admission reviews");
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": format!("https://{address}"), "certificate-authority": rig.site.certificate_file()}}],
        "users": [{"name": "c", "user": {"token": "none"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
    });
    let scratch = Scratch::with(&[("kubeconfig", &kubeconfig.to_string())]);
    let direct = Kubectl { kubeconfig: &scratch.path("kubeconfig"), ..rig.admin() };
    let post = |path: &str, body: &str| direct.run(&["create", "--raw", path, "-f", "-"], body);
    let review = |object: Value| {
        let kind = json!({"group": "apps", "version": "v1", "kind": "Deployment"});
        let request = json!({"uid": "1", "kind": kind, "userInfo": {}, "object": object});
        json!({"apiVersion": "admission.k8s.io/v1", "request": request}).to_string()
    };
    let (path, sound) = (rig.site.path(), review(deployment("web", &[])));

    post("/validate", &sound).exits(1).says("NotFound");
    post("/validate/0123456789abcdef", &sound).exits(1).says("NotFound");
    post(&path, "{").exits(1).says("BadRequest");
    // The refusal may overtake the body, and kubectl then reports the closed connection.
    post(&path, &(sound.clone() + &" ".repeat(8 << 20))).exits(1).never_says("allowed");
    for body in [review(json!({"metadata": 7})), sound] {
        assert_eq!(post(&path, &body).exits(0).json()["response"]["allowed"], true);
    }

    run(&["serve", "--listen=127.0.0.1:0", "--tls-cert=a", "--tls-key=b"], "").exits(2).says("--token-file");
    run(&["serve", "--grace=soon"], "").exits(2).says("such as 90s");
    Ok(())
}
