//! A session's private file, which is never mirrored: a snapshot on the first line, and then the
//! prompts queued or edited since, as typed.

use drover_protocol::format::json;
use drover_protocol::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use crate::session::{Config, JournalState, QueuedPrompt, Stored};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    version: u32,
    config: Config,
    /// The fold of the journal up to `journal_offset`, which spares the next reader that part.
    ledger: JournalState,
    journal_offset: u64,
}

pub struct Private {
    pub stored: Stored,
    pub journal_offset: u64,
    /// Where the file's sound part ends: 0 if it has none, and the settings come from their copy.
    pub length: u64,
}

pub fn encode(stored: Stored, journal_offset: u64) -> Vec<u8> {
    let Stored { config, ledger, waiting } = stored;
    let mut content = json::line(&Snapshot { version: VERSION, config, ledger, journal_offset });
    content.extend(waiting.iter().flat_map(json::line));
    content
}

pub fn decode(content: &[u8]) -> Result<Private> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let damaged = |cause: Error| {
        Error::new(Code::Io, format!("the session's private file is damaged: {cause}")).hint(
            "its log and its files are unharmed; start another session there, and end this one with drover rm SESSION",
        )
    };
    let mut lines = content.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    let first = lines.next().unwrap_or_default();
    if json::parse::<Versioned>(first).map_err(damaged)?.version > VERSION {
        return Err(Error::new(Code::NewerFormat, "a later drover wrote this session").hint("upgrade drover"));
    }
    let Snapshot { config, ledger, journal_offset, .. } = json::parse(first).map_err(damaged)?;
    let mut waiting = Vec::new();
    let mut length = first.len();
    for line in lines {
        waiting.extend(json::parse::<QueuedPrompt>(line).ok());
        length += line.len();
    }
    Ok(Private { stored: Stored { config, ledger, waiting }, journal_offset, length: length as u64 })
}

/// What the `copy` holds, with the queued prompts that can still be read in the `damaged` file.
pub(super) fn recover(damaged: &[u8], copy: &[u8]) -> Option<Private> {
    let mut stored = decode(copy).ok()?.stored;
    let copied: Vec<String> = stored.waiting.iter().map(|prompt| prompt.id.clone()).collect();
    // A keeper that goes on writing to a file that was cut leaves zeros before its next line.
    let lines = damaged.split(|&byte| byte == b'\n' || byte == 0).filter(|line| !line.is_empty());
    for prompt in lines.filter_map(|line| json::parse::<QueuedPrompt>(line).ok()) {
        // An edit adds a line under the same id, and the last one counts. The copy has every line.
        if !copied.contains(&prompt.id) {
            stored.waiting.push(prompt);
        }
    }
    Some(Private { stored, journal_offset: 0, length: 0 })
}
