//! One TOML manifest per agent: where it is, how it starts, its modes and its flags. No I/O.
//!
//! The three main types are [`Manifest`], all that drover knows of one agent; [`Mode`], one of its permission modes;
//! and [`Wire`], which says what translates its output. [`builtin`] returns the manifests that come with drover.

mod acp;
mod catalog;
pub mod conversation_files;
mod manifest;
#[cfg(test)]
mod matrix;
mod mode;
mod terminal;
mod user_manifest;

pub use acp::{AcpQuirks, Rules};
pub use catalog::{builtin, bundled, require};
pub use manifest::{Binary, Fallback, History, Isolation, Launch, MANIFEST_VERSION, Manifest, Package, SignIn, Wire};
pub use mode::{Access, Mode};
pub use terminal::{HookEvent, HookFormat, Hooks, MODEL, McpStrategy, OptOut, OwnFiles, Region, Rule, Store, Terminal};
