//! The fields that the Claude Agent SDK requires of an event, and that follow from the journal itself. A keeper writes
//! them, and the host adds them to the lines of an older journal as it reads those.

use serde::{Deserialize, Serialize};

use super::event::{Body, Event, System};
use crate::Millis;
use crate::domain::content::Block;
use crate::format::json;
use crate::format::limits::MAX_LINE_BYTES;

/// For an agent that doesn't say which model it uses.
pub const UNKNOWN_MODEL: &str = "unknown";

/// A line ends with this field, so that a complete one is known without parsing it.
const UUID_FIELD: &[u8] = br#","uuid":""#;
const UUID_TAIL_BYTES: usize = UUID_FIELD.len() + 36 + "\"}\n".len();

/// A fold over a journal.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SdkFields {
    model: Option<String>,
    turn: TurnTally,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct TurnTally {
    model_calls: u64,
    model_ms: u64,
    /// Since when the turn has waited for the model.
    waits_since: Option<Millis>,
    /// Whether the model has answered the latest prompt or tool result.
    has_answered: bool,
}

impl SdkFields {
    /// For a reader that may start after the event that names the model.
    pub fn with_model(model: Option<String>) -> Self {
        Self { model, ..Self::default() }
    }

    /// How often the model has answered in the open turn.
    pub fn model_calls(&self) -> u64 {
        self.turn.model_calls
    }

    pub fn apply(&mut self, event: &Event) {
        if let Body::System(System::Init { model, .. }) = &event.body {
            self.model.clone_from(model);
        }
        if event.turn.is_none() {
            return;
        }
        let turn = &mut self.turn;
        let waits_since = turn.waits_since.get_or_insert(event.at);
        match &event.body {
            Body::Assistant { parent_tool_use_id: None, .. } => {
                turn.model_ms = turn.model_ms.saturating_add(event.at.saturating_sub(*waits_since));
                *waits_since = event.at;
                turn.model_calls += u64::from(!std::mem::replace(&mut turn.has_answered, true));
            }
            Body::User { parent_tool_use_id: None, .. } => {
                *waits_since = event.at;
                turn.has_answered = false;
            }
            Body::System(System::Init { .. } | System::AskResolved { .. }) => *waits_since = event.at,
            Body::Result(_) => *turn = TurnTally::default(),
            _ => {}
        }
    }

    /// The line of the next event.
    pub fn line(&self, event: &mut Event) -> Vec<u8> {
        match &mut event.body {
            Body::Assistant { message, .. } => {
                message.extra.entry("model").or_insert_with(|| self.model.as_deref().unwrap_or(UNKNOWN_MODEL).into());
                for block in &mut message.content {
                    if let Block::Thinking { extra, .. } = block {
                        extra.entry("signature").or_insert_with(|| "".into());
                    }
                }
            }
            // An `init` that was read from a line keeps that line's other fields.
            Body::System(System::Init { extra, .. }) => drop(extra.shift_remove("uuid")),
            _ => {}
        }
        self.with_last_fields(json::line(event), event)
    }

