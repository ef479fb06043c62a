//! The commands for a session whose agent runs in a terminal.

use drover_protocol::screen::{Screen, ScreenOutput};
use drover_protocol::sidecar::{Env, Resume};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;

use super::{Call, Host, env_for, sessions};

pub async fn step(host: &Host, call: &Call, screen: Screen) -> Result<ScreenOutput> {
    let session = sessions::known(host, &screen.session_id).await?;
    if !session.terminal {
        return Err(Error::new(
            Code::Unsupported,
            format!("{} has no screen: its flag structured is on", session.name),
        )
        .hint(format!("drover log {} shows its events", session.name)));
    }
    host.command(&session.machine, &call.lasting_id(), "", &Screen { session_id: session.id, ..screen }).await
}

/// A terminal agent starts with its session, where any other waits for a prompt.
pub async fn open(host: &Host, session_id: &str, caller_env: Option<Env>) -> Result<()> {
    let Some(session) = host.lock().view(session_id).filter(|session| session.terminal) else { return Ok(()) };
    let resume = Resume { session_id: session.id, caller_env: env_for(&session.machine, caller_env) };
    host.command(&session.machine, &clock::new_id(), session_id, &resume).await.map(drop)
}
