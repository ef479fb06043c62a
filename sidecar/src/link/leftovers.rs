//! Ends what still runs of the sessions and jobs whose folder has been deleted. Nobody could see or direct it.

use std::time::Duration;

use drover_system::detached::DetachedProcess;
use drover_system::process::SessionProcesses;
use tokio::task::JoinSet;

use crate::store::{SessionFiles, Store};

const GRACE: Duration = Duration::from_secs(1);

/// With its keeper.
pub async fn end_session(files: &SessionFiles) {
    SessionProcesses::with_detached_process(&files.id, &files.dir).end(GRACE).await;
}

/// Also those that no host knows of any more.
pub async fn end_all(store: &Store) {
    let is_left =
        |found: &DetachedProcess| found.folder.ancestors().nth(2) == Some(&store.root) && found.is_folder_deleted();
    let mut endings = JoinSet::new();
    for DetachedProcess { id, folder, is_keeper, .. } in DetachedProcess::all().into_iter().filter(is_left) {
        endings.spawn(async move {
            SessionProcesses::with_detached_process(&id, &folder).end(GRACE).await;
            if !is_keeper {
                let _ = crate::job::mark_as_begun(&folder);
            }
        });
    }
    endings.join_all().await;
}
