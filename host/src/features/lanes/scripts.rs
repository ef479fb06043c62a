//! A project's set-up and checks. They run only once the user has trusted exactly those commands.

use std::time::Duration;

use drover_protocol::host::{Trust, Trusted};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::sidecar::{Checkout, EndScripts, Survey};
use drover_protocol::{Code, Error, Result};

use super::Lanes;
use crate::features::command_context::CommandContext;
use crate::machines::on_machine;
use crate::store::Consent;

const END_AGAIN_AFTER: Duration = Duration::from_millis(100);

fn consent(checkout: &Checkout) -> Consent<'_> {
    Consent::Project { project_id: &checkout.project_id, project: &checkout.project }
}

impl Lanes {
    pub async fn trust(&self, Trust { machine, dir, revoke }: Trust) -> Result<Trusted> {
        let machine = MachineName::or_local(machine);
        let checkout = self.machines.query(&machine, &Survey { dir, base: None }).await;
        let checkout = checkout.map_err(|error| on_machine(&machine, error))?;
        if revoke {
            self.store.consents.withdraw(&consent(&checkout))?;
        } else {
            self.store.consents.give(&consent(&checkout))?;
        }
        Ok(Trusted { dir: checkout.root, project: checkout.project })
    }

    /// Asks the user, if the client is `interactive`.
    pub(super) async fn require_trust(
        &self,
        context: &CommandContext,
        machine: &MachineName,
        checkout: &Checkout,
        interactive: bool,
    ) -> Result<()> {
        if !checkout.project.needs_trust() || self.store.consents.has(&consent(checkout)) {
            return Ok(());
        }
        let root = &checkout.root;
        let described = checkout.project.describe();
        let question =
            format!("The project in {root} wants this:\n  {}\nTrust it? [y/N] ", described.replace('\n', "\n  "));
        if interactive && context.confirm(question).await {
            return self.store.consents.give(&consent(checkout));
        }
        let on = if machine.is_local() { String::new() } else { format!(" --on {machine}") };
        let dir = shlex::try_quote(root).unwrap_or_default();
        let message = format!("you have not trusted this content of the project file in {root}\n{described}");
        Err(Error::new(Code::Untrusted, message).hint(format!("if that may run: drover trust{on} --dir {dir}")))
    }

    /// Waits for `work`, which runs a project's commands for this session. If the client cancels, those are ended.
    pub(super) async fn with_scripts<T>(
        &self,
        context: &CommandContext,
        machine: &MachineName,
        session_id: &SessionId,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        context.require_wanted()?;
        let mut work = std::pin::pin!(work);
        if let Ok(outcome) = context.unless_cancelled(&mut work).await {
            return outcome;
        }
        // They may not have begun yet, so this is repeated. If the machine is away, `work` fails and says so.
        let keep_ending = async {
            loop {
                let _ = self.machines.query(machine, &EndScripts { session_id: Some(session_id.to_string()) }).await;
                tokio::time::sleep(END_AGAIN_AFTER).await;
            }
        };
        tokio::select! {
            outcome = work => outcome,
            never = keep_ending => never,
        }
    }
}
