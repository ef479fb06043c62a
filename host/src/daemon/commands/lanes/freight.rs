//! Takes commits and cargo from one machine to another. The two never speak to each other.

use drover_protocol::host::Progress;
use drover_protocol::lane::Home;
use drover_protocol::sidecar::{CARGO_PIECE_BYTES, DropCargo, Holdings, PackCommit, Packed, ReadCargo, WriteCargo};
use drover_protocol::{Code, Error, Result};
use drover_system::clock;
use futures_util::StreamExt;

use super::{Call, Host};
use crate::station::Parcel;
use crate::store::Consent;

/// So many pieces are under way at once, which fills a link with a long round trip.
const PIECES_AT_ONCE: usize = 4;

/// Cargo on a machine, which is removed there when this is dropped.
pub struct Cargo<'a> {
    host: &'a Host,
    machine: String,
    pub id: String,
}

impl<'a> Cargo<'a> {
    pub fn on(host: &'a Host, machine: &str, id: &str) -> Self {
        Self { host, machine: machine.to_owned(), id: id.to_owned() }
    }

    pub async fn carry(self, call: &Call, Packed { bytes: total }: Packed, to: &str) -> Result<Self> {
        if self.machine == to {
            return Ok(self);
        }
        let (host, from, cargo, arrived) = (self.host, &self.machine, &self.id, Self::on(self.host, to, &self.id));
        let piece = |offset| async move {
            let bytes = host.query(from, &ReadCargo { cargo: cargo.clone(), offset }).await?;
            host.query(to, &WriteCargo { cargo: cargo.clone(), offset, bytes }).await.map(|_| offset)
        };
        let mut pieces = futures_util::stream::iter((0..total).step_by(CARGO_PIECE_BYTES as usize))
            .map(piece)
            .buffered(PIECES_AT_ONCE);
        while let Some(offset) = pieces.next().await.transpose()? {
            call.require_wanted()?;
            if total > CARGO_PIECE_BYTES {
                let (text, bytes) = (format!("sending to {to}"), total.min(offset + CARGO_PIECE_BYTES));
                call.progress(Progress::Transfer { text, bytes, total }).await;
            }
        }
        Ok(arrived)
    }
}

impl Drop for Cargo<'_> {
    fn drop(&mut self) {
        let parcel = Parcel::command(&clock::new_id(), "", &DropCargo { cargo: self.id.clone() });
        let _ = self.host.lock().post(&self.machine, parcel);
    }
}

pub struct Shipment<'a> {
    pub from: &'a Home,
    pub commit: &'a str,
    pub to: &'a str,
    pub holdings: Holdings,
    pub with_included: bool,
}

/// None where the two are one repository.
pub async fn ship<'a>(host: &'a Host, call: &Call, shipment: Shipment<'_>) -> Result<Option<Cargo<'a>>> {
    let Shipment { from, commit, to, holdings, with_included } = shipment;
    if from.machine == to && from.dir == holdings.repo {
        return Ok(None);
    }
    let cargo = Cargo::on(host, &from.machine, &clock::new_id());
    let (dir, commit, except) = (from.dir.clone(), commit.to_owned(), holdings.commits);
    let packed =
        host.query(&from.machine, &PackCommit { cargo: cargo.id.clone(), dir, commit, except, with_included }).await?;
    cargo.carry(call, packed, to).await.map(Some)
}

pub fn id_of(cargo: &Option<Cargo>) -> Option<String> {
    cargo.as_ref().map(|cargo| cargo.id.clone())
}

pub fn allow_exchange(host: &Host, home: &Home, machine: &str) -> Result<()> {
    if home.machine == machine { Ok(()) } else { host.lock().store.consents.give(&Consent::Exchange { home, machine }) }
}

/// A lane's home is its machine's word, which counts only there.
pub fn require_exchange(host: &Host, home: &Home, machine: &str) -> Result<()> {
    if home.machine == machine || host.lock().store.consents.has(&Consent::Exchange { home, machine }) {
        return Ok(());
    }
    Err(Error::new(Code::Untrusted, format!("this host has not sent {}:{} to {machine}", home.machine, home.dir))
        .hint("name the checkout yourself: drover land SESSION --into DIR"))
}
