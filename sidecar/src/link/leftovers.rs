//! Ends what still runs of the sessions and jobs whose folder has been deleted. Nobody could see or direct it.

use std::time::Duration;

use drover_system::process::Family;
use drover_system::supervisor::Supervisor;
use tokio::task::JoinSet;

use crate::store::{SessionFiles, Store};

const GRACE: Duration = Duration::from_secs(1);

/// With its keeper.
pub async fn end_session(files: &SessionFiles) {
    Family::with_supervisor(&files.id, &files.dir).end(GRACE).await;
}

/// Also those that no host knows of any more.
pub async fn end_all(store: &Store) {
    let is_left =
        |found: &Supervisor| found.folder.ancestors().nth(2) == Some(&store.root) && found.is_folder_deleted();
    let mut endings = JoinSet::new();
    for Supervisor { id, folder, is_keeper, .. } in Supervisor::all().into_iter().filter(is_left) {
        endings.spawn(async move {
            Family::with_supervisor(&id, &folder).end(GRACE).await;
            if !is_keeper {
                let _ = crate::job::mark_as_begun(&folder);
            }
        });
    }
    endings.join_all().await;
}
