//! Devices: the phones and browsers that have paired with the page at its public address.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, Millis};

/// On a command: the id of the device that gives it. The command then has that device's rights.
pub const AS_DEVICE: &str = "as_device";

/// Each includes those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeviceRights {
    Watch,
    Answer,
    #[default]
    Act,
}

impl DeviceRights {
    /// For what goes beyond them.
    pub fn refusal(self) -> Error {
        let message = match self {
            Self::Watch => "this device may only watch",
            Self::Answer => "this device may only watch and answer",
            Self::Act => "no device may do that",
        };
        Error::new(Code::Forbidden, message).hint("do it on your laptop")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub id: String,
    pub name: String,
    pub may: DeviceRights,
    pub paired_at: Millis,
    /// To within a few minutes.
    pub seen_at: Millis,
}

/// What a browser's `PushSubscription` turns into as JSON.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PushSubscription {
    pub endpoint: String,
    pub keys: PushKeys,
}

/// In base64url.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PushKeys {
    pub p256dh: String,
    pub auth: String,
}

impl std::fmt::Debug for PushSubscription {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(crate::format::mask::MASK)
    }
}
