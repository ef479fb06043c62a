//! One TOML manifest per agent: where it is, how it starts, its modes and its flags. No I/O.

mod acp;
mod catalog;
mod manifest;
#[cfg(test)]
mod matrix;

pub use acp::{AcpQuirks, Rules};
pub use catalog::{builtin, require};
pub use manifest::{Access, Binary, History, Launch, MANIFEST_VERSION, Manifest, Mode, SignIn, Wire};
