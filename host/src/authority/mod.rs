//! Who may do what. [`authorize`] judges each [`Action`] that doesn't come from the user, by the host's own
//! [`Record`]s. Nothing here does I/O.

mod action;
mod decision;
pub mod family;
mod record;
#[cfg(test)]
mod tests;

pub use self::action::{Action, Channel, Landing, NewSession, Other, Relation};
pub use self::decision::{Policy, Question, Verdict, authorize, no_such_child};
pub use self::record::{LaneRecord, Member, Record, looser, tighter};
