//! The logic of access, with no I/O: what a command needs, what the policy says, and a grant's life.

pub mod classify;
pub mod grant;
pub mod policy;
