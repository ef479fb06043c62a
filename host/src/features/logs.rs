//! Reads the logs of the host, the sidecars and the keepers, and changes their levels.

use std::rc::Rc;

use drover_protocol::domain::log::{KeepersAsked, LogText};
use drover_protocol::host::{ReadLog, SetLogLevel};
use drover_protocol::ids::MachineName;
use drover_protocol::{Code, Error, Result, sidecar};
use drover_system::log::{self, LogFile};

use super::layers::Layers;
use crate::machines::Machines;
use crate::sessions::Sessions;

/// Twice what a sidecar keeps. Of a longer reply, only the end is passed on.
const MAX_LOG_BYTES: usize = 4 << 20;

pub struct Logs {
    own: LogFile,
    machines: Rc<Machines>,
    sessions: Rc<Sessions>,
}

/// A machine's sidecar, or the keeper of one of its sessions.
struct Remote {
    machine: MachineName,
    session_id: Option<String>,
}

impl Logs {
    pub fn new(layers: &Layers) -> Self {
        Self {
            own: layers.home.log_file(),
            machines: Rc::clone(&layers.machines),
            sessions: Rc::clone(&layers.sessions),
        }
    }

    pub async fn read(&self, ReadLog { machine, session, after }: ReadLog) -> Result<LogText> {
        let Some(Remote { machine, session_id }) = self.find(machine, session).await? else {
            return self.own.read(after.as_ref()).map_err(|cause| Error::io("read the host's log", cause));
        };
        let mut log = self.machines.query(&machine, &sidecar::ReadLog { session_id, after }).await?;
        log.text.drain(..log.text.ceil_char_boundary(log.text.len().saturating_sub(MAX_LOG_BYTES)));
        Ok(log)
    }

    pub async fn set_level(&self, SetLogLevel { machine, session, level }: SetLogLevel) -> Result<KeepersAsked> {
        let Some(Remote { machine, session_id }) = self.find(machine, session).await? else {
            log::set_level(level);
            return Ok(KeepersAsked::default());
        };
        self.machines.query(&machine, &sidecar::SetLogLevel { session_id, level }).await
    }

    /// None for the host itself.
    async fn find(&self, machine: Option<String>, session: Option<String>) -> Result<Option<Remote>> {
        let Some(typed) = session else {
            return Ok(machine.map(|name| Remote { machine: MachineName::new(name), session_id: None }));
        };
        let session = self.sessions.find_current(&typed).await?;
        if let Some(other) = machine.filter(|name| *name != session.machine) {
            let message = format!("{} is on {}, and not on {other}", session.name, session.machine);
            return Err(Error::new(Code::Usage, message).hint(format!("drover logs {}", session.name)));
        }
        Ok(Some(Remote { machine: MachineName::new(session.machine), session_id: Some(session.id) }))
    }
}
