//! The targets and rules that hold for a session, and which target a command is for.

use drover_protocol::domain::access::{ProjectVerdict, Rule, TARGET_VARIABLE, Target};
use drover_protocol::domain::lane::Home;
use drover_protocol::ids::MachineName;
use drover_protocol::sidecar::{Identify, Identity};
use drover_protocol::text::pattern;
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;

use super::TargetAccess;
use crate::authority::access::classify::Classified;
use crate::features::tool_call::ToolCall;

/// The session's targets, and its project's rules.
pub(super) struct SessionTargets {
    pub targets: Vec<Target>,
    pub rules: Vec<Rule<ProjectVerdict>>,
}

impl SessionTargets {
    pub(super) fn named(&self, name: &str) -> Result<&Target> {
        self.targets.iter().find(|target| target.name == name).ok_or_else(|| {
            Error::new(Code::UnknownTarget, format!("this session has no target called {name:?}"))
                .hint("check_grant lists them")
        })
    }

    /// None if the command needs no credential.
    pub(super) fn for_command(&self, tool: &str, command: &Classified, named: Option<&str>) -> Result<Option<&Target>> {
        let host = host_of(command.subject.as_deref().unwrap_or_default());
        let is_for_host = |target: &Target| {
            target.hosts.is_empty() || pattern::fits_list(target.hosts.iter().map(String::as_str), host)
        };
        let mut found: Vec<&Target> =
            self.targets.iter().filter(|target| target.tool == tool && is_for_host(target)).collect();
        if found.is_empty() || command.scopes.is_empty() {
            return Ok(None);
        }
        command.refuse_own_credential(tool)?;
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

/// The HOST of `[ssh://][USER@]HOST[:PORT]`.
fn host_of(destination: &str) -> &str {
    let address = destination.rsplit_once('@').map_or(destination, |(_, address)| address).trim_start_matches("ssh://");
    address.split_once(':').map_or(address, |(host, _)| host)
}

impl TargetAccess {
    pub(super) async fn targets_of_caller(&self, call: &ToolCall<'_>) -> Result<SessionTargets> {
        // A tool whose target was lost would run on the user's own login.
        if let Some(loss) = self.store.loss()? {
            return Err(loss.error().hint("tell the user; drover doctor says what to do"));
        }
        let Identity { project_id, mut rules, .. } =
            self.machines.query(&call.machine, &Identify { dir: Some(call.caller.dir.clone()) }).await?;
        // The agent can edit its lane's project file, but not its home's.
        if let Some(lane) = &call.caller.lane {
            let home_rules =
                self.rules_of_home(&lane.home, &call.machine).await.or_log("read the rules of a lane's home");
            rules.extend(home_rules.unwrap_or_else(|| vec![Rule::always_ask()]));
        }
        let project_id = call.caller.lane.as_ref().map(|lane| lane.project_id.clone()).or(project_id);
        Ok(SessionTargets { targets: self.targets_of_project(project_id.as_deref())?, rules })
    }

    async fn rules_of_home(&self, home: &Home, lane_machine: &MachineName) -> Result<Vec<Rule<ProjectVerdict>>> {
        self.authority.require_exchange(home, lane_machine)?;
        let identify = Identify { dir: Some(home.dir.clone()) };
        Ok(self.machines.query(&MachineName::new(&home.machine), &identify).await?.rules)
    }
}
