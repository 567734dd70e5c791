//! Health, readiness and metrics.

use std::net::{SocketAddr, TcpListener};

use prereq_testkit::{Fault, Match, Result, Verb};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    rig::Rig,
    widget::{operator, widget},
};

pub fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

async fn get(address: SocketAddr, path: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

#[tokio::test]
async fn it_is_healthy_at_once_and_ready_when_synced() -> Result {
    let (listener, address) = listener();
    let mut rig = Rig::idle(operator().probes(listener)).await?;
    let slow = rig.proxy.inject(Match::resource("secrets").verb(Verb::List), Fault::Hold);
    rig.start();
    assert_eq!(get(address, "/healthz").await, (200, "ok\n".to_owned()));
    let (code, why) = get(address, "/readyz").await;
    assert!(code == 503 && why.contains("Secret is being listed"), "{code} {why}");
    slow.release();
    rig.settle().await;
    assert_eq!(get(address, "/readyz").await.0, 200);
    assert_eq!(get(address, "/other").await.0, 404);
    Ok(())
}

#[tokio::test]
async fn metrics_count_what_is_held_and_name_no_object() -> Result {
    let (listener, address) = listener();
    let mut rig = Rig::idle(operator().probes(listener)).await?;
    let held = |name| widget(name, json!({"secret": "canary"}));
    rig.apply([held("canary-1"), held("canary-2"), widget("canary-3", json!({}))]).await?;
    rig.start();
    rig.settle().await;
    let (_, metrics) = get(address, "/metrics").await;
    for line in [
        r#"prereq_resources{kind="Widget.test.prereq.dev"} 3"#,
        r#"prereq_held_resources{kind="Widget.test.prereq.dev",code="not-found"} 2"#,
        r#"prereq_writes_total{operation="status",result="stored"} 3"#,
        r#"prereq_writes_total{operation="create",result="stored"} 1"#,
        r#"prereq_watches{kind="Secret",health="live"} 1"#,
        r#"prereq_cached_objects{kind="Widget.test.prereq.dev"} 3"#,
        "prereq_queue_depth 0",
        "prereq_shards_led 1",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
    assert!(
        metrics.contains("prereq_reconciles_total{")
            && !metrics.contains("prereq_wake_to_write_seconds_count 0")
    );
    assert!(!metrics.contains("canary") && !metrics.contains(&rig.ns));
    Ok(())
}
