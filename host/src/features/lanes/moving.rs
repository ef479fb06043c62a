//! `move`. The source is sealed first, and is unsealed only when the destination can no longer take the session.
//! So whatever dies on the way, the session is whole, and live in at most one place.

use std::rc::Rc;
use std::time::Duration;

use drover_protocol::domain::lane::{Departure, name_some};
use drover_protocol::domain::state::Hold;
use drover_protocol::format::json;
use drover_protocol::host::{Change, Link, Move, SessionView};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::event::{Body, Event, System};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{
    Arrive, CloseMove, Depart, Destination, Identify, PackSession, RepoContents, Seal, Unseal,
};
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;

use super::Lanes;
use super::move_plan::MovePlan;
use super::transfer::Bundle;
use crate::features::command_context::CommandContext;
use crate::keyed_mutex::KeyGuard;
use crate::machines::on_machine;
use crate::sessions::was_removed;
use crate::store::LaneRecord;
use crate::tasks;

/// How long a destination that has the session may take to announce it.
pub(super) const ANNOUNCEMENT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long an unfinished move is left alone after a failed try at ending it.
const RETRY_DELAY: Duration = Duration::from_secs(1);

impl Lanes {
    /// Starts the tasks that keep backups, and that end this host's unfinished moves as soon as their machines are back.
    pub fn start(self: &Rc<Self>) {
        let lanes = Rc::clone(self);
        tasks::supervise(tracing::info_span!("moves"), move || Rc::clone(&lanes).finish_moves());
        let lanes = Rc::clone(self);
        tasks::supervise(tracing::info_span!("backups"), move || Rc::clone(&lanes).keep_backups());
    }

    pub async fn move_session(&self, context: &CommandContext, wanted: Move) -> Result<SessionView> {
        let session = self.sessions.find_current(&wanted.session).await?;
        session.require_unarchived()?;
        let session_id = session.session_id();
        let to = MachineName::new(&wanted.to);
        self.machines.require(&to)?;
        let _in_use = self.machines.keep_in_use(&to);
        self.machines.await_link(&to).await;
        if self.moves.is_locked(&session_id) {
            context.step(format!("waiting for another move of {}", session.name)).await;
        }
        {
            let _seal = self.seals.lock(&session_id).await;
            self.conclude_move(&session_id, !wanted.force).await?;
        }
        let _move = context.unless_cancelled(self.moves.lock(&session_id)).await?;
        let moved = self.move_unless_there(context, &session_id, &wanted).await;
        self.lift_move_pause(&session_id, wanted.caller.caller_env).await.or_log("lift a move's pause");
        moved?;
        self.sessions.find(&session_id)
    }

    /// Waits while a move may have the session sealed. Returns whether it had to.
    pub async fn await_move(&self, session_id: &SessionId) -> bool {
        let is_sealed = self.seals.is_locked(session_id);
        if is_sealed {
            drop(self.seals.lock(session_id).await);
        }
        is_sealed
    }

    /// For `stop` and `rm`, which would otherwise reach only the sealed copy. A move that has sealed the session is
    /// given up or seen to its end, and no move seals it until the guard is dropped.
    pub async fn end_move(&self, session: &SessionView) -> Option<KeyGuard> {
        let session_id = session.session_id();
        if !self.moves.is_locked(&session_id) && session.moving_to.is_none() {
            return None;
        }
        let canceller = self.move_cancellers.borrow().get(&session_id).cloned();
        if canceller.is_some() || session.moving_to.is_some() {
            // The queue must not go on between the end of the move and the stop.
            self.forget_move_pause(&session_id).or_log("keep a moving session paused");
        }
        if let Some(canceller) = canceller {
            canceller.send_replace(true);
        }
        let seal = self.seals.lock(&session_id).await;
        self.conclude_move(&session_id, true).await.or_log("end a move");
        Some(seal)
    }

    fn summary(&self, session_id: &SessionId) -> Result<(MachineName, Summary)> {
        self.machines.summary(session_id).ok_or_else(was_removed)
    }

    async fn move_unless_there(&self, context: &CommandContext, session_id: &SessionId, wanted: &Move) -> Result<()> {
        let session = self.sessions.find(session_id)?;
        if session.machine == wanted.to {
            return Ok(());
        }
        let mut plan = self.plan_move(context, &session, wanted).await?;
        self.await_end_of_turn(context, &session).await?;
        let lane = match &plan.arrive.place {
            Destination::Lane(lane) => Some(LaneRecord::new(&lane.home, &lane.checkout)),
            Destination::Folder(_) => None,
        };
        plan.arrive.rights = self.authority.record_move(session_id, &MachineName::new(&wanted.to), lane)?;
        if let Some(canceller) = context.canceller() {
            self.move_cancellers.borrow_mut().insert(session_id.clone(), canceller);
        }
        let _seal = self.seals.lock(session_id).await;
        let moved = self.carry_out_move(context, session_id, plan).await;
        self.move_cancellers.borrow_mut().remove(session_id);
        moved
    }

