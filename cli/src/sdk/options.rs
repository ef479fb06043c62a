//! An SDK's options, which come as flags and in its `initialize` request. Each is honoured or refused by name.

use std::fs;

use drover_protocol::domain::mcp::McpServer;
use drover_protocol::format::json;
use drover_protocol::session::client_settings::ClientSettings;
use drover_protocol::{Code, Error, Result};
use serde::Deserialize;
use serde_json::Value;

use super::permissions::{AllowRule, PermissionMode};

/// These only choose the wire that is spoken anyway, or allow what needs no allowing here.
const WITHOUT_EFFECT: [&str; 5] =
    ["--verbose", "--print", "-p", "--await-initialize", "--allow-dangerously-skip-permissions"];

/// Fields of `initialize` that ask for nothing.
const ONLY_INFORM: [&str; 3] = ["subtype", "agentSdkVersion", "sdkMcpServerManifests"];

#[derive(Debug, Default)]
pub struct Options {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mode: Option<PermissionMode>,
    pub allowed: Vec<AllowRule>,
    pub has_callback: bool,
    pub resume: Option<String>,
    pub continues: bool,
    pub forks: bool,
    pub session_id: Option<String>,
    pub is_ephemeral: bool,
    pub wants_partial_messages: bool,
    pub wants_prompts: bool,
    pub wants_subagent_text: bool,
    /// The names of the MCP servers that run in the SDK's process.
    pub own_servers: Vec<String>,
    pub settings: ClientSettings,
}

pub fn refusal(option: &str) -> Error {
    Error::new(Code::Unsupported, format!("drover can't honour the option {option}"))
        .hint("leave it out; docs/sdk.md lists the options that hold")
}

fn read_file(flag: &str, path: &str) -> Result<String> {
    let text = fs::read_to_string(path).map_err(|cause| Error::io(format!("read {path}, for {flag}"), cause))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// An SDK sends an empty system prompt when the program names none. The agent then keeps its own.
fn unless_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.trim().is_empty())
}

impl Options {
    pub fn from_flags(flags: &[String]) -> Result<Self> {
        let mut options = Self::default();
        let mut flags = flags.iter().peekable();
        while let Some(flag) = flags.next() {
            let (name, value) = match flag.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (flag.as_str(), flags.next_if(|next| !next.starts_with('-')).map(String::as_str)),
            };
            options.take_flag(name, value)?;
        }
        Ok(options)
    }

    fn take_flag(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let prompt = &mut self.settings.system_prompt;
        match (name, value) {
            ("--output-format" | "--input-format", Some("stream-json")) | ("--initialize-fields", _) => {}
            ("--tools", Some("default")) => {}
            (_, None) if WITHOUT_EFFECT.contains(&name) => {}
            ("--model", Some(model)) => self.model = Some(model.to_owned()),
            ("--effort", Some(effort)) => self.effort = Some(effort.to_owned()),
            ("--permission-mode", Some(mode)) => self.mode = Some(PermissionMode::parse(mode)?),
            ("--permission-prompt-tool", Some("stdio")) => self.has_callback = true,
            ("--allowedTools", Some(rules)) => self.allowed.extend(AllowRule::parse_list(rules)?),
            ("--resume", Some(session)) => self.resume = Some(session.to_owned()),
            ("--session-id", Some(id)) => self.session_id = Some(id.to_owned()),
            ("--continue", None) => self.continues = true,
            ("--fork-session", None) => self.forks = true,
            ("--no-session-persistence", None) => self.is_ephemeral = true,
            ("--include-partial-messages", None) => self.wants_partial_messages = true,
            ("--replay-user-messages", None) => self.wants_prompts = true,
            ("--system-prompt", Some(text)) => prompt.replacement = unless_empty(text.to_owned()),
            ("--system-prompt-file", Some(path)) => prompt.replacement = unless_empty(read_file(name, path)?),
            ("--append-system-prompt", Some(text)) => prompt.addition = unless_empty(text.to_owned()),
            ("--mcp-config", Some(config)) => {
                let text =
                    if config.trim_start().starts_with('{') { config.to_owned() } else { read_file(name, config)? };
                let config: Value = json::parse_outside(text.as_bytes())
                    .map_err(|cause| Error::new(Code::BadFile, format!("can't read {name}: {cause}")))?;
                self.take_servers(&config["mcpServers"])?;
            }
            // The agent's machine knows which of the others its agent takes.
            (_, Some(value)) => self.settings.flags.push(format!("{name}={value}")),
            (_, None) => self.settings.flags.push(name.to_owned()),
        }
        Ok(())
    }

    pub fn take_initialize(&mut self, request: &Value) -> Result<()> {
        let texts = |list: &Value| Vec::<String>::deserialize(list).ok();
        for (name, value) in request.as_object().into_iter().flatten() {
            let is_unset = value.is_null()
                || *value == false
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(serde_json::Map::is_empty);
            let prompt = &mut self.settings.system_prompt;
            match (name.as_str(), value.as_str(), texts(value)) {
                _ if is_unset || ONLY_INFORM.contains(&name.as_str()) => {}
                ("systemPrompt", _, Some(parts)) => prompt.replacement = unless_empty(parts.join("\n\n")),
                ("appendSystemPrompt", Some(text), _) => prompt.addition = unless_empty(text.to_owned()),
                ("sdkMcpServers", _, Some(names)) => self.own_servers.extend(names),
                ("mcpServers", ..) => self.take_servers(value)?,
                ("forwardSubagentText", ..) => self.wants_subagent_text = true,
                ("disallowedTools", _, Some(rules)) => self.take_flag("--disallowedTools", Some(&rules.join(",")))?,
                ("additionalDirectories", _, Some(dirs)) => {
                    dirs.iter().try_for_each(|dir| self.take_flag("--add-dir", Some(dir)))?;
                }
                _ => return Err(refusal(name)),
            }
        }
        Ok(())
    }

    fn take_servers(&mut self, servers: &Value) -> Result<()> {
        let bad = |what: String| Error::new(Code::BadRequest, what).hint("check the option mcp_servers");
        for (name, server) in servers.as_object().ok_or_else(|| bad("the MCP config has no mcpServers".to_owned()))? {
            if server["type"] == "sdk" {
                self.own_servers.push(name.clone());
                continue;
            }
            let known =
                McpServer::deserialize(server).map_err(|cause| bad(format!("the MCP server {name}: {cause}")))?;
            let fields = ["type", "command", "args", "env", "url", "headers", "timeout"];
            if let Some(field) = server
                .as_object()
                .into_iter()
                .flatten()
                .map(|(field, _)| field)
                .find(|it| !fields.contains(&it.as_str()))
            {
                return Err(refusal(&format!("{field} of the MCP server {name}")));
            }
            self.settings.mcp_servers.insert(name.clone(), known);
        }
        Ok(())
    }
}
