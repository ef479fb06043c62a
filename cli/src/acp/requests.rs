//! What the editor asks for.

use std::rc::Rc;

use drover_protocol::domain::agent::{AgentInfo, Flag};
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::mcp::McpServers;
use drover_protocol::host::{Agents, Find, LOCAL, List, Run, SessionView, Set, Subject};
use drover_protocol::session::prompt::{Attachment, PromptInput};
use drover_protocol::{Code, Error, Extra, Result};
use serde_json::{Value, json};

use super::Editor;
use super::conversation::Conversation;
use super::updates::{list, text};

impl Editor {
    pub(super) async fn carry_out(self: &Rc<Self>, method: &str, params: &Value) -> Result<Value> {
        match method {
            "initialize" => Ok(json!({
                "protocolVersion": 1,
                "agentInfo": {"name": "drover", "version": env!("CARGO_PKG_VERSION")},
                "agentCapabilities": {
                    "loadSession": true,
                    "promptCapabilities": {"image": true, "embeddedContext": true},
                    "mcpCapabilities": {"http": true},
                    "sessionCapabilities": {"list": {}},
                },
                "authMethods": [],
            })),
            "session/new" => self.start(params).await,
            "session/load" => {
                let session = self.client().call(&Find { session: text(&params["sessionId"]).to_owned() }).await?;
                self.open(text(&params["sessionId"]), &session).await
            }
            "session/list" => {
                let mut sessions = self.client().call(&List {}).await?.sessions;
                sessions.retain(|session| session.agent == self.subject.agent && session.machine == self.machine());
                sessions
                    .retain(|session| self.dir(params).is_none_or(|dir| self.machine() != LOCAL || session.dir == dir));
                Ok(json!({"sessions": sessions.iter().rev().map(describe).collect::<Vec<_>>()}))
            }
            "session/prompt" => self.conversation(params)?.prompt(self, words(&params["prompt"])).await,
            "session/cancel" => self.conversation(params)?.cancel(self).await.map(|()| json!({})),
            "session/set_mode" => {
                let choices = Choices { mode: Some(text(&params["modeId"]).to_owned()), ..Choices::default() };
                self.client()
                    .call(&Set { session: self.conversation(params)?.session_id.clone(), choices })
                    .await
                    .map(|_| json!({}))
            }
            _ => Err(Error::new(Code::UnknownCommand, format!("drover doesn't serve {method:.80}"))),
        }
    }

    fn machine(&self) -> &str {
        self.subject.machine.as_deref().unwrap_or(LOCAL)
    }

    /// The editor's folder means nothing on a box.
    fn dir(&self, params: &Value) -> Option<String> {
        self.subject
            .launch
            .dir
            .clone()
            .or_else(|| params["cwd"].as_str().filter(|_| self.machine() == LOCAL).map(str::to_owned))
    }

    async fn about(&self, agent: &str, machine: &str) -> Option<AgentInfo> {
        let agents = Agents {
            machine: Some(machine.to_owned()),
            only: Some(agent.to_owned()),
            caller_env: self.subject.caller_env.clone(),
        };
        Some(self.client().call(&agents).await.ok()?.pop()?.info)
    }

    async fn start(self: &Rc<Self>, params: &Value) -> Result<Value> {
        let Subject { agent, machine, mut launch, caller_env } = self.subject.clone();
        launch.dir = self.dir(params);
        launch.mcp_servers = mcp_servers(&params["mcpServers"], self.machine() == LOCAL);
        if !launch.mcp_servers.is_empty()
            && self
                .about(&agent, self.machine())
                .await
                .is_some_and(|info| !info.capabilities.has(Flag::TakesMcpServers))
        {
            launch.mcp_servers.clear();
        }
        let run = Run { agent, machine, name: None, launch, prompt: None, lane: None, caller_env };
        let id = self.client().call(&run).await?.session_id;
        let mut opened = self.open(&id, &self.client().call(&Find { session: id.clone() }).await?).await?;
        opened["sessionId"] = id.into();
        Ok(opened)
    }

    /// Returns when the editor has been sent all that has happened so far.
    async fn open(self: &Rc<Self>, name: &str, session: &SessionView) -> Result<Value> {
        let conversation = Conversation::open(self, name, session).await?;
        if let Some(earlier) = self.conversations.borrow_mut().insert(name.to_owned(), conversation) {
            earlier.close();
        }
        let Some(info) = self.about(&session.agent, &session.machine).await else { return Ok(json!({})) };
        let names = info.mode_help.iter().filter_map(|mode| {
            Some((mode.names.iter().find(|name| **name == session.mode).or(mode.names.first())?, &mode.description))
        });
        let modes: Vec<Value> =
            names.map(|(name, description)| json!({"id": name, "name": name, "description": description})).collect();
        Ok(json!({"modes": {"currentModeId": session.mode, "availableModes": modes}}))
    }
}

fn describe(session: &SessionView) -> Value {
    let updated_at = jiff::Timestamp::from_millisecond(session.updated_at.cast_signed()).unwrap_or_default();
    json!({"sessionId": session.id, "cwd": session.dir, "title": session.name, "updatedAt": updated_at.to_string()})
}

/// A program is the editor's machine's, so a box gets only the servers that have an address.
fn mcp_servers(offered: &Value, is_local: bool) -> McpServers {
    let pairs = |pairs: &Value| {
        list(pairs).iter().map(|pair| (text(&pair["name"]).to_owned(), pair["value"].clone())).collect::<Extra>()
    };
    let server = |server: &Value| {
        let fields = match server["command"].as_str() {
            Some(command) => is_local
                .then(|| json!({"command": command, "args": list(&server["args"]), "env": pairs(&server["env"])}))?,
            None => json!({"url": server["url"], "headers": pairs(&server["headers"])}),
        };
        let name = text(&server["name"])
            .chars()
            .map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' });
        Some((name.collect(), serde_json::from_value(fields).ok()?))
    };
    list(offered).iter().filter_map(server).collect()
}

fn words(blocks: &Value) -> PromptInput {
    let (mut texts, mut attachments) = (Vec::new(), Vec::new());
    let file =
        |name: &str, data: &Value| Attachment { name: name.to_owned(), image_type: None, data: text(data).to_owned() };
    for block in list(blocks) {
        let resource = &block["resource"];
        match text(&block["type"]) {
            "text" => texts.push(text(&block["text"]).to_owned()),
            "image" => attachments.push(Attachment {
                image_type: Some(text(&block["mimeType"]).to_owned()),
                ..file("image", &block["data"])
            }),
            "resource" if resource["blob"].is_string() => {
                attachments.push(file(text(&resource["uri"]).rsplit('/').next().unwrap_or("file"), &resource["blob"]))
            }
            "resource" => texts.push(format!("<file uri={}>\n{}\n</file>", resource["uri"], text(&resource["text"]))),
            _ => texts.extend(block["uri"].as_str().map(str::to_owned)),
        }
    }
    PromptInput { text: texts.join("\n"), attachments }
}
