//! What an agent lists: its models, its sessions, and one session's turns.

use drover_capabilities::require;
use drover_protocol::Millis;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::conversation::Conversation;
use serde_json::{Value, json};

use super::handshake::describe;
use super::{Acp, AcpRequest, Phase};
use crate::history::{PastTurn, is_noise};
use crate::rpc::{RpcError, list, text};
use crate::{Found, Output, tools};

impl Acp {
    pub(super) fn report_unsupported(&mut self, flag: Flag, action: &str, out: &mut Vec<Output>) {
        self.settings.manifest.capabilities.set(flag, false);
        if let Err(error) = require(&self.settings.manifest, flag, action) {
            out.push(Output::Failed(error));
        }
    }

    pub(super) fn report_models(&mut self, out: &mut Vec<Output>) {
        match self.session.models() {
            Some(models) => out.push(Output::Found(Found::Models(models))),
            None => self.report_unsupported(Flag::ListsModels, "list its models", out),
        }
    }

    pub(super) fn list_sessions(&mut self, found: Vec<Conversation>, cursor: &Value, out: &mut Vec<Output>) {
        let params = if cursor.is_null() { json!({}) } else { json!({"cursor": cursor}) };
        self.rpc.call(AcpRequest::ListSessions(found), "session/list", params, out);
    }

    pub(super) fn sessions_listed(
        &mut self,
        mut found: Vec<Conversation>,
        reply: Result<Value, RpcError>,
        out: &mut Vec<Output>,
    ) {
        let page = match reply {
            Ok(page) => page,
            Err(error) => return self.fail_to_start(&describe(&error), out),
        };
        let is_used = |session: &&Value| !is_noise(&self.settings.manifest.history, text(&session["title"]));
        found.extend(list(&page["sessions"]).iter().filter(is_used).map(|session| Conversation {
            native_id: text(&session["sessionId"]).into(),
            dir: text(&session["cwd"]).into(),
            title: text(&session["title"]).into(),
            updated_at: millis(text(&session["updatedAt"])),
        }));
        match &page["nextCursor"] {
            cursor @ Value::String(_) => self.list_sessions(found, cursor, out),
            _ => out.push(Output::Found(Found::Conversations(found))),
        }
    }

    /// An update of the replay that `session/load` gives.
    pub(super) fn replayed(&mut self, update: &mut Value) {
        let mut outputs = Vec::new();
        if is_noise(&self.settings.manifest.history, text(&update["content"]["text"])) {
            return;
        }
        if update["sessionUpdate"] != "user_message_chunk" {
            self.phase = Phase::InTurn { interrupted: true };
            self.translate(update, &mut outputs);
            self.phase = Phase::Starting;
            if let Some(turn) = self.past.last_mut() {
                turn.absorb(outputs);
            }
            return;
        }
        self.end_past_turn();
        let block = tools::block(&update["content"]);
        let is_same_message = std::mem::replace(&mut self.message_id, update["messageId"].clone()) == self.message_id;
        match self.past.last_mut().filter(|turn| is_same_message && turn.events.is_empty()) {
            Some(turn) => turn.prompt.push(block),
            None => self.past.push(PastTurn::new(vec![block])),
        }
    }

    fn end_past_turn(&mut self) {
        let mut outputs = Vec::new();
        self.streaming.finish(&mut outputs);
        self.calls.end_turn(&mut outputs);
        if let Some(turn) = self.past.last_mut() {
            turn.absorb(outputs);
        }
    }

    pub(super) fn report_history(&mut self, out: &mut Vec<Output>) {
        self.end_past_turn();
        out.push(Output::Found(Found::History(std::mem::take(&mut self.past))));
    }
}

/// Of a time in UTC, such as `2026-01-31T12:00:00.000Z`, to the second.
fn millis(time: &str) -> Option<Millis> {
    let mut fields = time.strip_suffix('Z')?.split(['-', 'T', ':', '.']).map(|field| field.parse::<u16>().ok());
    let mut next = || fields.next()?.map(u64::from);
    let year = next()?;
    let month = next()?;
    let day = next()?;
    // Years are counted from March, so that the leap day comes last.
    let (year, month) = if month < 3 { (year.checked_sub(1)?, month + 9) } else { (year, month - 3) };
    let days = (year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day).checked_sub(719_469)?;
    Some((((days * 24 + next()?) * 60 + next()?) * 60 + next()?) * 1000)
}

#[test]
fn times_are_read_as_epoch_milliseconds() {
    let cases = [
        ("1970-01-01T00:00:01Z", Some(1000)),
        ("2024-02-29T23:59:59.999Z", Some(1_709_251_199_000)),
        ("0000-01-01T00:00:00Z", None),
        ("yesterday", None),
    ];
    for (time, expected) in cases {
        assert_eq!(millis(time), expected, "{time}");
    }
}
