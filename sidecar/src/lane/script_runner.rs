//! The process above one command of a project. It ends all that the command has started: at its end, at its
//! timeout, on SIGTERM, and when the sidecar dies or closes its pipe.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::format::json;
use drover_system::identity;
use drover_system::limits::Limits;
use drover_system::log::OrLog;
use drover_system::process::{self, SESSION_MARKER, SessionProcesses};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

pub const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Passed,
    /// With the words for its exit status.
    Failed(String),
    TimedOut,
    Ended,
}

/// The `script` role. The command's output goes to stderr, and the outcome to stdout. The sidecar holds stdin open.
pub async fn serve(line: &str, timeout: Duration) {
    let outcome = run(line, timeout).await.unwrap_or_else(|cause| Outcome::Failed(cause.to_string()));
    SessionProcesses::of_this_keeper(&std::env::var(SESSION_MARKER).unwrap_or_default()).end(GRACE).await;
    tracing::info!("ended, with its command");
    let _ = io::stdout().write_all(&json::line(&outcome));
}

async fn run(line: &str, timeout: Duration) -> io::Result<Outcome> {
    let mut terminated = signal(SignalKind::terminate())?;
    process::adopt_orphans().or_log("adopt a script's orphans");
    let mut command = Command::new("sh");
    command.args(["-c", line]).stdin(Stdio::null()).stdout(io::stderr().as_fd().try_clone_to_owned()?);
    Limits::apply_stored(&identity::env(), &mut command);
    process::detach(&mut command);
    let mut child = tokio::process::Command::from(command).spawn()?;
    let group = process::Group::led_by(child.id().unwrap_or_default());
    let sidecar_died = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let outcome = tokio::select! {
        status = child.wait() => {
            let status = status?;
            return Ok(if status.success() { Outcome::Passed } else { Outcome::Failed(status.to_string()) });
        }
        () = tokio::time::sleep(timeout) => Outcome::TimedOut,
        _ = terminated.recv() => Outcome::Ended,
        _ = sidecar_died => Outcome::Ended,
    };
    // Where there is no process table, the group is all that can be found.
    group.signal(process::Signal::TERM);
    Ok(outcome)
}
