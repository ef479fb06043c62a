//! `rescue`: a move whose cargo is the host's backup, and whose source is fenced if it ever comes back.

use std::collections::BTreeMap;
use std::rc::Rc;

use drover_capabilities::builtin;
use drover_protocol::domain::agent::Flag;
use drover_protocol::domain::content::Block;
use drover_protocol::format::json;
use drover_protocol::host::{LostTurn, Move, OldCopy, Rescue, Rescued, SessionView};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::sidecar::{
    self, Arrive, ArriveFromBackup, Bytes, CARGO_PIECE_BYTES, Destination, OpenRepo, Survey, WriteCargo,
};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use drover_system::log::OrLog;

use super::Lanes;
use super::moving::ANNOUNCEMENT_TIMEOUT;
use super::transfer::{Bundle, CommitTransfer};
use crate::features::command_context::CommandContext;
use crate::machines::{env_for, on_machine};
use crate::sessions::was_removed;
use crate::store::{Backup, Fence, LaneRecord};
use crate::tasks;

impl Lanes {
    pub async fn rescue(self: &Rc<Self>, context: &CommandContext, wanted: Rescue) -> Result<Rescued> {
        let session_id = self.sessions.find_current(&wanted.session).await?.session_id();
        let _move = context.unless_cancelled(self.moves.lock(&session_id)).await?;
        self.machines.set_rescuers_env(&session_id, wanted.caller.caller_env.clone());
        let rescued = self.rescue_locked(context, &session_id, wanted).await;
        self.machines.set_rescuers_env(&session_id, None);
        rescued
    }

    /// For a session whose machine was released with its disk, and has been created again.
    pub async fn restore_if_missing(self: &Rc<Self>, context: &CommandContext, session_id: &SessionId) -> Result<()> {
        let is_due = || self.machines.is_missing(session_id) && self.store.backups.state(session_id).reaches.is_some();
        if !is_due() {
            return Ok(());
        }
        let _move = context.unless_cancelled(self.moves.lock(session_id)).await?;
        let session = self.sessions.find(session_id)?;
        let backup = self.store.backups.get(session_id)?.unwrap_or_default();
        if is_due() && self.lost_turns(session_id, backup.seq)?.is_empty() {
            let dir = Some(session.dir).filter(|_| backup.objects.is_empty()).or(backup.checkout.map(|it| it.root));
            let wanted = Rescue { session: session.id, to: session.machine, dir, caller: Default::default() };
            self.rescue_locked(context, session_id, wanted).await?;
        } else if is_due() {
            let SessionView { name, machine, .. } = session;
            return Err(Error::new(
                Code::UnknownSession,
                format!("{machine} has ended with work that the backup of {name} lacks"),
            )
            .hint(format!("drover rescue {name} --to {machine} goes on from the backup, and says what is lost")));
        }
        Ok(())
    }

    async fn rescue_locked(
        self: &Rc<Self>,
        context: &CommandContext,
        session_id: &SessionId,
        wanted: Rescue,
    ) -> Result<Rescued> {
        let _backup = self.backups.lock(session_id).await;
        let session = self.sessions.find(session_id)?;
        let (from, to) = (session.machine_name(), MachineName::new(&wanted.to));
        self.machines.require(&to)?;
        let _in_use = self.machines.keep_in_use(&to);
        self.machines.await_link(&to).await;
        let backup = self.backup_to_rescue(&session, &to)?;
        let lost = self.lost_turns(session_id, backup.seq)?;
        let manifest = self.store.manifest(&session.agent)?;
        let manifest = if session.terminal { manifest.in_terminal()? } else { manifest };
        let (place, _commits) = self.plan_place(context, &session, &backup, &wanted).await?;
        let lane = match &place {
            Destination::Lane(lane) => Some(LaneRecord::new(&lane.home, &lane.checkout)),
            Destination::Folder(_) => None,
        };
        context.step(format!("taking the backup of turn {} to {to}", backup.turn)).await;
        let bundle = self.send_backup(context, session_id, &backup, &to).await?;
        let epoch = self.machines.with_summary(session_id, |_, it| it.epoch + 1).ok_or_else(was_removed)?;
        let arrive = Arrive {
            session_id: session.id.clone(),
            move_id: bundle.id(),
            from: session.machine.clone(),
            to: wanted.to,
            place,
            agent: session.agent.clone(),
            manifest: (!builtin().contains(&manifest)).then(|| json::to_value(&manifest)),
            caller_env: env_for(&to, wanted.caller.caller_env),
            rights: self.authority.record_rescue(session_id, &to, lane)?,
        };
        let _seal = self.seals.lock(session_id).await;
        let mut journal = self.machines.follow(session_id);
        let command = ArriveFromBackup { arrive, epoch };
        let arrival = self.machines.query(&to, &command);
        self.with_scripts(context, &to, session_id, arrival).await.map_err(|error| on_machine(&to, error))?;
        let is_announced = || self.machines.with_summary(session_id, |_, it| it.epoch >= epoch) != Some(false);
        let announced = async { while !is_announced() && journal.changed().await.is_ok() {} };
        let silent = Error::new(Code::Unreachable, format!("{to} has the session, and has not announced it"));
        tokio::time::timeout(ANNOUNCEMENT_TIMEOUT, announced)
            .await
            .map_err(|_| silent.hint("drover ls shows when it has"))?;
        self.ask_for_old_copies(&from);
        Ok(Rescued {
            session: self.sessions.find(session_id)?,
            backed_up_turn: backup.turn,
            with_handoff: !manifest.capabilities.has(Flag::CanMove),
            lost,
            last_heard_at: session.updated_at,
        })
    }

