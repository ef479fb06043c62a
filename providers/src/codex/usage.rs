//! Tokens, the context's fill and plan limits.

use std::collections::BTreeMap;

use drover_protocol::domain::account::LimitWindow;
use drover_protocol::domain::content::Usage;
use drover_protocol::session::event::{Body, System};
use serde::Deserialize;
use serde_json::Value;

use crate::Output;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Tokens {
    /// With those of the cache.
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    /// With those of reasoning.
    output_tokens: u64,
    reasoning_output_tokens: u64,
}

impl Tokens {
    fn combine(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: by(self.input_tokens, other.input_tokens),
            cached_input_tokens: by(self.cached_input_tokens, other.cached_input_tokens),
            cache_write_input_tokens: by(self.cache_write_input_tokens, other.cache_write_input_tokens),
            output_tokens: by(self.output_tokens, other.output_tokens),
            reasoning_output_tokens: by(self.reasoning_output_tokens, other.reasoning_output_tokens),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    /// Of the whole thread. The same totals come again after an interrupt and after a resume.
    total: Tokens,
    /// Of one model call.
    last: Tokens,
    model_context_window: Option<u64>,
}

#[derive(Debug, Default)]
pub struct UsageTracker {
    totals_by_thread: BTreeMap<String, Tokens>,
    turn: Option<Tokens>,
    context: Option<System>,
    limits: Value,
}

impl UsageTracker {
    /// A reading that is not `of_this_turn` only sets the mark to count from.
    pub fn read(&mut self, thread: &str, reading: &Reading, of_this_turn: bool) {
        let before = self.totals_by_thread.insert(thread.to_owned(), reading.total);
        if of_this_turn {
            let spent = before.map_or(reading.last, |before| reading.total.combine(before, u64::saturating_sub));
            self.turn = Some(self.turn.unwrap_or_default().combine(spent, u64::saturating_add));
        }
    }

    pub fn report_context(&mut self, reading: &Reading, out: &mut Vec<Output>) {
        let used_tokens = reading.last.input_tokens.saturating_add(reading.last.output_tokens);
        let context = System::Context { used_tokens, max_tokens: reading.model_context_window };
        if self.context.replace(context.clone()).as_ref() != Some(&context) {
            out.push(Output::Event(Body::System(context)));
        }
    }

    /// They come after every model call, also from a provider that has none.
    pub fn report_limits(&mut self, limits: &Value, out: &mut Vec<Output>) {
        let says_something = |(key, value): (&String, &Value)| key != "limitId" && !value.is_null();
        if *limits == self.limits || !limits.as_object().is_some_and(|fields| fields.iter().any(says_something)) {
            return;
        }
        self.limits = limits.clone();
        let windows = ["primary", "secondary"].into_iter().filter_map(|rank| window(rank, &limits[rank])).collect();
        out.push(Output::Event(Body::System(System::Limits { windows, original: limits.clone() })));
    }

    pub fn end_turn(&mut self) -> Option<Usage> {
        let tokens = self.turn.take()?;
        let cached = tokens.cached_input_tokens.saturating_add(tokens.cache_write_input_tokens);
        Some(Usage {
            input_tokens: tokens.input_tokens.saturating_sub(cached),
            output_tokens: tokens.output_tokens,
            cache_read_input_tokens: tokens.cached_input_tokens,
            cache_creation_input_tokens: tokens.cache_write_input_tokens,
            extra: [("reasoning_output_tokens".to_owned(), tokens.reasoning_output_tokens.into())]
                .into_iter()
                .collect(),
        })
    }
}

fn window(rank: &str, window: &Value) -> Option<LimitWindow> {
    let name = match window["windowDurationMins"].as_u64() {
        Some(300) => "five_hour".to_owned(),
        Some(10_080) => "seven_day".to_owned(),
        Some(minutes) => format!("{minutes}_minute"),
        None => rank.to_owned(),
    };
    let resets_at = window["resetsAt"].as_u64().map(|seconds| seconds.saturating_mul(1000));
    window.is_object().then(|| LimitWindow { name, used_percent: window["usedPercent"].as_f64(), resets_at })
}
