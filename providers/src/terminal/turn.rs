//! A turn at a terminal: a prompt is pasted once the UI takes one, then entered, and the turn ends
//! when the UI is idle again. Work that a viewer starts is a turn too.

use drover_protocol::domain::content::Block;
use drover_protocol::domain::conversation::Bookmark;
use drover_protocol::domain::state::State;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::event::Body;
use drover_protocol::session::prompt::slash_command;
use drover_protocol::{Code, Error, Millis};
use regex_lite::Regex;

use super::status::{QUIET_MS, Source, Status, Verdict};
use super::{Need, Terminal};
use crate::failure;
use crate::{Output, Prompt};

/// Some UIs swallow an Enter that follows a paste at once, so it is pressed this long after the paste's echo.
const ENTER_MS: Millis = 300;
/// Without an echo, Enter is pressed this long after the paste.
const LATEST_ENTER_MS: Millis = 3_000;

/// The turn fails if the screen shows no work this long after the prompt.
const PROMPT_TIMEOUT_MS: Millis = 30_000;

/// How long the end of a turn waits for the agent's store to name the conversation.
const LISTING_TIMEOUT_MS: Millis = 30_000;

/// So much of a prompt's first line fits in one row of the transcript.
const PROMPT_START_CHARS: usize = 20;

const SHOWN_BYTES: usize = 16 << 10;
const LAST_LINES: usize = 20;

enum Stage {
    Waiting(String),
    /// `unechoed` is the text with the input box as it was. A UI that is starting up may drop a paste.
    Pasted {
        at: Millis,
        echoed_at: Option<Millis>,
        unechoed: Option<(String, String)>,
    },
    Entered {
        at: Millis,
        has_changed: bool,
    },
    Listing {
        until: Millis,
    },
}

pub struct Turn {
    stage: Stage,
    began_at: Millis,
    /// The screen before it, and how many rows had left that.
    before: (String, u64),
    /// It is for the UI, such as `/clear`, and need not set the model to work.
    is_command: bool,
    was_pasted: bool,
    /// The input box with the prompt in it, until Enter has been pressed a second time.
    filled_box: Option<String>,
    prompt_start: String,
    /// What stood above the input box when the prompt was entered.
    transcript_at_enter: String,
    has_worked: bool,
    /// A rule has seen work or a dialog, so the screen is not behind the hooks.
    screen_has_caught_up: bool,
    pub has_hook: bool,
    pub is_interrupted: bool,
    reply: Option<String>,
}

impl Turn {
    pub fn is_untyped(&self) -> bool {
        matches!(self.stage, Stage::Waiting(_))
    }

    /// A very short turn may never show as work. Once the time for that is up, it counts as work that the prompt has
    /// moved from the input box into the transcript.
    fn has_passed_unseen(&self, status: &Status, now: Millis) -> bool {
        let is_late = matches!(self.stage, Stage::Entered { at, .. } if now >= at + PROMPT_TIMEOUT_MS);
        if self.has_worked || !is_late {
            return false;
        }
        let transcript = status.above_input_box();
        transcript != self.transcript_at_enter
            && transcript.contains(&self.prompt_start)
            && !status.input_box().contains(&self.prompt_start)
    }

    pub fn saw_change(&mut self, now: Millis) {
        match &mut self.stage {
            Stage::Pasted { echoed_at, .. } => {
                echoed_at.get_or_insert(now);
            }
            Stage::Entered { has_changed, .. } => *has_changed = true,
            _ => {}
        }
    }

    pub fn record_hook(&mut self, state: State, reply: Option<String>) {
        self.has_hook |= state != State::Idle;
        self.has_worked |= self.has_hook;
        self.reply = reply;
    }

    pub fn stop_waiting(&mut self) {
        if let Stage::Listing { until } = &mut self.stage {
            *until = 0;
        }
    }

    pub fn deadlines(&self, changed_at: Millis) -> Vec<Millis> {
        match self.stage {
            Stage::Waiting(_) => Vec::new(),
            Stage::Pasted { at, echoed_at, .. } => vec![
                at + QUIET_MS,
                self.began_at + PROMPT_TIMEOUT_MS,
                echoed_at.map_or(at + LATEST_ENTER_MS, |echo| echo + ENTER_MS),
            ],
            Stage::Entered { at, .. } => vec![at + QUIET_MS, changed_at + QUIET_MS / 3, at + PROMPT_TIMEOUT_MS],
            Stage::Listing { until } => vec![until],
        }
    }
}

