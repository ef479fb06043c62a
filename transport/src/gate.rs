//! Reaches the gate of a host that lives on a box: the program there that lets a laptop in.

use std::path::{Path, PathBuf};

use drover_protocol::{Code, Error, Result};
use drover_system::process;

use super::sidecars::{self, SidecarBinaries};
use super::{Attempt, Connection, bootstrap, open_shell};

/// Below a box's home folder: the state of the host that lives there.
pub const HOST_FOLDER: &str = ".drover/host";
/// In that folder: the host's program.
pub const HOST_PROGRAM: &str = "drover";

const GATE_ARGUMENT: &str = "host-gate";

/// Starts the gate that is installed there, whatever its version.
pub async fn connect(attempt: &Attempt) -> Result<Connection> {
    let shell = open_shell(attempt).await?;
    let name = &attempt.name;
    let missing = Error::new(Code::NotInstalled, format!("no host lives on {name}"));
    let program = format!("{HOST_FOLDER}/{HOST_PROGRAM}");
    bootstrap::start_installed(shell, &program, GATE_ARGUMENT, attempt).await?.ok_or(missing)
}

/// Puts a whole `drover` on the box, and starts that as the gate. Without a `program`, it is this one.
pub async fn upload_and_connect(attempt: &Attempt, program: Option<&Path>) -> Result<Connection> {
    let (shell, binaries) = tokio::try_join!(open_shell(attempt), SidecarBinaries::only(program))?;
    bootstrap::start_binary(shell, &binaries, GATE_ARGUMENT, attempt).await
}

/// The static sidecars that lie beside `program`, or beside this one.
pub fn sidecars_beside(program: Option<&Path>) -> Vec<PathBuf> {
    let own = process::own_binary().unwrap_or_default();
    sidecars::files_in(&program.unwrap_or(&own).with_file_name("")).into_iter().map(|(_, path)| path).collect()
}

/// Where this program, as the host of `home`, finds more sidecars.
pub async fn sidecar_folder(home: &Path) -> Result<PathBuf> {
    Ok(sidecars::cache_in(home, &sidecars::own().await?))
}
