//! The proxy's port and thread.

use super::forward::Forwarder;
use futures::FutureExt;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime::{self, Handle},
    sync::oneshot,
    task::{AbortHandle, JoinSet},
};

/// A runtime on a thread of its own, so that a test may block, on kubectl for instance, while it is served.
pub(super) struct Thread {
    pub(super) handle: Handle,
    _stop: oneshot::Sender<()>,
}

impl Thread {
    pub(super) fn start() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        thread::Builder::new().name("fault-proxy".to_owned()).spawn(move || runtime.block_on(stopped))?;
        Ok(Self { handle, _stop: stop })
    }
}

pub(super) struct Server {
    // Dropped before the thread, which has to run for it to close.
    door: Mutex<Door>,
    pub(super) address: SocketAddr,
    /// Bound and never listening: it keeps the port ours while connections are refused.
    _reservation: TcpSocket,
    forwarder: Arc<Forwarder>,
    thread: Thread,
}

struct Door {
    listening: Option<Listening>,
    outages: usize,
}

/// Dropping this closes the listener and every connection before it returns.
struct Listening {
    task: AbortHandle,
    /// Disconnects when the last task that owns a socket has gone.
    sockets: mpsc::Receiver<()>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.task.abort();
        let _ = self.sockets.recv();
    }
}

impl Server {
    pub(super) fn start(thread: Thread, forwarder: Forwarder) -> io::Result<Self> {
        let reservation = bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let (address, forwarder) = (reservation.local_addr()?, Arc::new(forwarder));
        let listening = Some(listen(&thread.handle, address, forwarder.clone())?);
        let door = Mutex::new(Door { listening, outages: 0 });
        Ok(Self { door, address, _reservation: reservation, forwarder, thread })
    }

    pub(super) fn begin_outage(&self) {
        let mut door = self.door.lock().unwrap_or_else(PoisonError::into_inner);
        door.outages += 1;
        door.listening = None;
    }

    pub(super) fn end_outage(&self) -> io::Result<()> {
        let mut door = self.door.lock().unwrap_or_else(PoisonError::into_inner);
        door.outages -= 1;
        if door.outages == 0 {
            door.listening = Some(listen(&self.thread.handle, self.address, self.forwarder.clone())?);
        }
        Ok(())
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseport(true)?;
    socket.bind(address)?;
    Ok(socket)
}

fn listen(runtime: &Handle, address: SocketAddr, forwarder: Arc<Forwarder>) -> io::Result<Listening> {
    let _context = runtime.enter();
    let listener = bind(address)?.listen(1024)?;
    let (owner, sockets) = mpsc::channel();
    let task = runtime.spawn(outlive(owner.clone(), accept(listener, forwarder, owner))).abort_handle();
    Ok(Listening { task, sockets })
}

async fn accept(listener: TcpListener, forwarder: Arc<Forwarder>, owner: mpsc::Sender<()>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely: trying again at once would spin.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let forwarder = forwarder.clone();
        connections.spawn(outlive(owner.clone(), async move {
            let service = service_fn(|request| forwarder.serve(request));
            let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
        }));
        while connections.try_join_next().is_some() {}
    }
}

/// Runs `work`, and drops `owner` only after it, even if it is cancelled before it starts.
fn outlive(owner: mpsc::Sender<()>, work: impl Future<Output = ()>) -> impl Future<Output = ()> {
    work.map(move |()| drop(owner))
}
