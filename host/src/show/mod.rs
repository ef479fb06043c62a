//! Turns events and views into text for people. Nothing here does I/O.

pub mod style;
mod table;
pub mod text;
pub mod tool;
mod transcript;

use drover_protocol::Error;
use serde::Serialize;

use self::style::{BAD, DIM, paint};
pub use self::table::table;
pub use self::transcript::Transcript;

pub fn error(error: &Error) -> String {
    let message = text::inert(&error.message).replace('\n', "\n  ");
    let hint = error.hint.as_ref().map(|hint| format!("  {} {}\n", paint(DIM, "hint:"), text::inert(hint)));
    format!("{} {message}\n{}", paint(BAD.bold(), "error:"), hint.unwrap_or_default())
}

/// The name that a variant has on the wire.
pub fn word(variant: &impl Serialize) -> String {
    drover_protocol::json::to_value(variant).as_str().unwrap_or_default().to_owned()
}
