//! While the host is out of reach, the laptop serves its own sessions. It decides nothing that is the host's to decide:
//! it serves no agent's call, runs no workflow, sends no notification and changes no setting.

use drover_protocol::format::json;
use drover_protocol::host::{ConnectHost, DescribeHost, HostCommand, LOCAL, Shutdown};
use drover_protocol::{Code, Error, Result};
use drover_transport::User;

use super::{FIRST_TRY_WAIT, Relay};
use crate::features::command_context::CommandContext;
use crate::server::command_rules;
use crate::server::dispatch::{self, Encoded};
use crate::server::host::Host;

pub fn stand_in_warning(machine: &str) -> Error {
    Error::new(Code::HostDown, format!("without the host on {machine}, only this machine's sessions are shown"))
        .hint("drover host status says whether that can be reached")
}

/// Whether it needs only this machine. Those that name another machine, or a session that is not here, fail as unknown.
fn needs_no_host(command: &HostCommand) -> bool {
    use HostCommand as C;
    let reads = matches!(
        command,
        C::List(_)
            | C::Subscribe(_)
            | C::Find(_)
            | C::Log(_)
            | C::Search(_)
            | C::Wait(_)
            | C::ListQueue(_)
            | C::Diff(_)
            | C::DiffPaths(_)
            | C::ListChanges(_)
            | C::DiffFile(_)
            | C::FindPaths(_)
            | C::SessionCommands(_)
            | C::ReadLog(_)
            | C::SetLogLevel(_)
            | C::Agents(_)
            | C::Models(_)
            | C::SlashCommands(_)
            | C::Profiles(_)
            | C::Doctor(_)
            | C::RemovedLanes(_)
    );
    let drives = matches!(
        command,
        C::Run(_)
            | C::Send(_)
            | C::Answer(_)
            | C::TakeBack(_)
            | C::ChangeQueue(_)
            | C::Interrupt(_)
            | C::Pause(_)
            | C::Resume(_)
            | C::Stop(_)
            | C::Set(_)
            | C::Rename(_)
            | C::Rewind(_)
            | C::Undo(_)
            | C::Configure(_)
            | C::AnswerCall(_)
            | C::ViewScreen(_)
            | C::OpenProgram(_)
            | C::Program(_)
            | C::OneShot(_)
            | C::SyncLane(_)
            | C::Land(_)
            | C::Publish(_)
            | C::Trust(_)
            | C::Archive(_)
            | C::Remove(_)
            | C::Restore(_)
    );
    reads
        || drives
        || matches!(command, C::Cancel(_) | C::TellSsh(_))
        || matches!(command, C::ConnectMachine(it) if it.name == LOCAL)
}

impl Relay {
    pub async fn stand_in(&self, host: &Host, context: &CommandContext, command: HostCommand) -> Result<Encoded> {
        use HostCommand as C;
        let is_here = |id: &String| host.layers.machines.has_session(id);
        let follows = matches!(&command, C::Subscribe(_)) || matches!(&command, C::Log(log) if log.follow);
        match command {
            C::ConnectHost(connect) => return self.connect(context, connect).await,
            C::DescribeHost(_) => return self.describe().await,
            C::Shutdown(shutdown) => return self.shut_down(host, context, shutdown).await,
            // A snapshot without a session would say that it was removed.
            C::Subscribe(ref subscribe) if !subscribe.only.iter().flatten().all(is_here) => {}
            command if needs_no_host(&command) => {
                if let C::List(_) = command {
                    context.warn(stand_in_warning(&self.remote.machine)).await;
                }
                let _acting = if command_rules::only_reads(&command) {
                    None
                } else {
                    Some(context.connection.acting.read().await)
                };
                let unknown = [Code::UnknownSession, Code::UnknownMachine, Code::UnknownAsk, Code::UnknownRun];
                match dispatch::dispatch(host, context, command).await {
                    Err(error) if unknown.contains(&error.code) && context.connection.awaits_host => {}
                    outcome => return outcome,
                }
            }
            _ => {}
        }
        Err(self.leave_to_host(context, follows).await)
    }

    /// Once the host is back, the connection ends, and the client gives its command to the host. A client that follows
    /// a session waits for that, and so does one whose command may have begun there.
    async fn leave_to_host(&self, context: &CommandContext, follows: bool) -> Error {
        if !context.connection.awaits_host {
            return Error::new(Code::Usage, format!("that needs the host on {}", self.remote.machine))
                .hint("unset DROVER_HERE");
        }
        let wait = async {
            if let Err(error) = self.end_of_try().await {
                if !follows && !self.cut_off.borrow().iter().any(|id| context.id == *id) {
                    return error;
                }
                context.progress(self.waiting_step()).await;
            }
            context.input_ended().await;
            self.out_of_reach(Error::new(Code::Unreachable, "the command may still take effect there"))
        };
        context.unless_cancelled(wait).await.unwrap_or_else(|_| {
            Error::new(Code::Interrupted, "no longer waiting; the command may still take effect on the host")
                .hint("drover ls shows how things stand, once that is back")
        })
    }

    async fn describe(&self) -> Result<Encoded> {
        let status = match self.end_of_try().await {
            Ok(link) => self.call(&link, &DescribeHost {}).await?,
            Err(error) => self.status_without_host(error),
        };
        Ok(json::to_raw_value(&status))
    }

    async fn connect(&self, context: &CommandContext, ConnectHost { caller }: ConnectHost) -> Result<Encoded> {
        let _acting = context.connection.acting.read().await;
        let link = match self.end_of_try().await {
            Ok(link) => link,
            Err(_) => {
                let (user, messages) = User::new(caller.interactive);
                self.connect_request.replace(Some(user));
                self.link_env.replace(caller.caller_env);
                self.begin_try(FIRST_TRY_WAIT);
                context.attend_to(messages, self.end_of_try()).await?
            }
        };
        Ok(json::to_raw_value(&self.call(&link, &DescribeHost {}).await?))
    }

    /// The host is a service, and goes on.
    async fn shut_down(&self, host: &Host, context: &CommandContext, shutdown: Shutdown) -> Result<Encoded> {
        let _acting = context.connection.acting.read().await;
        let done = dispatch::dispatch(host, context, HostCommand::Shutdown(shutdown.clone())).await?;
        if shutdown.all {
            self.call(&*self.end_of_try().await?, &shutdown).await?;
        }
        let stopped = if shutdown.all { "stopped every session, and closed" } else { "closed" };
        context.step(format!("{stopped} the link to the host on {}, which goes on", self.remote.machine)).await;
        Ok(done)
    }
}
