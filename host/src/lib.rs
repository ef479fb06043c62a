//! The host: one process for each `DROVER_HOME`, started on demand by [`run`].
//!
//! Each module imports only from those after it in this list:
//!
//! - `relocation` moves the host to a box and back, and keeps it running there.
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
mod relocation;
mod server;
mod service;
mod sessions;
mod store;
mod tasks;

pub use self::relocation::gate::serve as serve_gate;
pub use self::relocation::relocate;
pub use self::relocation::watcher::watch;
pub use self::server::run;
