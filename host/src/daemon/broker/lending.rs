//! What an agent's shims and access tools ask for.

use drover_capabilities::Access;
use drover_protocol::access::{
    Grant, GrantState, Identify, Identity, Loan, Rule, Scope, Scopes, TARGET_VARIABLE, Target, Tightening, WITH,
};
use drover_protocol::ask::{AskKind, AskRequest};
use drover_protocol::{Code, Error, Millis, Result, json};
use drover_system::{clock, hash};
use serde_json::{Value, json};

use super::Errand;
use crate::access::classify::{self, Classified};
use crate::access::grant::{self, HOUR_MS, Happening};
use crate::access::policy::{self, Request, Ruling};
use crate::credentials::{self, ssh_agent};
use crate::daemon::access::{grants, targets};
use crate::pattern;
use crate::store::Entry;

const LONGEST_MS: Millis = 12 * HOUR_MS;

/// The session's targets, and its project's rules.
struct Setting {
    targets: Vec<Target>,
    rules: Vec<Rule<Tightening>>,
}

impl Setting {
    fn named(&self, name: &str) -> Result<&Target> {
        self.targets.iter().find(|target| target.name == name).ok_or_else(|| {
            Error::new(Code::UnknownTarget, format!("this session has no target called {name:?}"))
                .hint("check_grant lists them")
        })
    }

    /// None if the command needs none.
    fn for_command(&self, tool: &str, command: &Classified, named: Option<&str>) -> Result<Option<&Target>> {
        let host = command
            .subject
            .as_deref()
            .unwrap_or_default()
            .rsplit('@')
            .next()
            .unwrap_or_default()
            .trim_start_matches("ssh://");
        let is_for_host = |target: &Target| {
            target.hosts.is_empty()
                || pattern::fits_list(target.hosts.iter().map(String::as_str), host.split(':').next().unwrap_or(host))
        };
        let mut found: Vec<&Target> =
            self.targets.iter().filter(|target| target.tool == tool && is_for_host(target)).collect();
        if found.is_empty() || command.scopes.is_empty() {
            return Ok(None);
        }
        let names = found.iter().map(|target| &*target.name).collect::<Vec<_>>().join(", ");
        found.retain(|target| {
            named.is_none_or(|named| named == target.name) && (target.prod || !command.is_for_production)
        });
        if found.iter().any(|target| !target.prod) {
            found.retain(|target| !target.prod);
        }
        match found[..] {
            [target] => Ok(Some(target)),
            [] if command.is_for_production => Err(Error::new(
                Code::Denied,
                "that command is for production, and needs a target that was added with --prod",
            )),
            _ => Err(Error::new(Code::Ambiguous, format!("{tool} has these targets here: {names}"))
                .hint(format!("put {TARGET_VARIABLE}=NAME in front of the command"))),
        }
    }
}

