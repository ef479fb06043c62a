//! Ends the processes of sessions and jobs whose folder has been deleted, since nobody could see or control them.

use std::time::Duration;

use drover_system::detached::DetachedProcess;
use drover_system::log::OrLog;
use drover_system::process::SessionProcesses;
use tokio::task::JoinSet;

use crate::store::{SessionFiles, Store};

const GRACE: Duration = Duration::from_secs(1);

/// Ends the session's processes, and its keeper.
pub async fn end_session(files: &SessionFiles) {
    SessionProcesses::with_detached_process(&files.id, &files.dir).end(GRACE).await;
}

/// Ends the processes of every deleted session and job, even those that no host knows of.
pub async fn end_all(store: &Store) {
    let is_left =
        |found: &DetachedProcess| found.folder.ancestors().nth(2) == Some(&store.root) && found.is_folder_deleted();
    let mut endings = JoinSet::new();
    for DetachedProcess { id, folder, is_keeper, .. } in DetachedProcess::all().into_iter().filter(is_left) {
        tracing::warn!("ending the processes of {id}, whose folder was deleted");
        endings.spawn(async move {
            SessionProcesses::with_detached_process(&id, &folder).end(GRACE).await;
            if !is_keeper {
                crate::job::mark_as_begun(&folder).or_log("mark a deleted job as begun");
            }
        });
    }
    endings.join_all().await;
}
