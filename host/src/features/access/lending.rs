//! The tools with which an agent, or its shims, ask for access.

use drover_protocol::domain::access::{Grant, Loan, Scope, Scopes, Target, WITH};
use drover_protocol::format::json;
use drover_protocol::{Code, Error, Millis, Result};
use drover_system::clock;
use serde_json::{Value, json};

use super::TargetAccess;
use super::grant_requests::{GrantRequest, is_for_caller};
use crate::authority::access::classify;
use crate::authority::access::grant::{self, GrantEvent, HOUR_MS};
use crate::authority::credentials;
use crate::features::tool_call::ToolCall;
use crate::store::Entry;

const LONGEST_GRANT_MS: Millis = 12 * HOUR_MS;

impl TargetAccess {
    /// Gives a loan, or null if the command runs without a credential.
    pub async fn lend(&self, call: &ToolCall<'_>, tool: &str, args: &[String], named: Option<&str>) -> Result<Value> {
        let allowed = self.targets_of_caller(call).await?;
        let (target, scopes) = if tool == WITH {
            (allowed.named(named.unwrap_or_default())?, Scope::ALL.into())
        } else {
            let command = classify::table(tool)?.classify(args);
            let Some(target) = allowed.for_command(tool, &command, named)? else { return Ok(Value::Null) };
            credentials::aws::require_usable_for(target, command.subject.as_deref())?;
            (target, command.scopes)
        };
        let words = [tool].into_iter().chain(args.iter().map(String::as_str));
        let line = shlex::try_join(words).map_err(|_| Error::new(Code::BadRequest, "an argument holds a NUL"))?;
        let request = GrantRequest { target, scopes: &scopes, duration_ms: HOUR_MS, purpose: &line };
        let grant = self.obtain_grant(call, &allowed, request).await?;
        if !grant.scopes.is_superset(&scopes) {
            return Err(narrowed(&grant));
        }
        let loan = Loan { loan_id: call.derived_id("loan").into(), ..self.loan_of(call, target, &scopes).await? };
        // The grant may end while the link is down, so it is checked once the credential can be sent.
        if !call.await_link().await {
            return Err(call.await_end().await);
        }
        self.end_due_grants()?;
        self.advance_grant(&grant.id, GrantEvent::Use(line), Some(&loan.loan_id))?;
        Ok(json::to_value(&loan))
    }

    pub fn give_back(&self, call: &ToolCall, loan_id: &str, exit_code: i32) -> Result<Value> {
        let grant = self.grant_of_loan(call, loan_id)?;
        self.store.end_loan(loan_id, Entry::about(&grant, "finished", &format!("exit code {exit_code}")))?;
        Ok(Value::Null)
    }

    /// Answers a message to the ssh agent.
    pub async fn sign(&self, call: &ToolCall<'_>, loan_id: &str, message: &str) -> Result<Value> {
        let grant = self.grant_of_loan(call, loan_id)?;
        let target = self.find_target(&grant.target)?;
        let require_usable = || {
            let is_it = |own: &Grant| own.id == grant.id && grant::is_usable(own, clock::now());
            let has_ended = || Error::new(Code::Denied, format!("the grant for {} has ended", grant.target));
            self.grants_of_caller(call)?.into_iter().find(is_it).ok_or_else(has_ended)
        };
        require_usable()?;
        let signature = self.signature_of(call, &target, message).await?;
        // That may have waited for a laptop.
        require_usable().map(|_| signature.into())
    }

    pub async fn request_access(
        &self,
        call: &ToolCall<'_>,
        name: &str,
        scopes: &Scopes,
        minutes: Option<f64>,
        purpose: &str,
    ) -> Result<Value> {
        if scopes.is_empty() {
            return Err(Error::new(Code::BadRequest, "name at least one scope"));
        }
        let allowed = self.targets_of_caller(call).await?;
        let duration_ms =
            minutes.map_or(HOUR_MS, |minutes| (minutes * 60_000.0) as Millis).clamp(1_000, LONGEST_GRANT_MS);
        let request = GrantRequest { target: allowed.named(name)?, scopes, duration_ms, purpose };
        Ok(brief(&self.obtain_grant(call, &allowed, request).await?))
    }

    pub async fn check_grant(&self, call: &ToolCall<'_>, name: Option<&str>) -> Result<Value> {
        let allowed = self.targets_of_caller(call).await?;
        let grants = self.grants_of_caller(call)?;
        if let Some(name) = name {
            allowed.named(name)?;
        }
        let describe = |target: &Target| {
            let own: Vec<Value> = grants.iter().filter(|grant| grant.target == target.name).map(brief).collect();
            json!({"target": target.name, "tool": target.tool, "production": target.prod, "grants": own})
        };
        Ok(allowed.targets.iter().filter(|target| name.is_none_or(|name| name == target.name)).map(describe).collect())
    }

    /// The credential itself would reach the model and its transcript, so the answer is a command that uses it.
    pub async fn get_credential(&self, call: &ToolCall<'_>, name: &str, purpose: &str) -> Result<Value> {
        let allowed = self.targets_of_caller(call).await?;
        let target = allowed.named(name)?;
        let all_scopes = Scope::ALL.into();
        let request = GrantRequest { target, scopes: &all_scopes, duration_ms: HOUR_MS, purpose };
        let grant = self.obtain_grant(call, &allowed, request).await?;
        if grant.scopes != all_scopes {
            return Err(narrowed(&grant).hint(format!("run {} itself", target.tool)));
        }
        let table = classify::table(&target.tool)?;
        let variables =
            table.lends.as_ref().map_or(&table.variables[..table.variables.len().min(3)], std::slice::from_ref);
        let run = format!("{WITH} {name} COMMAND ARGUMENTS");
        Ok(json!({"run": run, "variables_that_it_gets": variables, "grant": brief(&grant)}))
    }

    fn grant_of_loan(&self, call: &ToolCall, loan_id: &str) -> Result<Grant> {
        let grant = self.store.grant_of_loan(loan_id)?.filter(|grant| is_for_caller(grant, call));
        grant.ok_or_else(|| Error::new(Code::Forbidden, "this session has no such loan"))
    }
}

fn narrowed(grant: &Grant) -> Error {
    Error::new(Code::Denied, format!("the user allowed only: {}", Scope::list(&grant.scopes)))
}

fn brief(grant: &Grant) -> Value {
    let seconds_left = grant.expires_at.map(|at| at.saturating_sub(clock::now()) / 1000);
    json!({"target": grant.target, "scopes": grant.scopes, "seconds_left": seconds_left})
}
