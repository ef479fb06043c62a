//! Has a target's secret used where it is kept: by the host itself, or by the laptop that has added it.

use drover_protocol::domain::access::{Loan, Scopes, Secret, Target};
use drover_protocol::host::AddedTarget;
use drover_protocol::ids::MachineName;
use drover_protocol::{Code, Error, Result};
use serde::de::DeserializeOwned;

use super::TargetAccess;
use crate::authority::credentials::user_check;
use crate::features::command_context::{CommandContext, Relayed};
use crate::features::tool_call::ToolCall;
use crate::machines::LaptopRequest;

impl TargetAccess {
    /// None if the host's own machine has the secret.
    fn laptop_with(&self, target: &Target) -> Option<MachineName> {
        let laptop = MachineName::or_local(target.machine.clone());
        let is_own = target.on_host || laptop.is_local() && self.machines.of_host().is_none();
        (!is_own).then_some(laptop)
    }

    pub(super) async fn keep_secret(
        &self,
        context: &CommandContext,
        mut target: Target,
        secret: &Secret,
        skip_check: bool,
    ) -> Result<AddedTarget> {
        target.machine = None;
        if self.laptop_with(&target).is_none() {
            return self.vault.keep(target, secret, skip_check).await;
        }
        let Some(Relayed { laptop, client }) = &context.connection.relayed else {
            return Err(Error::new(Code::Usage, "a secret stays on the laptop that adds it, and this is none")
                .hint("add it from a laptop; or keep it on the host, with --on-host"));
        };
        target.machine = Some(laptop.name.to_string());
        let request = LaptopRequest::KeepSecret { client: *client, target: target.clone(), skip_check };
        let added: AddedTarget = laptop.ask(request).await?;
        Ok(AddedTarget { target: Target { kept_in: added.target.kept_in, ..target }, ..added })
    }

    /// A target can be removed while its laptop is away, since that is how its grants end.
    pub(super) async fn forget_secret(&self, context: &CommandContext, target: &Target) -> Result<()> {
        let Some(name) = self.laptop_with(target) else { return self.vault.forget(target).await };
        match self.machines.laptops.get(&name) {
            Ok(laptop) => laptop.ask(LaptopRequest::ForgetSecret { target: target.name.clone() }).await,
            Err(_) => {
                let left =
                    Error::new(Code::Unreachable, format!("its secret stays on the laptop {name}, which is away"));
                context.warn(left.hint("have its service revoke that credential")).await;
                Ok(())
            }
        }
    }

    pub(super) async fn loan_of(&self, call: &ToolCall<'_>, target: &Target, scopes: &Scopes) -> Result<Loan> {
        let Some(laptop) = self.laptop_with(target) else { return self.vault.lend(target, scopes).await };
        self.ask_laptop(
            call,
            &laptop,
            target,
            LaptopRequest::Lend { target: target.name.clone(), scopes: scopes.clone() },
        )
        .await
    }

    pub(super) async fn signature_of(&self, call: &ToolCall<'_>, target: &Target, message: &str) -> Result<String> {
        let Some(laptop) = self.laptop_with(target) else { return self.vault.sign(target, message).await };
        self.ask_laptop(
            call,
            &laptop,
            target,
            LaptopRequest::Sign { target: target.name.clone(), message: message.to_owned() },
        )
        .await
    }

    /// Waits while the laptop is away, for as long as the call is open.
    async fn ask_laptop<T: DeserializeOwned>(
        &self,
        call: &ToolCall<'_>,
        name: &MachineName,
        target: &Target,
        request: LaptopRequest,
    ) -> Result<T> {
        let purpose = format!("lend the secret of {}", target.name);
        let ask = async {
            loop {
                self.machines.await_laptop(name, &call.caller_id, &purpose).await;
                if !self.machines.is_laptop(name) {
                    return Err(Error::new(
                        Code::Unreachable,
                        format!("the secret of {} is on {name}, which this host can't ask", target.name),
                    ));
                }
                if let Ok(laptop) = self.machines.laptops.get(name) {
                    match laptop.ask(request.clone()).await {
                        Err(Error { code: Code::Unreachable, .. }) => {}
                        outcome => return outcome,
                    }
                }
            }
        };
        tokio::select! {
            outcome = ask => outcome,
            ended = call.await_end() => Err(ended),
        }
    }

    /// It is always the OS of the user's own machine that is asked, and the password never leaves that.
    pub(super) async fn authenticate(&self, context: &CommandContext, interactive: bool) -> Result<()> {
        if let Some(Relayed { laptop, client }) = &context.connection.relayed {
            return laptop
                .ask(LaptopRequest::Authenticate { client: *client, command_id: context.id.to_string(), interactive })
                .await;
        }
        if self.machines.of_host().is_some() {
            return Err(Error::new(
                Code::Forbidden,
                "to change production, the OS of your own laptop has to authenticate you",
            )
            .hint("allow it there; or narrow it to reading"));
        }
        user_check::authenticate(
            async |question| if interactive { context.ask(question, true).await.map(Secret) } else { None },
        )
        .await
    }
}
