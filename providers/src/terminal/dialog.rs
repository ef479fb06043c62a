//! A dialog on the screen as an ask. Keys answer it only while it is the one that the user was shown.

use drover_protocol::Millis;
use drover_protocol::domain::ask::{AskRequest, Decision};
use drover_protocol::domain::screen::DIALOG;
use drover_protocol::domain::state::State;
use drover_protocol::session::event::Body;
use serde_json::json;

use super::Terminal;
use super::status::{Source, Verdict};
use crate::Output;

/// A dialog that is still there this long after its keys is asked about again.
const ANSWER_MS: Millis = 5_000;

pub struct Dialog {
    key: u64,
    source: Source,
    /// Its letters and digits, which a moving pointer doesn't change.
    wording: String,
    has_keys: bool,
    /// A viewer has typed into it, so its keys may now choose something else.
    is_touched: bool,
    answered_at: Option<Millis>,
}

impl Dialog {
    pub fn touch(&mut self) {
        self.is_touched = true;
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.answered_at.map(|at| at + ANSWER_MS)
    }
}

fn wording(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).collect()
}

impl Terminal {
    pub(super) fn follow_dialog(
        &mut self,
        verdict: Option<Verdict>,
        is_open: impl Fn(u64) -> bool,
        out: &mut Vec<Output>,
    ) {
        let Some(Verdict { state, source }) = verdict else { return };
        if state != State::NeedsYou {
            if let Some(dialog) = self.dialog.take() {
                out.push(Output::AskWithdrawn { key: dialog.key });
            }
            return;
        }
        let text = self.status.dialog(source);
        let rule = self.status.rule(source);
        let is_same = |dialog: &&Dialog| dialog.source == source && dialog.wording == wording(&text);
        let is_touched = self.dialog.as_ref().filter(is_same).is_some_and(|dialog| dialog.is_touched);
        let has_keys = !is_touched && rule.is_some_and(|rule| !rule.allow.is_empty());
        let stands = |dialog: &Dialog| match dialog.deadline() {
            Some(again_at) => self.now < again_at && is_same(&dialog),
            // With no keys to go wrong, an ask need not follow each change of its text.
            None => is_open(dialog.key) && dialog.has_keys == has_keys && (!has_keys || is_same(&dialog)),
        };
        if self.dialog.as_ref().is_some_and(stands) || self.turn.as_ref().is_some_and(|turn| turn.is_interrupted) {
            return;
        }
        self.dialogs += 1;
        let key = self.dialogs;
        let mut request = AskRequest::permission(DIALOG, json!({"description": text}), None, false);
        request.options.retain(|_| has_keys);
        let dialog = Dialog { key, source, wording: wording(&text), has_keys, is_touched, answered_at: None };
        if let Some(earlier) = self.dialog.replace(dialog) {
            out.push(Output::AskWithdrawn { key: earlier.key });
        }
        out.push(Output::Ask { key, request });
    }

    pub(super) fn answer_dialog(&mut self, key: u64, decision: &Decision, out: &mut Vec<Output>) {
        self.capture();
        let source = self.status.verdict(self.now).map(|verdict| verdict.source);
        let is_shown = |dialog: &&mut Dialog| {
            dialog.key == key
                && Some(dialog.source) == source
                && dialog.wording == wording(&self.status.dialog(dialog.source))
        };
        let dialog = self.dialog.as_mut().filter(is_shown).filter(|dialog| !dialog.is_touched);
        let Some((rule, dialog)) = dialog.and_then(|dialog| Some((self.status.rule(dialog.source)?, dialog))) else {
            return out.push(Output::Event(Body::notice("the dialog had changed, so no key was pressed")));
        };
        dialog.answered_at = Some(self.now);
        let keys = if matches!(decision, Decision::Allow { .. }) { rule.allow.clone() } else { rule.deny.clone() };
        if matches!(decision, Decision::Deny { reason: Some(_) }) {
            out.push(Output::Event(Body::notice("a terminal takes no reason; send it as the next prompt")));
        }
        self.status.forget_hook();
        self.press(&keys);
    }
}
