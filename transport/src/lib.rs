//! Reaches a machine and starts a sidecar there, putting one in place first if need be.
//!
//! The three main types are [`Attempt`], what [`connect`] needs for one try; [`Connection`], the pipes to the sidecar
//! that it returns; and [`User`], who is shown its progress and answers the prompts of ssh.

pub mod askpass;
mod bootstrap;
mod builtin;
mod download;
pub mod gate;
pub mod http;
pub mod on_demand;
mod openssh;
mod output_tail;
mod program;
mod sidecars;
mod sign_in;
pub mod tunnel;
mod upload_form;
mod user;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::Command;
use std::time::{Duration, Instant};

use drover_protocol::host::{LOCAL, Route};
use drover_protocol::{Code, Env, Error, Result};
use drover_system::duplex::{Reader, Writer};
use drover_system::log::Cause;
use drover_system::process;

use self::sidecars::SidecarBinaries;
pub use self::user::{ToUser, User};

const SIDECAR_ARGUMENTS: &str = "sidecar --login";

/// One try at a link.
pub struct Attempt {
    /// The machine's name, for messages.
    pub name: String,
    pub route: Route,
    /// The whole environment of the program that carries the link.
    pub env: Env,
    /// The host's state folder.
    pub home: PathBuf,
    pub user: User,
    /// The id that the machine had when it last answered, and those of the host's other machines.
    pub known_id: Option<String>,
    pub other_ids: Vec<String>,
}

/// The stdio of a sidecar, from its `hello` on.
pub struct Connection {
    pub reader: Reader,
    pub writer: Writer,
    /// The program that carries the link, if there is one.
    pub pid: Option<u32>,
    /// Resolves, with the reason, once the link has ended. Dropping it ends the link.
    pub ended: Pin<Box<dyn Future<Output = Error> + Send>>,
}

impl Attempt {
    /// How long one step may take.
    fn step_timeout(&self) -> Duration {
        let seconds = self.env.get("DROVER_CONNECT_TIMEOUT").and_then(|seconds| seconds.trim().parse::<u32>().ok());
        Duration::from_secs(seconds.filter(|&seconds| seconds > 0).unwrap_or(30).into())
    }

    /// The ssh config's `ConnectTimeout` may ask for more.
    fn step_timeout_with(&self, connect_timeout: Option<u32>) -> Duration {
        self.step_timeout().max(Duration::from_secs(connect_timeout.unwrap_or(0).into()))
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env);
        command
    }
}

pub async fn connect(attempt: &Attempt) -> Result<Connection> {
    // A destination or a command may hold a secret, so only the kind of route is logged.
    let route = match attempt.route {
        Route::Local => "local",
        Route::Openssh(_) => "openssh",
        Route::Russh(_) => "russh",
        Route::Via { .. } => "via",
        Route::Laptop => "laptop",
        Route::OnDemand(_) => "on_demand",
    };
    tracing::debug!(route, "connecting");
    let started = Instant::now();
    let connected = open(attempt).await;
    let elapsed_ms = started.elapsed().as_millis();
    match &connected {
        Ok(connection) => tracing::info!(route, elapsed_ms, pid = connection.pid, "started a sidecar"),
        Err(error) => tracing::debug!(route, elapsed_ms, "can't connect: {}", error.for_log()),
    }
    connected
}

async fn open(attempt: &Attempt) -> Result<Connection> {
    if attempt.route == Route::Local {
        return start_local_sidecar(&attempt.home, &attempt.env, None);
    }
    // The sidecars are hashed while the shell opens.
    let (shell, binaries) = tokio::try_join!(open_shell(attempt), SidecarBinaries::find(attempt))?;
    tracing::debug!("opened a shell");
    bootstrap::start_binary(shell, &binaries, SIDECAR_ARGUMENTS, attempt).await
}

/// `envs` is the socket at which the sidecar looks up references to callers' environments.
pub fn start_local_sidecar(home: &Path, env: &Env, envs: Option<&Path>) -> Result<Connection> {
    let binary = process::own_binary().map_err(|cause| Error::io("find drover's own binary", cause))?;
    let mut command = Command::new(binary);
    command.env_clear().envs(env).args(["sidecar", "--root"]).arg(home.join("local"));
    if let Some(socket) = envs {
        command.arg("--envs").arg(socket);
    }
    program::spawn(command, LOCAL)
}

/// The remote command is a bare `sh`, which means the same to every login shell.
async fn open_shell(attempt: &Attempt) -> Result<Connection> {
    match &attempt.route {
        Route::Openssh(target) => openssh::open_shell(target, attempt).await,
        Route::Russh(target) => builtin::open_shell(target, attempt).await,
        Route::Via { via } => {
            let (program, args) = via.split_first().ok_or_else(|| Error::new(Code::Usage, "--via needs a command"))?;
            refuse_assignment(program)?;
            let mut command = attempt.command(program);
            command.args(args).arg("sh");
            program::spawn(command, &attempt.name)
        }
        Route::OnDemand(_) => Err(Error::new(Code::Usage, format!("{} is a machine on demand", attempt.name))
            .hint("name a machine that is always there")),
        Route::Local | Route::Laptop => {
            Err(Error::new(Code::Unreachable, format!("{} dials in only to a host on a box", attempt.name)).hint(
                format!("drover host move MACHINE moves the host; drover machine rm {} forgets it", attempt.name),
            ))
        }
    }
}

/// A shell would take `NAME=value` in front of a command. The error leaves the value out, since it may be a secret.
fn refuse_assignment(program: &str) -> Result<()> {
    let Some((name, _)) = program.split_once('=').filter(|_| !Path::new(program).exists()) else { return Ok(()) };
    Err(Error::new(
        Code::Unreachable,
        format!("the link's command runs without a shell, so it can't start by setting {name}"),
    )
    .hint(format!("put env in front: --via \"env {name}=… COMMAND\"")))
}
