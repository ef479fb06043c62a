//! The keeper's side of the session's files. A write that fails can be tried again as it is.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use drover_protocol::format::json;
use drover_protocol::{Error, Millis, Result};
use drover_system::log::OrLog;
use drover_system::{clock, files};

use crate::session::{JournalState, QueuedPrompt, Stored};
use crate::store::{SessionFiles, private};

/// A power cut takes at most this much of the streamed text.
const SYNC_WITHIN_MS: Millis = 1_000;

/// After so much new journal, a snapshot is worth its cost.
const SNAPSHOT_EVERY_BYTES: u64 = 1 << 20;

const COPY_BYTES: u64 = 64 << 10;

struct Appending {
    file: File,
    length: u64,
}

impl Appending {
    /// Cuts off whatever lies past `length`.
    fn open(path: &std::path::Path, length: u64) -> io::Result<Self> {
        let file = files::open_private(path)?;
        if file.metadata()?.len() > length {
            file.set_len(length)?;
        }
        Ok(Self { file, length })
    }

    /// A second try writes the same bytes to the same place, so readers never see a change.
    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.file.write_all_at(lines, self.length)?;
        self.length += lines.len() as u64;
        Ok(())
    }
}

pub struct Disk {
    files: SessionFiles,
    lock: File,
    journal: Appending,
    /// The journal's length when it was opened.
    inherited: u64,
    private: Appending,
    sync_due: Option<Millis>,
    snapshot_offset: u64,
    holds_prompts: bool,
}

impl Disk {
    pub fn open(files: SessionFiles, lock: File) -> Result<(Self, Stored)> {
        let mut loaded = files.load()?;
        // The session can go on without the copy.
        files.copy_launch(&loaded.stored).or_log("write the spare copy of the launch settings");
        if loaded.length == 0 {
            tracing::warn!("the private file is damaged, and is written again from its spare copy");
            loaded.length =
                restore_private(&files, Stored { ledger: JournalState::default(), ..loaded.stored.clone() })?;
        }
        let open = || {
            lock.set_len(0)?;
            set_aside_damage(&files, loaded.journal_offset)?;
            let journal = Appending::open(&files.journal(), loaded.journal_offset)?;
            io::Result::Ok((journal, Appending::open(&files.private(), loaded.length)?))
        };
        let (journal, private) =
            open().map_err(|cause| Error::io(format!("write in {}", files.dir.display()), cause))?;
        let snapshot_offset = journal.length;
        let holds_prompts = !loaded.stored.waiting.is_empty();
        // The last keeper may have died between a write and its sync.
        let sync_due = Some(clock::now() + SYNC_WITHIN_MS);
        Ok((
            Self { files, lock, inherited: journal.length, journal, private, sync_due, snapshot_offset, holds_prompts },
            loaded.stored,
        ))
    }

    pub fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.sync_due.get_or_insert_with(|| clock::now() + SYNC_WITHIN_MS);
        self.journal.append(lines)
    }

    /// Appends copies of parts of what this keeper has written.
    pub fn repeat(&mut self, spans: &[Range<u64>]) -> io::Result<()> {
        let file = &self.journal.file;
        let mut end = self.journal.length;
        let mut copied = Vec::new();
        let pieces = spans.iter().flat_map(|span| {
            span.clone().step_by(COPY_BYTES as usize).map(|start| (start, (span.end - start).min(COPY_BYTES)))
        });
        let mut pieces = pieces.peekable();
        while let Some((start, length)) = pieces.next() {
            let held = copied.len();
            copied.resize(held + length as usize, 0);
            file.read_exact_at(&mut copied[held..], self.inherited + start)?;
            if copied.len() as u64 >= COPY_BYTES || pieces.peek().is_none() {
                file.write_all_at(&copied, end)?;
                end += copied.len() as u64;
                copied.clear();
            }
        }
        self.journal.length = end;
        Ok(())
    }

    pub fn sync_due(&self) -> Option<Millis> {
        self.sync_due
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if self.sync_due.is_some() {
            self.journal.file.sync_data()?;
            self.sync_due = None;
        }
        Ok(())
    }

    pub fn keep(&mut self, prompt: &QueuedPrompt) -> io::Result<()> {
        self.holds_prompts = true;
        let line = json::line(prompt);
        self.private.append(&line)?;
        File::options()
            .append(true)
            .open(self.files.launch_copy())
            .and_then(|mut copy| copy.write_all(&line))
            .or_log("add a queued prompt to the spare copy");
        self.private.file.sync_data()
    }

    /// Whether a snapshot now would clear out prompts that have run, or spare readers much work.
    pub fn wants_snapshot(&self, queue_is_empty: bool) -> bool {
        queue_is_empty && (self.holds_prompts || self.journal.length > self.snapshot_offset + SNAPSHOT_EVERY_BYTES)
    }

    /// `stored` must match the journal as it stands. A failure costs only time later on.
    pub fn snapshot(&mut self, stored: Stored) {
        self.snapshot_offset = self.journal.length;
        self.holds_prompts = !stored.waiting.is_empty();
        // A stale copy would keep the unmasked text of prompts that have run.
        if self.files.copy_launch(&stored).or_log("renew the spare copy of the launch settings").is_none() {
            let _ = std::fs::remove_file(self.files.launch_copy());
        }
        let content = private::encode(stored, self.journal.length);
        let path = self.files.private();
        self.sync().and_then(|()| files::replace(&path, &content)).or_log("write the session's snapshot");
        // Whether or not it was replaced, the file is complete.
        if let Ok(reopened) = path.metadata().and_then(|file| Appending::open(&path, file.len())) {
            self.private = reopened;
        }
    }

    /// Notes that the session needs no keeper until its next command.
    pub fn leave_at_rest(&mut self) -> io::Result<()> {
        self.sync()?;
        self.lock.write_all_at(self.journal.length.to_string().as_bytes(), 0)
    }
}

/// Returns the new file's length.
fn restore_private(files: &SessionFiles, stored: Stored) -> Result<u64> {
    let content = private::encode(stored, 0);
    files::replace(&files.private(), &content).map_err(|cause| Error::io("mend the session's private file", cause))?;
    Ok(content.len() as u64)
}

/// A torn last line is just cut off. Whole lines past a damaged one are kept, for the user to read.
fn set_aside_damage(files: &SessionFiles, sound_length: u64) -> io::Result<()> {
    if !files.read_journal()?.lines_at(sound_length)?.is_empty() {
        tracing::warn!("the journal is damaged at byte {sound_length}; it is cut there, and a copy is kept");
        std::fs::copy(files.journal(), files.dir.join(format!("damaged-{}.ndjson", clock::now())))?;
    }
    Ok(())
}
