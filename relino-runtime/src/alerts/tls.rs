//! Whose certificates the notifiers believe.
//!
//! Each client is handed its crypto provider. The process-wide one is the application's to choose.

use std::fmt::Display;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::error::{Error, Result};

/// Trusts what the operating system trusts.
pub fn system() -> Result<ClientConfig> {
    Ok(builder()?.with_platform_verifier().map_err(refuse)?.with_no_client_auth())
}

/// Trusts `roots` and nothing else.
pub fn only(roots: RootCertStore) -> Result<ClientConfig> {
    Ok(builder()?.with_root_certificates(roots).with_no_client_auth())
}

/// The certificates in `pem`, of which there must be one at least.
pub fn roots(pem: &[u8]) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem) {
        // The parser's error may quote the text, and a file of certificates may hold a key too.
        let certificate = certificate.map_err(|_| refuse("the PEM text is damaged"))?;
        roots.add(certificate).map_err(refuse)?;
    }
    if roots.is_empty() { Err(refuse("the PEM text holds no certificate")) } else { Ok(roots) }
}

pub fn refuse(cause: impl Display) -> Error {
    Error::Invalid(format!("TLS cannot be set up: {cause}"))
}

#[allow(deprecated, reason = "sqlx brings in ring, and a second provider is a second C build")]
fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(refuse)
}
