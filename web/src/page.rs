//! The page's files, which are part of the binary.

use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use drover_protocol::{Code, Error};

use super::Refusal;

macro_rules! files {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "index.html" "icon.svg" "frame.css" "views.css"
    "api.js" "ask.js" "attention.js" "diff.js" "dom.js" "main.js" "markdown.js" "mirror.js" "parts.js"
    "tools.js" "transcript.js"
    "views/access.js" "views/board.js" "views/choices.js" "views/composer.js" "views/conversation.js" "views/inbox.js"
    "views/machines.js" "views/session.js" "views/start.js" "views/terminal.js" "views/usage.js" "views/workflows.js"
};

pub async fn file(uri: Uri) -> Result<Response, Refusal> {
    let wanted = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    let unknown = || {
        Error::new(Code::UnknownCommand, "there is nothing at that address")
            .hint("api/openapi.json lists what there is")
    };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted).ok_or_else(unknown)?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, kind)], *content).into_response())
}
