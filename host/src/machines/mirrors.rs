//! Reads sessions and their events from the mirrors of all machines.
//!
//! The functions that take a closure lend it a summary. That closure may read more, but can't send a command.

use std::ops::ControlFlow;

use drover_protocol::format::json;
use drover_protocol::host::{Link, SessionView};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::event::Event;
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Depart;
use drover_protocol::{Env, Error, Result};
use drover_system::clock;
use drover_system::log::OrLog;
use tokio::sync::watch;

use super::env_for;
use super::registry::{JournalEnd, Machines};
use super::state::{MachineState, Mirrored, Next};
use crate::store::{Fence, Page, ResolvedAsk};

impl Machines {
    pub fn machine_of(&self, session_id: &SessionId) -> Option<MachineName> {
        self.locations.borrow().get(session_id).cloned()
    }

    pub fn has_session(&self, session_id: &str) -> bool {
        self.locations.borrow().contains_key(session_id)
    }

    pub fn session_ids(&self) -> Vec<SessionId> {
        self.locations.borrow().keys().cloned().collect()
    }

    fn with_state_of<T>(&self, session_id: &SessionId, read: impl FnOnce(&MachineState) -> Option<T>) -> Option<T> {
        read(&self.table.borrow().get(self.locations.borrow().get(session_id)?)?.state)
    }

    /// None if no mirror has the session.
    pub fn with_summary<T>(&self, session_id: &SessionId, read: impl FnOnce(&MachineName, &Summary) -> T) -> Option<T> {
        self.with_state_of(session_id, |state| Some(read(&state.name, &state.mirror.sessions.get(session_id)?.summary)))
    }

    /// A copy, with the session's machine.
    pub fn summary(&self, session_id: &SessionId) -> Option<(MachineName, Summary)> {
        self.with_summary(session_id, |machine, summary| (machine.clone(), summary.clone()))
    }

    /// Lends the summaries of all sessions.
    pub fn with_summaries<T>(&self, read: impl FnOnce(&[&Summary]) -> T) -> T {
        let table = self.table.borrow();
        let sessions = table.values().flat_map(|machine| machine.state.mirror.sessions.values());
        read(&sessions.map(|session| &session.summary).collect::<Vec<_>>())
    }

    /// Changes a session in the mirror, but not in the store, and tells nobody. `change` can't read the mirrors.
    pub fn edit_mirrored(&self, machine: &MachineName, session_id: &SessionId, change: impl FnOnce(&mut Mirrored)) {
        let mut table = self.table.borrow_mut();
        if let Some(session) = table.get_mut(machine).and_then(|it| it.state.mirror.sessions.get_mut(session_id)) {
            change(session);
        }
    }

    /// The session as its machine shows it, without what the host adds.
    pub fn mirrored_view(&self, session_id: &SessionId) -> Option<SessionView> {
        let view = self.with_state_of(session_id, |state| state.view(session_id))?;
        let backup = self.store.backups.state(session_id);
        let mut trouble = view.trouble.clone();
        let is_missing = self.is_missing(session_id);
        if backup.reaches.is_some() && is_missing {
            let hint = format!("drover rescue {} --to MACHINE goes on from its backup", view.name);
            // Where the disk is meant to go, the session comes back when it is needed.
            trouble = trouble.map(|it| it.hint(hint)).filter(|_| !self.loses_its_disk(&view.machine_name()));
        }
        Some(SessionView {
            waits_for: self.laptops.wait_of(session_id),
            backed_up_turn: backup.reaches.map(|(turn, _)| turn),
            backup_error: backup.error.filter(|_| !is_missing),
            old_copy: self.store.backups.fence(session_id).and_then(|fence| fence.old_copy),
            trouble,
            ..view
        })
    }

    /// Whether its machine has answered without it.
    pub fn is_missing(&self, session_id: &SessionId) -> bool {
        self.with_state_of(session_id, |state| Some(state.mirror.sessions.get(session_id)?.is_missing)) == Some(true)
    }

    /// Without those that it no longer has.
    pub fn sessions_on(&self, machine: &MachineName) -> Vec<Summary> {
        let table = self.table.borrow();
        let sessions = table.get(machine).into_iter().flat_map(|it| it.state.mirror.sessions.values());
        sessions.filter(|session| !session.is_missing).map(|session| session.summary.clone()).collect()
    }

