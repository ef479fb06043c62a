//! Workflow files: steps for agents, commands and the user, and what each of them waits for.

mod check;
mod file;
mod runs;
pub mod template;

pub use self::file::*;
pub use self::runs::*;
