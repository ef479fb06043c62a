//! Decides which keeper has a session.

use std::fs::File;
use std::time::Duration;

use drover_protocol::{Code, Error, Result};
use drover_system::{detached, files, socket};

use crate::store::SessionFiles;

const PAUSE: Duration = Duration::from_millis(5);

/// Three seconds.
const TRIES: u32 = 600;
const ASK_EVERY: u32 = 50;

/// None if another keeper has the lock, and listens.
pub async fn take(files: &SessionFiles) -> Result<Option<File>> {
    for tries in 1..=TRIES {
        if !files.exists() {
            return Err(files.unknown());
        }
        match files::try_lock(&files.lock()).map_err(|cause| Error::io("start the session's keeper", cause))? {
            Some(lock) => return Ok(Some(lock)),
            None if socket::connect(&files.socket).await.is_ok() => return Ok(None),
            // The other keeper is on its way in or out, or its socket has been cleaned away.
            None if tries % ASK_EVERY == 2 => drop(detached::ask_to_listen(|keeper| keeper.id == files.id)),
            None => tokio::time::sleep(PAUSE).await,
        }
    }
    Err(Error::new(Code::KeeperDied, "the session's keeper runs, but can't be reached")
        .hint("drover stop SESSION ends it, and the next prompt starts another"))
}
