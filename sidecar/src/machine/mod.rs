//! What the sidecar finds out about the machine that it runs on.

pub mod binaries;
pub mod detect;
pub mod inspect;
pub mod login;
pub mod logout;