    /// Holds the queue meanwhile.
    async fn await_end_of_turn(&self, context: &CommandContext, session: &SessionView) -> Result<()> {
        let session_id = session.session_id();
        let mut journal = self.machines.follow(&session_id);
        let (_, before) = self.summary(&session_id)?;
        if before.in_turn {
            if before.hold != Some(Hold::Paused) {
                self.pause_for_move(&session.machine_name(), &session_id).await?;
            }
            context
                .step(format!("waiting for the turn of {} to end, and for your answer if it asks", session.name))
                .await;
        }
        while self.summary(&session_id)?.1.in_turn && context.unless_cancelled(journal.changed()).await?.is_ok() {}
        context.require_wanted()
    }

    async fn carry_out_move(&self, context: &CommandContext, session_id: &SessionId, plan: MovePlan) -> Result<()> {
        let MovePlan { arrive, holdings } = plan;
        let from = MachineName::new(&arrive.from);
        let to = MachineName::new(&arrive.to);
        let before = self.sessions.find(session_id)?;
        let old_root = before.lane.clone().filter(|_| self.is_last_in_lane(&before)).map(|lane| lane.root);
        let seq_before = self.summary(session_id)?.1.last_seq;
        let mut may_have_arrived = false;
        let outcome = match self.seal_and_send(context, &arrive, holdings).await {
            Ok(_bundle) => {
                context.step(format!("unpacking it on {to}")).await;
                may_have_arrived = true;
                let unpack = self.machines.new_command(&to, session_id, &arrive);
                self.with_scripts(context, &to, session_id, unpack)
                    .await
                    .map(drop)
                    .map_err(|error| on_machine(&to, error))
            }
            Err(error) => Err(error),
        };
        let concluded = self.conclude_move(session_id, may_have_arrived).await;
        let (machine, Summary { epoch, last_seq, .. }) = self.summary(session_id)?;
        if machine != to {
            return concluded.and(outcome);
        }
        self.tell_notices(context, session_id, seq_before, last_seq).await.or_log("read a moved lane's warnings");
        context.step(format!("clearing it from {from}")).await;
        let departed = self.machines.query(&from, &Depart { session_id: session_id.to_string(), epoch }).await;
        if departed.or_log("remove the copy that a move has left").is_none() {
            context.step(format!("a sealed copy stays on {from} until that can be reached")).await;
        } else if let Some(root) = old_root {
            self.tell_what_stays(context, &from, session_id, root).await;
        }
        Ok(())
    }

