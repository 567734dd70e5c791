//! A distant API server: a relay on loopback that delays all bytes, and limits no bandwidth.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    runtime::Runtime,
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

pub struct Relay {
    kubeconfig: NamedTempFile,
    _listener: JoinSet<()>,
}

impl Relay {
    /// Relays to the server of a testkit's `kubeconfig`.
    pub fn start(runtime: &Runtime, kubeconfig: &Path, round_trip: Duration) -> Result<Self> {
        let mut config: Value = serde_json::from_slice(&fs::read(kubeconfig)?)?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let own = format!("https://{}", listener.local_addr()?);
        let server = std::mem::replace(&mut config["clusters"][0]["cluster"]["server"], own.into());
        let upstream =
            server.as_str().and_then(|url| url.strip_prefix("https://")).context("no server")?.to_owned();
        let kubeconfig = NamedTempFile::new()?;
        fs::write(&kubeconfig, config.to_string())?;
        let accept = async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(connect(client, upstream.clone(), round_trip));
            }
        };
        let mut tasks = JoinSet::new();
        tasks.spawn_on(accept, runtime.handle());
        Ok(Self { kubeconfig, _listener: tasks })
    }

    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }
}

async fn connect(client: TcpStream, upstream: String, round_trip: Duration) -> std::io::Result<()> {
    // TCP's own handshake.
    sleep(round_trip).await;
    let server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
    tokio::join!(
        carry(from_client, to_server, round_trip / 2),
        carry(from_server, to_client, round_trip / 2)
    );
    Ok(())
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) {
    let (sender, mut underway) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            drop(sender.send((Instant::now() + delay, buffer[..length].to_vec())));
        }
    };
    let write = async move {
        while let Some((due, bytes)) = underway.recv().await {
            sleep_until(due).await;
            if to.write_all(&bytes).await.is_err() {
                return;
            }
        }
    };
    tokio::join!(read, write);
}
