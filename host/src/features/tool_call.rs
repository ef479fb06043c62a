//! One call of an agent to a tool of drover's: how it is authorized, and how it waits for the user.

use std::time::Duration;

use drover_protocol::broker::Raise;
use drover_protocol::domain::ask::AskRequest;
use drover_protocol::format::json;
use drover_protocol::ids::{CommandId, MachineName, SessionId};
use drover_protocol::session::event::BrokerCall;
use drover_protocol::session::summary::Summary;
use drover_protocol::wire::command::Command;
use drover_protocol::{Code, Error, Result};
use drover_system::hash;
use drover_system::log::OrLog;
use serde_json::json;

use super::command_context::CommandContext;
use super::layers::Layers;
use crate::authority::{Action, Channel, Verdict, permission_ask, require_or_ask};
use crate::changes::any_change;
use crate::sessions::HeldAsk;

/// How soon a command that the keeper didn't take is sent again.
pub const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct ToolCall<'a> {
    layers: &'a Layers,
    /// Taken from the link that the call came on, so a box can't forge it.
    pub machine: MachineName,
    pub caller_id: SessionId,
    /// The caller as it was when the call was taken up.
    pub caller: Summary,
    pub request: BrokerCall,
    /// A hash of the machine, the session and all that the call holds. So a call id that is used again gives another.
    digest: String,
}

fn withdrawn() -> Error {
    Error::new(Code::Interrupted, "the call was withdrawn")
}

impl<'a> ToolCall<'a> {
    pub fn new(layers: &'a Layers, machine: MachineName, caller: Summary, request: BrokerCall) -> Self {
        let digest = hash::of_bytes(&json::line(&(&machine, &caller.id, &request)));
        Self { layers, machine, caller_id: SessionId::new(&caller.id), caller, request, digest }
    }

    /// An id for what the call starts. It is the same on each try, and no machine can foresee it.
    pub fn derived_id(&self, purpose: &str) -> CommandId {
        CommandId::new(self.layers.host_id.derive(&self.request.call_id, &format!("{} {purpose}", self.digest)))
    }

    pub fn verdict(&self, action: &Action) -> Result<Verdict> {
        self.layers.authority.authorize(&self.caller_id, Channel::Tool, action)
    }

    /// For an action that never asks.
    pub fn require(&self, action: &Action) -> Result<()> {
        match self.verdict(action)? {
            Verdict::Allow => Ok(()),
            Verdict::Ask(question) => Err(Error::new(Code::Forbidden, question.reason)),
            Verdict::Deny(error) => Err(error),
        }
    }

    /// `describe` gives the action with the words for it. Returns the user's approval, if that was needed.
    pub async fn require_or_ask(
        &self,
        tool_name: &str,
        describe: impl Fn() -> Result<(Action<'static>, String)>,
    ) -> Result<Option<HeldAsk<'a>>> {
        let judge = || {
            let (action, words) = describe()?;
            Ok((self.verdict(&action)?, words))
        };
        require_or_ask(judge, |words, question| {
            let input = json!({"description": format!("{words}\nYou are asked because {}.", question.reason)});
            self.ask(permission_ask(tool_name, input, &question))
        })
        .await
    }

    /// Fails unless the user allows it.
    pub async fn ask(&self, request: AskRequest) -> Result<HeldAsk<'a>> {
        loop {
            let held =
                self.layers.sessions.hold_ask(&self.caller_id, &self.derived_id("ask"), request.clone(), true)?;
            if held.outcome().is_none() {
                let call_id = self.request.call_id.clone();
                self.tell_keeper(&Raise { session_id: self.caller.id.clone(), call_id, ask: held.ask.clone() }).await;
            }
            // If the journal shows an answer that this host never took, only the machine vouches for it. So the
            // loop asks the user again.
            let is_resolved = || {
                let found = self.layers.machines.is_resolved(&self.caller_id, &held.ask.ask_id);
                found.or_log("look an ask up in the mirror").unwrap_or(false)
            };
            if !self.wait_until(|| held.outcome().is_some() || is_resolved()).await {
                return Err(withdrawn());
            }
            if let Some(outcome) = held.outcome() {
                return outcome.map(|()| held);
            }
        }
    }

    /// Keeps trying for as long as the call is open.
    pub async fn tell_keeper(&self, command: &impl Command) {
        while self.await_link().await && !self.try_to_tell_keeper(command).await {
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Returns whether the keeper took it.
    pub async fn try_to_tell_keeper(&self, command: &impl Command) -> bool {
        let sent = self.layers.machines.new_command(&self.machine, &self.caller_id, command).await;
        sent.or_log("reach the caller's keeper").is_some()
    }

    pub fn is_open(&self) -> bool {
        let has_it =
            |machine: &MachineName, caller: &Summary| *machine == self.machine && caller.calls.contains(&self.request);
        self.layers.machines.with_summary(&self.caller_id, has_it).unwrap_or(false)
    }

    pub fn is_link_up(&self) -> bool {
        self.layers.machines.is_up(&self.machine)
    }

    /// Waits until the caller's link is up. False if the call ends first.
    pub async fn await_link(&self) -> bool {
        self.wait_until(|| self.is_link_up()).await
    }

    /// Waits until the call is no longer open, and gives the error for that.
    pub async fn await_end(&self) -> Error {
        self.wait_until(|| false).await;
        withdrawn()
    }

    /// Waits for `command`, which is cancelled if the call ends first.
    pub async fn run_cancellable<T>(&self, context: &CommandContext, command: impl Future<Output = T>) -> T {
        let mut command = std::pin::pin!(command);
        tokio::select! {
            output = &mut command => return output,
            _ = self.await_end() => context.cancel(),
        }
        command.await
    }

    /// Checks `condition` after each change. False if the call ends first.
    pub async fn wait_until(&self, condition: impl Fn() -> bool) -> bool {
        let mut changes = self.layers.changes.subscribe();
        while self.is_open() {
            if condition() {
                return true;
            }
            any_change(&mut changes).await;
        }
        false
    }
}
