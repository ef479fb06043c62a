//! A lane's end: the proof that its home still has what landed, and `restore`.

use drover_protocol::domain::lane::{RemovedLane, name_some};
use drover_protocol::host::{Restored, SessionView};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::sidecar::{DiscardLane, FindLanding, RemovedLanes, Restore, Unarchive};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use futures_util::future::join_all;

use super::Lanes;
use super::sharing::lane_of;
use crate::features::command_context::CommandContext;
use crate::features::launch::Creation;
use crate::names::{ambiguous, starts_id};
use crate::sessions::was_removed;

impl Lanes {
    /// A lane's machine knows that its work has landed, but not whether the base has lost that work since.
    /// `command` is the one that the user has given, for the hint.
    pub async fn require_landing_kept(&self, session: &SessionView, command: &str) -> Result<()> {
        let Some(landing) = &session.landed else { return Ok(()) };
        let name = &session.name;
        let home = &landing.home;
        if self.authority.require_exchange(home, &session.machine_name()).is_err() {
            return Ok(());
        }
        let place = format!("{} of {}:{}", landing.base, home.machine, home.dir);
        let find = FindLanding { landing: landing.clone() };
        let message = match self.machines.query(&MachineName::new(&home.machine), &find).await {
            Ok(true) => return Ok(()),
            // It landed in another lane, which was itself removed only with proof or by force.
            Err(Error { code: Code::NoSuchDir, .. }) if landing.base.starts_with("agent/") => return Ok(()),
            Ok(false) => format!("{name} has landed, but {place} no longer holds that work"),
            Err(error) => format!("nothing shows that {place} still holds the work of {name}: {error}"),
        };
        Err(Error::new(Code::InUse, message)
            .hint(format!("keep it with drover land {name}, or drop it with drover {command} {name} --force")))
    }

    async fn kept_on(&self, machine: &MachineName) -> Result<Vec<RemovedLane>> {
        let lanes = self.machines.query(machine, &RemovedLanes {}).await?;
        Ok(lanes.into_iter().map(|lane| RemovedLane { machine: machine.to_string(), ..lane }).collect())
    }

    /// What `machine` keeps of the lane that this session has just left.
    pub(super) async fn kept_of(&self, machine: &MachineName, session_id: &SessionId) -> Result<Option<RemovedLane>> {
        Ok(self.kept_on(machine).await?.into_iter().find(|lane| *session_id == lane.session_id))
    }

    /// Tells the user whether the lane that they have removed can be restored.
    pub async fn tell_what_is_kept(&self, context: &CommandContext, session: &SessionView) {
        let kept = self.kept_of(&session.machine_name(), &session.session_id()).await;
        let Some(kept) = kept.or_log("look for the removed lane") else { return };
        let Some(kept) = kept.filter(|kept| kept.moved_to.is_none()) else {
            return context.step(format!("its lane can't be restored: {} has no room for it", session.machine)).await;
        };
        let mut text = format!("drover restore {} brings it back for a week", session.name);
        if !kept.left_out.is_empty() {
            text += &format!(", without {}, for lack of room", name_some(&kept.left_out, 10));
        }
        context.step(text).await;
    }

    /// Those of all machines, the newest first.
    pub async fn removed(&self, context: &CommandContext) -> Vec<RemovedLane> {
        self.machines.await_links().await;
        let listings = self.machines.views().into_iter().map(async |view| {
            let machine = MachineName::new(view.name);
            if self.machines.is_up(&machine)
                && let Some(kept) = self.kept_on(&machine).await.or_log("list a machine's removed lanes")
            {
                return kept;
            }
            context.step(format!("{machine} can't be asked for its removed lanes now")).await;
            Vec::new()
        });
        let mut all = join_all(listings).await.concat();
        all.sort_by_key(|lane| std::cmp::Reverse(lane.removed_at));
        all
    }

    async fn find_removed(&self, context: &CommandContext, typed: &str) -> Result<RemovedLane> {
        let mut all = self.removed(context).await;
        if let Some(newest) = all.iter().find(|lane| lane.name == typed) {
            return Ok(newest.clone());
        }
        all.retain(|lane| starts_id(typed, &lane.id));
        match &all[..] {
            [only] => Ok(only.clone()),
            [] if self.sessions.find(typed).is_ok_and(|session| !session.archived) => {
                Err(Error::new(Code::AlreadyExists, format!("{typed} is not removed")).hint("drover ls shows it"))
            }
            [] => Err(Error::new(Code::UnknownSession, format!("no removed lane is called \"{typed}\""))
                .hint("drover restore lists them; a session without a lane is not kept")),
            _ => Err(ambiguous(typed, "removed lane", all.iter().map(|lane| format!("{} {}", lane.id, lane.name)))),
        }
    }

