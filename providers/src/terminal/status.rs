//! What an agent is doing, by its screen, its hooks and its silence. The highest priority wins.

use drover_capabilities::{Region, Rule};
use drover_protocol::Millis;
use drover_protocol::domain::screen::{Reasons, RuleOutcome};
use drover_protocol::domain::state::State;
use regex_lite::Regex;

use super::emulator::Capture;

/// A screen that has stood still for this long is idle, where nothing else says so.
pub const QUIET_MS: Millis = 3_000;

/// How long after the first capture a second one confirms a weak rule.
const CONFIRM_MS: Millis = 400;

/// No hook tells of an interrupt, so `working` lapses on a screen that stands still.
const HOOK_LAPSES_MS: Millis = 30_000;
const HOOK_PRIORITY: u32 = 50;

/// A change this soon after a key or a resize is its echo.
const ECHO_MS: Millis = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Rule(usize),
    Hook,
    /// Neither a rule nor a hook says anything, so the state follows from whether the screen changes.
    Activity,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Verdict {
    pub state: State,
    pub source: Source,
}

#[derive(Default)]
pub struct Status {
    /// The highest priority first.
    rules: Vec<(Rule, Regex)>,
    pub capture: Capture,
    /// The first rule that matches, and since when.
    matched: Option<(usize, Millis)>,
    hook: Option<(State, String, Millis)>,
    /// The first and the latest change since the screen was last quiet.
    first_change_at: Millis,
    pub changed_at: Millis,
    echoes_until: Millis,
}

impl Status {
    pub fn new(rules: &[Rule], now: Millis) -> Self {
        let compiled = rules.iter().filter_map(|rule| Some((rule.clone(), Regex::new(&rule.matcher).ok()?)));
        let mut rules: Vec<_> = compiled.collect();
        rules.sort_by_key(|(rule, _)| std::cmp::Reverse(rule.priority));
        Self { rules, first_change_at: now, changed_at: now, ..Self::default() }
    }

    pub fn rule(&self, source: Source) -> Option<&Rule> {
        let Source::Rule(index) = source else { return None };
        self.rules.get(index).map(|(rule, _)| rule)
    }

    pub fn has_rule(&self, is_it: impl Fn(&Rule) -> bool) -> bool {
        self.rules.iter().any(|(rule, _)| is_it(rule))
    }

    /// Returns whether the screen has changed.
    pub fn look(&mut self, now: Millis, capture: Capture, has_scrolled: bool) -> bool {
        if capture == self.capture && !has_scrolled {
            return false;
        }
        self.capture = capture;
        if now >= self.echoes_until {
            if now >= self.changed_at + QUIET_MS {
                self.first_change_at = now;
            }
            self.changed_at = now;
        }
        let first = self.rules.iter().position(|(rule, matcher)| matcher.is_match(&self.region(rule)));
        self.matched = first.map(|first| self.matched.filter(|(known, _)| *known == first).unwrap_or((first, now)));
        true
    }

    fn region(&self, rule: &Rule) -> String {
        let Capture { title, lines, before_cursor } = &self.capture;
        match rule.region {
            Region::Title => title.clone(),
            Region::Cursor => before_cursor.clone(),
            Region::Screen => lines.join("\n"),
            Region::Bottom => lines[lines.len().saturating_sub(rule.lines)..].join("\n"),
        }
    }

    /// Also true for a dialog that is not confirmed yet, since an Enter would choose something in it.
    pub fn may_show_dialog(&self, now: Millis) -> bool {
        let unconfirmed = || self.matched.map(|(index, _)| self.rules[index].0.state);
        self.verdict(now).map(|verdict| verdict.state).or_else(unconfirmed) == Some(State::NeedsYou)
    }

    /// What the rule that sees the input box has matched.
    pub fn input_box(&self) -> String {
        let rule = self.matched.map(|(index, _)| &self.rules[index]).filter(|(rule, _)| rule.ready);
        rule.and_then(|(rule, matcher)| Some(matcher.find(&self.region(rule))?.as_str().to_owned())).unwrap_or_default()
    }

    /// Empty while no input box shows.
    pub(super) fn above_input_box(&self) -> String {
        let (mut screen, input_box) = (self.capture.lines.join("\n"), self.input_box());
        screen.truncate(screen.rfind(&input_box).filter(|_| !input_box.is_empty()).unwrap_or(0));
        screen
    }

