//! The webhook, registered in the real API server.

use std::{net::SocketAddr, sync::Arc};

use kube::client::ConfigExt;
use prereq::admission::Webhook;
use prereq_testkit::{Result, WebhookSite};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;

use crate::{
    probes::listener,
    rig::{Rig, eventually},
    widget::{self, Widget, secret, widget},
};

fn faults(new: &Widget, old: Option<&Widget>) -> Vec<String> {
    let is_moved = old.is_some_and(|old| old.spec.target != new.spec.target);
    let faults = [(new.spec.extras > 3, "spec.extras is over 3"), (is_moved, "spec.target cannot change")];
    faults.into_iter().filter(|(is_so, _)| *is_so).map(|(_, fault)| fault.to_owned()).collect()
}

async fn admitting() -> Result<(Rig, WebhookSite, SocketAddr)> {
    let (site, (listener, address)) = (WebhookSite::new()?, listener());
    let webhook =
        Webhook::new(listener, &site.certificate_file(), &site.key_file(), &site.token_file()).unwrap();
    let rig = Rig::running(widget::with(widget::reconciler().validate(faults)).webhook(webhook)).await?;
    register(&rig, &site, address).await?;
    Ok((rig, site, address))
}

async fn register(rig: &Rig, site: &WebhookSite, address: SocketAddr) -> Result {
    site.register(&rig.cluster, address, ("test.prereq.dev", &["widgets"]), &[&rig.ns]).await
}

#[tokio::test]
async fn invalid_is_denied_and_waiting_is_admitted_with_a_warning() -> Result {
    let (rig, ..) = admitting().await?;
    let apply = |spec| rig.cluster.apply_for_warnings(&rig.ns, widget("a", spec));
    assert!(apply(json!({"extras": 4})).await.unwrap_err().to_string().ends_with("spec.extras is over 3"));
    assert_eq!(apply(json!({"secret": "tls"})).await?, [format!("Secret {}/tls not found", rig.ns)]);
    assert!(
        apply(json!({"target": "other"}))
            .await
            .unwrap_err()
            .to_string()
            .ends_with("spec.target cannot change")
    );

    rig.apply(secret("tls", "x")).await?;
    rig.ready("a").await?;
    assert_eq!(apply(json!({"secret": "tls", "value": "new"})).await?, [""; 0]);
    assert_eq!(
        apply(json!({"gadgetGroup": "unknown.test.prereq.dev"})).await?,
        [""; 0],
        "unknowns are silent"
    );
    Ok(())
}

#[tokio::test]
async fn warnings_fit_the_servers_limits_and_stay_on_one_line() -> Result {
    let (rig, ..) = admitting().await?;
    let names: Vec<String> =
        (0..100).map(|index| format!("{index:03}\u{1b}[2J\u{202e}\n{}", "x".repeat(300))).collect();
    let warnings = rig.cluster.apply_for_warnings(&rig.ns, widget("a", json!({"after": names}))).await?;
    assert_eq!((warnings.len(), warnings.last().unwrap().as_str()), (16, "and 85 more"));
    assert!(warnings[0].contains(r"000\u{1b}[2J\u{202e}\nxx") && warnings[0].len() == 256, "{}", warnings[0]);
    Ok(())
}

#[tokio::test]
async fn a_rotated_certificate_is_served_without_a_restart() -> Result {
    let (rig, mut site, address) = admitting().await?;
    site.rotate_certificate()?;
    register(&rig, &site, address).await?;
    // Until the files are read again the API server distrusts the webhook, and admits without it.
    let invalid = widget("a", json!({"extras": 4}));
    eventually(async {
        while rig.apply(&invalid).await.is_ok() {
            rig.delete(widget::WIDGET, "a").await.unwrap();
        }
    })
    .await;
    Ok(())
}

#[tokio::test]
async fn what_is_no_review_is_refused() -> Result {
    let (_rig, site, address) = admitting().await?;
    let mut config = kube::Config::new(format!("https://{address}").parse().unwrap());
    config.accept_invalid_certs = true;
    let tls = TlsConnector::from(Arc::new(config.rustls_client_config().unwrap()));
    let status = async |start: &str, length: usize, body: &str| {
        let stream = TcpStream::connect(address).await.unwrap();
        let mut stream = tls.connect(address.ip().into(), stream).await.unwrap();
        let request = format!("{start} HTTP/1.1\r\nhost: webhook\r\ncontent-length: {length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.flush().await.unwrap();
        let mut line = [0; "HTTP/1.1 200".len()];
        stream.read_exact(&mut line).await.unwrap();
        String::from_utf8_lossy(&line[9..]).into_owned()
    };
    let post = format!("POST {}", site.path());
    assert_eq!(status("POST /validate/0123456789abcdef", 0, "").await, "404");
    assert_eq!(status(&format!("GET {}", site.path()), 0, "").await, "405");
    for body in ["", "{}", &"[".repeat(100_000)] {
        assert_eq!(status(&post, body.len(), body).await, "400");
    }
    assert_eq!(status(&post, 8 << 20, "").await, "413", "it is refused before it is sent");

    let stream = TcpStream::connect(address).await.unwrap();
    let mut stream = tls.connect(address.ip().into(), stream).await.unwrap();
    let size = (7 << 20) + 1;
    let head = format!("{post} HTTP/1.1\r\nhost: webhook\r\ntransfer-encoding: chunked\r\n\r\n{size:x}\r\n");
    stream.write_all((head + &" ".repeat(size)).as_bytes()).await.unwrap();
    stream.flush().await.unwrap();
    let mut line = [0; "HTTP/1.1 413".len()];
    stream.read_exact(&mut line).await.unwrap();
    assert_eq!(&line, b"HTTP/1.1 413", "a body of no stated length is refused before it ends");
    Ok(())
}

#[test]
fn unusable_files_are_named_and_never_quoted() -> Result {
    let (site, other) = (WebhookSite::new()?, WebhookSite::new()?);
    let (certificate, key, token) = (site.certificate_file(), site.key_file(), site.token_file());
    let fault = |certificate, key, token| {
        Webhook::new(listener().0, certificate, key, token).err().unwrap().to_string()
    };
    assert!(fault(&key, &key, &token).ends_with("tls.key: it holds no certificate in PEM"));
    assert!(fault(&certificate, &token, &token).ends_with("token: it holds no private key in PEM"));
    let other_key = other.key_file();
    assert!(fault(&certificate, &other_key, &token).contains("is not a usable key of"));
    assert!(fault(&certificate, &key, &key).ends_with("a token is at least 16 letters, digits or dashes"));
    Ok(())
}
