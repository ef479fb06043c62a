//! A project's commands run only once the user has trusted exactly those.

use drover_protocol::host::{LOCAL, Trust, Trusted};
use drover_protocol::sidecar::{Checkout, Survey};
use drover_protocol::{Code, Error, Result};

use super::{Call, Host};
use crate::daemon::commands::sessions::naming;
use crate::store::Consent;

fn consent(checkout: &Checkout) -> Consent<'_> {
    Consent::Project { project_id: &checkout.project_id, project: &checkout.project }
}

pub async fn trust(host: &Host, Trust { machine, dir, revoke }: Trust) -> Result<Trusted> {
    let machine = machine.unwrap_or_else(|| LOCAL.to_owned());
    let checkout = host.query(&machine, &Survey { dir, base: None }).await.map_err(|error| naming(&machine, error))?;
    let consents = &host.lock().store.consents;
    if revoke { consents.withdraw(&consent(&checkout)) } else { consents.give(&consent(&checkout)) }?;
    Ok(Trusted { dir: checkout.root, project: checkout.project })
}

/// Asks the user, if they are at hand.
pub async fn require(host: &Host, call: &Call, machine: &str, checkout: &Checkout, interactive: bool) -> Result<()> {
    if !checkout.project.needs_trust() || host.lock().store.consents.has(&consent(checkout)) {
        return Ok(());
    }
    let (root, described) = (&checkout.root, checkout.project.describe());
    if interactive {
        let question =
            format!("The project in {root} wants this:\n  {}\nTrust it? [y/N] ", described.replace('\n', "\n  "));
        if call.ask(question, false).await.is_some_and(|answer| matches!(answer.trim(), "y" | "Y" | "yes")) {
            return host.lock().store.consents.give(&consent(checkout));
        }
    }
    let (on, dir) = (
        if machine == LOCAL { String::new() } else { format!(" --on {machine}") },
        shlex::try_quote(root).unwrap_or_default(),
    );
    Err(Error::new(
        Code::Untrusted,
        format!("you have not trusted this content of the project file in {root}\n{described}"),
    )
    .hint(format!("if that may run: drover trust{on} --dir {dir}")))
}
