//! Keeps a session's `SSH_AUTH_SOCK` usable from one connection to the next.

use std::path::Path;

use drover_protocol::Env;
use drover_system::log::OrLog;

const AGENT_LINK: &str = "ssh-agent";

/// Each connection has its own agent socket. Sessions get a link that follows the latest.
pub(super) fn steady_ssh_agent(env: &mut Env, forwarded: Option<&String>, sockets: &Path) {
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
