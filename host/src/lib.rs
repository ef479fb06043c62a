//! The host: one process for each `DROVER_HOME`, started on demand.

mod access;
mod authority;
mod credentials;
mod daemon;
mod station;
mod store;
mod workflow;

pub use self::daemon::run;