impl Errand<'_> {
    async fn setting(&self) -> Result<Setting> {
        let Identity { project_id, mut rules, .. } =
            self.host.query(&self.machine, &Identify { dir: Some(self.caller.dir.clone()) }).await?;
        // The agent can edit its lane's project file, but not its home's.
        if let Some(home) = self.caller.lane.as_ref().map(|lane| &lane.home) {
            let found = self.host.query(&home.machine, &Identify { dir: Some(home.dir.clone()) }).await;
            rules.extend(found.map_or(vec![Rule::always_ask()], |home| home.rules));
        }
        let project_id = self.caller.lane.as_ref().map(|lane| lane.project_id.clone()).or(project_id);
        Ok(Setting { targets: targets::of_project(self.host, project_id.as_deref())?, rules })
    }

    fn own_grants(&self) -> Result<Vec<Grant>> {
        let mut open = grants::end_those_due(self.host)?;
        open.retain(|grant| grant.session_id == self.caller.id && grant.state == GrantState::Active);
        Ok(open)
    }

    /// A grant that covers `scopes`, unless the user has narrowed it. It waits for the user where the policy asks.
    async fn grant_for(
        &self,
        setting: &Setting,
        target: &Target,
        scopes: &Scopes,
        duration_ms: Millis,
        purpose: &str,
    ) -> Result<Grant> {
        let (id, standing, is_read_only) =
            (self.own_id("grant"), self.own_grants()?, self.own_access()? == Access::Plan);
        let (rules, earlier) = {
            let state = self.host.lock();
            (state.store.rules()?, state.store.grant(&id)?)
        };
        let request = Request { target, scopes, agent: &self.caller.agent, machine: &self.machine, is_read_only };
        let ruling = policy::decide(&request, &rules, &setting.rules, &standing, clock::now());
        let grant = match (&ruling, earlier) {
            (Ruling::Standing(grant), _) => return Ok(Grant::clone(grant)),
            (Ruling::Deny(why), Some(_)) => return Err(Error::new(Code::Denied, *why)),
            (_, Some(earlier)) => earlier,
            (_, None) => {
                // A user who is asked anyway is spared the next ask, for a read.
                let with_read = scopes.iter().copied().chain([Scope::Read]).collect();
                let scopes = if ruling == Ruling::Ask && target.tool != "ssh" { with_read } else { scopes.clone() };
                self.request(id, target, scopes, duration_ms, purpose)?
            }
        };
        if grant.state == GrantState::Requested {
            let happening = match ruling {
                Ruling::Allow => Happening::Allow { by: "a rule", for_ms: None, scopes: Scopes::new() },
                Ruling::Deny(why) => Happening::Deny(why.to_owned()),
                _ => return self.ask_for(&grant, target).await,
            };
            grants::advance(self.host, &grant.id, happening, None)?;
        }
        let refusal = if let Ruling::Deny(why) = ruling { why } else { "the request has been refused" };
        self.host
            .lock()
            .store
            .grant(&grant.id)?
            .filter(|grant| grant.state == GrantState::Active)
            .ok_or_else(|| Error::new(Code::Denied, refusal))
    }

    fn request(
        &self,
        id: String,
        target: &Target,
        scopes: Scopes,
        duration_ms: Millis,
        purpose: &str,
    ) -> Result<Grant> {
        let grant = Grant {
            id,
            state: GrantState::Requested,
            session_id: self.caller.id.clone(),
            session: self.caller.name.clone(),
            machine: self.machine.clone(),
            since_seq: self.caller.last_seq,
            target: target.name.clone(),
            scopes,
            duration_ms,
            purpose: purpose.to_owned(),
            requested_at: clock::now(),
            expires_at: None,
            used_at: None,
        };
        let detail = format!("{} on {} wants {}: {purpose}", grant.session, grant.machine, Scope::list(&grant.scopes));
        self.host.lock().store.save_grant(&grant, None, Entry::about(&grant, "requested", &detail))?;
        self.host.grants_changed.send_replace(());
        Ok(grant)
    }

    async fn ask_for(&self, grant: &Grant, target: &Target) -> Result<Grant> {
        let Grant { id, scopes, duration_ms, purpose, .. } = grant;
        let (name, kind) = (&target.name, if target.prod { " (PRODUCTION)" } else { "" });
        let description =
            format!("{} on {name}{kind}, for {} min\n{purpose}", Scope::list(scopes), duration_ms.div_ceil(60_000));
        let input = json!({"description": description, "grant_id": id, "target": name, "tool": target.tool, "prod": target.prod, "scopes": scopes, "duration_ms": duration_ms, "purpose": purpose});
        let current = || self.host.lock().store.grant(id).ok().flatten();
        let mut changed = self.host.grants_changed.subscribe();
        let answer = tokio::select! {
            answer = self.ask(AskRequest { kind: AskKind::Grant, ..AskRequest::permission("Access", input, None, false) }) => answer.map(drop),
            () = async { while current().is_some_and(|grant| grant.state != GrantState::Revoked) && changed.changed().await.is_ok() {} } => Ok(()),
        };
        match &answer {
            Err(Error { code: Code::Denied, message, .. }) => {
                drop(grants::advance(self.host, id, Happening::Deny(message.clone()), None))
            }
            Err(_) if current().is_some_and(|grant| grant.state == GrantState::Requested) => {
                drop(grants::advance(self.host, id, Happening::Revoke("the request was withdrawn"), None))
            }
            _ => {}
        }
        answer?;
        current()
            .filter(|grant| grant.state == GrantState::Active)
            .ok_or_else(|| Error::new(Code::Denied, "the request was revoked"))
    }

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
        let grant = self.host.lock().store.grant_of_loan(loan_id)?.filter(|grant| grant.session_id == self.caller.id);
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
        name.map(|name| setting.named(name)).transpose()?;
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
        Ok(
            json!({"run": format!("{WITH} {name} COMMAND ARGUMENTS"), "variables_that_it_gets": variables, "grant": brief(&grant)}),
        )
    }
}

fn brief(grant: &Grant) -> Value {
    json!({"target": grant.target, "scopes": grant.scopes, "seconds_left": grant.expires_at.map(|at| at.saturating_sub(clock::now()) / 1000)})
}
