//! The part of a move that may refuse it before the session is touched.

use drover_capabilities::{builtin, require};
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::lane::Home;
use drover_protocol::format::json;
use drover_protocol::host::{Move, SessionView};
use drover_protocol::ids::MachineName;
use drover_protocol::sidecar::{Arrive, Checkout, Depart, Destination, LanePlan, OpenRepo, RepoContents, Survey};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::Lanes;
use super::env_files::LanePlace;
use crate::features::command_context::CommandContext;
use crate::machines::{env_for, on_machine};
use crate::sessions::was_removed;

pub(super) struct MovePlan {
    pub arrive: Arrive,
    /// What the repository at the destination need not be sent. None if only the conversation moves.
    pub holdings: Option<RepoContents>,
}

impl Lanes {
    pub(super) async fn plan_move(
        &self,
        context: &CommandContext,
        session: &SessionView,
        wanted: &Move,
    ) -> Result<MovePlan> {
        let to = MachineName::new(&wanted.to);
        let manifest = self.store.manifest(&session.agent)?;
        let manifest = if session.terminal { manifest.in_terminal()? } else { manifest };
        require(&manifest, Flag::CanMove, "take its conversation to another machine")?;
        if session.outbox > 0 {
            let SessionView { name, machine, .. } = session;
            let mut hint = format!("wait until {machine} has it");
            if session.backed_up_turn.is_some() && !self.machines.is_up(&session.machine_name()) {
                hint += &format!("; if that is gone for good: drover rescue {name} --to {to}");
            }
            return Err(Error::new(Code::InUse, format!("the outbox still holds something for {name}")).hint(hint));
        }
        let home = match &session.lane {
            Some(lane) => lane.home.clone(),
            None => Home { machine: session.machine.clone(), dir: session.dir.clone() },
        };
        let home_machine = MachineName::new(&home.machine);
        self.authority.require_exchange(&home, &session.machine_name())?;
        let survey = Survey { dir: Some(home.dir), base: session.lane.as_ref().map(|lane| lane.base.clone()) };
        let (place, holdings) = match self.machines.query(&home_machine, &survey).await {
            Ok(checkout) => self.plan_lane(context, session, &home_machine, checkout, wanted).await?,
            Err(error @ Error { code: Code::NoRepo, .. }) if session.lane.is_none() => {
                let hint = format!(
                    "its files can't travel; name a folder on {to} with --dir, and the conversation goes there"
                );
                let dir = wanted.dir.clone().ok_or_else(|| error.hint(hint))?;
                (Destination::Folder(dir), None)
            }
            Err(error) => return Err(on_machine(&home_machine, error)),
        };
        // If the session has been there before, its sealed copy may still be in the way.
        let epoch = self.machines.with_summary(&session.session_id(), |_, it| it.epoch).ok_or_else(was_removed)?;
        self.machines.query(&to, &Depart { session_id: session.id.clone(), epoch }).await?;
        let arrive = Arrive {
            session_id: session.id.clone(),
            move_id: clock::new_id(),
            from: session.machine.clone(),
            to: wanted.to.clone(),
            place,
            agent: session.agent.clone(),
            manifest: (!builtin().contains(&manifest)).then(|| json::to_value(&manifest)),
            caller_env: env_for(&to, wanted.caller.caller_env.clone()),
            rights: None,
        };
        Ok(MovePlan { arrive, holdings })
    }

    /// Opens the repository at the destination. Also returns what it holds.
    pub(super) async fn plan_lane(
        &self,
        context: &CommandContext,
        session: &SessionView,
        home_machine: &MachineName,
        checkout: Checkout,
        wanted: &Move,
    ) -> Result<(Destination, Option<RepoContents>)> {
        let to = MachineName::new(&wanted.to);
        let home = Home { machine: home_machine.to_string(), dir: checkout.root.clone() };
        let setup = checkout.project.script(&checkout.project.setup);
        if !setup.commands.is_empty() {
            self.require_trust(context, home_machine, &checkout, wanted.caller.interactive).await?;
        }
        let dir = wanted.dir.clone().or_else(|| (*home_machine == to).then(|| home.dir.clone()));
        let open = OpenRepo { project_id: checkout.project_id.clone(), dir };
        let holdings = self.machines.query(&to, &open).await.map_err(|error| on_machine(&to, error))?;
        self.authority.allow_exchange(&home, &to)?;
        let mut place = LanePlace::of(session, &to);
        if session.lane.is_none() {
            place.subfolder = &checkout.subfolder;
        }
        let allowed_env_files = self.allowed_env_files(&home, place, wanted.caller.caller_env.clone()).await;
        let plan = LanePlan { repo: holdings.repo.clone(), home, checkout, cargo: None, setup, allowed_env_files };
        Ok((Destination::Lane(plan.into()), Some(holdings)))
    }
}