/// Without control codes, which would be keys, or would end the paste.
fn text_of(prompt: &Prompt) -> String {
    let texts = prompt
        .content
        .iter()
        .filter_map(|block| if let Block::Text { text, .. } = block { Some(text.trim_end()) } else { None });
    let text = texts.collect::<Vec<_>>().join("\n").replace("\r\n", "\n");
    text.chars().filter(|letter| !letter.is_control() || "\n\t".contains(*letter)).collect()
}

impl Terminal {
    pub(super) fn begin_turn(&mut self, prompt: Option<&Prompt>) {
        let text = prompt.map(text_of);
        let rows = self.emulator.seen().scrolled;
        let first_line = text.as_deref().and_then(|text| text.trim_start().lines().next()).unwrap_or_default();
        self.turn = Some(Turn {
            began_at: if text.is_some() { self.now } else { self.now.saturating_sub(QUIET_MS) },
            before: (self.emulator.text_since(rows), rows),
            is_command: text.as_ref().is_none_or(|text| text.starts_with('!') || slash_command(text).is_some()),
            prompt_start: first_line.chars().take(PROMPT_START_CHARS).collect(),
            transcript_at_enter: String::new(),
            stage: text.map_or(Stage::Entered { at: self.now, has_changed: true }, Stage::Waiting),
            was_pasted: false,
            filled_box: None,
            has_worked: false,
            screen_has_caught_up: false,
            has_hook: false,
            is_interrupted: false,
            reply: None,
        });
    }

    fn paste(&mut self, text: &str) {
        let text = text.replace('\n', "\r");
        self.press(&[if self.emulator.takes_paste() { format!("\x1b[200~{text}\x1b[201~") } else { text }]);
    }

    /// Types a prompt into the running turn. Returns false if a dialog may be open, where Enter would choose something.
    pub(super) fn add_to_turn(&mut self, prompt: &Prompt) -> bool {
        let verdict = self.status.verdict(self.now);
        let is_safe = !self.has_input_box()
            || verdict.is_some_and(|it| it.state == State::Working && it.source != Source::Activity);
        let is_running = |turn: &&mut Turn| {
            is_safe && !self.status.may_show_dialog(self.now) && matches!(turn.stage, Stage::Entered { .. })
        };
        let Some(turn) = self.turn.as_mut().filter(is_running) else { return false };
        turn.stage = Stage::Pasted { at: self.now, echoed_at: None, unechoed: None };
        self.paste(&text_of(prompt));
        true
    }

    pub(super) fn interrupt_turn(&mut self, out: &mut Vec<Output>) {
        let Some(turn) = &mut self.turn else { return };
        turn.is_interrupted = true;
        if matches!(turn.stage, Stage::Waiting(_) | Stage::Listing { .. }) {
            return self.end_turn(out);
        }
        turn.stage = Stage::Entered { at: self.now, has_changed: false };
        let own = self.settings.manifest.terminal.interrupt.clone();
        self.status.forget_hook();
        self.press(&if own.is_empty() { vec!["\x03".to_owned()] } else { own });
    }

