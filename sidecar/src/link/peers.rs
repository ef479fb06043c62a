//! Lets the sidecars of several hosts on one machine tell each other to look again.

use std::future::pending;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use drover_system::log::OrLog;
use drover_system::{clock, files, socket};
use tokio::net::UnixDatagram;

const EXTENSION: &str = ".link";

pub struct Peers {
    dir: PathBuf,
    own_name: String,
    socket: Option<UnixDatagram>,
}

impl Peers {
    /// Without room for a socket the sidecar still serves, and only misses other hosts' changes.
    pub fn join(dir: &Path) -> Self {
        let own_name = clock::new_id() + EXTENSION;
        Self {
            dir: dir.to_owned(),
            socket: UnixDatagram::bind(dir.join(&own_name)).or_log("listen to other sidecars"),
            own_name,
        }
    }

    /// Makes the socket again if it has been cleaned away, and returns whether it had been.
    pub fn join_again(&mut self) -> bool {
        let path = self.dir.join(&self.own_name);
        if path.exists() {
            return false;
        }
        self.socket = socket::restore_dir(&self.dir).and_then(|()| UnixDatagram::bind(path)).ok();
        self.socket.is_some()
    }

    /// The message has no content, so nothing is lost if a peer's queue is full of earlier ones.
    pub fn notify(&self) {
        let Ok(sender) = std::os::unix::net::UnixDatagram::unbound() else { return };
        let _ = sender.set_nonblocking(true);
        for name in
            files::names_in(&self.dir).iter().filter(|name| name.ends_with(EXTENSION) && **name != self.own_name)
        {
            let path = self.dir.join(name);
            if sender.send_to(b"!", &path).is_err_and(|cause| cause.kind() == ErrorKind::ConnectionRefused) {
                let _ = std::fs::remove_file(path);
            }
        }
    }

    pub async fn notified(&self) {
        let Some(socket) = &self.socket else { return pending().await };
        let _ = socket.recv(&mut [0]).await;
        while socket.try_recv(&mut [0]).is_ok() {}
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.dir.join(&self.own_name));
    }
}
