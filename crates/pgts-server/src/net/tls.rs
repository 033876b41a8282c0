//! The server's certificate, which follows its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::crypto::provider;
use crate::error::{Error, Result, ensure};

#[derive(Debug)]
pub struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    current: RwLock<Arc<CertifiedKey>>,
}

fn load(chain: &Path, key: &Path) -> Result<CertifiedKey> {
    let (chain_name, key_name) = (chain.display(), key.display());
    let certificates: Vec<_> = CertificateDer::pem_file_iter(chain)
        .and_then(Iterator::collect)
        .map_err(|cause| {
            Error::Invalid(format!(
                "cannot read a certificate from {chain_name}: {cause}"
            ))
        })?;
    ensure!(
        !certificates.is_empty(),
        Invalid,
        "{chain_name} holds no certificate in PEM form"
    );
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| {
        Error::Invalid(format!(
            "cannot read an unencrypted PEM key from {key_name}: {cause}"
        ))
    })?;
    CertifiedKey::from_der(certificates, secret, &provider()).map_err(|cause| {
        Error::Invalid(format!(
            "the key in {key_name} does not go with {chain_name}: {cause}"
        ))
    })
}

impl Certificate {
    pub fn open(chain: &Path, key: &Path) -> Result<Arc<Self>> {
        let current = RwLock::new(load(chain, key)?.into());
        Ok(Arc::new(Self {
            chain: chain.into(),
            key: key.into(),
            current,
        }))
    }

    /// A renewal may be half written, so the old certificate serves until the new one is whole.
    pub fn reload(&self) -> Result<()> {
        let new = load(&self.chain, &self.key)?;
        if new.cert != self.current.read().cert {
            *self.current.write() = new.into();
            tracing::info!("serving a new certificate");
        }
        Ok(())
    }

    pub fn acceptor(self: Arc<Self>) -> TlsAcceptor {
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("ring has both versions of TLS")
            .with_no_client_auth()
            .with_cert_resolver(self);
        config.alpn_protocols = vec![b"http/1.1".into()];
        Arc::new(config).into()
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.current.read().clone())
    }
}
