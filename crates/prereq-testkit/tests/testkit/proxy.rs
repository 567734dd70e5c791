//! The fault proxy.

use crate::{config_map, setup};
use futures::{FutureExt, StreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    api::{DeleteParams, ListParams, PostParams, WatchEvent, WatchParams},
};
use prereq_testkit::{
    Cluster, ControlPlane, Error, Fault, FaultProxy, Kind, Match, Result, Rule, Scope, Verb,
};
use serde_json::{Value, json};
use std::{io::ErrorKind, net::TcpStream, time::Duration};

struct Fixture {
    /// Goes straight to the server.
    admin: Cluster,
    ns: String,
    proxy: FaultProxy,
    /// Goes through the proxy.
    user: Cluster,
    api: Api<ConfigMap>,
}

async fn fixture() -> Result<Fixture> {
    let (admin, ns) = setup().await?;
    let proxy = FaultProxy::start(&ControlPlane::shared().config())?;
    let (user, api) = (Cluster::connect(proxy.config())?, Api::namespaced(proxy.client(), &ns));
    Ok(Fixture { admin, ns, proxy, user, api })
}

fn config_maps() -> Match {
    Match::resource("configmaps")
}

impl Fixture {
    async fn set(&self, value: &str) -> Result {
        self.admin.apply(&self.ns, config_map("a", value)).await.map(drop)
    }

    async fn stored(&self) -> Result<Option<Value>> {
        Ok(self.admin.get(Kind::CONFIG_MAP, &self.ns, "a").await?.map(|object| object["data"]["key"].clone()))
    }

    /// A watch of `a` from now on, with each event as its value or its error code.
    async fn watch(&self) -> BoxStream<'static, String> {
        let direct = Api::<ConfigMap>::namespaced(self.admin.client(), &self.ns);
        let version = direct.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap();
        let params = WatchParams::default().fields("metadata.name=a").disable_bookmarks();
        let events = self.api.watch(&params, &version).await.unwrap();
        events
            .map(|event| match event {
                Ok(WatchEvent::Added(a) | WatchEvent::Modified(a)) => a.data.unwrap()["key"].clone(),
                Ok(WatchEvent::Error(status)) => status.code.to_string(),
                other => format!("{other:?}"),
            })
            .boxed()
    }
}

