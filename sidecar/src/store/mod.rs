//! Where a machine keeps its sessions.
//!
//! ```text
//! ROOT/sessions/ID/journal.ndjson   the events
//!                  private.ndjson   launch settings and queued prompts
//!                  launch.ndjson    a copy of those settings and prompts, in the same format
//!                  lock             held by the keeper; at rest, it holds the journal's length
//!                  keeper.log       the log of its keepers, with keeper.log.1 and keeper.log.stderr
//!                  crashed          there from a keeper's panic until the next keeper has reported it
//!                  attachments/
//!                  screen.txt       a terminal's text, masked
//!                  given/           the files that a terminal agent is started with
//!                  loan.json        what has to be put back in the session's folder
//!                  outgoing/        what git writes in a sandbox, until the repository has it
//! ROOT/sidecar.log                  the log of all sidecars and runners, with sidecar.log.1
//! ROOT/mcp.json                     the MCP servers of each project
//! ROOT/lanes/, ROOT/removed/        the worktrees, and those that can be restored
//! ROOT/jobs/ID/                     the outcome of a command, until the host has stored it
//! ROOT/accounts/AGENT/NAME/         an account's own files, its login among them
//! ROOT/programs/AGENT/              what `agent install` and `agent locate` have left
//! ```

pub(crate) mod damage;
pub mod journal;
mod loan;
pub mod private;
pub mod project_mcp;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use drover_protocol::session::summary::Summary;
use drover_protocol::sidecar::Recorded;
use drover_protocol::{Code, Error, Result};
use drover_system::log::{LogFile, OrLog};
use drover_system::{clock, files, socket};

use self::journal::Journal;
use self::private::Private;
use crate::session::{Config, JournalState, NewSession, Stored};

/// The length of a socket's name: a ULID and an extension.
const SOCKET_NAME_BYTES: usize = 32;

/// A file with this extension, beside a session's sockets, tells the other sidecars that the session was removed on purpose.
const REMOVAL_MARK: &str = "removed";
const REMOVAL_MARK_KEPT: Duration = Duration::from_secs(3600);

const SIDECAR_LOG_BYTES: u64 = 1 << 20;
const KEEPER_LOG_BYTES: u64 = 128 << 10;

/// The one log of all the sidecars and runners that use `root`.
pub(crate) fn sidecar_log(root: &Path) -> LogFile {
    LogFile::new(root.join("sidecar.log"), SIDECAR_LOG_BYTES)
}

#[derive(Debug, Clone)]
pub struct Store {
    pub root: PathBuf,
    pub sockets: PathBuf,
}

impl Store {
    pub fn open(root: &Path) -> Result<Self> {
        let open = || {
            files::private_dir(root)?;
            files::private_dir(&root.join("sessions"))?;
            io::Result::Ok(Self { root: root.canonicalize()?, sockets: socket::dir_for(root, SOCKET_NAME_BYTES)? })
        };
        open().map_err(|cause| Error::io(format!("keep sessions in {}", root.display()), cause))
    }

    pub fn session_ids(&self) -> Vec<String> {
        files::names_in(&self.root.join("sessions")).into_iter().filter(|name| clock::is_id(name)).collect()
    }

    /// The files of a session that may or may not exist.
    pub fn files(&self, id: &str) -> Result<SessionFiles> {
        if !clock::is_id(id) {
            return Err(Error::new(Code::BadRequest, "a session's id is a ULID, in capitals"));
        }
        let dir = self.root.join("sessions").join(id);
        let socket = self.sockets.join(format!("{id}.sock"));
        Ok(SessionFiles { id: id.to_owned(), dir, socket })
    }

    /// Refuses a session that doesn't exist.
    pub(crate) fn existing(&self, id: &str) -> Result<SessionFiles> {
        let files = self.files(id)?;
        if files.exists() { Ok(files) } else { Err(files.unknown()) }
    }
}

#[derive(Debug, Clone)]
pub struct SessionFiles {
    pub id: String,
    pub dir: PathBuf,
    pub socket: PathBuf,
}

impl SessionFiles {
    pub fn journal(&self) -> PathBuf {
        self.dir.join("journal.ndjson")
    }

    pub fn private(&self) -> PathBuf {
        self.dir.join("private.ndjson")
    }