    pub(super) fn follow_turn(&mut self, verdict: Option<Verdict>, out: &mut Vec<Output>) {
        let now = self.now;
        let state = verdict.map(|verdict| verdict.state);
        let takes_input = self.takes_input(verdict);
        let input_box = self.status.input_box();
        let shows_work = self.status.has_rule(|rule| rule.state == State::Working);
        let has_evidence = verdict.is_some_and(|verdict| verdict.source != Source::Activity);
        // If the manifest has a rule for `working`, a screen that merely changes doesn't count as work.
        let is_working = state == Some(State::Working) && (has_evidence || !shows_work);
        if self.turn.is_none() && is_working {
            self.begin_turn(None);
            out.push(Output::TurnBegan);
        }
        let is_blocked = self.why_blocked().is_some();
        let Some(turn) = &mut self.turn else { return };
        let is_on_screen = verdict.is_some_and(|it| it.state != State::Idle && matches!(it.source, Source::Rule(_)));
        turn.screen_has_caught_up |= is_on_screen && !turn.is_untyped();
        let hook_says_working = self.status.hook_says(now) == Some(State::Working);
        // On a busy machine the input box still shows long after the hook has reported the prompt.
        let screen_lags = hook_says_working && !turn.screen_has_caught_up && !turn.is_interrupted && !is_blocked;
        turn.has_worked |= is_blocked;
        if is_working && !turn.is_untyped() {
            turn.has_worked = true;
            turn.has_hook |= hook_says_working;
        }
        turn.has_worked |= turn.has_passed_unseen(&self.status, now);
        if turn.has_worked {
            self.identity.worked();
        }
        match &mut turn.stage {
            Stage::Waiting(text) if takes_input && self.keys.is_empty() => {
                let text = std::mem::take(text);
                let unechoed = self.status.has_rule(|rule| rule.ready).then(|| (text.clone(), input_box));
                turn.stage = Stage::Pasted { at: now, echoed_at: None, unechoed };
                if !std::mem::replace(&mut turn.was_pasted, true) {
                    turn.began_at = now;
                }
                if self.settings.manifest.terminal.clears.contains(&text) {
                    self.identity.cleared();
                } else if turn.is_command {
                    self.identity.mark_uncertain();
                }
                self.paste(&text);
            }
            Stage::Pasted { at, echoed_at, unechoed } => {
                let is_due = now >= echoed_at.map_or(*at + LATEST_ENTER_MS, |echo| echo + ENTER_MS);
                let is_missing = takes_input && unechoed.as_ref().is_some_and(|(_, before)| *before == input_box);
                let has_box = self.status.has_rule(|rule| rule.ready);
                if is_missing && now >= turn.began_at + PROMPT_TIMEOUT_MS {
                    self.give_up(out);
                } else if is_missing {
                    // The UI has gone on drawing, so it is not merely slow.
                    if echoed_at.is_some() && now >= self.status.changed_at.max(*at) + QUIET_MS {
                        turn.stage = Stage::Waiting(unechoed.take().unwrap_or_default().0);
                    }
                } else if is_due
                    && !self.status.may_show_dialog(now)
                    && (!has_box || state == Some(State::Idle) || (is_working && has_evidence))
                {
                    turn.stage = Stage::Entered { at: now, has_changed: false };
                    turn.filled_box = takes_input.then_some(input_box);
                    turn.transcript_at_enter = self.status.above_input_box();
                    self.enter();
                }
            }
            Stage::Entered { at, has_changed }
                if state == Some(State::Idle) && self.keys.is_empty() && !screen_lags =>
            {
                let has_settled = *has_changed && now >= self.status.changed_at + QUIET_MS / 3;
                let has_waited = now >= *at + QUIET_MS;
                let is_over = if shows_work {
                    turn.has_worked || turn.is_interrupted || (turn.is_command && (has_settled || has_waited))
                } else {
                    *has_changed || has_waited
                };
                if is_over {
                    self.finish_turn(out);
                } else if now >= *at + PROMPT_TIMEOUT_MS {
                    self.give_up(out);
                } else if *has_changed
                    && now >= self.status.changed_at + QUIET_MS
                    && turn.filled_box.take_if(|filled| *filled == input_box).is_some()
                {
                    // The UI has gone on drawing and has kept the prompt, so it dropped the key and is not merely slow.
                    self.enter();
                }
            }
            Stage::Listing { until } if now >= *until => self.end_turn(out),
            _ => {}
        }
    }

