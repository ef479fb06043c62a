//! The agent's process as the session sees it: starting, ready, ending, gone.

use std::collections::HashMap;

use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::state::Hold;
use drover_protocol::domain::turn::{Outcome, TurnResult};
use drover_protocol::format::json;
use drover_protocol::ids::AskId;
use drover_protocol::session::event::{Body, System};
use drover_protocol::{Code, Error, Millis};
use drover_providers::{Output, Ready, Translator, dump};

use super::{Effect, Session};

/// How long an agent may take over its handshake.
pub(super) const START_MS: Millis = 60_000;

pub(super) struct Agent {
    pub translator: Translator,
    pub phase: Phase,
    /// When the handshake, the interrupt or the idle time is up.
    pub deadline: Option<Millis>,
    pub idle_limit: Millis,
    pub interrupted: bool,
    /// What it has been given in this turn. None if it has begun the turn by itself.
    pub given: Option<Given>,
    pub in_background: bool,
    /// The translator's key for each open ask.
    pub ask_keys: HashMap<String, u64>,
    /// The `stop` commands that wait for its end.
    pub stopped_by: Vec<String>,
    /// What the user has set since it started.
    pub unapplied: Choices,
    /// It restores files for a rewind, and takes no prompt.
    pub is_restoring_files: bool,
    pub was_ready: bool,
    /// The session's targets have changed since it started, so it needs another environment.
    pub has_stale_env: bool,
    /// The hash of the token that its processes call the keeper with.
    pub pass_hash: Option<String>,
}

