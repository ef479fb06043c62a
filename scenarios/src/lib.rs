//! What scenarios are played with: mock model APIs, a real sshd, and the checks of the outcome.

pub mod check;
pub mod forge;
pub mod mock;
pub mod sshd;
