//! A session whose agent runs in a terminal: its output, its viewers and its hooks.

use std::collections::VecDeque;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drover_protocol::domain::screen::{HOOK_VARIABLE, Screen, ScreenOutput, ScreenStep, Seen};
use drover_protocol::domain::state::Hold;
use drover_protocol::session::event::Body;
use drover_protocol::wire::command::{Reply, Request};
use drover_protocol::{Code, Env, Error, Millis, Result};
use drover_providers::Output;
use drover_providers::terminal::{Listed, Need, Terminal, USUAL_SIZE};
use serde_json::Value;

use super::agent::Ending;
use super::{ClientId, Effect, Session};

/// In the session's state folder: its screen's text, and the files that its agent is given.
pub const SCREEN_FILE: &str = "screen.txt";
pub const GIVEN_FOLDER: &str = "given";

/// A sidecar answers every command before it leaves, so no viewer waits long.
const WATCH_MS: Millis = 3_000;

/// How many `type` requests are remembered, since a request is sent again after a cut link.
const REMEMBERED_KEYS: usize = 64;

#[derive(Default)]
pub(super) struct Viewers {
    waiting: Vec<Viewer>,
    typed: VecDeque<String>,
}

struct Viewer {
    client: ClientId,
    request_id: String,
    after: Option<Seen>,
    until: Millis,
}

impl Session {
    fn terminal(&mut self) -> Option<&mut Terminal> {
        let terminal = self.agent.as_mut()?.translator.terminal()?;
        terminal.set_time(self.encoder.now);
        Some(terminal)
    }

    fn state_file(&self, name: &str) -> std::path::PathBuf {
        self.environment.attachments_dir.with_file_name(name)
    }

    /// Starts a terminal agent that has no prompt to start it.
    pub(super) fn open_terminal(&mut self) {
        if self.config.manifest.is_terminal() && self.agent.is_none() && self.summary().queue.is_empty() {
            self.start_agent();
        }
    }

    /// For a terminal agent that is about to start: its arguments. Adds to `env`.
    pub(super) fn arrange_terminal(&mut self, env: &mut Env) -> Option<Vec<String>> {
        env.remove(HOOK_VARIABLE);
        let now = self.encoder.now;
        let size = self.config.size.unwrap_or(USUAL_SIZE);
        let folder = self.state_file(GIVEN_FOLDER);
        let launch = self.terminal()?.launch(now, size, &folder.to_string_lossy());
        self.config.size = self.terminal().map(|terminal| terminal.emulator.size());
        env.retain(|name, _| {
            !["COLUMNS", "LINES", "TMUX", "TMUX_PANE", "STY", "TERM_PROGRAM"].contains(&name.as_str())
        });
        env.extend(launch.env);
        env.extend(self.environment.broker.as_ref().map(|broker| (HOOK_VARIABLE.to_owned(), broker.program.clone())));
        let is_unsure = self.summary().last_outcome.is_some() && self.summary().native_id.is_none();
        if is_unsure && self.encoder.state.lineage.fork.is_none() && !self.config.manifest.terminal.resume.is_empty() {
            self.warn(
                "no conversation is known for sure to be this session's, so the agent starts a new one".to_owned(),
            );
        }
        for failure in launch.failures {
            self.warn(failure);
        }
        for (path, content) in launch.files {
            self.then(Effect::Save { path: path.into(), content: content.into_bytes() });
        }
        if let Some(loan) = launch.loan {
            self.then(Effect::Lend(loan));
        }
        Some(launch.args)
    }

    pub fn warn(&mut self, text: String) {
        self.encoder.write(Body::notice(text));
    }

    pub fn terminal_output(&mut self, now: Millis, bytes: &[u8]) {
        self.encoder.now = now;
        if let Some(terminal) = self.terminal() {
            terminal.output(bytes);
        }
    }

    /// The agent's conversations in the session's folder that no other session holds.
    pub fn conversations_listed(&mut self, now: Millis, listed: Vec<Listed>) {
        self.encoder.now = now;
        if let Some(terminal) = self.terminal() {
            terminal.listed(listed);
        }
    }

    /// The program has ended, whether or not it was asked to. `failure` says how, unless it went well.
    pub fn terminal_exited(&mut self, now: Millis, failure: Option<String>) {
        self.encoder.now = now;
        let is_asked_for = !self.agent.as_ref().is_some_and(|it| it.is_alive());
        let has_prompt = self.undelivered.is_some();
        let mut out = Vec::new();
        let Some(terminal) = self.terminal().filter(|_| !is_asked_for) else { return };
        match terminal.exited(failure, has_prompt, &mut out) {
            None => self.absorb(vec![Output::ConversationLost]),
            Some(result) => {
                out.retain(|_| self.summary().in_turn);
                self.absorb(out);
                self.set_hold(Some(Hold::Stopped), None);
                self.end_agent(Ending::Turn(result.into()));
            }
        }
        self.tend_terminal(now);
    }

