//! Clients and kubeconfig files.

use crate::{Error, Result, scratch::Scratch};
use hyper_util::{client::legacy, rt::TokioExecutor};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use tower::{BoxError, ServiceBuilder};

/// Unlike kube's default client, this one sets `TCP_NODELAY` and never retries behind a test's back.
pub(crate) fn client(config: &Config) -> Result<Client> {
    let build = || -> kube::Result<Client> {
        let mut tcp = legacy::connect::HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let http: legacy::Client<_, Body> = legacy::Client::builder(TokioExecutor::new())
            .build(config.rustls_https_connector_with_connector(tcp)?);
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .map_err(BoxError::from)
            .service(http);
        Ok(Client::new(service, &config.default_namespace))
    };
    build().map_err(|error| Error::Invalid(format!("cannot build a client: {error}")))
}

/// The server that `config` names, reached with nothing but `token`.
pub(crate) fn with_token(mut config: Config, token: &str) -> Config {
    config.auth_info = kube::config::AuthInfo::default();
    config.auth_info.token = Some(token.into());
    config
}

/// Writes a kubeconfig for the server that `config` names.
pub(crate) fn write_kubeconfig(folder: &Scratch, config: &Config, token: &str) -> Result<PathBuf> {
    let mut cluster = json!({ "server": config.cluster_url.to_string().trim_end_matches('/') });
    let roots = config.root_cert.iter().flatten();
    let roots: Vec<pem::Pem> = roots.map(|der| pem::Pem::new("CERTIFICATE", der.clone())).collect();
    if !roots.is_empty() {
        let path = folder.write("ca.crt", &pem::encode_many(&roots))?;
        cluster["certificate-authority"] = Value::from(path.to_string_lossy());
    }
    let context = json!({ "cluster": "testkit", "user": "testkit", "namespace": config.default_namespace });
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "testkit",
        "clusters": [{ "name": "testkit", "cluster": cluster }],
        "users": [{ "name": "testkit", "user": { "token": token } }],
        "contexts": [{ "name": "testkit", "context": context }],
    });
    folder.write("kubeconfig", &format!("{kubeconfig:#}\n"))
}

/// A kubeconfig in a folder of its own.
#[derive(Debug)]
pub(crate) struct KubeconfigFile {
    path: PathBuf,
    _folder: Scratch,
}

impl KubeconfigFile {
    pub(crate) fn new(config: &Config, token: &str) -> Result<Self> {
        let folder = Scratch::new()?;
        Ok(Self { path: write_kubeconfig(&folder, config, token)?, _folder: folder })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}
