//! Whether a logout kills background processes here, as systemd can be set to, and the way around it.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use drover_protocol::Env;
use drover_system::process;

const SCOPE: [&str; 5] = ["--user", "--scope", "--quiet", "--collect", "--"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Logout {
    Harmless,
    /// Keepers run in a scope of the user's own systemd. Unless that `lingers`, it too ends with the last logout.
    Scoped {
        lingers: bool,
    },
    Kills,
}

impl Logout {
    pub async fn detect(env: &Env) -> Self {
        const PROPERTY: [&str; 5] = [
            "get-property",
            "org.freedesktop.login1",
            "/org/freedesktop/login1",
            "org.freedesktop.login1.Manager",
            "KillUserProcesses",
        ];
        // Without this variable, logind does not know of this login.
        if !env.contains_key("XDG_SESSION_ID") || output(env, "busctl", &PROPERTY).await.as_deref() != Some("b true") {
            return Self::Harmless;
        }
        if output(env, "systemd-run", &[&SCOPE[..], &["true"]].concat()).await.is_none() {
            return Self::Kills;
        }
        let user = env.get("USER").map_or("", String::as_str);
        let linger = output(env, "loginctl", &["show-user", user, "--property=Linger", "--value"]).await;
        Self::Scoped { lingers: linger.as_deref() == Some("yes") }
    }

    pub fn command(self, program: PathBuf) -> Command {
        if !matches!(self, Self::Scoped { .. }) {
            return Command::new(program);
        }
        let mut command = Command::new("systemd-run");
        command.args(SCOPE).arg(program);
        command
    }
}

/// None unless it succeeds.
async fn output(env: &Env, program: &str, args: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    command.args(args).env_clear().envs(env);
    let output =
        process::output_within(command, Duration::from_secs(3)).await.filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
