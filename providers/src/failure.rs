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
        signed_out(agent, &message)
    } else if status == Some(429) || says(&RATE_LIMITED) {
        Error::new(Code::RateLimited, message).hint("wait for the limit to reset, then send the prompt again")
    } else {
        Error::new(Code::ModelError, message).hint("send the prompt again, or try another model")
    }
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
