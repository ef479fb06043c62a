//! A log on disk: `NAME.log`, the older `NAME.log.1`, and `NAME.log.stderr` for what its process prints.
//!
//! The file is opened anew for each line. So several processes can share it, and it may be rotated or deleted at any
//! time. A line that can't be written is dropped.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use drover_protocol::domain::log::{LogCursor, LogText};
use drover_protocol::text;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};

use crate::{files, hash};

const LINE_BYTES: usize = 2 << 10;
/// Of what a process has printed between two of its lines, the log gets this much.
const STDERR_BYTES: u64 = 8 << 10;

#[derive(Debug, Clone)]
pub struct LogFile {
    path: PathBuf,
    max_bytes: u64,
}

/// With `O_NONBLOCK`, a pipe in a log's place holds nobody up.
fn open(path: &Path, options: &mut fs::OpenOptions) -> io::Result<File> {
    options.mode(0o600).custom_flags(libc::O_NONBLOCK).open(path)
}

fn open_to_append(path: &Path) -> io::Result<File> {
    open(path, File::options().append(true).create(true))
}

impl LogFile {
    /// The log and its older part each hold up to `max_bytes`. Their folder is never made here.
    pub fn new(path: PathBuf, max_bytes: u64) -> Self {
        Self { path, max_bytes }
    }

    fn older_path(&self) -> PathBuf {
        self.path.with_added_extension("1")
    }

    fn stderr_path(&self) -> PathBuf {
        self.path.with_added_extension("stderr")
    }

    /// The stderr to start this log's process with. A file, unlike a pipe, keeps the last words of one that aborts.
    pub fn stderr(&self) -> Stdio {
        open_to_append(&self.stderr_path()).map_or_else(|_| Stdio::null(), Stdio::from)
    }

    pub fn has_stderr(&self) -> bool {
        self.stderr_path().metadata().is_ok_and(|file| file.len() > 0)
    }

    pub(super) fn is_collecting_own_stderr(&self) -> bool {
        io::stderr().as_fd().try_clone_to_owned().is_ok_and(|own| files::is_at(&own.into(), &self.stderr_path()))
    }

    /// Moves what the log's process has printed into the log, masked. `role` is that of the process which calls this.
    pub fn collect_stderr(&self, role: &str) {
        if !self.has_stderr() {
            return;
        }
        let Ok(file) = open(&self.stderr_path(), File::options().read(true).write(true)) else { return };
        let mut printed = Vec::new();
        if (&file).take(4 * STDERR_BYTES).read_to_end(&mut printed).and_then(|_| file.set_len(0)).is_err() {
            return;
        }
        // It is masked before it is cut or split, which could hide a secret from the mask.
        let printed = super::mask(&String::from_utf8_lossy(&printed));
        let kept = &printed[..printed.floor_char_boundary(STDERR_BYTES as usize)];
        for line in kept.lines().filter(|line| !line.trim().is_empty()) {
            self.append(role, &format!("WARN stderr: {line}"));
        }
    }

    /// `event` starts with its level.
    pub(super) fn append(&self, role: &str, event: &str) {
        let mut time = String::new();
        let _ = SystemTime.format_time(&mut Writer::new(&mut time));
        let event = text::inert(&super::mask(event.trim())).replace(['\n', '\u{2028}', '\u{2029}'], "␊");
        let mut line = format!("{time} {role}[{}] {event}", std::process::id());
        line.truncate(line.floor_char_boundary(LINE_BYTES - 1));
        line.push('\n');
        // There is nowhere else to tell of a log that can't be written.
        let _ = self.write_line(line.as_bytes());
    }

