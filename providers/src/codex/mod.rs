//! Codex, through `codex app-server`: JSON-RPC on stdio, and one thread to a process.

mod asks;
mod commands;
mod items;
mod notifications;
mod plan;
mod queries;
mod questions;
pub(crate) mod sandbox;
#[cfg(test)]
mod tests;
mod thread;
mod turn;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

use drover_protocol::domain::ask::Decision;
use drover_protocol::session::event::Body;
use serde_json::Value;

use crate::rpc::{Incoming, Rpc};
use crate::streaming::Streaming;
use crate::{Output, Prompt, Provider, Settings, Spawn};

/// Our requests that await a reply.
enum CodexRequest {
    Initialize,
    ReadAccount,
    ReadConfig,
    OpenThread,
    /// A page of a query's list, with the items of the pages before.
    Page(Vec<Value>),
    /// With the prompt that may name a skill. `None` for `AgentQuery::Commands`.
    ListSkills(Option<Vec<Value>>),
    StartTurn,
    /// With its input, to send again if the turn won't take it.
    Steer(Vec<Value>),
    /// With the item ids of the commands to end.
    ListCommands(Vec<String>),
    Interrupt,
}

pub(crate) struct Codex {
    settings: Settings,
    config: sandbox::UserConfig,
    rpc: Rpc<CodexRequest>,
    thread: thread::Thread,
    turn: Option<turn::Turn>,
    streaming: Streaming,
    items: items::Items,
    asks: asks::Asks,
    usage: usage::UsageTracker,
    /// The tool call that started each subagent's thread.
    parents: BTreeMap<String, String>,
    /// Codex repeats its warnings on every turn.
    warned: BTreeSet<String>,
}

impl Codex {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            settings,
            config: sandbox::UserConfig::default(),
            rpc: Rpc::default(),
            thread: thread::Thread::default(),
            turn: None,
            streaming: Streaming::default(),
            items: items::Items::default(),
            asks: asks::Asks::default(),
            usage: usage::UsageTracker::default(),
            parents: BTreeMap::new(),
            warned: BTreeSet::new(),
        }
    }
}

impl Provider for Codex {
    fn spawn(&self) -> Spawn {
        Spawn::default()
    }

    fn start(&mut self, out: &mut Vec<Output>) {
        self.initialize(out);
    }

    fn receive(&mut self, message: Value, out: &mut Vec<Output>) {
        match self.rpc.classify(message) {
            Incoming::Notification(message) => self.notification(message, out),
            Incoming::Request(request) => self.request(request, out),
            Incoming::Stray(message) => out.push(Output::Event(Body::unknown(message))),
            Incoming::Reply(call, reply) => match call {
                CodexRequest::Initialize => self.initialized(reply, out),
                CodexRequest::ReadAccount => self.account_read(reply, out),
                CodexRequest::ReadConfig => self.config_read(reply, out),
                CodexRequest::OpenThread => self.thread_opened(reply, out),
                CodexRequest::Page(items) => self.page_read(items, reply, out),
                CodexRequest::ListSkills(input) => self.skills_listed(input, &reply.unwrap_or_default(), out),
                CodexRequest::StartTurn => self.turn_accepted(reply, out),
                CodexRequest::Steer(input) => self.steered(input, reply.is_ok(), out),
                CodexRequest::ListCommands(items) => self.end_commands(&items, &reply.unwrap_or_default(), out),
                // It fails only when the turn or the command has ended anyway.
                CodexRequest::Interrupt => {}
            },
        }
    }

    /// Nothing is sent now, since each `turn/start` names the model and the effort.
    fn choose(&mut self, model: Option<String>, effort: Option<String>, out: &mut Vec<Output>) {
        self.thread.model = model.or(self.thread.model.take());
        self.thread.effort = effort.or(self.thread.effort.take());
        out.push(self.thread.ready());
    }

    fn prompt(&mut self, prompt: Prompt, out: &mut Vec<Output>) {
        self.turn = Some(turn::Turn::default());
        self.start_prompt(turn::input(prompt), out);
    }

    fn steer(&mut self, prompt: Prompt, out: &mut Vec<Output>) -> bool {
        self.steer_turn(turn::input(prompt), out)
    }

    fn answer(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) {
        if self.asks.is_about_plan(key) {
            return self.answer_plan(decision, out);
        }
        self.answer_without_blocking(key, decision, out);
        // An approval has no room for a reason, so the model gets it as a message.
        if let Decision::Deny { reason: Some(reason) } = decision {
            self.steer_turn(vec![turn::text_input(reason)], out);
        }
        self.asks.answer(key, decision, out);
    }

    fn interrupt(&mut self, out: &mut Vec<Output>) {
        self.interrupt_turn(out);
        self.asks.cancel_all(&mut self.items, out);
        self.settle_turn(out);
    }

    fn close(&mut self, out: &mut Vec<Output>) {
        self.streaming.finish(out);
    }
}
