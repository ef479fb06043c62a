//! Sidecars lie side by side in `~/.drover/bin/HASH`. Each process holds a shared lock in the
//! folder of its own, so a folder whose lock is free can go.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use drover_system::log::OrLog;
use drover_system::{files, process};

const LOCK: &str = "in-use";

/// An upload that has not grown for this long was cut off.
const STALE_UPLOAD_AGE: Duration = Duration::from_secs(3600);

fn is_hash(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// None unless a host installed this binary.
pub fn own_folder() -> Option<PathBuf> {
    let folder = process::own_binary().ok()?.parent()?.to_owned();
    is_hash(folder.file_name()?.to_str()?).then_some(folder)
}

/// Keeps this binary from being removed while the returned file is open.
pub fn mark_in_use() -> Option<File> {
    files::open_private(&own_folder()?.join(LOCK)).ok().filter(|lock| lock.lock_shared().is_ok())
}

pub fn remove_unused() {
    let Some(own) = own_folder() else { return };
    let Some(bin_dir) = own.parent() else { return };
    for name in files::names_in(bin_dir) {
        let path = bin_dir.join(&name);
        if name.ends_with(".part") && is_abandoned(&path) {
            let _ = fs::remove_file(&path);
        }
        // Only a folder that a sidecar has run from has the lock file.
        let was_used = is_hash(&name) && path != own && path.join(LOCK).exists();
        if was_used && let Ok(Some(_lock)) = files::try_lock(&path.join(LOCK)) {
            fs::remove_dir_all(&path).or_log("delete an unused sidecar");
        }
    }
}

fn is_abandoned(upload: &Path) -> bool {
    upload
        .metadata()
        .and_then(|file| file.modified())
        .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_UPLOAD_AGE))
}
