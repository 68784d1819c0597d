//! The settings that every outgoing HTTP connection starts from.

use reqwest::{Client, ClientBuilder, Response, redirect};

use crate::events::MAX_EVENT_BYTES;

/// Starts a client for URLs with the scheme of `url`. Certificates are read only if that needs them: it takes time,
/// and a small container has none.
pub fn http_client(url: &str) -> ClientBuilder {
    // An error means that the program has installed a provider already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is much the lighter to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .user_agent(concat!("midcourse/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry the key and the request to wherever it points.
        .redirect(redirect::Policy::none());
    if is_secure(url) { builder } else { builder.tls_certs_only([]) }
}

pub fn is_secure(url: &str) -> bool {
    url.trim_start().get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"))
}

/// As much of a body that is no stream as arrives and fits.
pub(crate) async fn body_of(response: &mut Response) -> String {
    let mut body = Vec::new();
    while body.len() < MAX_EVENT_BYTES
        && let Ok(Some(bytes)) = response.chunk().await
    {
        body.extend_from_slice(&bytes);
    }
    String::from_utf8_lossy(&body).into()
}
