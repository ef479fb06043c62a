//! Hands MCP servers to a terminal agent, each strategy in the way of one family of agents. Files and
//! arguments only name variables; the values, which may be secrets, are in the agent's environment.

use drover_capabilities::McpStrategy;
use drover_protocol::broker::SERVER;
use drover_protocol::domain::mcp::{McpServer, Transport};
use drover_protocol::format::mask::Masker;
use drover_protocol::{Env, Extra};
use serde_json::{Value, json};

use super::launch::Launch;
use crate::{Settings, jsonc};

/// Starts the name of every such variable, and so marks an entry as ours.
const PREFIX: &str = "DROVER_MCP_";
const SERVERS: &str = "mcpServers";

/// Entries for a file in the session's folder, for as long as the agent runs.
#[derive(Debug, Clone, PartialEq)]
pub struct Loan {
    /// Relative to that folder.
    pub file: &'static str,
    servers: Extra,
}

impl Loan {
    /// `text` is the file's, or empty.
    pub fn add_to(&self, text: &str) -> Result<String, String> {
        let mut text = jsonc::or_new(text, &Default::default());
        for (name, entry) in &self.servers {
            match jsonc::parse(&text)?.get(SERVERS).and_then(|servers| servers.get(name)) {
                Some(known) if known == entry => {}
                Some(_) => return Err(format!("it has a server called {name} already")),
                None => text = jsonc::append(&text, &[SERVERS], Some(name), &entry.to_string())?,
            }
        }
        Ok(text)
    }

    /// Empty if the file was made for the loan.
    pub fn take_from(text: &str) -> Result<String, String> {
        let is_ours = |path: &[String], entry: &Value| {
            path.len() == 2 && path[0] == SERVERS && entry.to_string().contains(PREFIX)
        };
        Ok(jsonc::without_new(jsonc::remove(text, &is_ours)?, &Default::default()))
    }
}

pub fn deliver(settings: &Settings, folder: &str, launch: &mut Launch) {
    use McpStrategy as S;
    let Some(strategy) = settings.manifest.terminal.mcp.filter(|_| !settings.mcp_servers.is_empty()) else { return };
    let mut servers = Extra::new();
    for (name, server) in &settings.mcp_servers {
        match entry(strategy, name, server, &mut launch.env) {
            Ok(entry) => {
                servers.insert(name.clone(), entry);
            }
            Err(why) => launch.failures.push(format!("the agent does not get the MCP server {name}: {why}")),
        }
    }
    let mut lend = |file| launch.loan = Some(Loan { file, servers: servers.clone() });
    match strategy {
        S::Gemini => lend(".gemini/settings.json"),
        S::Cursor => lend(".cursor/mcp.json"),
        S::Pi => lend(".pi/mcp.json"),
        S::Claude => {
            let file = format!("{folder}/mcp.json");
            launch.args.extend([format!("--mcp-config={file}"), format!("--allowedTools=mcp__{SERVER}")]);
            launch.files.push((file, json!({SERVERS: servers}).to_string()));
        }
        S::Codex => {
            let setting =
                |(name, entry): (&String, &Value)| ["-c".to_owned(), format!("mcp_servers.{name}={}", as_toml(entry))];
            launch.args.extend(servers.iter().flat_map(setting));
        }
        S::OpenCode => {
            const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
            let known = launch.env.get(VARIABLE).or(settings.env.get(VARIABLE)).filter(|text| !text.trim().is_empty());
            match with_opencode_servers(known.map_or("{}", String::as_str), &servers) {
                Ok(config) => {
                    launch.env.insert(VARIABLE.to_owned(), config);
                }
                Err(why) => launch.failures.push(format!("the agent gets no MCP servers: {VARIABLE}: {why}")),
            }
        }
    }
}

fn with_opencode_servers(config: &str, servers: &Extra) -> Result<String, String> {
    let own_tools = jsonc::append(config, &["permission"], Some(&format!("{SERVER}_*")), "\"allow\"");
    let add = |config: String, (name, entry): (&String, &Value)| {
        jsonc::append(&config, &["mcp"], Some(name), &entry.to_string())
    };
    servers.iter().try_fold(own_tools.unwrap_or_else(|_| config.to_owned()), add)
}

