//! Closes a session whose launch settings are lost, in place of a keeper. The settings are never guessed, since a guess
//! could allow more than they did. So no agent and no git runs here.

use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use drover_protocol::wire::command::Request;
use drover_system::log::OrLog;
use drover_system::process::SessionProcesses;
use drover_system::{clock, files};

use crate::session::{Config, Effect, JournalState, KeeperEnvironment, Session, Stored};
use crate::store::SessionFiles;

/// Ends the session's processes, closes its turn, and records a `stop`. Returns the journal's last `seq`, or None if a
/// keeper has the session.
pub async fn close(files: &SessionFiles, stop: Option<&Request>) -> io::Result<Option<u64>> {
    let Some(lock) = files::try_lock(&files.lock())? else { return Ok(None) };
    // With an empty lock file the session is not at rest, so each sidecar looks at it and reports the loss.
    lock.set_len(0)?;
    SessionProcesses::orphans_of(&files.id).kept_in(&files.dir).end(Duration::from_secs(1)).await;
    files.end_loan().or_log("take drover's MCP servers out of the session's folder");
    let mut journal_state = JournalState::default();
    let length = files.read_journal()?.replay(0, &mut journal_state)?;
    let config = Config { session_id: files.id.clone(), name: journal_state.summary.name.clone(), ..Config::default() };
    let environment = KeeperEnvironment {
        inherited_env: Default::default(),
        attachments_dir: Default::default(),
        read_config: |_| None,
        random: Box::new(clock::random),
        worktree: None,
        broker: None,
    };
    let mut session =
        Session::open(Stored { config, ledger: journal_state, waiting: Vec::new() }, environment, clock::now());
    if let Some(stop) = stop {
        session.command(clock::now(), 0, stop);
    }
    let mut lines = Vec::new();
    for effect in session.take_effects() {
        if let Effect::Journal(more) = effect {
            lines.extend(more);
        }
    }
    if !lines.is_empty() {
        let journal = files::open_private(&files.journal())?;
        journal.set_len(length)?;
        journal.write_all_at(&lines, length)?;
        journal.sync_data()?;
    }
    Ok(Some(session.summary().last_seq))
}
