//! What drover's processes say to each other: events, commands, errors and framing. No I/O.
//!
//! The protocol only grows. Unknown fields are kept, unknown commands are refused, and nothing
//! changes its meaning, because a running keeper may be older or newer than its host.

pub mod access;
pub mod account;
pub mod agent;
pub mod ask;
pub mod broker;
pub mod caller_env;
pub mod command;
pub mod content;
pub mod conversation;
pub mod error;
pub mod event;
pub mod frame;
pub mod host;
pub mod ids;
pub mod job;
pub mod json;
pub mod lane;
pub mod limits;
pub mod lines;
pub mod mask;
pub mod mcp;
pub mod mux;
pub mod notify;
pub mod project;
pub mod sandbox;
pub mod scenario;
pub mod screen;
pub mod setup;
pub mod sidecar;
pub mod summary;
pub mod text;
pub mod toml_file;
pub mod workflow;

pub use error::{Code, Error, Result};

/// The number in every `hello`.
pub const PROTOCOL_VERSION: u32 = 1;

/// Epoch milliseconds.
pub type Millis = u64;

/// Fields that this version doesn't know, kept so that they can be written again.
pub type Extra = serde_json::Map<String, serde_json::Value>;
