//! Slash commands: Codex's skills, and `/compact`.

use drover_protocol::session::event::{Body, SlashCommand, System};
use serde_json::{Value, json};

use super::{Codex, CodexRequest};
use crate::Output;
use crate::rpc::{list, text};

const COMPACT: &str = "compact";

/// The command that a prompt starts with, and the rest of its text.
fn command_in(input: &[Value]) -> Option<(&str, &str)> {
    let words = input.first()?["text"].as_str()?.strip_prefix('/')?;
    Some(words.split_at(words.find(char::is_whitespace).unwrap_or(words.len())))
}

impl Codex {
    pub(super) fn start_prompt(&mut self, input: Vec<Value>, out: &mut Vec<Output>) {
        match command_in(&input) {
            None => self.start_turn(input, out),
            Some((COMPACT, rest)) if rest.trim().is_empty() => {
                self.rpc.call(
                    CodexRequest::StartTurn,
                    "thread/compact/start",
                    json!({"threadId": self.thread.id}),
                    out,
                );
            }
            Some(_) => self.list_skills(Some(input), out),
        }
    }

    pub(super) fn list_skills(&mut self, input: Option<Vec<Value>>, out: &mut Vec<Output>) {
        self.rpc.call(CodexRequest::ListSkills(input), "skills/list", json!({"cwds": [self.settings.dir]}), out);
    }

    /// A prompt that names no skill, such as one that starts with a path, goes as it was typed.
    pub(super) fn skills_listed(&mut self, input: Option<Vec<Value>>, reply: &Value, out: &mut Vec<Output>) {
        let mut skills = list(&reply["data"][0]["skills"]).iter().filter(|skill| skill["enabled"] != false);
        let Some(mut input) = input else {
            let command =
                |name: &str, description: &str| SlashCommand { name: name.into(), description: description.into() };
            let mut commands = vec![command(COMPACT, "Summarize the conversation, to free up context")];
            commands.extend(skills.map(|skill| command(text(&skill["name"]), text(&skill["description"]))));
            return out.push(Output::Event(Body::System(System::Commands { commands })));
        };
        if let Some((name, rest)) = command_in(&input)
            && let Some(skill) = skills.find(|skill| skill["name"] == name)
        {
            input[0]["text"] = format!("${name}{rest}").into();
            input.push(json!({"type": "skill", "name": skill["name"], "path": skill["path"]}));
        }
        if self.turn.is_some() {
            self.start_turn(input, out);
        }
    }
}