    pub async fn discard(&self, context: &CommandContext, typed: &str) -> Result<RemovedLane> {
        let removed = self.find_removed(context, typed).await?;
        self.machines
            .query(&MachineName::new(&removed.machine), &DiscardLane { removed_id: removed.id.clone() })
            .await?;
        Ok(removed)
    }

    pub async fn restore(&self, context: &CommandContext, typed: &str) -> Result<Restored> {
        let archived = self.sessions.find_current(typed).await.ok().filter(|session| session.archived);
        let removed = match &archived {
            Some(session) if session.name == typed => return self.unarchive(session).await,
            _ => self.find_removed(context, typed).await,
        };
        let owner = removed.as_ref().ok().filter(|lane| lane.moved_to.is_none());
        let owner = owner.map_or(archived.filter(|_| removed.is_err()), |lane| {
            self.sessions.view(&SessionId::new(&lane.session_id))
        });
        if let Some(session) = owner.filter(|session| session.archived) {
            return self.unarchive(&session).await;
        }
        let RemovedLane { id: removed_id, session_id, name, agent, machine, left_out, moved_to, .. } = removed?;
        let session_id = SessionId::new(session_id);
        let machine = MachineName::new(machine);
        if moved_to.is_some() {
            let lane = self.machines.query(&machine, &Restore { removed_id, name }).await?.lane;
            return Ok(Restored {
                machine: machine.into(),
                dir: lane.root,
                branch: lane.branch,
                session: None,
                left_out,
            });
        }
        // It gets the rights that it had, and never those that its machine reports now.
        let record = self.store.removed_record(&session_id)?.filter(|record| record.machine == machine);
        let mut names = std::iter::once(name.clone()).chain((2..100).map(|number| format!("{name}-{number}")));
        let name = names.find(|name| self.sessions.free_name(&agent, Some(name)).is_ok());
        let creation =
            Creation { session_id: &session_id, machine: &machine, agent: &agent, name, record: record.clone() };
        if let Err(error) = self.launcher.create(creation, |name| Restore { removed_id, name }).await {
            // The next try needs the record too.
            if let Some(record) = record.filter(|_| self.sessions.record(&session_id).is_none()) {
                self.store.save_removed_record(&session_id, &record)?;
            }
            return Err(error);
        }
        let session = self.sessions.find(&session_id)?;
        let lane = lane_of(&session)?;
        Ok(Restored { machine: machine.into(), dir: lane.root, branch: lane.branch, session: Some(session), left_out })
    }

    async fn unarchive(&self, session: &SessionView) -> Result<Restored> {
        let session_id = session.session_id();
        let (machine, summary) = self.machines.summary(&session_id).ok_or_else(was_removed)?;
        let mut lane = None;
        let mut left_out = Vec::new();
        if summary.lane.is_some() {
            left_out = self.kept_of(&machine, &session_id).await?.map(|kept| kept.left_out).unwrap_or_default();
            let restore = Restore { removed_id: format!("{session_id}-{}", summary.epoch), name: summary.name };
            let name = &session.name;
            let restored = self.machines.query(&machine, &restore).await.map_err(|error| match error.code {
                Code::UnknownSession => {
                    Error::new(error.code, format!("{name} can't go on: its lane is no longer kept"))
                        .hint(format!("drover log {name} has its transcript, and drover rm {name} forgets it"))
                }
                _ => error,
            });
            lane = Some(restored?.lane);
        }
        let branch = lane.as_ref().map(|lane| lane.branch.clone());
        let unarchive = Unarchive { session_id: session.id.clone(), branch: branch.clone() };
        self.machines.new_command(&machine, &session_id, &unarchive).await?;
        Ok(Restored {
            machine: machine.into(),
            dir: lane.map_or(summary.dir, |lane| lane.root),
            branch: branch.unwrap_or_default(),
            session: Some(self.sessions.find(&session_id)?),
            left_out,
        })
    }
}
