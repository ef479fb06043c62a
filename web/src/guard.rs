//! Checks each request's host, origin and token. The token is in the path or a header and never in a cookie, which a browser would also
//! send to an agent's dev server on another local port.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use drover_protocol::{Code, Error, Result};
use drover_system::{clock, hash};

use super::visitor::Visitor;
use super::{Refusal, page};

const TOKEN_VARIABLE: &str = "DROVER_WEB_TOKEN";

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HEADERS: [(&str, &str); 5] = [
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

#[derive(Clone)]
pub struct Guard {
    pub port: u16,
    pub token: String,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        let token = std::env::var(TOKEN_VARIABLE)
            .unwrap_or_else(|_| format!("{:020x}{:020x}", clock::random(), clock::random()));
        if token.len() < 20 || !token.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(Error::new(Code::Usage, format!("{TOKEN_VARIABLE} needs 20 or more letters and digits"))
                .hint("or unset it, for a random token"));
        }
        Ok(Self { port, token })
    }

    /// Hashes are compared, so that the time this takes reveals nothing of the token.
    fn is_token(&self, text: &str) -> bool {
        hash::of_bytes(text.as_bytes()) == hash::of_bytes(self.token.as_bytes())
    }

    /// Gives the path and the query without the token.
    fn admit(&self, request: &Request) -> Result<String> {
        let header = |name| request.headers().get(name).map(|value: &HeaderValue| value.to_str().unwrap_or("?"));
        let host = header(header::HOST).unwrap_or_default();
        if !is_loopback(host) || header(header::ORIGIN).is_some_and(|origin| origin != format!("http://{host}")) {
            return Err(Error::new(Code::Forbidden, "that request is for another host, or from another origin")
                .hint("use the address that drover web has printed"));
        }
        let whole = request.uri().path_and_query().map_or("/", |it| it.as_str());
        let after_slash = whole.get(1..).unwrap_or_default();
        match after_slash.split_at(after_slash.find(['/', '?']).unwrap_or(after_slash.len())) {
            (first, rest) if self.is_token(first) => Ok(rest.to_owned()),
            _ if header(header::AUTHORIZATION)
                .and_then(|value| value.strip_prefix("Bearer "))
                .is_some_and(|token| self.is_token(token)) =>
            {
                Ok(whole.to_owned())
            }
            _ => Err(Error::new(Code::Unauthorized, "that request has no token, or an old one")
                .hint("use the address that drover web has printed")),
        }
    }
}

/// Any port will do, since a tunnel may lead here. Any other host name could be DNS rebinding.
pub fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].contains(&name)
}

pub fn wants_html(request: &Request) -> bool {
    request.headers().get(header::ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html"))
}

pub async fn check(State(guard): State<Guard>, mut request: Request, next: Next) -> Response {
    let response = match guard.admit(&request).map(|path| path.starts_with('/').then(|| path.parse().ok()).flatten()) {
        Ok(Some(uri)) => {
            *request.uri_mut() = uri;
            request.extensions_mut().insert(Visitor::Owner);
            next.run(request).await
        }
        Ok(None) => Redirect::temporary(&format!("/{}/", guard.token)).into_response(),
        Err(Error { code: Code::Unauthorized, .. }) if wants_html(&request) => page::notice(
            StatusCode::UNAUTHORIZED,
            "This address is incomplete or out of date",
            "Each <code>drover web</code> prints a new address. Open the latest one, with all of its letters.",
        ),
        Err(error) => Refusal(error).into_response(),
    };
    with_headers(response, "'none'")
}

/// `trusted_types` names the policies that the page may make.
pub fn with_headers(mut response: Response, trusted_types: &str) -> Response {
    if let Ok(policy) = HeaderValue::from_str(&format!("{CONTENT_SECURITY_POLICY}; trusted-types {trusted_types}")) {
        response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, policy);
    }
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
