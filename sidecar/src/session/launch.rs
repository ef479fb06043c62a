//! Starts an agent's process.

use std::collections::HashMap;

use drover_protocol::Result;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::conversation::Choices;
use drover_protocol::domain::mcp;
use drover_protocol::domain::turn::TurnResult;
use drover_protocol::session::event::{BRIEFING_TOPIC, Body};
use drover_providers::{Settings, Translator};

use super::agent::{Agent, Phase, START_MS};
use super::{Effect, Session, config, guards};

impl Session {
    /// For a new conversation.
    pub(super) fn settings(&mut self) -> Result<Settings> {
        let fresh_uuid = self.new_uuid();
        let env = self.agent_env();
        let config = &self.config;
        let chosen = &self.encoder.state.choices;
        let mode = config.manifest.mode(self.mode())?.clone();
        Ok(Settings {
            model: chosen.model.clone().or_else(|| config.model.clone()),
            effort: chosen.effort.clone().or_else(|| config.effort.clone()),
            mcp_servers: mcp::expand(&self.mcp_servers(), &env)?,
            system_prompt: config.client.system_prompt.clone(),
            fresh_uuid,
            env,
            scenario: config.scenario.clone(),
            earlier_turns: self.summary().turn.saturating_sub(1),
            ..Settings::new(config.manifest.clone(), mode, config.dir.clone())
        })
    }

    pub(super) fn start_agent(&mut self) {
        for warning in std::mem::take(&mut self.folder_warnings) {
            self.warn(warning);
        }
        let settings = match self.settings() {
            Ok(settings) => settings,
            Err(error) if !self.summary().in_turn => return self.warn(error.message),
            Err(error) => return self.end_turn(TurnResult::failed(error)),
        };
        let fork = self.encoder.state.lineage.fork.clone();
        let mut resume = self.summary().native_id.clone().filter(|_| fork.is_none());
        if !self.config.manifest.capabilities.has(Flag::CanResume) && resume.take().is_some() {
            self.encoder.write(Body::notice("this agent can't resume a conversation, so it starts a new conversation"));
        }
        if resume.is_none() && fork.is_none() {
            // A new conversation has read nothing yet.
            self.clear_note(BRIEFING_TOPIC);
        }
        self.spawn(Settings { resume, fork, ..settings });
    }

    pub(super) fn spawn(&mut self, mut settings: Settings) {
        let pass_hash = self.equip(&mut settings);
        let mut env = settings.env.clone();
        let is_restoring_files = settings.errand.is_some();
        let mut args = settings.manifest_args();
        if !self.summary().guarded.is_empty() {
            args.extend(settings.manifest.launch.shim_args.clone());
            guards::keep_shims_first(&mut env);
        }
        let mut translator = Translator::new(settings);
        translator.read_config(&self.environment.read_config);
        let spawn = translator.spawn();
        env.extend(spawn.env);
        self.agent = Some(Agent {
            translator,
            phase: Phase::Starting,
            deadline: Some(self.encoder.now + START_MS),
            idle_limit: config::idle_limit(&env),
            interrupted: false,
            given: None,
            in_background: false,
            ask_keys: HashMap::new(),
            stopped_by: Vec::new(),
            unapplied: Choices::default(),
            is_restoring_files,
            was_ready: false,
            has_stale_env: false,
            pass_hash,
        });
        let args = self.arrange_terminal(&mut env).unwrap_or(args);
        let args = [args, spawn.args, self.config.client.flags.clone(), self.briefing_arg().into_iter().collect()];
        self.then(Effect::Spawn { args: args.concat(), env });
        self.tell_agent(|agent, out| agent.translator.start(out));
    }
}
