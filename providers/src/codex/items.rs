//! Codex's items as Claude's tool calls and results.

use std::collections::{BTreeMap, BTreeSet};

use drover_protocol::domain::content::Block;
use drover_protocol::session::event::Body;
use serde_json::{Value, json};

use crate::Output;
use crate::rpc::{list, text};
use crate::tools::{self, Tool, ToolResult, edits};

/// How much of a running command's output we hold, to report if the turn ends first.
const MAX_HELD_OUTPUT: usize = 1 << 20;

/// Item ids repeat across turns, so ours is `<turnId>/<itemId>`.
pub fn id(params: &Value) -> String {
    let item = params["itemId"].as_str().unwrap_or_else(|| text(&params["item"]["id"]));
    format!("{}/{item}", text(&params["turnId"]))
}

#[derive(Debug)]
struct Open {
    tools: Vec<Tool>,
    is_command: bool,
    output: String,
}

#[derive(Debug, Default)]
pub struct Items {
    open: BTreeMap<String, Open>,
    /// Commands that outlived their turn, and so have had their result.
    background: BTreeSet<String>,
    /// The same, for commands that an interrupt is ending.
    interrupted: BTreeSet<String>,
    streamed: BTreeSet<String>,
    /// How many plan updates there were. They have no id of their own.
    pub plans: u64,
}

impl Items {
    pub fn note_streamed(&mut self, item: &str) {
        if !self.streamed.contains(item) {
            self.streamed.insert(item.to_owned());
        }
    }

    pub fn was_streamed(&mut self, item: &str) -> bool {
        self.streamed.remove(item)
    }

    pub fn tools(&self, id: &str) -> Option<&[Tool]> {
        self.open.get(id).map(|open| open.tools.as_slice())
    }

    /// The open call of this tool, if there is just one.
    pub fn only_call_of(&self, name: &str) -> Option<String> {
        let mut calls = self.open.iter().filter(|(_, open)| open.tools.iter().any(|tool| tool.name == name));
        calls.next().filter(|_| calls.next().is_none()).map(|(id, _)| id.clone())
    }

    pub fn start(&mut self, id: &str, item: &Value, out: &mut Vec<Output>) -> Option<()> {
        // A search learns its query only when it completes.
        if item["type"] == "webSearch" && text(&item["query"]).is_empty() {
            return Some(());
        }
        self.announce(id, item, out)
    }

    fn announce(&mut self, id: &str, item: &Value, out: &mut Vec<Output>) -> Option<()> {
        if !self.open.contains_key(id) {
            let tools = translate(item)?;
            tools::announce(id, &tools, out);
            let is_command = item["type"] == "commandExecution";
            self.open.insert(id.to_owned(), Open { tools, is_command, output: String::new() });
        }
        Some(())
    }

    pub fn add_output(&mut self, id: &str, delta: &str) {
        if let Some(open) = self.open.get_mut(id).filter(|open| open.output.len() < MAX_HELD_OUTPUT) {
            open.output.push_str(delta);
        }
    }

    pub fn complete(&mut self, id: &str, item: &Value, out: &mut Vec<Output>) -> Option<()> {
        if self.background.contains(id) || self.interrupted.contains(id) {
            return self.complete_late(id, item, out);
        }
        self.announce(id, item, out)?;
        let open = self.open.remove(id)?;
        ending(item, open.output).report(id, open.tools.len(), out);
        matches!(text(&item["status"]), "" | "completed" | "failed" | "declined").then_some(())
    }

    pub fn complete_late(&mut self, id: &str, item: &Value, out: &mut Vec<Output>) -> Option<()> {
        if self.interrupted.remove(id) {
            let output = text(&item["aggregatedOutput"]);
            if !output.is_empty() {
                let notice = format!("the interrupted command had printed:\n{}", output.trim_end());
                out.push(Output::Event(Body::notice(notice)));
            }
            return Some(());
        }
        if !self.background.remove(id) {
            return None;
        }
        let command = plain_command(text(&item["command"]));
        let code = &item["exitCode"];
        let notice = format!("`{command}` ended with exit code {code}\n{}", text(&item["aggregatedOutput"]));
        out.push(Output::Event(Body::notice(notice.trim_end())));
        if self.background.is_empty() {
            out.push(Output::Background(false));
        }
        Some(())
    }

    /// The item was turned down by an interrupt, and may never be heard of again.
    pub fn abandon(&mut self, id: &str) {
        if let Some(open) = self.open.get_mut(id) {
            open.is_command = false;
        }
    }

    /// The item ids of this turn's commands that have not ended.
    pub fn running_commands(&self) -> impl Iterator<Item = &str> {
        self.open.iter().filter(|(_, open)| open.is_command).filter_map(|(id, _)| Some(id.split_once('/')?.1))
    }

    /// Codex lets a command go on after its turn. The keeper closes the other calls.
    pub fn end_turn(&mut self, was_interrupted: bool, out: &mut Vec<Output>) {
        self.streamed.clear();
        let was_idle = self.background.is_empty();
        for (id, open) in std::mem::take(&mut self.open).into_iter().filter(|(_, open)| open.is_command) {
            if was_interrupted {
                ToolResult::error(format!("{}[interrupted]", open.output)).report(&id, open.tools.len(), out);
                self.interrupted.insert(id);
                continue;
            }
            let output = format!("{}[still running when the turn ended]", open.output);
            ToolResult { output: output.into(), ..ToolResult::default() }.report(&id, open.tools.len(), out);
            self.background.insert(id);
        }
        if was_idle && !self.background.is_empty() {
            out.push(Output::Background(true));
        }
    }
}

