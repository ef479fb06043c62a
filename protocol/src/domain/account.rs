//! The logins of one agent on one machine, and what each has used.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::turn::TurnResult;
use crate::{Code, Env, Error, Millis, Result};

/// The name of the agent's own login, as opposed to an account that drover has added.
pub const DEFAULT_ACCOUNT: &str = "default";

/// Follows `drover agent login AGENT` in a hint, until a client that knows the session puts the flags in its place.
pub const LOGIN_FLAGS_NOTE: &str = " (add --on MACHINE and --account NAME if the session has them)";

/// In `on_limit`: wait for the reset.
pub const WAIT: &str = "wait";

/// In `on_limit`: fail the turn, which is also what happens when all else has been tried.
pub const FAIL: &str = "fail";

/// Checks a name that will be used as a folder name. `kind` completes "the name of …".
pub fn check_folder_name(kind: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_.@+".contains(letter));
    if is_plain && (1..=64).contains(&name.len()) && !name.starts_with(['-', '.']) {
        return Ok(());
    }
    let shown: String = name.chars().take(128).collect();
    Err(Error::new(Code::Usage, format!("{shown:?} can't be the name of {kind}"))
        .hint("use up to 64 letters, digits and - _ . @ +, with no - or . in front"))
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub agent: String,
    pub account: String,
    /// Unknown where the agent keeps its login out of sight.
    pub signed_in: Option<bool>,
    /// What points the agent's own program at it.
    pub env: Env,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitWindow {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used_percent: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Millis>,
}

/// What sessions have used of one account.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Meter {
    pub windows: Vec<LimitWindow>,
    /// When the agent last reported the windows.
    pub reported_at: Option<Millis>,
    /// With those of the cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub total_cost_usd: Option<f64>,
}

/// What an agent's turns that ended within one hour have used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spend {
    /// The hour's start.
    pub at: Millis,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent: String,
    pub tokens: u64,
    #[serde(deserialize_with = "null_as_max")]
    pub usd: f64,
}

/// JSON has no infinity, so a sum that overflowed was stored as null.
fn null_as_max<'de, D: serde::Deserializer<'de>>(stored: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(stored)?.unwrap_or(f64::MAX))
}

/// Caps the sum, since JSON has no infinity. A negative amount counts as zero.
fn add_usd(sum: f64, more: f64) -> f64 {
    (sum.max(0.0) + more.max(0.0)).min(f64::MAX)
}

impl Spend {
    pub fn add(&mut self, tokens: u64, usd: f64) {
        self.tokens = self.tokens.saturating_add(tokens);
        self.usd = add_usd(self.usd, usd);
    }
}

impl Meter {
    pub fn of_turn(result: &TurnResult) -> Self {
        let usage = result.usage.clone().unwrap_or_default();
        let cached = usage.cache_read_input_tokens.saturating_add(usage.cache_creation_input_tokens);
        Self {
            input_tokens: usage.input_tokens.saturating_add(cached),
            output_tokens: usage.output_tokens,
            total_cost_usd: result.total_cost_usd,
            ..Self::default()
        }
    }

    /// Adds the tokens and the cost, and keeps the later report of the limit windows.
    pub fn add(&mut self, other: &Self) {
        if other.reported_at.is_some() && other.reported_at >= self.reported_at {
            self.windows = other.windows.clone();
            self.reported_at = other.reported_at;
        }
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        if let Some(more) = other.total_cost_usd {
            self.total_cost_usd = Some(add_usd(self.total_cost_usd.unwrap_or(0.0), more));
        }
    }

    /// When the last of the windows that are used up resets.
    pub fn blocked_until(&self) -> Option<Millis> {
        let is_used_up = |window: &&LimitWindow| window.used_percent.is_some_and(|used| used >= 100.0);
        self.windows.iter().filter(is_used_up).filter_map(|window| window.resets_at).max()
    }
}
