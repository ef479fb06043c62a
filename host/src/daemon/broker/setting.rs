//! The targets and rules that hold for a session, and which target a command is for.

use drover_protocol::access::{Identify, Identity, Rule, TARGET_VARIABLE, Target, Tightening};
use drover_protocol::{Code, Error, Result};

use super::Errand;
use crate::access::classify::Classified;
use crate::daemon::access::targets;
use crate::daemon::commands::lanes::require_exchange;
use drover_protocol::text::pattern;

/// The session's targets, and its project's rules.
pub(super) struct Setting {
    pub targets: Vec<Target>,
    pub rules: Vec<Rule<Tightening>>,
}

impl Setting {
    pub(super) fn named(&self, name: &str) -> Result<&Target> {
        self.targets.iter().find(|target| target.name == name).ok_or_else(|| {
            Error::new(Code::UnknownTarget, format!("this session has no target called {name:?}"))
                .hint("check_grant lists them")
        })
    }

    /// None if the command needs none.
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

/// Of `[ssh://][USER@]HOST[:PORT]`.
fn host_of(destination: &str) -> &str {
    let address = destination.rsplit_once('@').map_or(destination, |(_, address)| address).trim_start_matches("ssh://");
    address.split_once(':').map_or(address, |(host, _)| host)
}

impl Errand<'_> {
    pub(super) async fn setting(&self) -> Result<Setting> {
        // With its target lost, a tool would run on the user's own login.
        if let Some(loss) = self.host.lock().store.loss()? {
            return Err(loss.error().hint("tell the user; drover doctor says what to do"));
        }
        let Identity { project_id, mut rules, .. } =
            self.host.query(&self.machine, &Identify { dir: Some(self.caller.dir.clone()) }).await?;
        // The agent can edit its lane's project file, but not its home's.
        if let Some(home) = self.caller.lane.as_ref().map(|lane| &lane.home) {
            let found = match require_exchange(self.host, home, &self.machine) {
                Ok(()) => self.host.query(&home.machine, &Identify { dir: Some(home.dir.clone()) }).await,
                Err(untrusted) => Err(untrusted),
            };
            rules.extend(found.map_or(vec![Rule::always_ask()], |home| home.rules));
        }
        let project_id = self.caller.lane.as_ref().map(|lane| lane.project_id.clone()).or(project_id);
        Ok(Setting { targets: targets::of_project(self.host, project_id.as_deref())?, rules })
    }
}
