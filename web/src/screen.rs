//! `GET /api/sessions/SESSION/screen`: a terminal agent's screen as styled text, for a client that has no emulator.

use axum::extract::{Path, State};
use axum::response::Response;
use drover_client::Client;
use drover_protocol::domain::screen::{Screen, ScreenStep};
use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::format::json;
use drover_protocol::host::{Find, ViewScreen};
use serde::Serialize;
use serde_json::{Value, json};
use vt100::Color;

use super::{Refusal, Shared, streams};

#[derive(Serialize)]
struct Span {
    text: String,
    #[serde(flatten)]
    style: Style,
}

#[derive(PartialEq, Serialize)]
struct Style {
    #[serde(skip_serializing_if = "Value::is_null")]
    fore: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    back: Value,
    /// Some of `b`old, `d`im, `i`talic, `u`nderlined and `r`eversed, with spaces between them.
    looks: String,
}

pub async fn stream(State(shared): State<Shared>, Path(session): Path<String>) -> Result<Response, Refusal> {
    let mut client = Client::new(shared.home);
    let session_id = client.call(&Find { session }).await?.id;
    Ok(streams::respond(async move |events| {
        let mut emulator = blank(TerminalSize { columns: 80, rows: 24 });
        let mut after = None;
        let mut sent = Vec::new();
        loop {
            let output = client
                .call(&ViewScreen(Screen { session_id: session_id.clone(), step: ScreenStep::Watch { after } }))
                .await
                .ok()?;
            if let Some(picture) = output.picture {
                if picture.is_whole {
                    emulator = blank(picture.size);
                }
                emulator.process(picture.drawing.as_bytes());
                after = Some(picture.seen);
            }
            let screen = emulator.screen();
            let line = json::line(&json!({
                "rows": rows(screen),
                "is_live": output.is_live,
                "application_cursor": screen.application_cursor(),
                "bracketed_paste": screen.bracketed_paste(),
            }));
            if line != sent {
                events.send(after.map_or(0, |seen| seen.version), &line).await?;
                sent = line;
            }
            // An agent that has ended answers at once.
            tokio::time::sleep(std::time::Duration::from_millis(if output.is_live { 20 } else { 1000 })).await;
        }
    }))
}

fn rows(screen: &vt100::Screen) -> Vec<Vec<Span>> {
    let (height, width) = screen.size();
    let cursor = (!screen.hide_cursor()).then(|| screen.cursor_position());
    let colour = |colour| match colour {
        Color::Default => Value::Null,
        Color::Idx(index) => index.into(),
        Color::Rgb(red, green, blue) => format!("rgb({red} {green} {blue})").into(),
    };
    let row = |row| {
        let mut spans: Vec<Span> = Vec::new();
        for (column, cell) in (0..width.get())
            .filter_map(|column| Some((column, screen.cell(row, column)?)))
            .filter(|(_, cell)| !cell.is_wide_continuation())
        {
            let is_reversed = cell.inverse() != (cursor == Some((row, column)));
            let looks = [
                ("b", cell.bold()),
                ("d", cell.dim()),
                ("i", cell.italic()),
                ("u", cell.underline()),
                ("r", is_reversed),
            ];
            let looks = looks.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| *name).collect::<Vec<_>>().join(" ");
            let style = Style { fore: colour(cell.fgcolor()), back: colour(cell.bgcolor()), looks };
            let text = if cell.has_contents() { cell.contents() } else { " " };
            match spans.last_mut().filter(|last| last.style == style) {
                Some(last) => last.text += text,
                None => spans.push(Span { text: text.to_owned(), style }),
            }
        }
        spans
    };
    (0..height.get()).map(row).collect()
}

fn blank(size: TerminalSize) -> vt100::Parser {
    let (rows, columns) = size.clamped();
    vt100::Parser::new(rows, columns, 0)
}
