//! A client for a user at a terminal: it shows a command's progress, asks its questions, and cancels it on Ctrl-C.

use drover_client::Requester;
use drover_protocol::host::{Progress, TellSsh};
use drover_protocol::ids::CommandId;
use drover_protocol::wire::command::Command;
use drover_protocol::{Error, Result};
use drover_system::clock;
use drover_system::home::Home;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::console::{Reporter, remark};

pub struct Client {
    pub home: Home,
    connection: drover_client::Client,
}

impl Client {
    pub fn new(home: Home) -> Self {
        Self { connection: drover_client::Client::new(home.clone()), home }
    }

    pub async fn call<C: Command>(&mut self, command: &C) -> Result<C::Output> {
        self.call_as(&clock::new_command_id(), command).await
    }

    pub async fn call_as<C: Command>(&mut self, id: &CommandId, command: &C) -> Result<C::Output> {
        self.connection.call_for(&mut TerminalUser::default(), id, command.line(id)).await
    }

    /// For a command that the host can cancel. Also returns whether a Ctrl-C came too late for that.
    pub async fn call_until_control_c<C: Command>(&mut self, command: &C) -> Result<(C::Output, bool)> {
        let id = clock::new_command_id();
        let control_c = signal(SignalKind::interrupt()).map_err(|cause| Error::io("handle Ctrl-C", cause))?;
        let mut user = TerminalUser { control_c: Some(control_c), ..TerminalUser::default() };
        let output = self.connection.call_for(&mut user, &id, command.line(&id)).await?;
        if user.has_cancelled {
            remark("it was too late to cancel");
        }
        Ok((output, user.has_cancelled))
    }
}

#[derive(Default)]
struct TerminalUser {
    reporter: Reporter,
    /// Without it, Ctrl-C ends the process.
    control_c: Option<Signal>,
    has_cancelled: bool,
}

impl Requester for TerminalUser {
    async fn report(&mut self, progress: Progress) -> Result<Option<TellSsh>> {
        let answer = self.reporter.report(progress).await?;
        Ok(answer.map(|(question_id, text)| TellSsh { question_id, text }))
    }

    async fn interrupted(&mut self) {
        clock::maybe(self.control_c.as_mut().map(Signal::recv)).await;
    }

    fn cancelling(&mut self) {
        self.has_cancelled = true;
        remark("cancelling; another Ctrl-C leaves without waiting for that");
    }
}
