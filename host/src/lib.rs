//! The host: one process for each `DROVER_HOME`, started on demand. [`run`] is its only entry.
//!
//! Each module imports only from those after it in this list:
//!
//! - `server` takes connections and agents' tool calls, and dispatches them.
//! - `features` carries commands out. Each feature owns its state.
//! - `authority` decides what a session may do, and holds the credentials.
//! - `sessions` finds and shows sessions, and keeps the host's own records of them.
//! - `machines` has each machine's link, mirror and command queue.
//! - `store` is the host's files.
//!
//! All of it runs on one thread. So state is in `RefCell`s that are private to their module, and whatever a task
//! does between two `await`s is atomic. No borrow is held across an `await`, which clippy checks.

mod authority;
mod changes;
mod features;
mod keyed_mutex;
mod machines;
mod names;
mod server;
mod sessions;
mod store;
mod tasks;

pub use self::server::run;