    /// What the UI says of a prompt that a hook of the user's has kept from the model.
    fn why_blocked(&self) -> Option<String> {
        let marker = self.settings.manifest.terminal.blocked.as_ref()?;
        let turn = self
            .turn
            .as_ref()
            .filter(|turn| turn.reply.is_none() && !matches!(turn.stage, Stage::Waiting(_) | Stage::Pasted { .. }))?;
        let transcript = self.status.above_input_box();
        let (_, after) = transcript.rsplit_once(marker).filter(|_| transcript != turn.transcript_at_enter)?;
        let is_new = transcript.matches(marker).count() > turn.transcript_at_enter.matches(marker).count();
        is_new.then(|| after.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// The error with which the UI has ended the turn.
    fn why_failed(&self) -> Option<String> {
        let pattern = Regex::new(self.settings.manifest.terminal.failed.as_ref()?).ok()?;
        let turn = self.turn.as_ref().filter(|turn| turn.has_worked)?;
        let transcript = self.status.above_input_box();
        let cause = pattern.captures(&transcript).filter(|_| transcript != turn.transcript_at_enter)?.get(1)?;
        Some(cause.as_str().split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn give_up(&mut self, out: &mut Vec<Output>) {
        let message = format!("{} showed no sign of taking the prompt", self.settings.manifest.name);
        let error = Error::new(Code::AgentError, message).hint("see its screen with drover attach SESSION");
        self.turn = None;
        out.push(Output::TurnEnded(TurnResult::failed(error)));
    }

    fn enter(&mut self) {
        self.status.entered(self.now);
        self.press(&["\r".to_owned()]);
    }

    fn finish_turn(&mut self, out: &mut Vec<Output>) {
        let Some(turn) = &mut self.turn else { return };
        if turn.has_worked && self.settings.manifest.terminal.store.is_some() && self.identity.needs_the_store() {
            self.worked_from = turn.began_at;
            self.needs.push(Need::List);
            if !turn.is_interrupted {
                turn.stage = Stage::Listing { until: self.now + LISTING_TIMEOUT_MS };
                return;
            }
        }
        self.end_turn(out);
    }

    fn end_turn(&mut self, out: &mut Vec<Output>) {
        self.status.forget_hook();
        self.report_identity(out);
        self.needs.push(Need::SaveText);
        let result = self.result(out);
        out.push(Output::TurnEnded(result));
    }

    /// The agent's last message where a hook has given it, else what is new on the screen.
    fn result(&mut self, out: &mut Vec<Output>) -> TurnResult {
        let why_blocked = self.why_blocked();
        let failure = self.why_failed().map(|cause| failure::model_failed(&self.settings.manifest, None, &cause));
        let Some(Turn { before: (before, rows), reply, is_interrupted, .. }) = self.turn.take() else {
            return TurnResult::success("");
        };
        let text = reply.unwrap_or_else(|| {
            let now = self.emulator.text_since(rows);
            let same = now.lines().zip(before.lines()).take_while(|(new, old)| new == old).count();
            let mut lines: Vec<&str> = now.lines().skip(same).collect();
            lines.dedup_by(|line, earlier| line.is_empty() && earlier.is_empty());
            lines.join("\n").trim_matches('\n').to_owned()
        });
        // Whole lines go, so that no secret is cut where its mask would miss it.
        let text = match text.len().checked_sub(SHOWN_BYTES).map(|excess| text.ceil_char_boundary(excess)) {
            Some(from) => format!("[the start is left out]\n{}", text[from..].split_once('\n').unwrap_or_default().1),
            None => text,
        };
        if !text.is_empty() {
            out.push(Output::Event(Body::assistant(Block::text(text.clone()))));
        }
        let bookmark = self.identity.to_resume().map(|id| Bookmark {
            native_id: id.to_owned(),
            end: String::new(),
            files_before: None,
        });
        let result = match why_blocked {
            _ if is_interrupted => TurnResult::interrupted(),
            Some(reason) => {
                TurnResult::failed(Error::new(Code::AgentError, format!("a hook has blocked the prompt: {reason}")))
            }
            None => failure.map_or_else(|| TurnResult::success(text), TurnResult::failed),
        };
        TurnResult { bookmark: bookmark.map(Box::new), ..result }
    }

    /// The program has ended by itself. `how` is the failure, if that was one. None if it has said
    /// that it lacks the conversation to resume.
    pub fn exited(
        &mut self,
        how: Option<String>,
        has_prompt_waiting: bool,
        out: &mut Vec<Output>,
    ) -> Option<TurnResult> {
        let text = self.emulator.text_since(0);
        let lost = self.settings.manifest.terminal.lost.as_ref();
        if self.is_resuming() && lost.is_some_and(|lost| text.contains(lost)) {
            return None;
        }
        let is_unread = has_prompt_waiting || self.turn.as_ref().is_some_and(Turn::is_untyped);
        let unread = || format!("{} exited before it took the prompt", self.settings.manifest.name);
        let Some(how) = how.or_else(|| is_unread.then(unread)) else { return Some(self.result(out)) };
        let lines: Vec<&str> = text.lines().filter(|line| !line.is_empty()).collect();
        let last = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
        Some(TurnResult::failed(Error::new(Code::AgentDied, format!("{how}\n{last}").trim_end())))
    }
}
