//! One translator per wire. Each is a state machine without I/O: lines and commands go in; events
//! and lines to write come out.
//!
//! The three main types are [`Settings`], what one agent process is started with; [`Translator`], which picks the
//! [`Provider`] for its wire and is fed its lines; and [`Output`], what the keeper has to do in return.

mod acp;
pub mod always;
mod claude;
mod codex;
mod deprecated;
pub mod dump;
mod elicitation;
mod failure;
pub mod fake;
mod headless;
pub mod history;
mod jsonc;
mod provider;
#[cfg(test)]
mod rig;
mod rpc;
mod streaming;
pub mod terminal;
mod tools;
mod translator;

#[doc(hidden)]
pub use deprecated::*;
pub use provider::{AgentQuery, Found, Output, Prompt, Provider, Ready, Settings, Spawn};
pub use translator::Translator;