fn entry(strategy: McpStrategy, name: &str, server: &McpServer, env: &mut Env) -> Result<Value, &'static str> {
    use McpStrategy as S;
    let variable = format!("{PREFIX}{}", name.replace('_', "_u").replace('-', "_d"));
    let reference = |variable: &str| match strategy {
        S::Claude | S::Gemini | S::Pi => format!("${{{variable}}}"),
        S::Cursor => format!("${{env:{variable}}}"),
        S::OpenCode => format!("{{env:{variable}}}"),
        S::Codex => variable.to_owned(),
    };
    let mut entry = if server.transport() == Transport::Stdio {
        env.insert(variable.clone(), script(server).ok_or("its command or its environment can't be given to a shell")?);
        // Some agents fill in every `$NAME` of their config, which would put the values in arguments.
        let args = ["-c".to_owned(), format!("eval \"$(printenv {variable})\"")];
        let passed = json!({&variable: reference(&variable)});
        match strategy {
            S::Codex => json!({"command": "sh", "args": args, "env_vars": [variable]}),
            S::OpenCode => json!({"type": "local", "command": ["sh", args[0], args[1]]}),
            _ => json!({"command": "sh", "args": args, "env": passed}),
        }
    } else {
        let mut headers = Extra::new();
        for (number, (header, value)) in server.headers.iter().enumerate() {
            env.insert(format!("{variable}_{number}"), value.clone());
            headers.insert(header.clone(), reference(&format!("{variable}_{number}")).into());
        }
        env.insert(variable.clone(), server.url.clone());
        let may_hold_a_secret = server.url.contains(['?', '@']) || Masker::default().mask(&server.url) != server.url;
        match (strategy, server.transport()) {
            (S::Codex, Transport::Sse) => return Err("it takes no SSE server"),
            (S::Codex | S::Pi, _) if may_hold_a_secret => {
                return Err("its url may hold a secret; put that in a header");
            }
            (S::Codex, _) => json!({"url": server.url, "env_http_headers": headers}),
            (S::Pi, _) => json!({"url": server.url, "headers": headers, "description": variable}),
            (S::OpenCode, _) => json!({"type": "remote", "url": reference(&variable), "headers": headers}),
            (_, transport) => json!({"type": transport, "url": reference(&variable), "headers": headers}),
        }
    };
    match (strategy, server.timeout) {
        (S::Codex, Some(millis)) => entry["tool_timeout_sec"] = millis.div_ceil(1000).into(),
        (S::Claude | S::Gemini | S::OpenCode, Some(millis)) => entry["timeout"] = millis.into(),
        _ => {}
    }
    // The agent need not ask about drover's own tools, since the host asks the user where that is needed.
    match strategy {
        S::Gemini if name == SERVER => entry["trust"] = true.into(),
        // Otherwise the model sees the tools only from a script.
        S::Pi if name == SERVER => entry["exposure"] = "direct".into(),
        S::Codex if name == SERVER => entry["default_tools_approval_mode"] = "approve".into(),
        _ => {}
    }
    Ok(entry)
}

fn script(server: &McpServer) -> Option<String> {
    let export = |(name, value)| Some(format!("export {}; ", shlex::try_quote(&format!("{name}={value}")).ok()?));
    let words = [&server.command].into_iter().chain(&server.args).map(String::as_str);
    Some(format!("{}exec {}", server.env.iter().map(export).collect::<Option<String>>()?, shlex::try_join(words).ok()?))
}

/// JSON's strings, numbers and arrays are TOML's too.
pub fn as_toml(value: &Value) -> String {
    let Value::Object(fields) = value else { return value.to_string() };
    let fields: Vec<String> = fields.iter().map(|(key, value)| format!("{}={}", json!(key), as_toml(value))).collect();
    format!("{{{}}}", fields.join(","))
}
