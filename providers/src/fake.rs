//! The wire of the fake agent, which plays a scenario as a real child process.

use drover_capabilities::Access;
use drover_protocol::config::scenario::Scenario;
use drover_protocol::domain::agent::Capabilities;
use drover_protocol::domain::ask::{AskKind, AskRequest, Decision};
use drover_protocol::domain::content::{Block, Usage};
use drover_protocol::domain::conversation::Bookmark;
use drover_protocol::domain::mcp::McpServers;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::format::json;
use drover_protocol::session::event::{Body, is_agent_event};
use drover_protocol::{Code, Error};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::streaming::{ChunkKind, Streaming};
use crate::{Output, Prompt, Provider, Ready, Settings, Spawn, always};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "the large one is sent once")]
pub enum ToAgent {
    Setup {
        conversation: String,
        access: Access,
        scenario: Option<Box<Scenario>>,
        earlier_turns: u64,
        mcp_servers: McpServers,
        #[serde(default)]
        flags: Capabilities,
    },
    Prompt(String),
    Steer(String),
    Answer(Decision),
    Interrupt,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromAgent {
    Ready {
        conversation: String,
    },
    Text(String),
    Thinking(String),
    ToolUse {
        id: String,
        name: String,
        input: Value,
    },
    ToolResult {
        id: String,
        output: String,
        is_error: bool,
    },
    Ask(AskRequest),
    /// Passed on as it is.
    Event(Box<Body>),
    /// Replaces the count of words in this turn's result.
    Spent {
        usage: Usage,
        cost_usd: Option<f64>,
    },
    /// With the words read and written, which stand in for tokens.
    Done {
        read: u64,
        written: u64,
    },
    Interrupted {},
    Failed(String),
}

pub(crate) struct Fake {
    settings: Settings,
    streaming: Streaming,
    asks: u64,
    conversation: String,
    is_ready: bool,
    spent: Option<(Usage, Option<f64>)>,
}

impl Fake {
    pub(crate) fn new(settings: Settings) -> Self {
        let conversation = settings.resume.clone().unwrap_or_else(|| settings.fresh_uuid.clone());
        Self { settings, streaming: Streaming::default(), asks: 0, conversation, is_ready: false, spent: None }
    }

    fn ready(&self) -> Output {
        let model = self.settings.model.clone().or_else(|| Some("scripted".to_owned()));
        Output::Ready(Ready { native_id: self.conversation.clone(), model, ..Ready::default() })
    }

    fn event(&mut self, body: Body, out: &mut Vec<Output>) {
        self.streaming.finish(out);
        out.push(Output::Event(body));
    }

    fn end_turn(&mut self, result: impl FnOnce(String) -> TurnResult, out: &mut Vec<Output>) {
        let text = self.streaming.end_turn(out);
        // It remembers nothing, so any place will do.
        let bookmark = Bookmark { native_id: self.conversation.clone(), end: String::new(), files_before: None };
        let mut result = TurnResult { bookmark: Some(bookmark.into()), ..result(text) };
        if let Some((usage, cost)) = self.spent.take() {
            result.usage = Some(usage);
            result.total_cost_usd = cost;
        }
        out.push(Output::TurnEnded(result));
    }
}

fn write(message: &ToAgent, out: &mut Vec<Output>) {
    out.push(Output::Write(json::to_value(message)));
}

fn words(prompt: Prompt) -> String {
    let word = |block| match block {
        Block::Text { text, .. } => text,
        _ => "[image]".to_owned(),
    };
    prompt.content.into_iter().map(word).collect::<Vec<_>>().join(" ")
}

impl Provider for Fake {
    fn spawn(&self) -> Spawn {
        Spawn { args: vec!["sidecar".into(), "fake-agent".into()], ..Spawn::default() }
    }

    fn start(&mut self, out: &mut Vec<Output>) {
        let setup = ToAgent::Setup {
            conversation: self.conversation.clone(),
            access: self.settings.mode.access,
            scenario: self.settings.scenario.take().map(Box::new),
            earlier_turns: self.settings.earlier_turns,
            mcp_servers: std::mem::take(&mut self.settings.mcp_servers),
            flags: self.settings.manifest.capabilities.clone(),
        };
        write(&setup, out);
    }

    fn receive(&mut self, message: Value, out: &mut Vec<Output>) {
        let Ok(known) = FromAgent::deserialize(&message) else {
            return out.push(Output::Event(Body::unknown(message)));
        };
        match known {
            FromAgent::Ready { conversation } => {
                self.conversation = conversation;
                if !std::mem::replace(&mut self.is_ready, true) {
                    out.push(self.ready());
                }
            }
            FromAgent::Text(chunk) => self.streaming.chunk(ChunkKind::Text, chunk, out),
            FromAgent::Thinking(chunk) => self.streaming.chunk(ChunkKind::Thinking, chunk, out),
            FromAgent::ToolUse { id, name, input } => {
                self.event(Body::assistant(Block::tool_use(id, name, input)), out)
            }
            FromAgent::ToolResult { id, output, is_error } => {
                self.event(Body::tool_result(Block::tool_result(id, output.into(), is_error), None), out);
            }
            FromAgent::Ask(mut request) => {
                // A scenario may emit an ask that offers `always`, and says no more.
                if request.always_covers.is_none() && request.options.iter().any(|option| option == "always") {
                    let covers = always::call(&request.tool_name, &request.input);
                    request.always_covers = Some(covers).filter(|_| request.kind == AskKind::Permission);
                }
                self.asks += 1;
                out.push(Output::Ask { key: self.asks, request });
            }
            FromAgent::Event(body) => match *body {
                Body::Result(result) => self.end_turn(|_| result, out),
                body if is_agent_event(&body) => self.event(body, out),
                _ => out.push(Output::Event(Body::unknown(message))),
            },
            FromAgent::Spent { usage, cost_usd } => self.spent = Some((usage, cost_usd)),
            FromAgent::Done { read, written } => {
                let usage = Some(Usage { input_tokens: read, output_tokens: written, ..Usage::default() });
                self.end_turn(|text| TurnResult { usage, ..TurnResult::success(text) }, out);
            }
            FromAgent::Interrupted {} => self.end_turn(|_| TurnResult::interrupted(), out),
            FromAgent::Failed(message) => {
                let code = if message.starts_with("429 ") { Code::RateLimited } else { Code::ModelError };
                self.end_turn(|_| TurnResult::failed(Error::new(code, message)), out)
            }
        }
    }

    fn choose(&mut self, model: Option<String>, _effort: Option<String>, out: &mut Vec<Output>) {
        self.settings.model = model.or(self.settings.model.take());
        out.push(self.ready());
    }

    fn prompt(&mut self, prompt: Prompt, out: &mut Vec<Output>) {
        write(&ToAgent::Prompt(words(prompt)), out);
    }

    fn steer(&mut self, prompt: Prompt, out: &mut Vec<Output>) -> bool {
        write(&ToAgent::Steer(words(prompt)), out);
        true
    }

    fn answer(&mut self, _key: u64, decision: &Decision, out: &mut Vec<Output>) {
        write(&ToAgent::Answer(decision.clone()), out);
    }

    fn interrupt(&mut self, out: &mut Vec<Output>) {
        write(&ToAgent::Interrupt, out);
    }

    fn close(&mut self, out: &mut Vec<Output>) {
        self.streaming.finish(out);
    }
}
