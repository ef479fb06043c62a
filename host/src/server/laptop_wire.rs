//! What a laptop and its host on a box say to each other, besides their clients' commands. Like every wire, it only grows.
//!
//! The laptop opens each stream, and its first line is an [`Opening`].

use drover_protocol::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::origin::Origin;
use crate::machines::LaptopRequest;

/// The host's socket for those streams.
pub const GATE_SOCKET: &str = "gate.sock";

#[derive(Serialize, Deserialize)]
#[serde(tag = "stream", rename_all = "snake_case")]
pub enum Opening {
    /// The first stream. It carries [`ToLaptop`] and [`FromLaptop`], and the others end with it.
    Control {
        laptop_id: String,
        hostname: String,
        offers_sidecar: bool,
    },
    /// One client's commands, and [`ClientNote`]s.
    Client {
        link_id: String,
        client: u64,
        origin: Origin,
        /// The ids of the jobs that the client runs in. Only the host knows who has started those.
        enclosing: Vec<String>,
    },
    Sidecar {
        link_id: String,
    },
    Port {
        link_id: String,
        token: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToLaptop {
    Welcome {
        link_id: String,
        name: String,
    },
    /// The laptop's own sessions can be reached through the host, or never will be.
    Ready,
    Refused {
        error: Error,
    },
    /// A request that the laptop can't read still gets an answer.
    Request {
        number: u64,
        request: Value,
    },
    #[serde(other)]
    Beat,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromLaptop {
    Answer {
        number: u64,
        outcome: Result<Value>,
    },
    #[serde(other)]
    Beat,
}

/// A stream that ends without `leave` was cut. Its commands then go on, and the client sends them again.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientNote {
    EndInput,
    Leave,
}

impl ToLaptop {
    pub fn request(number: u64, request: &LaptopRequest) -> Self {
        Self::Request { number, request: drover_protocol::format::json::to_value(request) }
    }
}
