//! Unix sockets between one user's processes.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tokio::net::{UnixListener, UnixStream};

use crate::log::OrLog;
use crate::{files, hash, platform};

/// The shortest `sun_path` among the platforms, less its NUL.
const LONGEST_PATH: usize = 103;

/// A private folder for the sockets that belong to the state in `root`, with room for names of
/// `name_length` bytes. It is inside `root`, unless that is too long a path or not on a local disk.
pub fn dir_for(root: &Path, name_length: usize) -> io::Result<PathBuf> {
    let root = root.canonicalize()?;
    let mut dir = root.join("run");
    if dir.as_os_str().len() + 1 + name_length > LONGEST_PATH || platform::is_network_disk(&root) {
        let shared = shared_dir();
        make_shared_dir(&shared)?;
        dir = shared.join(&hash::of_bytes(root.as_os_str().as_bytes())[..16]);
    }
    files::private_dir(&dir)?;
    Ok(dir)
}

/// Listens at `path`, in place of a socket left there. The caller holds the lock that guards it.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    let _ = std::fs::remove_file(path);
    // Its folder may have been cleaned away since it was made.
    UnixListener::bind(path).or_else(|cause| listen_if_gone(path).ok_or(cause))
}

/// Makes a folder from [`dir_for`] again, after it was cleaned away. A state folder that is gone stays gone.
pub fn restore_dir(dir: &Path) -> io::Result<()> {
    let shared = shared_dir();
    if dir.starts_with(&shared) {
        make_shared_dir(&shared)?;
    }
    dir.parent().map_or(Ok(()), |parent| parent.metadata().map(drop))?;
    files::private_dir(dir)
}

fn shared_dir() -> PathBuf {
    PathBuf::from(format!("/tmp/drover-{}", rustix::process::geteuid().as_raw()))
}

fn make_shared_dir(shared: &Path) -> io::Result<()> {
    if shared.is_symlink() {
        return Err(io::Error::other(format!("{} is a link", shared.display())));
    }
    files::private_dir(shared)
}

/// A new listener at `path`, if the socket there has been removed. The caller holds the lock that guards it.
pub fn listen_if_gone(path: &Path) -> Option<UnixListener> {
    if path.exists() {
        return None;
    }
    restore_dir(path.parent()?).and_then(|()| UnixListener::bind(path)).or_log("make a deleted socket again")
}

/// The next connection from this same user.
pub async fn accept(listener: &UnixListener) -> UnixStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) if is_same_user(&stream) => return stream,
            Ok(_) => tracing::warn!("refused a connection from another user"),
            // Out of file descriptors, most likely. Others may close theirs.
            Err(_) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
        }
    }
}

pub async fn connect(path: &Path) -> io::Result<UnixStream> {
    let stream = UnixStream::connect(path).await?;
    if is_same_user(&stream) { Ok(stream) } else { Err(io::Error::other("another user listens there")) }
}

fn is_same_user(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_deep_state_folder_still_gets_sockets() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("deep".repeat(40));
        files::private_dir(&root).unwrap();
        let dir = dir_for(&root, 40).unwrap();
        let path = dir.join("s".repeat(40));
        let _listener = listen(&path).unwrap();
        connect(&path).await.unwrap();
        std::fs::remove_dir_all(dir).unwrap();
    }
}
