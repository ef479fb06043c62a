//! Keeps on the host what `move` would carry, after each turn of a session that asks for that.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use drover_protocol::host::{Change, Link};
use drover_protocol::ids::{MachineName, SessionId};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::{BACKUP_CHUNK_BYTES, BackupChunk, PackBackup, ReadCargo, Survey};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::Lanes;
use super::transfer::Bundle;
use crate::store::Backup;
use crate::tasks;

impl Lanes {
    pub(super) async fn keep_backups(self: Rc<Self>) {
        let mut changes = self.changes.subscribe();
        // The event up to which each was last tried on this link, so that a failure is not repeated for nothing.
        let mut tried: HashMap<SessionId, u64> = HashMap::new();
        let mut session_ids = self.machines.session_ids();
        loop {
            for session_id in session_ids {
                let due = self.machines.with_summary(&session_id, |machine, it| self.backup_due_at(machine, it));
                if let Some(seq) = due.flatten()
                    && tried.insert(session_id.clone(), seq) != Some(seq)
                {
                    let lanes = Rc::clone(&self);
                    // A failure shows on the session.
                    tasks::spawn(async move { drop(lanes.back_up_if_due(&session_id).await) });
                }
            }
            session_ids = match changes.recv().await.as_deref() {
                Ok(Change::Session { session }) => vec![session.session_id()],
                Ok(Change::Machine { machine }) if machine.link == Link::Up => {
                    tried.clear();
                    self.ask_for_old_copies(&MachineName::new(&machine.name));
                    self.machines.session_ids()
                }
                Ok(_) => Vec::new(),
                Err(_) => self.machines.session_ids(),
            };
        }
    }

    /// The event that the backup should reach by now, if it doesn't.
    fn backup_due_at(&self, machine: &MachineName, session: &Summary) -> Option<u64> {
        let session_id = SessionId::new(&session.id);
        let reached = self.store.backups.state(&session_id).reaches.map(|(_, seq)| seq);
        let wanted = if session.in_turn { session.result_seq } else { session.last_seq };
        let is_asked_for = || {
            self.sessions.stored_record(&session_id).is_some_and(|it| it.backup)
                || self.machines.loses_its_disk(machine)
        };
        let is_there = || {
            self.machines.is_up(machine)
                && !self.machines.is_missing(&session_id)
                && session.departure.is_none()
                && !session.archived
        };
        (reached.is_none_or(|seq| seq < wanted) && is_asked_for() && is_there()).then_some(wanted)
    }

    pub fn has_backup_of_files(&self, session_id: &SessionId) -> bool {
        self.store.backups.get(session_id).is_ok_and(|backup| backup.is_some_and(|it| !it.objects.is_empty()))
    }

    async fn back_up_if_due(&self, session_id: &SessionId) -> Result<()> {
        let _lock = self.backups.lock(session_id).await;
        match self.machines.with_summary(session_id, |machine, it| self.backup_due_at(machine, it)).flatten() {
            Some(_) => self.back_up_and_tell(session_id).await,
            None => Ok(()),
        }
    }

    pub async fn back_up(&self, session_id: &SessionId) -> Result<()> {
        let _lock = self.backups.lock(session_id).await;
        self.back_up_and_tell(session_id).await
    }

    async fn back_up_and_tell(&self, session_id: &SessionId) -> Result<()> {
        // An archived session has no lane, and keeps the backup from before.
        let Some((machine, session)) = self.machines.summary(session_id).filter(|(_, it)| !it.archived) else {
            return Ok(());
        };
        let outcome = self
            .take_backup(&machine, &session)
            .await
            .map_err(|error| Error { message: format!("{} can't be backed up: {error}", session.name), ..error });
        match &outcome {
            _ if !self.machines.has_session(session_id) => self.store.backups.forget(session_id),
            Err(error) if self.machines.is_up(&machine) => self.store.backups.note_failure(session_id, error.clone()),
            _ => {}
        }
        self.sessions.publish(session_id);
        outcome
    }

    async fn take_backup(&self, machine: &MachineName, session: &Summary) -> Result<()> {
        let session_id = SessionId::new(&session.id);
        let last = self.store.backups.get(&session_id)?.unwrap_or_default();
        let is_home_elsewhere = session.lane.as_ref().is_some_and(|lane| *machine != lane.home.machine);
        let bundle = Bundle::on(&self.machines, machine, &clock::new_id());
        let pack = PackBackup {
            session_id: session.id.clone(),
            cargo: bundle.id(),
            have: last.current,
            objects: last.objects,
            number: last.number,
            leaves_out_base: is_home_elsewhere,
        };
        let packed = self.machines.query(machine, &pack).await?;
        let mut known: HashSet<&String> = pack.have.iter().collect();
        let new_chunks = packed.added.iter().chain(&packed.current).filter(|chunk| known.insert(&chunk.hash));
        self.receive_chunks(machine, &session_id, &bundle, new_chunks).await?;
        let mut checkout = last.checkout.filter(|_| !is_home_elsewhere);
        if checkout.is_none() && !is_home_elsewhere && !packed.objects.is_empty() {
            let dir = session.lane.as_ref().map_or(&session.dir, |lane| &lane.home.dir).clone();
            let survey = Survey { dir: Some(dir), base: session.lane.as_ref().map(|lane| lane.base.clone()) };
            checkout = Some(self.machines.query(machine, &survey).await?);
        }
        let hashes = |chunks: Vec<BackupChunk>| chunks.into_iter().map(|chunk| chunk.hash);
        let backup = Backup {
            number: last.number + 1,
            turn: packed.turn,
            seq: packed.last_seq,
            added: last.added.into_iter().chain(hashes(packed.added)).collect(),
            current: hashes(packed.current).collect(),
            objects: packed.objects,
            base: last.base.or(packed.base),
            checkout,
        };
        self.store.backups.commit(&session_id, backup).await
    }

    async fn receive_chunks(
        &self,
        machine: &MachineName,
        session_id: &SessionId,
        bundle: &Bundle<'_>,
        chunks: impl Iterator<Item = &BackupChunk>,
    ) -> Result<()> {
        let (mut offset, mut unread) = (0, Vec::new());
        for BackupChunk { hash, bytes } in chunks {
            let length = BACKUP_CHUNK_BYTES.min(*bytes) as usize;
            while unread.len() < length {
                let piece = self.machines.query(machine, &ReadCargo { cargo: bundle.id(), offset }).await?.decode()?;
                if piece.is_empty() {
                    return Err(
                        Error::new(Code::Io, "the backup has arrived cut short").hint("check that machine's disk")
                    );
                }
                offset += piece.len() as u64;
                unread.extend(piece);
            }
            self.store.backups.put_chunk(session_id, hash, unread.drain(..length).as_slice())?;
        }
        Ok(())
    }
}
