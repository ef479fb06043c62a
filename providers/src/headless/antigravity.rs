//! The stream-json of `agy`: one process for all turns, and lines that are keyed on `event`.

use drover_protocol::domain::content::Usage;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::event::Body;
use serde_json::{Value, json};

use super::{Dialect, Turn, renamed};
use crate::rpc::{list, text};
use crate::streaming::ChunkKind;
use crate::tools::{Tool, ToolResult};
use crate::{Output, failure};

const COUNTS: [&str; 4] = ["input_tokens", "output_tokens", "cache_read_tokens", "thinking_tokens"];

#[derive(Default)]
pub(crate) struct Antigravity {
    /// The [`COUNTS`] of the last result, which are running totals.
    totals: Option<[u64; 4]>,
    /// The sums over this turn's steps.
    of_steps: Option<[u64; 4]>,
    /// Step numbers may start again with each process.
    turns: u64,
}

fn counts(usage: &Value) -> Option<[u64; 4]> {
    usage.is_object().then(|| COUNTS.map(|name| usage[name].as_u64().unwrap_or(0)))
}

fn tool(name: &str, input: &Value) -> Tool {
    let (ours, keys): (_, &[_]) = match name {
        "run_command" => ("Bash", &[("CommandLine", "command")]),
        "view_file" => ("Read", &[("AbsolutePath", "file_path")]),
        "write_to_file" => ("Write", &[("TargetFile", "file_path"), ("CodeContent", "content")]),
        "replace_file_content" | "multi_replace_file_content" => (
            "Edit",
            &[("TargetFile", "file_path"), ("TargetContent", "old_string"), ("ReplacementContent", "new_string")],
        ),
        "grep_search" => ("Grep", &[("Query", "pattern"), ("SearchPath", "path")]),
        "find_by_name" => ("Glob", &[("Pattern", "pattern"), ("SearchDirectory", "path")]),
        "read_url_content" => ("WebFetch", &[("Url", "url")]),
        "search_web" => ("WebSearch", &[]),
        _ => (name, &[]),
    };
    renamed(ours, input, keys)
}

impl Antigravity {
    fn step(&mut self, step: &Value, turn: &mut Turn, out: &mut Vec<Output>) -> Option<()> {
        let state = text(&step["state"]);
        let info = &step["tool_info"];
        if let Some(used) = counts(&step["usage"]).filter(|_| state != "ACTIVE") {
            let sums = self.of_steps.get_or_insert_default();
            for (sum, more) in sums.iter_mut().zip(used) {
                *sum = sum.saturating_add(more);
            }
        }
        match text(&step["step_type"]) {
            "user_input" => {}
            "agent_response" => {
                turn.streaming.chunk(ChunkKind::Text, text(&step["text_delta"]).to_owned(), out);
                if state == "DONE" {
                    turn.streaming.finish(out);
                }
            }
            "tool" => {
                let id = format!(
                    "{}/{}",
                    turn.settings.earlier_turns.saturating_add(self.turns + 1),
                    step["step_index"].as_u64()?
                );
                let said = [text(&info["output"]), text(&info["error"]["message"])].join("\n");
                let is_error = state == "ERROR" || info["error"].is_object();
                let ending = (state != "ACTIVE").then(|| ToolResult {
                    output: said.trim_matches('\n').into(),
                    is_error,
                    details: None,
                });
                turn.call(
                    &id,
                    tool(step["tool_name"].as_str().or(info["name"].as_str())?, &info["parameters"]),
                    ending,
                    out,
                );
            }
            _ => return None,
        }
        Some(())
    }

    fn result(&mut self, result: &Value, turn: &mut Turn, out: &mut Vec<Output>) -> Option<()> {
        let totals = counts(&result["usage"]);
        let of_steps = self.of_steps.take();
        // After a resume the totals may hold turns that this process hasn't seen.
        let before = self.totals.or(turn.settings.resume.is_none().then_some([0; 4]));
        let since =
            totals.zip(before).map(|(now, before)| std::array::from_fn(|at| now[at].saturating_sub(before[at])));
        self.totals = totals.or(self.totals);
        self.turns += 1;
        let usage = since.or(of_steps).map(|[input_tokens, output_tokens, cache_read_input_tokens, thought]| {
            let extra = [("thinking_tokens".to_owned(), thought.into())].into_iter().collect();
            Usage { input_tokens, output_tokens, cache_read_input_tokens, extra, ..Usage::default() }
        });
        for denied in list(&result["denied_actions"]) {
            out.push(Output::Event(Body::notice(format!("the mode refused: {}", text(&denied["action"])))));
        }
        let status = text(&result["status"]);
        let response = text(&result["response"]);
        let why =
            [text(&result["error"]), response, status].into_iter().find(|why| !why.is_empty()).unwrap_or("it failed");
        let failure = (status != "SUCCESS")
            .then(|| TurnResult::failed(failure::model_failed(&turn.settings.manifest, None, why)));
        let success = |said: String| TurnResult::success(if response.is_empty() { &said } else { response });
        turn.end(|said| TurnResult { usage, ..failure.unwrap_or_else(|| success(said)) }, out)
    }
}

impl Dialect for Antigravity {
    // By default it gives a turn five minutes.
    const ARGS: &[&str] = &["--input-format=stream-json", "--output-format=stream-json", "--print-timeout=24h"];
    const RESUME_FLAG: &str = "--conversation";

    fn encode_prompt(text: String) -> Output {
        Output::Write(json!({"event": "user", "message": {"content": text}}))
    }

    fn translate(&mut self, message: &Value, turn: &mut Turn, out: &mut Vec<Output>) -> Option<()> {
        match text(&message["event"]) {
            "init" => {
                message["conversation_id"].as_str().map(|id| turn.named(id, message["init"]["model"].as_str(), out))
            }
            "step_update" if turn.is_open => self.step(&message["step_update"], turn, out),
            "result" => self.result(&message["result"], turn, out),
            _ => None,
        }
    }
}
