//! A serving certificate that follows its files.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::CryptoProvider,
        pki_types::{
            CertificateDer, PrivateKeyDer,
            pem::{self, PemObject},
        },
        server::{ClientHello, ResolvesServerCert},
        sign::CertifiedKey,
    },
};

use super::Error;

/// What was read from files is used for this long before they are read again.
const FRESH: Duration = Duration::from_secs(1);

/// A value from files. If they become unusable, as halfway through a rotation, the last good one stays.
pub(super) struct Reloaded<T> {
    read: Box<dyn Fn() -> Result<T, Error> + Send + Sync>,
    last: Mutex<(T, Instant)>,
}

impl<T: Clone> Reloaded<T> {
    pub(super) fn new(read: impl Fn() -> Result<T, Error> + Send + Sync + 'static) -> Result<Self, Error> {
        Ok(Self { last: Mutex::new((read()?, Instant::now())), read: Box::new(read) })
    }

    pub(super) fn current(&self) -> T {
        let (value, read_at) = &mut *self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if read_at.elapsed() >= FRESH {
            *read_at = Instant::now();
            match (self.read)() {
                Ok(new) => *value = new,
                Err(error) => tracing::warn!(%error, "the webhook keeps what it last read"),
            }
        }
        value.clone()
    }
}

impl<T> fmt::Debug for Reloaded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reloaded(..)")
    }
}

impl ResolvesServerCert for Reloaded<Arc<CertifiedKey>> {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }
}

pub(super) fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor, Error> {
    let (certificate, key) = (certificate.to_owned(), key.to_owned());
    #[allow(
        deprecated,
        reason = "ring is what the client is built on, and the other provider needs a C library"
    )]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let builder = ServerConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions");
    let resolver = Reloaded::new(move || read(&certificate, &key, &provider).map(Arc::new))?;
    let config = builder.with_no_client_auth().with_cert_resolver(Arc::new(resolver));
    Ok(Arc::new(config).into())
}

fn read(certificate: &Path, key_path: &Path, provider: &CryptoProvider) -> Result<CertifiedKey, Error> {
    // Other errors quote the line that they met, which may be part of a key.
    let fault = |path: &Path, wanted: &str, error: pem::Error| match error {
        pem::Error::Io(error) => Error::in_file(path, error),
        _ => Error::in_file(path, format_args!("it holds no {wanted} in PEM")),
    };
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .map_err(|error| fault(certificate, "certificate", error))?;
    let key =
        PrivateKeyDer::from_pem_file(key_path).map_err(|error| fault(key_path, "private key", error))?;
    CertifiedKey::from_der(chain, key, provider).map_err(|error| {
        Error::in_file(key_path, format_args!("it is not a usable key of {}: {error}", certificate.display()))
    })
}