impl Agent {
    pub fn is_alive(&self) -> bool {
        !matches!(self.phase, Phase::Ending(_))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Given {
    Prompt,
    SlashCommand,
}

pub(super) enum Phase {
    Starting,
    Ready,
    Ending(Ending),
}

/// What follows when the processes are gone.
pub(super) enum Ending {
    /// The open turn, if there is one, gets this result.
    Turn(Box<TurnResult>),
    /// The handshake never ended. The agent's stderr may say why.
    Silence,
    /// Another process takes the turn.
    Retry,
}

impl Ending {
    pub fn interrupted() -> Self {
        Self::Turn(TurnResult::interrupted().into())
    }
}

impl Session {
    /// A line from the agent's stdout, or the error that one was past the limit.
    pub fn agent_line(&mut self, now: Millis, line: Result<&[u8], Error>) {
        self.encoder.now = now;
        if self.dumps_wire()
            && let Ok(line) = &line
        {
            self.encoder.write(Body::System(System::Wire { to_agent: false, line: dump::line(line) }));
        }
        self.tell_agent(|agent, out| match line {
            _ if matches!(agent.phase, Phase::Ending(_)) => {}
            Ok(line) => agent.translator.line(line, out),
            Err(error) => out.push(Output::Event(Body::notice(format!("skipped output of the agent's: {error}")))),
        });
        self.advance();
    }

    /// The agent and all that it started have ended, or it could not be started. `cause` counts
    /// only if the session had not asked for that.
    pub fn agent_gone(&mut self, now: Millis, cause: Error) {
        self.encoder.now = now;
        if let Some(closing) = &mut self.closing {
            closing.agent_gone = Some(cause);
            self.withdraw_all_calls();
            return self.cancel_asks();
        }
        self.tell_agent(|agent, out| {
            agent.translator.close(out);
            out.retain(|output| matches!(output, Output::Event(_)));
        });
        let Some(agent) = self.agent.take() else { return };
        self.withdraw_all_calls();
        let hint = cause.hint.clone().unwrap_or_else(|| self.hint_after_death(agent.was_ready));
        let result = match agent.phase {
            Phase::Ending(Ending::Retry) => None,
            Phase::Ending(Ending::Turn(result)) => Some(*result),
            Phase::Ending(Ending::Silence) => {
                let stderr = cause.message.split_once('\n').map_or("", |(_, stderr)| stderr);
                let message =
                    format!("{} did not start within {} s\n{stderr}", self.config.manifest.name, START_MS / 1000);
                Some(TurnResult::failed(Error::new(Code::AgentDied, message.trim_end()).hint(hint)))
            }
            Phase::Ready if agent.interrupted => Some(TurnResult::interrupted()),
            Phase::Starting | Phase::Ready => Some(TurnResult::failed(cause.hint(hint))),
        };
        match result {
            Some(result) if agent.is_restoring_files => self.give_up_rewinding(&result),
            Some(result) if self.summary().in_turn => {
                // The prompts behind this one would only fail in the same way.
                if result.is_error && !agent.was_ready && self.summary().hold.is_none() {
                    self.set_hold(Some(Hold::Interrupted), None);
                }
                self.end_turn(result);
            }
            Some(result) if result.is_error => self.encoder.write(Body::notice(result.result)),
            _ => {}
        }
        self.cancel_asks();
        self.encoder.close_tools(false, Outcome::Interrupted);
        self.advance();
        self.answer_stops();
    }

    fn hint_after_death(&self, was_ready: bool) -> String {
        if was_ready {
            return self.hint_to_go_on();
        }
        format!("check that {} starts by hand on that machine, and is signed in", self.config.manifest.name)
    }

    /// When [`Self::tick`] is next due.
    pub fn deadline(&self) -> Option<Millis> {
        // A terminal agent may wait on a dialog as it starts, and may hold half-typed input when idle.
        let counts = |agent: &Agent| agent.interrupted || !self.config.manifest.is_terminal();
        let own =
            self.agent.as_ref().map_or(self.limit_retries.until, |agent| agent.deadline.filter(|_| counts(agent)));
        own.into_iter().chain(self.terminal_deadline()).chain(self.git.cancel_at).min()
    }

    /// `has_work_running` says whether a process that a tool started is still there.
    pub fn tick(&mut self, now: Millis, has_work_running: impl FnOnce() -> bool) {
        self.encoder.now = now;
        if self.git.cancel_at.is_some_and(|due| due <= now) {
            self.cancel_git();
        }
        if self.limit_retries.until.take_if(|until| *until <= now).is_some() {
            return self.advance();
        }
        if self.config.manifest.is_terminal() && !self.agent.as_ref().is_some_and(|agent| agent.interrupted) {
            return;
        }
        let is_due = |agent: &&mut Agent| agent.deadline.is_some_and(|deadline| deadline <= now);
        let Some(agent) = self.agent.as_mut().filter(is_due) else { return };
        if matches!(agent.phase, Phase::Starting) {
            self.end_agent(Ending::Silence);
        } else if agent.interrupted {
            self.encoder.write(Body::notice("the agent ignored the interrupt, so it is being ended"));
            self.end_agent(Ending::interrupted());
        } else if agent.in_background || has_work_running() {
            agent.deadline = Some(now.saturating_add(agent.idle_limit.max(100)));
        } else {
            self.end_agent(Ending::interrupted());
        }
    }

    pub(super) fn end_agent(&mut self, ending: Ending) {
        let Some(agent) = self.agent.as_mut().filter(|agent| agent.is_alive()) else { return };
        agent.phase = Phase::Ending(ending);
        agent.deadline = None;
        self.tell_agent(|agent, out| {
            agent.translator.close(out);
            out.retain(|output| matches!(output, Output::Event(_) | Output::Write(_)));
        });
        self.withdraw_all_calls();
        self.cancel_asks();
        self.then(Effect::End);
    }

    /// Calls the agent's translator, if there is an agent, and acts on what it puts out.
    pub(super) fn tell_agent(&mut self, call: impl FnOnce(&mut Agent, &mut Vec<Output>)) {
        let mut out = Vec::new();
        if let Some(agent) = &mut self.agent {
            call(agent, &mut out);
        }
        self.absorb(out);
    }

    pub(super) fn absorb(&mut self, outputs: Vec<Output>) {
        for output in outputs {
            let Some(output) = self.unless_for_next_turn(output) else { continue };
            let in_turn = self.summary().in_turn;
            // What ends while a prompt waits for its checkpoint is work that the agent began by itself.
            let has_turn =
                in_turn && self.closing.is_none() && !(self.undelivered.is_some() && self.awaits_checkpoint());
            let Some(agent) = &mut self.agent else { return };
            match output {
                Output::Write(message) => {
                    let line = json::line(&message);
                    if self.dumps_wire() {
                        self.encoder.write(Body::System(System::Wire { to_agent: true, line: dump::line(&line) }));
                    }
                    self.then(Effect::Write(line));
                }
                Output::WriteLast(text) => {
                    if self.dumps_wire() {
                        self.encoder
                            .write(Body::System(System::Wire { to_agent: true, line: dump::line(text.as_bytes()) }));
                    }
                    self.then(Effect::Write(text.into_bytes()));
                    // An empty write closes the agent's stdin.
                    self.then(Effect::Write(Vec::new()));
                }
                Output::Spent if agent.interrupted => self.end_agent(Ending::interrupted()),
                Output::Spent => self.end_agent(Ending::Retry),
                Output::Event(Body::System(System::Title { text })) => self.write_title(text),
                Output::Event(mut body) => {
                    // The translator knows only the mode that it was started in.
                    if let Body::System(System::Init { mode, .. }) = &mut body {
                        self.mode().clone_into(mode);
                    }
                    let notices = self.bypasses_in(&body);
                    self.encoder.write(body);
                    for notice in notices {
                        self.encoder.write(notice);
                    }
                }
                Output::Streamed(block) => self.encoder.write_streamed(block),
                Output::LeftPlan => self.left_plan(),
                // A mode that the user has set meanwhile stays.
                Output::ModeRefused if agent.unapplied.mode.is_some() => {}
                Output::ModeRefused => self.go_on_asking(),
                Output::Found(_) => self.end_agent(Ending::Retry),
                Output::ConversationLost if agent.is_restoring_files => {
                    let error = Error::new(Code::AgentError, "the agent no longer has the files of those turns");
                    self.end_agent(Ending::Turn(TurnResult::failed(error.hint("rewind without --files")).into()));
                }
                Output::Ready(ready) if matches!(agent.phase, Phase::Starting) => self.agent_ready(ready),
                // The interrupt that was sent cancels this ask.
                Output::Ask { .. } if agent.interrupted => {}
                Output::Ask { key, request } => self.ask(key, request),
                Output::AskWithdrawn { key } => {
                    let withdrawn = agent.ask_keys.extract_if(|_, open| *open == key).next();
                    if let Some((ask_id, _)) = withdrawn {
                        self.resolve(AskId::new(ask_id), Decision::Cancelled, None);
                    }
                }
                Output::TurnBegan if !in_turn => {
                    agent.deadline = None;
                    self.encoder.open_turn();
                    if !self.config.manifest.is_terminal() {
                        self.encoder.write(Body::notice("the agent went on by itself"));
                    }
                    self.checkpoint_before();
                }
                Output::TurnEnded(result) if has_turn => {
                    let given = agent.given.take();
                    let result = self.unless_nothing_happened(result, given);
                    if !self.retry_after_limit(&result) {
                        self.end_turn(result);
                    }
                }
                Output::Background(running) => agent.in_background = running,
                Output::ConversationLost if self.encoder.state.forget_conversation() => {
                    self.encoder
                        .write(Body::notice("the agent no longer has this conversation, so it starts a new one"));
                    self.end_agent(Ending::Retry);
                }
                Output::Failed(error) => self.end_agent(Ending::Turn(TurnResult::failed(error).into())),
                Output::Ready(_) | Output::TurnBegan | Output::TurnEnded(_) | Output::ConversationLost => {}
            }
        }
    }

    fn agent_ready(&mut self, ready: Ready) {
        if let Some(agent) = &mut self.agent {
            agent.phase = Phase::Ready;
            agent.was_ready = true;
            agent.deadline = Some(self.encoder.now.saturating_add(agent.idle_limit));
        }
        for flag in ready.lacks {
            self.config.manifest.capabilities.set(flag, false);
        }
        self.encoder.write(Body::System(System::Init {
            agent: self.config.manifest.name.clone(),
            model: ready.model,
            mode: self.mode().to_owned(),
            flags: self.config.manifest.capabilities.complete(),
            native_id: ready.native_id,
            extra: ready.extra,
        }));
        self.then(Effect::Settled);
    }
}
