//! What a conversation wants of the host. Each job is tried until the session's machine can be reached.

use std::time::Duration;

use drover_client::Client;
use drover_protocol::domain::ask::Decision;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::host::{Answer, AnswerCall, Interrupt, Models, Send, Set, Subject};
use drover_protocol::ids::CommandId;
use drover_protocol::session::prompt::PromptInput;
use drover_protocol::wire::command::Command;
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use drover_system::home::Home;
use serde_json::{Value, json};

use super::permissions::PermissionMode;

pub const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub enum Job {
    Send {
        prompt_id: String,
        words: PromptInput,
    },
    Interrupt,
    /// Without a model, the agent's default.
    SetModel {
        request_id: Value,
        model: Option<String>,
    },
    SetMode {
        request_id: Option<Value>,
        mode: PermissionMode,
    },
    Answer {
        ask_id: String,
        decision: Decision,
    },
    AnswerCall {
        call_id: String,
        response: Value,
    },
}

pub struct Host<'a> {
    pub home: &'a Home,
    pub subject: &'a Subject,
    pub session_id: &'a str,
}

impl Job {
    /// Such jobs run one at a time, in their order. An answer must not wait behind them.
    pub fn is_ordered(&self) -> bool {
        !matches!(self, Self::Answer { .. } | Self::AnswerCall { .. })
    }
}

impl Host<'_> {
    pub async fn run(&self, job: Job) -> (Job, Result<()>) {
        let outcome = self.carry_out(&job).await;
        (job, outcome)
    }

    async fn carry_out(&self, job: &Job) -> Result<()> {
        let session = self.session_id.to_owned();
        let id = clock::new_command_id();
        match job {
            Job::Send { prompt_id, words } => {
                let caller_env = self.subject.caller_env.clone();
                let send = Send { session, words: words.clone(), now: false, until_delivered: true, caller_env };
                self.insist(&CommandId::new(prompt_id), &send).await
            }
            Job::Interrupt => self.insist(&id, &Interrupt { session }).await,
            Job::SetModel { model, .. } => {
                let model = match model {
                    Some(model) => model.clone(),
                    None => self.default_model().await?,
                };
                self.insist(&id, &Set { session, choices: Choices { model: Some(model), ..Choices::default() } }).await
            }
            Job::SetMode { mode, .. } => {
                let choices = Choices { mode: Some(mode.session_mode().to_owned()), ..Choices::default() };
                self.insist(&id, &Set { session, choices }).await
            }
            Job::Answer { ask_id, decision } => {
                self.insist(&id, &Answer { ask: ask_id.clone(), decision: decision.clone(), terms: Default::default() })
                    .await
            }
            Job::AnswerCall { call_id, response } => {
                let answer = |response| AnswerCall { session: session.clone(), call_id: call_id.clone(), response };
                match self.insist(&id, &answer(response.clone())).await {
                    // The agent would otherwise wait for ever.
                    Err(Error { code: Code::TooLarge, .. }) => {
                        let refusal = json!({"error": {"code": -32603, "message": "the tool's result is too large"}});
                        self.insist(&clock::new_command_id(), &answer(refusal)).await
                    }
                    outcome => outcome,
                }
            }
        }
    }

    async fn default_model(&self) -> Result<String> {
        let models = Client::new(self.home.clone()).call(&Models(self.subject.clone())).await?;
        models.into_iter().find(|model| model.is_default).map(|model| model.id).ok_or_else(|| {
            Error::new(Code::Unsupported, format!("{} names no default model", self.subject.agent))
                .hint("give set_model a name")
        })
    }

    async fn insist(&self, id: &CommandId, command: &impl Command) -> Result<()> {
        loop {
            match Client::new(self.home.clone()).call_as(id, command).await {
                Err(error)
                    if error.code.exit_code() == Code::Unreachable.exit_code() || error.code == Code::HostDown =>
                {
                    tokio::time::sleep(RETRY_DELAY).await;
                }
                outcome => return outcome.map(drop),
            }
        }
    }
}
