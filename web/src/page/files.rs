//! The page's files, which are part of the binary if it was built with npm at hand.

use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use drover_protocol::{Code, Error};

use super::notice;
use crate::Refusal;

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// What to tell the user of a binary that lacks the page.
pub fn why_no_page() -> Option<&'static str> {
    FILES.is_empty().then_some(
        "This drover was built without npm, so it serves the API and no page. \
         For the page, install npm and Node 20 or later and install drover again, or use a release archive.",
    )
}

pub async fn file(uri: Uri) -> Result<Response, Refusal> {
    let wanted = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    if let Some(why) = why_no_page().filter(|_| wanted == "index.html") {
        return Ok(notice(StatusCode::OK, "There is no page here", why));
    }
    let unknown = || {
        Error::new(Code::UnknownCommand, "there is nothing at that address")
            .hint("api/openapi.json lists what there is")
    };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted).ok_or_else(unknown)?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        Some("txt") => "text/plain; charset=utf-8",
        Some("webmanifest") => "application/manifest+json",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, kind)], *content).into_response())
}
