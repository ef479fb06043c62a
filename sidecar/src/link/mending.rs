//! Mends a damaged journal: from the host's copy where that has the events, and else with a notice in their place.
//!
//! A patch of the damage's length is written in place, which a running keeper doesn't notice. Any other needs a new
//! file, and so the session's lock.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use drover_protocol::format::limits::MAX_LINE_BYTES;
use drover_protocol::{Code, Error, Result};
use drover_system::files;
use drover_system::log::OrLog;

use super::leftovers;
use crate::session::first_line;
use crate::store::SessionFiles;
use crate::store::damage::{Damage, Patch};

/// A journal up to this size is read whole before each keeper starts.
const ALWAYS_CHECKED_BYTES: u64 = 16 << 20;

fn failed(cause: io::Error) -> Error {
    Error::io("mend the session's journal", cause)
}

async fn in_thread<T: Send + 'static>(
    files: &SessionFiles,
    work: impl FnOnce(&SessionFiles) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let files = files.clone();
    tokio::task::spawn_blocking(move || work(&files)).await.map_err(io::Error::other).flatten().map_err(failed)
}

/// Whether the journal has to be checked before a keeper starts. A keeper cuts it off at any damage after its snapshot.
pub async fn is_check_due(files: &SessionFiles) -> bool {
    let is_sound_enough = |files: &SessionFiles| {
        let length = files.journal().metadata()?.len();
        if length <= ALWAYS_CHECKED_BYTES || files.length_at_rest().is_some_and(|noted| noted != length) {
            return Ok(false);
        }
        let Ok(loaded) = files.load() else { return Ok(false) };
        Ok(files.read_journal()?.lines_at(loaded.journal_offset)?.is_empty())
    };
    !in_thread(files, is_sound_enough).await.unwrap_or(false)
}

/// Whether something has written to the journal since its last keeper left, or since it was last checked.
pub fn was_changed_at_rest(files: &SessionFiles) -> bool {
    let [journal, lock] = [files.journal(), files.lock()].map(|path| path.metadata().and_then(|it| it.modified()).ok());
    journal > lock && files.is_at_rest()
}

/// `fetch` gives lines of the host's copy from a `seq` on, or none.
pub async fn mend<F: Future<Output = Result<String>>>(files: &SessionFiles, fetch: impl Fn(u64) -> F) -> Result<()> {
    let mut mended = None;
    while let Some(damage) = in_thread(files, first_damage).await? {
        // A disk that doesn't keep what is written must not hold the session up for ever.
        if mended.replace(damage.clone()).is_some_and(|last| last.first_seq >= damage.first_seq) {
            return Ok(());
        }
        let mut patch = Patch::new(&damage);
        let damaged = read_span(files, &damage).map_err(failed)?;
        patch.take_with_newline(&damaged);
        while !patch.is_whole() && patch.take(fetch(patch.next_seq).await?.as_bytes()) {}
        if patch.next_seq == 1
            && let Some(config) = files.config()
        {
            patch.take(
                first_line(&config, patch.time()).split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default(),
            );
        }
        let kept_in = files.dir.join(format!("damaged-{}.txt", damage.first_seq));
        if patch.fill_with_notices(&kept_in.to_string_lossy()) && !damaged.is_empty() {
            files::replace(&kept_in, &damaged).or_log("keep a copy of the journal's damaged part");
        }
        let Patch { lines, next_seq, .. } = patch;
        let first_seq = damage.first_seq;
        apply(files, damage, lines).await?;
        tracing::warn!("mended the journal from event {first_seq} on; {} events were recovered", next_seq - first_seq);
    }
    if was_changed_at_rest(files) {
        files
            .journal()
            .metadata()
            .and_then(|it| File::open(files.lock())?.set_modified(it.modified()?))
            .or_log("note that the journal was checked");
    }
    Ok(())
}

fn first_damage(files: &SessionFiles) -> io::Result<Option<Damage>> {
    let known_length = files.length_at_rest();
    match files.read_journal() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound && files.exists() => {
            Ok(Some(Damage::whole(&files.id, known_length)))
        }
        journal => journal?.first_damage(&files.id, known_length.unwrap_or(0)),
    }
}

/// Reads the damaged bytes, up to the size of two lines.
fn read_span(files: &SessionFiles, Damage { span, .. }: &Damage) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (span.end - span.start).min(2 * MAX_LINE_BYTES as u64 + 2) as usize];
    if !bytes.is_empty() {
        File::open(files.journal())?.read_exact_at(&mut bytes, span.start)?;
    }
    Ok(bytes)
}

async fn apply(files: &SessionFiles, damage: Damage, lines: Vec<u8>) -> Result<()> {
    let is_in_place = lines.len() as u64 == damage.span.end - damage.span.start;
    let mut lock = None;
    if !is_in_place {
        lock = files::try_lock(&files.lock()).map_err(failed)?;
        if lock.is_none() {
            // A keeper is running. After the rewrite it would write at the wrong offset, or to a file that is gone.
            leftovers::end_session(files).await;
            let busy = || Error::new(Code::KeeperDied, "the session's journal can't be mended while its keeper runs");
            lock = Some(files::try_lock(&files.lock()).map_err(failed)?.ok_or_else(busy)?);
        }
    }
    let write = move |files: &SessionFiles| {
        // Another host's sidecar may have been quicker.
        if first_damage(files)?.is_none_or(|now| now.span != damage.span) {
            return Ok(());
        }
        if let Some(lock) = lock {
            // The length that the last keeper noted there no longer counts.
            return rewrite(files, &damage, &lines).and_then(|()| lock.set_len(0));
        }
        let journal = files::open_private(&files.journal())?;
        journal.write_all_at(&lines, damage.span.start).and_then(|()| journal.sync_data())
    };
    in_thread(files, write).await
}

fn rewrite(files: &SessionFiles, Damage { span, .. }: &Damage, lines: &[u8]) -> io::Result<()> {
    let path = files.journal().with_added_extension("mended");
    let write = || {
        let mut new = files::open_private(&path)?;
        new.set_len(0)?;
        let mut old = files.journal().exists().then(|| File::open(files.journal())).transpose()?;
        if let Some(old) = &mut old {
            io::copy(&mut old.take(span.start), &mut new)?;
        }
        new.write_all(lines)?;
        if let Some(old) = &mut old {
            old.seek(SeekFrom::Start(span.end))?;
            io::copy(old, &mut new)?;
        }
        new.sync_data()?;
        fs::rename(&path, files.journal())?;
        files::sync_parent(&path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&path)))
}
