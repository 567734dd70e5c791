//! What a Secret must hold, and what follows when it changes or goes.

use example_support::Reaction;
use prereq_testkit::{Kind, Result};
use serde_json::{Value, json};

use crate::{
    fixture::Fixture,
    objects::{
        CONNECTOR, LINK, LISTENER, TLS_KEYS, certificate, connector, holds_password, link, listener,
        proxy_secret, secret, secret_with, tls,
    },
};

const DB: &str = "tcpConnector connector/db@db.example.test";

#[tokio::test]
async fn a_secret_is_judged_by_its_keys_and_never_by_its_type() -> Result {
    let mut typed = secret_with("typed", &["tls.crt", "tls.key"], "first");
    typed["type"] = "kubernetes.io/tls".into();
    let west = Fixture::with([
        certificate("opaque"),
        secret_with("ca", &["ca.crt"], "first"),
        typed,
        listener("accepted", tls("opaque")),
        connector("db", tls("ca")),
        listener("keyless", tls("ca")),
        listener("typed", tls("typed")),
    ])
    .await?;

    west.ready(LISTENER, "accepted").await?;
    west.ready(CONNECTOR, "db").await?;
    west.pending(LISTENER, "keyless", "Secret {ns}/ca lacks key tls.crt; Secret {ns}/ca lacks key tls.key")
        .await?;
    west.pending(LISTENER, "typed", "Secret {ns}/typed lacks key ca.crt").await?;
    let entities = ["sslProfile ca-profile", "sslProfile opaque", DB, "tcpListener listener/accepted"];
    let file = west.file_of(&entities).await?;
    assert_eq!(
        *file.get("sslProfile ca-profile"),
        json!({"name": "ca-profile", "caCertFile": "/etc/skupper-router-certs/ca-profile/ca.crt"})
    );
    assert_eq!(
        (&file.get(DB)["sslProfile"], &file.get(DB)["verifyHostname"]),
        (&json!("ca-profile"), &json!(false))
    );
    west.finish().await
}

#[tokio::test]
async fn new_data_raises_the_ordinal_once_and_new_labels_write_nothing() -> Result {
    let west =
        Fixture::with([certificate("tls"), listener("one", tls("tls")), listener("two", tls("tls"))]).await?;
    west.ready(LISTENER, "one").await?;
    west.ready(LISTENER, "two").await?;

    for (ordinal, content) in [(1, "second"), (2, "third")] {
        let rotated =
            west.reaction_to(Kind::SECRET, west.apply([secret_with("tls", &TLS_KEYS, content)])).await?;
        assert_eq!(rotated.writes, ["apply configmaps/skupper-router"]);
        assert_eq!(west.file_where(|_| true).await?.get("sslProfile tls")["ordinal"], ordinal);

        let label = west.patch(Kind::SECRET, "tls", json!({"metadata": {"labels": {"rotation": content}}}));
        assert_eq!(west.reaction_to(Kind::SECRET, label).await?, Reaction::default());
    }
    west.finish().await
}

#[tokio::test]
async fn a_lost_secret_or_key_withdraws_just_its_entries_until_it_returns() -> Result {
    let west = Fixture::with([
        certificate("kept"),
        certificate("lost"),
        listener("kept", tls("kept")),
        listener("lost", tls("lost")),
    ])
    .await?;
    let all =
        ["sslProfile kept", "sslProfile lost", "tcpListener listener/kept", "tcpListener listener/lost"];
    let whole = west.file_of(&all).await?;
    let since = west.revisions().await?.len();

    let losses = [
        (None, "Secret {ns}/lost not found"),
        (Some(secret_with("lost", &["ca.crt", "tls.crt"], "first")), "Secret {ns}/lost lacks key tls.key"),
        (
            Some(secret("lost", &[("ca.crt", ""), ("tls.crt", "a"), ("tls.key", "a")])),
            "Secret {ns}/lost has an empty key ca.crt",
        ),
    ];
    for (remains, message) in losses {
        match remains {
            Some(remains) => west.apply([remains]).await?,
            None => west.delete(Kind::SECRET, "lost").await?,
        }
        west.pending(LISTENER, "lost", message).await?;
        west.file_of(&["sslProfile kept", "tcpListener listener/kept"]).await?;

        west.apply([certificate("lost")]).await?;
        west.ready(LISTENER, "lost").await?;
        assert_eq!(west.file_of(&all).await?, whole);
    }
    let revisions = west.revisions().await?.split_off(since);
    assert_eq!(revisions.len(), 6);
    assert!(revisions.iter().all(|file| file.has("tcpListener listener/kept")));
    west.finish().await
}

#[tokio::test]
async fn a_shared_profile_lasts_as_long_as_one_of_its_users() -> Result {
    let west = Fixture::with([
        certificate("tls"),
        connector("db", tls("tls")),
        link("east", "inter-router", tls("tls")),
    ])
    .await?;
    let file = west.file_of(&["sslProfile tls-profile", "connector east", DB]).await?;
    assert!(file.get("sslProfile tls-profile")["privateKeyFile"].is_string());

    west.delete(LINK, "east").await?;
    let file = west.file_of(&["sslProfile tls-profile", DB]).await?;
    assert!(
        file.get("sslProfile tls-profile")["privateKeyFile"].is_null(),
        "the Connector needs only the CA"
    );

    west.delete(CONNECTOR, "db").await?;
    west.file_of(&[]).await?;
    west.finish().await
}

#[tokio::test]
async fn a_link_is_never_written_without_its_proxy_and_the_password_goes_nowhere() -> Result {
    let spec = json!({"tlsCredentials": "tls", "settings": {"proxy-configuration": "proxy"}});
    let west = Fixture::with([link("east", "inter-router", spec)]).await?;
    west.pending(LINK, "east", "Secret {ns}/proxy not found; Secret {ns}/tls not found").await?;
    west.apply([certificate("tls")]).await?;
    west.pending(LINK, "east", "Secret {ns}/proxy not found").await?;
    west.apply([secret("proxy", &[("host", "a"), ("port", "1"), ("username", "router")])]).await?;
    west.pending(LINK, "east", "Secret {ns}/proxy lacks key password").await?;

    for host in ["one.example.test", "two.example.test"] {
        west.apply([proxy_secret("proxy", host)]).await?;
        let profile = json!({
            "name": "proxy", "host": host, "port": "3128", "username": "router",
            "password": "file:/etc/skupper-router-proxies/proxy/password.txt",
        });
        west.file_where(|file| *file.get("proxyProfile proxy") == profile).await?;
    }
    let ready = west.ready(LINK, "east").await?;
    let connector = json!({
        "name": "east", "role": "inter-router", "host": "east.example.test", "port": "55671", "cost": 1,
        "sslProfile": "tls-profile", "proxyProfile": "proxy",
    });
    for file in west.revisions().await? {
        assert!([&Value::Null, &connector].contains(&file.get("connector east")), "{file:#?}");
    }
    let events = west.cluster.list(Kind::EVENT, &west.namespace).await?;
    assert!(!holds_password(&json!([west.config_maps().await?, ready, events]).to_string()));
    west.finish().await
}
