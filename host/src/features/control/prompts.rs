//! Starts a session, sends it prompts, and passes other commands on to its keeper.

use drover_protocol::domain::screen::{Screen, ScreenOutput};
use drover_protocol::domain::state::State;
use drover_protocol::host::{Link, Receipt, Run, Send, SessionCommand, SessionView, Subject};
use drover_protocol::ids::{CommandId, MachineName, SessionId};
use drover_protocol::wire::command::Command;
use drover_protocol::{Code, Error, Result, sidecar};

use super::SessionControl;
use crate::features::command_context::CommandContext;
use crate::features::launch::Creation;
use crate::machines::{PendingCommand, env_for, on_machine};

impl SessionControl {
    pub async fn run(&self, context: &CommandContext, mut run: Run) -> Result<Receipt> {
        let on = MachineName::or_local(run.machine.clone());
        let _in_use = self.machines.keep_in_use(&on);
        context.unless_cancelled(self.machines.bring_up(&on)).await??;
        if let Some(lane) = run.lane.take() {
            return self.lanes.run(context, run, lane, None).await;
        }
        let Run { agent, machine, name, launch, prompt, caller_env, .. } = run;
        let command_id = context.lasting_id();
        let session_id = SessionId::new(command_id.as_str());
        if let Some(words) = &prompt {
            words.check()?;
        }
        let (machine, mut subject) = self.agents.resolve(Subject { agent, machine, launch, caller_env }).await?;
        let shims = self.access.shims_for_folder(&machine, subject.launch.dir.clone()).await;
        subject.launch.guarded = shims.map_err(|error| on_machine(&machine, error))?;
        let agent = subject.agent.clone();
        let caller_env = subject.caller_env.clone();
        let has_prompt = prompt.is_some();
        let record = Some(self.launcher.record_for(context, &machine, &subject));
        let start = |name| sidecar::Start { prompt, ..sidecar::Start::new(&session_id, name, subject) };
        let creation = Creation { session_id: &session_id, machine: &machine, agent: &agent, name, record };
        self.launcher.create(creation, start).await?;
        if !has_prompt {
            self.launcher.open_terminal(&session_id, caller_env).await?;
        }
        Ok(Receipt { session_id: session_id.into(), command_id: command_id.into(), in_outbox: false })
    }

    pub async fn send(&self, id: &CommandId, send: Send) -> Result<Receipt> {
        send.words.check()?;
        let mut session = self.sessions.find_or_wait(&send.session).await?;
        session.require_unarchived()?;
        let session_id = session.session_id();
        // A prompt follows a session that is on its way to another machine.
        if self.lanes.await_move(&session_id).await {
            session = self.sessions.find(&session_id)?;
        }
        // Its targets may have changed while it was stopped or out of reach.
        if session.link == Link::Up && matches!(session.state, State::Done | State::Idle) && session.queued == 0 {
            self.access.update_shims(&session_id).await;
        }
        let machine = session.machine_name();
        let caller_env = env_for(&machine, send.caller_env);
        let prompt = sidecar::Prompt { session_id: session.id.clone(), words: send.words, now: send.now, caller_env };
        let prompt = PendingCommand::prompt(id, prompt);
        let in_outbox = if send.until_delivered {
            self.machines.deliver(&machine, prompt).await?;
            false
        } else {
            self.machines.deliver_or_queue(&machine, prompt).await?
        };
        Ok(Receipt { session_id: session.id, command_id: id.to_string(), in_outbox })
    }

    /// Passes a command on to its session's keeper, and returns the session as it is then.
    pub async fn relay(&self, id: &CommandId, command: impl SessionCommand) -> Result<SessionView> {
        let session = self.sessions.find_or_wait(command.session()).await?;
        let command = command.for_sidecar(&session.session_id(), &session.machine_name());
        self.tell_keeper(id, session, &command).await
    }

    pub(super) async fn tell_keeper(
        &self,
        id: &CommandId,
        session: SessionView,
        command: &impl Command,
    ) -> Result<SessionView> {
        let session_id = session.session_id();
        let told = self.machines.command(&session.machine_name(), id, &session_id, command).await;
        told.map_err(|error| if_keeper_is_old(error, &session.name))?;
        Ok(self.sessions.view(&session_id).unwrap_or(session))
    }

    /// Passes on a command that the sidecar carries out in the session's folder.
    pub async fn in_folder<C: SessionCommand>(&self, command: C) -> Result<<C::ForSidecar as Command>::Output> {
        let session = self.sessions.find_or_wait(command.session()).await?;
        session.require_unarchived()?;
        let machine = session.machine_name();
        self.machines.query(&machine, &command.for_sidecar(&session.session_id(), &machine)).await
    }

    /// Reads, resizes or types into the screen of a session whose agent runs in a terminal.
    pub async fn screen(&self, id: &CommandId, screen: Screen) -> Result<ScreenOutput> {
        let session = self.sessions.find_or_wait(&screen.session_id).await?;
        if !session.terminal {
            let message = format!("{} has no screen, since its agent doesn't run in a terminal", session.name);
            return Err(
                Error::new(Code::Unsupported, message).hint(format!("drover log {} shows its events", session.name))
            );
        }
        self.machines.query_as(&session.machine_name(), id, &Screen { session_id: session.id, ..screen }).await
    }
}

/// A running keeper stays on the binary that it was started with.
pub(super) fn if_keeper_is_old(error: Error, name: &str) -> Error {
    if error.code != Code::UnknownCommand {
        return error;
    }
    Error::new(Code::Unsupported, format!("{name} runs on an earlier release, which can't do that"))
        .hint(format!("drover stop {name} ends that, with every \"always\" that it has; then try again"))
}
