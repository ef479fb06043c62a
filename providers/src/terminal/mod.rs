//! An agent that has only a terminal. Its output goes to an emulator, and turns and asks are read off
//! that screen.

mod codex_sandbox;
mod dialog;
mod emulator;
pub mod hooks;
mod identity;
mod launch;
mod mcp;
mod status;
#[cfg(test)]
mod tests;
mod turn;

use std::collections::VecDeque;

use drover_capabilities::McpStrategy;
use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::screen::Reasons;
use drover_protocol::domain::setup::TerminalSize;
use drover_protocol::domain::state::State;
use drover_protocol::session::event::{Body, System};
use drover_protocol::{Env, Extra, Millis};
pub use emulator::Emulator;
pub use identity::Listed;
pub use launch::Launch;
pub use mcp::Loan;
use serde_json::Value;

use self::dialog::Dialog;
use self::identity::Identity;
use self::status::{QUIET_MS, Source, Status, Verdict};
use self::turn::Turn;
use crate::{Output, Prompt, Provider, Ready, Settings, Spawn, acp};

pub const USUAL_SIZE: TerminalSize = TerminalSize { columns: 120, rows: 40 };

/// A redraw comes in pieces, so a capture waits this long for the rest.
const CAPTURE_MS: Millis = 15;

/// Keys that come at once would be taken for a paste, or for one escape code.
const KEY_GAP_MS: Millis = 200;

/// A program with no rule for its input box that never falls quiet is taken to be up after this long.
const START_MS: Millis = 10_000;

/// A screen that no rule knows needs the user once it has held a prompt up for this long.
const UNKNOWN_MS: Millis = 10_000;

/// What a terminal needs of its keeper, besides the outputs of any provider.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Need {
    Type(Vec<u8>),
    Resize(TerminalSize),
    /// Put the screen's text on disk.
    SaveText,
    /// Call [`Terminal::listed`] with the agent's conversations.
    List,
}

pub struct Terminal {
    settings: Settings,
    rules_env: Env,
    /// What to say of a mode that the agent's own config has narrowed.
    narrowed: Option<String>,
    pub emulator: Emulator,
    status: Status,
    identity: Identity,
    /// The conversation that the journal names.
    reported_id: Option<String>,
    now: Millis,
    started_at: Millis,
    is_ready: bool,
    /// A prompt has come since the last step. On a still screen, nothing else would bring the step that types it.
    has_new_prompt: bool,
    capture_at: Option<Millis>,
    captured_rows: u64,
    save_at: Option<Millis>,
    /// Each with its time.
    keys: VecDeque<(Millis, String)>,
    turn: Option<Turn>,
    /// When the latest turn that did any work began.
    worked_from: Millis,
    dialog: Option<Dialog>,
    dialogs: u64,
    needs: Vec<Need>,
}

impl Terminal {
    pub fn new(settings: Settings) -> Self {
        let is_named = settings.fork.is_none() && !settings.manifest.terminal.new.is_empty();
        let id = settings.resume.clone().or_else(|| is_named.then(|| settings.fresh_uuid.clone()));
        Self {
            identity: Identity::new(id, settings.resume.is_some()),
            reported_id: settings.resume.clone(),
            settings,
            rules_env: Env::new(),
            narrowed: None,
            emulator: Emulator::new(0, USUAL_SIZE),
            status: Status::default(),
            now: 0,
            started_at: 0,
            is_ready: false,
            has_new_prompt: false,
            capture_at: None,
            captured_rows: 0,
            save_at: None,
            keys: VecDeque::new(),
            turn: None,
            worked_from: 0,
            dialog: None,
            dialogs: 0,
            needs: Vec::new(),
        }
    }

    /// `folder` is for the files that the agent is given.
    pub fn launch(&mut self, now: Millis, size: TerminalSize, folder: &str) -> Launch {
        self.now = now;
        self.started_at = now;
        self.emulator = Emulator::new(now, size);
        self.status = Status::new(&self.settings.manifest.terminal.rules, now);
        let mut launch = launch::plan(&self.settings, self.rules_env.clone(), folder);
        launch.failures.extend(self.narrowed.clone());
        launch
    }

    /// Call this before any other method.
    pub fn set_time(&mut self, now: Millis) {
        self.now = now;
    }

    pub fn take_needs(&mut self) -> Vec<Need> {
        std::mem::take(&mut self.needs)
    }

    pub fn output(&mut self, bytes: &[u8]) {
        let answers = self.emulator.feed(bytes);
        if !answers.is_empty() {
            self.needs.push(Need::Type(answers.into_bytes()));
        }
        self.capture_at.get_or_insert(self.now + CAPTURE_MS);
    }

