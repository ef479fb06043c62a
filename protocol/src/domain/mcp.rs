//! The user's own MCP servers, in the `.mcp.json` form that most agents read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::format::json;
use crate::{Code, Env, Error, Result};

/// By name.
pub type McpServers = BTreeMap<String, McpServer>;

/// The name of the MCP server that drover itself gives each agent.
pub(crate) const OWN_SERVER: &str = "drover";

const EXAMPLE: &str = r#"write it like {"mcpServers": {"name": {"command": "program", "args": []}}}, or with a "url""#;

/// A program to start on the agent's machine, or a URL.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpServer {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    transport: Option<Transport>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub command: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "Env::is_empty")]
    pub env: Env,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// How many milliseconds a tool may take, where the agent can be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    Stdio,
    #[serde(alias = "streamable-http")]
    Http,
    Sse,
}

impl McpServer {
    pub fn program(command: String, args: Vec<String>) -> Self {
        Self { command, args, transport: Some(Transport::Stdio), ..Self::default() }
    }

    pub fn transport(&self) -> Transport {
        self.transport.unwrap_or(if self.url.is_empty() { Transport::Stdio } else { Transport::Http })
    }
}

pub fn parse(file: &str, bytes: &[u8]) -> Result<McpServers> {
    #[derive(Deserialize)]
    struct File {
        #[serde(rename = "mcpServers", alias = "servers")]
        servers: McpServers,
    }
    let servers = json::parse_outside::<File>(bytes).and_then(|file| check(&file.servers).map(|()| file.servers));
    servers.map_err(|cause| Error::new(Code::BadFile, format!("{file}: {cause}")).hint(EXAMPLE))
}

pub fn check(servers: &McpServers) -> Result<()> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    for (name, server) in servers {
        let problem = match server.transport() {
            _ if name.is_empty() || !name.chars().all(is_plain) => "needs a name of letters, digits, _ and -",
            _ if !server.command.is_empty() && !server.url.is_empty() => "has both a command and a url",
            Transport::Stdio if server.command.is_empty() => "has no command",
            Transport::Http | Transport::Sse if server.url.is_empty() => "has no url",
            _ => continue,
        };
        return Err(Error::new(Code::BadRequest, format!("the MCP server {name:?} {problem}")).hint(EXAMPLE));
    }
    Ok(())
}

/// Fills in `${NAME}` and `${NAME:-default}` from the agent's environment, so that no secret need be stored.
pub fn expand(servers: &McpServers, env: &Env) -> Result<McpServers> {
    let mut servers = servers.clone();
    for (name, server) in &mut servers {
        server.transport = Some(server.transport());
        let McpServer { command, args, env: own, url, headers, .. } = server;
        for text in [command, url].into_iter().chain(args).chain(own.values_mut()).chain(headers.values_mut()) {
            *text = fill(text, env).map_err(|variable| {
                Error::new(Code::BadFile, format!("the MCP server {name} needs {variable}, which is not set"))
                    .hint(format!("set it on the agent's machine, or start a session with --env {variable}=VALUE"))
            })?;
        }
    }
    Ok(servers)
}

/// An error names the variable that is missing.
fn fill(mut text: &str, env: &Env) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inner, after)) = rest.split_once('}')
    {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, default)| (name, Some(default)));
        filled.extend([before, env.get(name).map(String::as_str).or(default).ok_or(name)?]);
        text = after;
    }
    Ok(filled + text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let file = "\u{feff}{\"mcpServers\":\r\n{\"a\": {\"command\": \"${A}/${B:-b}/${\"}}}\r\n";
        let servers = parse("f", file.as_bytes()).unwrap();
        assert_eq!(expand(&servers, &[("A".into(), "${A}".into())].into()).unwrap()["a"].command, "${A}/b/${");
        assert_eq!(expand(&servers, &Env::new()).unwrap_err().message, "the MCP server a needs A, which is not set");
    }

    #[test]
    fn mistakes_name_their_cause() {
        let cases = [
            ("{}", "missing field `mcpServers`"),
            ("{\n,", "line 2"),
            (r#"{"mcpServers": {"a": {"comand": "x"}}}"#, "has no command"),
            (r#"{"mcpServers": {"a": {"type": "sse"}}}"#, "has no url"),
            (r#"{"mcpServers": {"a": {"command": "x", "url": "y"}}}"#, "has both"),
            (r#"{"mcpServers": {"a.b": {"command": "x"}}}"#, "needs a name"),
        ];
        for (file, part) in cases {
            let error = parse("f.json", file.as_bytes()).unwrap_err();
            assert!(error.message.starts_with("f.json: ") && error.message.contains(part), "{error}");
        }
    }
}
