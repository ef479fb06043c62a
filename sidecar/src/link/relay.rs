//! Feeds journals to a link as fast as its credit allows. The journal is the only buffer.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read, Seek};

use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::wire::mux::Mux;

use crate::store::journal::{Journal, Unsent};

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

    pub fn has(&self, session_id: &str) -> bool {
        self.offsets.contains_key(session_id)
    }

    pub fn is_caught_up(&self) -> bool {
        self.behind.is_empty()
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
    pub fn fill<F>(&mut self, mux: &mut Mux, open: impl Fn(&str) -> io::Result<Journal<F>>)
    where
        F: Read + Seek + Send + Sync + 'static,
    {
        self.behind.retain(|id| {
            let Some(offset) = self.offsets.get_mut(id) else { return false };
            if !mux.is_drained(id) || mux.queued_bytes() > MAX_LINE_BYTES {
                return true;
            }
            match open(id).and_then(|journal| journal.unsent_at(*offset)) {
                Ok(Unsent::Lines { lines, are_all }) => {
                    *offset += lines.len() as u64;
                    mux.send_events(id, &lines);
                    !are_all
                }
                Ok(Unsent::Long(line)) => {
                    *offset += line.limit() + 1;
                    mux.send_long(id, line);
                    true
                }
                // The journal is read again when it next grows.
                Err(cause) => {
                    tracing::debug!("can't relay the journal of {id}: {cause}");
                    false
                }
            }
        });
    }
}
