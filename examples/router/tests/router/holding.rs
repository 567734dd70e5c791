//! A resource that lacks its Secret is held, alone, until the Secret comes.

use example_support::Reaction;
use prereq_testkit::{Fault, Kind, Match, Result, Verb};
use serde_json::json;

use crate::{
    file::CONFIG_MAP,
    fixture::Fixture,
    objects::{ACCESS, CONNECTOR, LINK, LISTENER, SITE, access, certificate, connector, link, listener, tls},
};

const NO_SITE_TLS: &str = "Secret {ns}/site-tls not found";

async fn held_access() -> Result<Fixture> {
    let west = Fixture::with([access("public", tls("site-tls"))]).await?;
    west.pending(ACCESS, "public", NO_SITE_TLS).await?;
    Ok(west)
}

#[tokio::test]
async fn a_held_router_access_does_not_hold_a_plain_listener() -> Result {
    let west = held_access().await?;
    west.apply([listener("backend", json!({}))]).await?;

    west.ready(LISTENER, "backend").await?;
    let site = west.ready(SITE, "west").await?;
    let file = west.file_of(&["tcpListener listener/backend"]).await?;
    assert_eq!(*file.get("router"), json!({"id": "west-${HOSTNAME}", "mode": "interior"}));
    assert_eq!(
        *file.get("tcpListener listener/backend"),
        json!({"name": "listener/backend", "port": "1024", "address": "backend", "siteId": site["metadata"]["uid"]})
    );
    let stored = west.wait_for(Kind::CONFIG_MAP, CONFIG_MAP, |_| true).await?;
    assert_eq!(stored["metadata"]["labels"]["internal.skupper.io/router-config"], "");
    assert_eq!(stored["metadata"]["ownerReferences"][0]["uid"], site["metadata"]["uid"]);

    let held = west.pending(ACCESS, "public", NO_SITE_TLS).await?;
    let says_why = |event: &&serde_json::Value| {
        event["involvedObject"]["name"] == "public" && event["message"] == held["status"]["message"]
    };
    west.cluster.wait_for_list(Kind::EVENT, &west.namespace, |events| events.iter().any(says_why)).await?;
    west.finish().await
}

#[tokio::test]
async fn endpoints_are_published_while_the_secret_is_still_missing() -> Result {
    let west = held_access().await?;
    west.condition(ACCESS, "public", "Resolved", "Pending", "Service {ns}/public has no address").await?;
    let service = west.wait_for(Kind::SERVICE, "public", |_| true).await?;
    assert_eq!(service["spec"]["type"], "LoadBalancer");
    let ports = service["spec"]["ports"].as_array().unwrap().iter();
    let ports: Vec<_> = ports.map(|port| json!([port["name"], port["port"]])).collect();
    assert_eq!(ports, [json!(["inter-router", 55671]), json!(["edge", 45671])]);

    for (field, host) in [("hostname", "west.example.test"), ("ip", "192.0.2.7")] {
        west.patch_status(Kind::SERVICE, "public", json!({"loadBalancer": {"ingress": [{field: host}]}}))
            .await?;
        let endpoints = json!([
            {"name": "inter-router", "host": host, "port": "55671"},
            {"name": "edge", "host": host, "port": "45671"},
        ]);
        west.wait_for(ACCESS, "public", |access| access["status"]["endpoints"] == endpoints).await?;
        west.condition(ACCESS, "public", "Resolved", "Ready", "OK").await?;
    }

    west.patch(ACCESS, "public", json!({"spec": {"accessType": "local"}})).await?;
    let local = format!("public.{}", west.namespace);
    west.wait_for(ACCESS, "public", |access| access["status"]["endpoints"][0]["host"] == local).await?;
    west.wait_for(Kind::SERVICE, "public", |service| service["spec"]["type"] == "ClusterIP").await?;
    west.pending(ACCESS, "public", NO_SITE_TLS).await?;
    west.file_of(&[]).await?;
    west.finish().await
}

#[tokio::test]
async fn the_watch_event_of_a_secret_releases_its_router_access() -> Result {
    let west = held_access().await?;
    west.settle().await?;
    west.proxy.wait_for_watches(&Match::resource("secrets"), 1).await?;
    // With no other way to learn of the Secret, neither a timer nor a poll can be what releases it.
    let reads = west.proxy.inject(Match::resource("secrets").verbs([Verb::Get, Verb::List]), Fault::Hold);
    west.apply([certificate("site-tls")]).await?;

    let access = west.configured(ACCESS, "public").await?;
    assert_eq!((reads.hits(), &access["metadata"]["generation"]), (0, &json!(1)));
    reads.release();
    let file = west
        .file_of(&["sslProfile site-tls", "listener public-edge", "listener public-inter-router"])
        .await?;
    assert_eq!(
        *file.get("sslProfile site-tls"),
        json!({
            "name": "site-tls",
            "caCertFile": "/etc/skupper-router-certs/site-tls/ca.crt",
            "certFile": "/etc/skupper-router-certs/site-tls/tls.crt",
            "privateKeyFile": "/etc/skupper-router-certs/site-tls/tls.key",
        })
    );
    assert_eq!(
        *file.get("listener public-edge"),
        json!({
            "name": "public-edge", "role": "edge", "port": 45671, "sslProfile": "site-tls",
            "saslMechanisms": "EXTERNAL", "authenticatePeer": true,
        })
    );
    west.summary(ACCESS, "public", "Pending", "Service {ns}/public has no address").await?;
    west.finish().await
}

#[tokio::test]
async fn a_link_a_listener_and_a_connector_are_each_held_and_released_alone() -> Result {
    let west = Fixture::with([
        link("east", "inter-router", tls("east-tls")),
        listener("web", tls("web-tls")),
        connector("db", tls("db-tls")),
        listener("plain", json!({})),
    ])
    .await?;
    west.ready(LISTENER, "plain").await?;
    let resources = [
        (LINK, "east", ["sslProfile east-tls-profile", "connector east"]),
        (LISTENER, "web", ["sslProfile web-tls", "tcpListener listener/web"]),
        (CONNECTOR, "db", ["sslProfile db-tls-profile", "tcpConnector connector/db@db.example.test"]),
    ];

    for (turn, (kind, name, entities)) in resources.iter().enumerate() {
        for (kind, name, _) in &resources[turn..] {
            west.pending(*kind, name, &format!("Secret {{ns}}/{name}-tls not found")).await?;
        }
        let before = west.file_where(|_| true).await?;
        assert_eq!(before.0.len(), 2 + 2 * turn, "{before:#?}");

        west.apply([certificate(&format!("{name}-tls"))]).await?;
        west.ready(*kind, name).await?;
        let mut added = west.file_where(|_| true).await?.names();
        added.retain(|entity| !before.has(entity));
        assert_eq!(added, entities);
    }
    west.finish().await
}

#[tokio::test]
async fn a_resource_pointed_at_another_secret_forgets_the_old_name() -> Result {
    let west = Fixture::with([certificate("present"), listener("web", tls("absent"))]).await?;
    west.pending(LISTENER, "web", "Secret {ns}/absent not found").await?;

    west.patch(LISTENER, "web", json!({"spec": tls("present")})).await?;
    west.ready(LISTENER, "web").await?;
    west.file_of(&["sslProfile present", "tcpListener listener/web"]).await?;

    assert_eq!(
        west.reaction_to(Kind::SECRET, west.apply([certificate("absent")])).await?,
        Reaction::default()
    );
    west.finish().await
}
