//! Which files of direnv and mise a lane may load: those that the user has allowed in its home.

use drover_protocol::Env;
use drover_protocol::domain::lane::Home;
use drover_protocol::host::SessionView;
use drover_protocol::ids::MachineName;
use drover_protocol::sidecar::{AllowedEnvFiles, FindAllowedEnvFiles};
use drover_system::log::OrLog;

use super::Lanes;
use crate::machines::env_for;

/// Where a lane's agent works, or is about to.
pub(super) struct LanePlace<'a> {
    pub machine: &'a MachineName,
    pub subfolder: &'a str,
    pub is_sandboxed: bool,
}

impl<'a> LanePlace<'a> {
    pub fn of(session: &'a SessionView, machine: &'a MachineName) -> Self {
        let below_root = session.lane.as_ref().and_then(|lane| session.dir.strip_prefix(&lane.root));
        let subfolder = below_root.unwrap_or_default().trim_start_matches('/');
        Self { machine, subfolder, is_sandboxed: session.sandboxed }
    }
}

impl Lanes {
    pub(super) async fn allowed_env_files(
        &self,
        home: &Home,
        place: LanePlace<'_>,
        caller_env: Option<Env>,
    ) -> AllowedEnvFiles {
        let home_machine = MachineName::new(&home.machine);
        // A box's word counts only for that box. And mise would go on trusting what a sandboxed agent has changed.
        if place.is_sandboxed || !home_machine.is_local() && home_machine != *place.machine {
            return AllowedEnvFiles::default();
        }
        let find = FindAllowedEnvFiles {
            root: home.dir.clone(),
            subfolder: place.subfolder.to_owned(),
            caller_env: env_for(&home_machine, caller_env),
        };
        let found = self.machines.query(&home_machine, &find).await;
        found.or_log("find the allowed files of direnv and mise").unwrap_or_default()
    }
}
