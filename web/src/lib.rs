//! `drover web`: the page and the HTTP API. It is a client of the host like any other, and outlives it.

mod changes;
mod commands;
mod guard;
mod openapi;
mod page;
mod public;
mod screen;
mod streams;
mod visitor;

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use drover_protocol::format::json;
use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;
use serde::Serialize;
use tokio::net::TcpListener;

use self::changes::SharedFeed;
use self::guard::Guard;
use self::page::Tasks;
pub use self::page::{page_schemas, why_no_page};
pub use self::public::PublicServer;
use self::visitor::Visitor;

pub struct Server {
    listener: TcpListener,
    guard: Guard,
    home: Home,
}

#[derive(Serialize)]
pub struct Address {
    /// With the token in its path.
    pub url: String,
    pub port: u16,
    pub token: String,
}

#[derive(Clone)]
struct Shared {
    home: Home,
    feed: Arc<SharedFeed>,
    tasks: Arc<Tasks>,
}

impl Server {
    pub async fn bind(home: Home, port: u16) -> Result<Self> {
        let failed = |cause| {
            Error::io(format!("listen on port {port}"), cause).hint("name another with --port, or leave that out")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        Ok(Self { guard: Guard::new(listener.local_addr().map_err(failed)?.port())?, listener, home })
    }

    pub fn address(&self) -> Address {
        let Guard { port, token } = self.guard.clone();
        Address { url: format!("http://127.0.0.1:{port}/{token}/"), port, token }
    }

    pub async fn serve(self) -> Result<()> {
        // The guard takes the token off the path, so it has to come before the routes are matched.
        let routes = Router::new().fallback_service(routes(self.home));
        serve(self.listener, routes.layer(axum::middleware::from_fn_with_state(self.guard, guard::check))).await
    }
}

fn routes(home: Home) -> Router {
    page::routes()
        .route("/api/events", get(changes::stream))
        .route("/api/openapi.json", get(async || json_response(StatusCode::OK, &openapi::document())))
        .route("/api/sessions/{session}/events", get(streams::events))
        .route("/api/sessions/{session}/screen", get(screen::stream))
        .route("/api/{command}", post(commands::carry_out))
        .route_layer(axum::middleware::from_extractor::<Extension<Visitor>>())
        .layer(DefaultBodyLimit::max(MAX_LINE_BYTES - 4096))
        .with_state(Shared { feed: SharedFeed::start(home.clone()), home, tasks: Arc::default() })
}

async fn serve(listener: TcpListener, routes: Router) -> Result<()> {
    let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
    axum::serve(listener, routes).await.map_err(|cause| Error::io("serve the page", cause))
}

fn json_response(status: StatusCode, value: &impl Serialize) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], json::line(value)).into_response()
}

struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        json_response(status, &serde_json::json!({"error": self.0}))
    }
}

fn bad_request(message: impl Into<String>) -> Refusal {
    Refusal(Error::new(Code::BadRequest, message).hint("api/openapi.json describes each request"))
}
