//! Tool calls, which arrive in pieces. Each is announced once, when its input is known, and ended once.

use std::collections::{BTreeMap, BTreeSet};

use drover_protocol::domain::content::Block;
use serde_json::{Map, Value};

use super::naming::{Description, Kind};
use super::other_fields;
use crate::Output;
use crate::rpc::{list, text};
use crate::tools::{self, Tool, ToolResult};

const TRANSLATED: [&str; 10] =
    ["sessionUpdate", "toolCallId", "name", "title", "kind", "status", "content", "locations", "rawInput", "rawOutput"];

/// Of a command's output only the end is kept, since it is held until the command ends.
const KEPT_OUTPUT_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct ToolCall {
    /// The id in our events. It is the agent's id, with a number added if the agent has used that before.
    pub id: String,
    pub description: Description,
    /// Empty until it is announced.
    pub tools: Vec<Tool>,
    content: Vec<Value>,
    raw_output: Value,
    /// What a command has printed, where the agent sends that in `_meta`.
    terminal_output: String,
    other_fields: Map<String, Value>,
    was_asked: bool,
    has_started: bool,
}

impl ToolCall {
    fn announce(&mut self, out: &mut Vec<Output>) {
        if self.tools.is_empty() {
            self.tools = self.description.tools();
            tools::announce(&self.id, &self.tools, out);
        }
    }

    fn keep_other_fields(&mut self, update: &Value) {
        let mut others = other_fields::besides(update, &TRANSLATED);
        if let Some(Value::Object(meta)) = others.get_mut("_meta") {
            for piece in
                ["terminal_output", "terminal_output_delta"].into_iter().filter_map(|name| meta.shift_remove(name))
            {
                self.terminal_output += text(&piece["data"]);
            }
        }
        if self.terminal_output.len() > 2 * KEPT_OUTPUT_BYTES {
            let from = self.terminal_output.ceil_char_boundary(self.terminal_output.len() - KEPT_OUTPUT_BYTES);
            // Whole lines go, so that no secret is cut where its mask would miss it.
            let line_end = self.terminal_output[from..].find('\n');
            let cut = from + line_end.unwrap_or(0);
            self.terminal_output.replace_range(..cut, "[the start is left out]");
        }
        other_fields::merge(&mut self.other_fields, others);
    }

    /// `remark` says why it ended, where the agent didn't.
    fn end(mut self, is_error: bool, remark: Option<&str>, out: &mut Vec<Output>) {
        self.announce(out);
        let block = |entry: &Value| match text(&entry["type"]) {
            "content" => Some(tools::block(&entry["content"])),
            // A terminal is only named here.
            "diff" | "terminal" => None,
            _ => Some(Block::Other(entry.clone())),
        };
        let mut blocks: Vec<_> = self.content.iter().filter_map(block).collect();
        blocks.extend((!self.terminal_output.is_empty()).then(|| Block::text(self.terminal_output)));
        let raw = &self.raw_output;
        let terminal_exit =
            self.other_fields.get("_meta").map_or(&Value::Null, |meta| &meta["terminal_exit"]["exit_code"]);
        if blocks.is_empty() {
            let printed = [
                raw,
                &raw["output"],
                &raw["stdout"],
                &raw["stderr"],
                &raw["error"],
                &raw["content"],
                &raw["message"],
                &raw["error"]["message"],
            ];
            blocks.extend(list(&raw["result"]["content"]).iter().map(tools::block));
            blocks.extend(printed.into_iter().map(text).filter(|words| !words.is_empty()).map(Block::text));
        }
        blocks.extend(list(&raw["contents"]).iter().filter(|entry| entry["type"] == "image").map(tools::block));
        if let Some(remark) = remark {
            blocks.push(Block::text(remark));
        }
        let exit_code = [
            terminal_exit,
            &raw["exit_code"],
            &raw["exitCode"],
            &raw["metadata"]["exit"],
            &raw["contents"][0]["exitCode"],
        ]
        .into_iter()
        .find_map(Value::as_i64);
        let details = [
            ("exit_code", exit_code.into()),
            ("diffs", self.description.diffs.into()),
            ("locations", self.description.locations.into()),
            ("raw_output", self.raw_output),
            ("other_fields", Some(self.other_fields).filter(|fields| !fields.is_empty()).into()),
        ];
        let says_something = |value: &Value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty());
        let details: Map<_, _> = details
            .into_iter()
            .filter(|(_, value)| says_something(value))
            .map(|(key, value)| (key.into(), value))
            .collect();
        let ending = ToolResult {
            output: tools::output(blocks),
            is_error: is_error || exit_code.is_some_and(|code| code != 0),
            details: (!details.is_empty()).then(|| details.into()),
        };
        ending.report(&self.id, self.tools.len(), out);
    }
}

/// By the agent's ids.
#[derive(Debug, Default)]
pub struct Calls {
    tool_name_in_id: Option<String>,
    /// The names of the MCP servers that we handed over.
    mcp_servers: Vec<String>,
    open: BTreeMap<String, ToolCall>,
    /// Calls of this turn that have had their result.
    ended: BTreeSet<String>,
    /// Those of the turn before, whose last updates may come late.
    ended_before: BTreeSet<String>,
    uses_of_id: BTreeMap<String, u64>,
    /// A path and its new text. A plan to approve may be given only as the path of its file.
    last_written: Option<(String, String)>,
}

