//! Turns a scenario's step into a call of the agent's own tool for it.

use std::path::Path;

use drover_protocol::config::scenario::Step;
use serde_json::{Value, json};

use super::script::{Conversation, Part};

#[derive(Debug, PartialEq)]
pub struct ToolUse {
    pub name: String,
    pub input: Value,
}

#[derive(Debug, Clone, Copy)]
pub enum Toolset {
    Claude,
    Codex,
    /// What Codex gives the models that it knows: most tools are called from a script.
    CodexScript,
    OpenCode,
    Gemini,
    Qwen,
    Copilot,
    Kimi,
    Hermes,
    Pi,
}

impl Toolset {
    /// Goes by the tool that reads, which every mode offers. A step still calls a tool that the mode
    /// withholds, to show that the agent refuses it.
    pub fn offered(tools: &[String]) -> Option<Self> {
        let has = |name: &str| tools.iter().any(|tool| tool == name);
        tools.iter().find_map(|tool| match tool.as_str() {
            "Read" if has("FetchURL") => Some(Self::Kimi),
            "Read" => Some(Self::Claude),
            "exec_command" => Some(Self::Codex),
            "exec" => Some(Self::CodexScript),
            "read" if has("glob") => Some(Self::OpenCode),
            "read" => Some(Self::Pi),
            "view" => Some(Self::Copilot),
            "read_file" if has("search_files") => Some(Self::Hermes),
            "read_file" if has("tool_search") => Some(Self::Qwen),
            "read_file" => Some(Self::Gemini),
            _ => None,
        })
    }

    /// None for a step that uses no tool.
    pub fn calls(self, step: &Step, conversation: &Conversation) -> Vec<Part> {
        let call = |name: &str, input| Part::ToolUse(ToolUse { name: name.to_owned(), input });
        let place = conversation.plan_place().unwrap_or_default();
        match (self, step) {
            (Self::CodexScript, Step::Delegate(prompt)) => vec![
                call("spawn_agent", json!({"task_name": "helper", "message": prompt, "fork_turns": "none"})),
                call("wait_agent", json!({})),
            ],
            // The answer ends the sleep, unless it came before the sleep began.
            (Self::CodexScript, Step::Question { text, options }) => vec![
                call("request_user_input_async", json!({"questions": [{"title": text, "options": options}]})),
                call("sleep", json!({"duration_ms": 15_000})),
            ],
            (Self::CodexScript, Step::Mcp { server, tool, input }) => {
                vec![call("exec", format!("text(await tools.mcp__{server}__{tool}({}))", json!(input)).into())]
            }
            (Self::CodexScript, _) => {
                let in_script = |part| match part {
                    Part::ToolUse(ToolUse { name, input }) => {
                        call("exec", format!("text(await tools.{name}({input}))").into())
                    }
                    said => said,
                };
                Self::Codex.calls(step, conversation).into_iter().map(in_script).collect()
            }

            (Self::Codex, Step::Run(command)) if conversation.must_leave_sandbox() => {
                let input = json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It may write."});
                vec![call("exec_command", input)]
            }

            (Self::Claude, Step::Plan(plan)) => {
                vec![call("Write", json!({"file_path": place, "content": plan})), call("ExitPlanMode", json!({}))]
            }
            (Self::Codex, Step::Plan(plan)) => vec![Part::Say(format!("<proposed_plan>\n{plan}\n</proposed_plan>"))],
            (Self::Kimi, Step::Plan(plan)) => {
                vec![call("Write", json!({"path": place, "content": plan})), call("ExitPlanMode", json!({}))]
            }
            (Self::Gemini, Step::Plan(plan)) => vec![
                call("write_file", json!({"file_path": format!("{place}plan.md"), "content": plan})),
                call("exit_plan_mode", json!({"plan_filename": "plan.md"})),
            ],

            (_, Step::Plan(plan)) => vec![Part::Say(plan.clone())],

            (Self::Kimi, Step::Delegate(prompt)) => {
                vec![call("Agent", json!({"description": "Help", "prompt": prompt}))]
            }
            (Self::Hermes, Step::Delegate(prompt)) => vec![call("delegate_task", json!({"goal": prompt}))],
            (Self::Claude | Self::OpenCode, Step::Delegate(prompt)) => {
                let mut input = json!({"description": "Help", "prompt": prompt, "subagent_type": "general"});
                if matches!(self, Self::OpenCode) {
                    return vec![call("task", input)];
                }
                input["subagent_type"] = json!("general-purpose");
                input["run_in_background"] = json!(false);
                vec![call("Agent", input)]
            }
            (Self::Codex, Step::Delegate(prompt)) => vec![
                call("spawn_agent", json!({"message": prompt})),
                call("wait_agent", json!({"targets": [conversation.subagent]})),
            ],
            (Self::Gemini, Step::Delegate(prompt)) => {
                vec![call("invoke_agent", json!({"agent_name": "generalist", "prompt": prompt}))]
            }

            (Self::Qwen, Step::Delegate(prompt)) => {
                vec![call(
                    "agent",
                    json!({"description": "Help", "prompt": prompt, "subagent_type": "general-purpose"}),
                )]
            }
            (Self::Copilot, Step::Delegate(prompt)) => {
                let input = json!({"name": "helper", "description": "Help", "prompt": prompt, "agent_type": "general-purpose", "mode": "sync"});
                vec![call("task", input)]
            }

            (Self::Copilot, Step::Mcp { server, tool, input }) => vec![call(&format!("{server}-{tool}"), json!(input))],
            (Self::Claude | Self::Qwen | Self::Kimi | Self::Hermes | Self::Pi, Step::Mcp { server, tool, input }) => {
                vec![call(&format!("mcp__{server}__{tool}"), json!(input))]
            }
            (Self::Codex, Step::Mcp { tool, input, .. }) => vec![call(tool, json!(input))],
            (Self::OpenCode, Step::Mcp { server, tool, input }) => {
                vec![call(&format!("{server}_{tool}"), json!(input))]
            }
            (Self::Gemini, Step::Mcp { server, tool, input }) => {
                vec![call(&format!("mcp_{server}_{tool}"), json!(input))]
            }

            _ => self.call(step, conversation.dir()).map(|(name, input)| call(name, input)).into_iter().collect(),
        }
    }

