//! A keeper's logic, without I/O: commands, the agent's lines and the time go in; effects come out.

mod agent;
mod archive;
mod asks;
mod briefing;
mod calls;
mod choices;
mod client;
mod commands;
mod config;
mod digest;
mod effect;
mod encoder;
mod folder_env;
mod git_tasks;
mod guards;
mod journal_state;
mod launch;
mod limit;
mod lineage;
mod moving;
mod new_session;
mod notes;
mod queue;
mod restoring;
mod rewind;
mod terminal;
#[cfg(test)]
mod tests;
mod text_spans;
mod turn;
mod worktree;

use std::collections::HashMap;
use std::path::PathBuf;

pub use briefing::Broker;
pub use config::{ACCOUNT_MARK, CallerEnv, Config, folder_name};
use drover_protocol::domain::mcp;
use drover_protocol::domain::state::Hold;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::format::mask::{Masker, is_secret_name};
use drover_protocol::session::event::{Body, System};
use drover_protocol::session::summary::Summary;
use drover_protocol::{Code, Env, Error, Millis};
pub use effect::{ClientId, Effect, QueuedPrompt};
pub(crate) use folder_env::FolderEnv;
pub use git_tasks::{ChangedFiles, GitOutcome, GitStep, GitTask, LaneFiles, Worktree};
pub(crate) use guards::BASH_ENV_FILE;
pub use journal_state::JournalState;
pub use moving::Arrival;
pub(crate) use moving::Rescue;
pub(crate) use moving::require_rights;
pub use new_session::{NewSession, first_line};
pub(crate) use restoring::restore;
pub use terminal::{GIVEN_FOLDER, SCREEN_FILE};

use self::agent::Agent;
use self::encoder::JournalEncoder;
use self::limit::LimitRetries;
use self::moving::Sealing;
use self::rewind::Rewinding;

#[deprecated = "use `ClientId`"]
pub type Client = ClientId;
#[deprecated = "use `JournalState`"]
pub type Ledger = JournalState;
#[deprecated = "use `NewSession`"]
pub type Origin = NewSession;
#[deprecated = "use `KeeperEnvironment`"]
pub type Surroundings = KeeperEnvironment;
#[deprecated = "use `QueuedPrompt`"]
pub type Waiting = QueuedPrompt;

/// The version of the journal's format, in its first event.
pub const JOURNAL_VERSION: u32 = 1;

/// A session as its files hold it.
#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    pub config: Config,
    /// The fold of the journal. The field has the name that it was released and is stored under.
    pub ledger: JournalState,
    /// May hold prompts that have since started, or that never reached the journal.
    pub waiting: Vec<QueuedPrompt>,
}

/// What a session needs from the process that it runs in.
pub struct KeeperEnvironment {
    pub inherited_env: Env,
    pub attachments_dir: PathBuf,
    /// Gives the text of one of the agent's config files.
    pub read_config: fn(&str) -> Option<String>,
    /// Gives eighty random bits.
    pub random: Box<dyn FnMut() -> u128>,
    /// Without it, turns have no checkpoints, unless the session is [opened with git](Session::open_with_git).
    pub worktree: Option<Box<dyn Worktree>>,
    /// Without it, the agent gets none of drover's tools.
    pub broker: Option<Broker>,
}

/// How the last keeper ended, if it has left a turn open.
enum LastKeeper {
    Killed,
    Crashed,
}

pub struct Session {
    config: Config,
    environment: KeeperEnvironment,
    latest_caller_env: Option<Env>,
    /// Why variables of the folder are missing. The next agent that starts has these journalled.
    folder_warnings: Vec<String>,
    encoder: JournalEncoder,
    waiting: HashMap<String, QueuedPrompt>,
    agent: Option<Agent>,
    /// The running turn's prompt, until an agent is ready for it.
    undelivered: Option<QueuedPrompt>,
    /// `stop` commands, which are answered when the processes are gone.
    stopping: Vec<(ClientId, String)>,
    git: git_tasks::GitTasks,
    checkpointing: worktree::Checkpointing,
    closing: Option<turn::Closing>,
    /// Commands that wait for git.
    deferred: Vec<commands::DeferredCommand>,
    rewinding: Option<Rewinding>,
    limit_retries: LimitRetries,
    sealing: Option<Sealing>,
    callers: calls::Callers,
    viewers: terminal::Viewers,
    effects: Vec<Effect>,
}

impl Session {
    /// Takes a session over. A turn that is still open has lost its keeper, and is closed.
    pub fn open(stored: Stored, environment: KeeperEnvironment, now: Millis) -> Self {
        let has_git = environment.worktree.is_some();
        Self::take_over(stored, environment, now, has_git, LastKeeper::Killed)
    }

    /// Like [`Self::open`], for a caller that carries out each [`Effect::Git`].
    pub fn open_with_git(stored: Stored, environment: KeeperEnvironment, now: Millis) -> Self {
        Self::take_over(stored, environment, now, true, LastKeeper::Killed)
    }

    /// Like [`Self::open_with_git`], after a keeper has panicked.
    pub(crate) fn open_after_crash(stored: Stored, environment: KeeperEnvironment, now: Millis) -> Self {
        Self::take_over(stored, environment, now, true, LastKeeper::Crashed)
    }

