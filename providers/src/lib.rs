//! One translator per wire. Each is a state machine without I/O: lines and commands go in; events
//! and lines to write come out.

mod acp;
pub mod always;
mod claude;
mod codex;
pub mod dump;
mod failure;
pub mod fake;
mod headless;
pub mod history;
mod provider;
#[cfg(test)]
mod rig;
mod rpc;
mod streaming;
pub mod terminal;
mod tools;
mod translator;

pub use provider::{Errand, Found, Output, Prompt, Provider, Ready, Settings, Spawn};
pub use translator::Translator;