    /// Paths are made absolute where the agent has named its folder.
    fn call(self, step: &Step, dir: Option<&str>) -> Option<(&'static str, Value)> {
        let file = |path: &str| Path::new(dir.unwrap_or_default()).join(path).to_string_lossy().into_owned();
        Some(match (self, step) {
            (Self::Claude | Self::Kimi, Step::Run(command)) => ("Bash", json!({"command": command})),
            (Self::Claude, Step::Read(path)) => ("Read", json!({"file_path": file(path)})),
            (Self::Claude, Step::Write { path, content }) => {
                ("Write", json!({"file_path": file(path), "content": content}))
            }
            (Self::Claude, Step::Edit { path, old, new }) => {
                ("Edit", json!({"file_path": file(path), "old_string": old, "new_string": new}))
            }

            (Self::Codex, Step::Run(command)) => ("exec_command", json!({"cmd": command})),
            (Self::Codex, Step::Read(path)) if path.ends_with(".png") => ("view_image", json!({"path": path})),
            (Self::Codex, Step::Read(path)) => {
                ("exec_command", json!({"cmd": format!("cat {}", shlex::try_quote(path).ok()?)}))
            }
            (Self::Codex, Step::Write { path, content }) => {
                patch(&format!("Add File: {path}\n{}", marked('+', content)))
            }
            (Self::Codex, Step::Edit { path, old, new }) => {
                patch(&format!("Update File: {path}\n@@\n{}{}", marked('-', old), marked('+', new)))
            }

            (Self::OpenCode | Self::Pi, Step::Run(command)) => ("bash", json!({"command": command})),
            (Self::OpenCode, Step::Read(path)) => ("read", json!({"filePath": file(path)})),
            (Self::OpenCode, Step::Write { path, content }) => {
                ("write", json!({"filePath": file(path), "content": content}))
            }
            (Self::OpenCode, Step::Edit { path, old, new }) => {
                ("edit", json!({"filePath": file(path), "oldString": old, "newString": new}))
            }

            (Self::Gemini | Self::Qwen, Step::Run(command)) => ("run_shell_command", json!({"command": command})),
            (Self::Gemini | Self::Qwen, Step::Read(path)) => ("read_file", json!({"file_path": file(path)})),
            (Self::Gemini | Self::Qwen, Step::Write { path, content }) => {
                ("write_file", json!({"file_path": file(path), "content": content}))
            }
            (Self::Gemini, Step::Edit { path, old, new }) => (
                "replace",
                json!({"file_path": file(path), "instruction": "Edit it.", "old_string": old, "new_string": new}),
            ),

            (Self::Qwen, Step::Edit { path, old, new }) => {
                ("edit", json!({"file_path": file(path), "old_string": old, "new_string": new}))
            }

            (Self::Copilot, Step::Run(command)) => ("bash", json!({"command": command, "description": "Run it"})),
            (Self::Copilot, Step::Read(path)) => ("view", json!({"path": file(path)})),
            (Self::Copilot, Step::Write { path, content }) => {
                ("create", json!({"path": file(path), "file_text": content}))
            }
            (Self::Copilot, Step::Edit { path, old, new }) => {
                ("edit", json!({"path": file(path), "old_str": old, "new_str": new}))
            }

            (Self::Kimi, Step::Read(path)) if path.ends_with(".png") => ("ReadMediaFile", json!({"path": path})),
            (Self::Kimi, Step::Read(path)) => ("Read", json!({"path": path})),
            (Self::Kimi, Step::Write { path, content }) => ("Write", json!({"path": path, "content": content})),
            (Self::Kimi, Step::Edit { path, old, new }) => {
                ("Edit", json!({"path": path, "old_string": old, "new_string": new}))
            }

            (Self::Hermes, Step::Run(command)) => ("terminal", json!({"command": command})),
            (Self::Hermes, Step::Read(path)) => ("read_file", json!({"path": path})),
            (Self::Hermes, Step::Write { path, content }) => ("write_file", json!({"path": path, "content": content})),
            (Self::Hermes, Step::Edit { path, old, new }) => {
                ("patch", json!({"mode": "replace", "path": path, "old_string": old, "new_string": new}))
            }

            (Self::Pi, Step::Read(path)) => ("read", json!({"path": path})),
            (Self::Pi, Step::Write { path, content }) => ("write", json!({"path": path, "content": content})),
            (Self::Pi, Step::Edit { path, old, new }) => {
                ("edit", json!({"path": path, "edits": [{"oldText": old, "newText": new}]}))
            }

            (_, Step::Question { text, options }) => self.question(text, options),
            (_, Step::Todo(items)) => self.todo(items),
            _ => return None,
        })
    }

