//! Notifications: where they go, and what one says.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::domain::access::SecretStorage;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    NeedsYou,
    Finished,
    Failed,
    Limit,
    /// A device has paired. Every channel is told.
    Paired,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[schemars(rename = "Way")]
pub enum ChannelKind {
    Desktop,
    /// Its address is a secret, and is kept as one.
    Webhook {
        #[serde(default)]
        host: String,
        #[serde(default)]
        kept_in: SecretStorage,
    },
    Command {
        command: Vec<String>,
    },
    /// A topic. Its notifications have buttons, unless the channel turns them off.
    Ntfy(SecretAddress),
    Slack(SecretAddress),
    Discord(SecretAddress),
    /// Web Push, to the device that the channel is named after.
    Push(SecretAddress),
}

/// The host fills both in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SecretAddress {
    pub host: String,
    pub kept_in: SecretStorage,
}

impl ChannelKind {
    /// None for a channel that is not reached over HTTP.
    pub fn address(&self) -> Option<SecretAddress> {
        match self {
            Self::Desktop | Self::Command { .. } => None,
            Self::Webhook { host, kept_in } => Some(SecretAddress { host: host.clone(), kept_in: *kept_in }),
            Self::Ntfy(address) | Self::Slack(address) | Self::Discord(address) | Self::Push(address) => {
                Some(address.clone())
            }
        }
    }

    #[must_use]
    pub fn at(self, address: SecretAddress) -> Self {
        match self {
            Self::Desktop | Self::Command { .. } => self,
            Self::Webhook { .. } => Self::Webhook { host: address.host, kept_in: address.kept_in },
            Self::Ntfy(_) => Self::Ntfy(address),
            Self::Slack(_) => Self::Slack(address),
            Self::Discord(_) => Self::Discord(address),
            Self::Push(_) => Self::Push(address),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Channel {
    pub name: String,
    #[serde(flatten)]
    pub way: ChannelKind,
    /// Without any, all.
    #[serde(default)]
    pub occasions: BTreeSet<Occasion>,
    /// Its notifications can't answer an ask.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_buttons: bool,
    /// A command runs where the host does, and not on the laptop that has added it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_host: bool,
    /// That laptop, if the host was on a box. The host fills this and the next two in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    #[serde(default)]
    pub added_at: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
}

impl Channel {
    pub fn new(name: String, way: ChannelKind) -> Self {
        let occasions = BTreeSet::new();
        Self { name, way, occasions, no_buttons: false, on_host: false, machine: None, added_at: 0, last_error: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Notification {
    /// The same for each try, and for no other cause.
    pub id: String,
    pub occasion: Occasion,
    /// One line, with none of the agent's words.
    pub text: String,
    /// What the agent asks or said, in short.
    pub detail: String,
    pub session_id: String,
    pub session: String,
    pub machine: String,
    pub at: Millis,
    /// The ask or the gate that needs the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ask_id: Option<String>,
    /// Where the page shows it, if the page has a public address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Notification {
    /// One that is about no session.
    pub fn of_host(id: String, occasion: Occasion, text: String, detail: String, at: Millis) -> Self {
        let machine = crate::ids::LOCAL.to_owned();
        let (session_id, session) = Default::default();
        Self { id, occasion, text, detail, session_id, session, machine, at, ask_id: None, url: None }
    }
}
