//! [`authorize`] judges each [`Action`] that doesn't come from the user. Nothing here does I/O.

mod action;
mod decision;
pub mod family;
#[cfg(test)]
mod tests;

pub use self::action::{Action, Channel, Landing, NewSession, Relation, Requester, TargetSession};
pub use self::decision::{Policy, Question, Verdict, authorize, no_such_child};
