//! Streamed text. Most lines are this, so the plain kind is read without building a tree.

use serde::Deserialize;
use serde_json::Value;

use super::updates::mode_changed;
use super::{Acp, Phase};
use crate::streaming::ChunkKind;
use crate::{AgentQuery, Output};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    jsonrpc: &'a str,
    method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Params<'a> {
    session_id: &'a str,
    update: Update<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Update<'a> {
    session_update: &'a str,
    message_id: Option<String>,
    content: Content<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Content<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    text: String,
}

impl Acp {
    /// `None` if the line holds anything else, and nothing has been done.
    pub(super) fn plain_chunk(&mut self, line: &[u8], out: &mut Vec<Output>) -> Option<()> {
        let Ok(Line { jsonrpc: "2.0", method: "session/update", params }) = serde_json::from_slice(line) else {
            return None;
        };
        let Params { session_id, update } = params;
        let chunk_kind = match (update.session_update, update.content.kind) {
            ("agent_message_chunk", "text") => ChunkKind::Text,
            ("agent_thought_chunk", "text") => ChunkKind::Thinking,
            _ => return None,
        };
        let is_live = matches!(self.phase, Phase::InTurn { .. }) && self.settings.errand != Some(AgentQuery::History);
        (is_live && session_id == self.session.id)
            .then(|| self.text_chunk(chunk_kind, update.content.text, update.message_id.into(), out))
    }

    pub(super) fn text_chunk(
        &mut self,
        chunk_kind: ChunkKind,
        chunk: String,
        message_id: Value,
        out: &mut Vec<Output>,
    ) {
        self.untaken = None;
        self.signs.has_answered |= chunk_kind == ChunkKind::Text;
        if self.settings.manifest.acp.calls_in_words {
            self.withdraw_lapsed_asks(out);
            self.calls.end_unreported(out);
        }
        let quirks = &self.settings.manifest.acp;
        if let Some(mode) = quirks.mode_marker.as_deref().and_then(|mark| chunk.strip_prefix(mark)) {
            return out.push(mode_changed(mode));
        }
        self.error_in_text =
            quirks.error_marker.as_deref().and_then(|mark| chunk.strip_prefix(mark)).map(str::to_owned);
        if message_id != self.message_id {
            self.message_id = message_id;
            self.streaming.finish(out);
        }
        self.streaming.chunk(chunk_kind, chunk, out);
    }
}
