//! Carries out a session's effects, in order. One that fails to write holds back all the others, and is tried again.

use std::io;

use drover_protocol::sidecar::Recorded;
use drover_protocol::wire::command::Reply;
use drover_protocol::{Code, Env, Error, Millis};
use drover_system::log::{self, Cause};
use drover_system::{clock, files};

use super::agent_process::AgentProcess;
use super::{CALLERS, Keeper, listing};
use crate::machine::{accounts, detect};
use crate::session::Effect;
use crate::session::Stored;

/// How often a write that failed is tried again.
const RETRY_MS: Millis = 250;

impl Keeper {
    fn log_end_of_turn(&mut self) {
        let summary = self.session.summary();
        let ended = summary.turn.saturating_sub(summary.in_turn.into());
        if ended > self.logged_turn
            && let Some(outcome) = &summary.last_outcome
        {
            tracing::info!("turn {ended} has ended: {}", drover_protocol::format::json::variant_name(outcome));
        }
        self.logged_turn = ended;
    }

    pub(super) fn carry_out(&mut self) {
        self.backlog.extend(self.session.take_effects());
        while self.stall.is_none()
            && !self.is_being_removed
            && let Some(effect) = self.backlog.pop_front()
        {
            if let Err(cause) = self.apply(&effect) {
                self.backlog.push_front(effect);
                self.stall_on(cause);
            }
            self.backlog.extend(self.session.take_effects());
        }
        self.log_end_of_turn();
        if !self.session.awaits_checkpoint() {
            self.held_replies.drain(..).for_each(|(caller, reply)| self.callers.reply(caller, reply));
        }
        if self.stall.is_none() && std::mem::take(&mut self.is_stall_logged) {
            tracing::info!("the journal can be written again");
        }
        let trouble = self.stall.as_ref().map(|(error, _)| error.clone());
        // Commands whose replies are stuck behind the failed write get the error now. They still take effect, once,
        // when the disk has room.
        if let Some(error) = &trouble {
            self.backlog.retain(|effect| {
                let Effect::Reply(client @ ..CALLERS, reply) = effect else { return true };
                if !self.open_stops.iter().any(|(_, id)| reply.id.as_ref() == Some(id)) {
                    self.clients.reply(*client, Reply::refusal(reply.id.clone(), error.clone()));
                }
                false
            });
        }
        self.clients.set_trouble(trouble);
        // A full disk is no reason to leave the processes running. The journal follows later.
        if self.stall.is_some() && !self.open_stops.is_empty() {
            self.git.cancel_task();
            self.with_agent(AgentProcess::terminate);
            if self.processes_are_gone() {
                for (client, id) in self.open_stops.drain(..) {
                    self.clients.reply(client, Reply::new(&id, Ok(Recorded { seq: 0 })));
                }
            }
        }
    }

    pub(super) fn stall_on(&mut self, cause: io::Error) {
        if !std::mem::replace(&mut self.is_stall_logged, true) {
            tracing::error!("can't write the journal, so the agent is held back: {}", cause.for_log());
        }
        let message = format!("the agent is held back, since its journal can't be written: {cause}");
        let hint = format!("free some space for {}, and it goes on by itself", self.files.dir.display());
        self.stall = Some((Error::new(Code::DiskFull, message).hint(hint), clock::now() + RETRY_MS));
    }

    fn apply(&mut self, effect: &Effect) -> io::Result<()> {
        self.shims.update(&self.session.summary().guarded)?;
        if self.git.holds_back(effect, &self.session.config().dir) {
            return Ok(());
        }
        match effect {
            Effect::Journal(lines) => {
                let appended = self.disk.append(lines);
                self.clients.journal_grew();
                appended?;
            }
            Effect::Repeat(spans) => self.disk.repeat(spans)?,
            Effect::Sync => self.disk.sync()?,
            Effect::Snapshot(stored) => self.disk.snapshot(Stored::clone(stored)),
            Effect::Keep(prompt) => self.disk.keep(prompt)?,
            Effect::Save { path, content } => {
                path.parent().map_or(Ok(()), files::private_dir)?;
                files::replace(path, content)?;
            }
            Effect::Spawn { args, env } => self.start_agent(args, env),
            Effect::Settled => self.with_agent(AgentProcess::settle),
            Effect::Write(line) => self.with_agent(|agent| agent.write(line)),
            Effect::Resize(size) => self.with_agent(|agent| agent.resize(*size)),
            // The git worker has taken it.
            Effect::Lend(_) => {}
            Effect::Git(task) => {
                if let Some(outcome) = self.git.start(task.clone()) {
                    self.session.git_done(clock::now(), outcome);
                }
            }
            Effect::CancelGit => self.git.cancel_task(),
            Effect::List(env) => self.list_conversations(env.clone()),
            Effect::End => self.with_agent(AgentProcess::end),
            Effect::Reply(caller @ CALLERS.., reply) if self.session.awaits_checkpoint() => {
                self.held_replies.push((*caller, reply.clone()));
            }
            Effect::Reply(caller @ CALLERS.., reply) => self.callers.reply(*caller, reply.clone()),
            Effect::Reply(client, reply) => {
                if let Some(error) = &reply.error {
                    tracing::info!(
                        "refused the command {}: {}",
                        reply.id.as_deref().unwrap_or_default(),
                        error.for_log()
                    );
                }
                self.open_stops.retain(|(waiting, id)| waiting != client || reply.id.as_ref() != Some(id));
                self.clients.reply(*client, reply.clone());
            }
        }
        Ok(())
    }

    pub(super) fn with_agent(&mut self, action: impl FnOnce(&mut AgentProcess)) {
        if let Some(agent) = &mut self.agent {
            action(agent);
        }
    }

    fn start_agent(&mut self, args: &[String], env: &Env) {
        log::use_masker(self.session.masker());
        let spawned = accounts::prepare_for(&self.session).and_then(|()| {
            self.callers.listen_only_at(&self.files.broker_socket());
            let lane = self.session.summary().lane.as_ref();
            AgentProcess::spawn(self.session.config(), lane, &self.files.dir, args, env)
        });
        match spawned {
            Ok(agent) => self.agent = Some(agent),
            Err(cause) => {
                tracing::warn!("can't start the agent: {}", cause.for_log());
                self.end_loan();
                self.session.agent_gone(clock::now(), cause);
            }
        }
    }

    fn list_conversations(&mut self, env: Env) {
        let config = self.session.config();
        let lane = self.session.summary().lane.as_ref();
        let files = self.files.clone();
        let listing = config.manifest.terminal.store.clone().unwrap_or_default();
        let dir = config.dir.clone();
        let program = detect::locate(&config.manifest, &env, &config.root);
        let command = program.and_then(|program| crate::sandbox::command(config, lane, &program, &env)).ok();
        self.listings.spawn_blocking(move || listing::unclaimed(&listing, command, &dir, &env, &files));
    }
}
