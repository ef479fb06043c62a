//! A typed connection to the host, for every face of drover.
//!
//! [`Client`] sends a command and waits for its reply. [`Feed`] follows a session's events, and [`Changes`] the
//! host's state. Each starts the host if there is none, and goes on with the next host if that one dies.

mod changes;
mod commands;
mod feed;
mod launch;
mod overview;
mod window;

pub use self::changes::Changes;
pub use self::commands::{Client, Requester};
pub use self::feed::{Feed, Item};
pub use self::launch::{Connection, connect, connect_if_running, shut_down};
pub use self::overview::{Overview, Subscription};
pub use self::window::Window;