    pub(crate) fn launch_copy(&self) -> PathBuf {
        self.dir.join("launch.ndjson")
    }

    pub fn lock(&self) -> PathBuf {
        self.dir.join("lock")
    }

    pub(crate) fn log(&self) -> LogFile {
        LogFile::new(self.dir.join("keeper.log"), KEEPER_LOG_BYTES)
    }

    pub(crate) fn crash_mark(&self) -> PathBuf {
        self.dir.join("crashed")
    }

    /// A hint that names the command which prints the keeper's log.
    pub(crate) fn log_hint(&self) -> String {
        let name = self.config().map_or_else(|| self.id.clone(), |config| config.name);
        format!("drover logs {name} shows why")
    }

    pub fn broker_socket(&self) -> PathBuf {
        self.socket.with_extension("call")
    }

    pub fn exists(&self) -> bool {
        self.dir.exists()
    }

    pub fn unknown(&self) -> Error {
        Error::new(Code::UnknownSession, format!("the machine has no session {}", self.id))
            .hint("if its files were deleted there, drover rm SESSION forgets it")
    }

    /// Creates the session's folder atomically.
    pub fn create(&self, NewSession { config, journal }: NewSession) -> Result<()> {
        let draft = Self { dir: self.dir.with_extension(format!("{}.new", std::process::id())), ..self.clone() };
        let private = private::encode(Stored { config, ledger: JournalState::default(), waiting: Vec::new() }, 0);
        let create = || {
            files::private_dir(&draft.dir)?;
            files::open_private(&draft.lock())?.write_all(journal.len().to_string().as_bytes())?;
            for (path, content) in
                [(draft.journal(), &journal), (draft.private(), &private), (draft.launch_copy(), &private)]
            {
                let mut file = files::open_private(&path)?;
                file.write_all(content)?;
                file.sync_data()?;
            }
            fs::rename(&draft.dir, &self.dir)?;
            files::sync_parent(&self.dir)
        };
        create().or_else(|cause| {
            let _ = fs::remove_dir_all(&draft.dir);
            // Another sidecar may have carried out the same command.
            if self.exists() { Ok(()) } else { Err(Error::io("store the new session", cause)) }
        })
    }

    /// Deletes the session's files. The caller holds the lock.
    pub fn delete(&self) -> io::Result<()> {
        self.end_loan().or_log("take drover's MCP servers out of the session's folder");
        self.mark_as_removed().or_log("mark the session as removed");
        let renamed = self.dir.with_extension("removed");
        let _ = fs::remove_file(&self.socket);
        let _ = fs::remove_file(self.broker_socket());
        // On a full disk even a rename can fail.
        fs::remove_dir_all(if fs::rename(&self.dir, &renamed).is_ok() { &renamed } else { &self.dir })
    }

    /// Takes the session out of the store, whole. The caller holds the lock.
    pub fn move_to(&self, place: &Path) -> io::Result<()> {
        self.mark_as_removed().or_log("mark the session as removed");
        let _ = fs::remove_file(&self.socket);
        let _ = fs::remove_file(self.broker_socket());
        fs::rename(&self.dir, place)
    }

    fn mark_as_removed(&self) -> io::Result<()> {
        let Some(sockets) = self.socket.parent() else { return Ok(()) };
        socket::restore_dir(sockets)?;
        for mark in files::names_in(sockets).iter().filter(|name| name.ends_with(REMOVAL_MARK)) {
            let age = sockets.join(mark).metadata().and_then(|mark| mark.modified()).map(|time| time.elapsed());
            if age.is_ok_and(|age| age.is_ok_and(|age| age > REMOVAL_MARK_KEPT)) {
                let _ = fs::remove_file(sockets.join(mark));
            }
        }
        File::create(self.socket.with_extension(REMOVAL_MARK)).map(drop)
    }

    /// For a session that has moved away and come back.
    pub(crate) fn unmark_as_removed(&self) {
        let _ = fs::remove_file(self.socket.with_extension(REMOVAL_MARK));
    }

    /// Tells a session that `rm` or `move` has taken from one whose files were deleted.
    pub(crate) fn was_removed(&self) -> bool {
        self.socket.with_extension(REMOVAL_MARK).exists()
    }

