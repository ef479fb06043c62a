//! An agent on the fake wire. It reacts at once, and its words then wait in its pipe.

use drover_protocol::domain::ask::AskRequest;
use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use fastrand::Rng;
use serde_json::{Value, json};

/// What all the agents of one session were told.
#[derive(Default)]
pub struct Heard {
    pub prompts: Vec<String>,
    /// Each is a denial, with the id of its command as the reason.
    pub answers: Vec<String>,
    pub conversations: Vec<String>,
}

#[derive(Default)]
pub struct Agent {
    pub pipe: Vec<u8>,
    pub lines: LineSplitter,
    pub has_ended: bool,
    open_tool: Option<String>,
}

/// All that an agent streams in a turn that asks nothing.
pub fn speech(prompt: &str) -> [String; 2] {
    ["on ".to_owned(), format!("{prompt}.")]
}

impl Agent {
    pub fn hear(&mut self, line: &[u8], heard: &mut Heard, rng: &mut Rng) {
        let message: Value = json::parse(line).unwrap();
        if self.has_ended {
            return;
        }
        if let Some(conversation) = message["setup"]["conversation"].as_str() {
            heard.conversations.push(conversation.to_owned());
            self.say(json!({"ready": {"conversation": conversation}}));
        } else if let Some(prompt) = message["prompt"].as_str() {
            assert!(self.open_tool.is_none(), "a prompt came in the middle of a turn");
            heard.prompts.push(prompt.to_owned());
            self.work_on(prompt, rng);
        } else if let Some(reason) = message["answer"]["reason"].as_str() {
            let id = self.open_tool.take().expect("an answer came that nobody asked for");
            heard.answers.push(reason.to_owned());
            self.say(json!({"tool_result": {"id": id, "output": "", "is_error": true}}));
            self.finish();
        } else {
            assert_eq!(message, "interrupt");
            if self.open_tool.take().is_some() {
                self.say(json!({"interrupted": {}}));
            }
        }
    }

    fn work_on(&mut self, prompt: &str, rng: &mut Rng) {
        if rng.bool() {
            speech(prompt).into_iter().for_each(|text| self.say(json!({"text": text})));
            return self.finish();
        }
        let id = format!("tool{}", rng.u32(..));
        self.say(json!({"tool_use": {"id": id, "name": "Bash", "input": {}}}));
        self.say(json!({"ask": AskRequest::permission("Bash", json!({}), None, false)}));
        self.open_tool = Some(id);
    }

    fn finish(&mut self) {
        self.say(json!({"done": {"read": 0, "written": 0}}));
    }

    fn say(&mut self, message: Value) {
        self.pipe.append(&mut json::line(&message));
    }
}