    /// Returns the session's bundle on the destination.
    async fn seal_and_send(
        &self,
        context: &CommandContext,
        arrive: &Arrive,
        holdings: Option<RepoContents>,
    ) -> Result<Bundle<'_>> {
        let Arrive { session_id, move_id, .. } = arrive;
        let from = MachineName::new(&arrive.from);
        let to = MachineName::new(&arrive.to);
        let departure = Departure { move_id: move_id.clone(), to: arrive.to.clone(), host: self.host_id.id.clone() };
        let seal = Seal { session_id: session_id.clone(), departure };
        self.machines.new_command(&from, &SessionId::new(session_id), &seal).await?;
        context.step(format!("packing it on {from}")).await;
        let bundle = Bundle::on(&self.machines, &from, move_id);
        let with_worktree = holdings.is_some();
        let (except, partial) = holdings.map(|there| (there.commits, there.partial)).unwrap_or_default();
        let pack =
            PackSession { session_id: session_id.clone(), move_id: move_id.clone(), except, with_worktree, partial };
        let packed = self.machines.query(&from, &pack).await?;
        context.step(format!("taking it to {to}")).await;
        bundle.move_to(&to, packed, context).await
    }

    /// Repeats what the destination has journalled about the new lane.
    async fn tell_notices(
        &self,
        context: &CommandContext,
        session_id: &SessionId,
        after: u64,
        until: u64,
    ) -> Result<()> {
        let mut journal = self.machines.follow(session_id);
        let mirrored =
            async { while self.machines.received_seq(session_id) < until && journal.changed().await.is_ok() {} };
        let waited = tokio::time::timeout(ANNOUNCEMENT_TIMEOUT, mirrored).await;
        waited.map_err(|cause| Error::io("wait for the session's events", cause))?;
        let mut after = after;
        while let (lines, last) = self.machines.lines(session_id, after, until).await?
            && last > after
        {
            for line in lines.split(|&byte| byte == b'\n') {
                if let Ok(Event { body: Body::System(System::Notice { text }), .. }) = json::parse(line) {
                    context.notice(text).await;
                }
            }
            after = last;
        }
        Ok(())
    }

    async fn tell_what_stays(
        &self,
        context: &CommandContext,
        machine: &MachineName,
        session_id: &SessionId,
        root: String,
    ) {
        if self.machines.query(machine, &Identify { dir: Some(root.clone()) }).await.is_ok() {
            return context.step(format!("the old lane has changed since it was packed, so it stays in {root}")).await;
        }
        if let Some(Some(kept)) = self.kept_of(machine, session_id).await.or_log("look for the old lane")
            && !kept.ignored.is_empty()
        {
            let files = name_some(&kept.ignored, 5);
            context
                .step(format!("for a week, {machine} keeps the old lane's ignored files ({files}) in {}", kept.dir))
                .await;
        }
    }

    /// Ends a move that has begun: the session is either found at its destination, or unsealed.
    async fn conclude_move(&self, session_id: &SessionId, may_have_arrived: bool) -> Result<()> {
        let (machine, Summary { name, departure, .. }) = self.summary(session_id)?;
        let Some(Departure { move_id, to, .. }) = departure else { return Ok(()) };
        let to = MachineName::new(to);
        let mut journal = self.machines.follow(session_id);
        let stays_sealed = |error: Error| {
            let message = format!("{name} stays sealed until {to} says whether it has arrived\n{error}");
            let hint =
                format!("that happens by itself; if {to} is gone for good: drover move {name} --to {machine} --force");
            Error::new(error.code, message).hint(hint)
        };
        let close = CloseMove { session_id: session_id.to_string(), move_id: move_id.clone() };
        if !may_have_arrived || !self.machines.query(&to, &close).await.map_err(stays_sealed)? {
            tracing::info!("session {session_id} has not arrived on {to}, and is unsealed on {machine}");
            self.sessions.change_record(session_id, |record| record.moving_to = None)?;
            let unseal = Unseal { session_id: session_id.to_string(), move_id };
            return self.machines.new_command(&machine, session_id, &unseal).await.map(drop);
        }
        // The session changes mirrors when the destination announces it.
        let announced = async {
            while self.machines.machine_of(session_id).as_ref() == Some(&machine) && journal.changed().await.is_ok() {}
        };
        let silent = |_| stays_sealed(Error::new(Code::Unreachable, format!("{to} has not announced it")));
        tokio::time::timeout(ANNOUNCEMENT_TIMEOUT, announced).await.map_err(silent)
    }

    async fn finish_moves(self: Rc<Self>) {
        let mut changes = self.changes.subscribe();
        loop {
            for session_id in self.unfinished_moves() {
                let Some(locks) = self.moves.try_lock(&session_id).zip(self.seals.try_lock(&session_id)) else {
                    continue;
                };
                let lanes = Rc::clone(&self);
                tasks::spawn(async move {
                    if lanes
                        .finish_move(&session_id)
                        .await
                        .or_log(&format!("finish the move of {session_id}"))
                        .is_none()
                    {
                        tokio::time::sleep(RETRY_DELAY).await;
                    }
                    drop(locks);
                });
            }
            loop {
                match changes.recv().await.as_deref() {
                    Ok(Change::Machine { machine }) if machine.link == Link::Up => break,
                    Ok(Change::Session { session }) if session.moving_to.is_some() => break,
                    Ok(_) => {}
                    Err(_) => break,
                }
            }
        }
    }

    /// The sessions that a move of this host's has left sealed or paused, and whose machines are up.
    fn unfinished_moves(&self) -> Vec<SessionId> {
        let paused = self.paused_for_move();
        let is_unfinished = |machine: &MachineName, session: &Summary| {
            let is_due = match &session.departure {
                Some(departure) => {
                    self.host_id.is_own(&departure.host) && self.machines.is_up(&MachineName::new(&departure.to))
                }
                None => paused.contains(session.id.as_str()),
            };
            is_due && self.machines.is_up(machine)
        };
        let mut session_ids = self.machines.session_ids();
        session_ids.retain(|id| self.machines.with_summary(id, is_unfinished) == Some(true));
        session_ids
    }

    async fn finish_move(&self, session_id: &SessionId) -> Result<()> {
        self.conclude_move(session_id, true).await?;
        self.lift_move_pause(session_id, None).await
    }
}
