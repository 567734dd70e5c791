//! Needs other than Secrets: the Site, its network id, and Pods.

use prereq_testkit::{Kind, Result};
use serde_json::json;

use crate::{
    fixture::Fixture,
    objects::{
        ACCESS, CONNECTOR, LINK, LISTENER, POD, SITE, access, certificate, connector, link, listener, pod,
        pod_status, site,
    },
};

#[tokio::test]
async fn auto_links_wait_for_the_network_id_and_go_with_their_connector() -> Result {
    let spec = json!({"tlsCredentials": "tls", "settings": {"routing-keys": "db, web"}});
    let west = Fixture::with([certificate("tls"), link("east", "inter-network", spec)]).await?;
    west.pending(LINK, "east", "Site west has no network-id").await?;
    west.file_of(&["sslProfile tls-profile", "connector east"]).await?;

    west.patch(SITE, "west", json!({"spec": {"settings": {"network-id": "net-west"}}})).await?;
    west.ready(LINK, "east").await?;
    let auto_links = ["autoLink east _xtopo/net-west", "autoLink east db", "autoLink east web"];
    let file =
        west.file_of(&[["network", "sslProfile tls-profile", "connector east"], auto_links].concat()).await?;
    assert_eq!(*file.get("network"), json!({"networkId": "net-west"}));
    assert_eq!(
        *file.get("autoLink east db"),
        json!({"connection": "east", "direction": "in", "address": "db"})
    );

    let since = west.revisions().await?.len();
    west.delete(Kind::SECRET, "tls").await?;
    west.pending(LINK, "east", "Secret {ns}/tls not found").await?;
    let withdrawn = west.file_of(&["network"]).await?;
    assert_eq!(west.revisions().await?[since..], [withdrawn]);
    west.finish().await
}

#[tokio::test]
async fn tcp_connectors_follow_the_ready_pods_of_a_selector() -> Result {
    const NONE: &str = "no ready Pod matches app=db";
    let [one, two, three] = [1, 2, 3].map(|n| format!("tcpConnector connector/db@192.0.2.{n}"));
    let selecting = connector("db", json!({"host": null, "selector": "app=db"}));
    let pods = [pod("one", "db"), pod("two", "db"), pod("three", "db"), pod("other", "web")];
    let west = Fixture::with(pods.into_iter().chain([selecting])).await?;
    west.patch_status(POD, "other", pod_status("192.0.2.9", true)).await?;
    west.patch_status(POD, "two", pod_status("192.0.2.2", false)).await?;
    west.pending(CONNECTOR, "db", NONE).await?;

    west.patch_status(POD, "one", pod_status("192.0.2.1", true)).await?;
    west.ready(CONNECTOR, "db").await?;
    assert_eq!(west.file_of(&[&one]).await?.get(&one)["port"], "5432");
    west.patch_status(POD, "two", pod_status("192.0.2.2", true)).await?;
    west.patch_status(POD, "three", pod_status("192.0.2.3", true)).await?;
    west.file_of(&[&one, &two, &three]).await?;

    west.patch(POD, "one", json!({"metadata": {"labels": {"app": "web"}}})).await?;
    west.file_of(&[&two, &three]).await?;
    west.delete(POD, "two").await?;
    west.file_of(&[&three]).await?;
    west.patch_status(POD, "three", pod_status("192.0.2.3", false)).await?;
    west.file_of(&[]).await?;
    west.pending(CONNECTOR, "db", NONE).await?;
    west.finish().await
}

#[tokio::test]
async fn everything_waits_for_a_site_and_a_link_without_its_role_fails_alone() -> Result {
    let mut west = Fixture::idle().await?;
    west.start();
    west.apply([
        certificate("tls"),
        access("peers", json!({"tlsCredentials": "tls", "accessType": "local"})),
        link("east", "inter-router", json!({})),
        listener("web", json!({})),
        connector("db", json!({})),
        link("north", "edge", json!({})),
    ])
    .await?;
    let sound = [(ACCESS, "peers"), (LINK, "east"), (LISTENER, "web"), (CONNECTOR, "db")];
    for (kind, name) in sound.into_iter().chain([(LINK, "north")]) {
        west.pending(kind, name, "no Site in namespace {ns}").await?;
    }
    assert_eq!(west.revisions().await?, []);

    west.apply([site("west", json!({}))]).await?;
    for (kind, name) in sound {
        west.ready(kind, name).await?;
    }
    west.summary(LINK, "north", "Error", "spec.endpoints has no inter-router or inter-network endpoint")
        .await?;
    let file = west.file_where(|_| true).await?;
    assert!(file.has("connector east") && !file.has("connector north"), "{file:#?}");

    west.patch(SITE, "west", json!({"spec": {"edge": true}})).await?;
    west.ready(LINK, "north").await?;
    west.summary(LINK, "east", "Error", "spec.endpoints has no edge endpoint").await?;
    west.file_where(|file| file.get("router")["mode"] == "edge" && !file.has("connector east")).await?;
    west.finish().await
}

#[tokio::test]
async fn a_second_site_is_an_error_and_changes_nothing() -> Result {
    let west = Fixture::with([listener("web", json!({}))]).await?;
    west.ready(SITE, "west").await?;
    west.ready(LISTENER, "web").await?;
    let revisions = west.revisions().await?;

    west.apply([site("another", json!({}))]).await?;
    west.summary(SITE, "another", "Error", "Site west is already active in this namespace").await?;
    west.settle().await?;
    assert_eq!(west.revisions().await?, revisions);
    west.finish().await
}
