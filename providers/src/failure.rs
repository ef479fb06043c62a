//! Turns an agent's report of a failure into one of our errors.

use drover_capabilities::Manifest;
use drover_protocol::domain::account::LOGIN_FLAGS_NOTE;
use drover_protocol::{Code, Error};
use serde_json::Value;

const SIGNED_OUT: [&str; 7] = [
    "unauthorized",
    "unauthenticated",
    "invalid api key",
    "incorrect api key",
    "api key not valid",
    "api key is missing",
    "invalid x-api-key",
];
const RATE_LIMITED: [&str; 5] = ["rate limit", "rate_limit", "usage limit", "too many requests", "quota"];
const OUT_OF_CREDIT: [&str; 7] = [
    "insufficient_quota",
    "plan and billing",
    "out of credit",
    "credit balance",
    "insufficient credit",
    "spend limit",
    "spend cap",
];
const OUT_OF_CONTEXT: [&str; 6] = [
    "context window",
    "context length",
    "context_length",
    "prompt is too long",
    "maximum number of tokens allowed",
    "session too large",
];

pub const ADD_CREDIT: &str = "add credit or raise the spend limit in the account's billing, or use another account";
pub const FREE_CONTEXT: &str = "the conversation is too long for the model: send /compact, or go on from a digest with drover handoff SESSION --to AGENT";

pub fn signed_out(agent: &Manifest, detail: &str) -> Error {
    let message = format!("{} is not signed in\n{detail}", agent.name);
    let hint = match (&agent.sign_in.args, &agent.sign_in.command) {
        (Some(_), _) => format!("drover agent login {}{LOGIN_FLAGS_NOTE}", agent.name),
        (None, Some(command)) => format!("run `{command}` on that machine"),
        (None, None) => format!("sign in with {}'s own command on that machine", agent.name),
    };
    Error::new(Code::SignedOut, message.trim_end()).hint(hint)
}

pub fn start_failed(agent: &Manifest, why: &str) -> Error {
    let name = &agent.name;
    Error::new(Code::AgentError, format!("{name} could not start a conversation: {why}"))
        .hint(format!("check that {name} works by itself in that folder"))
}

pub fn unsupported_transport(agent: &Manifest, server: &str) -> Error {
    Error::new(Code::Unsupported, format!("{} can't reach the MCP server {server} by that transport", agent.name))
        .hint("give the server a command, or a URL of another type")
}

/// A failed model call. Where the wire gives no HTTP status, the wording decides.
pub fn model_failed(agent: &Manifest, status: Option<u64>, message: &str) -> Error {
    let lowercase = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
    let message = plain(message);
    if status == Some(401) || (status != Some(429) && says(&SIGNED_OUT)) {
        return signed_out(agent, &message);
    }
    let is_limited = status == Some(429) || says(&RATE_LIMITED);
    // Google's limits for each minute also speak of billing.
    let hint = if (status == Some(402) || says(&OUT_OF_CREDIT)) && !says(&["retry in", "try again at"]) {
        ADD_CREDIT
    } else if says(&OUT_OF_CONTEXT) {
        FREE_CONTEXT
    } else if is_limited {
        "wait for the limit to reset, then send the prompt again"
    } else {
        "send the prompt again, or try another model"
    };
    Error::new(if is_limited { Code::RateLimited } else { Code::ModelError }, message).hint(hint)
}

/// An API's error body often comes as raw JSON. Its sentence goes first, and the body below.
fn plain(message: &str) -> String {
    let body: Value = serde_json::from_str(message).unwrap_or_default();
    let sentence = [&body["error"]["message"], &body[0]["error"]["message"], &body["message"], &body["detail"]];
    match sentence.into_iter().find_map(Value::as_str) {
        Some(sentence) => format!("{sentence}\n{message}"),
        None => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_fits_the_cause() {
        let cases = [
            (Some(429), "You exceeded your current quota, please check your plan and billing details.", "add credit"),
            (Some(429), "Please check your plan and billing details. Please retry in 34s.", "wait for"),
            (Some(400), "Your credit balance is too low to access the API.", "add credit"),
            (Some(402), "no", "add credit"),
            (Some(400), "This model's maximum context length is 8192 tokens.", "/compact"),
            (Some(429), "slow down", "wait for"),
            (Some(500), "broke", "again"),
        ];
        for (status, message, advice) in cases {
            let hint = model_failed(&Manifest::acp("mine", "mine", &[]), status, message).hint.unwrap();
            assert!(hint.contains(advice), "{message}: {hint}");
        }
    }

    #[test]
    fn failures_are_classified_by_status_then_by_wording() {
        let cases = [
            (Some(401), "no", Code::SignedOut, "mine is not signed in"),
            (Some(400), "API key not valid.", Code::SignedOut, "mine is not signed in"),
            (Some(429), "unauthorized burst", Code::RateLimited, "unauthorized burst"),
            (None, r#"{"error":{"message":"Slow","type":"rate_limit_error"}}"#, Code::RateLimited, "Slow"),
            (Some(500), r#"[{"error":{"message":"Broke"}}]"#, Code::ModelError, "Broke"),
            (None, "{not json", Code::ModelError, "{not json"),
        ];
        for (status, message, code, first_line) in cases {
            let error = model_failed(&Manifest::acp("mine", "mine", &[]), status, message);
            assert_eq!((error.code, error.message.lines().next()), (code, Some(first_line)));
            assert!(error.hint.is_some());
        }
    }
}
