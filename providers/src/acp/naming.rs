//! What an agent has said of a tool call, and Claude's name and input for it.

use serde_json::{Map, Value, json};

use crate::rpc::{list, text};
use crate::tools::{Tool, edits};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    Read,
    /// Also a delete or a move.
    Edit,
    Search,
    Execute,
    Think,
    Fetch,
    SwitchMode,
    #[default]
    Other,
}

impl Kind {
    pub fn parse(kind: &str) -> Option<Self> {
        Some(match kind {
            "read" => Self::Read,
            "edit" | "delete" | "move" => Self::Edit,
            "search" => Self::Search,
            "execute" => Self::Execute,
            "think" => Self::Think,
            "fetch" => Self::Fetch,
            "switch_mode" => Self::SwitchMode,
            "other" => Self::Other,
            _ => return None,
        })
    }
}

#[derive(Debug, Default)]
pub struct Description {
    pub kind: Kind,
    /// The agent's own name for the tool, as well as we can tell.
    name: String,
    pub title: String,
    /// Absent where the agent never sends one.
    raw_input: Option<Map<String, Value>>,
    pub diffs: Vec<Value>,
    pub locations: Vec<Value>,
    /// The text that came with a permission request, such as the plan to approve.
    pub explanation: String,
}

impl Description {
    pub fn new(first: &Value, name_in_id: Option<&str>, mcp_servers: &[String]) -> Self {
        let title = text(&first["title"]);
        // Agents that send no name mostly give it as the first title.
        let is_word =
            !title.is_empty() && title.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        let name =
            first["name"].as_str().or(first["_meta"]["toolName"].as_str()).or(name_in_id).or(is_word.then_some(title));
        let name = name.or(first["kind"].as_str()).unwrap_or("other");
        let kind = match name {
            "exit_plan_mode" | "ExitPlanMode" => Kind::SwitchMode,
            "ReadMediaFile" => Kind::Read,
            _ => Kind::Other,
        };
        let of_server = |server: &String| {
            let tool = [name, name.trim_start_matches("mcp_")].into_iter().find_map(|it| it.strip_prefix(server))?;
            Some(format!("mcp__{server}__{}", tool.strip_prefix('_')?))
        };
        // Of `a` and `a_b`, the longer name comes last and wins.
        let name = mcp_servers.iter().rev().find_map(of_server).unwrap_or_else(|| name.to_owned());
        let marked = title.split_once(": ").filter(|_| first["_meta"]["is_mcp_tool_call"] == true);
        let name = marked.map_or(name, |(server, tool)| format!("mcp__{server}__{tool}"));
        Self { name, kind, ..Self::default() }
    }

    pub fn update(&mut self, update: &Value) {
        // An MCP tool is no command, whatever its kind.
        let is_telling =
            |kind: &Kind| *kind != Kind::Other && !(*kind == Kind::Execute && self.name.starts_with("mcp__"));
        self.kind = Kind::parse(text(&update["kind"])).filter(is_telling).unwrap_or(self.kind);
        if let Some(title) = update["title"].as_str() {
            title.clone_into(&mut self.title);
        }
        match &update["rawInput"] {
            Value::Null => {}
            Value::Object(input) => self.raw_input = Some(input.clone()),
            input => self.raw_input = Some(Map::from_iter([("input".to_owned(), input.clone())])),
        }
        let diffs: Vec<_> = list(&update["content"]).iter().filter(|entry| entry["type"] == "diff").cloned().collect();
        if !diffs.is_empty() {
            self.diffs = diffs;
        }
        if let Some(locations) = update["locations"].as_array().filter(|locations| !locations.is_empty()) {
            self.locations.clone_from(locations);
        }
    }

    /// A permission request may describe the permission more than the call, so its input only fills gaps.
    pub fn fill_in(&mut self, asked: &Value) {
        let known = self.raw_input.take().unwrap_or_default();
        let is_known = !known.is_empty();
        self.update(asked);
        if is_known && (self.kind != Kind::Execute || known.contains_key("command")) {
            self.raw_input = Some(known);
        }
        let texts = list(&asked["content"]).iter().filter_map(|entry| entry["content"]["text"].as_str());
        self.explanation = texts.collect::<Vec<_>>().join("\n");
    }

    pub fn has_input(&self) -> bool {
        match (self.kind, &self.raw_input) {
            (Kind::Execute, Some(input)) => input.contains_key("command") || input.contains_key("cmd"),
            (Kind::Edit, _) if !self.diffs.is_empty() => true,
            (Kind::Edit, _) => ["content", "old_string"].iter().any(|key| self.input().get(key).is_some()),
            (_, Some(input)) => !input.is_empty(),
            (_, None) => true,
        }
    }

    pub fn lacks_input(&self) -> bool {
        self.raw_input.is_none()
    }

