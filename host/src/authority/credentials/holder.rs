//! What is done with a target's secret on the machine that keeps it. Only a loan or a signature leaves that machine.

use drover_protocol::domain::access::{Loan, Scopes, Secret, Target};
use drover_protocol::host::AddedTarget;
use drover_protocol::{Code, Error, Result};
use drover_system::hash;

use super::ssh_agent;
use super::vault::Vault;

impl Vault {
    /// Keeps the secret, once the service has taken it or could not be asked.
    pub async fn keep(&self, mut target: Target, secret: &Secret, skip_check: bool) -> Result<AddedTarget> {
        let secret = super::normalize(&target, secret)?;
        let mut identity = None;
        let mut warnings = Vec::new();
        if !skip_check {
            match super::check(&target, &secret).await {
                Ok(owner) => identity = owner,
                Err(refusal @ Error { code: Code::Forbidden, .. }) => {
                    return Err(refusal.hint("check it; --no-check keeps it all the same"));
                }
                Err(error) => warnings.push(format!("the credential is not checked, since {error}")),
            }
        }
        let (kept_in, warning) = self.slot(&target.name).put(secret).await?;
        target.kept_in = kept_in;
        warnings.extend(warning);
        Ok(AddedTarget { target, identity, warnings })
    }

    pub async fn forget(&self, target: &Target) -> Result<()> {
        self.slot(&target.name).remove(target.kept_in).await
    }

    pub async fn lend(&self, target: &Target, scopes: &Scopes) -> Result<Loan> {
        super::lend(target, self.slot(&target.name).get(target.kept_in).await?, scopes).await
    }

    /// Answers a message to the ssh agent. Both are in hex, so that masking doesn't take them for secrets.
    pub async fn sign(&self, target: &Target, message: &str) -> Result<String> {
        let key = ssh_agent::read_key(&self.slot(&target.name).get(target.kept_in).await?)?;
        Ok(hash::hex(&ssh_agent::answer(&key, &hash::unhex(message).unwrap_or_default())))
    }
}
