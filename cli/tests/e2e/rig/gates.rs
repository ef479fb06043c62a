//! Waiting on files, which tell of an agent's progress where no link does.

use std::fs;
use std::path::Path;

use super::{Rig, processes};

/// A step that keeps a turn going until a test [`open`]s the gate with this name.
pub fn gate(name: &str) -> String {
    format!(r#"{{ run = "mkfifo -m 600 {name}.new && mv {name}.new {name} && cat {name}" }}"#)
}

/// Waits until the agent is at the gate, and lets it through. No link is needed for it.
pub fn open(rig: &Rig, gate: &str) {
    let path = rig.workdir().join(gate);
    wait_for_file(&path);
    fs::write(&path, "").unwrap();
}

pub fn wait_for_file(path: &Path) {
    wait_on_files(path.parent().unwrap(), || path.exists());
}

/// Asks `is_so` again whenever something in `dir` changes.
pub fn wait_on_files(dir: &Path, is_so: impl Fn() -> bool) {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    let watcher = inotify::init(CreateFlags::CLOEXEC).unwrap();
    let changes = WatchFlags::CREATE | WatchFlags::MODIFY | WatchFlags::MOVED_TO | WatchFlags::DELETE;
    inotify::add_watch(&watcher, dir, changes).unwrap();
    while !is_so() {
        assert!(processes::is_readable_in_time(&watcher), "nothing more happened in {}", dir.display());
        rustix::io::read(&watcher, &mut [0; 4096]).unwrap();
    }
}

/// Waits until the journal on the machine holds so many results.
pub fn wait_for_results(session_dir: &Path, count: usize) {
    let results =
        || fs::read_to_string(session_dir.join("journal.ndjson")).unwrap().matches(r#"{"type":"result""#).count();
    wait_on_files(session_dir, || results() >= count);
}
