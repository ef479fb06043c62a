//! The checks of `drover doctor` that only the machine itself can make.

use drover_protocol::sidecar::Check;
use drover_system::files;

use super::logout::Logout;
use crate::store::Store;

const LOW_DISK_BYTES: u64 = 200 << 20;

pub fn checks(store: &Store, logout: Logout) -> Vec<Check> {
    vec![disk(store), after_logout(logout)]
}

fn disk(store: &Store) -> Check {
    let probe = store.root.join("write-test");
    let root = store.root.display();
    let writable = files::replace(&probe, b"test").and_then(|()| std::fs::remove_file(&probe));
    let fix = "free some space there; drover rm deletes a session's journal";
    match writable.and_then(|()| files::free_bytes(&store.root)) {
        Ok(free) if free < LOW_DISK_BYTES => {
            Check::warning("disk", format!("only {} MiB free in {root}", free >> 20), fix)
        }
        Ok(free) => Check::ok("disk", format!("{} MiB free in {root}", free >> 20)),
        Err(cause) => Check::failed("disk", format!("can't write in {root}: {cause}"), fix),
    }
}

fn after_logout(logout: Logout) -> Check {
    match logout {
        Logout::Harmless => Check::ok("logout", "background processes outlive a logout"),
        Logout::Scoped { lingers: true } => {
            Check::ok("logout", "sessions run in a systemd user scope, which outlives a logout")
        }
        Logout::Scoped { lingers: false } => Check::warning(
            "logout",
            "the last logout ends the systemd user scope that sessions run in",
            "run there: loginctl enable-linger",
        ),
        Logout::Kills => Check::warning(
            "logout",
            "a logout kills background processes, so agents end when the link drops",
            "run there: loginctl enable-linger; or have KillUserProcesses=no set in logind.conf",
        ),
    }
}
