//! The environment that the user would have after logging in, which ssh does not give a command.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::Env;
use drover_protocol::format::json;
use drover_protocol::format::lines::LineSplitter;
use drover_system::identity;
use drover_system::log::OrLog;
use drover_system::process::{self, Group, Signal};
use tokio::io::AsyncReadExt;

const MARKER: &str = "drover-env ";
const AGENT_LINK: &str = "ssh-agent";
const SHELL_TIMEOUT: Duration = Duration::from_secs(8);

/// Means the same to sh, fish and csh, whatever the binary's path holds.
const PRINT: &str = r#"exec "$DROVER_BINARY" sidecar print-env"#;

pub fn print_env() {
    println!("\n{MARKER}{}", json::to_value(&identity::env()));
}

/// `sockets` is where the link to the forwarded ssh agent is kept.
pub async fn env(sockets: &Path) -> Env {
    let own = identity::env();
    let mut env = from_shell().await.unwrap_or_else(|| {
        tracing::warn!("the login shell gave no environment, so agents get the sidecar's own");
        own.clone()
    });
    env.retain(|name, _| !["DROVER_BINARY", "DROVER_SHELL", "_", "SHLVL"].contains(&name.as_str()));
    // `/etc/profile` may have dropped what sshd or a container had set.
    let mut folders = Vec::new();
    for folder in [&env, &own].into_iter().filter_map(|env| env.get("PATH")).flat_map(|path| path.split(':')) {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    let search_path = folders.join(":");
    if !search_path.is_empty() {
        env.insert("PATH".to_owned(), search_path);
    }
    steady_ssh_agent(&mut env, own.get("SSH_AUTH_SOCK"), sockets);
    env
}

async fn from_shell() -> Option<Env> {
    let shell = identity::shell();
    // A login bash reads `.bashrc`, where nvm lives, only if its profile says so.
    let nested = format!(r#"exec "$DROVER_SHELL" -i -c '{PRINT}'"#);
    let fullest: &[&str] = match shell.file_name()?.to_str()? {
        "bash" => &["-l", "-c", &nested],
        "csh" | "tcsh" => &["-i", "-c", PRINT],
        _ => &["-l", "-i", "-c", PRINT],
    };
    // An interactive start may hang, or turn into tmux.
    match ask(&shell, fullest).await {
        None => ask(&shell, &["-l", "-c", PRINT]).await,
        found => found,
    }
}

async fn ask(shell: &Path, args: &[&str]) -> Option<Env> {
    let mut command = Command::new(shell);
    command.args(args).env("DROVER_BINARY", process::own_binary().ok()?).env("DROVER_SHELL", shell);
    process::detach(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()));
    let mut child = tokio::process::Command::from(command).spawn().ok()?;
    let group = Group::led_by(child.id()?);
    let mut stdout = child.stdout.take()?;
    let mut lines = LineSplitter::default();
    // Reads up to the marker and not to the end, since a daemon from an rc file may keep the pipe open.
    let read = async {
        while stdout.read_buf(lines.input()).await.ok()? > 0 {
            while let Some(line) = lines.next_line() {
                if let Some(env) = line.ok()?.strip_prefix(MARKER.as_bytes()) {
                    return json::parse(env).ok();
                }
            }
        }
        None
    };
    let env = tokio::time::timeout(SHELL_TIMEOUT, read).await.ok().flatten();
    if env.is_none() {
        group.signal(Signal::KILL);
    }
    tokio::spawn(async move { child.wait().await });
    env
}

/// Each connection has its own agent socket. Sessions get a link that follows the latest.
fn steady_ssh_agent(env: &mut Env, forwarded: Option<&String>, sockets: &Path) {
    let Some(forwarded) = forwarded.filter(|&forwarded| env.get("SSH_AUTH_SOCK") == Some(forwarded)) else { return };
    if point_agent_link(forwarded.as_ref(), sockets).or_log("link to the forwarded ssh agent").is_some() {
        env.insert("SSH_AUTH_SOCK".to_owned(), sockets.join(AGENT_LINK).to_string_lossy().into_owned());
    }
}

/// The latest connection may have been another host's, and have ended before this one. Or the link was cleaned away.
pub fn mend_ssh_agent(sockets: &Path) {
    let link = sockets.join(AGENT_LINK);
    if let Some(forwarded) = std::env::var_os("SSH_AUTH_SOCK").filter(|_| !link.exists()) {
        let _ = point_agent_link(forwarded.as_ref(), sockets);
    }
}

fn point_agent_link(forwarded: &Path, sockets: &Path) -> std::io::Result<()> {
    let draft = sockets.join(format!("{AGENT_LINK}.{}", std::process::id()));
    std::os::unix::fs::symlink(forwarded, &draft)?;
    std::fs::rename(&draft, sockets.join(AGENT_LINK))
}