    fn take_over(
        stored: Stored,
        environment: KeeperEnvironment,
        now: Millis,
        has_git: bool,
        last_keeper: LastKeeper,
    ) -> Self {
        let Stored { config, ledger: journal_state, waiting } = stored;
        let open_turn = journal_state.summary.in_turn.then_some(journal_state.summary.turn);
        let is_queued = |prompt: &QueuedPrompt| journal_state.summary.queue.contains(&prompt.id);
        let waiting = waiting.into_iter().filter(is_queued).map(|prompt| (prompt.id.clone(), prompt)).collect();
        let mut session = Self {
            encoder: JournalEncoder::new(config.session_id.clone(), journal_state, now),
            config,
            folder_warnings: FolderEnv::from_variables(&environment.inherited_env).warnings,
            environment,
            latest_caller_env: None,
            waiting,
            agent: None,
            undelivered: None,
            stopping: Vec::new(),
            git: git_tasks::GitTasks::new(has_git),
            checkpointing: worktree::Checkpointing::of_open_turn(open_turn),
            closing: None,
            deferred: Vec::new(),
            rewinding: None,
            limit_retries: LimitRetries::default(),
            sealing: None,
            callers: calls::Callers::new(),
            viewers: terminal::Viewers::default(),
            effects: Vec::new(),
        };
        session.learn_secrets();
        session.withdraw_all_calls();
        if session.summary().in_turn {
            let error = session.cut_short_by(last_keeper);
            session.end_turn(TurnResult::failed(error));
        }
        // The dialog was on the screen of a process that is gone.
        if session.config.manifest.is_terminal() {
            session.cancel_asks();
        }
        session.advance();
        session
    }

    fn cut_short_by(&self, last_keeper: LastKeeper) -> Error {
        let cut_short = |cause| Error::new(Code::KeeperDied, format!("the turn was cut short: {cause}"));
        match last_keeper {
            LastKeeper::Killed => {
                cut_short("its keeper was killed, or the machine went down").hint(self.hint_to_go_on())
            }
            LastKeeper::Crashed => cut_short("its keeper crashed, which is a bug in drover").hint(format!(
                "drover logs {} shows where; {}",
                self.config.name,
                self.hint_to_go_on()
            )),
        }
    }

    /// Knows every secret that the session has seen.
    pub(crate) fn masker(&self) -> &Masker {
        &self.encoder.masker
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn summary(&self) -> &Summary {
        &self.encoder.state.summary
    }

    /// The session as of the effects taken so far.
    pub fn stored(&self) -> Stored {
        let waiting = self.summary().queue.iter().filter_map(|id| self.waiting.get(id)).cloned().collect();
        Stored { config: self.config.clone(), ledger: self.encoder.state.clone(), waiting }
    }

    /// Whether there is nothing for a keeper to do until the next command.
    pub fn is_at_rest(&self) -> bool {
        self.agent.is_none() && !self.summary().in_turn && self.git.is_idle()
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.run_git_at_once();
        self.flush();
        std::mem::take(&mut self.effects)
    }

    fn flush(&mut self) {
        self.effects.append(&mut self.encoder.take_effects());
    }

    /// Queues an effect behind the events written so far.
    fn then(&mut self, effect: Effect) {
        self.flush();
        if effect != Effect::Sync || self.effects.last() != Some(&Effect::Sync) {
            self.effects.push(effect);
        }
    }

    /// Writes a `state` event if the state has changed.
    fn announce(&mut self) {
        if self.summary().state() != self.encoder.state.announced {
            self.set_hold(self.summary().hold, None);
        }
    }

    fn set_hold(&mut self, hold: Option<Hold>, command_id: Option<String>) {
        self.encoder.state.summary.hold = hold;
        let state = self.summary().state();
        self.encoder.write(Body::System(System::State { state, hold, command_id }));
    }

    fn agent_env(&self) -> Env {
        self.env_under(self.summary().account.as_deref())
    }

    pub fn env_under(&self, account: Option<&str>) -> Env {
        self.config.env_under(account, &self.environment.inherited_env, self.latest_caller_env.as_ref())
    }

    fn learn_secrets(&mut self) {
        let env = self.env_under(None);
        self.encoder.masker.learn_env(&env);
        for server in mcp::expand(&self.mcp_servers(), &env).unwrap_or_default().values() {
            self.encoder.masker.learn_env(&server.env);
            let is_secret =
                |name: &str| is_secret_name(&name.replace('-', "_")) || name.eq_ignore_ascii_case("authorization");
            let secrets = server.headers.iter().filter(|(name, _)| is_secret(name));
            secrets
                .filter_map(|(_, value)| value.rsplit(' ').next())
                .for_each(|token| self.encoder.masker.learn(token));
        }
    }

    fn require_rest(&self) -> drover_protocol::Result<()> {
        if !self.summary().in_turn && self.rewinding.is_none() {
            return Ok(());
        }
        let name = &self.config.name;
        Err(Error::new(Code::InUse, format!("{name} is at work"))
            .hint(format!("wait for it, or end its turn: drover interrupt {name}")))
    }

    fn hint_to_go_on(&self) -> String {
        format!("drover send {} PROMPT resumes the conversation", self.config.name)
    }

    fn new_id(&mut self) -> String {
        ulid::Ulid::from_parts(self.encoder.now, (self.environment.random)()).to_string()
    }

    fn new_uuid(&mut self) -> String {
        uuid((self.environment.random)() << 64 ^ (self.environment.random)())
    }
}

pub fn uuid(random_bits: u128) -> String {
    let hex = format!("{random_bits:032x}");
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
