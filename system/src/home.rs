//! Where a host keeps its state.
//!
//! ```text
//! DROVER_HOME/host.db     settings, the host's records of sessions and approvals, and the audit log
//!             host.id     what tells this host from others
//!             mirror.db   a copy of every journal
//!             outbox/     prompts and answers that wait for their machine
//!             consents/   the projects that the user trusts, and where they may be sent
//!             secrets/    the targets' credentials, only where there is no keyring
//!             audit.head  the audit log's last hash
//!             local/      the local machine's sessions
//!             host.lock   held by the running host
//!             host.log    the host's log, with host.log.1 and host.log.stderr
//! ```

use std::path::{Path, PathBuf};

use drover_protocol::{Code, Env, Error, Result};
use etcetera::BaseStrategy;

use crate::log::LogFile;
use crate::{files, socket};

const SOCKET: &str = "host.sock";
const LOG_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct Home {
    pub dir: PathBuf,
    pub socket: PathBuf,
}

impl Home {
    pub fn from_env() -> Result<Self> {
        let named = std::env::var_os("DROVER_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let default = || Some(etcetera::base_strategy::Xdg::new().ok()?.state_dir()?.join("drover"));
        let nowhere = || Error::new(Code::Io, "can't find a home folder").hint("set DROVER_HOME");
        Self::at(named.or_else(default).ok_or_else(nowhere)?)
    }

    pub fn at(dir: PathBuf) -> Result<Self> {
        let open = || {
            files::private_dir(&dir)?;
            std::io::Result::Ok(Self {
                dir: dir.canonicalize()?,
                socket: socket::dir_for(&dir, SOCKET.len())?.join(SOCKET),
            })
        };
        open().map_err(|cause| {
            Error::io(format!("keep drover's state in {}", dir.display()), cause)
                .hint("set DROVER_HOME to a folder of yours")
        })
    }

    /// Whether this is where a user with that environment keeps their own host, or would without `DROVER_HOME`.
    pub fn is_usual_for(&self, env: &Env) -> bool {
        let places = [("DROVER_HOME", ""), ("XDG_STATE_HOME", "drover"), ("HOME", ".local/state/drover")];
        let mut dirs = places.into_iter().filter_map(|(name, below)| Some(Path::new(env.get(name)?).join(below)));
        dirs.any(|dir| dir.canonicalize().is_ok_and(|dir| dir == self.dir))
    }

    pub fn lock(&self) -> PathBuf {
        self.dir.join("host.lock")
    }

    pub fn log(&self) -> PathBuf {
        self.dir.join("host.log")
    }

    pub fn log_file(&self) -> LogFile {
        LogFile::new(self.log(), LOG_BYTES)
    }
}