/// The command as the model wrote it, without the shell that Codex wraps it in.
pub fn plain_command(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if shell.ends_with("sh") && matches!(flag.as_str(), "-c" | "-lc") => script.clone(),
        _ => command.to_owned(),
    }
}

fn translate(item: &Value) -> Option<Vec<Tool>> {
    let tool = match item["type"].as_str()? {
        "commandExecution" => command(item)?,
        "fileChange" => {
            return list(&item["changes"]).iter().map(change).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        }
        "mcpToolCall" => Tool::new(
            format!("mcp__{}__{}", item["server"].as_str()?, item["tool"].as_str()?),
            item["arguments"].clone(),
        ),
        "dynamicToolCall" => Tool::new(item["tool"].as_str()?, item["arguments"].clone()),
        "collabAgentToolCall" if item["tool"] == "spawnAgent" => Tool::new("Task", json!({"prompt": item["prompt"]})),
        "collabAgentToolCall" => {
            Tool::new(item["tool"].as_str()?, json!({"prompt": item["prompt"], "agents": item["receiverThreadIds"]}))
        }
        "subAgentActivity" if item["kind"] == "started" => {
            Tool::new("Task", json!({"description": item["agentPath"], "model": item["model"]}))
        }
        "subAgentActivity" => Tool::new("subagent", json!({"description": item["agentPath"], "action": item["kind"]})),
        "sleep" => Tool::new("sleep", json!({"duration_ms": item["durationMs"]})),
        "webSearch" if item["action"]["url"].is_string() => {
            Tool::new("WebFetch", json!({"url": item["action"]["url"], "prompt": item["action"]["pattern"]}))
        }
        "webSearch" => Tool::new("WebSearch", json!({"query": item["query"]})),
        "imageView" => Tool::new("Read", json!({"file_path": item["path"]})),
        "imageGeneration" => Tool::new("imageGeneration", json!({"prompt": item["revisedPrompt"]})),
        _ => return None,
    };
    Some(vec![tool])
}

fn command(item: &Value) -> Option<Tool> {
    let command = plain_command(item["command"].as_str()?);
    Some(match list(&item["commandActions"]) {
        [action] if action["type"] == "read" => {
            Tool::new("Read", json!({"file_path": action["path"], "command": command}))
        }
        [action] if action["type"] == "search" && action["query"].is_string() => {
            Tool::new("Grep", json!({"pattern": action["query"], "path": action["path"], "command": command}))
        }
        _ => Tool::new("Bash", json!({"command": command})),
    })
}

fn change(change: &Value) -> Option<Tool> {
    let path = change["path"].as_str()?;
    let diff = text(&change["diff"]);
    let mut tool = match change["kind"]["type"].as_str()? {
        // Here `diff` is the plain content.
        "add" => edits::write(path, diff),
        "delete" => Tool::new("Delete", json!({"file_path": path})),
        "update" => edits::edit(path, &edits::hunks(diff)),
        _ => return None,
    };
    if let Some(destination) = change["kind"]["move_path"].as_str() {
        tool.input["move_to"] = destination.into();
    }
    Some(tool)
}

fn ending(item: &Value, streamed_output: String) -> ToolResult {
    let status = text(&item["status"]);
    let is_error = matches!(status, "failed" | "declined") || item["success"] == false;
    let pick = |keys: &[&str]| -> Value {
        keys.iter().filter(|key| !item[key].is_null()).map(|&key| (key, item[key].clone())).collect()
    };
    let (output, details) = match text(&item["type"]) {
        _ if status == "declined" => ("Not allowed".into(), pick(&["changes"])),
        "commandExecution" => (
            item["aggregatedOutput"].as_str().map_or(streamed_output, str::to_owned).into(),
            json!({"exit_code": item["exitCode"], "cwd": item["cwd"], "duration_ms": item["durationMs"]}),
        ),
        "fileChange" => (if is_error { "The patch failed" } else { "Applied" }.into(), pick(&["changes"])),
        "mcpToolCall" => {
            let blocks = list(&item["result"]["content"]).iter().map(tools::block);
            let error = item["error"]["message"].as_str().map(Block::text);
            (tools::output(blocks.chain(error).collect()), item["result"]["structuredContent"].clone())
        }
        "imageGeneration" if !text(&item["result"]).is_empty() => (
            tools::output(vec![Block::image("image/png", text(&item["result"]))]),
            pick(&["savedPath", "revisedPrompt"]),
        ),
        "collabAgentToolCall" => {
            let states = item["agentsStates"].as_object().into_iter().flatten();
            (
                tools::output(states.filter_map(|(_, state)| state["message"].as_str()).map(Block::text).collect()),
                item.clone(),
            )
        }
        "webSearch" => ("".into(), pick(&["action", "results"])),
        _ => ("".into(), item.clone()),
    };
    let says_something = !details.is_null() && details != json!({});
    ToolResult { output, is_error, details: says_something.then_some(details) }
}
