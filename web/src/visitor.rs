//! Who a request comes from. A guard has found that out, and puts it into the request.

use drover_client::Client;
use drover_protocol::Result;
use drover_protocol::domain::device::{Device, DeviceRights};
use drover_protocol::host::AwaitDeviceRemoval;
use drover_system::home::Home;

#[derive(Clone)]
pub enum Visitor {
    /// Whoever has the token of `drover web`.
    Owner,
    Device(Device, Home),
}

impl Visitor {
    pub fn device(&self) -> Option<&Device> {
        match self {
            Self::Owner => None,
            Self::Device(device, _) => Some(device),
        }
    }

    /// For what this process does itself. The host checks each command that is passed on to it.
    pub fn require_to_act(&self) -> Result<()> {
        match self.device() {
            Some(device) if device.may < DeviceRights::Act => Err(device.may.refusal()),
            _ => Ok(()),
        }
    }

    /// Resolves when its device has been removed, or when that can no longer be told. Its streams end then.
    pub async fn removed(self) {
        let Self::Device(device, home) = self else { return std::future::pending().await };
        let _ = Client::new(home).call(&AwaitDeviceRemoval { device_id: device.id }).await;
    }
}
