//! The host's disk, in memory. It can be full, and can lose what was not synced.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_protocol::ids::{CommandId, MachineName};
use drover_protocol::session::summary::Summary;
use drover_protocol::{Code, Error, Result};
use fastrand::Rng;

use crate::store::{OutboxEntry, Storage, Stored, Write, WriteOutcome};

#[derive(Default)]
pub struct Disk {
    pub is_full: bool,
    pub commits: Vec<Vec<Write>>,
    pub outbox: BTreeMap<CommandId, OutboxEntry>,
    discarded: Vec<OutboxEntry>,
    /// A write that begins now ends with [`Self::finish_write`].
    pub is_busy: bool,
    pub under_way: Option<(Vec<Write>, WriteOutcome)>,
}

#[derive(Default)]
pub struct Row<'a> {
    summary: Option<&'a str>,
    pub lines: Vec<&'a [u8]>,
}

impl Row<'_> {
    pub fn summary(&self) -> Summary {
        serde_json::from_str(self.summary.expect("events are stored without their session")).unwrap()
    }
}

impl Disk {
    pub fn rows(&self) -> BTreeMap<&str, Row<'_>> {
        let mut rows = BTreeMap::<&str, Row>::new();
        for Write { session_id, change } in self.commits.iter().flatten() {
            let row = rows.entry(session_id).or_default();
            match change {
                Stored::Summary(summary) => row.summary = Some(summary),
                Stored::Events { first_seq, last, lines } => {
                    assert_eq!(*first_seq, row.lines.len() as u64 + 1, "events are stored out of sequence");
                    let mut start = 0;
                    for newline in memchr::memchr_iter(b'\n', lines) {
                        row.lines.push(&lines[std::mem::replace(&mut start, newline + 1)..=newline]);
                    }
                    assert_eq!(last.seq, row.lines.len() as u64);
                }
                Stored::Cut { after } => row.lines.truncate(*after as usize),
                Stored::Part { .. } => panic!("no event of {session_id} is that long"),
                Stored::AskResolved { .. } => {}
                Stored::Removed => panic!("nobody removed {session_id}"),
            }
        }
        rows
    }

    /// The last commits go, and entries that were deleted may be back.
    pub fn lose_power(&mut self, rng: &mut Rng) {
        self.commits.truncate(self.commits.len().saturating_sub(rng.usize(..6)));
        let revived = self.discarded.drain(..).filter(|_| rng.bool());
        self.outbox.extend(revived.map(|entry| (entry.id.clone(), entry)));
    }

    pub fn finish_write(&mut self) {
        if let Some((writes, outcome)) = self.under_way.take() {
            outcome.set(self.check_room().map(|()| self.commits.push(writes))).unwrap();
        }
    }

    fn check_room(&self) -> Result<()> {
        if self.is_full { Err(Error::new(Code::DiskFull, "the host's disk is full")) } else { Ok(()) }
    }
}

impl Storage for Disk {
    fn write(&mut self, _machine: &MachineName, writes: &[Write]) -> Result<()> {
        self.check_room().map(|()| self.commits.push(writes.to_vec()))
    }

    fn begin_write(&mut self, _machine: &MachineName, writes: &Arc<Vec<Write>>) -> WriteOutcome {
        let outcome = WriteOutcome::default();
        assert!(self.under_way.replace((writes.to_vec(), Arc::clone(&outcome))).is_none(), "two writes are under way");
        if !self.is_busy {
            self.finish_write();
        }
        outcome
    }

    fn put_in_outbox(&mut self, entry: &OutboxEntry) -> Result<()> {
        self.check_room().map(|()| drop(self.outbox.insert(entry.id.clone(), entry.clone())))
    }

    fn discard(&mut self, command_id: &CommandId) {
        self.discarded.extend(self.outbox.remove(command_id));
    }

    fn set_aside(&mut self, command_id: &CommandId) -> String {
        panic!("the machine refused {command_id} for good")
    }
}
