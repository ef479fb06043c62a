//! What the editor asks for.

use std::path::Path;
use std::rc::Rc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    self as acp, AgentCapabilities, CancelNotification, ClientRequest, Implementation, InitializeResponse,
    ListSessionsResponse, LoadSessionResponse, McpCapabilities, NewSessionRequest, NewSessionResponse,
    PromptCapabilities, PromptResponse, SessionCapabilities, SessionId, SessionInfo, SessionListCapabilities,
    SessionMode, SessionModeState, SetSessionModeResponse,
};
use agent_client_protocol::{ErrorCode, JsonRpcMessage, UntypedMessage};
use drover_protocol::domain::agent::{AgentInfo, Flag};
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::mcp::{McpServer, McpServers};
use drover_protocol::format::json::to_value;
use drover_protocol::host::{Agents, Find, LOCAL, List, Run, SessionView, Set, Subject};
use drover_protocol::{Code, Error, Result};
use serde_json::{Value, json};

use super::conversation::Conversation;
use super::{Editor, prompt};

impl Editor {
    pub(super) async fn carry_out(self: &Rc<Self>, message: &UntypedMessage) -> Result<Value> {
        if CancelNotification::matches_method(message.method()) {
            let cancel: CancelNotification = parse(message)?;
            self.conversation(&cancel.session_id)?.cancel(self).await?;
            return Ok(json!({}));
        }
        match parse(message)? {
            ClientRequest::InitializeRequest(_) => Ok(to_value(&introduction())),
            ClientRequest::NewSessionRequest(request) => Ok(to_value(&self.start(request).await?)),
            ClientRequest::LoadSessionRequest(request) => {
                let modes = self.open(&request.session_id).await?;
                Ok(to_value(&LoadSessionResponse::new().modes(modes)))
            }
            ClientRequest::ListSessionsRequest(request) => {
                Ok(to_value(&self.list(&request.cwd.unwrap_or_default()).await?))
            }
            ClientRequest::PromptRequest(request) => {
                let conversation = self.conversation(&request.session_id)?;
                let stop_reason = conversation.prompt(self, prompt::from_blocks(request.prompt)).await?;
                Ok(to_value(&PromptResponse::new(stop_reason)))
            }
            ClientRequest::SetSessionModeRequest(request) => {
                let session = self.conversation(&request.session_id)?.session_id.clone();
                let choices = Choices { mode: Some(request.mode_id.to_string()), ..Choices::default() };
                self.client().call(&Set { session, choices }).await?;
                Ok(to_value(&SetSessionModeResponse::new()))
            }
            _ => Err(not_served(message)),
        }
    }

    fn machine(&self) -> &str {
        self.subject.machine.as_deref().unwrap_or(LOCAL)
    }

    /// `--dir`, or else the editor's folder. That folder doesn't exist on a box.
    fn dir(&self, cwd: &Path) -> Option<String> {
        if let Some(dir) = &self.subject.launch.dir {
            return Some(dir.clone());
        }
        let is_usable = self.machine() == LOCAL && !cwd.as_os_str().is_empty();
        is_usable.then(|| cwd.to_string_lossy().into_owned())
    }

    /// `None` if the machine can't say, as when its link is down.
    async fn agent_info(&self, agent: &str, machine: &str) -> Option<AgentInfo> {
        let agents = Agents {
            machine: Some(machine.to_owned()),
            only: Some(agent.to_owned()),
            caller_env: self.subject.caller_env.clone(),
        };
        Some(self.client().call(&agents).await.ok()?.pop()?.info)
    }

    async fn list(&self, cwd: &Path) -> Result<ListSessionsResponse> {
        let mut sessions = self.client().call(&List {}).await?.sessions;
        sessions.retain(|session| session.agent == self.subject.agent && session.machine == self.machine());
        if self.machine() == LOCAL
            && let Some(dir) = self.dir(cwd)
        {
            sessions.retain(|session| session.dir == dir);
        }
        Ok(ListSessionsResponse::new(sessions.iter().rev().map(describe).collect()))
    }

