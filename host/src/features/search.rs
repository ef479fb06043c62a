//! Searches the mirror's transcripts. The index is brought up to date by each search, so it costs a turn nothing.

use std::rc::Rc;

use drover_protocol::domain::content::{Block, ToolOutput};
use drover_protocol::format::json;
use drover_protocol::host::{Hit, Search};
use drover_protocol::ids::SessionId;
use drover_protocol::session::event::{Body, Event};
use drover_protocol::text::{clip, find_ignoring_case};
use drover_protocol::{Code, Error, Result};
use serde_json::Value;

use super::layers::Layers;
use crate::machines::Machines;
use crate::sessions::Sessions;
use crate::store::{Passage, Store};

const USUAL_LIMIT: u32 = 1_000;
const LONGEST_TEXT: usize = 1_000;
/// A hit shows this many letters in front of the word that was found, and is this wide in all.
const LETTERS_BEFORE: usize = 30;
const HIT_WIDTH: usize = 160;

pub struct Searcher {
    store: Rc<Store>,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
}

impl Searcher {
    pub fn new(layers: &Layers) -> Self {
        Self {
            store: Rc::clone(&layers.store),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
        }
    }

    pub async fn search(&self, Search { text, session, limit }: Search) -> Result<Vec<Hit>> {
        let terms = terms_of(&text)?;
        self.machines.await_links().await;
        let only = session.map(|typed| self.sessions.find(&typed)).transpose()?.map(|session| session.session_id());
        for session_id in only.clone().map_or_else(|| self.machines.session_ids(), |id| vec![id]) {
            self.index(&session_id).await?;
        }
        let limit = limit.unwrap_or(USUAL_LIMIT) as usize;
        let mut hits = Vec::new();
        self.store.find_passages(&terms, only.as_deref(), |Passage { session_id, seq, turn, text, .. }| {
            let name = self.machines.with_summary(&SessionId::new(&session_id), |_, summary| summary.name.clone());
            hits.extend(name.zip(excerpt(&text, &terms)).map(|(name, text)| Hit { session_id, name, turn, seq, text }));
            hits.len() < limit
        })?;
        hits.truncate(limit);
        Ok(hits)
    }

    async fn index(&self, session_id: &SessionId) -> Result<()> {
        let is_terminal = self.machines.with_summary(session_id, |_, summary| summary.terminal).unwrap_or_default();
        let id = session_id.clone();
        let passages_in = move |lines: &[u8]| {
            let whole =
                lines.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(br#"{"type":"stream_event""#));
            let events = whole.filter_map(|line| json::parse::<Event>(line).ok());
            events.filter_map(|event| passage_of(&id, event, is_terminal)).collect()
        };
        self.store.index(session_id, self.machines.received_seq(session_id), passages_in).await
    }
}

/// Words, and phrases in double quotes.
fn terms_of(text: &str) -> Result<Vec<String>> {
    if text.len() > LONGEST_TEXT {
        let message = format!("the text to find is longer than {LONGEST_TEXT} bytes");
        return Err(Error::new(Code::TooLarge, message).hint("search for a few of its words"));
    }
    let mut terms = Vec::new();
    for (nth, part) in text.replace('\0', " ").split('"').enumerate() {
        if nth % 2 == 0 {
            terms.extend(part.split_whitespace().map(str::to_owned));
        } else if !part.trim().is_empty() {
            terms.push(part.to_owned());
        }
    }
    if terms.is_empty() {
        return Err(Error::new(Code::Usage, "there is nothing to search for").hint("give a word or two"));
    }
    Ok(terms)
}

fn passage_of(session_id: &SessionId, Event { body, seq, at, turn, .. }: Event, is_terminal: bool) -> Option<Passage> {
    let mut parts = Vec::new();
    match body {
        Body::User { message, .. } | Body::Assistant { message, .. } => add_words(message.content, &mut parts),
        // Any other result repeats the agent's last message.
        Body::Result(result) if result.is_error || is_terminal => parts.push(result.result),
        _ => {}
    }
    let text = parts.join("\n").replace('\0', " ");
    (!text.trim().is_empty()).then(|| Passage { session_id: session_id.to_string(), seq, turn, at, text })
}

fn add_words(blocks: Vec<Block>, parts: &mut Vec<String>) {
    for block in blocks {
        match block {
            Block::Text { text, .. } | Block::Thinking { thinking: text, .. } => parts.push(text),
            Block::ToolResult { content: ToolOutput::Text(text), .. } => parts.push(text),
            Block::ToolResult { content: ToolOutput::Blocks(blocks), .. } => add_words(blocks, parts),
            Block::ToolUse { input, .. } => add_strings(input, parts),
            Block::Image { .. } | Block::Other(_) => {}
        }
    }
}

fn add_strings(value: Value, parts: &mut Vec<String>) {
    match value {
        Value::String(text) => parts.push(text),
        Value::Array(items) => items.into_iter().for_each(|item| add_strings(item, parts)),
        Value::Object(fields) => fields.into_iter().for_each(|(_, field)| add_strings(field, parts)),
        _ => {}
    }
}

/// None unless the text has every term.
fn excerpt(text: &str, terms: &[String]) -> Option<String> {
    let places: Vec<_> = terms.iter().map(|term| find_ignoring_case(text, term)).collect::<Option<_>>()?;
    let at = places.first()?.start;
    let line_start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let start = text[line_start..at].char_indices().nth_back(LETTERS_BEFORE).map(|(offset, _)| line_start + offset);
    let shown = text[start.unwrap_or(line_start)..].lines().next()?.trim();
    Some(format!("{}{}", if start.is_some() { "…" } else { "" }, clip(shown, HIT_WIDTH)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_part_of_a_line_is_found_whatever_operators_it_holds(
            before in "[a-c \n羊]{0,50}", typed in "[a-cÄ羊*:()^+%_'-]{1,6}( (AND|OR|NOT|NEAR))?", after in "[a-c \n]{0,9}",
        ) {
            let home = tempfile::tempdir().unwrap();
            let (store, id) = (Store::open(home.path()).unwrap(), SessionId::new("s"));
            let text = format!("{before}{}{after}", typed.to_lowercase());
            store.add_passages(&id, &[Passage { session_id: "s".into(), seq: 1, turn: None, at: u64::MAX, text }], 1).unwrap();
            let terms = terms_of(&typed).unwrap();
            let mut found = None;
            store.find_passages(&terms, None, |passage| { found = excerpt(&passage.text, &terms); true }).unwrap();
            prop_assert!(found.is_some_and(|shown| shown.contains(&terms[0].to_lowercase())));
        }
    }
}
