//! What an agent's shims and access tools ask for.

use drover_protocol::access::{Grant, Loan, Scope, Scopes, Target, WITH};
use drover_protocol::{Code, Error, Millis, Result, json};
use drover_system::{clock, hash};
use serde_json::{Value, json};

use super::Errand;
use crate::access::classify;
use crate::access::grant::{self, HOUR_MS, Happening};
use crate::credentials::{self, ssh_agent};
use crate::daemon::access::{grants, targets};
use crate::store::Entry;

const LONGEST_MS: Millis = 12 * HOUR_MS;

impl Errand<'_> {
    /// Null if the command runs without a credential.
    pub(super) async fn borrow(&self, tool: &str, args: &[String], named: Option<&str>) -> Result<Value> {
        let setting = self.setting().await?;
        let (target, scopes) = if tool == WITH {
            (setting.named(named.unwrap_or_default())?, Scope::ALL.into())
        } else {
            let command = classify::table(tool)?.classify(args);
            let Some(target) = setting.for_command(tool, &command, named)? else { return Ok(Value::Null) };
            (target, command.scopes)
        };
        let words = [tool].into_iter().chain(args.iter().map(String::as_str));
        let line = shlex::try_join(words).map_err(|_| Error::new(Code::BadRequest, "an argument holds a NUL"))?;
        let grant = self.grant_for(&setting, target, &scopes, HOUR_MS, &line).await?;
        if !grant.scopes.is_superset(&scopes) {
            return Err(Error::new(Code::Denied, format!("the user allowed only: {}", Scope::list(&grant.scopes))));
        }
        let secret = targets::slot(self.host, &target.name).get(target.kept_in).await?;
        let loan = Loan { loan_id: self.own_id("loan"), ..credentials::lend(target, secret, &scopes).await? };
        // While the link is down the grant may end, so it is judged when the credential can leave.
        if !self.link_is_up().await {
            return Err(self.withdrawn().await);
        }
        self.own_grants()?;
        grants::advance(self.host, &grant.id, Happening::Use(line), Some(&loan.loan_id))?;
        Ok(json::to_value(&loan))
    }

    fn own_loan(&self, loan_id: &str) -> Result<Grant> {
        let is_own = |grant: &Grant| grant.session_id == self.caller.id && grant.machine == self.machine;
        let grant = self.host.lock().store.grant_of_loan(loan_id)?.filter(is_own);
        grant.ok_or_else(|| Error::new(Code::Forbidden, "this session has no such loan"))
    }

    pub(super) fn give_back(&self, loan_id: &str, exit_code: i32) -> Result<Value> {
        let grant = self.own_loan(loan_id)?;
        self.host
            .lock()
            .store
            .end_loan(loan_id, Entry::about(&grant, "finished", &format!("exit code {exit_code}")))?;
        Ok(Value::Null)
    }

    /// The messages are in hex, which no mask takes for a secret.
    pub(super) async fn sign(&self, loan_id: &str, message: &str) -> Result<Value> {
        let grant = self.own_loan(loan_id)?;
        let target = targets::find(&self.host.lock().store, &grant.target)?;
        if !self.own_grants()?.iter().any(|own| own.id == grant.id && grant::is_usable(own, clock::now())) {
            return Err(Error::new(Code::Denied, format!("the grant for {} has ended", grant.target)));
        }
        let key = ssh_agent::read_key(&targets::slot(self.host, &target.name).get(target.kept_in).await?)?;
        Ok(hash::hex(&ssh_agent::answer(&key, &hash::unhex(message).unwrap_or_default())).into())
    }

    pub(super) async fn request_access(
        &self,
        name: &str,
        scopes: Scopes,
        minutes: Option<f64>,
        reason: &str,
    ) -> Result<Value> {
        if scopes.is_empty() {
            return Err(Error::new(Code::BadRequest, "name at least one scope"));
        }
        let (setting, duration_ms) =
            (self.setting().await?, minutes.map_or(HOUR_MS, |minutes| (minutes * 60_000.0) as Millis));
        let grant = self
            .grant_for(&setting, setting.named(name)?, &scopes, duration_ms.clamp(1_000, LONGEST_MS), reason)
            .await?;
        Ok(brief(&grant))
    }

    pub(super) async fn check_grant(&self, name: Option<&str>) -> Result<Value> {
        let (setting, grants) = (self.setting().await?, self.own_grants()?);
        if let Some(name) = name {
            setting.named(name)?;
        }
        let describe = |target: &Target| {
            let own: Vec<Value> = grants.iter().filter(|grant| grant.target == target.name).map(brief).collect();
            json!({"target": target.name, "tool": target.tool, "production": target.prod, "grants": own})
        };
        Ok(setting.targets.iter().filter(|target| name.is_none_or(|name| name == target.name)).map(describe).collect())
    }

    /// The value itself would reach the model and its transcript, so the answer is a way to use it.
    pub(super) async fn get_credential(&self, name: &str, reason: &str) -> Result<Value> {
        let (setting, all) = (self.setting().await?, Scope::ALL.into());
        let target = setting.named(name)?;
        let grant = self.grant_for(&setting, target, &all, HOUR_MS, reason).await?;
        if grant.scopes != all {
            return Err(Error::new(Code::Denied, format!("the user allowed only: {}", Scope::list(&grant.scopes)))
                .hint(format!("run {} itself", target.tool)));
        }
        let table = classify::table(&target.tool)?;
        let variables =
            table.lends.as_ref().map_or(&table.variables[..table.variables.len().min(3)], std::slice::from_ref);
        let run = format!("{WITH} {name} COMMAND ARGUMENTS");
        Ok(json!({"run": run, "variables_that_it_gets": variables, "grant": brief(&grant)}))
    }
}

fn brief(grant: &Grant) -> Value {
    let seconds_left = grant.expires_at.map(|at| at.saturating_sub(clock::now()) / 1000);
    json!({"target": grant.target, "scopes": grant.scopes, "seconds_left": seconds_left})
}
