//! Reaches a machine and starts a sidecar there, putting one in place first if need be.

mod program;
mod user;

use std::path::PathBuf;
use std::pin::Pin;

use drover_protocol::host::Route;
use drover_protocol::sidecar::Env;
use drover_protocol::{Code, Error, Result};
use drover_system::duplex::{Reader, Writer};
use drover_system::process;

pub use self::user::{ToUser, User};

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
}

/// The stdio of a sidecar, from its `hello` on.
pub struct Connection {
    pub reader: Reader,
    pub writer: Writer,
    /// The program that carries the link, if there is one.
    pub pid: Option<u32>,
    /// Resolves, with the reason, once the carrier has ended. Dropping it ends the carrier.
    pub ended: Pin<Box<dyn Future<Output = Error> + Send>>,
}

pub async fn connect(attempt: &Attempt) -> Result<Connection> {
    match &attempt.route {
        Route::Local => {
            let binary = process::own_binary().map_err(|cause| Error::io("find drover's own binary", cause))?;
            let mut command = std::process::Command::new(binary);
            command.args(["sidecar", "--root"]).arg(attempt.home.join("local")).env_clear().envs(&attempt.env);
            program::spawn(command, &attempt.name)
        }
        _ => Err(Error::new(Code::Unsupported, "only the local machine can be reached")),
    }
}