#[tokio::test]
async fn requests_are_recorded_in_the_terms_of_kubernetes() -> Result {
    let f = fixture().await?;
    let ns = f.ns.as_str();
    let a = serde_json::from_value(config_map("a", "1")).unwrap();
    let a = f.api.create(&PostParams::default(), &a).await.unwrap();
    f.api.replace("a", &PostParams::default(), &a).await.unwrap();
    f.user.apply(ns, config_map("a", "2")).await?;
    f.user.patch(Kind::CONFIG_MAP, ns, "a", json!({})).await?;
    f.api.list_metadata(&ListParams::default()).await.unwrap();
    drop(f.watch().await);
    f.api.delete("a", &DeleteParams::default().dry_run()).await.unwrap();
    f.user.patch_status(Kind::DEPLOYMENT, ns, "d", json!({})).await.unwrap_err();
    f.user.patch_status(Kind::NAMESPACE, "", ns, json!({})).await?;
    f.user.get(Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole"), "", "system:node").await?;

    let mut requests = f.proxy.requests(&Match::any());
    requests.retain(|request| !request.resource.is_empty());
    let seen: Vec<_> = requests
        .iter()
        .map(|r| (r.verb, &*r.group, &*r.resource, &*r.subresource, &*r.namespace, &*r.name, r.code.unwrap()))
        .collect();
    assert_eq!(
        seen,
        [
            (Verb::Create, "", "configmaps", "", ns, "a", 201),
            (Verb::Update, "", "configmaps", "", ns, "a", 200),
            (Verb::Apply, "", "configmaps", "", ns, "a", 200),
            (Verb::Patch, "", "configmaps", "", ns, "a", 200),
            (Verb::List, "", "configmaps", "", ns, "", 200),
            (Verb::Watch, "", "configmaps", "", ns, "a", 200),
            (Verb::Delete, "", "configmaps", "", ns, "a", 200),
            (Verb::Patch, "apps", "deployments", "status", ns, "d", 404),
            (Verb::Patch, "", "namespaces", "status", "", ns, 200),
            (Verb::Get, "rbac.authorization.k8s.io", "clusterroles", "", "", "system:node", 200),
        ]
    );
    assert_eq!(requests.iter().position(|request| request.metadata_only), Some(4));
    assert_eq!(requests.iter().position(|request| request.dry_run), Some(6));
    assert_eq!(f.proxy.writes().len(), 7);
    assert_eq!(f.proxy.requests(&Match::any().subresource("status").group("apps")).len(), 1);
    f.proxy.clear_requests();
    assert_eq!(f.proxy.requests(&Match::any()), []);
    Ok(())
}

#[tokio::test]
async fn it_needs_its_token_and_forwards_as_its_identity() -> Result {
    let (cluster, ns) = setup().await?;
    let identity = cluster.identity(Scope::Namespace(&ns), &[Rule::read("", &["configmaps"])]).await?;
    let proxy = FaultProxy::start(&identity.config())?;
    for token in [None, Some("mistyped".into())] {
        let mut config = proxy.config();
        config.auth_info.token = token;
        let refused = Cluster::connect(config)?.list(Kind::CONFIG_MAP, &ns).await.unwrap_err();
        assert_eq!(refused.code(), Some(401));
    }
    assert_eq!(proxy.requests(&Match::any()), []);

    let user = Cluster::connect(proxy.config())?;
    user.list(Kind::CONFIG_MAP, &ns).await?;
    let forbidden = user.list(Kind::SECRET, &ns).await.unwrap_err();
    assert!(forbidden.to_string().contains(&identity.username()), "{forbidden}");
    Ok(())
}

#[tokio::test]
async fn its_kubeconfig_works_for_kubectl_and_kube() -> Result {
    let f = fixture().await?;
    let mut kubectl = ControlPlane::shared().kubectl().expect("kubectl is installed");
    kubectl.env("KUBECONFIG", f.proxy.kubeconfig());
    let output =
        kubectl.args(["-n", &f.ns, "create", "configmap", "a", "--from-literal=key=1"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(f.proxy.requests(&config_maps().verb(Verb::Create).namespace(&f.ns)).len(), 1);

    let kubeconfig = kube::config::Kubeconfig::read_from(f.proxy.kubeconfig()).unwrap();
    let api = Api::<ConfigMap>::namespaced(kubeconfig.try_into().unwrap(), &f.ns);
    assert_eq!(api.get("a").await.unwrap().data.unwrap()["key"], "1");

    let (kubeconfig, address) = (f.proxy.kubeconfig().to_owned(), f.proxy.config().cluster_url);
    assert_eq!(address.host(), Some("127.0.0.1"));
    drop(f);
    assert!(!kubeconfig.exists());
    Ok(())
}

#[tokio::test]
async fn statuses_strike_only_what_matches_and_only_so_often() -> Result {
    let f = fixture().await?;
    let code = async |name: &str| match f.api.get(name).await {
        Err(kube::Error::Api(status)) => status.code,
        other => panic!("{other:?}"),
    };
    for status in [403, 429, 500, 503] {
        let fault = f.proxy.inject(config_maps().verb(Verb::Get).name("a"), Fault::Status(status));
        assert_eq!([code("a").await, code("b").await, code("a").await], [status, 404, status]);
        assert_eq!(fault.hits(), 2);
    }
    f.proxy.inject_times(config_maps(), Fault::Status(500), 2).detach();
    f.proxy.inject_times(config_maps(), Fault::Status(503), 1).detach();
    assert_eq!([code("a").await, code("a").await, code("a").await, code("a").await], [500, 500, 503, 404]);
    let later = f.proxy.inject_after(config_maps(), Fault::Status(500), 2);
    assert_eq!([code("a").await, code("a").await, code("a").await, code("a").await], [404, 404, 500, 500]);
    assert_eq!(later.hits(), 2);
    later.release();

    let _forbid = f.proxy.inject(Match::any().writes(), Fault::Status(403));
    let forbidden = f.user.apply(&f.ns, config_map("a", "1")).await.unwrap_err();
    assert!(forbidden.to_string().contains(r#"cannot patch resource "configmaps""#), "{forbidden}");
    assert_eq!(f.stored().await?, None);
    assert_eq!(f.proxy.writes()[0].faults, [Fault::Status(403)]);
    Ok(())
}

#[tokio::test]
async fn a_held_write_arrives_on_release() -> Result {
    let f = fixture().await?;
    let hold = f.proxy.inject(config_maps().writes(), Fault::Hold);
    let release = async {
        assert_eq!(f.proxy.wait_for_request(|request| request.verb == Verb::Apply).await?.code, None);
        hold.wait_for_hits(1).await?;
        assert_eq!(f.stored().await?, None);
        hold.release();
        f.proxy.wait_for_request(|request| request.code == Some(201)).await
    };
    tokio::try_join!(f.user.apply(&f.ns, config_map("a", "1")), release)?;
    assert_eq!(f.stored().await?, Some("1".into()));
    Ok(())
}

#[tokio::test]
async fn a_delayed_request_is_overtaken() -> Result {
    let f = fixture().await?;
    let delay = f.proxy.inject(config_maps().name("a"), Fault::Delay(Duration::from_hours(1)));
    let _brief = f.proxy.inject(config_maps().name("b"), Fault::Delay(Duration::from_millis(1)));
    let overtake = async {
        delay.wait_for_hits(1).await?;
        f.user.apply(&f.ns, config_map("b", "1")).await
    };
    tokio::select! {
        early = f.user.apply(&f.ns, config_map("a", "1")) => panic!("{early:?}"),
        overtaken = overtake => overtaken?,
    };
    assert_eq!(f.stored().await?, None);
    Ok(())
}

#[tokio::test]
async fn a_held_response_is_stale() -> Result {
    let f = fixture().await?;
    f.set("old").await?;
    let hold = f.proxy.inject(config_maps(), Fault::HoldResponse);
    let change = async {
        hold.wait_for_hits(1).await?;
        f.set("new").await?;
        assert_eq!(f.stored().await?, Some("new".into()));
        hold.release();
        Ok(true)
    };
    let (read, _) = tokio::try_join!(f.user.get(Kind::CONFIG_MAP, &f.ns, "a"), change)?;
    assert_eq!(read.unwrap()["data"]["key"], "old");
    Ok(())
}

#[tokio::test]
async fn a_lost_response_hides_a_write_that_a_disconnect_prevents() -> Result {
    let f = fixture().await?;
    let write = async || f.user.apply(&f.ns, config_map("a", "1")).await;
    f.proxy.inject_times(config_maps(), Fault::Disconnect, 1).detach();
    assert!(matches!(write().await, Err(Error::Transport { .. })));
    assert_eq!(f.stored().await?, None);

    f.proxy.inject_times(config_maps(), Fault::LoseResponse, 1).detach();
    // Neither a read nor a failed write uses it up.
    f.user.list(Kind::CONFIG_MAP, &f.ns).await?;
    assert_eq!(f.user.patch(Kind::CONFIG_MAP, &f.ns, "a", json!({})).await.unwrap_err().code(), Some(404));
    assert!(matches!(write().await, Err(Error::Transport { .. })));
    assert_eq!(f.stored().await?, Some("1".into()));
    assert_eq!(f.proxy.writes().last().unwrap().code, Some(201));
    write().await.map(drop)
}

#[tokio::test]
async fn an_outage_refuses_connections_and_breaks_watches() -> Result {
    let f = fixture().await?;
    let address = f.proxy.config().cluster_url.authority().unwrap().to_string();
    let mut events = f.watch().await;
    let (first, second) = (f.proxy.refuse_connections(), f.proxy.refuse_connections());
    assert_eq!(f.proxy.open_watches(&Match::any()), 0);
    assert_eq!(events.next().await, None);
    first.release();
    // A child that another test is spawning can hold a copy of the listener for a moment.
    let refused =
        || TcpStream::connect(&address).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
    crate::eventually("connections to be refused", refused);
    second.release();
    f.user.apply(&f.ns, config_map("a", "1")).await.map(drop)
}

#[tokio::test]
async fn open_watches_are_counted() -> Result {
    let f = fixture().await?;
    let (one, two) = (f.watch().await, f.watch().await);
    assert_eq!(f.proxy.open_watches(&config_maps()), 2);
    assert_eq!(f.proxy.open_watches(&Match::resource("secrets")), 0);
    drop(one);
    f.proxy.wait_for_watches(&Match::any(), 1).await?;

    let proxy = f.proxy.with_timeout(Duration::from_millis(10));
    let timeout = proxy.wait_for_watches(&Match::any(), 0).await.unwrap_err().to_string();
    assert!(timeout.contains("1 open watches") && timeout.contains("watch /api/v1/namespaces/"), "{timeout}");
    drop(two);
    Ok(())
}

#[tokio::test]
async fn a_stalled_watch_catches_up() -> Result {
    let f = fixture().await?;
    let (mut stalled, mut free) = (f.watch().await, f.watch().await);
    let stall = f.proxy.inject_times(config_maps(), Fault::StallWatch, 1);
    for value in ["1", "2"] {
        f.set(value).await?;
        assert_eq!(free.next().await.unwrap(), value);
    }
    assert_eq!(stalled.next().now_or_never(), None);
    stall.release();
    f.set("3").await?;
    assert_eq!(stalled.take(3).collect::<Vec<_>>().await, ["1", "2", "3"]);
    Ok(())
}

#[tokio::test]
async fn hidden_events_never_arrive() -> Result {
    let f = fixture().await?;
    let mut before = f.watch().await;
    f.set("shown").await?;
    assert_eq!(before.next().await.unwrap(), "shown");
    let hide = f.proxy.inject(config_maps(), Fault::HideEvents);
    let during = f.watch().await;
    f.set("hidden").await?;
    assert_eq!(f.proxy.open_watches(&config_maps()), 2);
    hide.release();
    assert_eq!(f.proxy.open_watches(&config_maps()), 0);
    assert_eq!(before.chain(during).collect::<Vec<_>>().await, ["410", "410"]);
    Ok(())
}

#[tokio::test]
async fn watches_are_cut_and_expired() -> Result {
    let f = fixture().await?;
    let events = f.watch().await;
    assert_eq!(f.proxy.cut_watches(Match::resource("secrets")), 0);
    assert_eq!(f.proxy.cut_watches(config_maps()), 1);
    assert_eq!(events.count().await, 0);

    let events = f.watch().await;
    assert_eq!(f.proxy.expire_watches(config_maps()), 1);
    assert_eq!(events.collect::<Vec<_>>().await, ["410"]);

    let _expire = f.proxy.inject(config_maps(), Fault::ExpireWatch);
    assert_eq!(f.watch().await.collect::<Vec<_>>().await, ["410"]);
    Ok(())
}

#[tokio::test]
async fn a_recorder_resumes_after_a_cut_and_admits_a_gap() -> Result {
    let f = fixture().await?;
    let recorder = f.user.record(Kind::CONFIG_MAP, &f.ns, "a").await?;
    f.proxy.wait_for_watches(&config_maps(), 1).await?;
    let outage = f.proxy.refuse_connections();
    f.set("1").await?;
    f.set("2").await?;
    outage.release();
    assert_eq!(recorder.revisions().await?.len(), 2);

    f.proxy.expire_watches(config_maps());
    let gap = recorder.wait_for(|_| false).await.unwrap_err();
    assert!(gap.to_string().contains("has a gap"), "{gap}");
    Ok(())
}

#[tokio::test]
async fn a_wait_lists_again_after_hidden_events() -> Result {
    let f = fixture().await?;
    f.set("1").await?;
    let hide = f.proxy.inject(config_maps(), Fault::HideEvents);
    let delete = async {
        hide.wait_for_hits(1).await?;
        f.admin.delete(Kind::CONFIG_MAP, &f.ns, "a").await?;
        hide.release();
        Ok(())
    };
    tokio::try_join!(f.user.wait_until_gone(Kind::CONFIG_MAP, &f.ns, "a"), delete)?;
    assert_eq!(f.proxy.requests(&config_maps().verb(Verb::List)).len(), 2);
    Ok(())
}

#[test]
#[should_panic(expected = "Fault::Status(200) is not an HTTP error")]
fn a_status_must_be_an_error() {
    let proxy = FaultProxy::start(&ControlPlane::shared().config()).unwrap();
    proxy.inject(Match::any(), Fault::Status(200)).detach();
}
