//! The canned replies over TLS: by HTTP/2 for a client that offers it, as a cloud's gateway does.

use std::sync::Arc;

use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{
    ServerConfig,
    crypto::ring,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use crate::{Result, replies, serve_http1};

/// Wide enough that no upload waits for this server's permission.
const WINDOW_BYTES: u32 = 16 << 20;

pub fn acceptor(pem: &str) -> Result<TlsAcceptor> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback can do without")]
    let mut config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![CertificateDer::from_pem_file(pem)?], PrivateKeyDer::from_pem_file(pem)?)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

pub async fn serve(acceptor: TlsAcceptor, client: TcpStream) -> Result<()> {
    let client = acceptor.accept(client).await?;
    if client.get_ref().1.alpn_protocol() != Some(b"h2") {
        return serve_http1(client).await;
    }
    Ok(http2::Builder::new(TokioExecutor::new())
        .initial_connection_window_size(WINDOW_BYTES)
        .initial_stream_window_size(WINDOW_BYTES)
        .serve_connection(TokioIo::new(client), service_fn(replies::answer))
        .await?)
}
