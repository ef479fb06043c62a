//! Allow and Deny on a notification. A button's token is good for one answer to one ask, as that was shown.

use drover_protocol::domain::ask::{Ask, AskKind, Decision, already_answered};
use drover_protocol::domain::notify::Channel;
use drover_protocol::format::json;
use drover_protocol::host::Answer;
use drover_protocol::text::inert;
use drover_protocol::{Code, Error, Result};
use drover_system::hash;
use serde_json::{Map, Value};

use super::Notifier;

/// In letters and lines. A phone cuts off what is longer.
const LONGEST_COMMAND: (usize, usize) = (200, 3);
const LONGEST_TEXT: (usize, usize) = (400, 6);

const ALLOW: &str = "allow";
const DENY: &str = "deny";

pub struct Button {
    pub label: &'static str,
    /// A POST to it answers the ask.
    pub url: String,
}

/// An open ask, with the id of its session or its run.
pub struct OpenAsk {
    pub asker_id: String,
    pub ask: Ask,
    /// Its words are the host's, and not an agent's.
    pub is_hosts: bool,
}

/// All that an Allow would allow. None if that is production, or can't be shown whole.
pub fn whole_text(OpenAsk { ask, is_hosts, .. }: &OpenAsk) -> Option<String> {
    let request = &ask.request;
    let input = request.input.as_object()?;
    let offers = |option: &str| request.options.iter().any(|offered| offered == option);
    let described = || Some((input.get("description")?.as_str()?.to_owned(), String::new()));
    let (command, details) = match request.kind {
        _ if !offers(ALLOW) || !offers(DENY) => return None,
        AskKind::Grant if *is_hosts && input.get("prod")? == false => described()?,
        AskKind::Permission if *is_hosts => described()?,
        AskKind::Permission => {
            (format!("{} {}", request.tool_name, input.get("command")?.as_str()?), other_fields(input)?)
        }
        _ => return None,
    };
    let fits = |text: &str, (letters, lines)| text.chars().count() <= letters && text.lines().count() <= lines;
    let text = format!("{}{details}", command.trim_end());
    (fits(command.trim_end(), LONGEST_COMMAND) && fits(&text, LONGEST_TEXT) && inert(&text) == text).then_some(text)
}

/// A line for each, such as the folder or a warning. None if one is no text, like a switch that lifts a sandbox.
fn other_fields(input: &Map<String, Value>) -> Option<String> {
    let matters = |name: &str| !["command", "description", "timeout"].contains(&name);
    let others = input.iter().filter(|(name, value)| matters(name) && !value.is_null());
    others.map(|(name, value)| Some(format!("\n{name}: {}", value.as_str()?))).collect()
}

impl Notifier {
    /// None unless exactly one open ask has this id, since a box picks the ids of its own.
    pub(super) fn open_ask(&self, ask_id: &str) -> Option<OpenAsk> {
        let mut found = self.open_asks_with(ask_id);
        found.pop().filter(|_| found.is_empty())
    }

    pub(super) fn open_asks_with(&self, ask_id: &str) -> Vec<OpenAsk> {
        let mut found = Vec::new();
        for session in self.sessions.views() {
            let is_hosts = session.host_asks.iter().any(|id| id == ask_id);
            let fitting = session.asks.into_iter().filter(|ask| ask.ask_id == ask_id);
            found.extend(fitting.map(|ask| OpenAsk { asker_id: session.id.clone(), ask, is_hosts }));
        }
        for run in self.runs() {
            let fitting = run.open_gates().filter(|ask| ask.ask_id == ask_id);
            found.extend(fitting.map(|ask| OpenAsk { asker_id: run.id.clone(), ask: ask.clone(), is_hosts: true }));
        }
        found
    }

    pub(super) fn buttons(&self, public_url: &str, channel: &Channel, open: &OpenAsk) -> Vec<Button> {
        let button = |label, decision| Button {
            label,
            url: format!("{public_url}/button/{}", self.token(channel, open, decision)),
        };
        vec![button("Allow", ALLOW), button("Deny", DENY)]
    }

    /// It ends with its channel, and so with its device.
    fn token(&self, channel: &Channel, open: &OpenAsk, decision: &str) -> String {
        let signed = json::line(&("button", &channel.name, channel.added_at, &open.asker_id, &open.ask, decision));
        format!("{}.{decision}.{}", open.ask.ask_id, self.host_id.sign(&signed))
    }

    /// The answer that the token stands for, and the channel that it was sent through.
    pub fn redeem(&self, token: &str) -> Result<(Answer, String)> {
        let unknown = || Error::new(Code::Unauthorized, "that button no longer works").hint("answer on the page");
        let [ask_id, decision, _] = token.split('.').collect::<Vec<_>>()[..] else { return Err(unknown()) };
        let open = self.open_ask(ask_id).ok_or_else(already_answered)?;
        // Hashes are compared, so that the time this takes reveals nothing of a token.
        let given = hash::of_bytes(token.as_bytes());
        let has_made_it = |channel: &Channel| hash::of_bytes(self.token(channel, &open, decision).as_bytes()) == given;
        let channel = self.channels()?.into_iter().find(has_made_it).ok_or_else(unknown)?;
        let decision =
            if decision == ALLOW { Decision::Allow { always: false } } else { Decision::Deny { reason: None } };
        Ok((Answer { ask: open.ask.ask_id, decision, terms: Default::default() }, channel.name))
    }
}

#[cfg(test)]
mod tests {
    use drover_protocol::domain::ask::{AskRequest, WARNING};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_can_be_shown_whole_gets_buttons() {
        let long = "x".repeat(196);
        let table = [
            (AskKind::Permission, false, json!({"command": "make", "description": "Build"}), Some("Tool make")),
            (AskKind::Permission, false, json!({"command": long}), None),
            (AskKind::Permission, false, json!({"command": "ls\n\n\n\nrm -r ~"}), None),
            (AskKind::Permission, false, json!({"command": "ls \u{202e}~ r- mr"}), None),
            (AskKind::Permission, false, json!({"command": "make", "dangerouslyDisableSandbox": true}), None),
            (
                AskKind::Permission,
                false,
                json!({"command": "make", "cwd": "/", "reason": null}),
                Some("Tool make\ncwd: /"),
            ),
            (AskKind::Permission, false, json!({"command": "make", WARNING: long.repeat(2)}), None),
            (AskKind::Permission, false, json!({"file_path": "a", "content": "b"}), None),
            (AskKind::Permission, false, json!({"description": "Harmless"}), None),
            (AskKind::Permission, true, json!({"description": "Ship it?"}), Some("Ship it?")),
            (AskKind::Grant, true, json!({"description": "read on gh", "prod": false}), Some("read on gh")),
            (AskKind::Grant, true, json!({"description": "read on gh", "prod": true}), None),
            (AskKind::Grant, false, json!({"description": "read on gh", "prod": false}), None),
            (AskKind::Plan, false, json!({"command": "make"}), None),
        ];
        for (kind, is_hosts, input, expected) in table {
            let request = AskRequest { kind, ..AskRequest::permission("Tool", input.clone(), None, false) };
            let open = OpenAsk { asker_id: "s".into(), ask: Ask { ask_id: "a".into(), request }, is_hosts };
            assert_eq!(whole_text(&open).as_deref(), expected, "{input}");
        }
    }
}