    /// The `seq` of the last event that the mirror holds. The summary may be ahead of it.
    pub fn received_seq(&self, session_id: &SessionId) -> u64 {
        self.with_state_of(session_id, |state| Some(state.mirror.sessions.get(session_id)?.received.seq)).unwrap_or(0)
    }

    pub fn is_resolved(&self, session_id: &SessionId, ask_id: &str) -> Result<bool> {
        let unwritten = self.unwritten_resolved_ask(|session, ask| session == session_id && ask == ask_id);
        Ok(unwritten.is_some() || self.store.is_resolved(session_id, ask_id)?)
    }

    /// An ask that is over, by its id or the start of it.
    pub fn resolved_ask(&self, prefix: &str) -> Result<Option<ResolvedAsk>> {
        Ok(self.store.resolved_ask(prefix)?.or_else(|| self.unwritten_resolved_ask(|_, ask| ask.starts_with(prefix))))
    }

    fn unwritten_resolved_ask(&self, is_wanted: impl Fn(&SessionId, &str) -> bool) -> Option<ResolvedAsk> {
        self.table.borrow().values().find_map(|machine| machine.state.mirror.unwritten.resolved_ask(&is_wanted))
    }

    /// Why the machine's mirror can't be written.
    pub fn mirror_trouble(&self, machine: &MachineName) -> Option<Error> {
        self.table.borrow().get(machine)?.state.mirror.trouble().cloned()
    }

    /// The receiver wakes when the session changes, and closes when it is removed.
    pub fn follow(&self, session_id: &SessionId) -> watch::Receiver<JournalEnd> {
        self.followers.borrow_mut().entry(session_id.clone()).or_default().subscribe()
    }

    /// The next lines after the event `after`, up to the event `until`, with the `seq` of the last. It may block, and
    /// ends before a very long event that is still being stored.
    pub fn events(&self, session_id: &SessionId, after: u64, until: u64) -> Result<(Vec<u8>, u64)> {
        match self.with_state_of(session_id, |state| Some(state.mirror.unwritten.next(session_id, after, until, false)))
        {
            Some(Next::Lines(lines, last)) => Ok((lines, last)),
            _ => self.store.events(session_id, after, until),
        }
    }

    /// The next events after the event `after`, up to the event `until`. It waits for those that are being stored.
    pub async fn page(&self, session_id: &SessionId, after: u64, until: u64) -> Result<Page> {
        let mut journal = self.follow(session_id);
        while after < until.min(self.received_seq(session_id)) {
            match self
                .with_state_of(session_id, |state| Some(state.mirror.unwritten.next(session_id, after, until, true)))
            {
                Some(Next::Lines(lines, last)) => return Ok(Page::Lines(lines, last)),
                Some(Next::BeingStored) if journal.changed().await.is_ok() => {}
                _ => return self.store.page(session_id, after, until).await,
            }
        }
        Ok(Page::Lines(Vec::new(), after))
    }

    /// Like [`Self::page`], with a very long event whole.
    pub async fn lines(&self, session_id: &SessionId, after: u64, until: u64) -> Result<(Vec<u8>, u64)> {
        self.store.lines_of(session_id, self.page(session_id, after, until).await?).await
    }

