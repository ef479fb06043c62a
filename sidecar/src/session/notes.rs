//! What drover has to tell the agent. It goes in front of the next prompt.

use drover_protocol::config::scenario::{NOTES_END, NOTES_START};
use drover_protocol::domain::content::Block;
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::prompt::slash_command;
use serde::{Deserialize, Serialize};

use super::Session;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The latest on each topic, oldest first.
    all: Vec<Note>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Note {
    topic: String,
    text: String,
    is_read: bool,
    /// It went with a prompt to which the agent has said nothing yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_unanswered: bool,
}

impl Notes {
    pub fn apply(&mut self, event: &Event) {
        match &event.body {
            Body::System(System::Note { topic, text }) => {
                self.all.retain(|note| note.topic != *topic);
                if !text.is_empty() {
                    self.all.push(Note {
                        topic: topic.clone(),
                        text: text.clone(),
                        is_read: false,
                        is_unanswered: false,
                    });
                }
            }
            Body::System(System::NotesRead) => {
                for note in self.all.iter_mut().filter(|note| !note.is_read) {
                    (note.is_read, note.is_unanswered) = (true, true);
                }
            }
            Body::Assistant { .. } | Body::Result(_) => {
                // An agent that fails before it answers may not have kept the prompt.
                let has_failed = matches!(&event.body, Body::Result(result) if result.is_error);
                for note in self.all.iter_mut().filter(|note| note.is_unanswered) {
                    (note.is_read, note.is_unanswered) = (!has_failed, false);
                }
            }
            _ => {}
        }
    }
}

pub(super) fn is_command(prompt: &[Block]) -> bool {
    matches!(prompt.first(), Some(Block::Text { text, .. }) if slash_command(text).is_some())
}

impl Session {
    /// Writes a note, unless the topic has this text already.
    pub(super) fn note(&mut self, topic: String, text: String) {
        let known = self.encoder.state.notes.all.iter().find(|note| note.topic == topic);
        if known.map_or("", |note| &note.text) != text {
            self.encoder.write(Body::System(System::Note { topic, text }));
        }
    }

    /// Some agents make their title of the first words that they get, which may be drover's own.
    pub(super) fn write_title(&mut self, text: String) {
        let letters = |text: &str| text.chars().filter(|it| it.is_alphanumeric()).take(24).collect::<String>();
        let start = letters(&text);
        let is_note = self.encoder.state.notes.all.iter().any(|note| letters(&note.text) == start);
        if !is_note && !text.contains(NOTES_START) {
            self.encoder.write(Body::System(System::Title { text }));
        }
    }

    pub(super) fn clear_note(&mut self, topic: &str) {
        // In the journal, a note with no text clears its topic.
        self.note(topic.to_owned(), String::new());
    }

    pub(super) fn with_notes(&mut self, mut prompt: Vec<Block>) -> Vec<Block> {
        let unread: Vec<&str> =
            self.encoder.state.notes.all.iter().filter(|note| !note.is_read).map(|note| &*note.text).collect();
        let is_read = !self.config.manifest.is_terminal() || self.config.manifest.terminal.reads_notes;
        // An agent knows a slash command only at the very start.
        if !unread.is_empty() && !is_command(&prompt) && is_read {
            let text = unread.join("\n\n").replace(NOTES_END, "");
            prompt.insert(0, Block::text(format!("{NOTES_START}\n{text}\n{NOTES_END}\n")));
            self.encoder.write(Body::System(System::NotesRead));
        }
        prompt
    }
}
