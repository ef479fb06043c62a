//! `set`: the model, the effort, the mode and the account of the turns to come.

use drover_capabilities::{Access, require};
use drover_protocol::Result;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::session::event::{Body, System};
use drover_protocol::sidecar::Set;

use super::Session;
use super::agent::{Ending, Phase, START_MS};

impl Session {
    pub(super) fn mode(&self) -> &str {
        self.encoder.state.choices.mode.as_ref().unwrap_or(&self.config.mode)
    }

    pub(super) fn dumps_wire(&self) -> bool {
        self.encoder.state.choices.dump_wire.unwrap_or(self.config.dump_wire)
    }

    pub(super) fn set(&mut self, command_id: String, Set { choices, .. }: Set) -> Result<()> {
        let manifest = &self.config.manifest;
        if let Some(account) = &choices.account {
            require(manifest, Flag::CanSwitchAccounts, "switch accounts")?;
            self.config.check_account(account, self.environment.read_config)?;
        }
        self.config.check_on_limit(choices.on_limit.as_deref().unwrap_or_default(), self.environment.read_config)?;
        choices.check()?;
        if choices.model.is_some() && manifest.is_terminal() {
            manifest.check_model(choices.model.as_deref())?;
            if self.agent.is_some() {
                require(manifest, Flag::CanResume, "restart with another model")?;
            }
        }
        if choices.dump_wire == Some(true) {
            require(manifest, Flag::Structured, "show a wire")?;
        }
        if choices.effort.is_some() {
            require(manifest, Flag::TakesEffort, "take an effort")?;
        }
        if let Some(mode) = &choices.mode {
            manifest.mode(mode)?;
            if self.agent.is_some() {
                require(manifest, Flag::CanResume, "restart in another mode")?;
            }
        }
        if let Some(agent) = &mut self.agent {
            agent.unapplied = choices.clone().over(std::mem::take(&mut agent.unapplied));
        }
        if choices.account.is_some() {
            self.limit_retries.until = None;
        }
        self.encoder.write(Body::System(System::Changed { choices, command_id: Some(command_id) }));
        Ok(())
    }

    /// The conversations that the session may need, and that another account may hold.
    pub fn roaming_conversations(&self) -> Vec<String> {
        let journal_state = &self.encoder.state;
        if journal_state.choices.account.is_some() { journal_state.lineage.conversations() } else { Vec::new() }
    }

    /// A mode that the user has set meanwhile stays.
    pub(super) fn left_plan(&mut self) {
        if self.config.manifest.mode(self.mode()).is_ok_and(|mode| mode.access == Access::Plan) {
            self.go_on_asking();
        }
    }

    pub(super) fn go_on_asking(&mut self) {
        let choices = Choices { mode: Some(Access::Ask.name().to_owned()), ..Choices::default() };
        self.encoder.write(Body::System(System::Changed { choices, command_id: None }));
    }

    /// A new mode or account gets a new process, so that nothing which the old one allowed outlives it.
    pub(super) fn restart_for_mode(&mut self) {
        let is_at_work = self.summary().in_turn && self.undelivered.is_none();
        let needs_restart = |unapplied: &Choices| unapplied.mode.is_some() || unapplied.account.is_some();
        if !is_at_work
            && self.agent.as_ref().is_some_and(|agent| {
                (needs_restart(&agent.unapplied) || agent.has_stale_env) && !agent.is_restoring_files
            })
        {
            self.end_agent(Ending::Retry);
        }
    }

    /// Returns whether a ready agent first has to take a new model or effort.
    pub(super) fn apply_choices(&mut self) -> bool {
        let Some(agent) = &mut self.agent else { return false };
        let model = agent.unapplied.model.take();
        let effort = agent.unapplied.effort.take();
        if model.is_none() && effort.is_none() {
            return false;
        }
        agent.phase = Phase::Starting;
        agent.deadline = Some(self.encoder.now + START_MS);
        self.tell_agent(|agent, out| agent.translator.choose(model, effort, out));
        !self.agent.as_ref().is_some_and(|agent| matches!(agent.phase, Phase::Ready))
    }
}
