//! What drover's processes say to each other: events, commands, errors and framing. No I/O.
//!
//! The protocol only grows. Unknown fields are kept, unknown commands are refused, and nothing
//! changes its meaning, because a running keeper may be older or newer than its host.
//!
//! The three main types are [`session::event::Event`], one line of a session's journal; [`wire::command::Command`],
//! which ties a command's name to its input and its output; and [`Error`].
//!
//! Each module imports only from those below it:
//!
//! | module | holds |
//! |---|---|
//! | [`host`], [`sidecar`] | the commands of each, which `commands/table.rs` declares |
//! | [`broker`] | what an agent may ask of drover |
//! | [`wire`] | commands, replies, frames and the multiplexer |
//! | [`text`] | text for people to read |
//! | [`session`] | launch settings, prompts, events and their summary |
//! | [`config`] | the files that users write |
//! | [`domain`] | agents, asks, lanes, grants and the like, as plain data |
//! | [`mod@format`] | JSON, TOML, lines, limits and masking |
//! | [`ids`], [`error`] | id types, and the error type |

pub mod broker;
mod commands;
pub mod config;
mod deprecated;
pub mod domain;
pub mod error;
pub mod format;
pub mod host;
pub mod ids;
pub mod session;
pub mod sidecar;
pub mod text;
pub mod wire;

#[doc(hidden)]
pub use deprecated::modules::*;
pub use error::{Code, Error, Result, name_session_in};

/// The number in every `hello`.
pub const PROTOCOL_VERSION: u32 = 1;

/// Epoch milliseconds.
pub type Millis = u64;

/// Fields that this version doesn't know, kept so that they can be written again.
pub type Extra = serde_json::Map<String, serde_json::Value>;

/// Environment variables, by name.
pub type Env = std::collections::BTreeMap<String, String>;
