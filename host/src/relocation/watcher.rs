//! Starts a host on a box again whenever it ends. systemd or cron starts this, and so does the gate.

use std::time::Duration;

use drover_protocol::{Error, Result};
use drover_system::home::Home;
use drover_system::{files, socket};
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, sleep};

use crate::service;
use crate::store::placement::Placement;

const FIRST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_DELAY: Duration = Duration::from_secs(30);
/// Whoever asks whether a watcher runs holds its lock for a moment.
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(50);

/// Ends at once if another watcher runs, and otherwise when the host has left this box.
pub async fn watch(home: &Home) -> Result<()> {
    let take_lock = || service::take_watcher_lock(home).map_err(|cause| Error::io("take the watcher's lock", cause));
    let mut lock = take_lock()?;
    if lock.is_none() {
        sleep(LOCK_RETRY_DELAY).await;
        lock = take_lock()?;
    }
    let Some(lock) = lock else { return Ok(()) };
    let mut delay = FIRST_DELAY;
    while files::is_at(&lock, &service::watcher_lock(home))
        && matches!(Placement::read(&home.dir)?, Some(Placement::OnBox { .. } | Placement::Arriving { .. }))
    {
        let began = Instant::now();
        // The host's log says why it can't start.
        if home.start_host_with(&service::script(home)).await.is_ok()
            && let Ok(mut connection) = socket::connect(&home.socket).await
        {
            let _ = connection.read_to_end(&mut Vec::new()).await;
        }
        delay = if began.elapsed() > FIRST_DELAY * 5 { FIRST_DELAY } else { LONGEST_DELAY.min(delay * 2) };
        sleep(delay).await;
    }
    Ok(())
}
