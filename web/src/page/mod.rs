//! What only the page uses: its files, and the routes under `api/page`. Those change with the page.
//!
//! Its streams are WebSockets, since a browser gives all tabs of one address only six HTTP connections.

mod events;
mod files;
mod socket;
mod state;
mod tasks;
mod terminal;
mod terminal_peer;

use axum::Router;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use schemars::SchemaGenerator;
use serde_json::{Value, json};

pub use self::files::why_no_page;
pub use self::tasks::Tasks;
use crate::Shared;

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/api/page/state", get(state::serve))
        .route("/api/page/events/{session}", get(events::serve))
        .route("/api/page/terminal", get(terminal::serve))
        .route("/api/page/tasks/{command}", post(tasks::start))
        .route("/api/page/task", post(tasks::take_step))
        .fallback(files::file)
}

/// The messages on the page's own routes, from which its types are generated.
pub fn page_schemas(generator: &mut SchemaGenerator) -> Value {
    json!([
        generator.subschema_for::<state::StateNote>(),
        generator.subschema_for::<tasks::TaskRequest>(),
        generator.subschema_for::<terminal::TerminalRequest>(),
        generator.subschema_for::<terminal::TerminalNote>(),
    ])
}

/// For a browser that can't be given the page. Both texts are ours, and are not escaped.
pub fn notice(status: StatusCode, headline: &'static str, text: &'static str) -> Response {
    let head = r#"<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">"#;
    let html =
        format!(r#"<!doctype html><html lang="en">{head}<title>drover</title><h1>{headline}</h1><p>{text}</p></html>"#);
    (status, Html(html)).into_response()
}
