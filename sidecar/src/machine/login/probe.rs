//! Runs a shell that ends by running this binary, which reports what it has inherited.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::Env;
use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use drover_system::identity;
use drover_system::limits::Limits;
use drover_system::process::{self, Group, Signal};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

const MARKER: &str = "drover-env ";

/// A shell that traces its commands puts the file of each between two of these.
pub const FILE_MARK: &str = ":drover-file:";

/// Means the same to sh, fish and csh, whatever the binary's path holds.
pub const PRINT: &str = r#""$DROVER_BINARY" sidecar print-env"#;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub env: Env,
    pub limits: Limits,
}

#[derive(Default)]
pub struct Outcome {
    pub report: Option<Report>,
    pub is_late: bool,
    /// The file of the last command that the shell has traced.
    pub last_file: Option<PathBuf>,
}

/// The `print-env` role.
pub fn print_env() {
    let mut env = identity::env();
    env.retain(|name, _| !["DROVER_BINARY", "DROVER_SHELL", "_", "SHLVL"].contains(&name.as_str()));
    println!("\n{MARKER}{}", json::to_value(&Report { env, limits: Limits::of_this_process() }));
}

pub async fn run(mut shell: Command, timeout: Duration) -> Outcome {
    let mut outcome = Outcome::default();
    let Ok(binary) = process::own_binary() else { return outcome };
    shell.env("DROVER_BINARY", binary);
    process::detach(shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()));
    let Ok(mut child) = tokio::process::Command::from(shell).spawn() else { return outcome };
    let group = Group::led_by(child.id().unwrap_or_default());
    let stdout = child.stdout.take();
    // Reads up to the marker and not to the end, since a daemon from an rc file may keep the pipe open.
    let read = async {
        let mut stdout = stdout?;
        let mut lines = LineSplitter::default();
        while stdout.read_buf(lines.input()).await.ok()? > 0 {
            while let Some(line) = lines.next_line() {
                let line = String::from_utf8_lossy(line.ok()?);
                if let Some(report) = line.strip_prefix(MARKER) {
                    return json::parse(report.as_bytes()).ok();
                }
                if let Some(file) = line.split(FILE_MARK).nth(1) {
                    outcome.last_file = Some(file.into());
                }
            }
        }
        None
    };
    let read = tokio::time::timeout(timeout, read).await;
    outcome.is_late = read.is_err();
    outcome.report = read.ok().flatten();
    if outcome.report.is_none() {
        group.signal(Signal::KILL);
    }
    tokio::spawn(async move { child.wait().await });
    outcome
}