    pub(super) fn hook(&mut self, input: &Value) {
        if let (Some(terminal), Some(event), Some(fields)) =
            (self.terminal(), input["event"].as_str(), input["input"].as_object())
        {
            terminal.hook(event, input["is_identity_only"] == true, fields);
        }
    }

    pub(super) fn terminal_deadline(&self) -> Option<Millis> {
        let own = self.agent.as_ref().filter(|agent| agent.is_alive()).and_then(|agent| agent.translator.deadline());
        self.viewers.waiting.iter().map(|viewer| viewer.until).chain(own).min()
    }

    /// Lets the terminal act on what has happened. The keeper calls this after all its other calls.
    pub fn tend_terminal(&mut self, now: Millis) {
        self.encoder.now = now;
        if !self.config.manifest.is_terminal() {
            return;
        }
        // The first round may make the agent ready, and so bring the prompt that the second types.
        for _ in 0..2 {
            let alive = self.agent.as_ref().filter(|agent| agent.is_alive());
            let Some(open) = alive.map(|agent| agent.ask_keys.values().copied().collect::<Vec<_>>()) else { break };
            let mut out = Vec::new();
            if let Some(terminal) = self.terminal() {
                terminal.step(|key| open.contains(&key), &mut out);
            }
            self.absorb(out);
            self.advance();
        }
        for need in self.terminal().map(Terminal::take_needs).unwrap_or_default() {
            let effect = match need {
                Need::Type(keys) => Effect::Write(keys),
                Need::Resize(size) => Effect::Resize(*self.config.size.insert(size)),
                Need::List => Effect::List(self.agent_env()),
                Need::SaveText => Effect::Save {
                    path: self.state_file(SCREEN_FILE),
                    content: self.screen_text().unwrap_or_default().into(),
                },
            };
            self.then(effect);
        }
        for viewer in std::mem::take(&mut self.viewers.waiting) {
            let has_news =
                |terminal: &mut Terminal| viewer.after != Some(terminal.emulator.seen()) && !terminal.is_drawing();
            if now < viewer.until && !self.terminal().is_none_or(has_news) {
                self.viewers.waiting.push(viewer);
                continue;
            }
            let picture = self.terminal().map(|terminal| terminal.emulator.picture(viewer.after));
            let output = ScreenOutput { is_live: picture.is_some(), picture, ..ScreenOutput::default() };
            self.then(Effect::Reply(viewer.client, Reply::new(&viewer.request_id, Ok(output))));
        }
    }

    fn screen_text(&mut self) -> Option<String> {
        let text = self.terminal()?.emulator.text_since(0);
        Some(self.encoder.masker.mask(&text).into_owned())
    }

    /// Answers a viewer's request, which is never journalled.
    pub(super) fn screen(&mut self, client: ClientId, request: &Request) {
        if let Some(outcome) = self.take_step(client, request).transpose() {
            self.then(Effect::Reply(client, Reply::new(&request.id, outcome)));
        }
    }

    /// None if the answer comes later.
    fn take_step(&mut self, client: ClientId, request: &Request) -> Result<Option<ScreenOutput>> {
        let mut output = ScreenOutput { is_live: self.terminal().is_some(), ..ScreenOutput::default() };
        match request.input::<Screen>()?.step {
            _ if !output.is_live => {}
            ScreenStep::Watch { after } => {
                let request_id = request.id.clone();
                let until = self.encoder.now + WATCH_MS;
                self.viewers.waiting.push(Viewer { client, request_id, after, until });
                return Ok(None);
            }
            ScreenStep::Type { .. } if self.viewers.typed.contains(&request.id) => {}
            ScreenStep::Type { keys, size } => {
                let keys = BASE64_STANDARD
                    .decode(keys)
                    .map_err(|_| Error::new(Code::BadRequest, "the keys are not base64"))?;
                self.viewers.typed.push_front(request.id.clone());
                self.viewers.typed.truncate(REMEMBERED_KEYS);
                if let Some(terminal) = self.terminal() {
                    terminal.view(keys, size);
                }
            }
            ScreenStep::Text => output.text = self.screen_text(),
            ScreenStep::Explain => {
                output.reasons = self.terminal().map(|terminal| terminal.reasons());
                let evidence = output
                    .reasons
                    .iter_mut()
                    .flat_map(|reasons| &mut reasons.rules)
                    .flat_map(|rule| &mut rule.evidence);
                for text in evidence {
                    *text = self.encoder.masker.mask(text).into_owned();
                }
            }
        }
        Ok(Some(output))
    }
}
