//! libpq's `sslmode` and its certificates. `require` verifies too, which libpq's does not.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode::{self, Disable, Prefer, Require};

use super::address::{Keywords, invalid};
use crate::crypto::provider;
use crate::error::Result;

/// Takes out the keywords about TLS. Returns the ways to connect, in order, and how to verify.
pub fn take_from(keywords: &mut Keywords) -> Result<(&'static [SslMode], ClientConfig)> {
    let [mode, roots, certificate, key] =
        ["sslmode", "sslrootcert", "sslcert", "sslkey"].map(|name| keywords.remove(name));
    let default = if roots.as_deref() == Some("system") {
        "verify-full"
    } else {
        "prefer"
    };
    let mode = mode.as_deref().unwrap_or(default);
    let (modes, checks_chain, checks_name): (&[SslMode], _, _) = match mode {
        "disable" => (&[Disable], false, false),
        "allow" => (&[Disable, Require], roots.is_some(), false),
        "prefer" => (&[Prefer, Disable], roots.is_some(), false),
        "verify-ca" => (&[Require], true, false),
        "require" | "verify-full" => (&[Require], true, true),
        _ => {
            return Err(invalid(
                "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
            ));
        }
    };
    let verifier = Verifier {
        roots: checks_chain.then(|| trusted(roots)).transpose()?,
        checks_name,
        algorithms: provider().signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(invalid)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match (certificate, key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let secret = PrivateKeyDer::from_pem_file(&key)
                .map_err(|cause| invalid(format_args!("cannot read {key}: {cause}")))?;
            builder
                .with_client_auth_cert(certificates(&certificate)?, secret)
                .map_err(invalid)?
        }
        _ => return Err(invalid("sslcert and sslkey go together")),
    };
    Ok((modes, config))
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|cause| invalid(format_args!("cannot read {path}: {cause}")))
}

fn trusted(file: Option<String>) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match file.as_deref() {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(file) => certificates(file)?,
    });
    match roots.is_empty() {
        true => Err(invalid(
            "this sslmode needs root certificates, but none was found; set sslrootcert",
        )),
        false => Ok(roots),
    }
}

#[derive(Debug)]
struct Verifier {
    /// Without these, the connection is encrypted but the server may be anybody.
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
