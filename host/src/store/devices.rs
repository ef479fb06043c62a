//! The paired devices, and the address that they use.

use drover_protocol::Result;
use drover_protocol::domain::device::Device;
use drover_protocol::host::PublicWeb;

use super::settings::write_preference;
use super::{Entry, Store, to_json};

const PUBLIC_WEB: &str = "public_web";

impl Store {
    pub fn public_web(&self) -> Result<Option<PublicWeb>> {
        self.preference(PUBLIC_WEB)
    }

    pub fn set_public_web(&self, web: Option<&PublicWeb>, entry: Entry) -> Result<()> {
        self.audited(entry, |db| write_preference(db, PUBLIC_WEB, &web))
    }

    /// Oldest first.
    pub fn devices(&self) -> Result<Vec<Device>> {
        self.select_json("SELECT body FROM devices ORDER BY id", [])
    }

    pub fn device(&self, id: &str) -> Result<Option<Device>> {
        Ok(self.select_json("SELECT body FROM devices WHERE id = ?", [id])?.pop())
    }

    pub fn device_with(&self, credential_hash: &str) -> Result<Option<Device>> {
        Ok(self.select_json("SELECT body FROM devices WHERE credential_hash = ?", [credential_hash])?.pop())
    }

    pub fn add_device(&self, device: &Device, credential_hash: &str, entry: Entry) -> Result<()> {
        let values = [&device.id, credential_hash, &to_json(device)];
        self.audited(entry, |db| db.execute("INSERT INTO devices VALUES (?, ?, ?)", values).map(drop))
    }

    pub fn update_device(&self, device: &Device) -> Result<()> {
        let values = [&to_json(device), &device.id];
        self.db.transact(|db| db.execute("UPDATE devices SET body = ? WHERE id = ?", values).map(drop))
    }

    pub fn remove_device(&self, id: &str, entry: Entry) -> Result<()> {
        self.audited(entry, |db| db.execute("DELETE FROM devices WHERE id = ?", [id]).map(drop))
    }
}