    /// Shows `take` the session's `system` events whose subtype starts with `kind`, the latest first, until it breaks.
    pub fn scan_back(
        &self,
        session_id: &SessionId,
        kind: &str,
        mut take: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<()> {
        const WINDOW: u64 = 2_000;
        let start = format!(r#"{{"type":"system","subtype":"{kind}"#);
        let mut until = self.received_seq(session_id);
        while until > 0 {
            let mut after = until.saturating_sub(WINDOW);
            let mut found = Vec::new();
            while let (lines, last) = self.events(session_id, after, until)?
                && last > after
            {
                let wanted = lines.split(|&byte| byte == b'\n').filter(|line| line.starts_with(start.as_bytes()));
                found.extend(wanted.filter_map(|line| json::parse::<Event>(line).ok()));
                after = last;
            }
            if found.into_iter().rev().try_for_each(&mut take).is_break() {
                break;
            }
            until = until.saturating_sub(WINDOW);
        }
        Ok(())
    }

    /// What the sessions that no mirror has any more have spent, each with its machine.
    pub fn past_spend(&self) -> Result<Vec<(MachineName, Summary)>> {
        let mut past = self.store.past_spend()?;
        past.retain(|(_, session)| !self.has_session(&session.id));
        Ok(past)
    }

    /// Waits for the event while the mirror is catching up.
    pub async fn event(&self, session_id: &SessionId, seq: u64) -> Option<Event> {
        let mut journal = self.follow(session_id);
        loop {
            let (line, _) = self.lines(session_id, seq.checked_sub(1)?, seq).await.ok()?;
            if !line.is_empty() || self.mirrored_view(session_id)?.link == Link::Down {
                return json::parse(&line).ok();
            }
            journal.changed().await.ok()?;
        }
    }

    pub async fn latest_result(&self, session_id: &SessionId) -> Option<Event> {
        let seq = self.with_summary(session_id, |_, summary| summary.result_seq)?;
        self.event(session_id, seq).await
    }

    /// `machine` has announced a session. If another mirror holds it, that counts only as the end of a move to
    /// `machine`, or as the copy that a move left behind. The machine with the older copy is told to remove it.
    pub(super) fn follow_move(&self, machine: &MachineName, announced: &Summary) {
        let session_id = SessionId::new(&announced.id);
        let Some((holder, held)) = self.summary(&session_id).filter(|(holder, _)| holder != machine) else { return };
        let depart = |epoch| Depart { session_id: announced.id.clone(), epoch };
        if announced.epoch > held.epoch && held.departure.is_some_and(|departure| *machine == departure.to) {
            self.move_mirrored(&session_id, &holder, machine);
            self.send_and_forget(&holder, None, &depart(announced.epoch));
        } else if announced.epoch > held.epoch
            && self.listener().is_some_and(|it| it.is_expected_on(&session_id, machine))
        {
            self.follow_rescue(&session_id, announced.epoch, &holder, machine);
        } else if announced.epoch < held.epoch {
            self.send_and_forget(machine, None, &depart(held.epoch));
        }
    }

    /// The fence is stored only now, since until now the old copy was the session.
    fn follow_rescue(&self, session_id: &SessionId, epoch: u64, from: &MachineName, to: &MachineName) {
        let fence = Fence { epoch, awaits: Some(from.clone()), old_copy: None };
        self.store.backups.set_fence(session_id, fence).or_log("store the fence of a rescued session");
        self.store.backups.forget_failure(session_id);
        self.move_mirrored(session_id, from, to);
        let env = env_for(to, self.rescuers_envs.borrow_mut().remove(session_id));
        let mut table = self.table.borrow_mut();
        let waiting = table.get_mut(from).map(|source| source.state.take_outbox_of(session_id));
        if let Some(destination) = table.get_mut(to) {
            for command in waiting.into_iter().flatten() {
                destination.state.post(clock::now(), command.with_caller_env(env.as_ref()));
            }
        }
    }

    pub fn forget_old_copies_on(&self, machine: &MachineName) {
        for (session_id, mut fence) in self.store.backups.fences() {
            if fence.old_copy.take().is_some_and(|copy| *machine == copy.machine) {
                self.store.backups.set_fence(&session_id, fence).or_log("forget an old copy");
            }
        }
    }

    /// The prompts in the outbox were meant for another machine. They get the environment of the rescue's caller.
    pub fn set_rescuers_env(&self, session_id: &SessionId, env: Option<Env>) {
        let mut envs = self.rescuers_envs.borrow_mut();
        match env {
            Some(env) => envs.insert(session_id.clone(), env),
            None => envs.remove(session_id),
        };
    }

    fn move_mirrored(&self, session_id: &SessionId, from: &MachineName, to: &MachineName) {
        tracing::info!("session {session_id} has moved here from {from}");
        let mut table = self.table.borrow_mut();
        if let Some(session) = table.get_mut(from).and_then(|source| source.state.mirror.take_out(session_id))
            && let Some(destination) = table.get_mut(to)
        {
            destination.state.mirror.take_in(session);
        }
        self.locations.borrow_mut().insert(session_id.clone(), to.clone());
    }
}
