//! What a machine's state needs of the disk. The simulation implements it in memory.

use std::sync::{Arc, OnceLock};

use drover_protocol::ids::{AskId, CommandId, MachineName, SessionId};
use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Cursor;
use drover_protocol::{Millis, Result};
use serde::{Deserialize, Serialize};

/// It is set when the write has ended.
pub type WriteOutcome = Arc<OnceLock<Result<()>>>;

pub trait Storage {
    /// Makes all of these changes, or none.
    fn write(&mut self, machine: &MachineName, writes: &[Write]) -> Result<()>;

    /// Like [`Self::write`], but it may end later. The machine's state is then woken.
    fn begin_write(&mut self, machine: &MachineName, writes: &Arc<Vec<Write>>) -> WriteOutcome;

    /// Puts an entry in the outbox, durably.
    fn put_in_outbox(&mut self, entry: &OutboxEntry) -> Result<()>;

    fn discard(&mut self, command_id: &CommandId);

    /// Takes an entry out of the outbox but keeps its text. Returns where.
    fn set_aside(&mut self, command_id: &CommandId) -> String;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub session_id: SessionId,
    pub change: Stored,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Stored {
    /// As JSON, which is a fifth of the size of a copy.
    Summary(String),
    /// Journal lines, as the keeper wrote them.
    Events {
        first_seq: u64,
        last: Cursor,
        lines: Vec<u8>,
    },
    /// A part of one very long line, numbered from 1. Only the last has a newline, and the event's time.
    Part {
        of: Cursor,
        number: u32,
        bytes: Vec<u8>,
    },
    /// The journal lost its events after this one.
    Cut {
        after: u64,
    },
    AskResolved {
        ask_id: String,
        command_id: Option<String>,
    },
    Removed,
}

impl Stored {
    pub fn summary(summary: &Summary) -> Self {
        Self::Summary(super::to_json(summary))
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Summary(json) => json.len(),
            Self::Events { lines: bytes, .. } | Self::Part { bytes, .. } => bytes.len(),
            Self::Cut { .. } | Self::AskResolved { .. } | Self::Removed => 64,
        }
    }
}

pub struct ResolvedAsk {
    pub session_id: String,
    pub command_id: Option<String>,
}

/// A prompt, an answer or a change of a queue that waits for its machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutboxEntry {
    pub id: CommandId,
    pub session_id: SessionId,
    /// Entries are sent in this order. It is roughly the time of writing.
    pub order: Millis,
    /// Set on an answer.
    pub ask_id: Option<AskId>,
    /// The command's line.
    pub line: String,
}

/// Adds to `page` the events after `after` and up to `until`, from a run of lines that starts at `first_seq`.
/// Returns the `seq` that the page now ends with.
pub fn copy_events(first_seq: u64, lines: &[u8], mut after: u64, until: u64, page: &mut Vec<u8>) -> u64 {
    let mut start = 0;
    for (newline, seq) in memchr::memchr_iter(b'\n', lines).zip(first_seq..=until) {
        if seq > after {
            page.extend_from_slice(&lines[start..=newline]);
            after = seq;
        }
        start = newline + 1;
    }
    after
}
