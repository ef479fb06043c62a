//! A session: how it starts, the prompts that it takes, its events, and the summary that they add up to.

pub mod client_settings;
pub mod event;
pub mod launch;
pub mod prompt;
mod scenario_check;
pub mod sdk_fields;
pub mod summary;
pub mod title;
