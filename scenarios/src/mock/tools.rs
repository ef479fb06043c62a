//! Words a scenario's step as a call of the agent's own tool for it.

use std::path::Path;

use drover_protocol::scenario::Step;
use serde_json::{Value, json};

#[derive(Debug, PartialEq)]
pub struct Call {
    pub name: &'static str,
    pub input: Value,
}

#[derive(Debug, Clone, Copy)]
pub enum Toolset {
    Claude,
    Codex,
    OpenCode,
    Gemini,
}

impl Toolset {
    /// Goes by the tool that reads, which every mode offers. A step still calls a tool that the mode
    /// withholds, to show that the agent refuses it.
    pub fn offered(tools: &[String]) -> Option<Self> {
        tools.iter().find_map(|tool| match tool.as_str() {
            "Read" => Some(Self::Claude),
            "exec_command" => Some(Self::Codex),
            "read" => Some(Self::OpenCode),
            "read_file" => Some(Self::Gemini),
            _ => None,
        })
    }

    /// Paths are made absolute where the agent has named its folder.
    pub fn call(self, step: &Step, dir: Option<&str>) -> Option<Call> {
        let file = |path: &str| Path::new(dir.unwrap_or_default()).join(path).to_string_lossy().into_owned();
        let (name, input) = match (self, step) {
            (Self::Claude, Step::Run(command)) => ("Bash", json!({"command": command})),
            (Self::Claude, Step::Read(path)) => ("Read", json!({"file_path": file(path)})),
            (Self::Claude, Step::Write { path, content }) => {
                ("Write", json!({"file_path": file(path), "content": content}))
            }
            (Self::Claude, Step::Edit { path, old, new }) => {
                ("Edit", json!({"file_path": file(path), "old_string": old, "new_string": new}))
            }

            (Self::Codex, Step::Run(command)) => ("exec_command", json!({"cmd": command})),
            (Self::Codex, Step::Read(path)) => {
                ("exec_command", json!({"cmd": format!("cat {}", shlex::try_quote(path).ok()?)}))
            }
            (Self::Codex, Step::Write { path, content }) => {
                patch(&format!("Add File: {path}\n{}", marked('+', content)))
            }
            (Self::Codex, Step::Edit { path, old, new }) => {
                patch(&format!("Update File: {path}\n@@\n{}{}", marked('-', old), marked('+', new)))
            }

            (Self::OpenCode, Step::Run(command)) => ("bash", json!({"command": command})),
            (Self::OpenCode, Step::Read(path)) => ("read", json!({"filePath": file(path)})),
            (Self::OpenCode, Step::Write { path, content }) => {
                ("write", json!({"filePath": file(path), "content": content}))
            }
            (Self::OpenCode, Step::Edit { path, old, new }) => {
                ("edit", json!({"filePath": file(path), "oldString": old, "newString": new}))
            }

            (Self::Gemini, Step::Run(command)) => ("run_shell_command", json!({"command": command})),
            (Self::Gemini, Step::Read(path)) => ("read_file", json!({"file_path": file(path)})),
            (Self::Gemini, Step::Write { path, content }) => {
                ("write_file", json!({"file_path": file(path), "content": content}))
            }
            (Self::Gemini, Step::Edit { path, old, new }) => (
                "replace",
                json!({"file_path": file(path), "instruction": "Edit it.", "old_string": old, "new_string": new}),
            ),

            (_, Step::Question { text, options }) => self.question(text, options),
            _ => return None,
        };
        Some(Call { name, input })
    }

    fn question(self, text: &str, options: &[String]) -> (&'static str, Value) {
        let options: Vec<_> = options.iter().map(|label| json!({"label": label, "description": label})).collect();
        let mut question = json!({"question": text, "header": "Question", "options": options});
        let (name, field, value) = match self {
            Self::Claude => ("AskUserQuestion", "multiSelect", json!(false)),
            Self::Codex => ("request_user_input", "id", json!("question")),
            Self::OpenCode => ("question", "multiple", json!(false)),
            Self::Gemini => ("ask_user", "type", json!("choice")),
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