impl Calls {
    pub fn new(tool_name_in_id: Option<String>, mcp_servers: Vec<String>) -> Self {
        Self { tool_name_in_id, mcp_servers, ..Self::default() }
    }

    pub fn unique_id(&mut self, id: &str) -> String {
        let uses = self.uses_of_id.entry(id.to_owned()).or_default();
        *uses += 1;
        if *uses == 1 { id.to_owned() } else { format!("{id}#{uses}") }
    }

    fn entry(&mut self, id: &str, first: &Value) -> &mut ToolCall {
        let call = self.open.remove(id).unwrap_or_else(|| {
            let name_in_id = self.tool_name_in_id.as_deref().and_then(|mark| Some(id.rsplit_once(mark)?.0));
            let description = Description::new(first, name_in_id, &self.mcp_servers);

            ToolCall {
                id: self.unique_id(id),
                description,
                tools: Vec::new(),
                content: Vec::new(),
                raw_output: Value::Null,
                terminal_output: String::new(),
                other_fields: Map::new(),
                was_asked: false,
                has_started: false,
            }
        });
        self.open.entry(id.to_owned()).or_insert(call)
    }

    /// Returns the kind of a call that has now completed without an ask.
    pub fn update(&mut self, id: &str, update: &Value, out: &mut Vec<Output>) -> Option<Kind> {
        let has_ended = !self.open.contains_key(id) && (self.ended.contains(id) || self.ended_before.contains(id));
        if has_ended && update["sessionUpdate"] == "tool_call_update" {
            return None;
        }
        let call = self.entry(id, update);
        call.description.update(update);
        call.keep_other_fields(update);
        if let Some(content) = update["content"].as_array() {
            call.content.clone_from(content);
        }
        if !update["rawOutput"].is_null() {
            call.raw_output = update["rawOutput"].clone();
        }
        call.has_started |= update["status"] == "in_progress";
        match text(&update["status"]) {
            "in_progress" if call.description.has_input() => call.announce(out),
            status @ ("completed" | "failed") => {
                let unasked = (status == "completed" && !call.was_asked).then_some(call.description.kind);
                self.end(id, status == "failed", None, out);
                return unasked;
            }
            _ => {}
        }
        None
    }

    /// Whether neither the call nor the permission request about it has an input yet.
    pub fn awaits_input(&self, id: &str, asked: &Value) -> bool {
        let is_pending = self.open.get(id).is_some_and(|call| !call.has_started && !call.description.has_input());
        is_pending && asked["rawInput"].as_object().is_none_or(Map::is_empty)
    }

    /// The call that a permission request is about, announced.
    pub fn asked(&mut self, id: &str, asked: &Value, out: &mut Vec<Output>) -> &ToolCall {
        let names_it = |(path, _): &(String, String)| text(&asked["title"]).ends_with(path);
        let named_file = self.last_written.clone().filter(names_it);
        let call = self.entry(id, asked);
        call.description.fill_in(asked);
        call.keep_other_fields(asked);
        if let (Kind::SwitchMode, Some((_, plan))) = (call.description.kind, named_file) {
            call.description.explanation = plan;
        }
        call.was_asked = true;
        // Content that the request repeats describes the call, and is not the tool's output.
        call.content.retain(|entry| !list(&asked["content"]).contains(entry));
        call.announce(out);
        call
    }

    pub fn is_editing(&self, path: &str) -> bool {
        self.open.values().any(|call| call.was_asked && call.description.paths().any(|edited| edited == path))
    }

    pub fn end(&mut self, id: &str, is_error: bool, remark: Option<&str>, out: &mut Vec<Output>) {
        if let Some(call) = self.open.remove(id) {
            self.ended.insert(id.to_owned());
            if let Some(diff) = call.description.diffs.last() {
                self.last_written = Some((text(&diff["path"]).to_owned(), text(&diff["newText"]).to_owned()));
            }
            call.end(is_error, remark, out);
        }
    }

    pub fn start_turn(&mut self) {
        self.ended_before = std::mem::take(&mut self.ended);
    }

    /// The running call that an ask with an id of its own is about: the first of its kind with that command or file.
    pub fn matching(&self, asked: &Value) -> Option<String> {
        let input = &asked["rawInput"];
        let fits = |call: &ToolCall| match call.description.kind {
            Kind::Execute => call.tools.first().is_some_and(|tool| tool.input["command"] == input["command"]),
            Kind::Edit => asked["kind"] == "edit" && call.description.paths().any(|path| input["path"] == path),
            _ => false,
        };
        self.open.iter().find(|(_, call)| !call.was_asked && fits(call)).map(|(id, _)| id.clone())
    }

    /// Ends the open calls of an agent that has gone on without their results.
    pub fn end_unreported(&mut self, out: &mut Vec<Output>) {
        self.end_all(false, "[the agent reports no result]", out);
    }

    /// Ends the calls that are left, with what they have printed.
    pub fn end_turn(&mut self, out: &mut Vec<Output>) {
        self.end_all(true, "[the turn ended first]", out);
    }

    fn end_all(&mut self, is_error: bool, remark: &str, out: &mut Vec<Output>) {
        for id in self.open.keys().cloned().collect::<Vec<_>>() {
            self.end(&id, is_error, Some(remark), out);
        }
    }
}
