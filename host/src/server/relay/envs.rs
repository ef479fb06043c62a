//! The environments of the laptop's clients. They may hold an agent's key, so the host gets only a reference, which the
//! laptop's sidecar looks up here.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use drover_protocol::Env;
use drover_protocol::domain::caller_env::{REFERENCE_ID, REFERENCE_MACHINE};
use drover_system::log::OrLog;
use drover_system::{clock, socket};
use tokio::io::BufReader;
use tokio::net::UnixListener;

use crate::server::gate_link::{read_line, write_line};

pub const ENVS_SOCKET: &str = "envs.sock";

/// A command whose environment has been forgotten gets the sidecar's.
const KEPT: usize = 512;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct HeldEnvs(RefCell<VecDeque<(String, Env)>>);

impl HeldEnvs {
    /// `laptop` is what the host calls this machine.
    pub fn reference_to(&self, env: Env, laptop: &str) -> Env {
        let mut held = self.0.borrow_mut();
        let known = held.iter().position(|(_, known)| *known == env).and_then(|at| held.remove(at));
        let (id, env) = known.unwrap_or_else(|| (clock::new_id(), env));
        held.push_front((id.clone(), env));
        held.truncate(KEPT);
        [(REFERENCE_MACHINE.to_owned(), laptop.to_owned()), (REFERENCE_ID.to_owned(), id)].into()
    }

    pub async fn serve(&self, listener: UnixListener) {
        loop {
            let mut stream = BufReader::new(socket::accept(&listener).await);
            let Ok(id) = read_line::<String>(&mut stream, LOOKUP_TIMEOUT).await else { continue };
            let env = self.0.borrow().iter().find(|(known, _)| *known == id).map(|(_, env)| env.clone());
            write_line(&mut stream, &env).await.or_log("give the sidecar a caller's environment");
        }
    }
}
