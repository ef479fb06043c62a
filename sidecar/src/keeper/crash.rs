//! A keeper that panics leaves a mark in its session's folder, so that the next one can tell a crash from a kill.

use drover_system::files;
use drover_system::log::OrLog;

use crate::store::SessionFiles;

/// Call it on the keeper's own thread, after the log has started.
pub fn mark_on_panic(files: &SessionFiles) {
    let mark = files.crash_mark();
    let keeper_thread = std::thread::current().id();
    let log_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        log_panic(panic);
        // Where a panic unwinds, the keeper outlives one on a git thread.
        if cfg!(panic = "abort") || std::thread::current().id() == keeper_thread {
            files::open_private(&mark).or_log("mark the session's keeper as crashed");
        }
    }));
}

/// Whether the last keeper has crashed.
pub fn take_mark(files: &SessionFiles) -> bool {
    std::fs::remove_file(files.crash_mark()).is_ok()
}
