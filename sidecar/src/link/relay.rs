//! Feeds journals to a link as fast as its credit allows. The journal is the only buffer.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read, Seek};

use drover_protocol::limits::MAX_LINE_BYTES;
use drover_protocol::mux::Mux;

use crate::store::journal::Journal;

#[derive(Debug, Default)]
pub struct Relay {
    offsets: HashMap<String, u64>,
    /// The sessions whose journal may hold more than has been sent.
    behind: BTreeSet<String>,
}

impl Relay {
    pub fn begin(&mut self, session_id: &str, offset: u64) {
        self.offsets.insert(session_id.to_owned(), offset);
        self.grew(session_id);
    }

    pub fn grew(&mut self, session_id: &str) {
        if self.offsets.contains_key(session_id) {
            self.behind.insert(session_id.to_owned());
        }
    }

    pub fn end(&mut self, session_id: &str) {
        self.offsets.remove(session_id);
        self.behind.remove(session_id);
    }

    /// Gives each stream that has run dry its next lines.
    pub fn fill<F: Read + Seek>(&mut self, mux: &mut Mux, open: impl Fn(&str) -> io::Result<Journal<F>>) {
        self.behind.retain(|id| {
            let Some(offset) = self.offsets.get_mut(id) else { return false };
            if !mux.is_drained(id) || mux.queued_bytes() > MAX_LINE_BYTES {
                return true;
            }
            // A journal that can't be read now is tried again when it next grows.
            let lines = open(id).and_then(|mut journal| journal.lines_at(*offset)).unwrap_or_default();
            *offset += lines.len() as u64;
            mux.send_events(id, &lines);
            !lines.is_empty()
        });
    }
}
