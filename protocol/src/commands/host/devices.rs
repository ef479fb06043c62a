//! The host's commands for the page's public address, and for the devices that use it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::domain::access::Secret;
use crate::domain::device::{Device, DeviceRights, PushSubscription};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PublicWeb {
    /// Where the user's proxy serves it, with no path.
    pub url: String,
    /// On the loopback of the host's machine.
    pub port: u16,
}

/// From now on the host serves the page for devices. It replies once that listens.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ServePublicly {
    pub url: String,
    /// Without one, the port that it has had, or 7420.
    #[serde(default)]
    pub port: Option<u16>,
}

/// The devices stay paired.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct StopServingPublicly {}

/// Makes a code with which one device can pair.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddDevice {
    pub name: String,
    #[serde(default)]
    pub may: DeviceRights,
    /// How long the code is good: five minutes, unless given, and at most an hour.
    #[serde(default)]
    pub within_ms: Option<Millis>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PairingCode {
    pub name: String,
    pub code: String,
    /// The page's address, with the code.
    pub url: String,
    pub expires_at: Millis,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PairDevice {
    pub code: Secret,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Paired {
    pub device: Device,
    /// The host keeps only its hash.
    pub credential: Secret,
}

/// Fails with `unauthorized` unless a device has this credential.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckDevice {
    pub credential: Secret,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Devices {}

/// Also ends its streams, its pushes and its buttons, and withdraws a code that was made for that name.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveDevice {
    pub name: String,
}

/// Replies once no device has this id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AwaitDeviceRemoval {
    pub device_id: String,
}

/// Gives the public key that a browser subscribes with, in base64url.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PushKey {}

/// Sets where the device that gives the command gets its pushes.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetPush {
    /// Null ends them.
    pub subscription: Option<PushSubscription>,
}

/// Answers the one ask that a notification's button was made for.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PressButton {
    pub token: Secret,
}
