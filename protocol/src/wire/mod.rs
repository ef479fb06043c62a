//! What every connection shares: commands and replies, the kinds of line, and the multiplexer.

pub mod command;
pub mod frame;
pub mod mux;
