//! Copies bundles of commits and files from one machine to another. The two never speak to each other.

use drover_protocol::Result;
use drover_protocol::domain::lane::Home;
use drover_protocol::host::Progress;
use drover_protocol::ids::MachineName;
use drover_protocol::sidecar::{CARGO_PIECE_BYTES, DropCargo, PackCommit, Packed, ReadCargo, RepoContents, WriteCargo};
use drover_system::clock;
use futures_util::{StreamExt, stream};

use crate::features::command_context::CommandContext;
use crate::machines::Machines;

/// So many pieces are under way at once, which fills a link with a long round trip.
const PIECES_AT_ONCE: usize = 4;

/// A packed file on a machine, which the wire calls cargo. It is removed there when this is dropped.
pub struct Bundle<'a> {
    machines: &'a Machines,
    machine: MachineName,
    id: String,
}

impl<'a> Bundle<'a> {
    pub fn on(machines: &'a Machines, machine: &MachineName, id: &str) -> Self {
        Self { machines, machine: machine.clone(), id: id.to_owned() }
    }

    pub fn id(&self) -> String {
        self.id.clone()
    }

    pub async fn move_to(self, to: &MachineName, packed: Packed, context: &CommandContext) -> Result<Self> {
        if self.machine == *to {
            return Ok(self);
        }
        let total = packed.bytes;
        let copy = Self::on(self.machines, to, &self.id);
        let copy_piece = async |offset| {
            let bytes = self.machines.query(&self.machine, &ReadCargo { cargo: self.id(), offset }).await?;
            self.machines.query(to, &WriteCargo { cargo: self.id(), offset, bytes }).await.map(|_| offset)
        };
        let offsets = (0..total).step_by(CARGO_PIECE_BYTES as usize);
        let mut copied = stream::iter(offsets).map(&copy_piece).buffered(PIECES_AT_ONCE);
        while let Some(offset) = copied.next().await.transpose()? {
            context.require_wanted()?;
            if total > CARGO_PIECE_BYTES {
                let bytes = total.min(offset + CARGO_PIECE_BYTES);
                context.progress(Progress::Transfer { text: format!("sending to {to}"), bytes, total }).await;
            }
        }
        Ok(copy)
    }
}

impl Drop for Bundle<'_> {
    fn drop(&mut self) {
        self.machines.send_and_forget(&self.machine, None, &DropCargo { cargo: self.id() });
    }
}

pub struct CommitTransfer<'a> {
    pub from: &'a Home,
    pub commit: &'a str,
    pub to: &'a MachineName,
    /// The repository there, and the commits that it has already.
    pub holdings: RepoContents,
    /// With the files that `.worktreeinclude` names.
    pub with_included: bool,
}

impl CommitTransfer<'_> {
    /// None if both ends are one repository.
    pub async fn run<'a>(self, machines: &'a Machines, context: &CommandContext) -> Result<Option<Bundle<'a>>> {
        let Self { from, commit, to, holdings, with_included } = self;
        if *to == from.machine && from.dir == holdings.repo {
            return Ok(None);
        }
        let source = MachineName::new(&from.machine);
        let bundle = Bundle::on(machines, &source, &clock::new_id());
        let pack = PackCommit {
            cargo: bundle.id(),
            dir: from.dir.clone(),
            commit: commit.to_owned(),
            except: holdings.commits,
            with_included,
            partial: holdings.partial,
        };
        let packed = machines.query(&source, &pack).await?;
        bundle.move_to(to, packed, context).await.map(Some)
    }
}
