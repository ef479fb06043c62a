//! From `initialize` to an open session, with a login where the agent wants one.

use drover_protocol::Env;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::mcp::{McpServer, Transport};
use serde_json::{Value, json};

use super::setup::Setting;
use super::{Acp, AcpRequest};
use crate::rpc::{METHOD_NOT_FOUND, RpcError, list, text};
use crate::{AgentQuery, Output, Settings, failure};

const VERSION: u64 = 1;
const AUTH_REQUIRED: i64 = -32000;

/// What the agent said of itself.
#[derive(Debug, Default)]
pub struct AgentFeatures {
    pub resume_method: Option<&'static str>,
    pub takes_images: bool,
    pub lists: bool,
    pub replays: bool,
    pub forks: bool,
    mcp_transports: Value,
    /// The method to sign in with. It is tried only once.
    auth_method: Option<String>,
}

/// The code for a missing login is also JSON-RPC's generic server error, so the message has to mention a login too.
pub fn wants_login(error: &RpcError) -> bool {
    let message = error.message.to_lowercase();
    error.code == AUTH_REQUIRED
        && ["auth", "key", "log", "sign", "credential"].iter().any(|word| message.contains(word))
}

/// The message, with the cause that agents tuck into `data`.
pub fn describe(error: &RpcError) -> String {
    let message = error.message.strip_prefix("Internal error: ").unwrap_or(&error.message);
    match (&error.data, error.data["details"].as_str().or(error.data.as_str())) {
        (_, Some(details)) if message == "Internal error" => details.to_owned(),
        (_, Some(details)) => format!("{message}\n{details}"),
        (Value::Null, None) => message.to_owned(),
        (data, None) => format!("{message}\n{data}"),
    }
}

/// A method that needs no browser: one that the manifest lists, else one that takes a key.
fn auth_method(methods: &[Value], settings: &Settings) -> Option<String> {
    let is_set = |variable: &str| settings.env.get(variable).is_some_and(|value| !value.is_empty());
    let mut ids = methods.iter().map(|method| text(&method["id"]));
    let listed = &settings.manifest.acp.auth_methods;
    if !listed.is_empty() {
        return ids.find(|id| listed.get(*id).is_some_and(|variable| is_set(variable))).map(str::to_owned);
    }
    let takes_key = |method: &&Value| {
        let words =
            format!("{} {}", text(&method["id"]), text(&method["name"])).to_lowercase().replace(['-', '_', ' '], "");
        method["type"] == "env_var" || (method["type"] != "terminal" && words.contains("apikey"))
    };
    let keyed = methods.iter().filter(takes_key).map(|method| text(&method["id"]));
    keyed.min_by_key(|id| !is_set(&id.to_uppercase().replace('-', "_"))).map(str::to_owned)
}

fn mcp_server(name: &str, server: &McpServer, offered: &Value) -> Option<Value> {
    let pairs = |map: &Env| map.iter().map(|(name, value)| json!({"name": name, "value": value})).collect::<Value>();
    let transport = json!(server.transport());
    if server.transport() == Transport::Stdio {
        return Some(json!({"name": name, "command": server.command, "args": server.args, "env": pairs(&server.env)}));
    }
    (offered[text(&transport)] == true)
        .then(|| json!({"type": transport, "name": name, "url": server.url, "headers": pairs(&server.headers)}))
}

