//! The page at its public address, behind the user's proxy. The page's own files need no credential. All under `api` needs
//! a device's, in a header and never in a cookie, which a browser would also send to other ports of that host name.

use std::net::Ipv4Addr;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use drover_client::Client;
use drover_protocol::domain::access::Secret;
use drover_protocol::format::json;
use drover_protocol::host::{CheckDevice, PairDevice, PressButton, PublicWeb};
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;
use futures_util::StreamExt;
use tokio::net::TcpListener;

use super::guard::{self, is_loopback};
use super::visitor::Visitor;
use super::{Refusal, json_response, page};

/// A WebSocket can have no header of its own, so the page offers its credential as a second protocol, after this one.
pub const SOCKET_PROTOCOL: &str = "drover";
/// Of a request that has no credential.
const LONGEST_OPEN_BODY: usize = 1 << 10;
/// The page's only policy of Trusted Types names the script of its service worker.
const TRUSTED_TYPES: &str = "service-worker";

pub struct PublicServer {
    listener: TcpListener,
    gate: Gate,
}

#[derive(Clone)]
struct Gate {
    origin: String,
    home: Home,
}

impl PublicServer {
    pub async fn bind(home: Home, PublicWeb { url, port }: PublicWeb) -> Result<Self> {
        let failed = |cause| Error::io(format!("listen on port {port}"), cause).hint("name another with --port");
        Ok(Self {
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?,
            gate: Gate { origin: url, home },
        })
    }

    pub async fn serve(self) -> Result<()> {
        let open = Router::new()
            .route("/pair", post(pair))
            .route("/button/{token}", post(press_button))
            .layer(DefaultBodyLimit::max(LONGEST_OPEN_BODY))
            .with_state(self.gate.home.clone());
        let routes = open.fallback_service(super::routes(self.gate.home.clone()));
        super::serve(self.listener, routes.layer(axum::middleware::from_fn_with_state(self.gate, check))).await
    }
}

async fn pair(State(home): State<Home>, body: Bytes) -> Result<Response, Refusal> {
    let PairDevice { code } = json::parse_outside(&body)?;
    Ok(json_response(StatusCode::OK, &Client::new(home).call(&PairDevice { code }).await?))
}

/// Only a POST does it, since services fetch links to show a preview.
async fn press_button(State(home): State<Home>, Path(token): Path<String>) -> Result<Response, Refusal> {
    let receipt = Client::new(home).call(&PressButton { token: Secret(token) }).await?;
    Ok(json_response(StatusCode::OK, &serde_json::json!({"in_outbox": receipt.in_outbox})))
}

fn credential_of(request: &Request) -> Option<String> {
    let header = |name| request.headers().get(name).and_then(|value: &HeaderValue| value.to_str().ok());
    let as_protocol = || Some(header(header::SEC_WEBSOCKET_PROTOCOL)?.split_once(',')?.1.trim());
    header(header::AUTHORIZATION)
        .and_then(|value| value.strip_prefix("Bearer "))
        .or_else(as_protocol)
        .map(str::to_owned)
}

impl Gate {
    /// A proxy may pass the browser's `Host` on, or put its own target there.
    fn require_own_origin(&self, request: &Request) -> Result<()> {
        let header = |name| request.headers().get(name).map(|value: &HeaderValue| value.to_str().unwrap_or("?"));
        let host = header(header::HOST).unwrap_or_default();
        let is_own_host =
            self.origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(host)) || is_loopback(host);
        if is_own_host && header(header::ORIGIN).is_none_or(|origin| origin == self.origin) {
            return Ok(());
        }
        Err(Error::new(Code::Forbidden, "that request is for another host, or from another origin")
            .hint("use the address that was given to drover web --public-url"))
    }

    fn is_for_another_address(&self, request: &Request) -> bool {
        let header = |name| request.headers().get(name).and_then(|value: &HeaderValue| value.to_str().ok());
        let own = self.origin.split_once("://").map_or("", |(_, host)| host);
        let named = header("x-forwarded-host").or_else(|| header("host").filter(|host| !is_loopback(host)));
        named.is_some_and(|host| !own.eq_ignore_ascii_case(host))
    }

    async fn pass(&self, mut request: Request, next: Next) -> Result<Response> {
        // A browser names no origin when it opens a page, and would then be refused its scripts and show nothing.
        if guard::wants_html(&request) && self.is_for_another_address(&request) {
            return Ok(page::notice(
                StatusCode::FORBIDDEN,
                "Drover is set up for another address",
                "Open the one that <code>drover host status</code> names, or give this one to <code>drover web --public-url</code>.",
            ));
        }
        self.require_own_origin(&request)?;
        // A route under `api` fails without a visitor, so no spelling of its path gets around this.
        if !request.uri().path().starts_with("/api/") {
            return Ok(next.run(request).await);
        }
        let credential = Secret(credential_of(&request).unwrap_or_default());
        let device = Client::new(self.home.clone()).call(&CheckDevice { credential }).await?;
        let visitor = Visitor::Device(device, self.home.clone());
        request.extensions_mut().insert(visitor.clone());
        let response = next.run(request).await;
        if response.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind != "text/event-stream") {
            return Ok(response);
        }
        Ok(response.map(|body| Body::from_stream(body.into_data_stream().take_until(visitor.removed()))))
    }
}

async fn check(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let response = gate.pass(request, next).await.unwrap_or_else(|error| Refusal(error).into_response());
    guard::with_headers(response, TRUSTED_TYPES)
}
