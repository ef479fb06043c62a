//! Starts an agent outside any session, to ask it one thing.

use std::time::Duration;

use drover_capabilities::{Access, require};
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::conversation::{Bookmark, Model};
use drover_protocol::format::mask::Masker;
use drover_protocol::session::event::{Body, SlashCommand, System};
use drover_protocol::sidecar::{Start, Subject};
use drover_protocol::{Code, Env, Error, Result};
use drover_providers::{AgentQuery, Found, Output, Settings};
use drover_system::clock;
use tokio::time::timeout;

use super::ephemeral_agent::EphemeralAgent;
use super::{Context, start};
use crate::machine::accounts;
use crate::session::{self, Config};

pub const QUERY_TIMEOUT: Duration = Duration::from_secs(60);

/// An agent that has slash commands lists them by itself, soon after its handshake.
const SLASH_COMMANDS_TIMEOUT: Duration = Duration::from_secs(10);

pub struct QueryContext {
    pub config: Config,
    pub env: Env,
}

pub fn fresh_uuid() -> String {
    session::uuid(clock::random() << 64 ^ clock::random())
}

pub async fn models(subject: Subject, context: &Context) -> Result<Vec<Model>> {
    QueryContext::new(subject, context, Flag::ListsModels, "list its models")?.models().await
}

pub async fn slash_commands(subject: Subject, context: &Context) -> Result<Vec<SlashCommand>> {
    QueryContext::new(subject, context, Flag::HasSlashCommands, "list slash commands")?.slash_commands().await
}

impl QueryContext {
    /// `action` completes "AGENT can't …", for an agent that lacks `flag`.
    pub fn new(subject: Subject, context: &Context, flag: Flag, action: &str) -> Result<Self> {
        let start = Start::new(&clock::new_id(), String::new(), subject);
        let config = start::config_for(&start, context)?;
        require(&config.manifest, flag, action)?;
        require(&config.manifest, Flag::Structured, action)?;
        if config.sandbox.is_some() {
            return Err(Error::new(Code::Unsupported, "only a session runs in a sandbox").hint("use drover run"));
        }
        let own_env = config.env_under(None, &context.env(), start.caller_env.as_ref());
        accounts::prepare(&config, config.account.as_deref(), &own_env, &[])?;
        Ok(Self { env: config.agent_env(&context.env(), start.caller_env.as_ref()), config })
    }

    pub async fn models(&self) -> Result<Vec<Model>> {
        match self.run(AgentQuery::Models, None).await? {
            Output::Found(Found::Models(models)) => Ok(models),
            _ => Err(self.failure("listed no models")),
        }
    }

    pub async fn slash_commands(&self) -> Result<Vec<SlashCommand>> {
        let named = async |agent: &mut EphemeralAgent| loop {
            if let Output::Event(Body::System(System::Commands { commands })) = agent.next().await? {
                return Ok(commands);
            }
        };
        let converse = async |agent: &mut EphemeralAgent| loop {
            match agent.next().await? {
                Output::Event(Body::System(System::Commands { commands })) => return Ok(commands),
                Output::Ready(_) => {
                    return timeout(SLASH_COMMANDS_TIMEOUT, named(agent)).await.unwrap_or(Ok(Vec::new()));
                }
                _ => {}
            }
        };
        self.with_agent(
            Settings { errand: Some(AgentQuery::Commands), ..self.settings(Access::Ask)? },
            QUERY_TIMEOUT,
            converse,
        )
        .await
    }

    /// Returns the id of the copy.
    pub async fn copy_conversation(&self, native_id: String) -> Result<String> {
        let converse = async |agent: &mut EphemeralAgent| loop {
            if let Output::Ready(ready) = agent.next().await? {
                return Ok(ready.native_id);
            }
        };
        let fork = Some(Bookmark { native_id, end: String::new(), files_before: None });
        self.with_agent(Settings { fork, ..self.settings(Access::Ask)? }, QUERY_TIMEOUT, converse).await
    }

    /// Returns the output that answers the query.
    pub async fn run(&self, query: AgentQuery, resume: Option<String>) -> Result<Output> {
        let converse = async |agent: &mut EphemeralAgent| loop {
            if let output @ (Output::Found(_) | Output::ConversationLost) = agent.next().await? {
                return Ok(output);
            }
        };
        self.with_agent(
            Settings { errand: Some(query), resume, ..self.settings(Access::Ask)? },
            QUERY_TIMEOUT,
            converse,
        )
        .await
    }

    pub fn settings(&self, access: Access) -> Result<Settings> {
        let Config { manifest, dir, .. } = &self.config;
        let plain = Settings::new(manifest.clone(), manifest.mode(access.name())?.clone(), dir.clone());
        Ok(Settings { fresh_uuid: fresh_uuid(), env: self.env.clone(), ..plain })
    }

    /// Starts the agent, and ends it when `converse` returns or `limit` has passed.
    pub async fn with_agent<T>(
        &self,
        settings: Settings,
        limit: Duration,
        converse: impl AsyncFnOnce(&mut EphemeralAgent) -> Result<T>,
    ) -> Result<T> {
        let mut agent = EphemeralAgent::start(settings, &self.config)?;
        let answer = timeout(limit, converse(&mut agent)).await;
        agent.end().await;
        let late = |_| Err(self.failure(&format!("gave no answer in {} s", limit.as_secs())));
        answer.unwrap_or_else(late).map_err(|error| Error { message: self.mask(&error.message), ..error })
    }

    pub fn mask(&self, text: &str) -> String {
        let mut masker = Masker::default();
        masker.learn_env(&self.env);
        masker.mask(text).into_owned()
    }

    pub fn failure(&self, what: &str) -> Error {
        let name = &self.config.manifest.name;
        Error::new(Code::AgentError, format!("{name} {what}"))
            .hint(format!("check that {name} starts by hand on that machine, and is signed in"))
    }
}
