//! The commands that change a session's conversation, copy it, or hand it to another agent or program.

use drover_capabilities::Access;
use drover_protocol::host::{
    Adopt, Agents, Branch, Handoff, Receipt, Release, Released, Rename, SessionView, Set, Subject,
};
use drover_protocol::ids::{CommandId, SessionId};
use drover_protocol::session::launch::Launch;
use drover_protocol::sidecar::{self, Start};
use drover_protocol::{Code, Error, Result};

use super::SessionControl;
use crate::features::command_context::CommandContext;
use crate::features::launch::{Creation, with_starter};
use crate::machines::PendingCommand;
use crate::sessions::tighter;
use crate::store::Record;

impl SessionControl {
    pub async fn set(&self, id: &CommandId, Set { session, choices }: Set) -> Result<SessionView> {
        let session = self.sessions.find_or_wait(&session).await?;
        let session_id = session.session_id();
        let access = choices.mode.as_ref().and_then(|mode| self.sessions.access_of(&session.agent, mode));
        // A tighter mode is recorded at once, whatever the machine does. A looser one is recorded once it holds there.
        if let Some(access) = access {
            self.sessions.change_record(&session_id, |record| record.access = tighter(record.access, access))?;
        }
        let changed = self.relay(id, Set { session: session.id, choices }).await?;
        if let Some(access) = access {
            self.sessions.change_record(&session_id, |record| record.access = access)?;
        }
        Ok(changed)
    }

    pub async fn rename(&self, id: &CommandId, Rename { session, name }: Rename) -> Result<SessionView> {
        let session = self.sessions.find_current(&session).await?;
        if session.name == name {
            return Ok(session);
        }
        let session_id = session.session_id();
        self.sessions.free_name(&session.agent, Some(&name)).map_err(|error| match error.code {
            Code::AlreadyExists => error.hint("pick another name"),
            _ => error,
        })?;
        self.sessions.reserve_name(&session_id, &name);
        let renamed = self.relay(id, Rename { session: session.id, name }).await;
        self.sessions.release_name(&session_id);
        renamed
    }

    pub async fn branch(
        &self,
        context: &CommandContext,
        Branch { session, turn, name }: Branch,
    ) -> Result<SessionView> {
        let session_id = SessionId::new(context.lasting_id());
        let source = self.sessions.find_or_wait(&session).await?;
        source.require_unarchived()?;
        let copy =
            self.sessions.record(&source.session_id()).map(|it| Record { moving_to: None, approved_from: None, ..it });
        let record = copy.map(|record| with_starter(context, record));
        let branch =
            |name| sidecar::Branch { session_id: session_id.to_string(), name, from_session: source.id.clone(), turn };
        let machine = source.machine_name();
        let creation = Creation { session_id: &session_id, machine: &machine, agent: &source.agent, name, record };
        self.launcher.create(creation, branch).await?;
        // A terminal agent can only copy a whole conversation, so it has to start before the source goes on.
        self.launcher.open_terminal(&session_id, None).await?;
        self.sessions.find(&session_id)
    }

    pub async fn adopt(
        &self,
        context: &CommandContext,
        Adopt { native_id, name, subject }: Adopt,
    ) -> Result<SessionView> {
        let (machine, subject) = self.agents.resolve(subject).await?;
        let session_id = SessionId::new(context.lasting_id());
        let agent = subject.agent.clone();
        let record = Some(self.launcher.record_for(context, &machine, &subject));
        let adopt = |name| sidecar::Adopt { session_id: session_id.to_string(), name, native_id, subject };
        let creation = Creation { session_id: &session_id, machine: &machine, agent: &agent, name, record };
        self.launcher.create(creation, adopt).await?;
        self.sessions.find(&session_id)
    }

    pub async fn release(&self, id: &CommandId, Release { session }: Release) -> Result<Released> {
        let SessionView { id: session_id, name, agent, machine, dir, native_id, account, .. } =
            self.sessions.find_current(&session).await?;
        let template = self.store.manifest(&agent)?.history.resume_command;
        if template.is_empty() {
            let message = format!("{agent} has no command of its own that goes on with a conversation");
            return Err(Error::new(Code::Unsupported, message).hint(format!("drover attach {name}")));
        }
        let native_id = native_id.ok_or_else(|| {
            Error::new(Code::Usage, format!("{agent} holds no conversation of {name} yet"))
                .hint("send it a prompt first")
        })?;
        let mut command: Vec<String> = template.iter().map(|word| word.replace("{id}", &native_id)).collect();
        if let Some(account) = account {
            let asked = Agents { machine: Some(machine.clone()), only: Some(agent), caller_env: None };
            let accounts = self.agents.accounts(asked).await?;
            let env = accounts.into_iter().filter(|it| it.account.account == account).flat_map(|it| it.account.env);
            command.splice(..0, env.flat_map(|(name, value)| ["env".to_owned(), format!("{name}={value}")]));
        }
        self.stop_one(id, &session_id).await?;
        Ok(Released { machine, dir, command })
    }

    pub async fn handoff(&self, context: &CommandContext, handoff: Handoff) -> Result<Receipt> {
        let Handoff { session, agent, name, mode, model, prompt, caller_env } = handoff;
        prompt.check()?;
        let command_id = context.lasting_id();
        let session_id = SessionId::new(command_id.as_str());
        let source = self.sessions.find_current(&session).await?;
        self.lanes.require_idle(&source)?;
        let is_mode_named = mode.is_some();
        let launch = Launch { mode: mode_after_handoff(mode, &source), model, ..Launch::default() };
        let subject = Subject { agent, machine: Some(source.machine.clone()), launch, caller_env };
        let (machine, subject) = self.agents.resolve(subject).await?;
        let agent = subject.agent.clone();
        let caller_env = subject.caller_env.clone();
        let new = self.launcher.record_for(context, &machine, &subject);
        let record = self.sessions.record(&source.session_id()).map(|old| Record {
            // A mode that is taken over comes from the machine, so the old record limits it.
            access: if is_mode_named { new.access } else { tighter(new.access, old.access) },
            sandboxed: old.sandboxed,
            lane: old.lane,
            backup: old.backup,
            ..new
        });
        let handoff =
            |name| sidecar::Handoff { from_session: source.id.clone(), start: Start::new(&session_id, name, subject) };
        let creation = Creation { session_id: &session_id, machine: &machine, agent: &agent, name, record };
        self.launcher.create(creation, handoff).await?;
        self.stop_one(&command_id, &source.id).await?;
        let prompt = sidecar::Prompt { session_id: session_id.to_string(), words: prompt, now: false, caller_env };
        self.machines.deliver_or_queue(&machine, PendingCommand::prompt(&command_id, prompt)).await?;
        Ok(Receipt { session_id: session_id.into(), command_id: command_id.into(), in_outbox: false })
    }
}

/// A mode that is the old agent's own means nothing to the new one.
pub fn mode_after_handoff(named: Option<String>, source: &SessionView) -> Option<String> {
    let is_portable = Access::ALL.iter().any(|access| access.name() == source.mode);
    named.or_else(|| is_portable.then(|| source.mode.clone()))
}
