//! The host's one way to make an HTTP request.

use drover_protocol::{Code, Error, Result};

pub fn builder() -> reqwest::ClientBuilder {
    // This fails only if the provider has been installed already.
    #[allow(deprecated, reason = "the ssh client links ring already, and the other provider is a long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(concat!("drover/", env!("CARGO_PKG_VERSION")))
}

/// For requests that carry a secret, which must go nowhere but to the address that was given.
pub fn client() -> Result<reqwest::Client> {
    builder().redirect(reqwest::redirect::Policy::none()).build().map_err(|cause| Error::new(Code::Io, describe(cause)))
}

/// The address may hold a token, so it stays out.
pub fn describe(cause: reqwest::Error) -> String {
    let cause = cause.without_url();
    let chain = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
