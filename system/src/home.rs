//! Where a host keeps its state.
//!
//! ```text
//! DROVER_HOME/host.db     settings, the host's records of sessions and approvals, and the audit log
//!             host.id     what tells this host from others
//!             placement.json  where the host runs, once it has been moved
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
use std::process::{Command, Stdio};

use drover_protocol::format::json;
use drover_protocol::wire::command::{Done, Reply};
use drover_protocol::{Code, Env, Error, Result};
use etcetera::BaseStrategy;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::log::LogFile;
use crate::{files, process, socket};

const SOCKET: &str = "host.sock";
pub const HERE_SOCKET: &str = "here.sock";
pub const HERE_VARIABLE: &str = "DROVER_HERE";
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

    /// Beside the host's own socket. Its name may be no longer.
    pub fn side_socket(&self, name: &str) -> PathBuf {
        self.socket.with_file_name(name)
    }

    /// With [`HERE_VARIABLE`] set, a laptop's clients see only its own sessions, as they do while its host is out of reach.
    pub fn socket_for_clients(&self) -> PathBuf {
        let here = self.side_socket(HERE_SOCKET);
        let is_wanted = std::env::var_os(HERE_VARIABLE).is_some_and(|value| !value.is_empty());
        if is_wanted && here.exists() { here } else { self.socket.clone() }
    }

    /// Returns once a host serves this home. Any number of clients may do this at once: all hosts but one find the lock taken, and leave.
    pub async fn start_host(&self) -> Result<()> {
        self.start_host_with(&process::own_binary().map_err(|cause| Error::io("start the host", cause))?).await
    }

    pub async fn start_host_with(&self, drover: &Path) -> Result<()> {
        process::require_no_sandbox()?;
        let failed = |cause| Error::io("start the host", cause);
        // Its socket's folder may have been cleaned away.
        let home = Self::at(self.dir.clone())?;
        let mut program = Command::new(drover);
        program.arg("host").env("DROVER_HOME", &home.dir).env_remove(process::SESSION_MARKER).current_dir("/");
        process::detach(program.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(home.log_file().stderr()));
        let mut host = tokio::process::Command::from(program).spawn().map_err(failed)?;
        let mut greeting = Vec::new();
        if let Some(stdout) = host.stdout.take() {
            BufReader::new(stdout).read_until(b'\n', &mut greeting).await.map_err(failed)?;
        }
        match json::parse::<Reply>(&greeting) {
            Ok(reply) => reply.into_result::<Done>().map(drop),
            // It was killed as it started, and the next one may fare better.
            Err(_) if host.wait().await.is_ok_and(|status| status.code().is_none()) => Ok(()),
            Err(_) => Err(Error::new(Code::HostDown, "the host ended as it started").hint("drover logs shows why")),
        }
    }

    pub fn lock(&self) -> PathBuf {
        self.dir.join("host.lock")
    }

    pub fn log(&self) -> PathBuf {
        self.dir.join("host.log")
    }

    /// Whether its host has ever been on a box.
    pub fn has_been_moved(&self) -> bool {
        self.dir.join("placement.json").exists()
    }

    pub fn log_file(&self) -> LogFile {
        LogFile::new(self.log(), LOG_BYTES)
    }
}
