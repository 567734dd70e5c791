//! A client tuned for operators.

mod proxy;

use std::time::Duration;

use http::Uri;
use hyper::rt::{Read, Write};
use hyper_util::{
    client::legacy::{
        self,
        connect::{
            Connection, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    client::proxy::matcher::Intercept,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{Client, Config, client::ConfigExt};
use tower::{BoxError, Service, ServiceBuilder};

/// A connection keeps the buffer that a list has grown. This also limits the headers of an answer, warnings included.
const READ_BUFFER: usize = 128 << 10;

/// Builds a client that differs from kube's default one in four ways. It sets `TCP_NODELAY`, without which
/// the first request on each connection stalls for about 40 ms. It sends TCP keep-alives, so that a watch
/// on a dead connection ends. It leaves retries to the engine, which has deadlines. And it chooses a proxy as
/// kubectl does: the kubeconfig's `proxy-url`, or else by `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
pub fn connect(mut config: Config) -> kube::Result<Client> {
    config.default_retry = false;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
    let proxy = proxy::choose(&config, |name| std::env::var(name).ok()).map_err(kube::Error::Service)?;
    let Some(proxy) = proxy else { return over(tcp, config) };
    match proxy.uri().scheme_str() {
        Some("http") => over(tunnel(&proxy, tcp), config),
        Some("https") => over(tunnel(&proxy, config.rustls_https_connector_with_connector(tcp)?), config),
        _ => over(socks(&proxy, tcp), config),
    }
}

fn tunnel<C>(proxy: &Intercept, connector: C) -> Tunnel<C> {
    let tunnel = Tunnel::new(proxy.uri().clone(), connector);
    match proxy.basic_auth() {
        Some(credentials) => tunnel.with_auth(credentials.clone()),
        None => tunnel,
    }
}

fn socks<C>(proxy: &Intercept, connector: C) -> SocksV5<C> {
    let socks = SocksV5::new(proxy.uri().clone(), connector);
    match proxy.raw_auth() {
        Some((user, password)) => socks.with_auth(user.into(), password.into()),
        None => socks,
    }
}

fn over<C>(connector: C, config: Config) -> kube::Result<Client>
where
    C: Service<Uri, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin,
{
    let http = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(READ_BUFFER)
        .build(config.rustls_https_connector_with_connector(connector)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}
