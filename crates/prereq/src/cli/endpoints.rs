//! The addresses at which an operator answers.

use std::{
    io,
    net::{SocketAddr, TcpListener},
    path::PathBuf,
};

use clap::Args;

use crate::{Operator, admission::Webhook};

/// The flags for probes, metrics and the webhook.
#[derive(Args, Clone, Debug)]
#[group(skip)]
pub struct Endpoints {
    /// Answer /healthz, /readyz and /metrics at this address, such as 0.0.0.0:8080
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
    /// Answer admission reviews at this address, under /validate/TOKEN
    #[arg(long, value_name = "ADDR", requires_all = ["tls_cert", "tls_key", "token_file"])]
    listen: Option<SocketAddr>,
    /// The webhook's certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "listen")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "listen")]
    tls_key: Option<PathBuf>,
    /// The secret TOKEN of the webhook's path: at least 16 letters, digits or dashes
    #[arg(long, value_name = "FILE", requires = "listen")]
    token_file: Option<PathBuf>,
}

impl Endpoints {
    /// Binds the addresses that were given. `admit` hands the webhook to the operator, as [`Operator::webhook`] does.
    pub fn apply(
        &self,
        mut operator: Operator,
        admit: impl FnOnce(Operator, Webhook) -> Operator,
    ) -> io::Result<Operator> {
        if let Some(address) = self.metrics_listen {
            operator = operator.probes(bind(address, "probes and metrics")?);
        }
        if let (Some(address), Some(cert), Some(key), Some(token)) =
            (self.listen, &self.tls_cert, &self.tls_key, &self.token_file)
        {
            let webhook = Webhook::new(bind(address, "admission reviews")?, cert, key, token);
            operator = admit(operator, webhook.map_err(io::Error::other)?);
        }
        Ok(operator)
    }
}

/// Binds `address`, and logs where that was, since the port may have been left to the system.
fn bind(address: SocketAddr, purpose: &str) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))?;
    tracing::info!(address = %listener.local_addr()?, purpose, "listening");
    Ok(listener)
}
