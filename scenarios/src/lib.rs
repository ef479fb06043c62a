//! What scenarios are played with: mock model APIs, a real sshd, and the checks of the outcome.

pub mod check;
pub mod expect;
pub mod forge;
pub mod junit;
pub mod mock;
pub mod record;
pub mod sshd;