impl Acp {
    pub(super) fn initialize(&mut self, out: &mut Vec<Output>) {
        let params = json!({
            "protocolVersion": VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "drover", "version": env!("CARGO_PKG_VERSION")},
        });
        self.rpc.call(AcpRequest::Initialize, "initialize", params, out);
    }

    pub(super) fn initialized(&mut self, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => return self.fail_to_start(&describe(&error), out),
        };
        if reply["protocolVersion"] != VERSION {
            let why = format!("it speaks version {} of ACP, and drover speaks {VERSION}", reply["protocolVersion"]);
            return self.fail_to_start(&why, out);
        }
        let can = &reply["agentCapabilities"];
        let resumes = can["sessionCapabilities"]["resume"].is_object().then_some("session/resume");
        self.features = AgentFeatures {
            resume_method: resumes.or((can["loadSession"] == true).then_some("session/load")),
            takes_images: can["promptCapabilities"]["image"] == true,
            lists: can["sessionCapabilities"]["list"].is_object(),
            replays: can["loadSession"] == true,
            forks: can["sessionCapabilities"]["fork"].is_object(),
            mcp_transports: can["mcpCapabilities"].clone(),
            auth_method: auth_method(list(&reply["authMethods"]), &self.settings),
        };
        if self.settings.manifest.acp.takes_http_servers {
            self.features.mcp_transports = json!({"http": true});
        }
        match self.settings.errand {
            Some(AgentQuery::Conversations) if self.features.lists => {
                return self.list_sessions(Vec::new(), &Value::Null, out);
            }
            Some(AgentQuery::History) if self.features.replays => self.features.resume_method = Some("session/load"),
            Some(AgentQuery::Conversations | AgentQuery::History) => {
                return self.report_unsupported(Flag::CanAdopt, "hand over a conversation", out);
            }
            _ => {}
        }
        self.open_session(out);
    }

    fn open_session(&mut self, out: &mut Vec<Output>) {
        let mut servers = Vec::new();
        for (name, server) in &self.settings.mcp_servers {
            let Some(server) = mcp_server(name, server, &self.features.mcp_transports) else {
                return out.push(Output::Failed(failure::unsupported_transport(&self.settings.manifest, name)));
            };
            servers.push(server);
        }
        let mut params = json!({"cwd": self.settings.dir, "mcpServers": servers});
        if let Some(source) = &self.settings.fork {
            if !self.features.forks {
                return self.report_unsupported(Flag::CanBranch, "branch", out);
            }
            params["sessionId"] = json!(source.native_id);
            return self.rpc.call(AcpRequest::OpenSession, "session/fork", params, out);
        }
        match (&self.settings.resume, self.features.resume_method) {
            (None, _) => self.rpc.call(AcpRequest::OpenSession, "session/new", params, out),
            (Some(_), None) => out.push(Output::ConversationLost),
            (Some(id), Some(method)) => {
                params["sessionId"] = json!(id);
                self.rpc.call(AcpRequest::OpenSession, method, params, out);
            }
        }
    }

    pub(super) fn session_opened(&mut self, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        match reply {
            Ok(reply) => {
                let Some(id) = self.settings.resume.as_deref().or(reply["sessionId"].as_str()) else {
                    return self.fail_to_start("its reply names no session", out);
                };
                self.session.id = id.to_owned();
                self.session.learn(&reply);
                match self.settings.errand {
                    Some(AgentQuery::Models) => self.report_models(out),
                    Some(AgentQuery::History) => self.report_history(out),
                    // Another process resumes the copy, and gives it its settings.
                    _ if self.settings.fork.is_some() => self.set_from(None, out),
                    _ => self.set_from(Some(Setting::Model), out),
                }
            }
            // Only on demand: `authenticate` may replace the login that the user chose.
            Err(error) if error.code == AUTH_REQUIRED => match self.features.auth_method.take() {
                Some(method) => {
                    self.rpc.call(AcpRequest::Authenticate, "authenticate", json!({"methodId": method}), out)
                }
                None => out.push(Output::Failed(failure::signed_out(&self.settings.manifest, &describe(&error)))),
            },
            // It has offered a method that it lacks.
            Err(error)
                if error.code == METHOD_NOT_FOUND
                    && self.features.replays
                    && self.features.resume_method == Some("session/resume")
                    && self.settings.resume.is_some() =>
            {
                self.features.resume_method = Some("session/load");
                self.open_session(out);
            }
            Err(error) if self.settings.resume.is_some() => self.resume_failed(&error, out),
            Err(error) => self.fail_to_start(&describe(&error), out),
        }
    }

    pub(super) fn authenticated(&mut self, reply: Result<Value, RpcError>, out: &mut Vec<Output>) {
        match reply {
            Ok(_) => self.open_session(out),
            Err(error) => out.push(Output::Failed(failure::signed_out(&self.settings.manifest, &describe(&error)))),
        }
    }

    pub(super) fn fail_to_start(&self, why: &str, out: &mut Vec<Output>) {
        out.push(Output::Failed(failure::start_failed(&self.settings.manifest, why)));
    }
}
