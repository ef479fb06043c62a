//! `tail`: the last events of a journal, in one reply.

use std::io;

use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::sidecar::{Cursor, Lines};
use drover_protocol::{Code, Error, Result};

use crate::store::SessionFiles;

pub async fn read(files: SessionFiles, count: u64) -> Result<Lines> {
    let read = tokio::task::spawn_blocking(move || last_lines(&files, count)).await;
    match read.map_err(io::Error::other).flatten() {
        Ok(Some(lines)) => Ok(Lines { lines }),
        Ok(None) => Err(Error::new(Code::TooLarge, "that tail is too long for one reply")),
        Err(cause) => Err(Error::io("read the journal", cause)),
    }
}

/// None if they are too long.
fn last_lines(files: &SessionFiles, count: u64) -> io::Result<Option<String>> {
    let mut journal = files.read_journal()?;
    let end = journal.end()?;
    let start = journal.find(Cursor { seq: end.seq.saturating_sub(count), at: None })?.offset;
    let length = (end.offset - start) as usize;
    // Escaping can double the size of the reply.
    if length > MAX_LINE_BYTES / 4 {
        return Ok(None);
    }
    let mut lines = Vec::new();
    while lines.len() < length
        && let more = journal.lines_at(start + lines.len() as u64)?
        && !more.is_empty()
    {
        lines.extend(more);
    }
    lines.truncate(length);
    Ok(Some(String::from_utf8_lossy(&lines).into_owned()))
}
