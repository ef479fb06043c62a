//! Runs an agent for one answer, outside any session.

use std::process::{Command, Stdio};
use std::time::Duration;

use drover_capabilities::{Access, require};
use drover_protocol::agent::Flag;
use drover_protocol::conversation::Model;
use drover_protocol::event::{Body, SlashCommand, System};
use drover_protocol::lines::LineSplitter;
use drover_protocol::mask::Masker;
use drover_protocol::sidecar::{Env, Start, Subject};
use drover_protocol::{Code, Error, Result, json};
use drover_providers::{Errand, Found, Output, Settings, Translator};
use drover_system::clock;
use drover_system::process::{self, Family, Group, Signal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Context, start};
use crate::machine::detect;
use crate::session::{self, Config};

const PATIENCE: Duration = Duration::from_secs(60);

/// An agent that has slash commands names them unasked, soon after its handshake.
const COMMANDS_PATIENCE: Duration = Duration::from_secs(10);

pub struct Visit {
    pub config: Config,
    pub env: Env,
}

impl Visit {
    /// `action` completes "AGENT can't …", for an agent that lacks `flag`.
    pub fn new(subject: Subject, context: &Context, flag: Flag, action: &str) -> Result<Self> {
        let Subject { agent, manifest, launch, caller_env } = subject;
        let (session_id, name) = (clock::new_id(), String::new());
        let start = Start { session_id, name, agent, manifest, launch, prompt: None, caller_env };
        let config = start::config_for(&start, context)?;
        require(&config.manifest, flag, action)?;
        Ok(Self { env: config.agent_env(&context.env, start.caller_env.as_ref()), config })
    }

    pub async fn models(&self) -> Result<Vec<Model>> {
        match self.run(Errand::Models, None).await? {
            Output::Found(Found::Models(models)) => Ok(models),
            _ => Err(self.failure("listed no models")),
        }
    }

    pub async fn slash_commands(&self) -> Result<Vec<SlashCommand>> {
        match self.run(Errand::Commands, None).await? {
            Output::Event(Body::System(System::Commands { commands })) => Ok(commands),
            _ => Ok(Vec::new()),
        }
    }

    /// The output that ends the errand.
    pub async fn run(&self, errand: Errand, resume: Option<String>) -> Result<Output> {
        let Config { manifest, dir, session_id, .. } = &self.config;
        let wants_commands = errand == Errand::Commands;
        let plain = Settings::new(manifest.clone(), manifest.mode(Access::Ask.name())?.clone(), dir.clone());
        let fresh_uuid = session::uuid(clock::random() << 64 ^ clock::random());
        let mut translator =
            Translator::new(Settings { errand: Some(errand), resume, fresh_uuid, env: self.env.clone(), ..plain });
        translator.read_config(&detect::read_config);
        let (spawn, program) = (translator.spawn(), detect::locate(manifest, &self.env)?);
        let mut command = Command::new(&program.path);
        command.args(&manifest.launch.args).args(spawn.args).current_dir(dir);
        command.env_clear().envs(&self.env).envs(spawn.env).env("PATH", &program.search_path);
        process::detach(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()));
        process::end_with_parent(&mut command);
        let failed = |cause| Error::new(Code::AgentDied, format!("can't start {}: {cause}", program.path.display()));
        let mut child = tokio::process::Command::from(command).spawn().map_err(failed)?;
        let group = child.id().map(Group::led_by);
        let answer = timeout(PATIENCE, self.talk(&mut translator, &mut child, wants_commands)).await;
        Family::orphans_of(session_id).end(Duration::from_secs(2)).await;
        group.iter().for_each(|group| group.signal(Signal::KILL));
        let _ = child.wait().await;
        let mut masker = Masker::default();
        masker.learn_env(&self.env);
        let answer =
            answer.unwrap_or_else(|_| Err(self.failure(&format!("gave no answer in {} s", PATIENCE.as_secs()))));
        answer.map_err(|error| Error { message: masker.mask(&error.message).into_owned(), ..error })
    }

    async fn talk(&self, translator: &mut Translator, child: &mut Child, wants_commands: bool) -> Result<Output> {
        let ended = || self.failure("ended before it answered");
        let (mut stdin, mut stdout) = child.stdin.take().zip(child.stdout.take()).ok_or_else(ended)?;
        let (mut lines, mut outputs, mut ready) = (LineSplitter::default(), Vec::new(), None);
        let mut deadline = Instant::now() + PATIENCE;
        translator.start(&mut outputs);
        loop {
            for output in std::mem::take(&mut outputs) {
                match output {
                    Output::Write(line) => stdin.write_all(&json::line(&line)).await.map_err(|_| ended())?,
                    Output::Failed(error) => return Err(error),
                    Output::Found(_) | Output::ConversationLost => return Ok(output),
                    Output::Event(Body::System(System::Commands { .. })) if wants_commands => return Ok(output),
                    Output::Ready(_) => (ready, deadline) = (Some(output), Instant::now() + COMMANDS_PATIENCE),
                    _ => {}
                }
            }
            lines.input().reserve(64 << 10);
            match timeout_at(deadline, stdout.read_buf(lines.input())).await {
                Ok(Ok(1..)) => {}
                Ok(_) => return Err(ended()),
                Err(_) => return ready.ok_or_else(|| self.failure("gave no answer")),
            }
            while let Some(line) = lines.next_line() {
                translator.line(line?, &mut outputs);
            }
        }
    }

    pub fn failure(&self, what: &str) -> Error {
        let name = &self.config.manifest.name;
        Error::new(Code::AgentError, format!("{name} {what}"))
            .hint(format!("check that {name} starts by hand on that machine, and is signed in"))
    }
}
