//! Plays the keeper and a JSON-RPC agent around a translator, for what no recording shows.

use drover_capabilities::Manifest;
use drover_protocol::domain::content::Block;
use drover_protocol::format::json;
use serde_json::{Value, json};

use crate::{Output, Prompt, Provider, Settings, Translator};

pub fn settings(manifest: Manifest, mode: &str) -> Settings {
    let mode = manifest.mode(mode).unwrap().clone();
    Settings { env: [("HOME".into(), "/home".into())].into(), ..Settings::new(manifest, mode, "/project".into()) }
}

pub fn builtin(agent: &str) -> Manifest {
    drover_capabilities::builtin().iter().find(|manifest| manifest.name == agent).unwrap().clone()
}

pub fn prompt(text: &str) -> Prompt {
    Prompt { uuid: String::new(), content: vec![Block::text(text)] }
}

pub struct Rig {
    translator: Translator,
    /// Everything written to the agent so far.
    pub written: Vec<Value>,
}

impl Rig {
    pub fn start(settings: Settings) -> Self {
        let mut rig = Self { translator: Translator::new(settings), written: Vec::new() };
        rig.act(|provider, out| provider.start(out));
        rig
    }

    /// Returns the outputs that are for the keeper.
    pub fn act(&mut self, action: impl FnOnce(&mut dyn Provider, &mut Vec<Output>)) -> Vec<Output> {
        let mut out = Vec::new();
        action(&mut *self.translator, &mut out);
        out.retain(|output| match output {
            Output::Write(line) => {
                self.written.push(line.clone());
                false
            }
            _ => true,
        });
        out
    }

    pub fn hear(&mut self, message: Value) -> Vec<Output> {
        self.act(|provider, out| provider.receive(message, out))
    }

    /// Answers our last call of `method`. `outcome` is `result` or `error`.
    pub fn reply(&mut self, method: &str, outcome: &str, value: Value) -> Vec<Output> {
        let call = self.written.iter().rfind(|line| line["method"] == method).expect(method);
        self.hear(json!({"id": call["id"], outcome: value}))
    }

    pub fn last_written(&self) -> &Value {
        self.written.last().unwrap()
    }
}

/// The blocks of the complete messages.
pub fn blocks(outputs: &[Output]) -> Vec<Value> {
    let event = |output: &Output| match output {
        Output::Event(body) => json::to_value(body)["message"]["content"].get(0).cloned(),
        _ => None,
    };
    outputs.iter().filter_map(event).collect()
}