    pub fn expect_echo(&mut self, now: Millis) {
        self.echoes_until = now + ECHO_MS;
    }

    /// Something has been entered, so what was known may no longer hold.
    pub fn entered(&mut self, now: Millis) {
        self.first_change_at = now.saturating_sub(CONFIRM_MS);
        self.changed_at = now;
        self.echoes_until = 0;
        self.hook.take_if(|(state, ..)| *state != State::Working);
        if let Some((_, since)) = &mut self.matched {
            *since = now;
        }
    }

    pub fn record_hook(&mut self, now: Millis, state: State, event: &str) {
        self.hook = Some((state, event.to_owned(), now));
    }

    pub fn forget_hook(&mut self) {
        self.hook = None;
    }

    pub fn hook_says(&self, now: Millis) -> Option<State> {
        let (state, _, at) = self.hook.as_ref()?;
        (*state != State::Working || now < self.changed_at.max(*at) + HOOK_LAPSES_MS).then_some(*state)
    }

    /// None while what it sees is still to be confirmed.
    pub fn verdict(&self, now: Millis) -> Option<Verdict> {
        let hook = self.hook_says(now);
        if let Some((index, since)) = self.matched
            && let (rule, _) = &self.rules[index]
            && (hook.is_none() || rule.priority > HOOK_PRIORITY)
        {
            let verdict = Verdict { state: rule.state, source: Source::Rule(index) };
            return (!rule.weak || now >= since + CONFIRM_MS).then_some(verdict);
        }
        if let Some(state) = hook {
            return Some(Verdict { state, source: Source::Hook });
        }
        if now >= self.changed_at + QUIET_MS {
            return Some(Verdict { state: State::Idle, source: Source::Activity });
        }
        (self.changed_at >= self.first_change_at + CONFIRM_MS)
            .then_some(Verdict { state: State::Working, source: Source::Activity })
    }

    /// When the verdict may change though nothing happens.
    pub fn deadlines(&self) -> impl Iterator<Item = Millis> {
        let lapse = self.hook.as_ref().map(|(_, _, at)| self.changed_at.max(*at) + HOOK_LAPSES_MS);
        [self.matched.map(|(_, since)| since + CONFIRM_MS), Some(self.changed_at + QUIET_MS), lapse]
            .into_iter()
            .flatten()
    }

    /// The part of the screen that an ask is about.
    pub fn dialog(&self, source: Source) -> String {
        let top = self.rule(source).and_then(|rule| Regex::new(rule.dialog_from.as_ref()?).ok());
        let lines = &self.capture.lines;
        let from = top.and_then(|top| lines.iter().rposition(|line| top.is_match(line))).unwrap_or(0);
        let is_frame = |letter: char| letter.is_whitespace() || ('\u{2500}'..='\u{259f}').contains(&letter);
        let words = lines[from..].iter().map(|line| line.trim_matches(is_frame)).filter(|line| !line.is_empty());
        words.collect::<Vec<_>>().join("\n")
    }

    pub fn reasons(&self, now: Millis) -> Reasons {
        let of_rule = |(rule, matcher): &(Rule, Regex)| RuleOutcome {
            id: rule.id.clone(),
            state: rule.state,
            priority: rule.priority,
            region: format!("{:?}", rule.region).to_lowercase(),
            evidence: matcher.find(&self.region(rule)).map(|found| found.as_str().to_owned()),
        };
        let own = |id: &str, state, priority, region: &str, evidence| RuleOutcome {
            id: id.to_owned(),
            state,
            priority,
            region: region.to_owned(),
            evidence,
        };
        let ago = |at: Millis| format!("{:.1} s ago", now.saturating_sub(at) as f64 / 1000.0);
        let hook = self.hook.as_ref().filter(|_| self.hook_says(now).is_some());
        let hook = hook.map(|(state, event, at)| {
            own("hook", *state, HOOK_PRIORITY, "hook", Some(format!("{event}, {}", ago(*at))))
        });
        let activity = if now >= self.changed_at + QUIET_MS { State::Idle } else { State::Working };
        let activity =
            own("quiet", activity, 0, "screen", Some(format!("the last change was {}", ago(self.changed_at))));
        let mut rules: Vec<_> = hook.into_iter().chain(self.rules.iter().map(of_rule)).chain([activity]).collect();
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.priority));
        let rule = rules.iter().find(|rule| rule.evidence.is_some()).map(|rule| rule.id.clone()).unwrap_or_default();
        Reasons { rule, rules }
    }
}