    fn backup_to_rescue(&self, session: &SessionView, to: &MachineName) -> Result<Backup> {
        let SessionView { name, machine, .. } = session;
        let session_id = session.session_id();
        if self.machines.is_up(&session.machine_name()) && !self.machines.is_missing(&session_id) {
            let hint = if *to == *machine {
                format!("drover send {name} goes on with it there")
            } else {
                format!("drover move {name} --to {to} takes it there with nothing lost")
            };
            return Err(
                Error::new(Code::InUse, format!("{name} needs no rescue: {machine} is up, and has it")).hint(hint)
            );
        }
        if let Some(destination) = &session.moving_to {
            return Err(Error::new(Code::Moving, format!("{name} was being moved to {destination}, and may be there"))
                .hint(format!("drover machine connect {destination} finds out")));
        }
        self.store.backups.get(&session_id)?.ok_or_else(|| {
            Error::new(Code::Unsupported, format!("{name} has no backup")).hint(format!(
                "only a session from drover run --backup has one; drover log {name} still shows its turns"
            ))
        })
    }

    /// Also returns the commits that the backup leaves out, on their way from the lane's home.
    async fn plan_place(
        &self,
        context: &CommandContext,
        session: &SessionView,
        backup: &Backup,
        wanted: &Rescue,
    ) -> Result<(Destination, Option<Bundle<'_>>)> {
        let to = MachineName::new(&wanted.to);
        let named_dir = |what: &str| {
            let message = format!("{what} on {}", session.machine);
            let hint = format!("name a folder on {to} with --dir: a clone of the project, or a new folder");
            wanted.dir.clone().ok_or_else(|| Error::new(Code::NoRepo, message).hint(hint))
        };
        let home = session.lane.as_ref().map(|lane| &lane.home).filter(|home| home.machine != session.machine);
        let (home_machine, checkout) = match (home, backup.checkout.clone()) {
            (Some(home), _) if !backup.objects.is_empty() => {
                self.authority.require_exchange(home, &session.machine_name())?;
                let machine = MachineName::new(&home.machine);
                let survey =
                    Survey { dir: Some(home.dir.clone()), base: session.lane.as_ref().map(|it| it.base.clone()) };
                let checkout =
                    self.machines.query(&machine, &survey).await.map_err(|error| on_machine(&machine, error))?;
                (machine, checkout)
            }
            (_, Some(checkout)) => {
                let open =
                    OpenRepo { project_id: checkout.project_id.clone(), dir: Some(named_dir("its repository was")?) };
                let root = self.machines.query(&to, &open).await.map_err(|error| on_machine(&to, error))?.repo;
                (to.clone(), sidecar::Checkout { root, ..checkout })
            }
            _ => return Ok((Destination::Folder(named_dir("its files were outside git, and are")?), None)),
        };
        let Rescue { session: typed, to: to_name, dir, caller } = wanted.clone();
        let as_move = Move { session: typed, to: to_name, dir, force: false, caller };
        let (mut place, holdings) = self.plan_lane(context, session, &home_machine, checkout, &as_move).await?;
        let mut commits = None;
        if let (Destination::Lane(plan), Some(holdings), Some(commit)) = (&mut place, holdings, &backup.base) {
            let transfer = CommitTransfer { from: &plan.home, commit, to: &to, holdings, with_included: false };
            commits = transfer.run(&self.machines, context).await?;
            plan.cargo = commits.as_ref().map(Bundle::id);
        }
        Ok((place, commits))
    }