    async fn start(self: &Rc<Self>, request: NewSessionRequest) -> Result<NewSessionResponse> {
        let Subject { agent, machine, mut launch, caller_env } = self.subject.clone();
        launch.dir = self.dir(&request.cwd);
        launch.mcp_servers = mcp_servers(request.mcp_servers, self.machine() == LOCAL);
        if !launch.mcp_servers.is_empty()
            && let Some(info) = self.agent_info(&agent, self.machine()).await
            && !info.capabilities.has(Flag::TakesMcpServers)
        {
            launch.mcp_servers.clear();
        }
        let run = Run { agent, machine, name: None, launch, prompt: None, lane: None, caller_env };
        let id = SessionId::new(self.client().call(&run).await?.session_id);
        let modes = self.open(&id).await?;
        Ok(NewSessionResponse::new(id).modes(modes))
    }

    /// Sends the editor the session's history, and then returns its modes.
    async fn open(self: &Rc<Self>, name: &SessionId) -> Result<Option<SessionModeState>> {
        let session = self.client().call(&Find { session: name.to_string() }).await?;
        let conversation = Conversation::open(self, name, &session).await?;
        if let Some(earlier) = self.conversations.borrow_mut().insert(name.clone(), conversation) {
            earlier.close();
        }
        let info = self.agent_info(&session.agent, &session.machine).await;
        Ok(info.map(|info| modes(&info, &session.mode)))
    }
}

fn parse<T: JsonRpcMessage>(message: &UntypedMessage) -> Result<T> {
    T::parse_message(message.method(), message.params()).map_err(|cause| {
        if cause.code == ErrorCode::METHOD_NOT_FOUND {
            return not_served(message);
        }
        let problem = cause.data.as_ref().and_then(|data| data["error"].as_str()).unwrap_or(&cause.message);
        Error::new(Code::BadRequest, format!("the params of {:.80} are wrong: {problem:.400}", message.method()))
    })
}

fn not_served(message: &UntypedMessage) -> Error {
    Error::new(Code::UnknownCommand, format!("drover doesn't serve {:.80}", message.method()))
}

fn introduction() -> InitializeResponse {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(SessionCapabilities::new().list(SessionListCapabilities::new()));
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_info(Implementation::new("drover", env!("CARGO_PKG_VERSION")))
        .agent_capabilities(capabilities)
}

/// A mode may have several names. The current one keeps the name that the session uses.
fn modes(info: &AgentInfo, current: &str) -> SessionModeState {
    let mut available = Vec::new();
    for mode in &info.mode_help {
        if let Some(name) = mode.names.iter().find(|name| *name == current).or(mode.names.first()) {
            available.push(SessionMode::new(name.clone(), name).description(mode.description.clone()));
        }
    }
    SessionModeState::new(current.to_owned(), available)
}

fn describe(session: &SessionView) -> SessionInfo {
    let updated_at = jiff::Timestamp::from_millisecond(session.updated_at.cast_signed()).unwrap_or_default();
    SessionInfo::new(session.id.clone(), &session.dir).title(session.name.clone()).updated_at(updated_at.to_string())
}

/// A server's program is on the editor's machine, so a box gets only the servers that have an address.
fn mcp_servers(offered: Vec<acp::McpServer>, is_local: bool) -> McpServers {
    let mut servers = McpServers::new();
    for server in offered {
        let (name, server) = match server {
            acp::McpServer::Stdio(stdio) if is_local => {
                let mut server = McpServer::program(stdio.command.to_string_lossy().into_owned(), stdio.args);
                server.env = stdio.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
                (stdio.name, server)
            }
            acp::McpServer::Http(http) => (http.name, at_address(http.url, http.headers)),
            acp::McpServer::Sse(sse) => (sse.name, at_address(sse.url, sse.headers)),
            _ => continue,
        };
        servers.insert(name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_"), server);
    }
    servers
}

fn at_address(url: String, headers: Vec<acp::HttpHeader>) -> McpServer {
    let mut server = McpServer::default();
    server.url = url;
    server.headers = headers.into_iter().map(|header| (header.name, header.value)).collect();
    server
}
