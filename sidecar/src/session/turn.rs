//! A turn, from the prompt that begins it to its one `result`.

use drover_capabilities::require;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::content::{Block, Message, Role};
use drover_protocol::domain::turn::{Outcome, TurnResult};
use drover_protocol::ids::{AskId, CommandId};
use drover_protocol::session::event::{Body, System};
use drover_protocol::{Code, Error, Millis, name_session_in};
use drover_providers::{Output, Prompt};

use super::agent::{Given, Phase};
use super::{Effect, QueuedPrompt, Session, notes};

/// How long an agent may take over an interrupt before it is ended.
const INTERRUPT_MS: Millis = 5_000;

/// A turn that has ended, and whose `result` follows the checkpoint that is being taken.
pub(super) struct Closing {
    result: TurnResult,
    /// What the agent has put out since it began another turn by itself.
    next_turn: Vec<Output>,
    is_next_interrupted: bool,
    /// The agent has gone meanwhile, for this cause.
    pub agent_gone: Option<Error>,
}

impl Session {
    /// Starts whatever can start now, and says what the state has become.
    pub(super) fn advance(&mut self) {
        self.go_on_rewinding();
        self.finish_sealing();
        self.restart_for_mode();
        loop {
            if self.undelivered.is_some() {
                self.deliver();
            }
            let next = self.summary().queue.first().filter(|_| self.may_begin_turn());
            let Some(id) = next.cloned() else { break };
            match self.waiting.remove(&id) {
                Some(prompt) => self.begin_turn(prompt),
                None => {
                    self.begin_turn(QueuedPrompt { id, content: Vec::new() });
                    let error = Error::new(Code::Io, "this queued prompt is missing from the session's private file");
                    self.end_turn(TurnResult::failed(error.hint("send it again")));
                }
            }
        }
        self.announce();
    }

    pub(super) fn may_begin_turn(&self) -> bool {
        let is_ending = self.agent.as_ref().is_some_and(|agent| matches!(agent.phase, Phase::Ending(_)));
        let is_busy = self.summary().in_turn || is_ending || self.rewinding.is_some() || self.is_undoing();
        !is_busy && self.summary().hold.is_none() && self.departure().is_none()
    }

    /// The prompt's event is on disk before any agent sees it, so it can never run twice.
    pub(super) fn begin_turn(&mut self, prompt: QueuedPrompt) {
        self.encoder.open_turn();
        self.write_prompt(&prompt);
        self.announce();
        self.undelivered = Some(prompt);
    }

    fn write_prompt(&mut self, prompt: &QueuedPrompt) {
        self.encoder.write(Body::User {
            message: Message::new(Role::User, prompt.content.clone()),
            parent_tool_use_id: None,
            prompt_id: Some(prompt.id.clone()),
            tool_use_result: None,
        });
    }

    fn deliver(&mut self) {
        if self.agent.is_none() && self.limit_retries.until.is_none() {
            self.start_agent();
        }
        if !self.agent.as_ref().is_some_and(|agent| matches!(agent.phase, Phase::Ready)) || self.apply_choices() {
            return;
        }
        let Some(QueuedPrompt { content, .. }) = &self.undelivered else { return };
        if content.iter().any(|block| matches!(block, Block::Image { .. }))
            && let Err(error) = require(&self.config.manifest, Flag::AcceptsImages, "take an image")
        {
            return self.end_turn(TurnResult::failed(error));
        }
        self.checkpoint_before();
        if self.awaits_checkpoint() {
            // An agent that waits for it is not idle.
            if let Some(agent) = &mut self.agent {
                agent.deadline = None;
            }
            return;
        }
        let Some(QueuedPrompt { content, .. }) = self.undelivered.take() else { return };
        self.brief_by_note();
        let given = if notes::is_command(&content) { Given::SlashCommand } else { Given::Prompt };
        let prompt = Prompt { uuid: self.new_uuid(), content: self.with_notes(content) };
        self.then(Effect::Sync);
        self.tell_agent(|agent, out| {
            agent.deadline = None;
            agent.given = Some(given);
            agent.translator.prompt(prompt, out);
        });
    }

    /// Adds a prompt to the running turn, if the agent takes it now.
    pub(super) fn steer(&mut self, prompt: &QueuedPrompt) -> bool {
        if self.undelivered.is_some() || self.closing.is_some() {
            return false;
        }
        let uuid = self.new_uuid();
        let mut out = Vec::new();
        let listens = |agent: &&mut super::Agent| matches!(agent.phase, Phase::Ready) && !agent.interrupted;
        let Some(agent) = self.agent.as_mut().filter(listens) else { return false };
        if !agent.translator.steer(Prompt { uuid, content: prompt.content.clone() }, &mut out) {
            return false;
        }
        self.write_prompt(prompt);
        self.then(Effect::Sync);
        self.absorb(out);
        true
    }