    async fn send_backup(
        &self,
        context: &CommandContext,
        session_id: &SessionId,
        backup: &Backup,
        to: &MachineName,
    ) -> Result<Bundle<'_>> {
        let bundle = Bundle::on(&self.machines, to, &clock::new_id());
        let (mut offset, mut piece) = (0, Vec::new());
        let mut hashes = backup.chunks().peekable();
        while let Some(hash) = hashes.next() {
            piece.extend(self.store.backups.chunk(session_id, hash)?);
            if piece.len() as u64 >= CARGO_PIECE_BYTES || hashes.peek().is_none() {
                context.require_wanted()?;
                self.machines.query(to, &WriteCargo { cargo: bundle.id(), offset, bytes: Bytes::new(&piece) }).await?;
                offset += std::mem::take(&mut piece).len() as u64;
            }
        }
        Ok(bundle)
    }

    /// What the mirror holds after the event `after`: the turns in order, and then the prompts that still waited.
    fn lost_turns(&self, session_id: &SessionId, mut after: u64) -> Result<Vec<LostTurn>> {
        let mut turns = BTreeMap::<u64, LostTurn>::new();
        let mut queued: Vec<(String, String)> = Vec::new();
        while let (lines, last) = self.machines.events(session_id, after, u64::MAX)?
            && last > after
        {
            after = last;
            for Event { body, turn, .. } in lines.split(|&byte| byte == b'\n').filter_map(|line| json::parse(line).ok())
            {
                let new = || LostTurn { turn, ..LostTurn::default() };
                match (body, turn) {
                    (Body::System(System::Queued { prompt_id, text }), _) => queued.push((prompt_id, text)),
                    (Body::System(System::Dequeued { prompt_ids, .. }), _) => {
                        queued.retain(|(id, _)| !prompt_ids.contains(id))
                    }
                    (Body::User { message, prompt_id: Some(prompt_id), .. }, Some(turn)) => {
                        queued.retain(|(id, _)| *id != prompt_id);
                        let texts = message
                            .content
                            .iter()
                            .filter_map(|it| if let Block::Text { text, .. } = it { Some(&**text) } else { None });
                        let lost = turns.entry(turn).or_insert_with(new);
                        let all: Vec<&str> =
                            [&*lost.prompt].into_iter().chain(texts).filter(|it| !it.is_empty()).collect();
                        lost.prompt = all.join("\n");
                    }
                    (Body::System(System::Checkpoint { files, .. }), Some(turn)) => {
                        turns.entry(turn).or_insert_with(new).files = files
                    }
                    (Body::Assistant { .. } | Body::Result(_), Some(turn)) => {
                        turns.entry(turn).or_insert_with(new);
                    }
                    _ => {}
                }
            }
        }
        let waiting = queued.into_iter().map(|(_, prompt)| LostTurn { prompt, ..LostTurn::default() });
        Ok(turns.into_values().chain(waiting).collect())
    }

    /// A machine that comes back is fenced as its link opens. This finds out what it has kept.
    pub(super) fn ask_for_old_copies(self: &Rc<Self>, machine: &MachineName) {
        let is_awaited =
            |(_, fence): &(SessionId, Fence)| fence.awaits.as_ref() == Some(machine) && self.machines.is_up(machine);
        for (session_id, Fence { epoch, .. }) in self.store.backups.fences().into_iter().filter(is_awaited) {
            let (lanes, machine) = (Rc::clone(self), machine.clone());
            tasks::spawn(async move {
                let fence = sidecar::Fence { session_id: session_id.to_string(), epoch };
                let Some(kept) = lanes.machines.query(&machine, &fence).await.or_log("fence an old copy") else {
                    return;
                };
                let old_copy = kept.map(|it| OldCopy { machine: machine.into(), dir: it.dir, journal: it.journal });
                if lanes.store.backups.fence(&session_id).is_some_and(|it| it.epoch == epoch) {
                    lanes
                        .store
                        .backups
                        .set_fence(&session_id, Fence { epoch, awaits: None, old_copy })
                        .or_log("note an old copy");
                    lanes.sessions.publish(&session_id);
                }
            });
        }
    }
}
