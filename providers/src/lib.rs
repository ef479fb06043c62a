//! One translator per wire. Each is a state machine without I/O: lines and commands go in; events
//! and lines to write come out.

mod acp;
mod claude;
mod codex;
pub mod fake;
mod provider;
mod streaming;
mod translator;

pub use provider::{Output, Prompt, Provider, Ready, Settings, Spawn};
pub use translator::Translator;
