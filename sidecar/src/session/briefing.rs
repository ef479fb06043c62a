//! Gives an agent drover's own tools, and a few words on where it is.

use drover_protocol::Env;
use drover_protocol::broker::{PASS_VARIABLE, SERVER, SOCKET_VARIABLE};
use drover_protocol::domain::access::SHIMS_VARIABLE;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::mcp::McpServer;
use drover_protocol::session::event::BRIEFING_TOPIC;
use drover_providers::Settings;
use drover_system::hash::of_bytes as sha256;
use drover_system::process::FIXTURE_MARKER;

use super::Session;

/// A question may wait for the user overnight.
const TOOL_TIMEOUT_MS: u64 = 7 * 24 * 60 * 60 * 1000;

/// How the session's processes reach their keeper.
pub struct Broker {
    /// This binary.
    pub program: String,
    pub socket: String,
    pub shims: String,
}

impl Session {
    fn has_tools(&self) -> bool {
        let manifest = &self.config.manifest;
        self.environment.broker.is_some() && (manifest.capabilities.has(Flag::TakesMcpServers) || manifest.is_bundled())
    }

    /// Makes a token for the process that is about to start, and returns its hash.
    pub(super) fn equip(&mut self, settings: &mut Settings) -> Option<String> {
        let Broker { program, socket, shims } =
            self.environment.broker.as_ref().filter(|_| settings.errand.is_none())?;
        let program = program.clone();
        let socket = socket.clone();
        let is_guarded = |name: &String| self.summary().guarded.iter().any(|tool| tool.variables.contains(name));
        settings.env.retain(|name, _| !is_guarded(name));
        settings.env.insert(SHIMS_VARIABLE.to_owned(), shims.clone());
        let pass = format!("{:020x}{:020x}", (self.environment.random)(), (self.environment.random)());
        self.encoder.masker.learn(&pass);
        let mut env = Env::from([(SOCKET_VARIABLE.to_owned(), socket), (PASS_VARIABLE.to_owned(), pass.clone())]);
        settings.env.extend(env.clone());
        if self.has_tools() {
            env.insert(FIXTURE_MARKER.to_owned(), "1".to_owned());
            let mut server = McpServer::program(program, ["sidecar", "mcp"].map(str::to_owned).into());
            server.env = env;
            server.timeout = Some(TOOL_TIMEOUT_MS);
            for name in self.config.client.own_servers.keys() {
                let mut relay = server.clone();
                relay.args.push(name.clone());
                settings.mcp_servers.insert(name.clone(), relay);
            }
            settings.mcp_servers.insert(SERVER.to_owned(), server);
        }
        Some(sha256(pass.as_bytes()))
    }

    /// The briefing as an argument, for an agent that takes one.
    pub(super) fn briefing_arg(&self) -> Option<String> {
        Some(self.briefing_template()?.replace("{text}", &self.briefing()?))
    }

    /// None if the user gives the same flag, since an agent heeds only the last one.
    fn briefing_template(&self) -> Option<&String> {
        let launch = &self.config.manifest.launch;
        let is_same_flag = |one: &str, other: &str| one.split('=').next() == other.split('=').next();
        launch.briefing_arg.as_ref().filter(|template| !launch.args.iter().any(|arg| is_same_flag(arg, template)))
    }

    /// The briefing as a note before the prompt, for an agent that takes no such argument.
    pub(super) fn brief_by_note(&mut self) {
        if self.config.manifest.is_terminal() {
            // It would fill the user's screen.
            return;
        }
        if let Some(text) = self.briefing().filter(|_| self.briefing_template().is_none()) {
            self.note(BRIEFING_TOPIC.to_owned(), text);
        }
    }

    fn briefing(&self) -> Option<String> {
        let summary = self.summary();
        let mut words = Vec::new();
        if let Some(lane) = &summary.lane {
            words.push(format!(
                "Your folder is a git worktree of your own, on the branch {}, which will be merged into {}. Stay on that \
                 branch; other agents may be working on the same repository in theirs.",
                lane.branch, lane.base
            ));
        }
        if summary.parent.is_some() {
            words.push("Another agent gave you this task, and reads your last message as your answer.".to_owned());
        }
        if self.has_tools() {
            words.push(format!(
                "The MCP server {SERVER} reaches the user (ask_user, report_status), merges a worktree (land), and hands \
                 tasks to other agents, also on other machines (list_agents, delegate, send, wait, read, cancel). \
                 Delegate or land only when the user wants that."
            ));
        }
        if !summary.guarded.is_empty() {
            let tools: Vec<&str> = summary.guarded.iter().map(|it| it.tool.as_str()).collect();
            words.push(format!(
                "These tools get their credentials from drover as they run, and may wait for the user's consent: {}. Call \
                 them by name, never by path, and don't sign in or look for their tokens.",
                tools.join(", ")
            ));
        }
        let own = (!words.is_empty()).then(|| {
            format!(
                "You are the session {} of drover, which runs coding agents side by side. {}",
                summary.name,
                words.join(" ")
            )
        });
        let clients = self.config.manifest.wire.part_without_a_place(&self.config.client.system_prompt);
        own.into_iter().chain(clients).reduce(|own, clients| format!("{own}\n\n{clients}"))
    }
}
