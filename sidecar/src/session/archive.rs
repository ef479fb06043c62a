//! The journal's side of `archive`. The sidecar takes the lane away, and puts it back.

use drover_protocol::domain::state::{Hold, archived};
use drover_protocol::session::event::{Body, System};
use drover_protocol::sidecar::KeeperCommand;
use drover_protocol::{Code, Error, Result};

use super::{Session, restoring};

impl Session {
    pub(super) fn mark_archived(&mut self, command_id: String) -> Result<()> {
        let name = &self.config.name;
        if self.summary().hold != Some(Hold::Stopped) || !self.is_at_rest() {
            return Err(Error::new(Code::InUse, format!("{name} got more work while it was being archived"))
                .hint(format!("to end that too, run drover archive {name} again")));
        }
        self.encoder.write(Body::System(System::Archived { command_id }));
        Ok(())
    }

    pub(super) fn unarchive(&mut self, branch: Option<String>) {
        if self.summary().archived {
            restoring::write_return(&mut self.encoder, &self.config.name, branch.as_deref());
        }
    }

    /// An archived session takes only what needs neither its agent nor its folder.
    pub(super) fn require_fit_if_archived(&self, command: &KeeperCommand) -> Result<()> {
        use KeeperCommand as C;
        let is_fit = matches!(command, C::Stop(_) | C::Rename(_) | C::ChangeQueue(_) | C::Unarchive(_));
        if self.summary().archived && !is_fit { Err(archived(&self.config.name)) } else { Ok(()) }
    }
}