    fn with_last_fields(&self, mut line: Vec<u8>, event: &Event) -> Vec<u8> {
        line.truncate(line.trim_ascii_end().len().saturating_sub(1));
        if matches!(event.body, Body::Result(_)) {
            let TurnTally { model_calls, model_ms, .. } = self.turn;
            line.extend(format!(r#","num_turns":{model_calls},"duration_api_ms":{model_ms}"#).as_bytes());
        }
        line.extend(UUID_FIELD);
        line.extend(event_uuid(&event.session_id, event.seq).as_bytes());
        line.extend(b"\"}\n");
        line
    }

    /// Takes the next lines of a journal, and completes those that an earlier release has written.
    pub fn complete(&mut self, lines: Vec<u8>) -> Vec<u8> {
        let each_line = || lines.split_inclusive(|&byte| byte == b'\n');
        if each_line().all(is_complete) {
            return lines;
        }
        let mut completed = Vec::with_capacity(lines.len());
        for line in each_line() {
            let filled = if is_complete(line) { None } else { self.complete_line(line) };
            completed.extend(filled.as_deref().filter(|filled| filled.len() <= MAX_LINE_BYTES).unwrap_or(line));
        }
        completed
    }

    fn complete_line(&mut self, line: &[u8]) -> Option<Vec<u8>> {
        let mut event: Event = json::parse(line).ok()?;
        let filled = match event.body {
            Body::Assistant { .. } => self.line(&mut event),
            _ => self.with_last_fields(line.to_vec(), &event),
        };
        self.apply(&event);
        Some(filled)
    }
}

/// Whether a line has these fields. The end of the line is enough.
pub fn is_complete(line: &[u8]) -> bool {
    line[line.len().saturating_sub(UUID_TAIL_BYTES)..].starts_with(UUID_FIELD)
}

/// It is derived, so that every reader of an older journal finds the same: a hash of the session's id, and then `seq`.
pub fn event_uuid(session_id: &str, seq: u64) -> String {
    const FNV_START: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
    const FNV_PRIME: u128 = 0x100_0000_0000_0000_0000_013b;
    let hash = session_id.bytes().fold(FNV_START, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(FNV_PRIME));
    let hex = format!("{:020x}", hash & ((1 << 80) - 1));
    format!("{}-{}-8{}-8{}-{:012x}", &hex[..8], &hex[8..12], &hex[14..17], &hex[17..], seq & ((1 << 48) - 1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn event(kind: usize, seq: u64, at: Millis) -> Event {
        let said = |role: &str, block: Value| json!({"type": role, "message": {"role": role, "content": [block]}});
        let mut line = match kind {
            0 => said("user", json!({"type": "text", "text": "Go"})),
            1 => {
                json!({"type": "system", "subtype": "init", "agent": "a", "model": "m", "mode": "ask", "flags": {}, "native_id": "n"})
            }
            2 => said("assistant", json!({"type": "thinking", "thinking": "Hm"})),
            3 => said("assistant", json!({"type": "text", "text": "\",\"uuid\":\""})),
            4 => json!({"type": "stream_event", "event": {"type": "message_stop"}}),
            _ => json!({"type": "result", "subtype": "success", "is_error": false, "result": "", "duration_ms": 9}),
        };
        for (name, value) in [("session_id", json!("s")), ("seq", json!(seq)), ("at", json!(at)), ("turn", json!(1))] {
            line[name] = value;
        }
        serde_json::from_value(line).unwrap()
    }

    fn written(events: &[Event]) -> Vec<Vec<u8>> {
        let mut fields = SdkFields::default();
        let write = |event: &Event| {
            let line = fields.line(&mut event.clone());
            fields.apply(event);
            line
        };
        events.iter().map(write).collect()
    }

    #[test]
    fn a_turn_counts_the_answers_of_its_model_and_the_wait_for_them() {
        let steps = [(0, 0), (1, 500), (2, 510), (3, 530), (0, 900), (3, 904), (5, 990), (0, 999), (5, 999)];
        let events: Vec<Event> = steps.iter().zip(1..).map(|(&(kind, at), seq)| event(kind, seq, at)).collect();
        let lines: Vec<Value> = written(&events).iter().map(|line| json::parse(line).unwrap()).collect();
        let tally = |line: &Value| json!([line["num_turns"], line["duration_api_ms"]]);
        assert_eq!([tally(&lines[6]), tally(&lines[8])], [json!([2, 34]), json!([0, 0])]);
        assert_eq!(lines[2]["message"]["model"], "m");
        assert_eq!(lines[2]["message"]["content"][0]["signature"], "");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_older_journal_reads_as_if_it_were_written_today(kinds in prop::collection::vec(0_usize..6, 0..20), page in 1_usize..5) {
            let events: Vec<Event> = kinds.iter().zip(1..).map(|(&kind, seq)| event(kind, seq, seq * 7)).collect();
            let today = written(&events).concat();
            let mut reader = SdkFields::default();
            let read: Vec<u8> = events.chunks(page).flat_map(|page| reader.complete(page.iter().flat_map(json::line).collect())).collect();
            prop_assert_eq!(String::from_utf8(read), String::from_utf8(today.clone()));
            prop_assert_eq!(reader.complete(today.clone()), today);
        }

        #[test]
        fn a_copied_event_has_one_uuid_of_its_own(kind in 0_usize..6) {
            let original = written(&[event(kind, 1, 1)]).concat();
            let copy = Event { session_id: "copy".into(), ..json::parse(&original).unwrap() };
            let line = String::from_utf8(written(&[copy]).concat()).unwrap();
            prop_assert!(!line.contains(&event_uuid("s", 1)) && line.contains(&event_uuid("copy", 1)));
        }
    }
}
