//! Restarts, and other writers.

use prereq_testkit::{Fault, Kind, Match, Result, Verb};
use serde_json::json;

use crate::{
    file::{CONFIG_MAP, KEY},
    fixture::Fixture,
    objects::{
        ACCESS, CONNECTOR, LINK, LISTENER, POD, TLS_KEYS, access, certificate, connector, link, listener,
        pod, pod_status, proxy_secret, secret_with, tls,
    },
};

/// A site with every kind, in which a fresh start would choose other ports and ordinals.
async fn lived_in() -> Result<Fixture> {
    let west = Fixture::with([certificate("rotated"), listener("z", tls("rotated"))]).await?;
    west.ready(LISTENER, "z").await?;
    west.apply([
        secret_with("rotated", &TLS_KEYS, "second"),
        certificate("deleted"),
        proxy_secret("proxy", "proxy.example.test"),
        pod("db", "db"),
        listener("a", tls("deleted")),
        listener("held", tls("created")),
        access("peers", json!({"tlsCredentials": "rotated", "accessType": "local"})),
        link("east", "inter-router", json!({"settings": {"proxy-configuration": "proxy"}})),
        connector("db", json!({"host": null, "selector": "app=db"})),
    ])
    .await?;
    west.patch_status(POD, "db", pod_status("192.0.2.1", true)).await?;
    for (kind, name) in [(LISTENER, "a"), (ACCESS, "peers"), (LINK, "east"), (CONNECTOR, "db")] {
        west.ready(kind, name).await?;
    }
    west.pending(LISTENER, "held", "Secret {ns}/created not found").await?;
    let file = west.file_where(|file| file.get("sslProfile rotated")["ordinal"] == 1).await?;
    assert_eq!(file.get("tcpListener listener/z")["port"], "1024");
    assert_eq!(file.get("tcpListener listener/a")["port"], "1025");
    Ok(west)
}

#[tokio::test]
async fn a_restart_writes_nothing_but_what_changed_meanwhile() -> Result {
    let mut west = lived_in().await?;
    west.stop().await?;
    let (writes, revisions) = (west.writes(), west.revisions().await?);

    for slow in ["secrets", "pods", "listeners", "sites", "configmaps", "services"] {
        let list = west.proxy.inject(Match::resource(slow).verb(Verb::List), Fault::Hold);
        west.start();
        list.wait_for_hits(1).await?;
        // Whichever kind is last, the reconcilers get to run without it.
        let resources = match slow {
            "listeners" => 4,
            "sites" => 6,
            _ => 7,
        };
        west.wait_for_stats("the other kinds", |stats| stats.resources == resources).await?;
        list.release();
        west.stop().await?;
        assert_eq!(west.writes(), writes, "with {slow} listed last");
    }

    west.apply([certificate("created"), secret_with("rotated", &TLS_KEYS, "third")]).await?;
    west.delete(Kind::SECRET, "deleted").await?;
    west.start();
    west.ready(LISTENER, "held").await?;
    west.pending(LISTENER, "a", "Secret {ns}/deleted not found").await?;
    let file = west.file_where(|file| !file.has("tcpListener listener/a")).await?;
    assert!(file.has("tcpListener listener/held") && !file.has("sslProfile deleted"));
    assert_eq!(file.get("sslProfile rotated")["ordinal"], 2);

    let mut untouched = revisions.last().unwrap().names();
    untouched.retain(|name| {
        !["sslProfile deleted", "sslProfile rotated", "tcpListener listener/a"].contains(&&**name)
    });
    for revision in &west.revisions().await?[revisions.len()..] {
        for name in &untouched {
            assert_eq!(revision.get(name), revisions.last().unwrap().get(name));
        }
    }
    west.finish().await
}

#[tokio::test]
async fn an_edited_or_deleted_config_map_is_restored_without_fetching_a_secret() -> Result {
    let west = lived_in().await?;
    west.settle().await?;
    let (file, fetches) = (west.file_where(|_| true).await?, west.secret_fetches());
    let stored = west.wait_for(Kind::CONFIG_MAP, CONFIG_MAP, |_| true).await?;
    let content = |stored: &serde_json::Value| {
        json!([stored["data"], stored["metadata"]["labels"], stored["metadata"]["annotations"]])
    };

    let other_port = stored["data"][KEY].as_str().unwrap().replace("1024", "2048");
    let edits = [
        Some(json!({"data": {KEY: "[]"}})),
        Some(json!({"data": {KEY: other_port}})),
        Some(json!({"metadata": {"labels": null}})),
        None,
    ];
    for edit in edits {
        match edit {
            Some(edit) => drop(west.patch(Kind::CONFIG_MAP, CONFIG_MAP, edit).await?),
            None => west.delete(Kind::CONFIG_MAP, CONFIG_MAP).await?,
        }
        west.wait_for(Kind::CONFIG_MAP, CONFIG_MAP, |restored| content(restored) == content(&stored)).await?;
        west.settle().await?;
    }
    assert_eq!(west.file_where(|_| true).await?, file);

    for cost in 2..5 {
        west.patch(LINK, "east", json!({"spec": {"cost": cost}})).await?;
        west.file_where(|file| file.get("connector east")["cost"] == cost).await?;
    }
    west.ready(LINK, "east").await?;
    assert_eq!(west.secret_fetches(), fetches);
    west.finish().await
}