    pub(super) fn interrupt_turn(&mut self) {
        if self.undelivered.is_some() {
            return self.end_turn(TurnResult::interrupted());
        }
        if !self.summary().in_turn {
            return;
        }
        if let Some(closing) = &mut self.closing {
            closing.is_next_interrupted = !closing.next_turn.is_empty();
            return;
        }
        self.withdraw_all_calls();
        self.cancel_asks();
        let deadline = self.encoder.now + INTERRUPT_MS;
        self.tell_agent(|agent, out| {
            if matches!(agent.phase, Phase::Ready) && !std::mem::replace(&mut agent.interrupted, true) {
                agent.deadline = Some(deadline);
                agent.translator.interrupt(out);
            }
        });
    }

    pub(super) fn resolve(&mut self, ask_id: AskId, decision: Decision, command_id: Option<CommandId>) {
        let command_id = command_id.map(String::from);
        let resolved = System::AskResolved { ask_id: ask_id.to_string(), decision: decision.clone(), command_id };
        self.encoder.write(Body::System(resolved));
        self.go_on_with_call(&ask_id, decision);
    }

    pub(super) fn cancel_asks(&mut self) {
        for ask in self.summary().asks.clone() {
            self.resolve(AskId::new(ask.ask_id), Decision::Cancelled, None);
        }
        if let Some(agent) = &mut self.agent {
            agent.ask_keys.clear();
        }
    }

    /// Agents report a success also for a prompt that they have dropped, as when a hook of theirs has blocked it.
    pub(super) fn unless_nothing_happened(&mut self, result: TurnResult, given: Option<Given>) -> TurnResult {
        let manifest = &self.config.manifest;
        let is_empty = result.subtype == Outcome::Success
            && result.result.is_empty()
            && self.encoder.state.sdk_fields.model_calls() == 0;
        // A scenario's turn may have no steps, and a screen shows no messages.
        if !is_empty || manifest.is_bundled() || manifest.is_terminal() {
            return result;
        }
        let agent = &manifest.name;
        match given {
            None => result,
            Some(Given::SlashCommand) => {
                self.encoder
                    .write(Body::notice(format!("{agent} took that for a command, and the model gave no answer")));
                result
            }
            Some(Given::Prompt) => {
                let error =
                    Error::new(Code::AgentError, format!("{agent} ended the turn without a word or a tool call"))
                        .hint("one of its hooks may have blocked the prompt; if not, send it again");
                let TurnResult { usage, total_cost_usd, bookmark, .. } = result;
                TurnResult { usage, total_cost_usd, bookmark, ..TurnResult::failed(error) }
            }
        }
    }

    /// Closes what the turn left open, and writes its `result` after its checkpoint.
    pub(super) fn end_turn(&mut self, mut result: TurnResult) {
        if self.undelivered.take().is_some() && self.awaits_checkpoint() {
            self.forgo_checkpoints();
        }
        std::mem::take(&mut self.limit_retries).add_to(&mut result);
        // Work in the background outlives the turn, and so may its asks and its subagents' tools.
        let goes_on =
            result.subtype == Outcome::Success && self.agent.as_ref().is_some_and(|agent| agent.in_background);
        if !goes_on {
            self.cancel_asks();
        }
        self.encoder.close_tools(goes_on, result.subtype);
        result.duration_ms = self.encoder.now.saturating_sub(self.encoder.state.turn_began_at);
        if !self.checkpoint_after() {
            return self.write_result(result);
        }
        self.closing = Some(Closing { result, next_turn: Vec::new(), is_next_interrupted: false, agent_gone: None });
        // The turn has ended, so the agent has obeyed any interrupt.
        if let Some(agent) = self.agent.as_mut().filter(|agent| matches!(agent.phase, Phase::Ready)) {
            agent.interrupted = false;
            agent.deadline = None;
        }
    }

    /// Gives the output back, unless it has to wait for the turn that is closing.
    pub(super) fn unless_for_next_turn(&mut self, output: Output) -> Option<Output> {
        let Some(closing) = &mut self.closing else { return Some(output) };
        let has_begun = matches!(output, Output::TurnBegan) || !closing.next_turn.is_empty();
        if !has_begun || matches!(output, Output::Write(_)) {
            return Some(output);
        }
        closing.next_turn.push(output);
        None
    }

    pub(super) fn finish_closing(&mut self) {
        let Some(Closing { result, next_turn, is_next_interrupted, agent_gone }) = self.closing.take() else { return };
        self.write_result(result);
        self.absorb(next_turn);
        if is_next_interrupted {
            self.interrupt_turn();
        }
        if let Some(cause) = agent_gone {
            self.agent_gone(self.encoder.now, cause);
        }
    }

    fn write_result(&mut self, mut result: TurnResult) {
        name_session_in(&mut result.hint, &self.config.name);
        self.encoder.write(Body::Result(result));
        let now = self.encoder.now;
        if let Some(agent) = self.agent.as_mut().filter(|agent| matches!(agent.phase, Phase::Ready)) {
            agent.interrupted = false;
            agent.deadline = Some(now.saturating_add(agent.idle_limit));
        }
        // With the state in the same write, whoever has seen the result also finds the session idle.
        self.announce();
        self.then(Effect::Sync);
    }
}
