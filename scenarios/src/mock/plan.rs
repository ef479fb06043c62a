//! The plans behind the mock's logins, in the headers that the vendors report limits in.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, http::header};
use serde_json::json;

/// Only a key that starts with this has a plan.
pub const PLAN_KEY: &str = "plan-";

/// How much of its five hours a plan has used, until it is used up.
pub const USED_PERCENT: u32 = 25;

#[derive(Default)]
pub struct Plans {
    /// The key of each of the conversation's requests.
    pub keys: Vec<String>,
    /// The keys whose next request is refused, each with the time until its reset.
    pub used_up: BTreeMap<String, Duration>,
}

pub fn key_in(headers: &HeaderMap) -> String {
    let names = [header::AUTHORIZATION.as_str(), "x-api-key", "x-goog-api-key"];
    let value = names.iter().find_map(|name| headers.get(*name)?.to_str().ok()).unwrap_or_default();
    value.trim_start_matches("Bearer ").to_owned()
}

impl Plans {
    pub fn charge(&mut self, key: String, answer: impl FnOnce() -> Response) -> Response {
        let used_up = self.used_up.remove(&key);
        let has_plan = key.starts_with(PLAN_KEY);
        self.keys.push(key);
        let reset = SystemTime::now() + used_up.unwrap_or(Duration::from_secs(3600));
        let reset = reset.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let (status, used, mut response) = match used_up {
            None => ("allowed", USED_PERCENT, answer()),
            Some(_) => {
                let error =
                    json!({"type": "usage_limit_reached", "message": "The usage limit is reached", "resets_at": reset});
                ("rejected", 100, (StatusCode::TOO_MANY_REQUESTS, Json(json!({"error": error}))).into_response())
            }
        };
        let headers = [
            ("anthropic-ratelimit-unified-status", status.to_owned()),
            ("anthropic-ratelimit-unified-representative-claim", "five_hour".to_owned()),
            ("anthropic-ratelimit-unified-reset", reset.to_string()),
            ("anthropic-ratelimit-unified-5h-reset", reset.to_string()),
            ("anthropic-ratelimit-unified-5h-utilization", (f64::from(used) / 100.0).to_string()),
            ("x-codex-primary-used-percent", used.to_string()),
            ("x-codex-primary-window-minutes", "300".to_owned()),
            ("x-codex-primary-reset-at", reset.to_string()),
        ];
        let typed = |(name, value)| Some((HeaderName::from_static(name), HeaderValue::try_from(value).ok()?));
        response.headers_mut().extend(headers.into_iter().filter(|_| has_plan).filter_map(typed));
        response
    }
}
