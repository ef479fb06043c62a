//! Cursor's print mode: one process for each turn. Its messages look like Claude's, and its tool calls don't.

use drover_protocol::domain::content::Usage;
use drover_protocol::domain::turn::TurnResult;
use serde_json::Value;

use super::{Dialect, Turn, renamed};
use crate::rpc::{list, text};
use crate::streaming::ChunkKind;
use crate::tools::{Tool, ToolResult};
use crate::{Output, failure};

#[derive(Default)]
pub(crate) struct Cursor;

fn tool(kind: &str, call: &Value) -> Tool {
    let args = &call["args"];
    let (ours, keys): (_, &[_]) = match kind {
        "shell" => ("Bash", &[]),
        "read" => ("Read", &[("path", "file_path")]),
        "write" => ("Write", &[("path", "file_path"), ("fileText", "content")]),
        "edit" => ("Edit", &[("path", "file_path")]),
        "grep" => ("Grep", &[]),
        "glob" => ("Glob", &[("globPattern", "pattern"), ("targetDirectory", "path")]),
        "mcp" => {
            let name = format!("mcp__{}__{}", text(&args["serverIdentifier"]), text(&args["toolName"]));
            return renamed(&name, &args["args"], &[]);
        }
        "function" => return renamed(call["name"].as_str().unwrap_or(kind), call, &[]),
        _ => (kind, &[]),
    };
    renamed(ours, args, keys)
}

/// A result is one object under `success`, or under the name of what went wrong.
fn ending(result: &Value) -> ToolResult {
    let outcome = result.as_object().into_iter().flatten().find(|(_, outcome)| outcome.is_object());
    let Some((name, outcome)) = outcome else { return ToolResult::default() };
    let said = ["content", "stdout", "stderr", "message", "error", "reason"].map(|field| text(&outcome[field]));
    let said = said.into_iter().filter(|said| !said.is_empty()).collect::<Vec<_>>().join("\n");
    let mut details = outcome.clone();
    if let Some(code) = outcome["exitCode"].as_i64() {
        details["exit_code"] = code.into();
    }
    let is_error = name != "success" || details["exit_code"].as_i64().is_some_and(|code| code != 0);
    ToolResult { output: said.into(), is_error, details: Some(details) }
}

fn end(result: &Value, turn: &mut Turn, out: &mut Vec<Output>) -> Option<()> {
    let count = |name: &str| result["usage"][name].as_u64().unwrap_or(0);
    let usage = result["usage"].is_object().then(|| Usage {
        input_tokens: count("inputTokens"),
        output_tokens: count("outputTokens"),
        cache_read_input_tokens: count("cacheReadTokens"),
        cache_creation_input_tokens: count("cacheWriteTokens"),
        ..Usage::default()
    });
    let failure = (result["is_error"] == true)
        .then(|| failure::model_failed(&turn.settings.manifest, None, text(&result["result"])));
    // Its own `result` runs all the turn's messages together.
    turn.end(
        |said| TurnResult { usage, ..failure.map_or_else(|| TurnResult::success(said), TurnResult::failed) },
        out,
    )?;
    out.push(Output::Spent);
    Some(())
}

impl Dialect for Cursor {
    const ARGS: &[&str] = &["--print", "--output-format=stream-json"];
    const RESUME_FLAG: &str = "--resume";

    fn encode_prompt(text: String) -> Output {
        Output::WriteLast(text)
    }

    fn translate(&mut self, message: &Value, turn: &mut Turn, out: &mut Vec<Output>) -> Option<()> {
        match (text(&message["type"]), text(&message["subtype"])) {
            ("system", "init") => turn.named(message["session_id"].as_str()?, message["model"].as_str(), out),
            _ if !turn.is_open => return None,
            ("user", _) => {}
            ("thinking", "delta") => turn.streaming.chunk(ChunkKind::Thinking, text(&message["text"]).to_owned(), out),
            ("thinking", "completed") => turn.streaming.finish(out),
            ("assistant", _) => {
                let parts = list(&message["message"]["content"]).iter().map(|part| part["text"].as_str());
                turn.streaming.chunk(ChunkKind::Text, parts.collect::<Option<String>>()?, out);
            }
            ("tool_call", phase @ ("started" | "completed")) => {
                let is_call = |(key, _): &(&String, &Value)| key.ends_with("ToolCall") || *key == "function";
                let (key, call) = message["tool_call"].as_object()?.iter().find(is_call)?;
                let id = text(&message["call_id"]).lines().next()?;
                let tool = tool(key.trim_end_matches("ToolCall"), call);
                turn.call(id, tool, (phase == "completed").then(|| ending(&call["result"])), out);
            }
            ("result", _) => return end(message, turn, out),
            _ => return None,
        }
        Some(())
    }
}