    /// Whether the screen may be half drawn.
    pub fn is_drawing(&self) -> bool {
        self.capture_at.is_some()
    }

    /// A viewer's keys and size.
    pub fn view(&mut self, keys: Vec<u8>, size: Option<TerminalSize>) {
        if let Some(size) = size.map(emulator::fit).filter(|size| *size != self.emulator.size()) {
            self.emulator.resize(size);
            self.needs.push(Need::Resize(size));
            self.status.expect_echo(self.now);
            self.capture_at.get_or_insert(self.now + CAPTURE_MS);
        }
        if keys.is_empty() {
            return;
        }
        if keys.contains(&b'\r') || self.dialog.is_some() {
            self.status.entered(self.now);
        } else {
            self.status.expect_echo(self.now);
        }
        self.identity.mark_uncertain();
        if let Some(dialog) = &mut self.dialog {
            dialog.touch();
        }
        self.needs.push(Need::Type(keys));
    }

    /// `input` is what the agent gave the hook.
    pub fn hook(&mut self, event: &str, is_identity_only: bool, input: &Extra) {
        let Some(hooks) = &self.settings.manifest.terminal.hooks else { return };
        let text = |field: &str| input.get(field).and_then(Value::as_str);
        if let Some(id) = hooks.id_field.as_deref().and_then(text).filter(|id| !id.is_empty()) {
            // One of the agent's tools has started another such agent, which has the same hooks.
            if self.identity.is_another(id) && self.turn.as_ref().is_some_and(|turn| turn.has_hook) {
                return;
            }
            self.identity.record_hook(id);
        }
        let known = hooks.events.iter().find(|known| known.name == event);
        let known = known.filter(|known| known.when.iter().all(|(field, value)| text(field) == Some(value)));
        let has_status = !is_identity_only && launch::has_status_hooks(&self.settings.env);
        let Some(mut state) = known.and_then(|known| known.state).filter(|_| has_status) else { return };
        let waits = text("tool_name").is_some_and(|tool| hooks.waiting_tools.iter().any(|waiting| waiting == tool));
        if waits && !input.contains_key("tool_response") {
            state = State::NeedsYou;
        }
        let reply = hooks.reply_field.as_deref().and_then(text).map(str::to_owned);
        self.status.record_hook(self.now, state, event);
        if let Some(turn) = &mut self.turn {
            turn.record_hook(state, reply);
        }
    }

    pub fn listed(&mut self, conversations: Vec<Listed>) {
        self.identity.settle(conversations, self.started_at, self.worked_from);
        if let Some(turn) = &mut self.turn {
            turn.stop_waiting();
        }
    }

    pub fn reasons(&self) -> Reasons {
        self.status.reasons(self.now)
    }

    /// When [`Self::step`] is next due.
    pub fn deadline(&self) -> Option<Millis> {
        let prompt_at = self.has_new_prompt.then_some(self.now);
        let pending =
            [prompt_at, self.capture_at, self.save_at, self.keys.front().map(|(at, _)| *at)].into_iter().flatten();
        let own = [self.started_at + START_MS, self.status.changed_at + UNKNOWN_MS].into_iter();
        let others = self
            .turn
            .iter()
            .flat_map(|turn| turn.deadlines(self.status.changed_at))
            .chain(self.dialog.iter().flat_map(Dialog::deadline));
        own.chain(self.status.deadlines()).chain(others).filter(|at| *at > self.now).chain(pending).min()
    }

    /// Call this after any other method. `is_open` says whether the session still has the ask with that key.
    pub fn step(&mut self, is_open: impl Fn(u64) -> bool, out: &mut Vec<Output>) {
        let now = self.now;
        self.has_new_prompt = false;
        if self.capture_at.take_if(|at| *at <= now).is_some() {
            self.capture();
        }
        while let Some((_, key)) = self.keys.pop_front_if(|(at, _)| *at <= now) {
            self.needs.push(Need::Type(key.into_bytes()));
        }
        if self.save_at.take_if(|at| *at <= now).is_some() {
            self.needs.push(Need::SaveText);
        }
        let verdict = self.status.verdict(now).map(|verdict| self.unless_held_up(verdict));
        self.follow_dialog(verdict, is_open, out);
        if !self.is_ready && self.takes_input(verdict) {
            self.is_ready = true;
            self.reported_id = self.identity.to_resume().map(str::to_owned);
            let native_id = self.reported_id.clone().unwrap_or_default();
            let model = self.settings.model.clone();
            out.push(Output::Ready(Ready { native_id, model, ..Ready::default() }));
        } else if self.is_ready {
            self.follow_turn(verdict, out);
            self.report_identity(out);
        }
    }