    /// How long the journal was when the last keeper left it, all on disk.
    pub(crate) fn length_at_rest(&self) -> Option<u64> {
        fs::read_to_string(self.lock()).ok()?.parse().ok()
    }

    /// Whether the last keeper left in good order, with nothing to do.
    pub fn is_at_rest(&self) -> bool {
        let noted = self.length_at_rest();
        noted.is_some() && noted == fs::metadata(self.journal()).ok().map(|journal| journal.len())
    }

    /// Writes a spare copy of the launch settings and the queued prompts, which the journal doesn't hold.
    pub(crate) fn copy_launch(&self, Stored { config, waiting, .. }: &Stored) -> io::Result<()> {
        let copy = private::encode(
            Stored { config: config.clone(), ledger: JournalState::default(), waiting: waiting.clone() },
            0,
        );
        if fs::read(self.launch_copy()).is_ok_and(|there| there == copy) {
            return Ok(());
        }
        files::replace(&self.launch_copy(), &copy)
    }

    /// The outer error is a failure to read, which may be temporary. The inner one means that the content is unusable.
    fn read_private(&self) -> io::Result<Result<Private>> {
        let read = |path| match fs::read(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read,
        };
        let content = read(self.private())?;
        Ok(match private::decode(&content) {
            Err(damage) if damage.code == Code::Io => {
                private::recover(&content, &read(self.launch_copy())?).ok_or(damage)
            }
            decoded => decoded,
        })
    }

    pub(crate) fn config(&self) -> Option<Config> {
        Some(self.read_private().ok()?.ok()?.stored.config)
    }

    /// Why no agent can be started in this session again, if that is so.
    pub(crate) fn lost_settings(&self) -> Option<Error> {
        self.read_private().ok()?.err().filter(|error| error.code == Code::Io && self.exists())
    }

    pub fn read_journal(&self) -> io::Result<Journal<File>> {
        File::open(self.journal()).map(Journal::new)
    }

    /// The reply to a command that has made or restored this session.
    pub(crate) fn recorded(&self) -> Result<Recorded> {
        let end = self.read_journal().and_then(|mut journal| journal.end());
        Ok(Recorded { seq: end.map_err(|cause| Error::io("read the journal", cause))?.seq })
    }

    /// The session as it stands. `journal_offset` is where the journal's sound part ends.
    pub fn load(&self) -> Result<Private> {
        let unreadable = |cause| Error::io(format!("read {}", self.dir.display()), cause);
        let mut journal = self.read_journal().map_err(unreadable)?;
        let mut private = self.read_private().map_err(unreadable)??;
        private.stored.config.root = self.dir.ancestors().nth(2).unwrap_or(&self.dir).to_owned();
        // The journal may have been cut or mended since the snapshot.
        if !journal.has_boundary(private.journal_offset, private.stored.ledger.summary.last_seq).map_err(unreadable)? {
            private.stored.ledger = JournalState::default();
            private.journal_offset = 0;
        }
        private.journal_offset =
            journal.replay(private.journal_offset, &mut private.stored.ledger).map_err(unreadable)?;
        // The session may have been renamed since the snapshot.
        if !private.stored.ledger.summary.name.is_empty() {
            private.stored.config.name.clone_from(&private.stored.ledger.summary.name);
        }
        // The private file may parse and still lack queued prompts. The spare copy may have them.
        let Stored { ledger: journal_state, waiting, .. } = &mut private.stored;
        let lacking: Vec<&String> =
            journal_state.summary.queue.iter().filter(|id| waiting.iter().all(|it| it.id != **id)).collect();
        if !lacking.is_empty()
            && let Some(copy) = fs::read(self.launch_copy()).ok().and_then(|copy| private::decode(&copy).ok())
        {
            waiting.extend(copy.stored.waiting.into_iter().filter(|prompt| lacking.contains(&&prompt.id)));
        }
        Ok(private)
    }

    /// Falls back on the journal alone if the private file is unusable.
    pub fn summary(&self) -> io::Result<Summary> {
        if let Ok(private) = self.load() {
            return Ok(private.stored.ledger.summary);
        }
        let mut journal_state = JournalState::default();
        self.read_journal()?.replay(0, &mut journal_state)?;
        Ok(journal_state.summary)
    }
}
