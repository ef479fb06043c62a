//! Wires with no handshake, which take no input during a turn: the mode decides up front what may be done,
//! and only the end of the process interrupts. Both are unverified, and follow public accounts.

mod antigravity;
mod cursor;

use std::collections::BTreeMap;

pub(crate) use antigravity::Antigravity;
pub(crate) use cursor::Cursor;
use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::content::Block;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::event::{Body, System};
use drover_protocol::{Code, Error, Extra};
use serde_json::Value;

use crate::streaming::Streaming;
use crate::tools::{self, Tool, ToolResult};
use crate::{Output, Prompt, Provider, Ready, Settings, Spawn};

pub(crate) trait Dialect: Default + Send {
    const ARGS: &[&str];
    const RESUME_FLAG: &str;

    fn encode_prompt(text: String) -> Output;

    /// Returns `None` for a message that has no translation.
    fn translate(&mut self, message: &Value, turn: &mut Turn, out: &mut Vec<Output>) -> Option<()>;
}

pub(crate) struct Headless<D> {
    dialect: D,
    turn: Turn,
}

pub(crate) struct Turn {
    settings: Settings,
    streaming: Streaming,
    is_open: bool,
    /// Whether each call that has been announced has ended.
    calls: BTreeMap<String, bool>,
}

impl<D: Dialect> Headless<D> {
    pub(crate) fn new(settings: Settings) -> Self {
        let turn = Turn { settings, streaming: Streaming::default(), is_open: false, calls: BTreeMap::new() };
        Self { dialect: D::default(), turn }
    }
}

impl Turn {
    /// Reports the conversation's id. Asked to resume an id that it doesn't know, the agent silently starts a new one.
    fn named(&mut self, native_id: &str, model: Option<&str>, out: &mut Vec<Output>) {
        let Settings { manifest, mode, resume, .. } = &self.settings;
        out.push(Output::Event(Body::System(System::Init {
            agent: manifest.name.clone(),
            model: self.settings.model.clone().or(model.map(str::to_owned)),
            mode: mode.access.name().to_owned(),
            flags: manifest.capabilities.complete(),
            native_id: native_id.to_owned(),
            extra: Extra::new(),
        })));
        if let Some(lost) = resume.as_ref().filter(|&wanted| wanted != native_id) {
            let error =
                Error::new(Code::AgentError, format!("{} no longer has the conversation {lost}", manifest.name));
            out.push(Output::Failed(error.hint("the next prompt goes on without the turns so far")));
        }
    }

    /// The first report of a call announces it, and the first with an ending ends it.
    fn call(&mut self, id: &str, tool: Tool, ending: Option<ToolResult>, out: &mut Vec<Output>) {
        let has_ended = self.calls.entry(id.to_owned()).or_insert_with(|| {
            self.streaming.finish(out);
            tools::announce(id, &[tool], out);
            false
        });
        if let Some(ending) = ending.filter(|_| !*has_ended) {
            *has_ended = true;
            ending.report(id, 1, out);
        }
    }

    /// `result` gets the turn's last text.
    fn end(&mut self, result: impl FnOnce(String) -> TurnResult, out: &mut Vec<Output>) -> Option<()> {
        if !std::mem::take(&mut self.is_open) {
            return None;
        }
        let text = self.streaming.end_turn(out);
        out.push(Output::TurnEnded(result(text)));
        Some(())
    }
}

/// Gives some of a tool's inputs Claude's names. The rest keep their own.
fn renamed(name: &str, input: &Value, keys: &[(&str, &str)]) -> Tool {
    let rename = |key: &str| keys.iter().find(|(theirs, _)| *theirs == key).map_or(key, |(_, ours)| ours).to_owned();
    let fields = input.as_object().into_iter().flatten();
    Tool::new(name, fields.map(|(key, value)| (rename(key), value.clone())).collect())
}

impl<D: Dialect> Provider for Headless<D> {
    fn spawn(&self) -> Spawn {
        let Settings { model, resume, .. } = &self.turn.settings;
        let mut args: Vec<String> = D::ARGS.iter().map(|&arg| arg.to_owned()).collect();
        if let Some(model) = model {
            args.push(format!("--model={model}"));
        }
        if let Some(id) = resume {
            args.push(format!("{}={id}", D::RESUME_FLAG));
        }
        Spawn { args, ..Spawn::default() }
    }

    fn start(&mut self, out: &mut Vec<Output>) {
        let Settings { model, resume, .. } = &self.turn.settings;
        out.push(Output::Ready(Ready {
            native_id: resume.clone().unwrap_or_default(),
            model: model.clone(),
            ..Ready::default()
        }));
    }

    fn receive(&mut self, message: Value, out: &mut Vec<Output>) {
        if self.dialect.translate(&message, &mut self.turn, out).is_none() {
            out.push(Output::Event(Body::unknown(message)));
        }
    }

    fn choose(&mut self, _model: Option<String>, _effort: Option<String>, out: &mut Vec<Output>) {
        out.push(Output::Spent);
    }

    fn prompt(&mut self, prompt: Prompt, out: &mut Vec<Output>) {
        let texts = prompt.content.into_iter().filter_map(|block| match block {
            Block::Text { text, .. } => Some(text),
            _ => None,
        });
        self.turn.is_open = true;
        out.push(D::encode_prompt(texts.collect::<Vec<_>>().join("\n")));
    }

    fn answer(&mut self, _key: u64, _decision: &Decision, _out: &mut Vec<Output>) {}

    fn interrupt(&mut self, out: &mut Vec<Output>) {
        out.push(Output::Spent);
    }

    fn close(&mut self, out: &mut Vec<Output>) {
        self.turn.streaming.finish(out);
    }
}