    fn todo(self, items: &[String]) -> (&'static str, Value) {
        let list = |item: fn(&str) -> Value| items.iter().map(|text| item(text)).collect::<Value>();
        match self {
            Self::Claude => (
                "TodoWrite",
                json!({"todos": list(|it| json!({"content": it, "activeForm": it, "status": "pending"}))}),
            ),
            Self::Codex | Self::CodexScript => {
                ("update_plan", json!({"plan": list(|it| json!({"step": it, "status": "pending"}))}))
            }
            Self::OpenCode => (
                "todowrite",
                json!({"todos": list(|it| json!({"content": it, "priority": "low", "status": "pending"}))}),
            ),
            Self::Qwen => {
                ("todo_write", json!({"todos": list(|it| json!({"id": it, "content": it, "status": "pending"}))}))
            }
            Self::Kimi => ("TodoList", json!({"todos": list(|it| json!({"title": it, "status": "pending"}))})),
            Self::Hermes => {
                ("todo", json!({"todos": list(|it| json!({"id": it, "content": it, "status": "pending"}))}))
            }
            Self::Gemini | Self::Copilot | Self::Pi => {
                ("write_todos", json!({"todos": list(|it| json!({"description": it, "status": "pending"}))}))
            }
        }
    }

    fn question(self, text: &str, options: &[String]) -> (&'static str, Value) {
        let options: Vec<_> = options.iter().map(|label| json!({"label": label, "description": label})).collect();
        let mut question = json!({"question": text, "header": "Question", "options": options});
        let (name, field, value) = match self {
            Self::Claude => ("AskUserQuestion", "multiSelect", json!(false)),
            Self::Codex | Self::CodexScript => ("request_user_input", "id", json!("question")),
            Self::OpenCode => ("question", "multiple", json!(false)),
            Self::Qwen => ("ask_user_question", "multiSelect", json!(false)),
            Self::Kimi => ("AskUserQuestion", "multi_select", json!(false)),
            Self::Gemini | Self::Copilot | Self::Hermes | Self::Pi => ("ask_user", "type", json!("choice")),
        };
        question[field] = value;
        (name, json!({"questions": [question]}))
    }
}

/// A patch deals in whole lines: an edit's `old` must be whole lines, and a written file ends in a newline.
fn patch(change: &str) -> (&'static str, Value) {
    let cmd = format!("apply_patch <<'PATCH'\n*** Begin Patch\n*** {change}*** End Patch\nPATCH\n");
    ("exec_command", json!({"cmd": cmd}))
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}