    fn capture(&mut self) {
        let rows = self.emulator.seen().scrolled;
        let has_scrolled = std::mem::replace(&mut self.captured_rows, rows) != rows;
        if self.status.look(self.now, self.emulator.capture(), has_scrolled) {
            self.save_at.get_or_insert(self.now + QUIET_MS);
            if let Some(turn) = &mut self.turn {
                turn.saw_change(self.now);
            }
        }
    }

    fn is_resuming(&self) -> bool {
        !self.is_ready && (self.settings.resume.is_some() || self.settings.fork.is_some())
    }

    /// A prompt would go to a new conversation, and not to the one that is still being opened.
    fn is_loading(&self) -> bool {
        let blank = self.settings.manifest.terminal.blank.as_ref().filter(|_| self.is_resuming());
        blank.is_some_and(|blank| self.status.capture.lines.iter().rev().take(8).any(|line| line.contains(blank)))
    }

    fn has_input_box(&self) -> bool {
        self.status.has_rule(|rule| rule.ready)
    }

    /// Nothing is typed into a screen that may be a dialog, so the user has to see to it.
    fn unless_held_up(&self, verdict: Verdict) -> Verdict {
        let is_awaited = !self.is_ready || self.turn.as_ref().is_some_and(Turn::is_untyped);
        let is_unknown = self.has_input_box()
            && (self.status.rule(verdict.source).is_none() || self.is_loading())
            && !self.status.capture.lines.is_empty();
        let is_held_up = is_awaited && is_unknown && self.now >= self.status.changed_at + UNKNOWN_MS;
        if is_held_up { Verdict { state: State::NeedsYou, source: Source::Activity } } else { verdict }
    }

    fn takes_input(&self, verdict: Option<Verdict>) -> bool {
        let Some(Verdict { state, source }) = verdict else { return false };
        if self.has_input_box() {
            return self.status.rule(source).is_some_and(|rule| rule.ready) && !self.is_loading();
        }
        let has_had_time_to_start = !self.is_ready && self.now >= self.started_at + START_MS;
        state == State::Idle || (state == State::Working && has_had_time_to_start)
    }

    fn press(&mut self, keys: &[String]) {
        let first = self.keys.back().map_or(self.now, |(last, _)| last + KEY_GAP_MS);
        self.keys.extend(
            (0..).map(|index| first + index * KEY_GAP_MS).zip(keys.iter().filter(|key| !key.is_empty()).cloned()),
        );
    }

    fn report_identity(&mut self, out: &mut Vec<Output>) {
        if self.reported_id.as_deref() != self.identity.to_resume() {
            self.reported_id = self.identity.to_resume().map(str::to_owned);
            out.push(Output::Event(Body::System(System::Init {
                agent: self.settings.manifest.name.clone(),
                model: self.settings.model.clone(),
                mode: String::new(),
                flags: self.settings.manifest.capabilities.complete(),
                native_id: self.reported_id.clone().unwrap_or_default(),
                extra: Extra::new(),
            })));
        }
    }
}

impl Provider for Terminal {
    fn terminal(&mut self) -> Option<&mut Terminal> {
        Some(self)
    }

    fn deadline(&self) -> Option<Millis> {
        self.deadline()
    }

    fn read_config(&mut self, read: &dyn Fn(&str) -> Option<String>) {
        self.rules_env.extend(acp::rules::variable(&self.settings, &acp::rules::read_files(&self.settings, read)));
        // An agent that takes Codex's `-c` overrides has its config too.
        if self.settings.manifest.terminal.mcp == Some(McpStrategy::Codex) {
            self.narrowed = codex_sandbox::respect_user_config(&mut self.settings, read);
        }
    }

    fn spawn(&self) -> Spawn {
        Spawn::default()
    }

    fn start(&mut self, _: &mut Vec<Output>) {}

    fn receive(&mut self, _: Value, _: &mut Vec<Output>) {}

    /// The model is on its command line.
    fn choose(&mut self, _: Option<String>, _: Option<String>, out: &mut Vec<Output>) {
        out.push(Output::Spent);
    }

    fn prompt(&mut self, prompt: Prompt, _: &mut Vec<Output>) {
        self.begin_turn(Some(&prompt));
        self.has_new_prompt = true;
    }

    fn steer(&mut self, prompt: Prompt, _: &mut Vec<Output>) -> bool {
        self.add_to_turn(&prompt)
    }

    fn answer(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) {
        self.answer_dialog(key, decision, out);
    }

    fn interrupt(&mut self, out: &mut Vec<Output>) {
        self.interrupt_turn(out);
    }

    fn close(&mut self, _: &mut Vec<Output>) {
        self.needs.push(Need::SaveText);
    }
}
