//! Reads the logs of this machine's sidecars and keepers, and changes their level.

use std::time::Duration;

use drover_protocol::domain::log::{KeepersAsked, LogLevel, LogText};
use drover_protocol::sidecar::{ReadLog, SetLogLevel};
use drover_protocol::wire::command::{Done, Request};
use drover_protocol::{Error, Result};
use drover_system::{clock, log};
use tokio::task::JoinSet;

use super::Context;
use crate::keeper;
use crate::store::{self, SessionFiles, Store};

/// A keeper that is stuck must not hold the command up.
const KEEPER_TIMEOUT: Duration = Duration::from_secs(3);

pub fn read(ReadLog { session_id, after }: ReadLog, context: &Context) -> Result<LogText> {
    let log = match session_id {
        Some(id) => context.store.existing(&id)?.log(),
        None => store::sidecar_log(&context.store.root),
    };
    log.read(after.as_ref()).map_err(|cause| Error::io("read the log", cause))
}

pub async fn set_level(SetLogLevel { session_id, level }: SetLogLevel, store: &Store) -> Result<KeepersAsked> {
    let sessions = match session_id {
        Some(id) => vec![store.existing(&id)?],
        None => {
            log::set_level(level);
            store.session_ids().iter().map(|id| store.files(id)).collect::<Result<_>>()?
        }
    };
    let asking: JoinSet<_> = sessions.into_iter().map(|files| ask_keeper(files, level)).collect();
    let mut keepers = KeepersAsked::default();
    for has_changed in asking.join_all().await.into_iter().flatten() {
        if has_changed {
            keepers.changed += 1;
        } else {
            keepers.unchanged += 1;
        }
    }
    Ok(keepers)
}

/// Whether the keeper has changed its level. None if the session has no keeper now.
async fn ask_keeper(files: SessionFiles, level: LogLevel) -> Option<bool> {
    let request = Request::new(&clock::new_id(), &SetLogLevel { session_id: Some(files.id.clone()), level });
    match tokio::time::timeout(KEEPER_TIMEOUT, keeper::ask_if_running::<Done>(&files, &request)).await {
        Ok(reply) => reply.map(|outcome| outcome.is_ok()),
        Err(_) => Some(false),
    }
}