    fn write_line(&self, line: &[u8]) -> io::Result<()> {
        let mut file = open_to_append(&self.path)?;
        let found = file.metadata()?;
        // Earlier releases left the host's log readable by all.
        if found.is_file() && found.mode() & 0o077 != 0 {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        if found.len() + line.len() as u64 > self.max_bytes {
            // The lock keeps two processes from rotating in a row, which would lose the older part.
            if file.try_lock().is_ok() && files::is_at(&file, &self.path) {
                fs::rename(&self.path, self.older_path())?;
            }
            if files::is_at(&file, &self.path) {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            file = open_to_append(&self.path)?;
        }
        let written = file.write(line)?;
        if written < line.len() {
            // The disk is full. The next line must not be joined to a part of this one.
            file.set_len(file.metadata()?.len().saturating_sub(written as u64))?;
        }
        Ok(())
    }

    /// The whole lines after the cursor. Without one, or if its part has been rotated away, all that are kept.
    pub fn read(&self, after: Option<&LogCursor>) -> io::Result<LogText> {
        // In this order, a rotation between the two gives one part twice, and skips none.
        let latest = Part::open(&self.path)?;
        let mut parts: Vec<Part> = [Part::open(&self.older_path())?, latest].into_iter().flatten().collect();
        parts.dedup_by(|later, earlier| later.id == earlier.id);
        let first = parts.iter().position(|part| after.is_some_and(|cursor| cursor.part == part.id));
        let mut log = LogText { text: String::new(), cursor: after.cloned() };
        for mut part in parts.into_iter().skip(first.unwrap_or(0)) {
            let offset = after.filter(|cursor| cursor.part == part.id).map_or(0, |cursor| cursor.offset);
            let (lines, offset) = part.lines_from(offset, self.max_bytes)?;
            log.text += &String::from_utf8_lossy(&lines);
            log.cursor = Some(LogCursor { part: part.id, offset });
        }
        Ok(log)
    }
}

/// One of a log's two files.
struct Part {
    file: File,
    /// A hash of its first line. An inode's number would be used again after a rotation.
    id: String,
}

impl Part {
    /// None if it is missing or empty.
    fn open(path: &Path) -> io::Result<Option<Self>> {
        let file = match open(path, File::options().read(true)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let mut first_line = Vec::new();
        BufReader::new((&file).take(LINE_BYTES as u64)).read_until(b'\n', &mut first_line)?;
        let id = hash::of_bytes(&first_line)[..16].to_owned();
        Ok((!first_line.is_empty()).then_some(Self { file, id }))
    }

    /// Also returns where they end. Of a file that is longer than a log may be, only the end is read.
    fn lines_from(&mut self, offset: u64, max_bytes: u64) -> io::Result<(Vec<u8>, u64)> {
        let length = self.file.metadata()?.len();
        let start = self.file.seek(SeekFrom::Start(offset.clamp(length.saturating_sub(max_bytes), length)))?;
        let mut lines = Vec::new();
        (&self.file).take(max_bytes).read_to_end(&mut lines)?;
        lines.truncate(lines.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1));
        let end = start + lines.len() as u64;
        Ok((lines, end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scratch_log() -> (tempfile::TempDir, LogFile) {
        let scratch = tempfile::tempdir().unwrap();
        let log = LogFile::new(scratch.path().join("test.log"), 4 << 10);
        (scratch, log)
    }

    fn events_in(log: &LogText) -> Vec<&str> {
        log.text.lines().map(|line| line.split_once("] ").unwrap().1).collect()
    }

    #[test]
    fn a_line_is_masked_private_short_and_one_line() {
        let (_scratch, log) = scratch_log();
        fs::write(&log.path, "").unwrap();
        fs::set_permissions(&log.path, Permissions::from_mode(0o644)).unwrap();
        crate::log::learn_secret("a known\nsecret value");
        log.append("test", &format!(" INFO a\x1b[2J\nb a known\nsecret value ghp_{}\n", "Z".repeat(36)));
        log.append("test", &"é".repeat(9000));
        let read = log.read(None).unwrap();
        assert_eq!(events_in(&read)[0], "INFO a␛[2J␊b [masked] [masked]");
        assert_eq!(read.text.lines().filter(|line| line.len() < LINE_BYTES).count(), 2);
        assert_eq!(log.path.metadata().unwrap().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_reader_gets_each_line_once_through_any_number_of_rotations() {
        let (_scratch, log) = scratch_log();
        let mut cursor = None;
        for round in 0..40 {
            let written: Vec<String> = (0..round).map(|line| format!("INFO {round} {line} of the flock")).collect();
            written.iter().for_each(|line| log.append("test", line));
            let read = log.read(cursor.as_ref()).unwrap();
            assert_eq!(events_in(&read), written);
            cursor = read.cursor;
        }
        assert!(log.older_path().exists() && !log.read(None).unwrap().text.contains("INFO 1 0"));
    }

    #[test]
    fn many_writers_stay_within_the_bound() {
        let (scratch, log) = scratch_log();
        std::thread::scope(|threads| {
            for _ in 0..8 {
                threads.spawn(|| (0..500).for_each(|_| log.append("test", "INFO baa")));
            }
        });
        assert_eq!(files::names_in(scratch.path()), ["test.log", "test.log.1"]);
        for path in [log.path.clone(), log.older_path()] {
            assert!(path.metadata().unwrap().len() <= log.max_bytes + 8 * 64);
        }
        assert!(events_in(&log.read(None).unwrap()).iter().all(|event| *event == "INFO baa"));
    }

    #[test]
    fn a_deleted_folder_stays_deleted_and_a_pipe_holds_nobody_up() {
        let (scratch, log) = scratch_log();
        assert!(std::process::Command::new("mkfifo").arg(&log.path).status().unwrap().success());
        log.append("test", "INFO baa");
        assert_eq!(log.read(None).unwrap().text, "");
        fs::remove_dir_all(scratch.path()).unwrap();
        log.append("test", "INFO baa");
        assert!(!scratch.path().exists());
    }

    #[test]
    fn what_a_process_prints_gets_into_its_log_once() {
        let (_scratch, log) = scratch_log();
        let print = format!("echo one >&2; echo ghp_{} >&2", "Z".repeat(36));
        assert!(std::process::Command::new("sh").args(["-c", &print]).stderr(log.stderr()).status().unwrap().success());
        log.collect_stderr("test");
        log.collect_stderr("test");
        assert_eq!(events_in(&log.read(None).unwrap()), ["WARN stderr: one", "WARN stderr: [masked]"]);
    }
}
