//! One TOML manifest per agent: where it is, how it starts, its modes and its flags. No I/O.

mod acp;
mod catalog;
mod manifest;
#[cfg(test)]
mod matrix;
mod mode;
mod portable;
mod terminal;
mod written;

pub use acp::{AcpQuirks, Rules};
pub use catalog::{builtin, bundled, require};
pub use manifest::{Binary, Fallback, History, Isolation, Launch, MANIFEST_VERSION, Manifest, Package, SignIn, Wire};
pub use mode::{Access, Mode};
pub use terminal::{HookEvent, HookFormat, Hooks, MODEL, McpStrategy, OptOut, OwnFiles, Region, Rule, Store, Terminal};