    /// Every file that the call is known to touch.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let is_path = |key: &str| key.to_lowercase().ends_with("path") || matches!(key, "source" | "destination");
        let inputs = self.raw_input.iter().flatten().filter(move |(key, _)| is_path(key)).map(|(_, value)| value);
        self.diffs.iter().chain(&self.locations).map(|entry| &entry["path"]).chain(inputs).filter_map(Value::as_str)
    }

    /// The raw input, with its keys in snake case as Claude has them.
    fn input(&self) -> Value {
        let snake = |key: &str| {
            let part =
                |letter: char| letter.is_ascii_uppercase().then_some('_').into_iter().chain(letter.to_lowercase());
            key.chars().flat_map(part).collect::<String>()
        };
        self.raw_input.iter().flatten().map(|(key, value)| (snake(key), value.clone())).collect()
    }

    /// Never empty.
    pub fn tools(&self) -> Vec<Tool> {
        let mut input = self.input();
        let name = self.name.to_lowercase();
        let path = self.paths().next();
        let title = self.title.as_str();
        let quoted = title.strip_prefix('\'').and_then(|rest| rest.rsplit_once('\'')).map_or(title, |(inner, _)| inner);
        let (tool, key, fallback) = match self.kind {
            Kind::Execute => ("Bash", "command", command(&input).unwrap_or_else(|| title.to_owned())),
            Kind::Read if path.is_some() => ("Read", "file_path", path.unwrap_or_default().to_owned()),
            Kind::Edit if input["old_string"].is_string() => ("Edit", "file_path", path.unwrap_or(title).to_owned()),
            Kind::Edit if input["content"].is_string() => ("Write", "file_path", path.unwrap_or(title).to_owned()),
            Kind::Edit if !self.diffs.is_empty() => return self.changes(),
            Kind::Fetch | Kind::Search | Kind::Other
                if name.contains("web") && name.contains("search") && !name.starts_with("mcp") =>
            {
                ("WebSearch", "query", title.to_owned())
            }
            Kind::Fetch if input["query"].is_string() => ("WebSearch", "query", title.to_owned()),
            Kind::Fetch => {
                ("WebFetch", "url", title.split_whitespace().find(|word| word.contains("://")).unwrap_or(title).into())
            }
            Kind::Search if name.contains("glob") => ("Glob", "pattern", quoted.to_owned()),
            Kind::Search if !name.starts_with("list") => {
                ("Grep", "pattern", input["query"].as_str().unwrap_or(quoted).into())
            }
            Kind::SwitchMode => ("ExitPlanMode", "plan", format!("{title}\n{}", self.explanation).trim().to_owned()),
            Kind::Think | Kind::Other if is_todo_list(&input["todos"]) => return vec![Tool::new("TodoWrite", input)],
            Kind::Think | Kind::Other if input["subagent_type"].is_string() || input["agent_type"].is_string() => {
                return vec![Tool::new("Task", input)];
            }
            Kind::Other if input["agent_path"].is_string() && input["activity_kind"] == "started" => {
                return vec![Tool::new("Task", input)];
            }
            Kind::Think if input["questions"].is_array() => return vec![Tool::new("AskUserQuestion", input)],
            _ if ["invoke_agent", "delegate", "spawnagent"].contains(&name.as_str()) => {
                return vec![Tool { name: "Task".into(), ..self.under_own_name() }];
            }
            _ => return vec![self.under_own_name()],
        };
        if !input[key].is_string() {
            input[key] = fallback.into();
        }
        if self.kind == Kind::Execute
            && input["description"].is_null()
            && !self.explanation.is_empty()
            && !self.explanation.ends_with(text(&input["command"]))
        {
            input["description"] = self.explanation.as_str().into();
        }
        vec![Tool::new(tool, input)]
    }

    fn changes(&self) -> Vec<Tool> {
        let of_file = |diffs: &[Value]| {
            let path = text(&diffs[0]["path"]);
            match diffs {
                [diff] if text(&diff["oldText"]).is_empty() => edits::write(path, text(&diff["newText"])),
                _ => {
                    let hunk = |diff: &Value| edits::Hunk::between(text(&diff["oldText"]), text(&diff["newText"]));
                    edits::edit(path, &diffs.iter().map(hunk).collect::<Vec<_>>())
                }
            }
        };
        self.diffs.chunk_by(|one, next| one["path"] == next["path"]).map(of_file).collect()
    }

    fn under_own_name(&self) -> Tool {
        // `mcp_server_tool` splits only with the help of a title such as `tool(…)`.
        let tool = self.title.split(['(', ' ']).next().unwrap_or_default();
        let server = self.name.strip_prefix("mcp_").and_then(|rest| rest.strip_suffix(tool)?.strip_suffix('_'));
        let server = server.filter(|server| !server.starts_with('_'));
        let name = server.map_or_else(|| self.name.clone(), |server| format!("mcp__{server}__{tool}"));
        match &self.raw_input {
            Some(input) if !input.is_empty() => Tool::new(name, input.clone().into()),
            // Only a permission request has described it.
            None if self.title == self.name && !self.explanation.is_empty() => {
                Tool::new(name, json!({"description": self.explanation}))
            }
            _ => Tool::new(name, json!({"description": self.title, "file_path": self.paths().next()})),
        }
    }
}

/// A list in another shape also comes as a plan.
fn is_todo_list(todos: &Value) -> bool {
    todos.as_array().is_some_and(|todos| todos.iter().all(|todo| todo["title"].is_null()))
}

/// A command given under another key, or as words.
fn command(input: &Value) -> Option<String> {
    match &input["command"] {
        Value::Array(words) => shlex::try_join(words.iter().map(text)).ok(),
        _ => input["cmd"].as_str().map(str::to_owned),
    }
}
