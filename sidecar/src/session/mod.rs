//! A keeper's logic, without I/O: commands, the agent's lines and the time go in; effects come out.

mod agent;
mod asks;
mod briefing;
mod calls;
mod choices;
mod commands;
mod config;
mod digest;
mod echo;
mod effect;
mod git_tasks;
mod guards;
mod launch;
mod ledger;
mod limit;
mod lineage;
mod moving;
mod notes;
mod origin;
mod restoring;
mod rewind;
mod scribe;
mod terminal;
#[cfg(test)]
mod tests;
mod turn;
mod worktree;

use std::collections::HashMap;
use std::path::PathBuf;

pub use briefing::Broker;
pub use config::{ACCOUNT_MARK, CallerEnv, Config, folder_name};
use drover_protocol::event::{Body, Hold, System, TurnResult};
use drover_protocol::mask::is_secret_name;
use drover_protocol::sidecar::Env;
use drover_protocol::summary::Summary;
use drover_protocol::{Code, Error, Millis, mcp};
pub use effect::{Client, Effect, Waiting};
pub use git_tasks::{ChangedFiles, GitOutcome, GitStep, GitTask, LaneFiles, Worktree};
pub(crate) use guards::BASH_ENV_FILE;
pub use ledger::Ledger;
pub use moving::Arrival;
pub(crate) use moving::require_rights;
pub use origin::{Origin, first_line};
pub(crate) use restoring::restore;
pub use terminal::{GIVEN_FOLDER, SCREEN_FILE};

use self::agent::Agent;
use self::limit::Detour;
use self::moving::Sealing;
use self::rewind::Rewinding;
use self::scribe::Scribe;

/// The version of the journal's format, in its first event.
pub const JOURNAL_VERSION: u32 = 1;

/// A session as its files hold it.
#[derive(Debug, Clone)]
pub struct Stored {
    pub config: Config,
    pub ledger: Ledger,
    /// May hold prompts that have since started, or that never reached the journal.
    pub waiting: Vec<Waiting>,
}

/// What a keeper brings to a session.
pub struct Surroundings {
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

pub struct Session {
    config: Config,
    surroundings: Surroundings,
    latest_caller_env: Option<Env>,
    scribe: Scribe,
    waiting: HashMap<String, Waiting>,
    agent: Option<Agent>,
    /// The running turn's prompt, until an agent is ready for it.
    undelivered: Option<Waiting>,
    /// `stop` commands, which are answered when the processes are gone.
    stopping: Vec<(Client, String)>,
    git: git_tasks::GitTasks,
    checkpointing: worktree::Checkpointing,
    closing: Option<turn::Closing>,
    /// Commands that wait for git.
    held: Vec<commands::Held>,
    rewinding: Option<Rewinding>,
    detour: Detour,
    sealing: Option<Sealing>,
    callers: calls::Callers,
    viewers: terminal::Viewers,
    effects: Vec<Effect>,
}

impl Session {
    /// Takes a session over. A turn that is still open has lost its keeper, and is closed.
    pub fn open(stored: Stored, surroundings: Surroundings, now: Millis) -> Self {
        let has_git = surroundings.worktree.is_some();
        Self::take_over(stored, surroundings, now, has_git)
    }

    /// The same, for a caller that carries out each [`Effect::Git`].
    pub fn open_with_git(stored: Stored, surroundings: Surroundings, now: Millis) -> Self {
        Self::take_over(stored, surroundings, now, true)
    }

    fn take_over(stored: Stored, surroundings: Surroundings, now: Millis, has_git: bool) -> Self {
        let Stored { config, ledger, waiting } = stored;
        let open_turn = ledger.summary.in_turn.then_some(ledger.summary.turn);
        let is_queued = |prompt: &Waiting| ledger.summary.queue.contains(&prompt.id);
        let waiting = waiting.into_iter().filter(is_queued).map(|prompt| (prompt.id.clone(), prompt)).collect();
        let mut session = Self {
            scribe: Scribe::new(config.session_id.clone(), ledger, now),
            config,
            surroundings,
            latest_caller_env: None,
            waiting,
            agent: None,
            undelivered: None,
            stopping: Vec::new(),
            git: git_tasks::GitTasks::new(has_git),
            checkpointing: worktree::Checkpointing::of_open_turn(open_turn),
            closing: None,
            held: Vec::new(),
            rewinding: None,
            detour: Detour::default(),
            sealing: None,
            callers: calls::Callers::new(),
            viewers: terminal::Viewers::default(),
            effects: Vec::new(),
        };
        session.learn_secrets();
        session.withdraw_all_calls();
        if session.summary().in_turn {
            let error =
                Error::new(Code::KeeperDied, "the turn was cut short: its keeper was killed, or the machine went down");
            session.end_turn(TurnResult::failed(error.hint(session.hint_to_go_on())));
        }
        // The dialog was on the screen of a process that is gone.
        if session.config.manifest.is_terminal() {
            session.cancel_asks();
        }
        session.advance();
        session
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn summary(&self) -> &Summary {
        &self.scribe.ledger.summary
    }

    /// The session as of the effects taken so far.
    pub fn stored(&self) -> Stored {
        let waiting = self.summary().queue.iter().filter_map(|id| self.waiting.get(id)).cloned().collect();
        Stored { config: self.config.clone(), ledger: self.scribe.ledger.clone(), waiting }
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
        self.effects.append(&mut self.scribe.take_effects());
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
        if self.summary().state() != self.scribe.ledger.announced {
            self.set_hold(self.summary().hold, None);
        }
    }

    fn set_hold(&mut self, hold: Option<Hold>, command_id: Option<String>) {
        self.scribe.ledger.summary.hold = hold;
        let state = self.summary().state();
        self.scribe.write(Body::System(System::State { state, hold, command_id }));
    }

    fn agent_env(&self) -> Env {
        self.env_under(self.summary().account.as_deref())
    }

    pub fn env_under(&self, account: Option<&str>) -> Env {
        self.config.env_under(account, &self.surroundings.inherited_env, self.latest_caller_env.as_ref())
    }

    fn learn_secrets(&mut self) {
        let env = self.env_under(None);
        self.scribe.masker.learn_env(&env);
        for server in mcp::expand(&self.config.mcp_servers, &env).unwrap_or_default().values() {
            self.scribe.masker.learn_env(&server.env);
            let is_secret =
                |name: &str| is_secret_name(&name.replace('-', "_")) || name.eq_ignore_ascii_case("authorization");
            let secrets = server.headers.iter().filter(|(name, _)| is_secret(name));
            secrets.filter_map(|(_, value)| value.rsplit(' ').next()).for_each(|token| self.scribe.masker.learn(token));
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
        ulid::Ulid::from_parts(self.scribe.now, (self.surroundings.random)()).to_string()
    }

    fn new_uuid(&mut self) -> String {
        uuid((self.surroundings.random)() << 64 ^ (self.surroundings.random)())
    }
}

pub fn uuid(random_bits: u128) -> String {
    let hex = format!("{random_bits:032x}");
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
